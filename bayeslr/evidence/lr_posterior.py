"""The posterior of the likelihood ratio under M2: its mean, which is the Bayes factor, and its spread."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from bayeslr.errors import InputError
from bayeslr.evidence import intervals
from bayeslr.evidence.intervals import Interval
from bayeslr.models.protocol import Effort, Likelihood
from bayeslr.numerics.estimate import Estimate
from bayeslr.types import LN10, Array

PRECISION, DRAWS = Effort.precision, Effort.draws
# In natural logs. It keeps the error of log10 SD near 0.02 or less wherever the second moment is used.
SECOND_MOMENT_PRECISION = 0.04
TRUSTED_LOG10_SD_ERROR = 0.075


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LrPosterior:
    """The Bayes factor, and what Theorem 3 and the quantile intervals need.

    Attributes
    ----------
    log10_bf : float
        log10 of the Bayes factor for M1 over M2.
    log10_bf_mcse : float
        The Monte Carlo standard error of `log10_bf`.
    log10_lr_sd : float
        log10 of the LR's posterior SD, which is not the SD of log10 LR. It can be `inf`.
    log10_lr_draws : ndarray, shape (chain, draw)
        The LR function at the draws under M2.
    converged : bool
        Whether the Bayes factor reached the precision asked for, with no cause for doubt.
    warnings : list of str
    """

    log10_bf: float
    log10_bf_mcse: float
    log10_lr_sd: float
    log10_lr_draws: Array
    converged: bool
    warnings: list[str]

    @property
    def bf(self) -> float:
        """The Bayes factor itself, or zero or infinity where a float cannot hold it."""
        return intervals.from_log10(self.log10_bf)

    def interval(self, level: float = 0.95, *, include_mc_error: bool = False) -> Interval:
        """Give Theorem 3's interval for the LR: BF +/- z SD, truncated at zero.

        With `include_mc_error`, the Monte Carlo variance of the Bayes factor is added to the LR's
        posterior variance. An infinite SD gives all of (0, infinity).
        """
        log10_sd = self.log10_lr_sd
        if include_mc_error and self.log10_bf_mcse:
            log_error = self.log10_bf * LN10 + math.log(self.log10_bf_mcse * LN10)
            log10_sd = np.logaddexp(2 * LN10 * log10_sd, 2 * log_error) / (2 * LN10)
        return intervals.theorem_3(self.log10_bf, log10_sd, level, self.log10_lr_draws)

    def equal_tailed_interval(self, level: float = 0.95) -> Interval:
        """Give the central quantile interval of the LR's posterior. It need not hold the Bayes factor."""
        return intervals.equal_tailed(level, self.log10_lr_draws)

    def hdi(self, level: float = 0.95) -> Interval:
        """Give the highest-density interval of log10 LR. It need not hold the Bayes factor."""
        return intervals.highest_density(level, self.log10_lr_draws)


def check_precision(precision: float) -> None:
    if not isinstance(precision, Real) or not 0 < precision < math.inf:
        raise InputError(f"precision must be a standard error above zero, in log10; got {precision!r}.")


def _log_sd(mean: Estimate, second: Estimate, log_lr: Array) -> Estimate:
    """Take the SD from the two moments, or from the draws where those are the sharper guide.

    The moments see tails that no draw reaches, but their difference is noisy if the LR hardly varies.
    """
    if math.isinf(second.value):
        return second
    excess, error = second.value - 2 * mean.value, math.hypot(second.error, 2 * mean.error)
    weights = np.exp(log_lr - log_lr.max())
    sampled = math.log1p(weights.var() / weights.mean() ** 2)
    if excess <= 0 or (excess < 20 * error and abs(excess - sampled) < 4 * error and sampled < 1):
        return Estimate(mean.value + math.log(math.expm1(sampled) or 1e-300) / 2)
    share = -math.expm1(-excess)
    return Estimate((second.value + math.log(share)) / 2, error / share / 2, second.doubts)


def _shortfall(estimate: Estimate, what: str, log10_wanted: float) -> list[str]:
    causes = list(estimate.doubts)
    if not estimate.error <= log10_wanted * LN10:
        error = (
            f"its standard error is {estimate.error / LN10:.2g} in log10, above the {log10_wanted:g} wanted"
        )
        causes.append(f"{error}, after all the work allowed")
    return [f"{what} has not converged: {'; '.join(causes)}."] if causes else []


def lr_posterior(
    likelihood: Likelihood, log_lr: Array, precision: float, rng: np.random.Generator
) -> LrPosterior:
    """Estimate the LR's two moments, given the natural log of the LR function at draws under M2."""
    mean = likelihood.log_moment(1, precision * LN10, rng)
    if not math.isfinite(mean.value) or np.isnan(log_lr).any():
        raise InputError(
            "The Bayes factor cannot be computed in floating point. Check that the items, the background "
            "and the prior are in the same units and on the same scale."
        )
    sd = _log_sd(mean, likelihood.log_moment(2, SECOND_MOMENT_PRECISION, rng), log_lr)
    unsettled = _shortfall(mean, "The Bayes factor", precision)
    return LrPosterior(
        log10_bf=float(mean.value / LN10),
        log10_bf_mcse=float(mean.error / LN10),
        log10_lr_sd=float(sd.value / LN10),
        log10_lr_draws=log_lr / LN10,
        converged=not unsettled,
        warnings=unsettled + _shortfall(sd, "The LR's posterior SD", TRUSTED_LOG10_SD_ERROR),
    )
