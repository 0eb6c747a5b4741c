"""The sum over classes and scales, for one reading of each of a source's one or two items."""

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
from bayeslr.numerics.lanes import WIDTH, View, any_lane, choose, filled, get_lane, view

# A sum is held as (peak, mass), for `mass * exp(peak)`. A term is named by its class, offset and spread.
Sum = tuple[float, float]
Term = tuple[int, int, int]
NO_TERM = (-1, -1, -1)
# The scratch that `add_terms` takes holds two summaries, and then these notes.
NOTES = 2
CEILING, WANTED, KNOWN, OFFSET_TERMS, GAP_WEIGHTS = range(5)


@step
def add_terms(
    ratios: View, logs: View, first: View, second: View, scratch: View, sums: Sum, depth: float, target: float
) -> tuple[Sum, Term]:
    """Add terms to a sum, but for those that lie more than `depth` below its peak.

    `scratch[NOTES, CEILING]` bounds each class's log density of the items' mean. If the log of the sum passes
    `target`, the work stops, and the last term is given too.
    """
    (peak, mass), grids, size, notes = sums, view(GRIDS), len(ratios), scratch[NOTES]
    counts, offsets = (lane(first[COUNT], 0), lane(second[COUNT], 0)), grids[OFFSET]
    count, paired = counts[0] + counts[1], counts[0] * counts[1] > 0
    df = (count - 1) * size - lane(first[DROPPED] + second[DROPPED], 0)
    gap = guesses.least_gap(first, second, size) if paired else filled(0.0)

    # These have a lane for each offset.
    second_weights = item_weight(counts[1], offsets)
    weights = item_weight(counts[0], offsets) + second_weights
    notes[GAP_WEIGHTS] = second_weights * (1 - second_weights / weights)
    stretch = (1 + offsets * counts[0]) * (1 + offsets * counts[1]) * weights
    notes[OFFSET_TERMS] = logs[OFFSET] - 0.5 * size * log(stretch)
    # These have a lane for each class.
    scatter, within = first[SCATTER] + second[SCATTER], filled(-np.inf)
    for offset in range(len(OFFSETS) if paired else 1):
        best = guesses.best_spread(logs, df, scatter + gap * get_lane(notes, GAP_WEIGHTS, offset))
        within = larger(best + get_lane(notes, OFFSET_TERMS, offset), within)
    class_terms = first[LOG_READING] + second[LOG_READING] + logs[CLASS] + count * logs[DETERMINANT]
    if not any_lane(class_terms + within + notes[CEILING] > peak - depth):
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
        class_term, large = lane(class_terms, group), lane(within, group) - 1
        halves = 0.5 * grids[SPREAD_RECIPROCALS]
        by_spread, repaired = spread_terms - lane(scatter, group) * halves, lane(gap, group)
        for turn in range(2 * len(OFFSETS)):
            offset, least, most = turn, large, np.inf
            if turn >= len(OFFSETS):
                offset, least, most = turn - len(OFFSETS), large + 1 + peak - hope - depth, large
            no_gap = by_spread + get_lane(notes, OFFSET_TERMS, offset)
            by_gap = get_lane(notes, GAP_WEIGHTS, offset) * halves
            hoped = no_gap - repaired * by_gap
            wanted = choose(hoped > most, 0.0, hoped > least)
            if not any_lane(wanted):
                continue
            notes[WANTED], notes[KNOWN] = wanted, no_gap - unrepaired * by_gap + class_term
            for spread in range(WIDTH):
                if not get_lane(notes, WANTED, spread):
                    continue
                r, s = OFFSETS[offset], SPREADS[spread]
                by_reach = logs[REACH] + get_lane(notes, KNOWN, spread)
                by_reach += log_between(first, second, ratios, group, r, s, grids[REACH])
                top = largest(by_reach)
                if top > peak:
                    peak, mass = top, mass * math.exp(peak - top)
                mass += total(exp(by_reach - peak))
                if target < np.inf and peak + math.log(mass) >= target:
                    return (peak, mass), (group, offset, spread)
    return (peak, mass), NO_TERM
