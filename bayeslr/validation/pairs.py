"""Scores together with the sources behind them, for resampling and cross-validation by source."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayeslr.errors import InputError
from bayeslr.types import Array
from bayeslr.validation.scores import Sample, Scores, checked


@dataclass(frozen=True, eq=False)
class Pairs:
    """Flat arrays of scores and their truth. `first` and `second` number each pair's sources from zero."""

    log10_lr: Array
    same: NDArray[np.bool_]
    first: NDArray[np.int32]
    second: NDArray[np.int32]
    has_sources: bool = True

    @classmethod
    def of(
        cls,
        log10_lr: ArrayLike,
        same: ArrayLike,
        control: ArrayLike | None = None,
        recovered: ArrayLike | None = None,
    ) -> Pairs:
        """Check scores and labels. One set of labels alone marks clusters; with none, each score is one."""
        values, truth = checked(log10_lr, same)
        given = [np.asarray(labels) for labels in (control, recovered) if labels is not None]
        if not given:
            own = np.arange(len(values), dtype=np.int32)
            return cls(values, truth, own, own, has_sources=False)
        if any(labels.size != len(values) for labels in given):
            raise InputError(
                f"control and recovered must each hold one label for each of {len(values)} scores."
            )
        labels = np.concatenate(given, axis=None)
        labels = labels.astype(str) if labels.dtype == object else labels
        codes = np.unique(labels).searchsorted(labels).astype(np.int32)
        first = codes[: len(values)]
        second = codes[len(values) :] if len(given) == 2 else first
        if (first[truth] != second[truth]).any():
            source_of = _linked(first[truth], second[truth], int(codes.max()) + 1)
            first, second = source_of[first], source_of[second]
        return cls(values, truth, first, second)

    @cached_property
    def scores(self) -> Scores:
        return Scores(Sample.of(self.log10_lr[self.same]), Sample.of(self.log10_lr[~self.same]))

    @cached_property
    def n_sources(self) -> int:
        return int(max(self.first.max(), self.second.max())) + 1


def _linked(first: NDArray[np.int32], second: NDArray[np.int32], labels: int) -> NDArray[np.int32]:
    """Give one number to all labels that same-source pairs link, as where labels name items."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first)), (first, second)), shape=(labels, labels))
    return connected_components(links, directed=False)[1]
