"""Generous guesses at parts of a density, by which to skip negligible terms. The lanes are classes."""

import math

import numpy as np

from bayeslr.models.robust.means import mean_terms, slip_terms
from bayeslr.models.robust.population import CLASS, DETERMINANT
from bayeslr.models.robust.scales import LOG_SPREADS, OFFSETS, SPREAD, SPREADS
from bayeslr.models.robust.summaries import COUNT, FAULTY, MEAN, SCATTER, STIFFNESS
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import lane, larger, largest, log
from bayeslr.numerics.lanes import WIDTH, Lanes, View, filled, get_lane

# In natural logs: what other scales may add to the room that a fault's repairs have, and how much worse
# than the best a class may suit an item and still be worth a look.
ROOM_MARGIN, CLASS_DEPTH = 2.5, 8.0
_HALF_PRECISIONS = 0.5 / SPREADS


@step
def best_between(first: View, second: View, ratios: View, gap: Lanes) -> Lanes:
    """Guess the log density of the items' mean, whatever the scales.

    For each of a few mixes of B and noise, the variances are stretched to suit the mean.
    """
    size, count, best = len(ratios), lane(first[COUNT] + second[COUNT], 0), filled(-np.inf)
    noise = (first[SCATTER] + second[SCATTER] + 0.05 * size) / (count * count * size) + gap * (0.25 / size)
    share = lane(second[COUNT], 0) / count
    widest = larger(noise, 1.0)
    log_widest = log(widest)
    for fall in (0.0, 4.0, 8.0, 12.0, 30.0):
        reach = widest * math.exp(-fall)
        distance, log_determinant = mean_terms(first, second, share, ratios, None, reach, noise)
        stretch = log(larger(distance * (1 / size), 0.02))
        unlikely = 0.7 * larger(stretch + log_widest - fall, 0.0)
        best = larger(-0.5 * (log_determinant + size * (stretch + 1)) - unlikely, best)
    return best


@step
def best_spread(logs: View, df: float, scatter: Lanes) -> Lanes:
    """Give the largest term of the sum over s."""
    best = filled(-np.inf)
    for spread in range(WIDTH):
        constant = get_lane(logs, SPREAD, spread) - 0.5 * df * LOG_SPREADS[spread]
        best = larger(constant - scatter * _HALF_PRECISIONS[spread], best)
    return best


@step
def _repair(first: View, second: View, ratios: View, offset: float, out: View) -> Lanes:
    """Give both summaries with their best repairs when s = t = 1, and the log of the room for repairs."""
    a, b, c, first_move, second_move = slip_terms(first, second, ratios, None, offset, 1.0, filled(1.0))
    size, first_move = len(ratios), first_move - b * second_move
    for entry in range(MEAN):
        out[0, entry], out[1, entry] = first[entry], second[entry]
    for axis in range(MEAN, MEAN + size):
        out[0, axis] = first[axis] + first_move * first[axis + size]
        out[1, axis] = second[axis] + second_move * second[axis + size]
    return ROOM_MARGIN * (first[FAULTY] + second[FAULTY]) - 0.5 * log(a * c)


@step
def best_with_repairs(first: View, second: View, ratios: View, gap: Lanes, scratch: View) -> Lanes:
    """Guess `means.log_between`, whatever the scales. `scratch` has room for two summaries."""
    if not lane(first[FAULTY] + second[FAULTY], 0):
        return best_between(first, second, ratios, gap)
    best = filled(-np.inf)
    # Another item fixes where a repair goes. Without one, that depends on whether B or an offset explains it.
    for turn in range(1 if lane(first[COUNT] * second[COUNT], 0) else 2):
        room = _repair(first, second, ratios, turn * OFFSETS[-1], scratch)
        best = larger(best_between(scratch[0], scratch[1], ratios, gap) + room, best)
    return best


@step
def least_gap(first: View, second: View, size: int) -> Lanes:
    """Give the squared distance between two items' means after the best repairs, with what those cost."""
    gap, along_first, along_second, cosine = filled(0.0), filled(0.0), filled(0.0), filled(0.0)
    for axis in range(MEAN, MEAN + size):
        difference = first[axis] - second[axis]
        gap += difference * difference
        along_first += difference * first[axis + size]
        along_second += difference * second[axis + size]
        cosine += first[axis + size] * second[axis + size]
    spread = 1 / lane(first[COUNT], 0) + 1 / lane(second[COUNT], 0)
    first_give = 1 / (1 + lane(first[STIFFNESS], 0) * spread)
    along_second -= cosine * along_first * first_give
    second_stiffness = 1 + 1e-9 + lane(second[STIFFNESS], 0) * spread - cosine * cosine * first_give
    return gap - along_first * along_first * first_give - along_second * along_second / second_stiffness


@step
def suited_classes(summary: View, ratios: View, logs: View, between: Lanes) -> Lanes:
    """Mark the classes to which an item might belong, given `best_between` for it alone."""
    count = lane(summary[COUNT], 0)
    fit = logs[CLASS] + count * logs[DETERMINANT] + between
    fit += best_spread(logs, (count - 1) * len(ratios), summary[SCATTER])
    return fit > largest(fit) - CLASS_DEPTH


@step
def usual_gap(first: View, second: View, size: int) -> Lanes:
    """Give about the squared distance that two items of one source would have."""
    one, other = lane(first[COUNT], 0), lane(second[COUNT], 0)
    return (first[SCATTER] + second[SCATTER] + 0.3 * size) * ((1 / one + 1 / other) / (one + other - 1))
