"""Fits that leave folds out, all made from one pass over the mixtures."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bayeslr.fire.mixing import Mixtures
from bayeslr.fire.ratios import Method, Ratio, Space, Spectra, needs_points
from bayeslr.fire.reduction import fit_space
from bayeslr.types import Array


class FoldedFits:
    """PCA and the normal ratios need only sums over mixtures, so a fold is left out by subtraction."""

    def __init__(self, mixtures: Mixtures, methods: Sequence[Method], variance: float) -> None:
        self.mixtures, self._methods, self._variance = mixtures, methods, variance
        ions = mixtures.spectra.shape[1]
        self._counts = np.diff(mixtures.edges).reshape(-1, 2) * 1.0
        self._sums = np.zeros((mixtures.folds, 2, ions))
        self._products = np.zeros((mixtures.folds, 2, ions, ions))
        for block, (start, stop) in enumerate(pairwise(mixtures.edges)):
            if start < stop:
                self._add_up(divmod(block, 2), mixtures.spectra[start:stop])
        self.totals = [part.sum(axis=0) for part in (self._counts, self._sums, self._products)]
        self._fits: dict[frozenset[int], list[Ratio]] = {}

    def _add_up(self, place: tuple[int, int], spectra: Spectra) -> None:
        # Single precision is enough once the mean is out of the products.
        mean = np.full(len(spectra), 1 / len(spectra), spectra.dtype) @ spectra
        offsets = spectra - mean
        self._sums[place] = len(spectra) * mean.astype(float)
        np.add(offsets.T @ offsets, np.outer(self._sums[place], mean), out=self._products[place])

    def without(self, *folds: int) -> list[Ratio]:
        """Fit the principal components and each method to all the other folds."""
        key = frozenset(folds)
        if key not in self._fits:
            counts, sums, products = self.totals
            for fold in key:
                counts, sums = counts - self._counts[fold], sums - self._sums[fold]
                products = products - self._products[fold]
            space = fit_space(counts, sums, products, self._variance)
            self._fits[key] = [self._ratio(space, method, key) for method in self._methods]
        return self._fits[key]

    def _ratio(self, space: Space, method: Method, left_out: frozenset[int]) -> Ratio:
        if not needs_points(method):
            return Ratio(space, method)
        kept, has_liquid = self.mixtures.outside(*left_out), self.mixtures.has_liquid
        rows = np.append(np.flatnonzero(kept & has_liquid), np.flatnonzero(kept & ~has_liquid))
        return Ratio.on_points(space, method, self.mixtures.spectra[rows])

    def held_out_values(self, *left_out: int) -> Array:
        """Score each fold outside `left_out` by fits that saw neither it nor those: (methods, mixtures)."""
        mixtures = self.mixtures
        folds = [fold for fold in mixtures.filled_folds if fold not in left_out]
        return np.hstack([raw_values(self.without(fold, *left_out), mixtures.of(fold)) for fold in folds])


def raw_values(ratios: Sequence[Ratio], *spectra: Spectra) -> Array:
    """Give the raw log10 LRs of methods that share a space, with shape (methods, spectra)."""
    scores = ratios[0].space.project(*spectra)
    return np.array([ratio(*spectra, scores=scores) for ratio in ratios])
