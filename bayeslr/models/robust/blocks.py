"""Sources laid out sixteen to a block, one in each lane, and what one chain holds about them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeslr.models.robust.population import LABELS
from bayeslr.models.robust.room import Room
from bayeslr.models.robust.scales import GRIDS, OFFSET, REACH, REACHES, SPREAD, SPREADS
from bayeslr.models.robust.settings import Settings
from bayeslr.models.robust.summaries import starts_of
from bayeslr.numerics import lanes
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import lane, larger, take
from bayeslr.numerics.lanes import WIDTH, Lanes, View, any_lane, choose, filled, set_lane, view
from bayeslr.types import Array, Indices

Bytes = NDArray[np.uint8]
# A row is wild, clean, or clean but for a slip in feature `kind - SLIPPED`.
WILD_ROW, CLEAN_ROW, SLIPPED = range(3)


class Blocks(NamedTuple):
    """Rows in working axes. Each block is padded to the length of its longest source."""

    rows: Array
    log_wild: Array
    log_slip: Array
    present: Array  # 1 for a row and 0 for padding.
    starts: Indices
    directions: Array

    @classmethod
    def of(cls, rows: Array, source_starts: Indices, settings: Settings) -> Blocks:
        counts = np.diff(source_starts)
        sources = np.arange(len(counts)).repeat(counts)
        lengths = np.maximum.reduceat(counts, np.arange(0, len(counts), WIDTH))
        starts = starts_of(lengths)
        places = starts[sources // WIDTH] + np.arange(len(rows)) - source_starts[sources]
        by_cell, by_row = lanes.zeros(2, starts[-1], settings.size), lanes.zeros(2, starts[-1])
        blocks = cls(by_cell[0], by_row[0], by_cell[1], by_row[1], starts, settings.directions)
        blocks.rows[places, :, sources % WIDTH] = rows
        blocks.log_wild[places, sources % WIDTH] = settings.log_wild(rows)
        blocks.log_slip[places, :, sources % WIDTH] = settings.log_slip(rows)
        blocks.present[places, sources % WIDTH] = 1
        return blocks


class Marks(NamedTuple):
    """Each source's labels, which are its class and its places on the scales' grids, and its rows' kinds."""

    labels: Bytes  # (blocks, LABELS, WIDTH)
    kinds: Bytes  # (rows of the blocks, WIDTH)
    repairs: Array  # Like `kinds`: how far along its direction a slipped cell's true value lies.

    @classmethod
    def plain(cls, blocks: Blocks) -> Marks:
        labels = np.zeros((len(blocks.starts) - 1, LABELS, WIDTH), np.uint8)
        labels[:, SPREAD], labels[:, REACH] = SPREADS.searchsorted(1), REACHES.searchsorted(1)
        return cls(labels, blocks.present.astype(np.uint8), lanes.zeros(len(blocks.rows)))


@step
def load(marks: Bytes, start: int, stop: int, out: View) -> None:
    for entry in range(start, stop):
        for index in range(WIDTH):
            set_lane(out, entry - start, index, marks[entry, index])


@step
def store(values: View, marks: Bytes, start: int, stop: int) -> None:
    for entry in range(start, stop):
        for index in range(WIDTH):
            marks[entry, index] = int(lane(values[entry - start], index))


@step
def load_block(blocks: Blocks, marks: Marks, block: int, room: Room) -> int:
    """Put a block's labels, kinds and repaired rows in the room, and give its length."""
    start, stop, rows = blocks.starts[block], blocks.starts[block + 1], view(room.rows)
    load(marks.labels[block], 0, LABELS, view(room.labels))
    load(marks.kinds, start, stop, view(room.kinds))
    for row in range(stop - start):
        for i in range(len(blocks.directions)):
            rows[row, i] = view(blocks.rows)[start + row, i]
        for index in range(WIDTH if any_lane(view(room.kinds)[row] > CLEAN_ROW) else 0):
            feature = int(marks.kinds[start + row, index]) - SLIPPED
            for i in range(len(blocks.directions) if feature >= 0 else 0):
                room.rows[row, i, index] += marks.repairs[start + row, index] * blocks.directions[feature, i]
    return stop - start


@step
def scales_of(labels: View) -> tuple[Lanes, Lanes, Lanes]:
    """Give r, s and t."""
    grids = view(GRIDS)
    return (
        take(grids[OFFSET], labels[OFFSET]),
        take(grids[SPREAD], labels[SPREAD]),
        take(grids[REACH], labels[REACH]),
    )


@step
def summarise_block(rows: View, kinds: View, length: int, mean: View, scatter: View) -> Lanes:
    """Count each source's rows that are not wild, and give their mean and their scatter's lower part."""
    count = filled(0.0)
    for row in range(length):
        count += kinds[row] > WILD_ROW
    share = 1.0 / larger(count, 1.0)
    for i in range(len(mean)):
        total = filled(0.0)
        for row in range(length):
            total += choose(kinds[row], rows[row, i], 0.0)
        mean[i] = total * share
        for j in range(i + 1):
            scatter[i, j] = 0.0
        for row in range(length):
            residual = choose(kinds[row], rows[row, i] - mean[i], 0.0)
            for j in range(i + 1):
                scatter[i, j] += residual * (rows[row, j] - mean[j])
    return count


@step
def along_own_axes(classes: View, groups: Lanes, vector: View, out: View, first: int) -> None:
    """Put each lane's vector along the axes of that lane's class, about its mean, from `out[first]` on."""
    size = len(vector)
    for axis in range(size):
        value = 0.0 - take(classes[size, axis], groups)
        for feature in range(size):
            value += take(classes[axis, feature], groups) * vector[feature]
        out[first + axis] = value
