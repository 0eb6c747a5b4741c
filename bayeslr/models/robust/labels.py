"""The part of a Gibbs sweep that draws each background source's class and scales.

The source's mean is integrated out. The lanes are sources.
"""

import numpy as np

from bayeslr.models.robust.blocks import (
    Blocks,
    Marks,
    along_own_axes,
    load_block,
    scales_of,
    store,
    summarise_block,
)
from bayeslr.models.robust.means import mean_terms
from bayeslr.models.robust.population import CLASS, DETERMINANT, LABELS
from bayeslr.models.robust.room import Room
from bayeslr.models.robust.scales import GRIDS, OFFSET, OFFSETS, REACH, SPREAD, SPREAD_LOGS
from bayeslr.models.robust.summaries import COUNT, MEAN, SCATTER
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import lane, take
from bayeslr.numerics.lanes import WIDTH, Lanes, View, choose, filled, view
from bayeslr.numerics.noise import pick_in_lanes

# Offsets seldom change, so each sweep redraws them for only one block in this many.
STAGGER = 4
# The room's vectors. Its first matrix holds the scatter of each source's rows.
ROW_MEAN, RATIOS, SPARE = range(3)


@step
def _log_fit(summary: View, ratios: View, labels: View) -> Lanes:
    """Give the terms of the clean rows' log density that depend on the scales."""
    (r, s, t), count = scales_of(labels), summary[COUNT]
    log_s = take(view(GRIDS)[SPREAD_LOGS], labels[SPREAD])
    within = (count - 1) * len(ratios) * log_s + summary[SCATTER] / s
    distance, log_determinant = mean_terms(summary, summary, 0.0, ratios, None, t, s * (1 / count + r))
    return choose(count, -0.5 * (within + distance + log_determinant), 0)


@step
def _describe(
    classes: View, precision: View, group: int, mean: View, scatter: View, summary: View, ratios: View
) -> None:
    """Summarise every source as a member of one class."""
    size, squares = len(mean), filled(0.0)
    for i in range(size):
        value, cross = filled(-lane(classes[size, i], group)), filled(0.0)
        for j in range(size):
            value += lane(classes[i, j], group) * mean[j]
        for j in range(i):
            cross += lane(precision[i, j], group) * scatter[i, j]
        squares += 2 * cross + lane(precision[i, i], group) * scatter[i, i]
        summary[MEAN + i], ratios[i] = value, lane(classes[size + 1, i], group)
    summary[SCATTER] = squares


@step
def _redraw_class(
    classes: View, precision: View, logs: View, count: int, room: Room, rng: np.random.Generator
) -> None:
    """Draw the class, and leave the source's summary and ratios in that class."""
    summary, labels, scores = view(room.summary), view(room.labels), view(room.scores)
    mean, ratios, spare = view(room.vectors)[ROW_MEAN], view(room.vectors)[RATIOS], view(room.vectors)[SPARE]
    scatter, size = view(room.matrices)[0], len(mean)
    for group in range(count):
        _describe(classes, precision, group, mean, scatter, summary, ratios)
        known = lane(logs[CLASS], group) + summary[COUNT] * lane(logs[DETERMINANT], group)
        scores[group] = known + _log_fit(summary, ratios, labels)
    groups = labels[CLASS] = pick_in_lanes(scores, count, spare, rng)
    along_own_axes(classes, groups, mean, summary, MEAN)
    squares = filled(0.0)
    for i in range(size):
        ratios[i] = take(classes[size + 1, i], groups)
        for j in range(i + 1):
            squares += take(precision[i, j], groups) * scatter[i, j] * (2.0 if j < i else 1.0)
    summary[SCATTER] = squares


@step
def _redraw_scale(kind: int, logs: View, room: Room, rng: np.random.Generator) -> None:
    labels, scores, vectors = view(room.labels), view(room.scores), view(room.vectors)
    count, summary = len(OFFSETS) if kind == OFFSET else WIDTH, view(room.summary)
    for place in range(count):
        labels[kind] = float(place)
        scores[place] = lane(logs[kind], place) + _log_fit(summary, vectors[RATIOS], labels)
    labels[kind] = pick_in_lanes(scores, count, vectors[SPARE], rng)


@step
def relabel(
    classes: View,
    precision: View,
    logs: View,
    count: int,
    blocks: Blocks,
    marks: Marks,
    turn: int,
    room: Room,
    rng: np.random.Generator,
) -> None:
    """Update the marks, given `count` classes and the inverse of each one's W."""
    labels, mean, scatter = view(room.labels), view(room.vectors)[ROW_MEAN], view(room.matrices)[0]
    for block in range(len(marks.labels)):
        phase, length = (block + turn) % STAGGER, load_block(blocks, marks, block, room)
        rows = summarise_block(view(room.rows), view(room.kinds), length, mean, scatter)
        view(room.summary)[COUNT] = rows
        _redraw_class(classes, precision, logs, count, room, rng)
        _redraw_scale(REACH if phase % 2 else SPREAD, logs, room, rng)
        if phase == 1:
            _redraw_scale(OFFSET, logs, room, rng)
        store(labels, marks.labels[block], 0, LABELS)
