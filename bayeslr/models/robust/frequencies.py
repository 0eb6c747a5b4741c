"""The part of a Gibbs sweep that draws how often each label, and a wild row, occurs."""

from __future__ import annotations

import math

import numpy as np

from bayeslr.models.robust import scales
from bayeslr.models.robust.population import CLASS, CLEAN, FAULT, WILD
from bayeslr.models.robust.scales import FAULT_RATES, IMPOSSIBLE, OFFSET, REACH, SPREAD, WIDTHS, WILD_RATES
from bayeslr.models.robust.state import FAULT_RATE, TAIL_WIDTH, UNEVENNESS, WILD_RATE, State
from bayeslr.models.robust.tally import FAULTS, ITEMS, ROWS
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import lane, log, total
from bayeslr.numerics.lanes import View, choose, set_lane, view
from bayeslr.types import Array

CONCENTRATION = 3.0

_BY_WIDTH = scales.log_probabilities(WIDTHS, WIDTHS)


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
def _draw_rate(rates: Array, hits: float, tries: float, scores: Array, rng: np.random.Generator) -> float:
    for place in range(len(rates)):
        scores[place] = hits * math.log(rates[place]) + (tries - hits) * math.log1p(-rates[place])
    return rates[pick(scores[: len(rates)], rng)]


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
    rate = state.shared[WILD_RATE] = _draw_rate(WILD_RATES, rows - clean, rows, scores, rng)
    logs[CLEAN], logs[WILD] = math.log1p(-rate), math.log(rate)
    rate = _draw_rate(FAULT_RATES, total(counts[FAULTS]), total(counts[ITEMS]), scores, rng)
    state.shared[FAULT_RATE], logs[FAULT] = rate, rate
