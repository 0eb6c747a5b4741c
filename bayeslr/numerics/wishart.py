"""Inverse-Wishart draws with a scale of their own each, which SciPy cannot batch."""

import numpy as np

from bayeslr.numerics import lanes
from bayeslr.numerics.compiling import kernel
from bayeslr.numerics.lanes import view
from bayeslr.numerics.matrices import cholesky, from_factor
from bayeslr.numerics.noise import normal_lanes
from bayeslr.types import Array


@kernel
def _divide(scales: Array, bartletts: Array, scratch: Array) -> None:
    """Replace each scale L L' by (L inv(K)) (L inv(K))'."""
    factor = view(scratch)
    for block in range(len(scales)):
        bartlett = view(bartletts)[block]
        cholesky(view(scales)[block], factor, 1e-15)
        for i in range(len(factor)):
            for j in range(i, -1, -1):
                total = factor[i, j]
                for k in range(j + 1, i + 1):
                    total -= factor[i, k] * bartlett[k, j]
                factor[i, j] = total / bartlett[j, j]
        from_factor(factor, view(scales)[block])


def inverse_wishart(df: float | Array, scales: Array, rng: np.random.Generator) -> Array:
    """Draw once for each of a stack of scales, in SciPy's convention."""
    packed = lanes.pack(scales)
    blocks, size = packed.shape[:2]
    bartletts = np.zeros_like(packed)
    rows, columns = np.tril_indices(size, -1)
    bartletts[:, rows, columns] = normal_lanes(rng, blocks, len(rows))
    for index in range(size):
        bartletts[:, index, index] = np.sqrt(rng.chisquare(df - size + 1 + index, (blocks, lanes.WIDTH)))
    _divide(packed, bartletts, lanes.zeros(size, size))
    return lanes.unpack(packed, len(scales))
