"""Tempered posteriors as the rungs of `numerics.bridge`."""

import math

import numpy as np

from bayeslr.models.pymc.chain import HEIGHT, LOG_RATIO
from bayeslr.models.pymc.tempered import CHAINS, Draws, Tempered
from bayeslr.numerics.bridge import bennett
from bayeslr.types import Array

BURN_IN = 16
MOST_RHAT = 1.05
MOST_DIVERGENT = 0.001
PACES = (1.0, 0.6, 0.4, 0.25)


def _log_ratio(start: Tempered, end: Tempered, draws: Draws, mapped: bool) -> Array:
    if not mapped:
        return (end.power - start.power) * draws.values[..., LOG_RATIO]
    moved = end.frame.points(start.frame.standard(draws.points.reshape(-1, draws.points.shape[-1])))
    heights = end.model.evaluate_each(moved, end.power)[:, HEIGHT].reshape(draws.diverged.shape)
    return heights - draws.values[..., HEIGHT] + end.frame.log_volume - start.frame.log_volume


def _map_helps(first: Tempered, second: Tempered) -> bool:
    """Tell whether carrying one frame onto the other beats no map. With many unknowns its noise may not."""

    def overlap(mapped: bool) -> float:
        forward, backward = (_log_ratio(a, b, a.pilot, mapped) for a, b in ((first, second), (second, first)))
        return bennett(forward, backward)[1].mean()

    return overlap(True) > overlap(False)


class Chains:
    """Chains on a tempered posterior, which go on from one call to the next. Implements `bridge.Rung`."""

    def __init__(self, target: Tempered) -> None:
        self.target = target
        self._ends: Array | None = None
        self._length, self._divergent, self._paces = 0, 0.0, list(PACES)
        self._sums = np.zeros((2, CHAINS, len(target.frame.centre)))
        self._mapped: dict[Chains, bool] = {}

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        """Draw, and again with shorter steps while too many trajectories diverge."""
        if self._ends is None:
            self._ends = self.target.run(self.target.starts, BURN_IN, rng).points[:, -1]
        length = math.ceil(count / CHAINS)
        while True:
            draws = self.target.run(self._ends, length, rng, self._paces[0])
            self._ends = draws.points[:, -1]
            divergent = self._divergent + draws.diverged.sum()
            if self.kept_diverging or divergent <= MOST_DIVERGENT * CHAINS * (self._length + length):
                break
            self._paces.pop(0)
        offsets = draws.points - self.target.frame.centre
        self._sums += offsets.sum(axis=1), np.square(offsets).sum(axis=1)
        self._length, self._divergent = self._length + length, divergent
        return draws

    def log_ratio(self, other: Chains, draws: Draws) -> Array:
        if other not in self._mapped:
            self._mapped[other] = other._mapped[self] = _map_helps(self.target, other.target)
        return _log_ratio(self.target, other.target, draws, self._mapped[other])

    @property
    def mixed(self) -> bool:
        """Whether every unknown's R-hat, over all the draws so far, is small."""
        means, squares = self._sums / self._length
        within = (squares - means**2).mean(axis=0)
        return bool(np.all(means.var(axis=0, ddof=1) < (MOST_RHAT**2 - 1) * within))

    @property
    def kept_diverging(self) -> bool:
        """Whether it came to the shortest steps, which can end a funnel's divergences yet miss its neck."""
        return len(self._paces) == 1

    @property
    def doubts(self) -> tuple[str, ...]:
        found = {
            "the sampler had many divergent transitions": self.kept_diverging,
            "the sampler's chains mix poorly": not self.mixed,
        }
        return tuple(doubt for doubt, holds in found.items() if holds)
