"""The part of a Gibbs sweep that draws whether each background row is wild, clean, or has a slip.

The source's mean is integrated out. The lanes are sources.
"""

from __future__ import annotations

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
from bayeslr.models.robust.population import CLASS, CLEAN, DETERMINANT, FAULT, WILD
from bayeslr.models.robust.room import Room
from bayeslr.models.robust.scales import IMPOSSIBLE
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import larger, log, take
from bayeslr.numerics.lanes import WIDTH, View, any_lane, choose, filled, sqrt, view
from bayeslr.numerics.noise import fill_normal, pick_in_lanes

# Kinds seldom change, so each sweep redraws them for only one block in this many.
STAGGER = 4
# A slip put on the wrong one of two rows is slow to move, so wild rows get this many sweeps to settle first.
FIRST_SLIPS = 2 * STAGGER


@step
def _score_slips(
    directions: View, gaps: View, precisions: View, scores: View, steps: View, lengths: View
) -> None:
    """Give each feature's best repair and its precision, and the log density once it is integrated out."""
    size = len(gaps)
    for feature in range(size):
        direction, length, overlap, distance = directions[feature], filled(0.0), filled(0.0), filled(0.0)
        for axis in range(size):
            weighted = direction[axis] * precisions[axis]
            length += weighted * direction[axis]
            overlap -= weighted * gaps[axis]
        steps[feature], lengths[feature] = overlap / length, length
        for axis in range(size):
            residual = gaps[axis] + steps[feature] * direction[axis]
            distance += residual * residual * precisions[axis]
        scores[SLIPPED + feature] = -0.5 * (distance + log(length))


@step
def _redraw_block(
    classes: View,
    logs: View,
    blocks: Blocks,
    start: int,
    length: int,
    repairs: View,
    may_slip: bool,
    room: Room,
    rng: np.random.Generator,
) -> None:
    """Draw each row's kind from its density given the source's other rows."""
    labels, kinds, along, scores = view(room.labels), view(room.kinds), view(room.rows), view(room.scores)
    vectors, directions = view(room.vectors), view(room.matrices)[1]
    sums, gaps, precisions, steps, lengths, spare = (
        vectors[0],
        vectors[1],
        vectors[2],
        vectors[3],
        vectors[4],
        vectors[5],
    )
    (r, s, t), groups, size = scales_of(labels), labels[CLASS], len(sums)
    count, slips, fault, rate = filled(0.0), filled(0.0), filled(0.0), logs[FAULT]
    for i in range(size):
        sums[i] = 0.0
        for j in range(size):
            directions[i, j] = take(view(room.matrices)[0, i, j], groups)
    for row in range(length):
        along_own_axes(classes, groups, along[row], gaps, 0)
        count, slips = count + (kinds[row] > WILD_ROW), slips + (kinds[row] > CLEAN_ROW)
        fault = larger(kinds[row], fault)
        for axis in range(size):
            along[row, axis] = gaps[axis]
            sums[axis] += choose(kinds[row], gaps[axis], 0.0)
    for row in range(length):
        count, slips = count - (kinds[row] > WILD_ROW), slips - (kinds[row] > CLEAN_ROW)
        for axis in range(size):
            sums[axis] -= choose(kinds[row], along[row, axis], 0.0)
        if any_lane(kinds[row] > CLEAN_ROW):
            along_own_axes(classes, groups, view(blocks.rows)[start + row], along[row], 0)
        distance, volume, product = filled(0.0), filled(0.0), filled(1.0)
        for axis in range(size):
            level = t * take(classes[size + 1, axis], groups) + r * s
            gain = level / (s + count * level)
            gaps[axis], precisions[axis] = along[row, axis] - gain * sums[axis], 1 / (s * (1 + gain))
            distance += gaps[axis] * gaps[axis] * precisions[axis]
            product *= precisions[axis]
            if axis % 12 == 11 or axis == size - 1:
                volume, product = volume + log(product), filled(1.0)
        shared = logs[CLEAN] + take(logs[DETERMINANT], groups) + 0.5 * volume
        unseen = (1 + count * (1 - rate)) * (count + 2)
        plain = log(choose(slips, (count - slips + 1) / (count + 2), 1 - rate / unseen))
        slipped = log(choose(slips, (slips + 1) / (count + 2), rate / (unseen * size)))
        scores[WILD_ROW] = logs[WILD] + view(blocks.log_wild)[start + row] - shared
        scores[CLEAN_ROW] = plain - 0.5 * distance
        _score_slips(directions, gaps, precisions, scores, steps, lengths)
        for feature in range(size):
            score = scores[SLIPPED + feature] + slipped + view(blocks.log_slip)[start + row, feature]
            scores[SLIPPED + feature] = choose(slips * (fault - (SLIPPED + feature)), IMPOSSIBLE, score)
        kind = (
            pick_in_lanes(scores, SLIPPED + size * may_slip, spare, rng) * view(blocks.present)[start + row]
        )
        for feature in range(size if any_lane(kind > CLEAN_ROW) else 0):
            chosen = choose(kind - (SLIPPED + feature), 0.0, 1.0)
            if any_lane(chosen):
                fill_normal(spare, 1, WIDTH, rng)
                repair = steps[feature] + spare[0] / sqrt(lengths[feature])
                repairs[start + row], fault = (
                    choose(chosen, repair, repairs[start + row]),
                    choose(chosen, kind, fault),
                )
                for axis in range(size):
                    along[row, axis] += choose(chosen, repair * directions[feature, axis], 0.0)
        kinds[row], count, slips = kind, count + (kind > WILD_ROW), slips + (kind > CLEAN_ROW)
        for axis in range(size):
            sums[axis] += choose(kind, along[row, axis], 0.0)


@step
def redraw_kinds(
    classes: View, logs: View, blocks: Blocks, marks: Marks, turn: int, room: Room, rng: np.random.Generator
) -> None:
    directions, repairs, size = view(room.matrices)[0], view(marks.repairs), len(blocks.directions)
    for feature in range(size):
        for axis in range(size):
            value = filled(0.0)
            for i in range(size):
                value += classes[axis, i] * blocks.directions[feature, i]
            directions[feature, axis] = value
    for block in range(len(marks.labels)):
        if turn == 0 or (block + turn) % STAGGER == 0:
            start, length, may_slip = (
                blocks.starts[block],
                load_block(blocks, marks, block, room),
                turn >= FIRST_SLIPS,
            )
            _redraw_block(classes, logs, blocks, start, length, repairs, may_slip, room, rng)
            store(view(room.kinds), marks.kinds, start, start + length)
