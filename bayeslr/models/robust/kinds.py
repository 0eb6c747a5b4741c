"""The part of a Gibbs sweep that draws whether each background row is wild, clean, or has a slip.

The source's mean is integrated out. The lanes are sources.
"""

import numpy as np

from bayeslr.models.robust.blocks import (
    CLEAN_ROW,
    SLIPPED,
    WILD_ROW,
    Blocks,
    Marks,
    along_own_axes,
    load_block,
    scales_of,
    store,
)
from bayeslr.models.robust.faults import log_next_row
from bayeslr.models.robust.means import RUN
from bayeslr.models.robust.population import CLASS, CLEAN, DETERMINANT, FAULT, SPARING, WILD
from bayeslr.models.robust.room import Room
from bayeslr.models.robust.scales import IMPOSSIBLE
from bayeslr.models.robust.summaries import along_axes
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import larger, log, take
from bayeslr.numerics.lanes import WIDTH, Lanes, View, any_lane, choose, filled, sqrt, view
from bayeslr.numerics.noise import fill_normal, pick_in_lanes

# Kinds seldom change, so each sweep redraws them for only one block in this many.
STAGGER = 4
# A slip put on the wrong one of two rows is slow to move, so wild rows get this many sweeps to settle first.
FIRST_SLIPS = 2 * STAGGER
# The room's vectors: the sum of the source's other rows, then the row's gap from where they put it and that
# gap's precisions, then each feature's best repair and its precision. Its matrices: the features' directions.
SUMS, GAPS, PRECISIONS, REPAIRS, REPAIR_PRECISIONS, SPARE = range(6)
BY_CLASS, BY_SOURCE = range(2)


@step
def _shift_sums(room: Room, row: int, sign: float) -> tuple[Lanes, Lanes]:
    """Add a row to the sums or take it away, unless it is wild. Gives the changes in rows and in slips."""
    kind, sums = view(room.kinds)[row], view(room.vectors)[SUMS]
    for axis in range(len(sums)):
        sums[axis] += choose(kind, sign * view(room.rows)[row, axis], 0.0)
    return sign * (kind > WILD_ROW), sign * (kind > CLEAN_ROW)


@step
def _predict(classes: View, count: Lanes, row: int, room: Room) -> tuple[Lanes, Lanes]:
    """Give a row's squared distance from where `count` others put it, and its precision's log determinant."""
    labels, vectors, size = view(room.labels), view(room.vectors), len(classes[0])
    (r, s, t), distance, log_precision, product = scales_of(labels), filled(0.0), filled(0.0), filled(1.0)
    for axis in range(size):
        level = t * take(classes[size + 1, axis], labels[CLASS]) + r * s
        gain = level / (s + count * level)
        gap = vectors[GAPS, axis] = view(room.rows)[row, axis] - gain * vectors[SUMS, axis]
        precision = vectors[PRECISIONS, axis] = 1 / (s * (1 + gain))
        distance += gap * gap * precision
        product *= precision
        if (axis + 1) % RUN == 0 or axis == size - 1:
            log_precision, product = log_precision + log(product), filled(1.0)
    return distance, log_precision


@step
def _log_repaired(feature: int, room: Room) -> Lanes:
    """Give what takes the place of minus half the row's squared distance once a cell is integrated out."""
    vectors, direction = view(room.vectors), view(room.matrices)[BY_SOURCE, feature]
    precision, pull, distance = filled(0.0), filled(0.0), filled(0.0)
    for axis in range(len(direction)):
        weighted = direction[axis] * vectors[PRECISIONS, axis]
        precision += weighted * direction[axis]
        pull -= weighted * vectors[GAPS, axis]
    vectors[REPAIRS, feature], vectors[REPAIR_PRECISIONS, feature] = pull / precision, precision
    for axis in range(len(direction)):
        residual = vectors[GAPS, axis] + vectors[REPAIRS, feature] * direction[axis]
        distance += residual * residual * vectors[PRECISIONS, axis]
    return -0.5 * (distance + log(precision))


@step
def _draw_repairs(kind: Lanes, row: int, room: Room, rng: np.random.Generator) -> Lanes:
    """Draw the true values of a row's slipped cells, and put them in the row."""
    vectors, along, repairs = view(room.vectors), view(room.rows)[row], filled(0.0)
    fill_normal(vectors[SPARE], 1, WIDTH, rng)
    for feature in range(len(along)):
        drawn = vectors[REPAIRS, feature] + vectors[SPARE, 0] / sqrt(vectors[REPAIR_PRECISIONS, feature])
        repair = choose(kind - (SLIPPED + feature), 0.0, drawn)
        repairs += repair
        for axis in range(len(along)):
            along[axis] += repair * view(room.matrices)[BY_SOURCE, feature, axis]
    return repairs


@step
def _start_block(classes: View, length: int, room: Room) -> tuple[Lanes, Lanes, Lanes]:
    """Put rows and directions along each source's axes. Gives its rows, its slips, and the kind of those."""
    vectors, directions, groups = view(room.vectors), view(room.matrices), view(room.labels)[CLASS]
    count, slips, fault, size = filled(0.0), filled(0.0), filled(0.0), len(classes[0])
    for i in range(size):
        vectors[SUMS, i] = 0.0
        for j in range(size):
            directions[BY_SOURCE, i, j] = take(directions[BY_CLASS, i, j], groups)
    for row in range(length):
        along_own_axes(classes, groups, view(room.rows)[row], vectors[SPARE], 0)
        for axis in range(size):
            view(room.rows)[row, axis] = vectors[SPARE, axis]
        more = _shift_sums(room, row, 1.0)
        count, slips, fault = count + more[0], slips + more[1], larger(view(room.kinds)[row], fault)
    return count, slips, fault


@step
def _redraw_block(
    classes: View,
    logs: View,
    blocks: Blocks,
    marks: Marks,
    block: int,
    choices: int,
    room: Room,
    rng: np.random.Generator,
) -> None:
    """Draw each row's kind, among the first `choices`, from its density given the source's other rows."""
    start, length, size = blocks.starts[block], load_block(blocks, marks, block, room), len(classes[0])
    kinds, scores, groups = view(room.kinds), view(room.scores), view(room.labels)[CLASS]
    count, slips, fault = _start_block(classes, length, room)
    for row in range(length):
        fewer, at = _shift_sums(room, row, -1.0), start + row
        count, slips = count + fewer[0], slips + fewer[1]
        if any_lane(fewer[1]):
            along_own_axes(classes, groups, view(blocks.rows)[at], view(room.rows)[row], 0)
        distance, log_precision = _predict(classes, count, row, room)
        log_clean, log_slipped = log_next_row(count, slips, logs[FAULT], logs[SPARING], size)
        not_wild = logs[CLEAN] + take(logs[DETERMINANT], groups) + 0.5 * log_precision
        scores[WILD_ROW] = logs[WILD] + view(blocks.log_wild)[at] - not_wild
        scores[CLEAN_ROW] = log_clean - 0.5 * distance
        for feature in range(size):
            score = log_slipped + view(blocks.log_slip)[at, feature] + _log_repaired(feature, room)
            scores[SLIPPED + feature] = choose(slips * (fault - (SLIPPED + feature)), IMPOSSIBLE, score)
        kinds[row] = view(blocks.present)[at] * pick_in_lanes(scores, choices, view(room.vectors)[SPARE], rng)
        if any_lane(kinds[row] > CLEAN_ROW):
            view(marks.repairs)[at] = _draw_repairs(kinds[row], row, room, rng)
            fault = choose(kinds[row] > CLEAN_ROW, kinds[row], fault)
        more = _shift_sums(room, row, 1.0)
        count, slips = count + more[0], slips + more[1]
    store(kinds, marks.kinds, start, start + length)


@step
def redraw_kinds(
    classes: View, logs: View, blocks: Blocks, marks: Marks, turn: int, room: Room, rng: np.random.Generator
) -> None:
    size = len(blocks.directions)
    for feature in range(size):
        along_axes(classes, blocks.directions[feature], view(room.matrices)[BY_CLASS, feature], 0)
    choices = SLIPPED + (size if turn >= FIRST_SLIPS else 0)
    for block in range(len(marks.labels)):
        if turn == 0 or (block + turn) % STAGGER == 0:
            _redraw_block(classes, logs, blocks, marks, block, choices, room, rng)
