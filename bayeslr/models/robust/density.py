"""The density of one item, or of two from one source, given a draw of the population: a sum over readings."""

import math
from typing import NamedTuple

import numpy as np

from bayeslr.models.robust import guesses
from bayeslr.models.robust.summaries import (
    COUNT,
    MEAN,
    Items,
    log_all_wild,
    readings_of,
    summarise_readings,
)
from bayeslr.models.robust.terms import CEILING, NO_TERM, NOTES, Term, add_terms
from bayeslr.numerics import lanes
from bayeslr.numerics.compiling import kernel, step
from bayeslr.numerics.lane_math import lane, larger, largest
from bayeslr.numerics.lanes import Lanes, View, choose, filled, view
from bayeslr.types import Array, Indices

# Leaving a share of two items' gap gains at most that share to the power of minus (features + this).
GAP_POWER = 4
# Two repairs may close this many times the sum of what each closes alone.
SYNERGY = 1.1
# An item counts as plain if the reading with no outliers has this log share of its density.
LEAST_PLAIN_SHARE = -1.5
# The shares of the depth that each item's unlikely readings are given, and that their ceiling is raised by.
READING_SLACK, CEILING_SLACK = 0.65, 0.5
Span = tuple[int, int]


class Workspace(NamedTuple):
    """Room for work on some items, and what is known of each at the present draw."""

    projected: Array
    summaries: Array  # One for each reading, and one of no rows.
    scratch: Array
    suited: Array  # For each item, `guesses.suited_classes`.
    ceilings: Array  # For each reading, a guess at the log density of its mean.
    log_alone: Array
    # For each reading: the share of a gap that it may leave and still matter, and the share that it does.
    gaps_allowed: Array
    gaps_left: Array

    @classmethod
    def of(cls, items: Items) -> Workspace:
        size, count, readings = len(items.directions), len(items.row_starts), len(items.log_outliers) + 1
        longest, summary = np.diff(items.row_starts).max(), MEAN + 2 * size
        shapes = (longest, size), (readings, summary), (NOTES + 1, summary), (count,), (readings,)
        projected, summaries, scratch, suited, ceilings = (lanes.zeros(*shape) for shape in shapes)
        return cls(projected, summaries, scratch, suited, ceilings, np.empty(count), *np.ones((2, readings)))


@step
def _weigh_item(
    classes: View,
    logs: View,
    items: Items,
    work: Workspace,
    item: int,
    depths: tuple[float, float],
    out: Array,
) -> float:
    """Give an item's log density, and each reading's log share of it, or -inf where that is negligible.

    The depths are those of a whole reading, and of the terms within one. Every reading is tried: one that is
    seldom likely may make this draw outweigh all others, and to miss it would overstate the LR.
    """
    table, scratch, ratios = view(work.summaries), view(work.scratch), classes[len(classes) - 1]
    summarise_readings(classes, logs, items, item, view(work.projected), table)
    (start, stop), nothing = readings_of(items, item), table[len(items.log_outliers)]
    peak = out[stop - 1] = log_all_wild(table, (start, stop))
    scratch[NOTES, CEILING] = np.inf
    for reading in range(start, stop - 1):
        sums = peak - (depths[0] - depths[1]), 0.0
        top, mass = add_terms(ratios, logs, table[reading], nothing, scratch, sums, depths[1], np.inf)[0]
        peak, out[reading] = max(peak, top), top + math.log(mass)
    mass = 0.0
    for reading in range(start, stop):
        mass += math.exp(out[reading] - peak)
    for reading in range(start, stop):
        out[reading] -= peak + math.log(mass)
    return peak + math.log(mass)


@step
def _prepare_item(classes: View, logs: View, items: Items, work: Workspace, item: int, depth: float) -> None:
    """Weigh an item alone, and note what guides the sums of the pairs that it is in."""
    allowed, (start, stop), ratios = work.gaps_allowed, readings_of(items, item), classes[len(classes) - 1]
    work.log_alone[item] = _weigh_item(classes, logs, items, work, item, (depth, depth), allowed)
    table, ceilings, no_gap = view(work.summaries), view(work.ceilings), filled(0.0)
    nothing, scratch = table[len(items.log_outliers)], view(work.scratch)
    between = guesses.best_between(table[start], nothing, ratios, no_gap)
    view(work.suited)[item] = guesses.suited_classes(table[start], ratios, logs, between)
    # Where outliers explain an item, the other item may explain it instead, whatever the gap.
    plain = items.log_outliers[start] == 0 and allowed[start] > LEAST_PLAIN_SHARE
    for reading in range(start, stop):
        log_share = max(allowed[reading], min(items.log_shares[reading], -depth))
        allowed[reading] = (
            math.exp((log_share + READING_SLACK * depth) / (len(ratios) + GAP_POWER)) if plain else np.inf
        )
        ceilings[reading] = between
        if not plain and lane(table[reading, COUNT], 0):
            ceilings[reading] = guesses.best_with_repairs(table[reading], nothing, ratios, no_gap, scratch)


@step
def _measure_gaps(
    table: View, readings: Span, partner: View, usual: Lanes, scale: Lanes, size: int, out: Array
) -> None:
    """Give the least share of two items' gap that each reading of one leaves, in any class with a scale."""
    for reading in range(readings[0], readings[1]):
        left = (guesses.least_gap(table[reading], partner, size) + usual) * scale
        out[reading] = -largest(larger(0.0 - left, -2.0)) if lane(table[reading, COUNT], 0) else 0.0


@step
def sum_readings(
    ratios: View,
    logs: View,
    work: Workspace,
    pair: Span,
    firsts: Span,
    seconds: Span,
    log_known: float,
    depth: float,
    target: float,
) -> tuple[float, Span, Term]:
    """Add to `exp(log_known)` the density of a source's items, prepared already, over ranges of readings.

    Unlikely readings are tried only if they close enough of the gap between the items to make up for that.
    Gives the log of the sum, and the readings and term at which it passed `target`, as `add_terms` does.
    """
    table, ceilings, scratch = view(work.summaries), view(work.ceilings), view(work.scratch)
    size, left, allowed, sums = len(ratios), work.gaps_left, work.gaps_allowed, (log_known, 1.0)
    slack = np.inf  # The first readings are always tried, so that the others have a sum to be judged by.
    if pair[1] >= 0:
        first, second = table[firsts[0]], table[seconds[0]]
        suited = view(work.suited)[pair[0]] + view(work.suited)[pair[1]]
        usual = guesses.usual_gap(first, second, size)
        scale = choose(suited, 1 / (guesses.least_gap(first, second, size) + usual), np.inf)
        _measure_gaps(table, firsts, second, usual, scale, size, left)
        _measure_gaps(table, seconds, first, usual, scale, size, left)
    for i in range(firsts[0], firsts[1]):
        for j in range(seconds[0], seconds[1]):
            unlikely = pair[1] >= 0 and 1 - SYNERGY * (2 - left[i] - left[j]) > allowed[i] * allowed[j]
            if not unlikely and lane(table[i, COUNT] + table[j, COUNT], 0):
                scratch[NOTES, CEILING] = larger(ceilings[i], ceilings[j]) + slack
                sums, term = add_terms(ratios, logs, table[i], table[j], scratch, sums, depth, target)
                slack = CEILING_SLACK * depth if pair[1] >= 0 else np.inf
                if term[0] >= 0:
                    return target, (i, j), term
    return sums[0] + math.log(sums[1]), (firsts[1] - 1, seconds[1] - 1), NO_TERM


@step
def sum_pair(ratios: View, logs: View, items: Items, work: Workspace, pair: Span, depth: float) -> float:
    """Give the log density of two items, prepared already, as one source."""
    # Where one item is wholly wild the other is alone, and its sum is known already.
    table, firsts, seconds = view(work.summaries), readings_of(items, pair[0]), readings_of(items, pair[1])
    first_wild, second_wild = log_all_wild(table, firsts), log_all_wild(table, seconds)
    terms = (first_wild + work.log_alone[pair[1]], second_wild + work.log_alone[pair[0]])
    peak = max(terms)
    known = peak + math.log(1 + math.exp(min(terms) - peak) - math.exp(first_wild + second_wild - peak))
    firsts, seconds = (firsts[0], firsts[1] - 1), (seconds[0], seconds[1] - 1)
    return sum_readings(ratios, logs, work, pair, firsts, seconds, known, depth, np.inf)[0]


@step
def sum_sources(
    classes: View, logs: View, items: Items, work: Workspace, sources: Indices, depth: float, out: Array
) -> None:
    """Give the log density of each source, a pair of items.

    A pair with -1 in second place is an item alone, and must come before the pairs that use that item.
    """
    for source in range(len(sources)):
        pair = one, other = sources[source, 0], sources[source, 1]
        if other < 0:
            _prepare_item(classes, logs, items, work, one, depth)
            out[source] = work.log_alone[one]
        else:
            out[source] = sum_pair(classes[len(classes) - 1], logs, items, work, pair, depth)


@kernel
def log_densities(
    classes: Array, logs: Array, items: Items, work: Workspace, sources: Indices, depth: float
) -> Array:
    """Call `sum_sources` at each draw."""
    result = np.empty((len(classes), len(sources)))
    for draw in range(len(classes)):
        sum_sources(view(classes)[draw], view(logs)[draw], items, work, sources, depth, result[draw])
    return result


@kernel
def log_reading_shares(classes: Array, logs: Array, items: Items, work: Workspace, depth: float) -> Array:
    """Give roughly each reading's log share of its item's density at each draw, down to `-depth`."""
    result = np.empty((len(classes), len(items.log_outliers)))
    for draw in range(len(classes)):
        for item in range(len(items.row_starts) - 1):
            _weigh_item(view(classes)[draw], view(logs)[draw], items, work, item, (depth, 1.0), result[draw])
    return result
