"""Bayes factors for many pairs, each a ratio of two averages over the same draws given the background."""

from __future__ import annotations

import numpy as np
from scipy.special import logsumexp

from bayeslr.data.measurements import Measurements
from bayeslr.models.protocol import PairValues, pair_tolerance
from bayeslr.models.robust.bridging import join, run_both
from bayeslr.models.robust.case import Case
from bayeslr.models.robust.ensemble import LEAST_CHAINS, Ensemble
from bayeslr.models.robust.population import Packed
from bayeslr.models.robust.readings import alone, densities, read_items
from bayeslr.models.robust.summaries import Items
from bayeslr.types import LN10, Array, Indices

TERM_DEPTH, READING_DEPTH, READING_DRAWS = 3.0, 8.0, 16
BLOCK_PAIRS = 2**15
# A pair goes on to each number of draws if its log10 value is above this so far. Strong exclusions are
# most of the pairs, and their exact size matters least.
STAGES = ((8, -np.inf), (32, -8.0), (128, -4.0), (512, -1.5))
# It also stops once this many standard errors fit within the tolerance.
ERRORS_IN_TOLERANCE = 3
# A job of this many pairs is quick anyway.
FEW_PAIRS = 300
# A value that few draws decide is bridged, as `compare` would, if its error is this large and it could matter.
ROUGH, WORTH_BRIDGING = 0.6, -3.0
BRIDGE_CHAINS, BRIDGE_SWEEPS = 8, 8


def ratio_of_means(log_sums: Array) -> tuple[Array, Array]:
    """Give the log of a ratio of two sums over groups of chains, and its error.

    `log_sums` has the axes (numerator and denominator, groups, ratios). The error is the jackknife's. That can
    be small by luck where few groups count, so it is at least what the spread of the groups' ratios implies.
    """
    peaks = log_sums.max(axis=1, keepdims=True)
    terms = np.exp(log_sums - peaks)
    sums, groups = terms.sum(axis=1, keepdims=True), terms.shape[1]
    rest = np.maximum(sums - terms, 1e-15)
    jackknife = (groups - 1) * np.log(rest[0] / rest[1]).var(axis=0)
    quartiles = np.quantile(log_sums[0] - log_sums[1], [0.25, 0.75], axis=0)
    least = ((quartiles[1] - quartiles[0]) / 1.35) ** 2 * ((terms / sums) ** 2).sum(axis=1).min(axis=0)
    return (peaks[0] - peaks[1] + np.log(sums[0] / sums[1]))[0], np.sqrt(np.maximum(jackknife, least))


def _log_terms(draws: Packed, items: Items, pairs: Indices) -> Array:
    """Give the pairs' log densities under M1 and M2 at some draws."""
    used = np.unique(pairs)
    values = densities(draws, items, np.vstack([alone(used), pairs]), TERM_DEPTH)
    places = used.searchsorted(pairs)
    return np.stack([values[:, len(used) :], values[:, places[:, 0]] + values[:, places[:, 1]]])


def _average(draws: Packed, items: Items, pairs: Indices) -> tuple[Array, Array]:
    """Give log10 values and errors. A draw's group is its number modulo the least number of chains."""
    values, errors = np.full((2, len(pairs)), np.inf)
    log_sums, active, done = np.empty((2, 0, len(pairs))), np.arange(len(pairs)), 0
    for count, least in STAGES:
        rough = (done < LEAST_CHAINS) | (
            errors[active] > pair_tolerance(values[active]) / ERRORS_IN_TOLERANCE
        )
        kept = (rough & (values[active] > least)) | (len(pairs) <= FEW_PAIRS)
        active = active[kept]
        terms = _log_terms(draws.take(slice(done, count)), items, pairs[active])
        log_sums, done = np.concatenate([log_sums[..., kept], terms], axis=1), count
        if count > LEAST_CHAINS and len(active):
            log_sums = logsumexp(log_sums.reshape(2, -1, LEAST_CHAINS, len(active)), axis=1)
        values[active], errors[active] = np.array(ratio_of_means(log_sums)) / LN10
    return values, errors


def _bridged(
    ensemble: Ensemble, control: Measurements, recovered: Measurements, rng: np.random.Generator
) -> tuple[float, float]:
    items = read_items(
        [control, recovered], ensemble.settings, ensemble.sample.take(slice(READING_DRAWS)), READING_DEPTH
    )
    case, numbers = (
        Case.of(items, ensemble.settings),
        rng.choice(ensemble.shared_chains, BRIDGE_CHAINS, replace=False),
    )
    estimate = join(
        [run_both(ensemble.chain(number), case, BRIDGE_SWEEPS, rng) for number in numbers]
    ).estimate
    return estimate.value / LN10, estimate.error / LN10


def score_pairs(
    ensemble: Ensemble,
    draws: Packed,
    controls: Measurements,
    recovered: Measurements,
    rng: np.random.Generator,
) -> PairValues:
    """Score every control against every recovered item, given draws that take the chains in turn."""
    shape = len(controls.labels), len(recovered.labels)
    items = read_items(
        [controls, recovered], ensemble.settings, draws.take(slice(READING_DRAWS)), READING_DEPTH
    )
    values, errors = np.empty((2, shape[0] * shape[1]))
    for start in range(0, len(values), BLOCK_PAIRS):
        block = np.arange(start, min(start + BLOCK_PAIRS, len(values)))
        pairs = np.column_stack([block // shape[1], shape[0] + block % shape[1]])
        values[block], errors[block] = _average(draws, items, pairs)
    for place in np.flatnonzero((errors > ROUGH) & (values > WORTH_BRIDGING)):
        pair = controls.take_sources([place // shape[1]]), recovered.take_sources([place % shape[1]])
        values[place], errors[place] = _bridged(ensemble, *pair, rng)
    return PairValues(values.reshape(shape), errors.reshape(shape))
