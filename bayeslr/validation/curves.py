"""The three ways to fit a rising curve from score to log10 LR."""

from dataclasses import dataclass

import numpy as np

from bayeslr.numerics.kernel_sums import squared_distances
from bayeslr.types import LN10, Array
from bayeslr.validation.cells import Cells
from bayeslr.validation.scores import Sample, Scores, softplus

# Infinite scores are taken as this, which leaves room for arithmetic.
LARGEST = 1e150
# The logistic curve's trial widths, in units of the scores' own scale: from log-like to straight.
_WIDTHS = (0.25, 1, 4, 64)
# The SD of a weak prior on the slope, in natural logs per unit of that scale. It keeps separation finite.
_SLOPE_SD = 10


def _squash(scores: Array, centre: float, width: float) -> Array:
    """Leave scores within `width` of `centre` in line, and bring far ones in as a logarithm does."""
    return np.arcsinh((scores.clip(-LARGEST, LARGEST) - centre) / width)


@dataclass(frozen=True, eq=False)
class Logistic:
    """`log10 LR = intercept + slope * asinh((score - centre) / width)`."""

    intercept: float
    slope: float
    centre: float
    width: float

    def __post_init__(self) -> None:
        if not (np.isfinite([self.intercept, self.slope, self.centre, self.width]).all() and self.width > 0):
            raise ValueError("a logistic curve needs finite numbers and a width above zero")

    def __call__(self, scores: Array) -> Array:
        return self.intercept + self.slope * _squash(scores, self.centre, self.width)


@dataclass(frozen=True, eq=False)
class Knots:
    """Straight lines between points, level beyond the outer ones."""

    scores: Array
    log10_lr: Array

    def __post_init__(self) -> None:
        points = np.array([self.scores, self.log10_lr], dtype=float)
        if not (points.ndim == 2 and points.size and np.isfinite(points).all()):
            raise ValueError("a curve's points must be finite numbers")
        if (np.diff(points) < -1e-9).any():
            raise ValueError("a curve's points must not fall")
        vars(self).update(scores=points[0], log10_lr=points[1])

    def __call__(self, scores: Array) -> Array:
        return np.interp(scores.clip(-LARGEST, LARGEST), self.scores, self.log10_lr)


def fit_pav(scores: Scores) -> Knots:
    """Pool adjacent violators, after adding one misleading score to each class so that all is finite."""
    lowest, highest, log10_lr = scores.pav(misleading=1)
    return Knots(np.column_stack([lowest, highest]).ravel().clip(-LARGEST, LARGEST), log10_lr.repeat(2))


def _centre_and_scale(scores: Scores) -> tuple[float, float]:
    """Find where the classes meet, and a distance typical of the scores there, whatever the outliers."""
    eer = scores.eer()
    same = scores.same.quantiles([0.25, 0.5, 0.75, eer]).clip(-LARGEST, LARGEST)
    different = scores.different.quantiles([0.25, 0.5, 0.75, 1 - eer]).clip(-LARGEST, LARGEST)
    meeting = [value for value in (same[3], different[3]) if abs(value) < LARGEST]
    centre = float(np.mean(meeting)) if meeting else 0.0
    spans = [max(quartiles[2] - quartiles[0], abs(quartiles[1] - centre)) for quartiles in (same, different)]
    return centre, float(min((span for span in spans if 1e-100 < span < LARGEST / 2), default=1))


def fit_logistic(scores: Scores) -> Logistic:
    """Fit by logistic regression with the classes weighted equally, so that the result is an LR.

    Wild scores cannot derail it. The fit starts where they are squashed hardest; a score that it finds more
    misleading than any bound would allow has a fixed cost, and no say in the next fit.
    """
    scores = scores.thinned(128)
    centre, scale = _centre_and_scale(scores)
    classes = scores.same, scores.different
    values = np.concatenate([sample.values for sample in classes])
    signs = np.repeat([1.0, -1.0], [len(sample.values) for sample in classes])
    size = min(sample.total for sample in classes)
    weights = np.concatenate([sample.each_weight * (size / sample.total) for sample in classes])
    worst = -np.where(signs > 0, *(np.log(sample.total + 1) + 1 for sample in classes))

    fits = []
    tame = np.ones(len(values), bool)
    coefficients = np.zeros(2)
    for width in _WIDTHS:
        design = signs * np.array([np.ones(len(values)), width * _squash(values, centre, width * scale)])
        for _ in range(2):
            coefficients = _newton(design[:, tame], weights[tame], coefficients)
            margins = coefficients @ design
            tame, before = margins > worst, tame
            if (tame == before).all():
                break
        cost = weights @ softplus(-np.maximum(margins, worst))
        intercept, slope = coefficients / LN10
        fits.append((cost, Logistic(float(intercept), float(slope * width), centre, width * scale)))
    return min(fits, key=lambda fit: fit[0])[1]


def _newton(design: Array, weights: Array, start: Array) -> Array:
    """Minimise the penalised logistic cost of the margins `coefficients @ design`."""
    penalty = np.array([1e-9, _SLOPE_SD**-2.0])

    def cost_at(point: Array) -> tuple[float, Array]:
        nats = softplus(-(point @ design))
        return weights @ nats + penalty @ point**2 / 2, nats

    point = start
    cost, nats = cost_at(point)
    for _ in range(100):
        wrong = -np.expm1(-nats)
        descent = design @ (weights * wrong) - penalty * point
        step = np.linalg.solve(
            (design * (weights * wrong * (1 - wrong))) @ design.T + np.diag(penalty), descent
        )
        if descent @ step < 1e-8 * (1 + cost):
            break
        while (trial := cost_at(point + step))[0] > cost:
            step = step / 2
        point, (cost, nats) = point + step, trial
    return point


def fit_kde(scores: Scores) -> Knots:
    """Take the ratio of the classes' kernel densities, made to rise with the score.

    The densities are of squashed scores, with Silverman's bandwidths. Each gets one score's worth of the
    other, which keeps the ratio finite.
    """
    scores = scores.thinned()
    centre, scale = _centre_and_scale(scores)
    width = 4 * scale
    same, different = (_squashed(sample, centre, width) for sample in (scores.same, scores.different))
    marks = np.concatenate([sample.quantiles(np.linspace(0, 1, 65)) for sample in (same, different)])
    grid = np.union1d(marks, np.linspace(marks.min(), marks.max(), 512))
    lengths = np.gradient(grid) if len(grid) > 1 else np.ones(1)
    of_same, of_different = _density(same, grid), _density(different, grid)
    of_same, of_different = (
        (same.total * of_same + of_different) / (same.total + 1),
        (different.total * of_different + of_same) / (different.total + 1),
    )
    masses = of_same * lengths, of_different * lengths
    starts = Cells(*masses).pooled()[0]
    ratios = np.add.reduceat(masses[0], starts) / np.add.reduceat(masses[1], starts)
    log10_lr = np.repeat(np.log10(ratios), np.diff(starts, append=len(grid)))
    return Knots(centre + width * np.sinh(grid), np.maximum.accumulate(log10_lr))


def _squashed(sample: Sample, centre: float, width: float) -> Sample:
    return Sample(_squash(sample.values, centre, width), sample.weights)


def _density(sample: Sample, grid: Array) -> Array:
    shares = sample.each_weight / sample.total
    sd = np.sqrt(shares @ (sample.values - shares @ sample.values) ** 2)
    spreads = (sd, np.ptp(sample.quantiles([0.25, 0.75])) / 1.34)
    spread = min((spread for spread in spreads if spread > 1e-9), default=0.1)
    bandwidth = 0.9 * spread * sample.total**-0.2
    squares = squared_distances(grid[:, None] / bandwidth, sample.values[:, None] / bandwidth)
    return np.exp(-squares.clip(0, 1200) / 2) @ shares / bandwidth
