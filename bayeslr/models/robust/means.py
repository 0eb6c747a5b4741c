"""The density of the mean of a source's items, with the source's own mean and any slips integrated out.

The lanes are classes where `group` is None, and otherwise values of a scale within that class.
"""

from bayeslr.models.robust.summaries import COUNT, FAULTY, MEAN, STIFFNESS
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import lane, lane_or_all, larger, log
from bayeslr.numerics.lanes import Lanes, View, filled

# Variances are multiplied together in runs of this length, short enough not to overflow.
RUN = 12


@step
def item_weight(count: Lanes, offset: Lanes) -> Lanes:
    """Give the precision of an item's mean about its source's mean, in units of 1 / (s W)."""
    return count / (1 + offset * count)


@step
def mean_terms(
    first: View, second: View, share: float, ratios: View, group: int | None, reach: Lanes, noise: Lanes
) -> tuple[Lanes, Lanes]:
    """Give the squared distance and log determinant of a mean whose variances are `reach * ratios + noise`.

    The mean lies `share` of the way from the first summary's to the second's.
    """
    distance, log_determinant = filled(0.0), filled(0.0)
    for start in range(0, len(ratios), RUN):
        numerator, product = filled(0.0), filled(1.0)
        for axis in range(start, min(start + RUN, len(ratios))):
            x, y = lane_or_all(first[MEAN + axis], group), lane_or_all(second[MEAN + axis], group)
            mean, variance = x * (1 - share) + y * share, reach * lane_or_all(ratios[axis], group) + noise
            numerator = numerator * variance + mean * mean * product
            product *= variance
        distance += numerator / product
        log_determinant += log(product)
    return distance, log_determinant


@step
def slip_terms(
    first: View, second: View, ratios: View, group: int | None, offset: float, spread: float, reach: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """Give the normal density of how far the repairs move each item's mean.

    The second item's move has the precision `c`. Given that move, the first's has the precision `a`, and its
    mean falls by `b` times that move. Gives `a`, `b` and `c`, and the two means before that fall.
    """
    size = len(ratios)
    one, other = item_weight(lane(first[COUNT], 0), offset), item_weight(lane(second[COUNT], 0), offset)
    share, noise = other / (one + other), spread / (one + other)
    uu = uv = vv = u_mean = v_mean = filled(0.0)
    cosine = u_gap = v_gap = 0 * lane_or_all(first[COUNT], group)
    for axis in range(size):
        x, y = lane_or_all(first[MEAN + axis], group), lane_or_all(second[MEAN + axis], group)
        u, v = lane_or_all(first[MEAN + size + axis], group), lane_or_all(second[MEAN + size + axis], group)
        mean, precision = x * (1 - share) + y * share, 1 / (reach * lane_or_all(ratios[axis], group) + noise)
        uu, uv, vv = uu + u * u * precision, uv + u * v * precision, vv + v * v * precision
        u_mean, v_mean = u_mean + u * mean * precision, v_mean + v * mean * precision
        cosine, u_gap, v_gap = cosine + u * v, u_gap + u * (x - y), v_gap + v * (x - y)
    # An item with no fault gets a move of precision 1 that changes nothing.
    gap_weight, faulty = one * share / spread, (lane(first[FAULTY], 0), lane(second[FAULTY], 0))
    a = (1 - share) ** 2 * uu + (lane(first[STIFFNESS], 0) / spread + (gap_weight if faulty[0] else 1.0))
    c = share**2 * vv + (lane(second[STIFFNESS], 0) / spread + (gap_weight if faulty[1] else 1.0))
    cross, variance = share * (1 - share) * uv - gap_weight * cosine, 1 / a
    first_move = ((share - 1) * u_mean - gap_weight * u_gap) * variance
    c = larger(c - cross * cross * variance, 1e-15 * c)
    return a, cross * variance, c, first_move, (gap_weight * v_gap - share * v_mean - cross * first_move) / c


@step
def log_between(
    first: View, second: View, ratios: View, group: int, offset: float, spread: float, reach: Lanes
) -> Lanes:
    """Give the log density of the items' weighted mean, and what integrating over the repairs adds."""
    one, other = item_weight(lane(first[COUNT], 0), offset), item_weight(lane(second[COUNT], 0), offset)
    share, noise = other / (one + other), filled(spread / (one + other))
    distance, log_determinant = mean_terms(first, second, share, ratios, group, reach, noise)
    if lane(first[FAULTY] + second[FAULTY], 0):
        a, _, c, first_move, second_move = slip_terms(first, second, ratios, group, offset, spread, reach)
        distance -= a * first_move * first_move + c * second_move * second_move
        log_determinant += log(a * c)
    return -0.5 * (distance + log_determinant)
