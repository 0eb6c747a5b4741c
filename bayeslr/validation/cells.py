"""Metrics that depend only on the order of the scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from bayeslr.types import Array, Indices


@dataclass(frozen=True, eq=False)
class Cells:
    """Each class's weight in consecutive ranges of scores, lowest first. Scores in one cell count as tied.

    The last axis runs over cells. A first axis, if any, holds bootstrap replicates, and metrics keep it.
    """

    same: Array
    different: Array

    def shares(self) -> tuple[Array, Array]:
        """Give the weights as shares of their classes."""
        return (
            self.same / self.same.sum(axis=-1, keepdims=True),
            self.different / self.different.sum(axis=-1, keepdims=True),
        )

    def error_rates(self) -> tuple[Array, Array]:
        """Give the false-negative and false-positive rates at each border, the outer two included."""
        same, different = self.shares()
        false_positives = np.cumulative_sum(different[..., ::-1], axis=-1, include_initial=True)[..., ::-1]
        return np.cumulative_sum(same, axis=-1, include_initial=True), false_positives

    def auc(self) -> Any:
        same, different = self.shares()
        return np.minimum((same * (different.cumsum(axis=-1) - different / 2)).sum(axis=-1), 1)

    def eer(self) -> Any:
        """Give the rate where the ROC's straight segments have equal errors."""
        misses, false_positives = self.error_rates()
        excess = misses - false_positives
        crossing = (excess < 0).sum(axis=-1, keepdims=True) + np.array([-1, 0])
        before, after = np.take_along_axis(excess, crossing, axis=-1).T
        low, high = np.take_along_axis(misses, crossing, axis=-1).T
        return low + (high - low) * before / (before - after)

    def pooled(self) -> tuple[Indices, Array, Array]:
        """Pool adjacent violators. Give each pool's first cell, and its share of each class."""
        same, different = np.atleast_2d(*self.shares())
        weights = np.maximum(same + different, np.finfo(float).tiny)
        # Lifting each replicate above the last lets one regression serve them all.
        posteriors = same / weights + 2 * np.arange(len(same))[:, None]
        starts = isotonic_regression(posteriors.ravel(), weights=weights.ravel()).blocks[:-1]
        return starts, np.add.reduceat(same.ravel(), starts), np.add.reduceat(different.ravel(), starts)

    def cllr_min(self) -> Any:
        starts, same, different = self.pooled()
        bits = _times_log2(same + different) - _times_log2(same) - _times_log2(different)
        totals = np.bincount(starts // self.same.shape[-1], bits) / 2
        return totals.reshape(self.same.shape[:-1])[()]


def _times_log2(share: Array) -> Array:
    return share * np.log2(np.where(share > 0, share, 1))
