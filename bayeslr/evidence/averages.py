"""The Bayes factor as a plain average of the LR function (Eq 13-16)."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslr.evidence.lr_posterior import LrPosterior
from bayeslr.numerics.bridge import variance_of_mean
from bayeslr.numerics.pareto import pareto_k
from bayeslr.types import LN10, Array, Problem, Proposition

EQUATIONS = {("common", "M2"): 13, ("specific", "M2"): 14, ("common", "M1"): 15, ("specific", "M1"): 16}
LEAST_ESS = 100
INFINITE_VARIANCE = 0.5
DISAGREEMENT = 4


@dataclass(frozen=True)
class Average:
    """One of Eq 13-16, estimated from posterior draws.

    Attributes
    ----------
    equation : int
    proposition : {"M2", "M1"}
        Whose posterior the draws are from. Under M1 the average is a harmonic mean.
    log10_bf : float
    log10_mcse : float or None
        None where the average has no standard error that could be believed.
    ess : float
        The number of draws that really carry the average.
    pareto_k : float
        The shape of the averaged values' tail.
    flaw : str
        Why the average is unreliable, or "" if it is reliable.
    """

    equation: int
    proposition: Proposition
    log10_bf: float
    log10_mcse: float | None
    ess: float
    pareto_k: float
    flaw: str

    @property
    def reliable(self) -> bool:
        return not self.flaw


def average(log10_lr: Array, proposition: Proposition, problem: Problem, headline: LrPosterior) -> Average:
    """Average the LR over draws under M2, or its reciprocal under M1, and judge the result."""
    sign = 1 if proposition == "M2" else -1
    log_weights = sign * LN10 * log10_lr
    weights = np.exp(log_weights - log_weights.max())
    value = sign * (math.log(weights.mean()) + log_weights.max()) / LN10
    error = math.sqrt(variance_of_mean(weights)) / weights.mean() / LN10
    ess, shape = float(weights.sum() ** 2 / (weights**2).sum()), pareto_k(log_weights)
    # Under M2 the true variance is known, and can lie in a tail that no draw reached.
    log10_spread = headline.log10_lr_sd - headline.log10_bf if proposition == "M2" else -math.inf
    flaws = {
        "infinite variance": log10_spread == math.inf,
        "few draws carry it": ess < LEAST_ESS,
        "heavy tail": shape >= INFINITE_VARIANCE,
        "the draws miss the tail": 2 * log10_spread > math.log10(weights.size / LEAST_ESS),
        "far from the Bayes factor": abs(value - headline.log10_bf)
        > DISAGREEMENT * math.hypot(error, headline.log10_bf_mcse) + 1e-9,
    }
    flaw = next((flaw for flaw, found in flaws.items() if found), "")
    equation = EQUATIONS[problem, proposition]
    return Average(equation, proposition, float(value), None if flaw else float(error), ess, shape, flaw)
