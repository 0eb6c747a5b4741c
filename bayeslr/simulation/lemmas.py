"""The normal approximations of Lemmas 3.1 and 3.2, and how far the LR's posterior is from them."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import ndtr

from bayeslr.data.summary import Summary
from bayeslr.errors import InputError
from bayeslr.evidence.lr_posterior import LrPosterior
from bayeslr.models.anova import Anova
from bayeslr.simulation.normal import Normal
from bayeslr.simulation.truth import Mixture, log10_lr
from bayeslr.types import LN10, Array, Problem

# The information matrix has about features ** 4 entries.
MAX_FEATURES = 40
MAX_STEPS = 40
# In squared standard errors.
CONVERGED = 1e-9
BINS = 20

DISTANCES = {
    "distance_to_mle_normal": "total variation from the LR's posterior to Lemma 3.1's normal",
    "distance_between_normals": "total variation between the two normals of Lemma 3.2",
    "distance_to_bf_normal": "total variation from the LR's posterior to N(BF, SD^2)",
}


class Approximation(NamedTuple):
    """A normal distribution for the LR itself, by the log10 of its mean and of its SD."""

    log10_mean: float
    log10_sd: float

    def standardised(self, log10_values: Array) -> Array:
        """Give `(LR - mean) / SD`, without leaving logs until the end."""
        gaps = (log10_values - self.log10_mean) * LN10
        with np.errstate(divide="ignore", over="ignore"):
            log_size = np.maximum(gaps, 0) + np.log(-np.expm1(-np.abs(gaps)))
            return np.sign(gaps) * np.exp(log_size + (self.log10_mean - self.log10_sd) * LN10)


UNDEFINED = Approximation(math.nan, math.nan)


def _solve(information: Array, vector: Array) -> Array:
    """Solve for an information matrix, which must be positive definite."""
    return cho_solve(cho_factor(information), vector)


def _climbed(start: Normal, step: Array, data: Summary) -> Normal:
    height = start.log_likelihood(data)
    for halving in range(20):
        with suppress(np.linalg.LinAlgError):
            moved = start.moved(step / 2**halving)
            if moved.log_likelihood(data) >= height - 1e-13 * abs(height):
                return moved
    return start


def maximum_likelihood(data: Summary, start: Normal) -> Normal | None:
    """Find the estimate by Newton's method, or None where it has no positive definite B."""
    estimate = start
    for _ in range(MAX_STEPS):
        score = estimate.score(data)
        try:
            step = _solve(estimate.information(data), score)
        except np.linalg.LinAlgError:
            step = _solve(estimate.information(data, expected=True), score)
        if step @ score < CONVERGED:
            return estimate if np.linalg.eigvalsh(estimate.between)[0] > 0 else None
        estimate = _climbed(estimate, step, data)
    return None


def _variance_from_source(source: Normal, control: Summary, recovered: Summary) -> float:
    size = len(source.mean)
    entries = size * (size + 1) // 2
    free = np.r_[:size, size + entries : size + 2 * entries]
    gradient = source.score(recovered)[free]
    return float(gradient @ _solve(source.information(control)[np.ix_(free, free)], gradient))


def _delta_method(data: Summary, control: Summary, recovered: Summary, problem: Problem) -> Approximation:
    anova = Anova.of(data)
    data, control, recovered = (part.mapped(anova.mean, anova.basis.T) for part in (data, control, recovered))
    size = len(anova.mean)
    estimate = maximum_likelihood(data, Normal(np.zeros(size), np.diag(anova.ratios), np.eye(size)))
    if estimate is None:
        return UNDEFINED
    source = Normal.one_source(control.mean, control.within_scatter / control.n_rows)
    gradient, variance = -estimate.score(recovered), 0.0
    if problem == "specific":
        variance = _variance_from_source(source, control, recovered)
    else:
        gradient += estimate.score((control + recovered).as_one_source()) - estimate.score(control)
    variance += float(gradient @ _solve(estimate.information(data), gradient))
    centre = log10_lr(Mixture.of(estimate), source, control, recovered, problem)
    return Approximation(centre, centre + math.log10(variance) / 2)


def applies(model: str, features: int) -> bool:
    """Tell whether Lemma 3.1's normal is worked out. A mixture's likelihood has no regular maximum."""
    return model == "normal" and features <= MAX_FEATURES


def lemma_3_1(
    background: Summary, control: Summary, recovered: Summary, problem: Problem, model: str = "normal"
) -> Approximation:
    """Give the LR at the maximum likelihood estimate under M2, and its SD from the observed information.

    Both are NaN where that estimate does not exist, or has a singular covariance.
    """
    size = len(background.mean)
    if not applies(model, size) or (problem == "specific" and control.within_df < size):
        return UNDEFINED
    data = background + recovered if problem == "specific" else background + control + recovered
    try:
        return _delta_method(data, control, recovered, problem)
    except InputError, np.linalg.LinAlgError:
        return UNDEFINED


def distance_from_draws(log10_draws: Array, normal: Approximation) -> float:
    """Give the total variation over bins to which the normal gives equal mass."""
    if not math.isfinite(normal.log10_sd):
        return 1.0 if normal.log10_sd == math.inf else math.nan
    counts = np.histogram(ndtr(normal.standardised(log10_draws)), BINS, (0, 1))[0]
    return float(np.abs(counts / log10_draws.size - 1 / BINS).sum() / 2)


def distance_floor(draws: int) -> float:
    """Give what `distance_from_draws` reads, on average, for independent draws from the normal itself."""
    return math.sqrt((BINS - 1) / (2 * math.pi * draws))


def distance_between(first: Approximation, second: Approximation) -> float:
    """Give the total variation between two normals, by quadrature over the narrower."""
    if math.isnan(first.log10_sd + second.log10_sd):
        return math.nan
    narrow, wide = sorted((first, second), key=lambda normal: normal.log10_sd)
    ratio = 10 ** (narrow.log10_sd - wide.log10_sd)
    z, spacing = np.linspace(-8, 8, 1601, retstep=True)
    there = (wide.standardised(np.array(narrow.log10_mean)) + ratio * z).clip(-40, 40)
    excess = np.exp(-(z**2) / 2) - ratio * np.exp(-(there**2) / 2)
    return min(float(excess.clip(0).sum() * spacing / math.sqrt(2 * math.pi)), 1.0)


def lemma_values(posterior: LrPosterior, at_mle: Approximation) -> dict[str, float]:
    """Set Lemma 3.1's normal beside the posterior, and beside the normal of Theorem 3."""
    at_bf, draws = Approximation(posterior.log10_bf, posterior.log10_lr_sd), posterior.log10_lr_draws
    return {
        "log10_lr_sd": posterior.log10_lr_sd,
        "log10_mle_lr": at_mle.log10_mean,
        "log10_delta_sd": at_mle.log10_sd,
        "distance_to_mle_normal": distance_from_draws(draws, at_mle),
        "distance_between_normals": distance_between(at_mle, at_bf),
        "distance_to_bf_normal": distance_from_draws(draws, at_bf),
    }
