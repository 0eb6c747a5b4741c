"""The search for twins among a background's sources, and between those and new items."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from bayeslr.data.limits import MAX_MAGNITUDE
from bayeslr.data.measurements import Measurements
from bayeslr.models.robust import urn
from bayeslr.models.robust.population import Packed
from bayeslr.models.robust.readings import item_rows, pair_densities, plain_items
from bayeslr.models.robust.settings import Settings
from bayeslr.models.robust.summaries import Items
from bayeslr.types import Array, Indices

# Twins are sought among this many nearest sources, for at most this many of the background's.
NEAREST, MOST_SOURCES = 4, 1000
# A pair of background sources is left out if its LR is below this at each of a few draws.
LEAST_LR, SCREENING_DRAWS = 10.0, 2
DEPTH, LARGEST_LOG_LR = 3.5, 300.0


class Neighbours(NamedTuple):
    """Pairs that might be twins. Their rows are all taken as clean, which is much quicker."""

    items: Items
    pairs: Indices

    @classmethod
    def of(cls, rows: Sequence[Array], pairs: Indices, settings: Settings) -> Neighbours:
        used = np.unique(np.append(pairs, 0))  # Even with no pairs, the kernels need an item.
        return cls(plain_items([rows[item] for item in used], settings), used.searchsorted(pairs))

    def lrs(self, draws: Packed) -> Array:
        """Give each pair's LR for twins against unrelated sources, at each draw."""
        together, apart = pair_densities(draws.of_twins(), self.items, self.pairs, DEPTH)
        return np.exp(np.minimum(together - apart, LARGEST_LOG_LR))


def _places(rows: Sequence[Array]) -> Array:
    """Give the items' means, cut off so that their squared distances cannot overflow."""
    return np.clip([item.mean(axis=0) for item in rows], -MAX_MAGNITUDE, MAX_MAGNITUDE)


class Twins:
    """What a background shows of twins, given draws of classes that were fitted without regard to them."""

    def __init__(self, data: Measurements, settings: Settings, draws: Packed) -> None:
        self._settings, self._rows, count = settings, item_rows(data, settings), len(data.labels)
        places = _places(self._rows)
        self._tree = KDTree(places)
        # The choice must depend neither on the file's order nor on which sources are close.
        sought = np.random.default_rng(0).permutation(np.argsort(places[:, -1], kind="stable"))[:MOST_SOURCES]
        pairs = self._with_nearest(sought, places[sought], NEAREST + 1)
        pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)
        lrs = Neighbours.of(self._rows, pairs, settings).lrs(draws.take(slice(SCREENING_DRAWS)))
        pairs = pairs[lrs.max(axis=0) > LEAST_LR]
        self._neighbours = Neighbours.of(self._rows, pairs, settings)
        # The sources whose twins are sought come last in the urn, so that they meet all the others.
        turns = np.zeros(count, np.intp)
        turns[sought] = np.arange(count - len(sought), count)
        self._later = np.unique(turns[pairs].max(axis=1), return_inverse=True)[1]
        self._log_all_new = urn.log_likelihoods(np.zeros(1), turns[sought]).sum(axis=0)

    def _with_nearest(self, numbers: Indices, places: Array, count: int) -> Indices:
        nearest = self._tree.query(places, range(1, min(count, len(self._rows)) + 1))[1]
        return np.column_stack([numbers.repeat(nearest.shape[1]), nearest.ravel()])

    def log_rates(self, draws: Packed) -> Array:
        """Give the rate's log posterior at each draw, but for a constant."""
        sums = (np.bincount(self._later, lrs).astype(float) for lrs in self._neighbours.lrs(draws))
        return self._log_all_new + np.array([urn.log_likelihoods(each, 0).sum(axis=0) for each in sums])

    def neighbours(self, rows: list[Array]) -> Neighbours:
        """Pair each of some items, in working axes, with the background's nearest sources."""
        pairs = self._with_nearest(len(self._rows) + np.arange(len(rows)), _places(rows), NEAREST)
        return Neighbours.of(self._rows + rows, pairs, self._settings)

    def chances(self, neighbours: Neighbours, draws: Packed, log_rates: Array) -> urn.Chances:
        count = len(self._rows)
        lrs = neighbours.lrs(draws).reshape(len(log_rates), -1, min(NEAREST, count))
        return urn.item_chances(log_rates, lrs, count)
