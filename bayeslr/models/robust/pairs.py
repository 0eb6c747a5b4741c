"""Bayes factors for many pairs, each a ratio of two averages over the same draws given the background."""

from __future__ import annotations

import numpy as np
from scipy.special import logsumexp

from bayeslr.data.measurements import Measurements
from bayeslr.models.protocol import PairValues
from bayeslr.models.robust.bridging import join, run_both
from bayeslr.models.robust.case import Case
from bayeslr.models.robust.ensemble import LEAST_CHAINS, Ensemble
from bayeslr.models.robust.population import Mask, Packed
from bayeslr.models.robust.readings import Readings, alone, densities, pair_densities, read_items
from bayeslr.models.robust.scales import MOST_FAVOUR
from bayeslr.models.robust.summaries import Items
from bayeslr.models.robust.urn import limited_with_error, relative_error_of_mean
from bayeslr.types import LN10, Array, Indices

TERM_DEPTH, READING_DEPTH, READING_DRAWS = 3.5, 8.0, 16
BLOCK_PAIRS, BLOCK_ITEMS = 2**15, 64
# A pair goes on to each number of draws if its log10 value may be above this. Strong exclusions are most of
# the pairs, and their exact size matters least.
STAGES = ((8, -np.inf), (32, -6.0), (128, -2.0), (512, -0.7))
# It also stops once its error in log10 is at most this, or this share of its value.
ENOUGH, ENOUGH_SHARE = 0.05, 0.08
# A job of this many pairs is quick anyway.
FEW_PAIRS = 300
# Where the items' log density varies by more than this SD within a chain, a few draws decide any average.
# Such a pair is bridged, as in `compare`, if its error is above `ROUGH` and its value may be above the last.
SWAYING, ROUGH, WORTH_BRIDGING = 4.0, 0.4, -1.5
BRIDGE_CHAINS, BRIDGE_EFFECTIVE_CHAINS, BRIDGE_SWEEPS = 10, 6, 8
# A favour is worked out only if the largest possible one would give twins this much of the weight under M2.
LEAST_LOG10_TWIN_SHARE = -1.0


def ratio_of_means(log_sums: Array) -> tuple[Array, Array]:
    """Give the log of a ratio of two sums over groups of chains, and its error.

    `log_sums` has the axes (numerator and denominator, groups, ratios). The error is the jackknife's.
    Where few groups count that can be small by luck, so the spread of the groups' ratios bounds it below.
    """
    peaks = log_sums.max(axis=1, keepdims=True)
    terms = np.exp(log_sums - peaks)
    sums, groups = terms.sum(axis=1, keepdims=True), terms.shape[1]
    rest = np.maximum(sums - terms, 1e-15)
    jackknife = (groups - 1) * np.log(rest[0] / rest[1]).var(axis=0)
    quartiles = np.quantile(log_sums[0] - log_sums[1], [0.25, 0.75], axis=0)
    least = ((quartiles[1] - quartiles[0]) / 1.35) ** 2 * ((terms / sums) ** 2).sum(axis=1).min(axis=0)
    return (peaks[0] - peaks[1] + np.log(sums[0] / sums[1]))[0], np.sqrt(np.maximum(jackknife, least))


def _pairs_at(places: Indices, shape: tuple[int, int]) -> Indices:
    """Give the items of some places in a table of controls against recovered items."""
    return np.column_stack([places // shape[1], shape[0] + places % shape[1]])


def _may_be_above(values: Array, errors: Array, least: float) -> Mask:
    return values + 2 * errors > least


def _average(draws: Packed, items: Items, pairs: Indices, swaying: Mask) -> tuple[Array, Array]:
    """Give log10 values and errors. A draw's group is its number modulo the least number of chains."""
    values, errors = np.full((2, len(pairs)), np.inf)
    log_sums, active, done = np.empty((2, 0, len(pairs))), np.arange(len(pairs)), 0
    for count, least in STAGES:
        enough = np.maximum(ENOUGH, ENOUGH_SHARE * np.abs(values[active]))
        rough = (errors[active] > enough) | (done < LEAST_CHAINS)
        if done >= LEAST_CHAINS:
            rough &= ~(swaying[active] & (errors[active] > 2 * ROUGH))  # A bridge will take these.
        kept = (rough & _may_be_above(values[active], errors[active], least)) | (len(pairs) <= FEW_PAIRS)
        if not kept.any():
            break
        active = active[kept]
        terms = pair_densities(draws.take(slice(done, count)), items, pairs[active], TERM_DEPTH)
        log_sums, done = np.concatenate([log_sums[..., kept], terms], axis=1), count
        if count > LEAST_CHAINS:
            log_sums = logsumexp(log_sums.reshape(2, -1, LEAST_CHAINS, len(active)), axis=1)
        values[active], errors[active] = np.array(ratio_of_means(log_sums)) / LN10
    return values, errors


class RobustScorer:
    """Implements `protocol.PairScorer`, with draws that take an ensemble's chains in turn."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble, self._draws = ensemble, ensemble.draws(STAGES[-1][0])
        self._known: dict[bytes, Readings] = {}
        self._twin_draws = self._draws.take(slice(LEAST_CHAINS))
        self._log_twin_rates = ensemble.twins.log_rates(self._twin_draws)

    def _read(self, controls: Measurements, recovered: Measurements) -> Items:
        draws = self._draws.take(slice(READING_DRAWS))
        return read_items([controls, recovered], self._ensemble.settings, draws, READING_DEPTH, self._known)

    def _sways(self, items: Items) -> Array:
        """Give the SD of each item's log density within a chain, from two draws of each of a few."""
        sources, later = alone(np.arange(len(items.row_starts) - 1)), self._ensemble.shared_chains
        first, second = (
            densities(self._draws.take(slice(start, start + READING_DRAWS)), items, sources, TERM_DEPTH)
            for start in (0, later)
        )
        return np.median(np.abs(first - second), axis=0) / 0.954

    def _twin_chances(self, data: Measurements) -> Array:
        """Give each source's chance of a twin, and then the errors of those."""
        twins, count, means = self._ensemble.twins, len(data.labels), []
        for start in range(0, count, BLOCK_ITEMS):
            neighbours = twins.neighbours([data.take_sources(range(start, min(start + BLOCK_ITEMS, count)))])
            means.append(twins.chances(neighbours, self._twin_draws, self._log_twin_rates).means)
        by_chain = np.hstack(means)
        return by_chain.mean(axis=0) * [np.ones(count), relative_error_of_mean(by_chain)]

    def _favours(self, items: Items, pairs: Indices) -> tuple[Array, Array]:
        """Give the pairs' densities as twins over those as one source, and the relative errors."""
        both = self._twin_draws.of_twins(), self._twin_draws
        log_favours, errors = ratio_of_means(
            np.array([pair_densities(draws, items, pairs, TERM_DEPTH)[0] for draws in both])
        )
        return np.exp(log_favours), errors

    def _bridged(self, items: Items, rng: np.random.Generator) -> tuple[float, float]:
        case = Case.of(items, self._ensemble.settings, TERM_DEPTH)
        chains = map(
            self._ensemble.chain, rng.choice(self._ensemble.shared_chains, BRIDGE_CHAINS, replace=False)
        )
        runs = [run_both(chain, case, BRIDGE_SWEEPS, rng) for chain in chains]
        estimate = join(runs, BRIDGE_EFFECTIVE_CHAINS).estimate
        return estimate.value / LN10, estimate.error / LN10

    def pairs(self, controls: Measurements, recovered: Measurements, rng: np.random.Generator) -> PairValues:
        items, shape = self._read(controls, recovered), (len(controls.labels), len(recovered.labels))
        values, errors = np.empty((2, shape[0] * shape[1]))
        sways = self._sways(items)
        swaying = np.hypot(sways[: shape[0], None], sways[shape[0] :]).ravel() > SWAYING
        for start in range(0, len(values), BLOCK_PAIRS):
            block = np.arange(start, min(start + BLOCK_PAIRS, len(values)))
            values[block], errors[block] = _average(
                self._draws, items, _pairs_at(block, shape), swaying[block]
            )
        for place in np.flatnonzero(
            swaying & (errors > ROUGH) & _may_be_above(values, errors, WORTH_BRIDGING)
        ):
            pair = self._read(
                controls.take_sources([place // shape[1]]), recovered.take_sources([place % shape[1]])
            )
            values[place], errors[place] = self._bridged(pair, rng)
        # Items that match have the same neighbours, so their chances' errors add up.
        chances, chance_errors = (
            self._twin_chances(controls)[..., None] + self._twin_chances(recovered)[:, None]
        ).reshape(2, -1) / 2
        favours, favour_errors = np.ones(len(values)), np.zeros(len(values))
        near = np.flatnonzero(values + np.log10(MOST_FAVOUR * chances) > LEAST_LOG10_TWIN_SHARE)
        for block in np.array_split(near, range(BLOCK_PAIRS, len(near), BLOCK_PAIRS)):
            favours[block], favour_errors[block] = self._favours(items, _pairs_at(block, shape))
        values, errors = limited_with_error(
            values * LN10, errors * LN10, chances, favours, np.hypot(chance_errors / chances, favour_errors)
        )
        return PairValues(values.reshape(shape) / LN10, errors.reshape(shape) / LN10)
