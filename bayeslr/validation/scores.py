"""Scores whose truth is known, sorted once for every metric, calibrator and plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayeslr.errors import InputError
from bayeslr.types import LN10, Array, Indices
from bayeslr.validation.cells import Cells

# A score this far on the right side costs about 1e-30 bits.
_COSTLESS = 30
_IN_CACHE = 2**14


def softplus(x: Array) -> Array:
    """Give `log(1 + exp(x))`, several times faster than `logaddexp`."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.minimum(np.abs(x), 700)))


@dataclass(frozen=True, eq=False)
class Sample:
    """One class's scores in rising order. Weights count scores; a first axis holds bootstrap replicates."""

    values: Array
    weights: Array | None = None

    @classmethod
    def of(cls, values: Array, weights: Array | None = None) -> Sample:
        if weights is None:
            return cls(np.sort(values))
        order = np.argsort(values)
        return cls(values[order], weights[order])

    @classmethod
    def joined(cls, parts: Sequence[Sample]) -> Sample:
        values, weights = zip(*((part.values, part.each_weight) for part in parts), strict=True)
        return cls.of(np.concatenate(values), np.concatenate(weights))

    @property
    def each_weight(self) -> Array:
        return np.ones(len(self.values)) if self.weights is None else self.weights

    @cached_property
    def _cumulative(self) -> Array:
        return np.cumulative_sum(self.each_weight, axis=-1, include_initial=True)

    def weight_before(self, positions: ArrayLike) -> Any:
        positions = np.asarray(positions)
        return positions * 1.0 if self.weights is None else self._cumulative[..., positions]

    @property
    def total(self) -> Any:
        return self.weight_before(len(self.values))[()]

    def below(self, thresholds: ArrayLike, side: Literal["left", "right"] = "left") -> Any:
        """Give the share below each threshold, or with `side="right"` at or below it."""
        return self.weight_before(self.values.searchsorted(np.asarray(thresholds), side)) / self.total

    def quantiles(self, levels: ArrayLike) -> Array:
        positions = self._cumulative[1:].searchsorted(np.asarray(levels) * self.total)
        return self.values[np.minimum(positions, len(self.values) - 1)]

    def cost(self, sign: int, shift: float) -> Any:
        """Give the mean of `log2(1 + 10 ** (sign * (score + shift)))`."""
        border = self.values.searchsorted(-sign * _COSTLESS - shift)
        costly = slice(border, None) if sign > 0 else slice(border)
        values = self.values[costly]
        parts = np.array_split(values, 1 + len(values) // _IN_CACHE)
        nats = (softplus(sign * LN10 * (part + shift)) for part in parts)
        if self.weights is None:
            return sum(map(np.sum, nats)) / self.total / np.log(2)
        return self.weights[..., costly] @ np.concatenate(list(nats)) / self.total / np.log(2)

    def thinned(self, keep: int) -> Sample:
        """Keep `keep` scores at each end, then as many medians of 3, of 9 and so on, with their weights."""
        size = len(self.values)
        if size <= 3 * keep:
            return self
        ranks = np.cumulative_sum(np.repeat(3 ** np.arange(24), keep), include_initial=True)
        ranks = ranks[ranks < size / 2]
        edges = np.concatenate([ranks, size - ranks[::-1]])
        return Sample(self.values[(edges[:-1] + edges[1:]) // 2], np.diff(self.weight_before(edges)))


@dataclass(frozen=True, eq=False)
class Scores:
    """log10 LRs of same-source and of different-source pairs, and their metrics without intervals.

    Examples
    --------
    >>> scores = Scores.of([-2, -1, -0.5, 0.5, -0.3, 0.4, 1, 2], [0, 0, 0, 0, 1, 1, 1, 1])
    >>> print(f"{scores.cllr():.4f} {scores.cllr_min():.4f} {scores.auc()} {scores.eer()}")
    0.6030 0.3444 0.875 0.25
    """

    same: Sample
    different: Sample

    @classmethod
    def of(
        cls,
        log10_lr: ArrayLike,
        same: ArrayLike,
        weights: ArrayLike | None = None,
        support: tuple[float, float] | None = None,
    ) -> Scores:
        """Check and sort scores. The parameters are those of `fit_calibrator`."""
        values, truth = checked(log10_lr, same)
        if weights is None and support is None:
            return cls(Sample.of(values[truth]), Sample.of(values[~truth]))
        given = np.ones(len(values)) if weights is None else _numbers(weights, "weights").ravel()
        if given.shape != values.shape or not (np.isfinite(given) & (given >= 0)).all():
            raise InputError("weights must hold one finite number, not below zero, for each score.")
        classes = [np.flatnonzero(members & (given > 0)) for members in (truth, ~truth)]
        totals = support or [len(members) for members in classes]
        if not (all(map(len, classes)) and all(0 < total < np.inf for total in totals)):
            raise InputError("Both classes of scores need a finite weight and support above zero.")
        return cls(
            *(
                Sample.of(values[members], given[members] * (total / given[members].sum()))
                for members, total in zip(classes, totals, strict=True)
            )
        )

    def thinned(self, keep: int = 256) -> Scores:
        """Stand in for many scores with a few thousand, exact in the tails."""
        return Scores(self.same.thinned(keep), self.different.thinned(keep))

    @cached_property
    def _borders(self) -> tuple[Indices, Indices]:
        """Cut both classes into runs of one class alone, and ties between the two."""
        cuts = min(self.same.values, self.different.values, key=len)
        cuts = cuts[np.append(cuts[1:] != cuts[:-1], True)]
        borders = np.zeros((2, 2 * len(cuts) + 2), np.intp)
        for row, values in zip(borders, (self.same.values, self.different.values), strict=True):
            row[1:-1:2], row[2::2] = values.searchsorted(cuts), values.searchsorted(cuts, "right")
            row[-1] = len(values)
        has_same, has_different = np.diff(borders) > 0
        filled = np.flatnonzero(has_same | has_different)
        kinds = (has_same + 2 * has_different)[filled]
        starts = filled[np.append(True, (kinds[1:] != kinds[:-1]) | (kinds[1:] == 3))]
        same, different = borders[:, np.append(starts, -1)]
        return same, different

    @cached_property
    def cells(self) -> Cells:
        same, different = self._borders
        return Cells(np.diff(self.same.weight_before(same)), np.diff(self.different.weight_before(different)))

    def pav(self, misleading: float = 0) -> tuple[Array, Array, Array]:
        """Give the lowest score, the highest score and the log10 LR of each pool of the PAV algorithm.

        `misleading` same-source scores are first added at the bottom, and as many of the others at the top.
        """
        cells = Cells(self.cells.same.copy(), self.cells.different.copy())
        cells.same[0] += misleading
        cells.different[-1] += misleading
        starts, same, different = cells.pooled()
        lowest, highest = np.full(len(starts), np.inf), np.full(len(starts), -np.inf)
        for sample, borders in zip((self.same, self.different), self._borders, strict=True):
            edges = borders[np.append(starts, -1)]
            filled = edges[1:] > edges[:-1]
            lowest[filled] = np.minimum(lowest[filled], sample.values[edges[:-1][filled]])
            highest[filled] = np.maximum(highest[filled], sample.values[edges[1:][filled] - 1])
        with np.errstate(divide="ignore"):
            return lowest, highest, np.log10(same / different)

    def after_pav(self) -> Scores:
        """Replace the scores by the best LRs that keep their order, which may be infinite."""
        _, same, different = self.cells.pooled()
        log10_lr = self.pav()[2]
        return Scores(*(Sample(log10_lr[share > 0], share[share > 0]) for share in (same, different)))

    def ece(self, log10_prior_odds: float) -> Any:
        """Give the empirical cross-entropy in bits, at the given prior odds of the same source."""
        odds = 10.0**log10_prior_odds
        costs = odds * self.same.cost(-1, log10_prior_odds) + self.different.cost(1, log10_prior_odds)
        return costs / (1 + odds)

    def cllr(self) -> Any:
        """Give the log-likelihood-ratio cost: the cross-entropy at even prior odds."""
        return self.ece(0)

    def cllr_min(self) -> Any:
        """Give the Cllr after the best recalibration that keeps the scores' order."""
        return self.cells.cllr_min()

    def auc(self) -> Any:
        """Give the area under the ROC curve. Ties count as half."""
        return self.cells.auc()

    def eer(self) -> Any:
        """Give the equal error rate, interpolated on the ROC curve."""
        return self.cells.eer()

    def devpav(self) -> float:
        """Give the mean distance in log10 from the PAV curve to the diagonal, where the curve is finite."""
        lowest, highest, log10_lr = self.pav()
        finite = np.isfinite(log10_lr)
        scores = np.column_stack([lowest, highest])[finite].ravel()
        gaps = log10_lr[finite].repeat(2) - scores
        if not len(gaps) or np.isinf(gaps).any() or scores[0] == scores[-1]:
            return float(np.abs(gaps).max()) if len(gaps) else np.nan
        start, end = np.abs(gaps[:-1]), np.abs(gaps[1:])
        crossing = gaps[:-1] * gaps[1:] < 0
        heights = (start + end) / 2
        heights[crossing] -= (start * end)[crossing] / (start + end)[crossing]
        return float(np.average(heights, weights=np.diff(scores)))

    def misleading(self) -> tuple[Any, Any]:
        """Give the shares of same-source LRs below 1, and of different-source LRs above 1."""
        return self.same.below(0), 1 - self.different.below(0, "right")


def _numbers(values: ArrayLike, name: str) -> Array:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from error


def checked_values(log10_lr: ArrayLike) -> Array:
    values = _numbers(log10_lr, "log10_lr")
    if np.isnan(values).any():
        raise InputError(f"log10_lr is not a number at position {np.isnan(values).argmax()}.")
    return values


def checked(log10_lr: ArrayLike, same: ArrayLike) -> tuple[Array, NDArray[np.bool_]]:
    """Give scores and their truth as flat arrays, refusing any that no metric could use."""
    values, labels = checked_values(log10_lr), np.asarray(same)
    if values.shape != labels.shape:
        raise InputError(f"log10_lr has shape {values.shape}, but same has shape {labels.shape}.")
    if labels.dtype != bool:
        numbers = _numbers(labels, "same (1 or 0)").ravel()
        unreadable = np.flatnonzero((numbers != 0) & (numbers != 1))
        if len(unreadable):
            raise InputError(f"same must be 1 or 0, but is {numbers[unreadable[0]]} at {unreadable[0]}.")
        labels = numbers == 1
    n_same = np.count_nonzero(labels)
    if n_same in (0, labels.size):
        raise InputError(
            f"Both classes are needed, but there are {n_same} same-source and {labels.size - n_same} "
            "different-source scores."
        )
    return values.ravel(), labels.ravel()
