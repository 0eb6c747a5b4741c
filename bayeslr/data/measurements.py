"""Measurements in memory: rows of features, each from a labelled source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bayeslr.data.summary import Summary
from bayeslr.types import Array, Indices

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Transform:
    """What was done to the features as read: ratios to a reference feature first, then log10."""

    log10: bool = False
    ratio_to: str | None = None

    def __str__(self) -> str:
        values = f"ratios to {self.ratio_to}" if self.ratio_to else "the values as given"
        return f"log10 of {values}" if self.log10 else values


@dataclass(frozen=True)
class Origin:
    """Where data came from: a name for messages, a checksum, and how the rows were prepared."""

    name: str = "data"
    sha256: str | None = None
    transform: Transform = Transform()
    fragment: str | None = None


@dataclass(frozen=True, eq=False)
class Measurements:
    """Checked rows of finite features.

    Attributes
    ----------
    values : ndarray, shape (rows, features)
    codes : ndarray, shape (rows,)
        Each row's source, as a position in `labels`.
    labels, features : tuple of str
    origin : Origin
    warnings : tuple of str
        What the reader noticed. Results pass these on.
    """

    values: Array
    codes: Indices
    labels: tuple[str, ...]
    features: tuple[str, ...]
    origin: Origin = Origin()
    warnings: tuple[str, ...] = ()

    @classmethod
    def from_rows(
        cls, values: ArrayLike, sources: ArrayLike | None = None, features: Sequence[str] | None = None
    ) -> Measurements:
        """Wrap rows that need no checking, such as simulated ones. With no `sources` they are one item."""
        rows = np.array(values, dtype=float)
        names = tuple(features or (f"x{index + 1}" for index in range(rows.shape[1])))
        if sources is None:
            return cls(rows, np.zeros(len(rows), np.intp), ("item",), names)
        labels, codes = np.unique(np.asarray(sources), return_inverse=True)
        return cls(rows, codes, tuple(map(str, labels.tolist())), names)

    @cached_property
    def counts(self) -> Indices:
        """Each source's number of rows."""
        return np.bincount(self.codes, minlength=len(self.labels))

    @cached_property
    def means(self) -> Array:
        """Each source's mean, with shape (sources, features)."""
        sums = [np.bincount(self.codes, column, len(self.labels)) for column in self.values.T]
        return np.column_stack(sums) / self.counts[:, None]

    @property
    def residuals(self) -> Array:
        """Each row less its source's mean."""
        fitted = self.means[self.codes]
        return np.subtract(self.values, fitted, out=fitted)

    @cached_property
    def scatters(self) -> Array:
        """Each source's own scatter, with shape (sources, features, features)."""
        residuals = self.residuals
        scatters = np.zeros((len(self.labels), len(self.features), len(self.features)))
        for row, column in zip(*np.tril_indices(len(self.features)), strict=True):
            products = residuals[:, row] * residuals[:, column]
            scatters[:, row, column] = scatters[:, column, row] = np.bincount(self.codes, products)
        return scatters

    @cached_property
    def summary(self) -> Summary:
        """The sufficient statistics."""
        replicates, sources = np.unique(self.counts, return_counts=True)
        groups = np.split(self.means[np.argsort(self.counts, kind="stable")], np.cumsum(sources)[:-1])
        means = np.array([group.mean(axis=0) for group in groups])
        offsets = (group - mean for group, mean in zip(groups, means, strict=True))
        scatters = np.array([offset.T @ offset for offset in offsets])
        within = np.zeros_like(scatters[0])
        for start in range(0, len(self.values), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            residuals = self.values[rows] - self.means[self.codes[rows]]
            within += residuals.T @ residuals
        return Summary(replicates.astype(float), sources.astype(float), means, scatters, within)

    def take_rows(self, rows: ArrayLike) -> Measurements:
        """Keep some rows, by position or mask. Sources left with none are dropped."""
        kept, codes = np.unique(self.codes[np.asarray(rows)], return_inverse=True)
        labels = tuple(self.labels[code] for code in kept)
        return replace(self, values=self.values[np.asarray(rows)], codes=codes, labels=labels)

    def take_sources(self, sources: ArrayLike) -> Measurements:
        """Keep some sources, by position or mask, in their present order."""
        wanted = np.zeros(len(self.labels), bool)
        wanted[np.asarray(sources)] = True
        return self.take_rows(wanted[self.codes])


@dataclass(frozen=True, eq=False)
class Case:
    """A background and two items of one source each, with the same features in the same order."""

    background: Measurements
    control: Measurements
    recovered: Measurements

    @property
    def warnings(self) -> tuple[str, ...]:
        parts = (self.background, self.control, self.recovered)
        return tuple(dict.fromkeys(warning for part in parts for warning in part.warnings))
