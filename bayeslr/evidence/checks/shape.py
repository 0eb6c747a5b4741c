"""Tests of normality that do not depend on the unknown mean and covariance."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayeslr.data.measurements import Measurements
from bayeslr.types import Array, Indices

# Rounded replicates can tie, and a spread of exactly zero must not count as infinitely unusual.
_LOWEST_SCORE = -2.8
_FEWEST_SPARE_DF = 3
_ROWS_AT_ONCE = 4096


def has_full_rank(scatter: Array) -> bool:
    sds = np.sqrt(np.diag(scatter))
    return bool(sds.all() and np.linalg.eigvalsh(scatter / sds / sds[:, None])[0] > 1e-12)


@dataclass(frozen=True, eq=False)
class Leverages:
    """Rows' squared distances from their group's mean, as shares of the pooled scatter.

    For normal rows, each is exactly Beta(size / 2, (df - size) / 2).

    Attributes
    ----------
    values : ndarray
        One for each row that has a replicate.
    rows, codes : ndarray
        Those rows' positions in the data, and their groups.
    counts : ndarray
        Every group's number of rows.
    """

    values: Array
    rows: Indices
    codes: Indices
    counts: Indices
    size: int
    df: int

    @classmethod
    def within(cls, data: Measurements) -> Leverages | None:
        """Give the leverages of rows within their sources, or None if there are too few to test."""
        size, df, scatter = len(data.features), data.summary.within_df, data.summary.within_scatter
        if df < size + _FEWEST_SPARE_DF or not has_full_rank(scatter):
            return None
        whitener = np.linalg.inv(np.linalg.cholesky(scatter)).T
        rows = np.flatnonzero(data.counts[data.codes] > 1)
        codes, shares = data.codes[rows], np.empty(len(rows))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            white = (data.values[rows[block]] - data.means[codes[block]]) @ whitener
            shares[block] = np.einsum("ij,ij->i", white, white) / (1 - 1 / data.counts[codes[block]])
        return cls(shares.clip(0, 1), rows, codes, data.counts, size, df)

    @property
    def shapes(self) -> tuple[float, float]:
        return self.size / 2, (self.df - self.size) / 2

    @cached_property
    def weights(self) -> Array:
        """Each row's share of its group's degrees of freedom."""
        return 1 - 1 / self.counts[self.codes]

    def worst(self) -> tuple[int, float, float]:
        """Give the furthest row, its distance in the other rows' SDs, and its Bonferroni p-value."""
        position = int(self.values.argmax())
        share, (a, b) = self.values[position], self.shapes
        distinct = len(self.values) - (self.counts == 2).sum()  # A pair's residuals mirror each other.
        distance = math.sqrt((self.df - 1) * share / max(1 - share, 1e-16))
        return (
            int(self.rows[position]),
            distance,
            min(int(distinct) * float(special.betainc(b, a, 1 - share)), 1),
        )

    def kurtosis(self) -> tuple[float, float]:
        """Give Mardia's kurtosis as a multiple of its normal value, and its upper p-value.

        The statistic sums the beta's orthogonal polynomial of degree two, a spherical harmonic of degree
        four. So the correlation of two rows' terms is Gegenbauer's polynomial at that of their residuals.
        """
        centred = self.values - self.size / self.df
        m2, m3, m4, m5, m6 = _beta_central_moments(*self.shapes)
        slope = m3 / m2
        variance = m4 - slope * m3 - m2**2
        third = m6 - 3 * slope * m5 + 3 * (slope**2 - m2) * m4 - (slope**3 - 6 * slope * m2) * m3
        third += 2 * m2**3 - 3 * slope**2 * m2**2
        total = self.weights @ (centred**2 - slope * centred - m2)

        dfs = self.counts[self.counts > 1] - 1.0
        apart, together = _gegenbauer(0.0, self.df), _gegenbauer(1 / dfs, self.df)
        linked = (1 + dfs * together) * dfs / (dfs + 1)  # A row's weighted correlation with its group's.
        pairs = dfs @ linked + apart * (self.df**2 - dfs @ dfs)
        skewness = third / variance**1.5 * (dfs @ linked**2) / (dfs @ linked) ** 1.5
        ratio = self.weights @ self.values**2 / self.df / (m2 + (self.size / self.df) ** 2)
        return float(ratio), _skewed_tail(float(total) / math.sqrt(variance * pairs), skewness)

    def spreads(self) -> tuple[Indices, Array, float | None]:
        """Give the groups with replicates, their SDs as multiples of the pooled one, and a p-value.

        Like Bartlett's test, it sums squared normal scores, here of each group's Pillai trace.
        """
        groups = np.flatnonzero(self.counts > 1)
        dfs, size, df = self.counts[groups] - 1.0, self.size, self.df
        traces = np.bincount(self.codes, self.weights * self.values)[groups]
        means = size * dfs / df
        ratios = np.sqrt(traces / means)
        if len(groups) < 2:
            return groups, ratios, None
        variances = 2 * means * (df - size) * (df - dfs) / (df * (df - 1) * (df + 2))
        lowest = np.maximum(size + dfs - df, 0)
        span = np.minimum(size, dfs) - lowest
        centres = (means - lowest) / span
        totals = centres * (1 - centres) * span**2 / variances - 1
        below = special.betainc(
            centres * totals, (1 - centres) * totals, ((traces - lowest) / span).clip(0, 1)
        )
        scores = special.ndtri(below).clip(_LOWEST_SCORE, 8.0)
        return groups, ratios, float(special.chdtrc(len(groups) - 1, scores**2 @ (1 - dfs / df)))


def _beta_central_moments(a: float, b: float) -> list[float]:
    """Give the second to the sixth, by the recurrence that holds for Pearson's distributions."""
    mean, moments = a / (a + b), [1.0, 0.0]
    for order in range(1, 6):
        terms = (1 - 2 * mean) * moments[-1] + mean * (1 - mean) * moments[-2]
        moments.append(order * terms / (a + b + order))
    return moments[2:]


def _gegenbauer(cosine: Array | float, dimension: int) -> Array | float:
    """Give the polynomial of degree four for the sphere, scaled to be 1 at 1."""
    return ((dimension + 2) * cosine**2 * ((dimension + 4) * cosine**2 - 6) + 3) / (dimension**2 - 1)


def _skewed_tail(score: float, skewness: float) -> float:
    """Give the upper tail of a standardised inverse gamma, as Anscombe and Glynn do for the kurtosis."""
    skewness = max(skewness, 1e-3)
    shape = 3 + 4 / skewness * (2 / skewness + math.sqrt(1 + 4 / skewness**2))
    relative = 1 + score / math.sqrt(shape - 2)
    return float(special.gammainc(shape, (shape - 1) / relative)) if relative > 0 else 1.0


def anderson_darling(values: Array) -> float:
    """Give a sample's p-value for normality, by D'Agostino and Stephens' formulae."""
    count = len(values)
    scores = np.sort(values - values.mean()) / values.std(ddof=1)
    logs = special.log_ndtr(scores) + special.log_ndtr(-scores[::-1])
    statistic = (-count - logs @ (2 * np.arange(count) + 1.0) / count) * (1 + 0.75 / count + 2.25 / count**2)
    if statistic < 0.6:
        return min(math.exp(0.9177 - 4.279 * statistic - 1.38 * statistic**2), 1)
    statistic = min(statistic, 100)  # The parabola turns upwards further out.
    return math.exp(1.2937 - 5.709 * statistic + 0.0186 * statistic**2)
