"""A normal approximation to a density, as the affine map that makes it standard."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from bayeslr.types import Array

MOST_DENSE = 150


def matched_root(offsets: Array, gradients: Array, shrinkage: float) -> Array:
    """Give a root of the covariance that best links centred points to their gradients, for stacks of both.

    It solves `C @ cov(gradients) @ C = cov(offsets)`. For a normal density that is exact, wherever the
    points lie. `shrinkage` pulls it towards a diagonal matrix.
    """
    scales = _matched_scales(offsets, gradients)[..., None, :]
    ridge = shrinkage * np.eye(offsets.shape[-1])
    unit = ((offsets / scales) ** 2).mean(axis=(-2, -1), keepdims=True) * offsets.shape[-2] + 1e-300
    spread, steepness = (rows.mT @ rows / unit + ridge for rows in (offsets / scales, gradients * scales))
    root = np.linalg.cholesky(spread)
    values, vectors = np.linalg.eigh(root.mT @ steepness @ root)
    return scales.mT * (root @ (vectors * np.maximum(values, shrinkage**2)[..., None, :] ** -0.25))


def _matched_scales(offsets: Array, gradients: Array) -> Array:
    spread, steepness = (offsets**2).mean(axis=-2), (gradients**2).mean(axis=-2)
    # A chain that has not moved needs a smaller scale, and one on an even slope a larger one.
    ratios = np.where(spread > 0, spread / np.maximum(steepness, 1e-8 * spread + 1e-300), 1e-4)
    return np.maximum(ratios, 1e-24) ** 0.25


@dataclass(frozen=True, eq=False)
class Frame:
    """Points are `centre + root @ z`. The root is lower triangular, or diagonal and sparse when large."""

    centre: Array
    root: Any
    inverse: Any

    @classmethod
    def diagonal(cls, centre: Array, scales: Array) -> Frame:
        build = np.diag if len(centre) <= MOST_DENSE else sparse.diags_array
        return cls(centre, build(scales), build(1 / scales))

    @property
    def log_volume(self) -> float:
        return float(np.log(self.root.diagonal()).sum())

    def standard(self, points: Array) -> Array:
        return (self.inverse @ (points - self.centre).T).T

    def points(self, standard: Array) -> Array:
        return self.centre + (self.root @ standard.T).T

    def refitted(self, points: Array, gradients: Array) -> Frame:
        """Fit rows of draws and their gradients, leaning on this frame where they are few."""
        (count, size), centre = points.shape, points.mean(axis=0)
        offsets = (self.inverse @ (points - centre).T).T
        slopes = (self.root.T @ (gradients - gradients.mean(axis=0)).T).T
        if size > MOST_DENSE:
            return Frame.diagonal(centre, self.root.diagonal() * _matched_scales(offsets, slopes))
        try:
            change = matched_root(offsets, slopes, (size / count) ** 2 / 4)
            upper = np.linalg.qr((self.root @ change).T).R
            root = upper.T * np.sign(upper.diagonal())
            return Frame(centre, root, solve_triangular(root, np.eye(size), lower=True))
        except np.linalg.LinAlgError, ValueError:
            # Deep in a funnel the scales pass what floats can hold. Such a chain finds no mass.
            return self
