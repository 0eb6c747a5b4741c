"""Bayes factors for many pairs, each a ratio of two averages over the same draws given the background."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.models.protocol import PairValues, pair_tolerance
from bayeslr.models.robust.density import Items
from bayeslr.models.robust.population import Packed
from bayeslr.models.robust.readings import alone, densities, read_items
from bayeslr.models.robust.settings import Settings
from bayeslr.types import LN10, Array, Indices

TERM_DEPTH, READING_DEPTH = 5.0, 10.0
BLOCK_PAIRS = 2**17
# The rounds of draws double for as long as a pair's log10 value stays above these. Strong exclusions are
# most of the pairs, and their exact size matters least.
WORTH_MORE = (-12.0, -8.0, -5.5, -4.0)
ROUNDS = 2 ** len(WORTH_MORE)
# They also stop once this many standard errors fit within the tolerance.
ERRORS_IN_TOLERANCE = 3
# A job of this many pairs is quick anyway.
FEW_PAIRS = 1000


def ratio_of_means(log_sums: Array) -> tuple[Array, Array]:
    """Give the log of a ratio of two sums over chains, and its jackknife error.

    `log_sums` has the axes (numerator and denominator, chains, ratios).
    """
    peaks = log_sums.max(axis=1, keepdims=True)
    terms = np.exp(log_sums - peaks)
    sums, chains = terms.sum(axis=1, keepdims=True), terms.shape[1]
    rest = np.maximum(sums - terms, 1e-15)
    error = np.sqrt((chains - 1) * np.log(rest[0] / rest[1]).var(axis=0))
    return (peaks[0] - peaks[1] + np.log(sums[0] / sums[1]))[0], error


def _round(draws: Packed, items: Items, pairs: Indices) -> Array:
    """Give the pairs' log densities under M1 and M2 at one draw from each chain."""
    used = np.unique(pairs)
    values = densities(draws, items, np.vstack([alone(used), pairs]), TERM_DEPTH)
    places = used.searchsorted(pairs)
    return np.stack([values[:, len(used) :], values[:, places[:, 0]] + values[:, places[:, 1]]])


def _score_block(rounds: Sequence[Packed], items: Items, pairs: Indices) -> tuple[Array, Array]:
    log_sums, active = _round(rounds[0], items, pairs), np.arange(len(pairs))
    values, errors = ratio_of_means(log_sums)
    for doubling, least in enumerate(WORTH_MORE):
        log10_values, done = values[active] / LN10, 2**doubling
        rough = errors[active] / LN10 > pair_tolerance(log10_values) / ERRORS_IN_TOLERANCE
        kept = (rough & (log10_values > least)) | (len(pairs) <= FEW_PAIRS)
        active, log_sums = active[kept], log_sums[..., kept]
        for draws in rounds[done : 2 * done]:
            log_sums = np.logaddexp(log_sums, _round(draws, items, pairs[active]))
        values[active], errors[active] = ratio_of_means(log_sums)
    return values, errors


def score_pairs(
    rounds: Sequence[Packed], settings: Settings, controls: Measurements, recovered: Measurements
) -> PairValues:
    """Score every control against every recovered item. A round holds one draw from each chain."""
    shape = len(controls.labels), len(recovered.labels)
    items = read_items([controls, recovered], settings, rounds[-1], READING_DEPTH)
    values, errors = np.empty((2, shape[0] * shape[1]))
    for start in range(0, len(values), BLOCK_PAIRS):
        block = np.arange(start, min(start + BLOCK_PAIRS, len(values)))
        pairs = np.column_stack([block // shape[1], shape[0] + block % shape[1]])
        values[block], errors[block] = _score_block(rounds, items, pairs)
    return PairValues(values.reshape(shape) / LN10, errors.reshape(shape) / LN10)
