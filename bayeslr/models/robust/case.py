"""The part of a Gibbs sweep that weighs a case's two items, and draws their marks afresh."""

import math
from typing import NamedTuple

import numpy as np

from bayeslr.models.robust.blocks import CLEAN_ROW, SLIPPED, WILD_ROW, Blocks, Marks
from bayeslr.models.robust.density import Workspace, sum_pair, sum_readings, sum_sources
from bayeslr.models.robust.frequencies import pick_lane
from bayeslr.models.robust.means import log_between, slip_terms
from bayeslr.models.robust.population import CLASS, LABELS
from bayeslr.models.robust.scales import (
    GRIDS,
    OFFSET,
    OFFSETS,
    REACH,
    REACHES,
    SPREAD,
    SPREADS,
    WIDTHS,
    log_probabilities,
    log_twin_probabilities,
)
from bayeslr.models.robust.settings import Settings
from bayeslr.models.robust.summaries import (
    Items,
    fault_direction,
    log_all_wild,
    project,
    readings_of,
    repair_of,
)
from bayeslr.models.robust.terms import NO_TERM
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import lane
from bayeslr.numerics.lanes import View, filled, sqrt, view
from bayeslr.types import Array

# Items 0 and 1 are the control and the recovered item: each alone, and then as one source.
CASE_SOURCES = np.array([[0, -1], [1, -1], [0, 1]])
TOGETHER = 2
# Terms this far below the largest, in natural logs, are left out of a density at the default precision.
DEPTH = 7.0
LEAST_LOG_LR_OF_TWINS = -10.0
_TWINS_BY_WIDTH = log_twin_probabilities(log_probabilities(WIDTHS, WIDTHS)[:, 0])


class Case(NamedTuple):
    """Two items, which are also the first two lanes of a block."""

    items: Items
    work: Workspace
    blocks: Blocks
    marks: Marks
    depth: float

    @classmethod
    def of(cls, items: Items, settings: Settings, depth: float = DEPTH) -> Case:
        blocks = Blocks.of(items.rows, items.row_starts, settings)
        return cls(items, Workspace.of(items), blocks, Marks.plain(blocks), depth)

    @property
    def cost(self) -> float:
        """A measure of the work that the items add to a sweep, roughly in microseconds."""
        items = self.items
        likely = np.add.reduceat(items.log_shares[:-1] > -self.depth, items.reading_starts[:-1], dtype=int)
        # An item whose likeliest reading has outliers is tried in every reading.
        tried = np.diff(items.reading_starts).prod() * bool(
            items.log_outliers[items.reading_starts[:-1]].any()
        )
        return float((70 + 5 * likely.prod() + tried) * (0.6 + len(items.directions) ** 2 / 250))

    def fresh(self) -> Case:
        """Give the same case with room of its own, for another chain."""
        return self._replace(work=Workspace.of(self.items), marks=Marks.plain(self.blocks))


def common_log_lr(log_densities: Array) -> Array:
    """Give Eq 5 from the log densities of `CASE_SOURCES`."""
    return log_densities[..., TOGETHER] - log_densities[..., 0] - log_densities[..., 1]


@step
def _pick_term(
    ratios: View, logs: View, case: Case, source: int, log_density: float, rng: np.random.Generator
) -> tuple[tuple[int, int], tuple[int, int, int]]:
    """Draw a reading of each item, and a class, offset and spread, by adding up terms until one is chosen."""
    items, work, one, other = case.items, case.work, CASE_SOURCES[source, 0], CASE_SOURCES[source, 1]
    firsts, seconds = readings_of(items, one), readings_of(items, other)
    known = log_all_wild(view(work.summaries), firsts) + log_all_wild(view(work.summaries), seconds)
    target, readings, term = log_density + math.log(rng.random()), (firsts[1] - 1, seconds[1] - 1), NO_TERM
    while known < target and term[0] < 0:
        reached, readings, term = sum_readings(
            ratios, logs, work, (one, other), firsts, seconds, known, case.depth, target
        )
        target = reached + math.log(rng.random())  # Needed only if skipped terms left the sum short.
    return readings, term


@step
def _mark_rows(
    classes: View, case: Case, item: int, reading: int, move: float, rng: np.random.Generator
) -> None:
    """Mark an item's rows as a reading has them, and draw repairs that shift their mean by `move`."""
    items, marks, summary = case.items, case.marks, view(case.work.summaries)[reading]
    start, stop = items.clean_starts[reading], items.clean_starts[reading + 1]
    slips, feature = items.slips[reading, 0], items.slips[reading, 1]
    for row in range(len(marks.kinds)):
        marks.kinds[row, item] = WILD_ROW
    for place in range(start, stop):
        marks.kinds[items.clean[place], item] = CLEAN_ROW if place < stop - slips else SLIPPED + feature
    if not slips:
        return
    group, projected, drift = marks.labels[0, CLASS, item], view(case.work.projected), 0.0
    length = lane(fault_direction(classes, items.directions[feature], summary), group)
    project(classes, items, item, projected)
    for place in range(stop - slips, stop):
        row = items.clean[place]
        noise = rng.standard_normal() * math.sqrt(SPREADS[marks.labels[0, SPREAD, item]])
        marks.repairs[row, item] = (lane(repair_of(projected[row], summary), group) + noise) / length
        drift += noise
    for place in range(stop - slips, stop):
        marks.repairs[items.clean[place], item] += ((stop - start) * move - drift) / (slips * length)


@step
def _draw_source(
    classes: View,
    logs: View,
    case: Case,
    source: int,
    log_density: float,
    scores: Array,
    rng: np.random.Generator,
) -> None:
    """Draw the marks of a source's items."""
    ratios, labels = classes[len(classes) - 1], case.marks.labels[0]
    own, moves = CASE_SOURCES[source, 0], (0.0, 0.0)
    readings, (group, offset, spread) = _pick_term(ratios, logs, case, source, log_density, rng)
    if group < 0:
        for kind in range(LABELS):
            labels[kind, own] = pick_lane(logs[kind], scores, rng)
    else:
        first, second = view(case.work.summaries)[readings[0]], view(case.work.summaries)[readings[1]]
        r, s = OFFSETS[offset], SPREADS[spread]
        between = log_between(first, second, ratios, group, r, s, view(GRIDS)[REACH])
        reach = pick_lane(logs[REACH] + between, scores, rng)
        labels[CLASS, own], labels[OFFSET, own], labels[SPREAD, own], labels[REACH, own] = (
            group,
            offset,
            spread,
            reach,
        )
        a, b, c, first_move, second_move = slip_terms(
            first, second, ratios, group, r, s, filled(REACHES[reach])
        )
        second_move += rng.standard_normal() / sqrt(c)
        moves = lane(first_move + rng.standard_normal() / sqrt(a) - b * second_move, 0), lane(second_move, 0)
    for side in range(2 if source == TOGETHER else 1):
        for kind in range(LABELS):
            labels[kind, own + side] = labels[kind, own]
        _mark_rows(classes, case, own + side, readings[side], moves[side], rng)


@step
def draw_case(
    classes: View, logs: View, case: Case, joined: bool, out: Array, scores: Array, rng: np.random.Generator
) -> None:
    """Give the log densities of `CASE_SOURCES`, and draw the items' marks, as one source if `joined`."""
    sum_sources(classes, logs, case.items, case.work, CASE_SOURCES, case.depth, out)
    for source in range(TOGETHER if joined else 0, TOGETHER + joined):
        _draw_source(classes, logs, case, source, out[source], scores, rng)


@step
def twin_favour(classes: View, logs: View, unevenness: float, case: Case, log_densities: Array) -> float:
    """Give the items' density as twins over that as one source, after `draw_case` at the same draw.

    It is 1 where twins cannot matter. For that reason, too, terms with a wholly wild item are unchanged.
    """
    if log_densities[TOGETHER] - log_densities[0] - log_densities[1] < LEAST_LOG_LR_OF_TWINS:
        return 1.0
    own, place = logs[OFFSET], 0
    while WIDTHS[place] < unevenness:
        place += 1
    logs[OFFSET] = view(_TWINS_BY_WIDTH)[place]
    as_twins = sum_pair(classes[len(classes) - 1], logs, case.items, case.work, (0, 1), case.depth)
    logs[OFFSET] = own
    return math.exp(as_twins - log_densities[TOGETHER])
