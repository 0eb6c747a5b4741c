"""Bayes factors for many pairs, each a ratio of two averages over the same draws given the background."""

import numpy as np
from scipy.special import logsumexp

from bayeslr.data.measurements import Measurements
from bayeslr.models.protocol import PairValues
from bayeslr.models.robust.bridging import join, run_both
from bayeslr.models.robust.case import Case
from bayeslr.models.robust.ceilings import Ceilings, limited_log10
from bayeslr.models.robust.ensemble import LEAST_CHAINS, Ensemble
from bayeslr.models.robust.population import Mask, Packed
from bayeslr.models.robust.readings import Readings, alone, densities, pair_densities, read_items
from bayeslr.models.robust.summaries import Items
from bayeslr.numerics.memo import Memo
from bayeslr.numerics.ratios import ratio_of_means
from bayeslr.types import LN10, Array, Indices

TERM_DEPTH, READING_DEPTH, READING_DRAWS = 3.5, 8.0, 16
BLOCK_PAIRS = 2**15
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


def _may_be_above(values: Array, errors: Array, least: float) -> Mask:
    return values + 2 * errors > least


def _average(
    draws: Packed, items: Items, pairs: Indices, swaying: Mask, chances: Array
) -> tuple[Array, Array]:
    """Give log10 values without twins, and errors. A draw's group is its number modulo the least chains."""
    values, errors = np.full((2, len(pairs)), np.inf)
    log_sums, active, done = np.empty((2, 0, len(pairs))), np.arange(len(pairs)), 0
    for count, least in STAGES:
        rough = np.ones(len(active), bool)
        if done >= LEAST_CHAINS:
            value, error = limited_log10(values[active], errors[active], chances[active])
            rough = error > np.maximum(ENOUGH, ENOUGH_SHARE * np.abs(value))
            rough &= ~(swaying[active] & (error > 2 * ROUGH))  # A bridge will take these.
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
        self._known: Memo[Readings] = Memo()
        self._ceilings = Ceilings(ensemble.twins, self._draws.take(slice(LEAST_CHAINS)))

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
        results, sways = np.empty((2, shape[0] * shape[1])), self._sways(items)
        by_item = self._ceilings.chances(items)
        for start in range(0, results.shape[1], BLOCK_PAIRS):
            block = np.arange(start, min(start + BLOCK_PAIRS, results.shape[1]))
            pairs = np.column_stack([block // shape[1], shape[0] + block % shape[1]])
            swaying, chances = np.hypot(*sways[pairs.T]) > SWAYING, by_item.mean(axis=0)[pairs].mean(axis=1)
            values, errors = _average(self._draws, items, pairs, swaying, chances)
            rough = swaying & (limited_log10(values, errors, chances)[1] > ROUGH)
            for place in np.flatnonzero(rough & _may_be_above(values, errors, WORTH_BRIDGING)):
                first, second = divmod(block[place], shape[1])
                pair = self._read(controls.take_sources([first]), recovered.take_sources([second]))
                values[place], errors[place] = self._bridged(pair, rng)
            results[:, block] = self._ceilings.applied(values, errors, chances, by_item, items, pairs)
        return PairValues(*results.reshape(2, *shape))
