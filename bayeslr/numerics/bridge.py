"""The ratio of two normalising constants, by bridge sampling along a ladder of densities.

Neighbouring rungs are joined by Bennett's optimal bridge. A rung is added wherever two do not overlap,
and draws are added until the standard error is small enough.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any, Protocol, Self

import numpy as np

from bayeslr.numerics.estimate import Estimate
from bayeslr.types import Array

MAX_RUNGS = 24
# Overlap is 1 for equal densities and 0 for disjoint ones.
WANTED_OVERLAP = 0.12
LEAST_SHARED_DRAWS = 100
BATCHES = 64
BARELY_OVERLAP = "the posteriors on the path between the two propositions barely overlap"


class Rung(Protocol):
    """An unnormalised density that can be sampled."""

    @property
    def doubts(self) -> tuple[str, ...]:
        """Any cause to distrust the draws so far."""

    def draw(self, count: int, rng: np.random.Generator) -> Any:
        """Make about `count` new draws, in any form that `log_ratio` takes."""

    def log_ratio(self, other: Self, draws: Any) -> Array:
        """Give `log other(T(x)) + log |T'(x)| - log self(x)` at this rung's draws, as (chain, draw).

        T is any fixed map that carries this density near the other, whose own map back is T's inverse.
        """


def _logistic(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values)


def bennett(
    forward: Array, backward: Array, *, weights: tuple[Array | float, Array | float] = (1.0, 1.0)
) -> tuple[float, Array, Array]:
    """Solve for a log ratio of constants, and give each side's bridge terms, whose means are equal.

    Each side's draws may have weights, with a mean of 1.
    """
    forward, backward = (np.where(np.isnan(side), -np.inf, side) for side in (forward, backward))
    ends = np.r_[forward.ravel(), -backward.ravel()]
    ends = ends[np.isfinite(ends)]
    low, high = (ends.min() - 40, ends.max() + 40) if len(ends) else (0.0, 0.0)
    value = float(np.median(ends)) if len(ends) else 0.0
    for _ in range(200):
        ahead, back = _logistic(forward - value), _logistic(backward + value)
        up, down = weights[0] * ahead, weights[1] * back
        gap, slope = up.mean() - down.mean(), (up * (1 - ahead)).mean() + (down * (1 - back)).mean()
        if abs(gap) <= 1e-9 * slope:
            break
        low, high = (value, high) if gap > 0 else (low, value)
        newton = value + gap / max(slope, 1e-300)
        value = newton if low < newton < high else (low + high) / 2
    return value, up, down


def variance_of_mean(values: Array) -> float:
    """Estimate it from batches of each chain, or from whole chains where those disagree more."""
    chains, length = values.shape
    batches = min(max(BATCHES // chains, 1), length)
    means = values[:, : length // batches * batches].reshape(chains * batches, -1).mean(axis=1)
    between_chains = values.mean(axis=1).var(ddof=1) / chains if chains > 1 else 0.0
    return float(max(means.var(ddof=1) / len(means), between_chains))


def _climb(ladder: list[Rung], count: int, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """Draw from each rung once, and give each step's forward and backward log ratios."""
    forward, backward = [], []
    for index, rung in enumerate(ladder):
        draws = rung.draw(count, rng)
        if index + 1 < len(ladder):
            forward.append(rung.log_ratio(ladder[index + 1], draws))
        if index:
            backward.append(rung.log_ratio(ladder[index - 1], draws))
    return list(zip(forward, backward, strict=True))


def _combine(rounds: list[list[tuple[Array, Array]]]) -> Estimate:
    """Add up the steps. Neighbouring steps share a rung's draws, so their errors are added draw by draw."""
    total, variance, fewest = 0.0, 0.0, math.inf
    carried: Array | float = 0.0
    for step in zip(*rounds, strict=True):
        value, up, down = bennett(*(np.hstack(side) for side in zip(*step, strict=True)))
        shared = max(up.mean(), 1e-12)
        total += value
        variance += variance_of_mean(carried + up / shared)
        carried = -down / shared
        fewest = min(fewest, 2 * up.sum())
    doubts = (BARELY_OVERLAP,) * bool(fewest < LEAST_SHARED_DRAWS)
    return Estimate(total, math.sqrt(variance + variance_of_mean(np.asarray(carried))), doubts)


def overlap_of(first: Rung, second: Rung, count: int, rng: np.random.Generator) -> float:
    """Estimate the share of two rungs' draws that a bridge between them can use."""
    return float(2 * bennett(*_climb([first, second], count, rng)[0])[1].mean())


def _space_rungs(
    rung_at: Callable[[float], Rung],
    start: float,
    end: float,
    pilot: int,
    measure: Callable[[Any, Any], float],
) -> list[Rung]:
    @cache
    def overlap(step: tuple[float, float]) -> float:
        return measure(rung_at(step[0]), rung_at(step[1]))

    def cost(places: list[float]) -> float:
        return len(places) * sum(1 / max(overlap(step) - 10 / pilot, 1e-9) for step in pairwise(places))

    ladders = [[start, end]]
    while len(ladders[-1]) < MAX_RUNGS:
        worst = min(pairwise(ladders[-1]), key=overlap)
        if overlap(worst) >= WANTED_OVERLAP:
            break
        ladders.append(sorted([*ladders[-1], sum(worst) / 2]))
    return [rung_at(place) for place in min(ladders, key=cost)]


def log_ratio_along(
    rung_at: Callable[[float], Rung],
    start: float,
    end: float,
    precision: float,
    rng: np.random.Generator,
    *,
    batch: int,
    budget: int,
    align: Callable[[Any, Any, float], float] | None = None,
) -> Estimate:
    """Estimate log Z(end) - log Z(start) for a family of densities with `start < end`.

    `rung_at` should cache its rungs. Draws come in rounds of `batch` a rung, until the standard error
    is at most `precision` or `budget` draws in all are spent. `align` is given two rungs and their
    overlap; it may improve the map between them, and returns their overlap then.
    """

    def measure(first: Rung, second: Rung) -> float:
        overlap = overlap_of(first, second, batch // 4, rng)
        return align(first, second, overlap) if align else overlap

    ladder = _space_rungs(rung_at, start, end, batch // 4, measure)
    most = max(budget // (batch * len(ladder)), 1)
    rounds: list[list[tuple[Array, Array]]] = []
    wanted = 1
    while len(rounds) < wanted:
        rounds += [_climb(ladder, batch, rng) for _ in range(wanted - len(rounds))]
        estimate = _combine(rounds)
        if estimate.error > precision or estimate.doubts:
            # Overshoot, so that stopping seldom depends on an error that came out small by luck.
            growth = 1.3 * max(estimate.error / precision, 1) ** 2
            wanted = min(math.ceil(len(rounds) * min(growth, 30)), most)
    return estimate + Estimate(0.0, 0.0, tuple(doubt for rung in ladder for doubt in rung.doubts))
