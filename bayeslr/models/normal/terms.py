"""The prior and the data, written as the terms of `density`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayeslr.data.summary import Summary
from bayeslr.models.normal.density import COUNT, WITHIN, Terms
from bayeslr.models.prior import Prior
from bayeslr.numerics import lanes
from bayeslr.types import Array, Indices, Problem


class Item(NamedTuple):
    """One source's rows. The arrays may share a first axis of pairs."""

    replicates: Array
    mean: Array
    scatter: Array

    @classmethod
    def of(cls, summary: Summary) -> Item:
        return cls(summary.replicates[0], summary.means[0], summary.within_scatter)

    def take(self, positions: Indices) -> Item:
        return Item(*(array[positions] for array in self))

    def joined(self, other: Item, copies: float = 1) -> Item:
        """Pool the rows of both, with the other's counted `copies` times."""
        count = self.replicates + copies * other.replicates
        share, gap = copies * other.replicates / count, other.mean - self.mean
        between = (self.replicates * share)[..., None, None] * gap[..., :, None] * gap[..., None, :]
        return Item(
            count, self.mean + share[..., None] * gap, self.scatter + copies * other.scatter + between
        )


@dataclass(frozen=True, eq=False)
class Density:
    """One density's terms, in plain arrays. Term 0 is W's own, and term 1 is B's prior."""

    numbers: Array
    means: Array
    scatters: Array
    prior_mean: Array
    prior_precision: Array

    @classmethod
    def of_background(cls, summary: Summary, prior: Prior, centre: Array, matrix: Array) -> Density:
        """Write the posterior given a background, for the rows `matrix @ (x - centre)`."""
        size, kappa = len(centre), prior.kappa or 0.0
        groups = [np.ones_like(summary.sources), 1 / summary.replicates, summary.sources, summary.sources]
        own = [[0, 1, prior.within_df + summary.within_df, 0], [1, 0, prior.between_df + bool(kappa), kappa]]
        scatters = [prior.within_scale + summary.within_scatter, prior.between_scale, *summary.scatters]
        precision = np.zeros((size, size))
        if prior.mean_cov is not None:
            root = np.linalg.inv(matrix @ np.linalg.cholesky(prior.mean_cov))
            precision = root.T @ root
        return cls(
            np.vstack([own, np.column_stack(groups)]),
            (np.vstack([centre, prior.mean, summary.means]) - centre) @ matrix.T,
            matrix @ np.array(scatters) @ matrix.T,
            matrix @ (prior.mean - centre),
            precision,
        )

    def mapped(self, matrix: Array, inverse: Array) -> Density:
        """Write the density for the rows `matrix @ x`."""
        return Density(
            self.numbers,
            self.means @ matrix.T,
            matrix @ self.scatters @ matrix.T,
            matrix @ self.prior_mean,
            inverse.T @ self.prior_precision @ inverse,
        )

    def log_change_under(self, matrix: Array) -> float:
        """Give what `mapped` adds to the log density."""
        return float((1 - self.numbers[:, COUNT].sum()) * np.linalg.slogdet(matrix)[1])

    def with_sources(self, sources: Sequence[tuple[float, Item]]) -> Density:
        """Multiply in each item's likelihood as a new source, to a power, less its `log_constant`.

        Items with a first axis of pairs give densities with that axis.
        """
        pairs, old = np.shape(sources[0][1].replicates) if sources else (), len(self.numbers)
        size = len(self.prior_mean)
        numbers, means, scatters = (
            np.zeros((*pairs, old + len(sources), *shape)) for shape in ((4,), (size,), (size, size))
        )
        numbers[..., :old, :], means[..., :old, :] = self.numbers, self.means
        scatters[..., :old, :, :] = self.scatters
        for term, (power, item) in enumerate(sources, old):
            numbers[..., 0, COUNT] += power * (item.replicates - 1)
            scatters[..., 0, :, :] += power * item.scatter
            numbers[..., term, :] = 1, 0, power, power
            numbers[..., term, WITHIN] = 1 / item.replicates
            means[..., term, :] = item.mean
        return replace(self, numbers=numbers, means=means, scatters=scatters)

    def in_lanes(self) -> Terms:
        """Put one density in every lane, or each pair's density in a lane of its own."""
        pack = lanes.pack if self.numbers.ndim > 2 else lambda array: lanes.spread(array[None])
        numbers, means, scatters = map(pack, (self.numbers, self.means, self.scatters))
        shared = (self.prior_mean, self.prior_precision)
        return Terms(numbers, means, scatters, *map(lanes.spread, shared))


def tempered_sources(
    problem: Problem, control: Item, recovered: Item, power: float
) -> list[tuple[float, Item]]:
    """List the population's new sources in M2's likelihood times `LR ** power`, each with its power."""
    sources = [(1 - power, recovered)]
    if problem == "common":
        sources += [(1 - power, control), (power, control.joined(recovered))]
    return [source for source in sources if source[0]]


def log_constant(sources: Sequence[tuple[float, Item]]) -> Array:
    """Give the factor of the sources' likelihood that holds no parameter."""
    logs = (
        -power * item.mean.shape[-1] / 2 * (item.replicates * math.log(2 * math.pi) + np.log(item.replicates))
        for power, item in sources
    )
    return sum(logs, np.zeros(()))
