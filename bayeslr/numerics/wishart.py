"""Inverse-Wishart draws with a scale of their own each, which SciPy cannot batch."""

import math

import numpy as np

from bayeslr.numerics import lanes
from bayeslr.numerics.compiling import kernel, step
from bayeslr.numerics.lane_math import lane
from bayeslr.numerics.lanes import WIDTH, Lanes, View, set_lane, view
from bayeslr.numerics.matrices import cholesky, from_factor
from bayeslr.numerics.noise import fill_normal
from bayeslr.types import Array


@step
def draw_factor(df: Lanes, factor: View, bartlett: View, used: int, rng: np.random.Generator) -> None:
    """Replace the Cholesky factor of a scale by that of a draw, in the first `used` lanes."""
    size = len(factor)
    for i in range(size):
        bartlett[i, i] = 1.0
        fill_normal(bartlett[i], i, used, rng)
        for index in range(used):
            set_lane(bartlett[i], i, index, math.sqrt(rng.chisquare(lane(df, index) - size + 1 + i)))
    for j in range(size - 1, -1, -1):
        reciprocal = 1.0 / bartlett[j, j]
        for i in range(j, size):
            total = factor[i, j]
            for k in range(j + 1, i + 1):
                total -= factor[i, k] * bartlett[k, j]
            factor[i, j] = total * reciprocal


@kernel
def _draw(df: Array, scales: Array, scratch: Array, rng: np.random.Generator) -> None:
    factor, bartlett = view(scratch)[0], view(scratch)[1]
    for block in range(len(scales)):
        cholesky(view(scales)[block], factor, 1e-15)
        draw_factor(view(df)[0], factor, bartlett, WIDTH, rng)
        from_factor(factor, view(scales)[block])


def inverse_wishart(df: float | Array, scales: Array, rng: np.random.Generator) -> Array:
    """Draw once for each of a stack of scales, in SciPy's convention."""
    packed = lanes.pack(scales)
    _draw(lanes.spread(np.array([df])), packed, lanes.zeros(2, *scales.shape[1:]), rng)
    return lanes.unpack(packed, len(scales))
