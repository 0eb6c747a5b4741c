"""Twins: different sources that no measurement could tell apart.

Sources come from a Pólya urn. Each is new, or repeats any one earlier source at odds of the *twin rate*.
So M2 explains two matching items with a chance that no degree of agreement can lower.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from bayeslr.data.limits import MAX_MAGNITUDE
from bayeslr.data.measurements import Measurements
from bayeslr.models.robust.population import Packed
from bayeslr.models.robust.readings import item_rows, pair_densities, plain_items
from bayeslr.models.robust.settings import Settings
from bayeslr.models.robust.summaries import Items
from bayeslr.types import Array, Indices

# The rate is uniform on these values a priori.
RATES = np.geomspace(1e-12, 0.1, 256)
# Twins are sought among this many nearest sources, for at most this many of the background's.
NEAREST, MOST_SOURCES = 4, 1000
# A pair of background sources is left out if its LR is below this at each of a few draws.
LEAST_LR, SCREENING_DRAWS = 10.0, 2
DEPTH, LARGEST_LOG_LR = 3.5, 300.0


def limited(log_lr: Array, chance: Array) -> Array:
    """Give the log LR once M2 includes twins, which have that `chance`."""
    return -np.logaddexp(np.log1p(-chance) - log_lr, np.log(chance))


def limited_with_error(
    log_lr: Array, error: Array, chance: Array, chance_error: Array
) -> tuple[Array, Array]:
    """Carry both errors through `limited`. It flattens out, so the first is judged two errors lower down."""
    value = limited(log_lr, chance)
    own = (value - limited(log_lr - 2 * error, chance)) / 2
    return value, np.hypot(own, (np.exp(value) - np.exp(value - log_lr)) * chance_error)


def mean_with_error(by_chain: Array) -> tuple[Array, Array]:
    return by_chain.mean(axis=0), by_chain.std(axis=0, ddof=1) / np.sqrt(len(by_chain))


class Chances(NamedTuple):
    """The posterior of the chance that another source is an item's twin. The axes are (draw, item, rate)."""

    values: Array
    weights: Array

    @property
    def means(self) -> Array:
        return (self.values * self.weights).sum(axis=-1)

    def drawn(self, shape: tuple[int, ...], rng: np.random.Generator, twins: bool | None = None) -> Array:
        """Draw from the pooled posteriors. Under M2, `twins` tells whether the two sources are twins."""
        weights = self.weights * (1 if twins is None else self.values if twins else 1 - self.values)
        return rng.choice(self.values.ravel(), shape, p=weights.ravel() / weights.sum())


class Neighbours(NamedTuple):
    """Pairs that might be twins. Their rows are all taken as clean, which is much quicker."""

    items: Items
    pairs: Indices

    @classmethod
    def of(cls, rows: Sequence[Array], pairs: Indices, settings: Settings) -> Neighbours:
        used = np.unique(np.append(pairs, 0))  # Even with no pairs, the kernels need an item.
        return cls(plain_items([rows[item] for item in used], settings), used.searchsorted(pairs))

    def lrs(self, draws: Packed) -> Array:
        together, apart = pair_densities(draws, self.items, self.pairs, DEPTH)
        return np.exp(np.minimum(together - apart, LARGEST_LOG_LR))


def log_urn(lr_sums: Array, earlier: Indices | int) -> Array:
    """Give at each rate a source's log likelihood, from the sum of its LRs against the `earlier` sources."""
    return np.log1p(lr_sums[..., None] * RATES) - np.log1p(np.multiply.outer(earlier, RATES))


def item_chances(log_rates: Array, lrs: Array, sources: int) -> Chances:
    """Give items' chances of a twin, from the rate's log posterior at each draw and their neighbours' LRs.

    An item that repeats a background source shows that twins occur, and gives the urn one more to repeat.
    """
    group = 1 + sum(1 - 1 / (1 + each[..., None] * RATES) for each in np.moveaxis(lrs, -1, 0))
    weights = softmax(log_rates[:, None] + log_urn(lrs.sum(axis=-1), sources), axis=-1)
    return Chances(group * RATES / (1 + (sources + 1) * RATES), weights)


class Twins:
    """What a background shows of twins, given draws of classes that were fitted without regard to them."""

    def __init__(self, data: Measurements, settings: Settings, draws: Packed) -> None:
        self._settings, self._rows, count = settings, item_rows(data, settings), len(data.labels)
        means = self._places(data.means)
        self._tree = KDTree(means)
        # The sources whose twins are sought come last in the urn, so that they meet all the others.
        order = np.argsort(means[:, -1], kind="stable")
        sought = order[np.linspace(0, count - 1, min(count, MOST_SOURCES)).astype(int)]
        turns = np.full(count, -1)
        turns[sought] = np.arange(len(sought))
        nearest = self._nearest(means[sought], NEAREST + 1)
        pairs = np.column_stack([sought.repeat(nearest.shape[1]), nearest.ravel()])
        pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)
        lrs = Neighbours.of(self._rows, pairs, settings).lrs(draws.take(slice(SCREENING_DRAWS)))
        pairs = pairs[lrs.max(axis=0) > LEAST_LR]
        self._neighbours = Neighbours.of(self._rows, pairs, settings)
        self._later = np.unique(turns[pairs].max(axis=1), return_inverse=True)[1]
        self._log_all_new = log_urn(np.zeros(1), np.arange(count - len(sought), count)).sum(axis=0)

    def _places(self, means: Array) -> Array:
        return self._settings.working(means).clip(
            -MAX_MAGNITUDE, MAX_MAGNITUDE
        )  # Distances must not overflow.

    def _nearest(self, means: Array, count: int) -> Indices:
        return self._tree.query(means, range(1, min(count, len(self._rows)) + 1))[1]

    def log_rates(self, draws: Packed) -> Array:
        """Give the rate's log posterior at each draw, but for a constant."""
        sums = (np.bincount(self._later, lrs).astype(float) for lrs in self._neighbours.lrs(draws))
        return self._log_all_new + np.array([log_urn(each, 0).sum(axis=0) for each in sums])

    def neighbours(self, parts: Sequence[Measurements]) -> Neighbours:
        """Pair every source of some data sets with each of the background's nearest."""
        nearest = self._nearest(self._places(np.vstack([part.means for part in parts])), NEAREST)
        own = len(self._rows) + np.arange(len(nearest)).repeat(nearest.shape[1])
        rows = self._rows + [rows for part in parts for rows in item_rows(part, self._settings)]
        return Neighbours.of(rows, np.column_stack([own, nearest.ravel()]), self._settings)

    def chances(self, neighbours: Neighbours, draws: Packed, log_rates: Array) -> Chances:
        count = len(self._rows)
        return item_chances(
            log_rates, neighbours.lrs(draws).reshape(len(log_rates), -1, min(NEAREST, count)), count
        )
