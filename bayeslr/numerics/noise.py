"""Random numbers for lanes: NumPy's own stream, which Numba draws faster."""

import numpy as np

from bayeslr.numerics import lanes
from bayeslr.numerics.compiling import kernel, step
from bayeslr.numerics.lane_math import exp, larger
from bayeslr.numerics.lanes import WIDTH, Lanes, View, filled, set_lane
from bayeslr.types import Array


@kernel
def _fill(rng: np.random.Generator, out: Array) -> None:
    for index in range(len(out)):
        out[index] = rng.standard_normal()


def normal_lanes(rng: np.random.Generator, *shape: int) -> Array:
    out = lanes.zeros(*shape)
    _fill(rng, out.reshape(-1))
    return out


@step
def fill_normal(out: View, length: int, used: int, rng: np.random.Generator) -> None:
    """Draw the first `used` lanes of the first `length` entries. The other lanes become zero."""
    for entry in range(length):
        out[entry] = 0.0
        for index in range(used):
            set_lane(out, entry, index, rng.standard_normal())


@step
def uniform(scratch: View, rng: np.random.Generator) -> Lanes:
    for index in range(WIDTH):
        set_lane(scratch, 0, index, rng.random())
    return scratch[0]


@step
def pick_in_lanes(scores: View, count: int, scratch: View, rng: np.random.Generator) -> Lanes:
    """Draw in each lane a place among the first `count` log weights, which are overwritten."""
    peak, total, place = scores[0], filled(0.0), filled(0.0)
    for index in range(1, count):
        peak = larger(scores[index], peak)
    for index in range(count):
        total += exp(scores[index] - peak)
        scores[index] = total
    total *= uniform(scratch, rng)
    for index in range(count - 1):
        place += scores[index] < total
    return place
