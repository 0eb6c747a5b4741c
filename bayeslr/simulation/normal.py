"""The two-level normal likelihood at given parameters, with its first two derivatives.

Derivatives are taken in the mean, then the lower triangle of B, then that of W.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from bayeslr.data.summary import Summary
from bayeslr.types import Array, Indices


class _Term(NamedTuple):
    """Normal `vectors` of covariance `shares @ (B, W)`, of which `weight` bear on the mean."""

    shares: Array
    vectors: float
    weight: float
    gap: Array
    scatter: Array
    precision: Array
    log_determinant: float


class Normal(NamedTuple):
    """A population of sources. With `between` zero, it is one source."""

    mean: Array
    between: Array
    within: Array

    @classmethod
    def one_source(cls, mean: Array, within: Array) -> Normal:
        return cls(mean, np.zeros_like(within), within)

    def gain(self, rows: float) -> Array:
        """Give the matrix that turns the offset of a mean of some rows into that expected of its source."""
        return np.asarray(np.linalg.solve(self.between + self.within / rows, self.between).T, float)

    def given(self, item: Summary) -> Normal:
        """Describe the source of an item, as a population of the sources that it might be."""
        gain = self.gain(item.n_rows)
        return Normal(
            self.mean + gain @ (item.mean - self.mean), gain @ self.within / item.n_rows, self.within
        )

    def _terms(self, data: Summary) -> Iterator[_Term]:
        groups = zip(1 / data.replicates, data.sources, data.means, data.scatters, strict=True)
        for between, within, count, mean, scatter in [
            (0.0, 1.0, data.within_df, self.mean, data.within_scatter),
            *((1.0, *group) for group in groups),
        ]:
            factor = np.linalg.cholesky(between * self.between + within * self.within)
            whiten, gap, weight = np.linalg.inv(factor), mean - self.mean, between * count
            scatter = scatter + weight * np.outer(gap, gap)
            log_determinant = 2 * np.log(factor.diagonal()).sum()
            yield _Term(
                np.array([between, within]), count, weight, gap, scatter, whiten.T @ whiten, log_determinant
            )

    def log_likelihood(self, data: Summary) -> float:
        """Give the log density of the rows, less the powers of 2 pi."""
        deviance = len(self.mean) * data.sources @ np.log(data.replicates)
        for term in self._terms(data):
            deviance += term.vectors * term.log_determinant + np.vdot(term.precision, term.scatter)
        return -float(deviance) / 2

    def score(self, data: Summary) -> Array:
        """Give the gradient of the log likelihood."""
        rows, columns, copies = _triangle(len(self.mean))
        in_mean, in_covariances = np.zeros(len(self.mean)), np.zeros((2, len(rows)))
        for term in self._terms(data):
            slope = term.precision @ term.scatter @ term.precision - term.vectors * term.precision
            in_mean += term.weight * term.precision @ term.gap
            in_covariances += np.outer(term.shares, slope[rows, columns] * copies / 2)
        return np.concatenate([in_mean, *in_covariances])

    def information(self, data: Summary, *, expected: bool = False) -> Array:
        """Give the observed information, which is minus the Hessian, or else Fisher's."""
        size = len(self.mean)
        rows, columns, copies = _triangle(size)
        means, mixed = np.zeros((size, size)), np.zeros((size, 2, len(rows)))
        covariances = np.zeros((2, len(rows), 2, len(rows)))
        for term in self._terms(data):
            precision = term.precision
            curvature = term.vectors / 2 * precision
            means += term.weight * precision
            if not expected:
                curvature = precision @ term.scatter @ precision - curvature
                pull = term.weight * precision @ term.gap
                across = precision[:, rows] * pull[columns] + precision[:, columns] * pull[rows]
                mixed += term.shares[:, None] * (across * copies / 2)[:, None]
            block = sum(
                first[rows][:, one] * second[columns][:, other]
                for first, second in ((precision, curvature), (curvature, precision))
                for one, other in ((rows, columns), (columns, rows))
            ) * np.outer(copies / 2, copies / 2)
            covariances += np.outer(term.shares, term.shares)[:, None, :, None] * block[:, None]
        corner = mixed.reshape(size, -1)
        return np.block([[means, corner], [corner.T, covariances.reshape(2 * len(rows), -1)]])

    def moved(self, step: Array) -> Normal:
        """Add a vector that is laid out as the score is."""
        size = len(self.mean)
        rows, columns, _ = _triangle(size)
        change = np.zeros((2, size, size))
        change[:, rows, columns] = change[:, columns, rows] = step[size:].reshape(2, -1)
        return Normal(self.mean + step[:size], self.between + change[0], self.within + change[1])


@cache
def _triangle(size: int) -> tuple[Indices, Indices, Array]:
    """List a lower triangle's entries, and how often each stands in the symmetric matrix."""
    rows, columns = np.tril_indices(size)
    return rows, columns, np.where(rows == columns, 1.0, 2.0)


def root(covariance: Array) -> Array:
    """Give `R` with `R @ R.T` equal to a covariance that may be singular. Its last column is the largest."""
    sds = np.sqrt(covariance.diagonal().clip(0))
    safe = np.where(sds > 0, sds, 1)
    values, vectors = np.linalg.eigh(covariance / safe / safe[:, None])
    # The signs of eigenvectors are otherwise the linear algebra library's choice.
    signs = np.sign(vectors[np.abs(vectors).round(9).argmax(axis=0), np.arange(len(sds))])
    return sds[:, None] * vectors * signs * np.sqrt(values.clip(0))
