"""An affine map that carries one cloud of draws onto another."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayeslr.types import Array


def moments(batches: Iterable[Array]) -> tuple[int, Array, Array]:
    """Give the number, mean and covariance of rows that are centred near zero and come in batches."""
    count, total, squares = 0, np.zeros(()), np.zeros(())
    for rows in batches:
        count, total, squares = count + len(rows), total + rows.sum(axis=0), squares + rows.T @ rows
    mean = total / count
    return count, mean, squares / count - np.outer(mean, mean)


@dataclass(frozen=True, eq=False)
class Matching:
    """Moves the mean from `start` to `end`, and multiplies the coordinates along some axes by `factors`."""

    start: Array
    end: Array
    coordinates: Array
    axes: Array
    factors: Array

    @classmethod
    def between(cls, first: Iterable[Array], second: Iterable[Array]) -> Matching:
        """Match the means, and the variances along each axis where they differ by more than noise."""
        (count, start, here), (_, end, there) = moments(first), moments(second)
        root = np.linalg.cholesky(here)
        whiten = np.linalg.inv(root)
        ratios, rotation = np.linalg.eigh(whiten @ there @ whiten.T)
        # Sample covariances of equal distributions give log ratios out to this edge (Wachter).
        clear = np.abs(np.log(ratios)) > 2.2 * np.sqrt(2 * len(start) / count)
        rotation = rotation[:, clear]
        return cls(start, end, whiten.T @ rotation, (root @ rotation).T, np.sqrt(ratios[clear]))

    @property
    def inverse(self) -> Matching:
        return Matching(self.end, self.start, self.coordinates, self.axes, 1 / self.factors)

    @property
    def log_jacobian(self) -> float:
        return float(np.log(self.factors).sum())

    def __call__(self, rows: Array) -> Array:
        offsets = rows - self.start
        return self.end + offsets + (offsets @ self.coordinates * (self.factors - 1)) @ self.axes
