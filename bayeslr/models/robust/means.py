"""The density of the mean of a source's items, with the source's own mean and any slips integrated out.

The lanes are classes where `group` is negative, and otherwise values of a scale within that class.
"""

from __future__ import annotations

from bayeslr.models.robust.summaries import COUNT, FAULTY, MEAN, STIFFNESS
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import lane, larger, log
from bayeslr.numerics.lanes import Lanes, View, filled, sqrt

# Variances are multiplied together in runs of this length, short enough not to overflow.
RUN = 12


@step
def item_weight(count: Lanes, offset: Lanes) -> Lanes:
    """Give the precision of an item's mean about its source's mean, in units of 1 / (s W)."""
    return count / (1 + offset * count)


@step
def mean_terms(
    first: View, second: View, share: float, ratios: View, group: int, reach: Lanes, noise: Lanes
) -> tuple[Lanes, Lanes]:
    """Give the squared distance and log determinant of a mean whose variances are `reach * ratios + noise`.

    The mean lies `share` of the way from the first summary's to the second's.
    """
    distance, log_determinant = filled(0.0), filled(0.0)
    for start in range(0, len(ratios), RUN):
        numerator, product = filled(0.0), filled(1.0)
        for axis in range(start, min(start + RUN, len(ratios))):
            if group < 0:
                mean = first[MEAN + axis] * (1 - share) + second[MEAN + axis] * share
                square, variance = mean * mean, reach * ratios[axis] + noise
            else:
                one = lane(first[MEAN + axis], group) * (1 - share) + lane(second[MEAN + axis], group) * share
                square, variance = filled(one * one), reach * lane(ratios[axis], group) + noise
            numerator = numerator * variance + square * product
            product *= variance
        distance += numerator / product
        log_determinant += log(product)
    return distance, log_determinant


@step
def _entry(summary: View, index: int, group: int) -> Lanes:
    return summary[index] if group < 0 else filled(lane(summary[index], group))


@step
def slip_terms(
    first: View, second: View, ratios: View, group: int, offset: float, spread: float, reach: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """Give the normal density of how far the repairs move each item's mean.

    That is `a`, `b` and `c` of its precision's factor [[a, 0], [b, c]], and its mean times that factor.
    """
    size = len(ratios)
    one, other = item_weight(lane(first[COUNT], 0), offset), item_weight(lane(second[COUNT], 0), offset)
    share, noise = other / (one + other), spread / (one + other)
    gap_weight = one * share / spread
    a, c = first[STIFFNESS] / spread + (1 - first[FAULTY]), second[STIFFNESS] / spread + (1 - second[FAULTY])
    b, first_pull, second_pull = filled(0.0), filled(0.0), filled(0.0)
    for axis in range(size):
        x, y = _entry(first, MEAN + axis, group), _entry(second, MEAN + axis, group)
        u, v = _entry(first, MEAN + size + axis, group), _entry(second, MEAN + size + axis, group)
        precision = 1 / (reach * _entry(ratios, axis, group) + noise)
        towards_class, towards_other = (x * (1 - share) + y * share) * precision, gap_weight * (x - y)
        a += u * u * (gap_weight + (1 - share) * (1 - share) * precision)
        b += u * v * (share * (1 - share) * precision - gap_weight)
        c += v * v * (gap_weight + share * share * precision)
        first_pull -= u * ((1 - share) * towards_class + towards_other)
        second_pull -= v * (share * towards_class - towards_other)
    a = sqrt(a)
    b, first_pull = b / a, first_pull / a
    c = sqrt(larger(c - b * b, 1e-15 * c))
    return a, b, c, first_pull, (second_pull - b * first_pull) / c


@step
def log_between(
    first: View, second: View, ratios: View, group: int, offset: float, spread: float, reach: Lanes
) -> Lanes:
    """Give the log density of the items' weighted mean, and what integrating over the repairs adds."""
    one, other = item_weight(lane(first[COUNT], 0), offset), item_weight(lane(second[COUNT], 0), offset)
    share, noise = other / (one + other), filled(spread / (one + other))
    distance, log_determinant = mean_terms(first, second, share, ratios, group, reach, noise)
    if lane(first[FAULTY] + second[FAULTY], 0):
        a, _, c, first_pull, second_pull = slip_terms(first, second, ratios, group, offset, spread, reach)
        distance -= first_pull * first_pull + second_pull * second_pull
        log_determinant += 2 * log(a * c)
    return -0.5 * (distance + log_determinant)
