"""The part of a Gibbs sweep that draws each background source's class and scales.

The source's mean is integrated out. The lanes are sources.
"""

import numpy as np

from bayeslr.models.robust.blocks import scales_of
from bayeslr.models.robust.means import mean_terms
from bayeslr.models.robust.population import CLASS, DETERMINANT
from bayeslr.models.robust.room import RATIOS, ROW_MEAN, SPARE, Room
from bayeslr.models.robust.scales import GRIDS, OFFSET, OFFSETS, REACH, SPREAD, SPREAD_LOGS
from bayeslr.models.robust.summaries import COUNT, MEAN, SCATTER
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import lane, take
from bayeslr.numerics.lanes import WIDTH, Lanes, View, choose, filled, get_lane, set_lane, view
from bayeslr.numerics.noise import pick_in_lanes

# Offsets seldom change, so each sweep redraws them for only one block in this many.
STAGGER = 4


@step
def _log_fit(summary: View, ratios: View, count: Lanes, r: Lanes, s: Lanes, t: Lanes, log_s: Lanes) -> Lanes:
    """Give the terms of the clean rows' log density that depend on the scales."""
    within = (count - 1) * len(ratios) * log_s + summary[SCATTER] / s
    distance, log_determinant = mean_terms(summary, summary, 0.0, ratios, None, t, s * (1 / count + r))
    return choose(count, -0.5 * (within + distance + log_determinant), 0)


@step
def _describe(
    classes: View, precision: View, group: int, mean: View, scatter: View, summary: View, ratios: View
) -> None:
    """Summarise every source as a member of one class. Two sums run at once, to keep the processor busy."""
    size, squares = len(mean), filled(0.0)
    for i in range(0, size, 2):
        other = min(i + 1, size - 1)
        first = filled(-get_lane(classes[size], i, group))
        second = filled(-get_lane(classes[size], other, group))
        for j in range(size):
            first += get_lane(classes[i], j, group) * mean[j]
            second += get_lane(classes[other], j, group) * mean[j]
        summary[MEAN + i], summary[MEAN + other] = first, second
    for i in range(size):
        cross = 0.5 * get_lane(precision[i], i, group) * scatter[i, i]
        for j in range(i):
            cross += get_lane(precision[i], j, group) * scatter[i, j]
        squares += cross
        ratios[i] = get_lane(classes[size + 1], i, group)
    summary[SCATTER] = 2 * squares


@step
def _redraw_class(
    classes: View, precision: View, logs: View, count: int, room: Room, rng: np.random.Generator
) -> None:
    """Draw the class, and leave the source's summary and ratios in that class."""
    summary, labels, scores = view(room.summary), view(room.labels), view(room.scores)
    mean, ratios, spare = view(room.vectors)[ROW_MEAN], view(room.vectors)[RATIOS], view(room.vectors)[SPARE]
    scatter, by_class, rows = view(room.matrices)[0], view(room.by_class), summary[COUNT]
    (r, s, t), log_s = scales_of(labels), take(view(GRIDS)[SPREAD_LOGS], labels[SPREAD])
    for group in range(count):
        _describe(classes, precision, group, mean, scatter, by_class[group], ratios)
        known = lane(logs[CLASS], group) + rows * lane(logs[DETERMINANT], group)
        scores[group] = known + _log_fit(by_class[group], ratios, rows, r, s, t, log_s)
    labels[CLASS] = pick_in_lanes(scores, count, spare, rng)
    for source in range(WIDTH):
        group = int(get_lane(labels, CLASS, source))
        set_lane(summary, SCATTER, source, get_lane(by_class[group], SCATTER, source))
        for i in range(len(mean)):
            set_lane(summary, MEAN + i, source, get_lane(by_class[group], MEAN + i, source))
            set_lane(ratios, i, source, get_lane(classes[len(mean) + 1], i, group))


@step
def _redraw_scale(kind: int, logs: View, room: Room, rng: np.random.Generator) -> None:
    labels, scores, vectors = view(room.labels), view(room.scores), view(room.vectors)
    count, summary = len(OFFSETS) if kind == OFFSET else WIDTH, view(room.summary)
    (r, s, t), log_s = scales_of(labels), take(view(GRIDS)[SPREAD_LOGS], labels[SPREAD])
    for place in range(count):
        value = filled(GRIDS[kind, place])
        if kind == OFFSET:
            r = value
        elif kind == SPREAD:
            s, log_s = value, filled(GRIDS[SPREAD_LOGS, place])
        else:
            t = value
        fit = _log_fit(summary, vectors[RATIOS], summary[COUNT], r, s, t, log_s)
        scores[place] = lane(logs[kind], place) + fit
    labels[kind] = pick_in_lanes(scores, count, vectors[SPARE], rng)


@step
def relabel(
    classes: View, precision: View, logs: View, count: int, turn: int, room: Room, rng: np.random.Generator
) -> None:
    """Update the labels of the block in the room, given `count` classes and the inverse of each one's W."""
    _redraw_class(classes, precision, logs, count, room, rng)
    _redraw_scale(REACH if turn % 2 else SPREAD, logs, room, rng)
    if turn % STAGGER == 1:
        _redraw_scale(OFFSET, logs, room, rng)
