"""Axes along which a class's W and B are both diagonal."""

import numpy as np

from bayeslr.numerics import lanes
from bayeslr.numerics.compiling import kernel
from bayeslr.numerics.lanes import filled, view
from bayeslr.numerics.matrices import cholesky, diagonalise, invert_lower, log_determinant, sandwich
from bayeslr.types import Array

LEAST_RATIO = 1e-12


@kernel
def _diagonalise_pairs(pairs: Array, numbers: Array, scratch: Array) -> None:
    """Replace each (W, B) by the axes and their inverse, and fill in the ratios and the log determinant."""
    factor, matrix, rows, row = view(scratch)[0], view(scratch)[1], view(scratch)[2], view(scratch)[3, 0]
    size = len(factor)
    for block in range(len(pairs)):
        pair, out = view(pairs)[block], view(numbers)[block]
        cholesky(pair[0], factor, 1e-15)
        out[size] = -0.5 * log_determinant(factor)
        for i in range(size):
            for j in range(size):
                rows[i, j], pair[0, i, j] = 1.0 if i == j else 0.0, factor[i, j]
        invert_lower(factor)
        sandwich(factor, pair[1], matrix, row)
        diagonalise(matrix, rows)
        for i in range(size):
            out[i] = matrix[i, i]
            for j in range(size):
                inverse = filled(0.0)
                for k in range(j + 1):
                    inverse += pair[0, j, k] * rows[i, k]
                pair[1, j, i] = inverse
        for i in range(size):
            for j in range(size):
                axis = filled(0.0)
                for k in range(j, size):
                    axis += rows[i, k] * factor[k, j]
                pair[0, i, j] = axis


def find_axes(covariances: Array) -> tuple[Array, Array, Array, Array]:
    """Give the axes, their inverse, the ratios and the axes' log determinant for stacks of (W, B)."""
    shape, size = covariances.shape[:-3], covariances.shape[-1]
    count = int(np.prod(shape))
    pairs = lanes.pack(covariances.reshape(count, 2, size, size))
    numbers = lanes.zeros(len(pairs), size + 1)
    _diagonalise_pairs(pairs, numbers, lanes.zeros(4, size, size))
    matrices = lanes.unpack(pairs, count).reshape(covariances.shape)
    numbers = lanes.unpack(numbers, count).reshape(*shape, -1)
    ratios = np.maximum(numbers[..., :size], LEAST_RATIO)
    return matrices[..., 0, :, :], matrices[..., 1, :, :], ratios, numbers[..., size]
