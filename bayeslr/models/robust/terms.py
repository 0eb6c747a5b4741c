"""The sum over classes and scales, for one reading of each of a source's one or two items."""

from __future__ import annotations

import math

import numpy as np

from bayeslr.models.robust import guesses
from bayeslr.models.robust.means import item_weight, log_between
from bayeslr.models.robust.population import CLASS, DETERMINANT
from bayeslr.models.robust.scales import (
    GRIDS,
    OFFSET,
    OFFSETS,
    PLACES,
    REACH,
    SPREAD,
    SPREAD_LOGS,
    SPREAD_RECIPROCALS,
    SPREADS,
)
from bayeslr.models.robust.summaries import COUNT, DROPPED, LOG_READING, MEAN, SCATTER
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import exp, lane, larger, largest, log, total
from bayeslr.numerics.lanes import WIDTH, View, any_lane, choose, filled, view

# A sum is held as (peak, mass), for `mass * exp(peak)`. A term is named by its class, offset and spread.
Sum = tuple[float, float]
Term = tuple[int, int, int]
NO_TERM = (-1, -1, -1)
# The scratch that `add_terms` takes holds two summaries, and then the ceiling.
CEILING = 2


@step
def add_terms(
    ratios: View, logs: View, first: View, second: View, scratch: View, sums: Sum, depth: float, target: float
) -> tuple[Sum, Term]:
    """Add terms to a sum, but for those that lie more than `depth` below its peak.

    `scratch[CEILING, 0]` bounds each class's log density of the items' mean. If the log of the sum passes
    `target`, the work stops, and the last term is given too.
    """
    (peak, mass), grids, size = sums, view(GRIDS), len(ratios)
    counts, offsets = (lane(first[COUNT], 0), lane(second[COUNT], 0)), grids[OFFSET]
    count, paired = counts[0] + counts[1], counts[0] * counts[1] > 0
    df = (count - 1) * size - lane(first[DROPPED] + second[DROPPED], 0)
    gap = guesses.least_gap(first, second, size) if paired else filled(0.0)

    # These have a lane for each offset.
    second_weights = item_weight(counts[1], offsets)
    weights = item_weight(counts[0], offsets) + second_weights
    gap_weights = second_weights * (1 - second_weights / weights)
    stretch = (1 + offsets * counts[0]) * (1 + offsets * counts[1]) * weights
    offset_terms = logs[OFFSET] - 0.5 * size * log(stretch)
    # These have a lane for each class.
    scatter, within = first[SCATTER] + second[SCATTER], filled(-np.inf)
    for offset in range(len(OFFSETS) if paired else 1):
        best = guesses.best_spread(logs, df, scatter + gap * lane(gap_weights, offset))
        within = larger(best + lane(offset_terms, offset), within)
    class_terms = first[LOG_READING] + second[LOG_READING] + logs[CLASS] + count * logs[DETERMINANT]
    if not any_lane(class_terms + within + scratch[CEILING, 0] > peak - depth):
        return sums, NO_TERM
    hopes = larger(
        class_terms + within + guesses.best_with_repairs(first, second, ratios, gap, scratch), -np.inf
    )

    spread_terms = logs[SPREAD] - 0.5 * df * grids[SPREAD_LOGS]
    while largest(hopes) > peak - depth:
        hope, group, unrepaired = largest(hopes), 0, 0.0
        while lane(hopes, group) < hope:
            group += 1
        hopes = choose(grids[PLACES] - group, hopes, -np.inf)
        for axis in range(MEAN, MEAN + size if paired else 0):
            unrepaired += (lane(first[axis], group) - lane(second[axis], group)) ** 2
        # The class's largest terms go first, so that the peak is known when the others are judged.
        large = lane(within, group) - 1
        for turn in range(2 * len(OFFSETS)):
            offset, least, most = turn, large, np.inf
            if turn >= len(OFFSETS):
                offset, least, most = turn - len(OFFSETS), lane(within, group) + peak - hope - depth, large
            halves = 0.5 * grids[SPREAD_RECIPROCALS]
            no_gap = spread_terms + lane(offset_terms, offset) - lane(scatter, group) * halves
            by_gap = lane(gap_weights, offset) * halves
            hoped, known = no_gap - lane(gap, group) * by_gap, no_gap - unrepaired * by_gap
            for spread in range(WIDTH if largest(hoped) > least else 0):
                if not least < lane(hoped, spread) <= most:
                    continue
                r, s = OFFSETS[offset], SPREADS[spread]
                by_reach = logs[REACH] + (lane(class_terms, group) + lane(known, spread))
                by_reach += log_between(first, second, ratios, group, r, s, grids[REACH])
                top = largest(by_reach)
                if top > peak:
                    peak, mass = top, mass * math.exp(peak - top)
                mass += total(exp(by_reach - peak))
                if target < np.inf and peak + math.log(mass) >= target:
                    return (peak, mass), (group, offset, spread)
    return (peak, mass), NO_TERM
