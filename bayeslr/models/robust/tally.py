"""The part of a Gibbs sweep that draws each source's mean, and adds up what the sources tell."""

from typing import NamedTuple

import numpy as np

from bayeslr.models.robust.blocks import (
    Blocks,
    Marks,
    along_own_axes,
    load_block,
    scales_of,
    summarise_block,
)
from bayeslr.models.robust.means import item_weight
from bayeslr.models.robust.population import BETWEEN, CLASS, LABELS, WITHIN
from bayeslr.models.robust.room import Room
from bayeslr.models.robust.scales import GRIDS, PLACES
from bayeslr.numerics import lanes
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import lane, take, total
from bayeslr.numerics.lanes import WIDTH, Lanes, View, choose, filled, sqrt, view
from bayeslr.numerics.noise import fill_normal
from bayeslr.types import Array

ROWS, WEIGHT = LABELS, LABELS + 1
# The room's vectors: the mean of a source's rows, a spare, and the source's own mean less its class's.
ROW_MEAN, SPARE, SOURCE_MEAN = range(3)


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
def _mark_places(labels: Lanes, out: View) -> None:
    """Give for each source a 1 in the lane that its label names."""
    for source in range(WIDTH):
        out[source] = choose(view(GRIDS)[PLACES] - lane(labels, source), 0.0, 1.0)


@step
def _by_place(values: Lanes, places: View) -> Lanes:
    even, odd = filled(0.0), filled(0.0)
    for source in range(0, WIDTH, 2):
        even += places[source] * lane(values, source)
        odd += places[source + 1] * lane(values, source + 1)
    return even + odd


@step
def _draw_means(
    classes: View,
    from_axes: View,
    weight: Lanes,
    joined: bool,
    used: int,
    room: Room,
    rng: np.random.Generator,
) -> None:
    """Draw each source's mean, less its class's, given the mean of its rows and the weight of that."""
    labels, vectors = view(room.labels), view(room.vectors)
    mean, along, out = vectors[ROW_MEAN], vectors[SPARE], vectors[SOURCE_MEAN]
    groups, size = labels[CLASS], len(mean)
    along_own_axes(classes, groups, mean, along, 0)
    fill_normal(out, size, used, rng)
    reach = scales_of(labels)[2]
    for axis in range(size):
        precision, pull, noise = weight, weight * along[axis], out[axis]
        if joined:
            precision, pull, noise = filled(total(weight)), filled(total(pull)), filled(lane(noise, 0))
        variance = 1 / (precision + 1 / (reach * take(classes[size + 1, axis], groups)))
        along[axis] = variance * pull + sqrt(variance) * noise
    for i in range(size):
        value = filled(0.0)
        for axis in range(size):
            value += take(from_axes[i, axis], groups) * along[axis]
        out[i] = value


@step
def add_sources(
    classes: View,
    from_axes: View,
    blocks: Blocks,
    marks: Marks,
    joined: bool,
    tally: Tally,
    room: Room,
    rng: np.random.Generator,
) -> None:
    """Add sources to the tally. If `joined`, the lanes are items of one source."""
    labels, kinds = view(room.labels), view(room.kinds)
    places, vectors = view(room.scores), view(room.vectors)
    mean, gap, offset = vectors[ROW_MEAN], vectors[SPARE], vectors[SOURCE_MEAN]
    counts, sums, scatters = view(tally.counts), view(tally.sums), view(tally.scatters)
    scatter, size = view(room.matrices)[0], len(mean)
    for block in range(len(marks.labels)):
        length = load_block(blocks, marks, block, room)
        rows = summarise_block(view(room.rows), kinds, length, mean, scatter)
        sources = view(GRIDS)[PLACES] < 1 if joined else view(blocks.present)[blocks.starts[block]]
        r, s, t = scales_of(labels)
        within, between, weight = 1 / s, sources / t, item_weight(rows, r) / s
        _draw_means(classes, from_axes, weight, joined, int(total(sources)), room, rng)
        for kind in range(LABELS - 1, -1, -1):  # The class comes last, so that its places remain.
            _mark_places(labels[kind], places)
            counts[kind] += _by_place(sources, places)
        counts[ROWS] += _by_place(rows, places)
        counts[WEIGHT] += _by_place(between, places)
        for i in range(size):
            own = view(tally.source_means)[block, i] = take(from_axes[size, i], labels[CLASS]) + offset[i]
            gap[i] = mean[i] - own
            sums[i] += _by_place(between * offset[i], places)
            for j in range(i + 1):
                scatters[WITHIN, i, j] += _by_place(within * scatter[i, j] + weight * gap[i] * gap[j], places)
                scatters[BETWEEN, i, j] += _by_place(between * offset[i] * offset[j], places)
