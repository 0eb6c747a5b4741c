"""Credible intervals for the likelihood ratio."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from bayeslr.errors import InputError
from bayeslr.types import LN10, Array

HOW_TO_READ = (
    "The interval gives probable values of the LR given these limited data and this prior. It is not a "
    "range for the LR that unlimited data would give, and under an ill-chosen prior it can miss that value."
)


def from_log10(log10_value: float) -> float:
    """Give a power of ten, or zero or infinity where a float cannot hold it."""
    return math.inf if log10_value > 308.25 else 10.0**log10_value


@dataclass(frozen=True)
class Interval:
    """A credible interval for the LR, under M2.

    Attributes
    ----------
    log10_lower, log10_upper : float
        An end at zero is `-inf`, and one at infinity is `inf`.
    level : float
        The probability asked for.
    mass : float
        The share of the LR's posterior draws that the interval really holds.
    """

    log10_lower: float
    log10_upper: float
    level: float
    mass: float

    @classmethod
    def holding(cls, log10_lower: float, log10_upper: float, level: float, draws: Array) -> Interval:
        mass = np.mean((draws >= log10_lower) & (draws <= log10_upper))
        return cls(float(log10_lower), float(log10_upper), level, float(mass))

    @property
    def lower(self) -> float:
        return from_log10(self.log10_lower)

    @property
    def upper(self) -> float:
        return from_log10(self.log10_upper)

    @property
    def log10_ends(self) -> tuple[float, float]:
        return self.log10_lower, self.log10_upper

    @property
    def truncated(self) -> bool:
        """Whether the lower end was cut off at zero."""
        return self.log10_lower == -math.inf


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"level must be a probability between 0 and 1, such as 0.95; got {level!r}.")


def theorem_3(log10_bf: float, log10_sd: float, level: float, draws: Array) -> Interval:
    """Give BF +/- z SD, truncated at zero, without leaving logs."""
    check_level(level)
    log_reach = (log10_sd - log10_bf) * LN10 + math.log(NormalDist().inv_cdf((1 + level) / 2))
    lower = math.log(-math.expm1(log_reach)) if log_reach < 0 else -math.inf
    upper = np.logaddexp(0, log_reach)
    return Interval.holding(log10_bf + lower / LN10, log10_bf + upper / LN10, level, draws)


def equal_tailed(level: float, draws: Array) -> Interval:
    check_level(level)
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
    return Interval.holding(lower, upper, level, draws)


def highest_density(level: float, draws: Array) -> Interval:
    """Give the shortest interval for log10 LR that holds the level's share of the draws."""
    check_level(level)
    ordered = np.sort(draws, axis=None)
    span = math.floor(level * len(ordered))
    first = np.argmin(ordered[span:] - ordered[: len(ordered) - span])
    return Interval.holding(ordered[first], ordered[first + span], level, draws)
