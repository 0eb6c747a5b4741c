"""The part of a Gibbs sweep that draws how often each label, a wild row and a fault occur."""

import math

import numpy as np

from bayeslr.models.robust import scales
from bayeslr.models.robust.blocks import CLEAN_ROW, WILD_ROW, Blocks, Marks
from bayeslr.models.robust.faults import FAULT_RATES, SPARINGS, log_pattern
from bayeslr.models.robust.population import CLASS, CLEAN, FAULT, SPARING, WILD
from bayeslr.models.robust.scales import IMPOSSIBLE, OFFSET, REACH, SPREAD, WIDTHS, WILD_RATES
from bayeslr.models.robust.state import TAIL_WIDTH, UNEVENNESS, WILD_RATE, State
from bayeslr.models.robust.tally import ROWS
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import lane, log, total
from bayeslr.numerics.lanes import WIDTH, Lanes, View, choose, set_lane, view
from bayeslr.types import Array

CONCENTRATION = 3.0
SHORT_STEP, LONG_STEP = 0.25, 1.0
Faults = tuple[float, float]

_BY_WIDTH = scales.log_probabilities(WIDTHS, WIDTHS)
_BY_RATE = np.log([1 - WILD_RATES, WILD_RATES])


@step
def pick(scores: Array, rng: np.random.Generator) -> int:
    """Draw a place, given its log weight. The scores are overwritten."""
    peak, running = -np.inf, 0.0
    for score in scores:
        peak = max(peak, score)
    for index in range(len(scores)):
        running += math.exp(scores[index] - peak) if scores[index] > peak - 40 else 0.0
        scores[index] = running
    wanted, place = rng.random() * running, 0
    while place < len(scores) - 1 and scores[place] <= wanted:
        place += 1
    return place


@step
def pick_lane(log_weights: Lanes, scores: Array, rng: np.random.Generator) -> int:
    for index in range(WIDTH):
        scores[index] = lane(log_weights, index)
    return pick(scores[:WIDTH], rng)


@step
def _draw_width(
    logs: View, counts: View, first: int, last: int, scores: Array, rng: np.random.Generator
) -> float:
    """Draw the width that the scales `first` to `last` share, and fill in their log probabilities."""
    table = view(_BY_WIDTH)
    for place in range(len(WIDTHS)):
        scores[place] = 0.0
        for kind in range(first, last + 1):
            scores[place] += total(counts[kind] * table[place, kind - OFFSET])
    place = pick(scores[: len(WIDTHS)], rng)
    for kind in range(first, last + 1):
        logs[kind] = table[place, kind - OFFSET]
    return WIDTHS[place]


@step
def draw_frequencies(
    state: State, counts: View, classes: int, rows: int, scores: Array, rng: np.random.Generator
) -> None:
    """Draw the classes' shares, the widths of the scales' distributions, and the rate of wild rows."""
    logs, clean = view(state.logs), total(counts[ROWS])
    logs[CLASS] = 0.0
    for group in range(classes):
        share = rng.standard_gamma(lane(counts[CLASS], group) + CONCENTRATION / classes)
        set_lane(logs, CLASS, group, share + 1e-200)
    logs[CLASS] = choose(logs[CLASS], log(logs[CLASS] / total(logs[CLASS])), IMPOSSIBLE)
    state.shared[UNEVENNESS] = _draw_width(logs, counts, OFFSET, SPREAD, scores, rng)
    state.shared[TAIL_WIDTH] = _draw_width(logs, counts, REACH, REACH, scores, rng)
    for place in range(len(WILD_RATES)):
        scores[place] = clean * _BY_RATE[0, place] + (rows - clean) * _BY_RATE[1, place]
    place = pick(scores[: len(WILD_RATES)], rng)
    state.shared[WILD_RATE] = WILD_RATES[place]
    logs[CLEAN], logs[WILD] = _BY_RATE[0, place], _BY_RATE[1, place]


@step
def _log_fault_gain(marks: Marks, blocks: Blocks, old: Faults, new: Faults) -> float:
    """Tell how much likelier the marks' slips are under a new fault rate and sparing."""
    gain, each, last, size = 0.0, 0.0, (0, 0), len(blocks.directions)
    for block in range(len(marks.labels)):
        for index in range(WIDTH):
            count, slips = 0, 0
            for row in range(blocks.starts[block], blocks.starts[block + 1]):
                count += marks.kinds[row, index] > WILD_ROW
                slips += marks.kinds[row, index] > CLEAN_ROW
            if (count, slips) != last:  # Neighbours are mostly alike.
                last = count, slips
                each = log_pattern(*last, *new, size) - log_pattern(*last, *old, size)
            gain += each
    return gain


@step
def draw_faults(
    logs: View, parts: tuple[tuple[Marks, Blocks], ...], used: int, rng: np.random.Generator
) -> None:
    """Move the fault rate, or both it and the sparing so that as many rows slip, given some parts' marks."""
    old = lane(logs[FAULT], 0), lane(logs[SPARING], 0)
    factor, gain = math.exp(rng.standard_normal() * (SHORT_STEP if rng.random() < 0.5 else LONG_STEP)), 0.0
    new = old[0] * factor, old[1] * (factor if rng.random() < 0.5 else 1.0)
    if FAULT_RATES[0] < new[0] < FAULT_RATES[1] and SPARINGS[0] < new[1] < SPARINGS[1]:
        for part in range(used):
            gain += _log_fault_gain(*parts[part], old, new)
        if gain > math.log(rng.random()):
            logs[FAULT], logs[SPARING] = new
