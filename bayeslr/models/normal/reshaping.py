"""A map between two posteriors that matches their shapes as well as their modes.

With few sources for the features, a far item changes how well B and W are known, not only where they
lie. An affine map of their Bartlett entries, fitted to draws, takes up most of that change.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayeslr.numerics import lanes
from bayeslr.numerics.compiling import kernel
from bayeslr.numerics.lane_math import exp, log
from bayeslr.numerics.lanes import view
from bayeslr.numerics.matching import Matching
from bayeslr.numerics.matrices import cholesky, from_factor, invert_lower, sandwich
from bayeslr.types import Array


@kernel
def _convert(covariances: Array, maps: Array, entries: Array, scratch: Array, to_entries: bool) -> None:
    """Go from B and W, moved by the maps, to the entries of their K as in `hamiltonian`, or back."""
    factor, row = view(scratch)[0], view(scratch)[1, 0]
    for draw in range(len(covariances)):
        for level in range(2):
            matrix, packed = view(covariances)[draw, level], view(entries)[draw, level]
            if to_entries:
                sandwich(view(maps)[level], matrix, factor, row)
                cholesky(factor, factor, 0.0)
                invert_lower(factor)
            entry = 0
            for i in range(len(factor)):
                for j in range(i + 1):
                    if to_entries:
                        packed[entry] = log(factor[i, j]) if i == j else factor[i, j]
                    else:
                        factor[i, j] = exp(packed[entry]) if i == j else packed[entry]
                    entry += 1
            if not to_entries:
                invert_lower(factor)
                from_factor(factor, matrix)


def _to_rows(covariances: Array, maps: Array) -> Array:
    length, _, size, _, width = covariances.shape
    entries = lanes.zeros(length, 2, size * (size + 1) // 2)
    _convert(covariances, lanes.spread(maps), entries, lanes.zeros(2, size, size), True)
    return lanes.unpack(entries, length * width).reshape(length * width, -1)


@dataclass(frozen=True, eq=False)
class Reshaping:
    """Moves draws by the maps `before`, and then matches their entries. `after` leads on from there."""

    before: Array
    matching: Matching
    after: Array

    @classmethod
    def both_ways(
        cls, first: Iterable[Array], second: Iterable[Array], first_maps: Array, second_maps: Array
    ) -> tuple[Reshaping, Reshaping]:
        """Fit a map and its inverse to batches of draws, given maps that take each mode to the identity."""
        matching = Matching.between(
            (_to_rows(draws, first_maps) for draws in first),
            (_to_rows(draws, second_maps) for draws in second),
        )
        forward = cls(first_maps, matching, np.linalg.inv(second_maps).astype(float))
        return forward, cls(second_maps, matching.inverse, np.linalg.inv(first_maps).astype(float))

    def __call__(self, covariances: Array) -> tuple[Array, Array]:
        """Give the new draws, still to be moved by `after`, and the log Jacobian at each."""
        size, rows = covariances.shape[2], _to_rows(covariances, self.before)
        matched, reshaped = self.matching(rows), lanes.zeros(*covariances.shape[:-1])
        entries = lanes.pack(matched.reshape(len(rows), 2, -1))
        _convert(reshaped, lanes.spread(self.before), entries, lanes.zeros(2, size, size), False)
        measure = np.tile(np.diag(np.arange(size) + 1.0 - size)[np.tril_indices(size)], 2)
        log_jacobian = (matched - rows) @ measure + self.matching.log_jacobian
        return reshaped, log_jacobian.reshape(len(covariances), -1)
