"""Sufficient statistics of the two-level normal model."""

from dataclasses import dataclass

import numpy as np

from bayeslr.types import Array


@dataclass(frozen=True, eq=False)
class Summary:
    """All that the normal likelihood needs of a data set, whatever its number of sources.

    Sources with equal replicate counts form a group. An item is a summary of one source.

    Attributes
    ----------
    replicates, sources : ndarray, shape (groups,)
        Each group's replicates per source, and its number of sources.
    means : ndarray, shape (groups, features)
        The mean of each group's source means.
    scatters : ndarray, shape (groups, features, features)
        The scatter of each group's source means about that mean.
    within_scatter : ndarray, shape (features, features)
        The scatter of all rows about their own sources' means.
    """

    replicates: Array
    sources: Array
    means: Array
    scatters: Array
    within_scatter: Array

    @classmethod
    def of_item(cls, replicates: float, mean: Array, scatter: Array) -> Summary:
        """Summarise one source from its number of rows, their mean and their scatter."""
        no_scatter = np.zeros_like(scatter)[None]
        return cls(np.array([float(replicates)]), np.ones(1), mean[None], no_scatter, scatter)

    @property
    def n_sources(self) -> int:
        return round(self.sources.sum())

    @property
    def n_rows(self) -> int:
        return round(float(self.sources @ self.replicates))

    @property
    def within_df(self) -> int:
        return self.n_rows - self.n_sources

    @property
    def mean(self) -> Array:
        """The unweighted mean of the source means."""
        return self.sources @ self.means / self.sources.sum()

    @property
    def between_scatter(self) -> Array:
        """The unweighted scatter of the source means."""
        offsets = self.means - self.mean
        return self.scatters.sum(axis=0) + (self.sources * offsets.T) @ offsets

    def __add__(self, other: Summary) -> Summary:
        """Summarise the sources of both, kept distinct."""
        replicates, group = np.unique(np.r_[self.replicates, other.replicates], return_inverse=True)
        member = (group == np.arange(len(replicates))[:, None]).astype(float)
        counts, old_means = np.r_[self.sources, other.sources], np.vstack([self.means, other.means])
        sources = member @ counts
        means = (member * counts) @ old_means / sources[:, None]
        offsets = old_means - means[group]
        scatters = np.vstack([self.scatters, other.scatters])
        scatters = scatters + counts[:, None, None] * offsets[:, :, None] * offsets[:, None, :]
        within = self.within_scatter + other.within_scatter
        return Summary(replicates, sources, means, np.tensordot(member, scatters, 1), within)

    def as_one_source(self) -> Summary:
        """Summarise the same rows as replicates of a single source."""
        rows = self.sources * self.replicates
        mean = rows @ self.means / rows.sum()
        offsets = self.means - mean
        between = np.tensordot(self.replicates, self.scatters, 1) + (rows * offsets.T) @ offsets
        return Summary.of_item(rows.sum(), mean, self.within_scatter + between)

    def mapped(self, centre: Array, matrix: Array) -> Summary:
        """Summarise the rows `matrix @ (x - centre)`."""
        return Summary(
            self.replicates,
            self.sources,
            (self.means - centre) @ matrix.T,
            matrix @ self.scatters @ matrix.T,
            matrix @ self.within_scatter @ matrix.T,
        )
