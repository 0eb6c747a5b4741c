"""Many pairs' Bayes factors from one fit of the background.

Each pair's posteriors under M1 and M2 differ from the background's mainly in where they lie. So the
background's draws are moved onto each one's mode and reweighted, which is exact in the limit however
far apart the items are. A pair gets more draws until its error is small, and then, failing that, the
full estimator.
"""

from collections.abc import Callable, Sequence

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.data.summary import Summary
from bayeslr.models.normal.density import COUNT, Terms, moved_log_density
from bayeslr.models.normal.likelihood import NormalLikelihood, whitening
from bayeslr.models.normal.modes import find_modes
from bayeslr.models.normal.posterior import SAME_MODE, Posterior, separation
from bayeslr.models.normal.source import SourceModel
from bayeslr.models.normal.terms import Density, Item, log_constant, tempered_sources
from bayeslr.models.prior import Prior
from bayeslr.models.protocol import PairValues, pair_tolerance
from bayeslr.numerics import lanes
from bayeslr.numerics.compiling import kernel
from bayeslr.numerics.lanes import view
from bayeslr.numerics.matrices import cholesky
from bayeslr.types import LN10, Array, Indices, Problem

POOL = 256
# Draws for each pair, and how many times smaller than the tolerance its error must then be.
STAGES = ((8, 16), (32, 8), (256, 6), (2048, 5))
FULL_MARGIN = 6
ROUGH_PRECISION = 0.3
MODE_TOLERANCE = 0.02
RIVAL_LOG_DENSITY = 8.0
ENTRIES_AT_ONCE = 2**17

Sources = Sequence[tuple[float, Item]]


def _tolerance(log_values: Array) -> Array:
    return LN10 * pair_tolerance(log_values / LN10)


@kernel
def _factorise(covariances: Array, out: Array) -> None:
    for block in range(len(out)):
        for level in range(2):
            cholesky(view(covariances)[block, level], view(out)[block, level], 0.0)


def _ratio_of_means(first: Array, second: Array) -> tuple[Array, Array]:
    """Give log(mean(exp(first)) / mean(exp(second))) along each row, and its error."""
    count, influence = first.shape[1], np.zeros(first.shape)
    value, bias = np.zeros((2, len(first)))
    for sign, logs in ((1, first), (-1, second)):
        peak = logs.max(axis=1)
        weights = np.exp(logs - peak[:, None])
        for _ in range(2):  # Truncation keeps the variance finite (Ionides, 2008).
            weights = np.minimum(weights, np.sqrt(count) * weights.mean(axis=1)[:, None])
        truncated = (weights < np.exp(logs - peak[:, None])).sum(axis=1)
        mean, above = weights.mean(axis=1), np.maximum(logs - np.median(logs, axis=1)[:, None], 0)
        spread = 2 * (above**2).mean(axis=1)
        value += sign * (peak + np.log(mean))
        influence += sign * weights / mean[:, None]
        # Too few draws miss the largest weights. This bound on the loss is empirical.
        bias += spread * np.minimum(spread / count**0.4, 1) + truncated / np.sqrt(count)
    return value, np.sqrt(influence.var(axis=1, ddof=1) / count + bias**2)


class PairScorer:
    """Works along the axes of the background's mode, where W is the identity and B is diagonal."""

    def __init__(self, summary: Summary, prior: Prior, problem: Problem, rng: np.random.Generator) -> None:
        self.summary, self.prior, self.problem = summary, prior, problem
        self._centre, whiten = summary.mean, whitening(summary, prior)
        posterior = Posterior(Density.of_background(summary, prior, self._centre, whiten))
        self._matrix, self._ratios = posterior.main.to_axes @ whiten, posterior.main.ratios
        self._density = Density.of_background(summary, prior, self._centre, self._matrix)
        self._draws = posterior.draw(POOL * lanes.WIDTH, rng).covariances
        identity = np.eye(len(self._ratios))
        unmoved = lanes.spread(np.array([[identity, identity]]))
        self._heights = moved_log_density(self._draws, unmoved, self._density.in_lanes())[0]

    def _items(self, data: Measurements) -> Item:
        scatters = self._matrix @ data.scatters @ self._matrix.T
        return Item(data.counts.astype(float), (data.means - self._centre) @ self._matrix.T, scatters)

    def _starts(self, density: Density, sources: Sources) -> list[Array]:
        """Start with the new sources' offsets put down to B, and also in any other way that could win."""
        counts, size = density.numbers[..., COUNT], len(self._ratios)
        between_df, within_df = counts[:, 1:].sum(axis=1)[:, None, None], counts[:, 0, None, None]
        added = density.scatters[:, 0] - self._density.scatters[0]
        between, within = np.diag(self._ratios), np.eye(size) + added / within_df
        offsets = sum(item.mean[:, :, None] * item.mean[:, None, :] for _, item in sources) / between_df
        starts = [(between + offsets, within)]
        if (np.einsum("nii->ni", offsets) / (self._ratios + 1)).sum(axis=1).max() > 1:
            starts.append((between, within + offsets))
        gap = self._density.prior_mean
        if gap @ self._density.prior_precision @ gap > between_df.min() - size:
            # The prior's mean is far enough off that B could stretch to reach it, or stop doing so.
            unstretched = self._density.scatters[1:].sum(axis=0) / between_df
            starts += [(unstretched + offsets + np.outer(gap, gap), within), (unstretched, within + offsets)]
            starts.append((unstretched + offsets, within))
        return [lanes.pack(np.stack(np.broadcast_arrays(*start), axis=1)) for start in starts]

    def _highest_modes(self, density: Density, terms: Terms, sources: Sources) -> tuple[Array, Array]:
        """Give each pair's highest mode, and NaN if another mode rivals it, else 0."""
        modes = [find_modes(terms, start, MODE_TOLERANCE) for start in self._starts(density, sources)]
        count = len(density.numbers)
        if len(modes) == 1:
            return modes[0].covariances, np.zeros(count)
        heights, covariances = (
            np.array([lanes.unpack(getattr(mode, name), count) for mode in modes])
            for name in ("heights", "covariances")
        )
        best = heights.argmax(axis=0), np.arange(count)
        close = heights > heights[best] - RIVAL_LOG_DENSITY
        rivals = close & (separation(covariances, covariances[best]) > 4 * SAME_MODE)
        return lanes.pack(covariances[best]), np.where(rivals.any(axis=0), np.nan, 0.0)

    def _log_weights(self, sources: Sources, draws: int) -> Array:
        """Weigh the background's draws, moved onto the mode that each pair's new sources give."""
        density = self._density.with_sources(sources)
        count, terms = len(density.numbers), density.in_lanes()
        modes, doubt = self._highest_modes(density, terms, sources)
        maps = lanes.zeros(*modes.shape[:-1])
        _factorise(modes, maps)
        maps[:, 0] /= np.sqrt(self._ratios)[:, None]
        weights = []
        for turn in range(-(-draws // POOL)):
            # A pair sees one chain's draws, and turning the lanes shows it the next chain's.
            pool, heights = (np.roll(array[:draws], turn, axis=-1) for array in (self._draws, self._heights))
            weights.append(lanes.unpack(moved_log_density(pool, maps, terms) - heights, count))
        return np.hstack(weights) + (doubt + log_constant(sources))[:, None]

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
        self, controls: Measurements, recovered: Measurements, pair: Indices, rng: np.random.Generator
    ) -> tuple[float, float]:
        """Run the full estimator, roughly first, as that is enough for a common-source pair far apart."""
        control, item = (
            Summary.of_item(data.counts[index], data.means[index], data.scatters[index])
            for data, index in zip((controls, recovered), pair, strict=True)
        )
        likelihood = NormalLikelihood(self.summary, control, item, self.prior, self.problem)
        estimate = likelihood.log_moment(1, ROUGH_PRECISION, rng)
        wanted = float(_tolerance(np.array(estimate.value * (self.problem == "common")))) / FULL_MARGIN
        if estimate.error > wanted:
            estimate = likelihood.log_moment(1, wanted, rng)
        return estimate.value, np.inf if estimate.doubts else estimate.error

    def _common_source(
        self, controls: Measurements, recovered: Measurements, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        items, shape = (
            (self._items(controls), self._items(recovered)),
            (len(controls.labels), len(recovered.labels)),
        )

        def weigh(chunk: Indices, draws: int) -> tuple[Array, Array]:
            control, item = map(Item.take, items, np.unravel_index(chunk, shape), strict=True)
            same, different = (tempered_sources("common", control, item, power) for power in (1, 0))
            return self._log_weights(same, draws), self._log_weights(different, draws)

        values, errors, unsettled = self._refined(shape[0] * shape[1], weigh, _tolerance, STAGES)
        for position in unsettled:
            pair = np.array(np.unravel_index(position, shape))
            values[position], errors[position] = self._in_full(controls, recovered, pair, rng)
        return values.reshape(shape), errors.reshape(shape)

    def _specific_source(
        self, controls: Measurements, recovered: Measurements, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """The source's part is exact, and the population's is needed once for each recovered item."""
        assert self.prior.source is not None
        source = SourceModel(self.prior.source, self._centre, self._matrix)
        own, items = self._items(controls), self._items(recovered)
        numerators = np.empty((len(own.replicates), len(items.replicates)))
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

        # One error here enters a whole column of pairs, and the columns are few, so they are held tighter.
        least = _tolerance(np.zeros(())) / 2
        denominators, errors, unsettled = self._refined(
            len(items.replicates), weigh, lambda _: least, STAGES[1:]
        )
        for column in unsettled:
            value, errors[column] = self._in_full(controls, recovered, np.array([0, column]), rng)
            denominators[column] = numerators[0, column] - value
        return numerators - denominators, np.broadcast_to(errors, numerators.shape)

    def pairs(self, controls: Measurements, recovered: Measurements, rng: np.random.Generator) -> PairValues:
        score = self._common_source if self.problem == "common" else self._specific_source
        values, errors = score(controls, recovered, rng)
        return PairValues(values / LN10, errors / LN10)
