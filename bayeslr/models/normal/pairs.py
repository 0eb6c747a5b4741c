"""Many pairs' Bayes factors from one fit of the background.

Each pair's posteriors under M1 and M2 differ from the background's mainly in where they lie. So the
background's draws are moved onto each one's mode and reweighted, which is exact in the limit however
far apart the items are. A pair gets more draws until its error is small, and then, failing that, the
full estimator.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.data.summary import Summary
from bayeslr.models.normal.density import COUNT, moved_log_density
from bayeslr.models.normal.likelihood import NormalLikelihood, whitening
from bayeslr.models.normal.modes import find_modes
from bayeslr.models.normal.posterior import NEGLIGIBLE_LOG_DENSITY, SAME_MODE, Posterior, separation
from bayeslr.models.normal.source import SourceModel
from bayeslr.models.normal.terms import Density, Item, log_constant, tempered_sources
from bayeslr.models.prior import Prior
from bayeslr.models.protocol import PairValues, pair_tolerance
from bayeslr.numerics import lanes
from bayeslr.types import LN10, Array, Indices, Problem

POOL = 256
# Draws for each pair, and how many times smaller than the tolerance its error must then be.
STAGES = ((8, 16), (32, 8), (256, 6), (2048, 5))
MODE_TOLERANCE = 0.02
ENTRIES_AT_ONCE = 2**17

Sources = Sequence[tuple[float, Item]]


def _ratio_of_means(first: Array, second: Array) -> tuple[Array, Array]:
    """Give log(mean(exp(first)) / mean(exp(second))) along each row, and its error."""
    count, value, influence, bias = first.shape[1], 0.0, 0.0, 0.0
    for sign, logs in ((1, first), (-1, second)):
        peak = logs.max(axis=1)
        weights = np.exp(logs - peak[:, None])
        mean, spread = weights.mean(axis=1), logs.var(axis=1, ddof=1)
        value += sign * (peak + np.log(mean))
        influence += sign * weights / mean[:, None]
        # Too few draws miss the largest weights. Lognormal ones would lose about this much.
        bias += np.minimum(np.expm1(np.minimum(spread, 50)) / count, spread) / 2
    return np.asarray(value), np.sqrt(np.var(influence, axis=1, ddof=1) / count + np.square(bias))


class PairScorer:
    """Works along the axes of the background's mode, where W is the identity and B is diagonal."""

    def __init__(self, summary: Summary, prior: Prior, problem: Problem, rng: np.random.Generator) -> None:
        self.summary, self.prior, self.problem = summary, prior, problem
        self._centre, whiten = summary.mean, whitening(summary, prior)
        posterior = Posterior(Density.of_background(summary, prior, self._centre, whiten))
        self._matrix, self._ratios = posterior.main.to_axes @ whiten, posterior.main.ratios
        self._density = density = Density.of_background(summary, prior, self._centre, self._matrix)
        self._draws = posterior.draw(POOL * lanes.WIDTH, rng).covariances
        identity = np.eye(len(self._ratios))
        unmoved = lanes.spread(np.array([[identity, identity]]))
        self._heights = moved_log_density(self._draws, unmoved, density.in_lanes())[0]
        self._starts = [np.array([np.diag(self._ratios), identity])]
        gap = density.prior_mean
        if gap @ density.prior_precision @ gap > density.numbers[1:, COUNT].sum() - len(gap):
            # The prior's mean is far enough off that B could stretch to reach it, or stop doing so.
            between = density.scatters[1:].sum(axis=0) / density.numbers[1:, COUNT].sum()
            self._starts = [np.array([between + reach, identity]) for reach in (0, np.outer(gap, gap))]

    def _items(self, data: Measurements) -> Item:
        scatters = self._matrix @ data.scatters @ self._matrix.T
        return Item(data.counts * 1.0, (data.means - self._centre) @ self._matrix.T, scatters)

    def _log_weights(self, sources: Sources, draws: int) -> Array:
        """Weigh the background's draws, moved onto the mode that each pair's new sources give."""
        count, terms = len(sources[0][1].count), self._density.with_sources(sources).in_lanes()
        best, *others = (find_modes(terms, lanes.spread(start), MODE_TOLERANCE) for start in self._starts)
        roots, rivalled = best.roots, np.zeros(count, bool)
        for other in others:
            distance = separation(*(lanes.unpack(mode.covariances, count) for mode in (best, other)))
            lead = lanes.unpack(other.heights - best.heights, count)
            rivalled = (distance > 4 * SAME_MODE) & (np.abs(lead) < NEGLIGIBLE_LOG_DENSITY)
            roots = np.where((other.heights > best.heights)[:, None, None, None], other.roots, roots)
        roots[:, 0] /= np.sqrt(self._ratios)[:, None]
        weights = []
        for turn in range(-(-draws // POOL)):
            # A pair sees one chain's draws, and turning the lanes shows it the next chain's.
            pool, heights = (np.roll(array[:draws], turn, axis=-1) for array in (self._draws, self._heights))
            weights.append(lanes.unpack(moved_log_density(pool, roots, terms) - heights, count))
        return np.hstack(weights) + np.where(rivalled, np.nan, log_constant(sources))[:, None]

    def _refined(
        self,
        count: int,
        weigh: Callable[[Indices, int], tuple[Array, Array]],
        tolerance: Callable[[Array], Array],
        stages: Sequence[tuple[int, int]],
    ) -> tuple[Array, Array, Indices]:
        """Run the stages, and give values, errors, and the positions that none of them settled."""
        values, errors, unsettled = np.zeros(count), np.zeros(count), np.arange(count)
        for draws, margin in stages:
            at_once = (
                max(ENTRIES_AT_ONCE // (self._density.scatters.size + draws) // lanes.WIDTH, 1) * lanes.WIDTH
            )
            for start in range(0, len(unsettled), at_once):
                chunk = unsettled[start : start + at_once]
                with np.errstate(invalid="ignore"):
                    values[chunk], errors[chunk] = _ratio_of_means(*weigh(chunk, draws))
            unsettled = unsettled[~(errors[unsettled] * margin <= tolerance(values[unsettled]))]
        return values, errors, unsettled

    def _in_full(
        self,
        controls: Measurements,
        recovered: Measurements,
        pair: Indices,
        tolerance: float,
        rng: np.random.Generator,
    ) -> tuple[float, float]:
        control, item = (
            Summary.of_item(data.counts[index], data.means[index], data.scatters[index])
            for data, index in zip((controls, recovered), pair, strict=True)
        )
        likelihood = NormalLikelihood(self.summary, control, item, self.prior, self.problem)
        estimate = likelihood.log_moment(1, tolerance / 5, rng)
        return estimate.value, np.inf if estimate.doubts else estimate.error

    def _common_source(
        self, controls: Measurements, recovered: Measurements, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        items, shape = (
            (self._items(controls), self._items(recovered)),
            (len(controls.labels), len(recovered.labels)),
        )

        def weigh(chunk: Indices, draws: int) -> tuple[Array, Array]:
            control, item = map(Item.take, items, np.unravel_index(chunk, shape))
            same, different = (tempered_sources("common", control, item, power) for power in (1, 0))
            return self._log_weights(same, draws), self._log_weights(different, draws)

        def tolerance(values: Array) -> Array:
            return LN10 * pair_tolerance(np.nan_to_num(values / LN10))

        values, errors, unsettled = self._refined(shape[0] * shape[1], weigh, tolerance, STAGES)
        for position in unsettled:
            pair = np.array(np.unravel_index(position, shape))
            rough = tolerance(values[position]) if np.isfinite(errors[position]) else tolerance(np.zeros(()))
            values[position], errors[position] = self._in_full(
                controls, recovered, pair, float(rough) / 2, rng
            )
        return values.reshape(shape), errors.reshape(shape)

    def _specific_source(
        self, controls: Measurements, recovered: Measurements, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """The source's part is exact, and the population's is needed once for each recovered item."""
        assert self.prior.source is not None
        source = SourceModel(self.prior.source, self._centre, self._matrix)
        own, items = self._items(controls), self._items(recovered)
        numerators = np.empty((len(own.count), len(items.count)))
        at_once = max(ENTRIES_AT_ONCE // own.scatter[0].size, 1)
        for start in range(0, numerators.size, at_once):
            rows, columns = np.unravel_index(
                np.arange(start, min(start + at_once, numerators.size)), numerators.shape
            )
            numerators[rows, columns] = source.log_marginal(own.take(rows).joined(items.take(columns)))
        numerators -= source.log_marginal(own)[:, None]

        def weigh(chunk: Indices, draws: int) -> tuple[Array, Array]:
            weights = self._log_weights([(1, items.take(chunk))], draws)
            return weights, np.zeros_like(weights)

        least = LN10 * pair_tolerance(np.zeros(()))
        denominators, errors, unsettled = self._refined(
            len(items.count), weigh, lambda _: least / 2, STAGES[1:]
        )
        for column in unsettled:
            value, errors[column] = self._in_full(
                controls, recovered, np.array([0, column]), float(least), rng
            )
            denominators[column] = numerators[0, column] - value
        return numerators - denominators, np.broadcast_to(errors, numerators.shape)

    def pairs(self, controls: Measurements, recovered: Measurements, rng: np.random.Generator) -> PairValues:
        score = self._common_source if self.problem == "common" else self._specific_source
        values, errors = score(controls, recovered, rng)
        return PairValues(values / LN10, errors / LN10)
