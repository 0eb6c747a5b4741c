"""The part of a Gibbs sweep that lets small classes form and dissolve. The lanes are classes.

A small class's mean and W fit its own sources so well that, given those, none would leave and no other would
join. So here each source's class is drawn with the means, the Ws and the shares integrated out.
"""

import numpy as np

from bayeslr.models.robust.blocks import Blocks, Marks, load_block, scales_of, summarise_block
from bayeslr.models.robust.covariances import FACTORS, LEAST_PIVOT, OF_MEANS, SHARED, log_gammas
from bayeslr.models.robust.frequencies import CONCENTRATION, pick_lane
from bayeslr.models.robust.means import item_weight
from bayeslr.models.robust.population import BETWEEN, CLASS, WITHIN
from bayeslr.models.robust.room import Room
from bayeslr.models.robust.scales import GRIDS, IMPOSSIBLE, PLACES
from bayeslr.models.robust.state import CENTRE, LIKENESS, State
from bayeslr.models.robust.tally import ROWS, WEIGHT, Tally
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import lane, log, total
from bayeslr.numerics.lanes import Lanes, View, choose, filled, view
from bayeslr.numerics.matrices import cholesky, dot, log_determinant, multiply, solve_lower
from bayeslr.types import Array

# Each sweep takes one block in this many, but at least one and at most this many.
STAGGER, MOST_BLOCKS = 4, 3
# The room's matrices: a spare, and the scatter of each source in a block about that source's mean.
SPARE, SCATTERS = 1, 2
# Its vectors: the mean of each source's rows; one source's mean less each class's, and that over B; what
# pulls each class's mean from where it is; and a spare.
ROW_MEAN, GAP, PULL, CLASS_PULL, SOLVED = range(5)
# A source's place in its block, its rows that are not wild, and 1 / t.
Source = tuple[int, float, float]


@step
def _log_evidence(sign: Lanes, source: Source, df: float, precision: View, tally: Tally, room: Room) -> Lanes:
    """Give the terms of each class's likelihood that change with `sign` times a source added to it."""
    (index, rows, weight), counts, vectors = source, view(tally.counts), view(room.vectors)
    shared, factor, size = view(room.matrices)[SHARED], view(room.matrices)[SPARE], len(precision)
    for i in range(size):
        for j in range(i + 1):
            added = sign * room.matrices[SCATTERS, i, j, index]
            factor[i, j] = df * lane(shared[i, j], WITHIN) + view(tally.scatters)[WITHIN, i, j] + added
    cholesky(factor, factor, LEAST_PIVOT)
    all_rows = counts[ROWS] + sign * rows
    weights = choose(counts[CLASS] + sign, counts[WEIGHT] + sign * weight, 0.0)  # Rounding could go below 0.
    within = log_gammas(df + all_rows, size) - 0.5 * (df + all_rows) * log_determinant(factor)
    for i in range(size):
        vectors[SOLVED, i] = vectors[CLASS_PULL, i] + sign * weight * vectors[PULL, i]
        for j in range(i + 1):
            factor[i, j] = weights * precision[i, j] + lane(shared[i, j], OF_MEANS)
    cholesky(factor, factor, LEAST_PIVOT)
    solve_lower(factor, vectors[SOLVED])
    return within + 0.5 * (dot(vectors[SOLVED], vectors[SOLVED], size) - log_determinant(factor))


@step
def _transfer(sign: Lanes, source: Source, tally: Tally, room: Room) -> None:
    """Add `sign` times a source to what the draws of the means, the Ws and the shares use."""
    (index, rows, weight), counts, vectors = source, view(tally.counts), view(room.vectors)
    counts[CLASS] += sign
    counts[ROWS] += sign * rows
    counts[WEIGHT] += sign * weight
    for i in range(len(tally.sums)):
        view(tally.sums)[i] += sign * weight * vectors[GAP, i]
        vectors[CLASS_PULL, i] += sign * weight * vectors[PULL, i]
        for j in range(i + 1):
            view(tally.scatters)[WITHIN, i, j] += sign * room.matrices[SCATTERS, i, j, index]


@step
def _describe_block(blocks: Blocks, marks: Marks, block: int, means: View, room: Room) -> tuple[Lanes, Lanes]:
    """Fill in the scatters, given the sources' means. Gives their rows and 1 / t. The lanes are sources."""
    gap, scatter = view(room.vectors)[ROW_MEAN], view(room.matrices)[SCATTERS]
    length = load_block(blocks, marks, block, room)
    rows = summarise_block(view(room.rows), view(room.kinds), length, gap, scatter)
    r, s, t = scales_of(view(room.labels))
    within, weight = 1 / s, item_weight(rows, r) / s
    for i in range(len(gap)):
        gap[i] -= means[i]
        for j in range(i + 1):
            scatter[i, j] = within * scatter[i, j] + weight * gap[i] * gap[j]
    return rows, 1 / t


@step
def regroup(
    state: State,
    precision: View,
    count: int,
    blocks: Blocks,
    marks: Marks,
    source_means: View,
    turn: int,
    tally: Tally,
    room: Room,
    scores: Array,
    rng: np.random.Generator,
) -> None:
    """Redraw some sources' classes, between `hierarchy.draw_between` and `draw_within`.

    `precision` holds the inverse of each of `count` classes' B.
    """
    vectors, places, size = view(room.vectors), view(GRIDS)[PLACES], len(precision)
    shared, means = view(room.matrices)[SHARED], view(state.from_axes)[size]
    df = state.shared[LIKENESS + WITHIN] + size - 1
    known = choose(places < count, -0.5 * log_determinant(view(room.matrices)[FACTORS + BETWEEN]), IMPOSSIBLE)
    multiply(precision, view(tally.sums), size, vectors[CLASS_PULL])
    for i in range(size):
        for j in range(size):
            vectors[CLASS_PULL, i] += lane(shared[i, j], OF_MEANS) * (state.shared[CENTRE + j] - means[j])
    present = _log_evidence(filled(0.0), (0, 0.0, 0.0), df, precision, tally, room)
    stride = max(min(STAGGER, len(marks.labels)), -(-len(marks.labels) // MOST_BLOCKS))
    for block in range(turn % stride, len(marks.labels), stride):
        rows, weights = _describe_block(blocks, marks, block, source_means[block], room)
        for index in range(int(total(view(blocks.present)[blocks.starts[block]]))):
            source, old = (index, lane(rows, index), lane(weights, index)), marks.labels[block, CLASS, index]
            for i in range(size):
                vectors[GAP, i] = lane(source_means[block, i], index) - means[i]
            multiply(precision, vectors[GAP], size, vectors[PULL])
            own = choose(places - old, 0.0, 1.0)
            changed = _log_evidence(1 - 2 * own, source, df, precision, tally, room)
            distance = source[2] * dot(vectors[GAP], vectors[PULL], size)
            gains = (1 - 2 * own) * (changed - present) - 0.5 * distance
            shares = view(tally.counts)[CLASS] - own + CONCENTRATION / count
            new = marks.labels[block, CLASS, index] = pick_lane(known + gains + log(shares), scores, rng)
            if new != old:
                sign = choose(places - new, 0.0, 1.0) - own
                _transfer(sign, source, tally, room)
                present = choose(sign, changed, present)
