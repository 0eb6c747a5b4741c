"""Faults: how likely it is that one feature of an item has slipped in some rows.

An item has a fault at the fault rate, in any one feature. Each of its rows then slips with a chance that is
Beta(1, sparing), so that a fault spares `sparing` rows on average for each one that it spoils.
"""

import math

from bayeslr.numerics.compiling import kernel, step
from bayeslr.numerics.lane_math import log
from bayeslr.numerics.lanes import Lanes, choose

# Both are log-uniform a priori.
FAULT_RATES, SPARINGS = (1e-3, 0.5), (1.0, 50.0)


@kernel
def log_pattern(count: float, slips: float, rate: float, sparing: float, size: int) -> float:
    """Give the log probability that just some given rows have slipped, in a given feature if any have."""
    if not slips:
        return math.log1p(-rate * count / (count + sparing))
    spared = math.lgamma(count - slips + sparing) - math.lgamma(count + 1 + sparing)
    return math.log(rate * sparing / size) + math.lgamma(slips + 1) + spared


@step
def log_next_row(count: Lanes, slips: Lanes, rate: Lanes, sparing: Lanes, size: int) -> tuple[Lanes, Lanes]:
    """Give the log probabilities that one more row is clean, and that it slips in a feature where it can."""
    first = rate * sparing / ((sparing + count * (1 - rate)) * (count + 1 + sparing))
    chance = choose(slips, (slips + 1) / (count + 1 + sparing), first)
    return log(1 - chance), log(choose(slips, chance, chance / size))
