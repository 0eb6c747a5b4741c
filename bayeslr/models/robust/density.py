"""The density of one item, or of two from one source, given a draw of the population.

A *reading* of an item says which of its rows are clean and which are wild. The density is a sum over
readings, classes and the three scales, with the source's mean integrated out along each class's axes.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bayeslr.models.robust.population import CLEAN, DETERMINANT, OFFSET, REACH, SHARE, SPREAD, WILD
from bayeslr.models.robust.scales import LOG_SPREADS, OFFSETS, REACHES, SPREADS
from bayeslr.numerics.compiling import kernel, step
from bayeslr.numerics.lane_math import exp, lane, larger, largest, log, total
from bayeslr.numerics.lanes import WIDTH, Lanes, View, choose, filled, view
from bayeslr.types import Array, Indices

# A summary of clean rows holds these, and then their mean along each class's axes.
COUNT, SCATTER, LOG_READING, MEAN = range(4)
GRIDS = np.array([SPREADS, 1 / SPREADS, LOG_SPREADS, REACHES, np.resize(OFFSETS, WIDTH), np.arange(WIDTH)])
SPREAD_VALUES, SPREAD_RECIPROCALS, SPREAD_LOGS, REACH_VALUES, OFFSET_VALUES, PLACES = range(6)
# Variances are multiplied together in runs of this length, short enough not to overflow.
RUN = 12


class Items(NamedTuple):
    """Items and their readings. Each `starts` array cuts the array before it into pieces.

    An item's likeliest reading comes first, and the one in which every row is wild comes last.
    """

    rows: Array
    row_starts: Indices
    log_wild: Array  # For each reading, the log density of its wild rows.
    reading_starts: Indices
    clean: Indices  # For each reading, the places of its clean rows within the item.
    clean_starts: Indices


@step
def project(classes: View, rows: Array, start: int, stop: int, out: View) -> None:
    """Put rows along every class's axes, about that class's mean."""
    size = rows.shape[1]
    for row in range(start, stop):
        for axis in range(size):
            value = 0.0 - classes[size, axis]
            for feature in range(size):
                value += classes[axis, feature] * rows[row, feature]
            out[row - start, axis] = value


@step
def summarise(projected: View, clean: Indices, start: int, stop: int, out: View) -> None:
    """Summarise the rows `clean[start:stop]`."""
    scatter, share = filled(0.0), 1 / max(stop - start, 1)
    for axis in range(len(out) - MEAN):
        mean = filled(0.0)
        for place in range(start, stop):
            mean += projected[clean[place], axis] * share
        for place in range(start, stop):
            residual = projected[clean[place], axis] - mean
            scatter += residual * residual
        out[MEAN + axis] = mean
    out[COUNT], out[SCATTER] = float(stop - start), scatter


@step
def summarise_readings(classes: View, logs: View, items: Items, projected: View, out: View) -> None:
    """Summarise every reading of every item. The last entry of `out` is left as a summary of no rows."""
    for item in range(len(items.row_starts) - 1):
        start, stop = items.row_starts[item], items.row_starts[item + 1]
        project(classes, items.rows, start, stop, projected)
        for reading in range(items.reading_starts[item], items.reading_starts[item + 1]):
            summary = out[reading]
            summarise(
                projected, items.clean, items.clean_starts[reading], items.clean_starts[reading + 1], summary
            )
            states = summary[COUNT] * logs[CLEAN] + (stop - start - summary[COUNT]) * logs[WILD]
            summary[LOG_READING] = states + items.log_wild[reading]


@step
def mean_terms(
    first: View, second: View, share: float, ratios: View, group: int, reach: Lanes, noise: Lanes
) -> tuple[Lanes, Lanes]:
    """Give the squared distance and log determinant of a mean whose variances are `reach * ratios + noise`.

    The mean lies `share` of the way from the first summary's to the second's. The lanes are classes if
    `group` is negative, and otherwise values of a scale within that class.
    """
    distance, log_determinant = filled(0.0), filled(0.0)
    for start in range(0, len(ratios), RUN):
        numerator, product = filled(0.0), filled(1.0)
        for axis in range(start, min(start + RUN, len(ratios))):
            if group < 0:
                mean = first[MEAN + axis] * (1 - share) + second[MEAN + axis] * share
                square, variance = mean * mean, reach * ratios[axis] + noise
            else:
                one = lane(first[MEAN + axis], group) * (1 - share) + lane(second[MEAN + axis], group) * share
                square, variance = filled(one * one), reach * lane(ratios[axis], group) + noise
            numerator = numerator * variance + square * product
            product *= variance
        distance += numerator / product
        log_determinant += log(product)
    return distance, log_determinant


@step
def item_weight(count: float, offset: Lanes) -> Lanes:
    """Give the precision of an item's mean about its source's mean, in units of 1 / (s W)."""
    return count / (1 + offset * count)


@step
def _most_between(summary: View, ratios: View) -> Lanes:
    """Bound, for each class, the log density of one item's mean, by giving each axis its best variance.

    A term skipped from a lone item's density would overstate the evidence, so a guess will not do.
    """
    bound, least_noise = filled(0.0), SPREADS[0] / summary[COUNT]
    for axis in range(len(ratios)):
        square = summary[MEAN + axis] * summary[MEAN + axis]
        variance = larger(square, REACHES[0] * ratios[axis] + least_noise)
        bound -= 0.5 * (log(variance) + square / variance)
    return bound


@step
def _best_between(first: View, second: View, ratios: View, gap: Lanes) -> Lanes:
    """Guess generously, for each class, the log density of two items' mean, whatever the scales."""
    size, count = len(ratios), lane(first[COUNT] + second[COUNT], 0)
    noise = (first[SCATTER] + second[SCATTER] + size) / (count * count * size) + gap * (0.25 / size)
    share = lane(second[COUNT], 0) / count
    distance, log_determinant = mean_terms(first, second, share, ratios, -1, filled(1.0), noise)
    stretch = log(larger(distance * (1 / size), 0.02))
    like_b = -0.5 * (log_determinant + size * (stretch + 1)) - 0.7 * larger(stretch, -0.5 * stretch)
    # A far mean may be better explained by a large s or r than by a large t.
    distance = mean_terms(first, second, share, ratios, -1, filled(0.0), filled(1.0))[0]
    return larger(like_b, -0.5 * size * (log(larger(distance * (1 / size), 1.0)) + 1))


@step
def _best_spread(logs: View, grids: View, df: float, scatter: Lanes) -> Lanes:
    """Give, for each class, the largest term of the sum over s."""
    best, constants = filled(-np.inf), logs[SPREAD] - 0.5 * df * grids[SPREAD_LOGS]
    for spread in range(WIDTH):
        best = larger(
            lane(constants, spread) - scatter * (0.5 * lane(grids[SPREAD_RECIPROCALS], spread)), best
        )
    return best


@step
def add_terms(
    classes: View,
    logs: View,
    grids: View,
    first: View,
    second: View,
    sums: tuple[float, float],
    depth: float,
    target: float,
) -> tuple[tuple[float, float], tuple[int, int, int]]:
    """Add the terms of one reading of each item to a sum, held as (peak, mass) for `mass * exp(peak)`.

    Terms that lie more than `depth` below the peak are skipped. If the log of the sum passes `target`,
    the work stops, and the class, offset and spread of the last term are given too: otherwise -1.
    """
    peak, mass = sums
    ratios = classes[len(classes) - 1]
    size, counts = len(ratios), (lane(first[COUNT], 0), lane(second[COUNT], 0))
    count, offsets = counts[0] + counts[1], grids[OFFSET_VALUES]
    df, gap = (count - 1) * size, filled(0.0)
    for axis in range(size if counts[0] * counts[1] else 0):
        difference = first[MEAN + axis] - second[MEAN + axis]
        gap += difference * difference

    # These have a lane for each offset.
    second_weights = item_weight(counts[1], offsets)
    weights = item_weight(counts[0], offsets) + second_weights
    gap_weights = second_weights * (1 - second_weights / weights)
    stretch = (1 + offsets * counts[0]) * (1 + offsets * counts[1]) * weights
    offset_terms = logs[OFFSET] - 0.5 * size * log(stretch)
    # These have a lane for each class.
    scatter, within = first[SCATTER] + second[SCATTER], filled(-np.inf)
    for offset in range(len(OFFSETS) if counts[0] * counts[1] else 1):
        best = _best_spread(logs, grids, df, scatter + gap * lane(gap_weights, offset))
        within = larger(best + lane(offset_terms, offset), within)
    class_terms = first[LOG_READING] + second[LOG_READING] + logs[SHARE] + count * logs[DETERMINANT]
    if counts[0] * counts[1]:
        between = _best_between(first, second, ratios, gap)
    else:
        between = _most_between(first if counts[0] else second, ratios)
    guesses = larger(class_terms + within + between, -np.inf)

    spread_terms = logs[SPREAD] - 0.5 * df * grids[SPREAD_LOGS]
    while largest(guesses) > peak - depth:
        guess, group = largest(guesses), 0
        while lane(guesses, group) < guess:
            group += 1
        guesses = choose(grids[PLACES] - group, guesses, -np.inf)
        # The class's largest terms go first, so that the peak is known when the others are judged.
        large = lane(within, group) - 1
        for turn in range(2 * len(OFFSETS)):
            offset, least, most = turn, large, np.inf
            if turn >= len(OFFSETS):
                offset, least, most = turn - len(OFFSETS), lane(within, group) + peak - guess - depth, large
            squares = lane(scatter, group) + lane(gap, group) * lane(gap_weights, offset)
            terms = spread_terms + lane(offset_terms, offset) - 0.5 * squares * grids[SPREAD_RECIPROCALS]
            weight = lane(weights, offset)
            for spread in range(WIDTH if largest(terms) > least else 0):
                if not least < lane(terms, spread) <= most:
                    continue
                share, noise = lane(second_weights, offset) / weight, filled(SPREADS[spread] / weight)
                distance, volume = mean_terms(first, second, share, ratios, group, grids[REACH_VALUES], noise)
                by_reach = (
                    logs[REACH] + (lane(class_terms, group) + lane(terms, spread)) - 0.5 * (distance + volume)
                )
                top = largest(by_reach)
                if top > peak:
                    peak, mass = top, mass * math.exp(peak - top)
                mass += total(exp(by_reach - peak))
                if target < np.inf and peak + math.log(mass) >= target:
                    return (peak, mass), (group, offset, spread)
    return (peak, mass), (-1, -1, -1)


@step
def sum_readings(
    classes: View,
    logs: View,
    summaries: View,
    firsts: tuple[int, int],
    seconds: tuple[int, int],
    log_known: float,
    depth: float,
    target: float,
) -> tuple[float, tuple[int, int], tuple[int, int, int]]:
    """Add to `exp(log_known)` the density of one source's two items, over two ranges of readings.

    Gives the log of the sum, and the readings and term at which it passed `target`, as `add_terms` does.
    """
    sums, grids, term = (log_known, 1.0), view(GRIDS), (-1, -1, -1)
    for one in range(firsts[0], firsts[1]):
        for other in range(seconds[0], seconds[1]):
            first, second = summaries[one], summaries[other]
            if lane(first[COUNT] + second[COUNT], 0):
                sums, term = add_terms(classes, logs, grids, first, second, sums, depth, target)
            if term[0] >= 0:
                return target, (one, other), term
    return sums[0] + math.log(sums[1]), (firsts[1] - 1, seconds[1] - 1), term


@step
def readings_of(items: Items, item: int) -> tuple[int, int]:
    """Give an item's range of readings. Item -1 has no rows."""
    count = len(items.log_wild)
    return (count, count + 1) if item < 0 else (items.reading_starts[item], items.reading_starts[item + 1])


@step
def log_all_wild(summaries: View, readings: tuple[int, int]) -> float:
    return lane(summaries[readings[1] - 1, LOG_READING], 0)


@kernel
def log_densities(
    classes: Array,
    logs: Array,
    items: Items,
    sources: Indices,
    depth: float,
    projected: Array,
    summaries: Array,
) -> Array:
    """Give the log density of each source, a pair of items, at each draw.

    A pair with -1 in second place is an item alone, and must come before the pairs that use that item.
    """
    result, table = np.empty((len(classes), len(sources))), view(summaries)
    alone = np.empty(len(items.row_starts))
    for draw in range(len(classes)):
        these, their_logs = view(classes)[draw], view(logs)[draw]
        summarise_readings(these, their_logs, items, view(projected), table)
        for source in range(len(sources)):
            one, other = sources[source, 0], sources[source, 1]
            firsts, seconds = readings_of(items, one), readings_of(items, other)
            known = log_all_wild(table, firsts)
            if other >= 0:
                # Where one item is wholly wild the other is alone, and its sum is known already.
                wild = log_all_wild(table, seconds)
                terms = (known + alone[other], wild + alone[one])
                peak = max(terms)
                known = peak + math.log(1 + math.exp(min(terms) - peak) - math.exp(known + wild - peak))
                firsts, seconds = (firsts[0], firsts[1] - 1), (seconds[0], seconds[1] - 1)
            value = sum_readings(these, their_logs, table, firsts, seconds, known, depth, np.inf)[0]
            result[draw, source] = value
            if other < 0:
                alone[one] = value
    return result


@kernel
def weigh_readings(
    classes: Array, logs: Array, items: Items, depth: float, projected: Array, summaries: Array
) -> Array:
    """Give the log density of each reading of one item at each draw. Negligible ones get a rough value."""
    count, table = len(items.log_wild), view(summaries)
    result, nothing = np.empty((len(classes), count)), (count, count + 1)
    for draw in range(len(classes)):
        these, their_logs = view(classes)[draw], view(logs)[draw]
        summarise_readings(these, their_logs, items, view(projected), table)
        best = result[draw, count - 1] = lane(table[count - 1, LOG_READING], 0)
        for reading in range(count - 1):
            one, floor = (reading, reading + 1), best - depth - 5
            result[draw, reading] = sum_readings(these, their_logs, table, one, nothing, floor, 3.0, np.inf)[
                0
            ]
            best = max(best, result[draw, reading])
    return result
