"""The part of a Gibbs sweep that draws each source's mean, and adds up what the sources tell."""

from typing import NamedTuple

import numpy as np

from bayeslr.models.robust.blocks import scales_of
from bayeslr.models.robust.means import item_weight
from bayeslr.models.robust.population import BETWEEN, CLASS, LABELS, WITHIN
from bayeslr.models.robust.room import RATIOS, ROW_MEAN, SPARE, Room
from bayeslr.models.robust.summaries import COUNT, MEAN
from bayeslr.numerics import lanes
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import lane, take, total
from bayeslr.numerics.lanes import Lanes, View, filled, get_lane, set_lane, sqrt, view
from bayeslr.numerics.noise import fill_normal
from bayeslr.types import Array

ROWS, WEIGHT = LABELS, LABELS + 1
# The room's vector for each source's own mean, less its class's.
SOURCE_MEAN = SPARE + 1


class Tally(NamedTuple):
    """Sums over each class's sources, in working axes and about a centre for each class."""

    counts: Array  # How often each label occurs, then the clean rows, then the sum of 1 / t.
    sums: Array  # Source means over t.
    scatters: Array  # For W and for B; lower triangles only.
    centres: Array
    source_means: Array  # Block by block. Here the lanes are sources.

    @classmethod
    def empty(cls, size: int, blocks: int) -> Tally:
        shapes = (WEIGHT + 1,), (size,), (2, size, size), (size,), (blocks, size)
        return cls(*(lanes.zeros(*shape) for shape in shapes))


@step
def start_tally(floor: Array, means: View, tally: Tally) -> None:
    """Start a tally about the class means, with only the floor on W in it."""
    for index in range(len(tally.counts)):
        view(tally.counts)[index] = 0.0
    for i in range(len(floor)):
        view(tally.sums)[i], view(tally.centres)[i] = 0.0, means[i]
        for j in range(i + 1):
            view(tally.scatters)[WITHIN, i, j], view(tally.scatters)[BETWEEN, i, j] = floor[i, j], 0.0


@step
def recentre(tally: Tally, means: View, out: Tally) -> None:
    """Copy a tally, and take it about the class means as they are now."""
    sums, scatters, centres = view(tally.sums), view(tally.scatters), view(tally.centres)
    for index in range(len(tally.counts)):
        view(out.counts)[index] = view(tally.counts)[index]
    for i in range(len(means)):
        shift = centres[i] - means[i]
        moved = view(out.sums)[i] = sums[i] + view(tally.counts)[WEIGHT] * shift
        for j in range(i + 1):
            change = shift * sums[j] + moved * (centres[j] - means[j])
            view(out.scatters)[WITHIN, i, j] = scatters[WITHIN, i, j]
            view(out.scatters)[BETWEEN, i, j] = scatters[BETWEEN, i, j] + change


@step
def _add(out: View, entry: int, place: int, value: float) -> None:
    set_lane(out, entry, place, get_lane(out, entry, place) + value)


@step
def _add_triangle(matrix: View, source: int, out: View, group: int) -> None:
    for i in range(len(matrix)):
        for j in range(i + 1):
            _add(out[i], j, group, get_lane(matrix[i], j, source))


@step
def _draw_means(
    from_axes: View,
    weight: Lanes,
    reach: Lanes,
    joined: bool,
    used: int,
    room: Room,
    rng: np.random.Generator,
) -> None:
    """Draw each source's mean, less its class's, given the mean of its rows and the weight of that."""
    groups, vectors, summary = view(room.labels)[CLASS], view(room.vectors), view(room.summary)
    along, out = vectors[SPARE], vectors[SOURCE_MEAN]
    fill_normal(out, len(out), used, rng)
    for axis in range(len(out)):
        precision, pull, noise = weight, weight * summary[MEAN + axis], out[axis]
        if joined:
            precision, pull, noise = filled(total(weight)), filled(total(pull)), filled(lane(noise, 0))
        spread = reach * vectors[RATIOS, axis]
        variance = spread / (precision * spread + 1)
        along[axis] = variance * pull + sqrt(variance) * noise
    for i in range(len(out)):
        value = filled(0.0)
        for axis in range(len(out)):
            value += take(from_axes[i, axis], groups) * along[axis]
        out[i] = value


@step
def add_block(
    from_axes: View, block: int, used: int, joined: bool, tally: Tally, room: Room, rng: np.random.Generator
) -> None:
    """Add the first `used` sources of the block in the room. If `joined`, they are items of one source."""
    labels, vectors, summary = view(room.labels), view(room.vectors), view(room.summary)
    gap, offset, counts = vectors[SPARE], vectors[SOURCE_MEAN], view(tally.counts)
    within, between, size = view(room.matrices)[0], view(room.matrices)[1], len(gap)
    (r, s, t), sources = scales_of(labels), 1 if joined else used
    by_s, by_t, weight = 1 / s, 1 / t, item_weight(summary[COUNT], r) / s
    _draw_means(from_axes, weight, t, joined, sources, room, rng)
    for i in range(size):
        own = view(tally.source_means)[block, i] = take(from_axes[size, i], labels[CLASS]) + offset[i]
        gap[i] = vectors[ROW_MEAN, i] - own
        for j in range(i + 1):
            within[i, j] = by_s * within[i, j] + weight * gap[i] * gap[j]
            between[i, j] = by_t * offset[i] * offset[j]
    for source in range(used):
        group = int(get_lane(labels, CLASS, source))
        _add(counts, ROWS, group, get_lane(summary, COUNT, source))
        _add_triangle(within, source, view(tally.scatters)[WITHIN], group)
        if source < sources:
            for kind in range(LABELS):
                _add(counts, kind, int(get_lane(labels, kind, source)), 1.0)
            _add(counts, WEIGHT, group, lane(by_t, source))
            for i in range(size):
                _add(view(tally.sums), i, group, lane(by_t, source) * get_lane(offset, i, source))
            _add_triangle(between, source, view(tally.scatters)[BETWEEN], group)
