"""P-values of a scatter matrix and of a mean, when a covariance is inverse-Wishart."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayeslr.types import Array

# Nodes and weights for averaging over a chi-square by its normal scores, far into both tails.
_SCORES = np.linspace(-8, 8, 65)
_TAILS = special.ndtr(_SCORES)
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()
_NEGLIGIBLE_ROOT = 1e-13


@dataclass(frozen=True, eq=False)
class Belief:
    """An inverse-Wishart belief about a covariance. A scatter matrix and its df make one too."""

    df: float
    scale: Array

    def given(self, scatter: Array, df: float) -> Belief:
        return Belief(self.df + df, self.scale + scatter)

    @property
    def centre(self) -> Array:
        """The inverse of the mean precision, which exists at any df."""
        return self.scale / self.df

    @cached_property
    def whitener(self) -> Array:
        """A matrix that maps `scale` to the identity."""
        sds = np.sqrt(np.diag(self.scale))
        return np.linalg.inv(np.linalg.cholesky(self.scale / sds / sds[:, None])) / sds

    def roots(self, scatter: Array, df: float) -> Array:
        """Give a scatter's non-zero eigenvalues relative to `scale`. Rounding can leave fewer than `df`."""
        roots = np.linalg.eigvalsh(self.whitener @ scatter @ self.whitener.T)[::-1][: round(df)]
        return roots[roots > _NEGLIGIBLE_ROOT * roots.max(initial=0)]


def scatter_p_value(belief: Belief, scatter: Array, df: float) -> float | None:
    """Say how surprising a Wishart scatter is, whether too large, too small or of the wrong shape.

    The statistic is the predictive density on the scale that linear maps leave unchanged (Evans and Jang,
    2010). In terms of the matrix beta `U = (I + roots)^-1` it is `-a log|U| - b log|I - U|`.

    A vague inverse-Wishart has most of its mass well below its mean. People centre priors by the mean, so
    data anywhere between the two are not held against the prior. That can only raise the p-value.
    """
    size, roots = len(scatter), belief.roots(scatter, df)
    if not len(roots):
        return None
    df = df if len(roots) == size else len(roots)
    a, b = (belief.df + len(roots) - size) / 2, max(df, size) / 2
    excused = roots / np.geomspace(1, belief.df / max(belief.df - size - 1, min(belief.df, 1)), 12)[:, None]
    statistic = float(((a + b) * np.log1p(excused) - b * np.log(excused)).sum(axis=1).min())
    return _matrix_beta_tail(statistic, a, b, len(roots))


def _matrix_beta_tail(statistic: float, a: float, b: float, size: int) -> float:
    """Give the upper tail of that statistic by Barndorff-Nielsen's saddlepoint formula.

    Its moment generating function at `1 - s` is the multivariate beta function at (a s, b s), normalised.
    """
    shapes, signs = np.array([a, b, a + b]), np.array([1, 1, -1])
    halves = np.arange(size) / 2
    pole = halves[-1] / min(a, b)
    s = pole + (1 - pole) * np.exp(np.linspace(-16, 5, 43))
    for _ in range(3):  # The derivative falls with s, so each pass narrows the bracket on the saddlepoint.
        slopes = -special.digamma(s[:, None, None] * shapes[:, None] - halves).sum(axis=2) @ (signs * shapes)
        above = int(np.clip((slopes > statistic).sum(), 1, len(s) - 1))
        s = np.linspace(s[above - 1], s[above], 17)
    saddle = s[8]
    at_saddle, at_one = saddle * shapes[:, None] - halves, shapes[:, None] - halves
    cumulant = (special.gammaln(at_saddle) - special.gammaln(at_one)).sum(axis=1) @ signs
    curvature = special.zeta(2, at_saddle).sum(axis=1) @ (signs * shapes**2)
    root = math.copysign(math.sqrt(max(2 * ((1 - saddle) * statistic - cumulant), 0)), 1 - saddle)
    if abs(root) < 0.05 or curvature <= 0:  # At the centre, where the correction is 0 / 0.
        return float(special.ndtr(-root))
    return float(special.ndtr(-root - math.log((1 - saddle) * math.sqrt(curvature) / root) / root))


def excess_p_value(belief: Belief, scatter: Array, df: float) -> float:
    """Say how surprisingly large a Wishart scatter is, by Wilks' lambda and Rao's F."""
    size = len(scatter)
    power = math.sqrt((size**2 * df**2 - 4) / (size**2 + df**2 - 5)) if size * df > 2 else 1
    lower_df = (belief.df - (size - df + 1) / 2) * power - (size * df - 2) / 2
    wilks_root = math.exp(-np.log1p(belief.roots(scatter, df)).sum() / power)
    return float(special.betainc(max(lower_df, 1e-3) / 2, size * df / 2, wilks_root))


def mean_p_value(offset: Array, belief: Belief, share: float, known: Array | None = None) -> float:
    """Say how surprising an offset is, if it is normal with covariance `known + share * covariance`.

    Averaged over the belief, the second term is a multivariate t: normal, given one chi-square variable.
    """
    size = len(offset)
    t_df = belief.df - size + 1
    offset = belief.whitener @ offset / math.sqrt(share)
    if known is None:
        return float(special.betainc(t_df / 2, size / 2, 1 / (1 + offset @ offset)))
    fixed, axes = np.linalg.eigh(belief.whitener @ known @ belief.whitener.T / share)
    fixed = fixed.clip(0)
    typical = fixed + 1 / t_df
    distance = ((offset @ axes) ** 2 / typical).sum()
    weights = (fixed + 1 / special.chdtri(t_df, _TAILS).clip(1e-60)[:, None]) / typical
    # Given that variable, the distance is a weighted sum of chi-squares: match three moments (Pearson).
    first, second, third = ((weights**order).sum(axis=1) for order in (1, 2, 3))
    df = second * (second / third) ** 2
    tails = special.chdtrc(df, ((distance - first) * second / third + df).clip(0))
    return min(float(_WEIGHTS @ tails), 1.0)  # On some processors the weights add up to just over 1.
