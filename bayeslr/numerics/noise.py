"""Standard normal draws: NumPy's own stream, which Numba fills three times as fast."""

import numpy as np

from bayeslr.numerics import lanes
from bayeslr.numerics.compiling import kernel
from bayeslr.types import Array


@kernel
def _fill(rng: np.random.Generator, out: Array) -> None:
    for index in range(len(out)):
        out[index] = rng.standard_normal()


def normal_lanes(rng: np.random.Generator, *shape: int) -> Array:
    out = lanes.zeros(*shape)
    _fill(rng, out.reshape(-1))
    return out
