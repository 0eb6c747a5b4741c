"""Whole Gibbs sweeps of one chain."""

import numpy as np

from bayeslr.models.robust.blocks import Blocks, Marks, along_own_axes, load_block, store, summarise_block
from bayeslr.models.robust.case import Case, draw_case, twin_favour
from bayeslr.models.robust.frequencies import draw_faults, draw_frequencies
from bayeslr.models.robust.hierarchy import draw_between, draw_within
from bayeslr.models.robust.kinds import FIRST_SLIPS, STAGGER, redraw_kinds
from bayeslr.models.robust.labels import relabel
from bayeslr.models.robust.population import BETWEEN, CLASS, LABELS, WITHIN
from bayeslr.models.robust.regrouping import regroup
from bayeslr.models.robust.room import RATIOS, ROW_MEAN, Room
from bayeslr.models.robust.scales import WIDTHS
from bayeslr.models.robust.settings import Hyperprior
from bayeslr.models.robust.state import UNEVENNESS, State
from bayeslr.models.robust.summaries import COUNT, MEAN
from bayeslr.models.robust.tally import Tally, add_block, recentre, start_tally
from bayeslr.numerics.compiling import kernel, step
from bayeslr.numerics.lane_math import take, total
from bayeslr.numerics.lanes import View, view
from bayeslr.types import Array


@step
def _copy(source: View, out: View) -> None:
    for i in range(len(source)):
        for j in range(len(source[i])):
            out[i, j] = source[i, j]


@step
def _keep(state: State, kept: State, place: int) -> None:
    _copy(view(state.classes), view(kept.classes)[place])
    _copy(view(state.from_axes), view(kept.from_axes)[place])
    for index in range(len(state.logs)):
        view(kept.logs)[place, index] = view(state.logs)[index]
    for index in range(len(state.shared)):
        kept.shared[place, index] = state.shared[index]
    for index in range(len(state.source)):
        kept.source[place, index] = state.source[index]


@step
def _note_source(state: State, marks: Marks, tally: Tally) -> None:
    """Note the labels of the source in the first lane, and its mean."""
    for kind in range(LABELS):
        state.source[kind] = marks.labels[0, kind, 0]
    for i in range(len(tally.sums)):
        state.source[LABELS + i] = tally.source_means[0, i, 0]


@step
def _open_block(blocks: Blocks, marks: Marks, block: int, room: Room) -> int:
    """Put a block in the room, with its rows' count, mean and scatter. Gives the number of its sources."""
    length, mean = load_block(blocks, marks, block, room), view(room.vectors)[ROW_MEAN]
    count = summarise_block(view(room.rows), view(room.kinds), length, mean, view(room.matrices)[0])
    view(room.summary)[COUNT] = count
    return int(total(view(blocks.present)[blocks.starts[block]]))


@step
def _add_case(
    state: State, case: Case, joined: bool, tally: Tally, room: Room, rng: np.random.Generator
) -> None:
    used = _open_block(case.blocks, case.marks, 0, room)
    classes, vectors = view(state.classes), view(room.vectors)
    groups, size = view(room.labels)[CLASS], len(classes[0])
    along_own_axes(classes, groups, vectors[ROW_MEAN], view(room.summary), MEAN)
    for axis in range(size):
        vectors[RATIOS, axis] = take(classes[size + 1, axis], groups)
    add_block(view(state.from_axes), 0, used, joined, tally, room, rng)
    _note_source(state, case.marks, tally)


@kernel
def sweep(
    state: State,
    precisions: Array,
    marks: Marks,
    background: Blocks,
    prior: Hyperprior,
    turns: tuple[int, int, int],
    case: Case,
    joined: bool,
    log_densities: Array,
    kept: State,
    favours: Array,
    tallies: tuple[Tally, Tally],
    room: Room,
    rng: np.random.Generator,
) -> None:
    """Make some sweeps, and fill `kept` with evenly spaced states.

    `turns` holds the background's updates so far, the sweeps to make, and the sweeps to each further update.
    The case takes part only if `log_densities` has a row for each sweep, which is filled in.
    So is `favours`, for the kept states.
    """
    classes, logs, from_axes = view(state.classes), view(state.logs), view(state.from_axes)
    (done, sweeps, period), (held, tally) = turns, tallies
    within, between = view(precisions)[WITHIN], view(precisions)[BETWEEN]
    means, with_case = from_axes[len(classes[0])], len(log_densities) > 0
    rows, scores = len(case.items.rows) * with_case, np.empty(len(WIDTHS))
    for row in range(len(background.present)):
        rows += int(total(view(background.present)[row]))
    spacing = sweeps // max(len(kept.logs), 1)
    for index in range(sweeps):
        turn = done + index // period
        if index % period == 0:
            redraw_kinds(classes, logs, background, marks, turn, room, rng)
            start_tally(prior.floor, means, held)
            for block in range(len(marks.labels)):
                used = _open_block(background, marks, block, room)
                relabel(classes, within, logs, prior.classes, block + turn, room, rng)
                store(view(room.labels), marks.labels[block], 0, LABELS)
                add_block(from_axes, block, used, False, held, room, rng)
        recentre(held, means, tally)
        if with_case:
            draw_case(classes, logs, case, joined, log_densities[index], scores, rng)
            _add_case(state, case, joined, tally, room, rng)
        if (index + 1) % spacing == 0 and index // spacing < len(kept.logs):
            _keep(state, kept, index // spacing)
            if with_case:
                unevenness = state.shared[UNEVENNESS]
                favours[index // spacing] = twin_favour(classes, logs, unevenness, case, log_densities[index])
        log_typical = draw_between(state, view(precisions), prior, tally, room, rng)
        if period == 1:  # Otherwise the held tally would go out of date.
            regroup(
                state,
                between,
                prior.classes,
                background,
                marks,
                view(held.source_means),
                turn,
                tally,
                room,
                scores,
                rng,
            )
        draw_within(state, view(precisions), prior.classes, log_typical, tally, room, rng)
        draw_frequencies(state, view(tally.counts), prior.classes, rows, scores, rng)
        if turn >= FIRST_SLIPS + STAGGER:
            draw_faults(logs, ((marks, background), (case.marks, case.blocks)), 1 + with_case, rng)
