"""The half of a Gibbs sweep that draws each source's class, scales, wild rows and mean."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeslr.models.robust.density import (
    COUNT,
    GRIDS,
    MEAN,
    OFFSET_VALUES,
    REACH_VALUES,
    SCATTER,
    SPREAD_LOGS,
    SPREAD_RECIPROCALS,
    SPREAD_VALUES,
    Items,
    item_weight,
    log_all_wild,
    mean_terms,
    project,
    readings_of,
    sum_readings,
    summarise,
    summarise_readings,
)
from bayeslr.models.robust.population import CLEAN, DETERMINANT, OFFSET, REACH, SHARE, SPREAD, WILD
from bayeslr.models.robust.scales import OFFSETS, REACHES, SPREADS
from bayeslr.numerics import lanes
from bayeslr.numerics.compiling import kernel, step
from bayeslr.numerics.lane_math import exp, lane, largest, total
from bayeslr.numerics.lanes import WIDTH, Lanes, View, filled, view
from bayeslr.types import Array, Indices

# A source's labels: its class, and its places on the grids of r, s and t.
Labels = tuple[int, int, int, int]
Bytes = NDArray[np.uint8]
# Offsets and wild rows seldom change, so each sweep redraws them for only one source in this many.
STAGGER = 4
# Terms this far below the largest, in natural logs, are left out of an item's density.
DEPTH = 14.0


class Tally(NamedTuple):
    """What each chain's sources tell about the population. Vectors lie along their class's axes."""

    labels: Array  # (chains, 4, WIDTH): how often each label occurs
    rows: Array  # (chains, classes): clean rows
    weights: Array  # (chains, classes): the sum of 1 / t
    sums: Array  # (chains, classes, features): the sum of source means over t
    scatters: Array  # (chains, classes, 2, features, features): for W and for B; lower triangles only

    @classmethod
    def empty(cls, chains: int, classes: int, size: int) -> Tally:
        shapes = ((4, WIDTH), (classes,), (classes,), (classes, size), (classes, 2, size, size))
        return cls(*(np.zeros((chains, *shape)) for shape in shapes))


def workspace(row_starts: Indices, readings: int, size: int) -> tuple[Array, Array]:
    """Allocate room for the longest item's projected rows, and for summaries."""
    return lanes.zeros(np.diff(row_starts).max(), size), lanes.zeros(readings + 1, MEAN + size)


@step
def _pick(log_weights: Lanes, rng: np.random.Generator) -> int:
    weights = exp(log_weights - largest(log_weights))
    left = rng.random() * total(weights)
    for index in range(WIDTH):
        left -= lane(weights, index)
        if left < 0:
            return index
    return 0


@step
def _log_mean(
    first: View, second: View, share: float, ratios: View, group: int, reach: Lanes, noise: Lanes
) -> Lanes:
    distance, log_determinant = mean_terms(first, second, share, ratios, group, reach, noise)
    return -0.5 * (distance + log_determinant)


@step
def _from_prior(logs: View, rng: np.random.Generator) -> Labels:
    return (
        _pick(logs[SHARE], rng),
        _pick(logs[OFFSET], rng),
        _pick(logs[SPREAD], rng),
        _pick(logs[REACH], rng),
    )


@step
def _relabel(
    ratios: View, logs: View, summary: View, old: Labels, fully: bool, rng: np.random.Generator
) -> Labels:
    """Draw each label of a background source given the others, with the source's mean integrated out."""
    grids, count = view(GRIDS), lane(summary[COUNT], 0)
    if count == 0:
        return _from_prior(logs, rng)
    group, offset, spread, reach = old
    t, s, noise = filled(REACHES[reach]), SPREADS[spread], 1 / count + OFFSETS[offset]
    within = count * logs[DETERMINANT] - summary[SCATTER] * (0.5 / s)
    group = _pick(
        logs[SHARE] + within + _log_mean(summary, summary, 0.0, ratios, -1, t, filled(s * noise)), rng
    )

    scatter, df = lane(summary[SCATTER], group), (count - 1) * len(ratios)
    within = -0.5 * (df * grids[SPREAD_LOGS] + scatter * grids[SPREAD_RECIPROCALS])
    between = _log_mean(summary, summary, 0.0, ratios, group, t, grids[SPREAD_VALUES] * noise)
    spread = _pick(logs[SPREAD] + within + between, rng)
    s = SPREADS[spread]

    between = _log_mean(summary, summary, 0.0, ratios, group, grids[REACH_VALUES], filled(s * noise))
    reach = _pick(logs[REACH] + between, rng)
    if fully:
        t, noises = filled(REACHES[reach]), s * (1 / count + grids[OFFSET_VALUES])
        offset = _pick(logs[OFFSET] + _log_mean(summary, summary, 0.0, ratios, group, t, noises), rng)
    return group, offset, spread, reach


@step
def _reflag(
    ratios: View,
    logs: View,
    projected: View,
    labels: Labels,
    log_wild: Array,
    clean: Bytes,
    sums: Array,
    rng: np.random.Generator,
) -> None:
    """Draw whether each row of a source is clean, from its density given the source's other clean rows."""
    group, s, count = labels[0], SPREADS[labels[2]], 0
    sums[:] = 0
    for row in range(len(clean)):
        count += clean[row]
        for axis in range(len(sums)):
            sums[axis] += clean[row] * lane(projected[row, axis], group)
    for row in range(len(clean)):
        count -= clean[row]
        log_odds = lane(logs[CLEAN] - logs[WILD] + logs[DETERMINANT], group) - log_wild[row]
        for axis in range(len(sums)):
            value = lane(projected[row, axis], group)
            sums[axis] -= clean[row] * value
            level = REACHES[labels[3]] * lane(ratios[axis], group) / s + OFFSETS[labels[1]]
            gain = level / (1 + count * level)
            variance = s * (1 + gain)
            log_odds -= 0.5 * ((value - gain * sums[axis]) ** 2 / variance + math.log(variance))
        clean[row] = rng.random() * (1 + math.exp(-log_odds)) < 1
        count += clean[row]
        for axis in range(len(sums)):
            sums[axis] += clean[row] * lane(projected[row, axis], group)


@step
def _add_mean(
    ratios: View,
    first: View,
    second: View,
    labels: Labels,
    tally: Tally,
    chain: int,
    out: Array,
    rng: np.random.Generator,
) -> None:
    """Draw a source's mean into `out[0]`, and count the source."""
    group, r, s, t = labels[0], OFFSETS[labels[1]], SPREADS[labels[2]], REACHES[labels[3]]
    one, other = item_weight(lane(first[COUNT], 0), r) / s, item_weight(lane(second[COUNT], 0), r) / s
    for kind in range(4):
        tally.labels[chain, kind, labels[kind]] += 1
    tally.weights[chain, group] += 1 / t
    for axis in range(len(ratios)):
        prior_variance = t * lane(ratios[axis], group)
        variance = prior_variance / (1 + prior_variance * (one + other))
        pull = one * lane(first[MEAN + axis], group) + other * lane(second[MEAN + axis], group)
        out[0, axis] = variance * pull + math.sqrt(variance) * rng.standard_normal()
        weighted = out[0, axis] / t
        tally.sums[chain, group, axis] += weighted
        for column in range(axis + 1):
            tally.scatters[chain, group, 1, axis, column] += weighted * out[0, column]


@step
def _add_rows(
    projected: View,
    clean: Indices,
    start: int,
    summary: View,
    labels: Labels,
    tally: Tally,
    chain: int,
    work: Array,
) -> None:
    """Count an item's clean rows towards W, given the source's mean in `work[0]`."""
    group, count, size = labels[0], lane(summary[COUNT], 0), work.shape[1]
    # The item's offset is integrated out by moving the centre part of the way to the item's own mean.
    share, weight = 1 / math.sqrt(1 + OFFSETS[labels[1]] * count), 1 / SPREADS[labels[2]]
    tally.rows[chain, group] += count
    for place in range(start, start + int(count)):
        for axis in range(size):
            centre = share * work[0, axis] + (1 - share) * lane(summary[MEAN + axis], group)
            work[1, axis] = lane(projected[clean[place], axis], group) - centre
        for axis in range(size):
            weighted = weight * work[1, axis]
            for column in range(axis + 1):
                tally.scatters[chain, group, 0, axis, column] += weighted * work[1, column]


@kernel
def sweep_background(
    classes: Array,
    logs: Array,
    rows: Array,
    row_starts: Indices,
    log_wild: Array,
    labels: Bytes,
    clean: Bytes,
    turn: int,
    tally: Tally,
    projected: Array,
    summaries: Array,
    rng: np.random.Generator,
) -> None:
    """Update every chain's `labels` and `clean` flags, and add the background to the tally."""
    size, along = rows.shape[1], view(projected)
    summary, nothing = view(summaries)[0], view(summaries)[1]
    work, places = np.empty((2, size)), np.empty(len(projected), np.intp)
    for chain in range(len(classes)):
        these, their_logs = view(classes)[chain], view(logs)[chain]
        for source in range(len(row_starts) - 1):
            start, stop, at = row_starts[source], row_starts[source + 1], (chain, source)
            project(these, rows, start, stop, along)
            old = (int(labels[*at, 0]), int(labels[*at, 1]), int(labels[*at, 2]), int(labels[*at, 3]))
            fully, count = turn == 0 or (source + turn) % STAGGER == 0, 0
            if fully:
                flags = clean[chain, start:stop]
                _reflag(these[size + 1], their_logs, along, old, log_wild[start:stop], flags, work[0], rng)
            for row in range(start, stop):
                places[count] = row - start
                count += clean[chain, row]
            summarise(along, places, 0, count, summary)
            new = _relabel(these[size + 1], their_logs, summary, old, fully, rng)
            for kind in range(4):
                labels[chain, source, kind] = new[kind]
            _add_mean(these[size + 1], summary, nothing, new, tally, chain, work, rng)
            _add_rows(along, places, 0, summary, new, tally, chain, work)


@kernel
def sweep_case(
    classes: Array,
    logs: Array,
    items: Items,
    source: tuple[int, int],
    log_density: Array,
    tally: Tally,
    projected: Array,
    summaries: Array,
    rng: np.random.Generator,
) -> tuple[Indices, Array]:
    """Draw afresh all that is unknown about a source of one or two items, and add it to the tally.

    `log_density` is the source's density in each chain. Gives each chain's labels and source mean.
    """
    size, along, table = items.rows.shape[1], view(projected), view(summaries)
    labels, works = np.empty((len(classes), 4), np.intp), np.empty((len(classes), 2, size))
    firsts, seconds = readings_of(items, source[0]), readings_of(items, source[1])
    for chain in range(len(classes)):
        these, their_logs, work = view(classes)[chain], view(logs)[chain], works[chain]
        summarise_readings(these, their_logs, items, along, table)
        known = log_all_wild(table, firsts) + log_all_wild(table, seconds)
        target, drawn = log_density[chain] + math.log(rng.random()), _from_prior(their_logs, rng)
        readings, term = (firsts[1] - 1, seconds[1] - 1), (-1, -1, -1)
        while known < target and term[0] < 0:
            reached, readings, term = sum_readings(
                these, their_logs, table, firsts, seconds, known, DEPTH, target
            )
            target = reached + math.log(rng.random())  # Needed only if skipped terms left the sum short.
        first, second = table[readings[0]], table[readings[1]]
        if term[0] >= 0:
            r, s = OFFSETS[term[1]], SPREADS[term[2]]
            one, other = item_weight(lane(first[COUNT], 0), r), item_weight(lane(second[COUNT], 0), r)
            reaches, noise = view(GRIDS)[REACH_VALUES], filled(s / (one + other))
            between = _log_mean(
                first, second, other / (one + other), these[size + 1], term[0], reaches, noise
            )
            drawn = (term[0], term[1], term[2], _pick(their_logs[REACH] + between, rng))
        _add_mean(these[size + 1], first, second, drawn, tally, chain, work, rng)
        for side in range(2):
            item, reading = source[side], readings[side]
            if item >= 0:
                project(these, items.rows, items.row_starts[item], items.row_starts[item + 1], along)
                _add_rows(
                    along, items.clean, items.clean_starts[reading], table[reading], drawn, tally, chain, work
                )
        for kind in range(4):
            labels[chain, kind] = drawn[kind]
    return labels, works
