"""A PyMC model behind the likelihood protocol."""

from __future__ import annotations

import math
from functools import cache, cached_property
from typing import TYPE_CHECKING, get_args

import numpy as np

from bayeslr.data.limits import check, check_draws
from bayeslr.errors import InputError
from bayeslr.models.pymc.chain import LOG_RATIO
from bayeslr.models.pymc.compiled import CompiledModel
from bayeslr.models.pymc.escape import second_moment_diverges
from bayeslr.models.pymc.latent import MAX_EFFECTS, Integral
from bayeslr.models.pymc.roles import Names, Roles, listed
from bayeslr.models.pymc.rung import Chains
from bayeslr.models.pymc.tempered import Tempered
from bayeslr.numerics.bridge import log_ratio_along, variance_of_mean
from bayeslr.numerics.estimate import Estimate
from bayeslr.numerics.pareto import pareto_k
from bayeslr.types import LN10, Array, Problem, Proposition

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

BATCH = 2048
MAX_DRAWS = 300_000
ROUGH_LOG10_LR = 0.1

# Trajectories overflow now and then, and are rejected.
quietly = np.errstate(all="ignore")


class PymcLikelihood:
    """Any PyMC model, for `weigh` and `Experts.of`.

    Write one model with the priors, the background, and the items twice: as M1 has them, and as M2 has them.
    The LR function is the density of `m1` over that of `m2`. Data named in neither hold under both.

    Parameters
    ----------
    model : pymc.Model
        It is not changed, and later changes to it or its data have no effect here.
    m1, m2 : name, variable, or list of them
        The observed variables or potentials that give the items' likelihood under each proposition.
        A potential must be a whole log density, with its constants.
    latent : name, variable, or list of them
        The items' own random effects, which the LR function integrates out. All other free variables
        are parameters. One that informs only `m1` or only `m2` is refused, unless `latent=[]` confirms it.
    problem : {"common", "specific"}
        It only sets the wording and the equations' numbers.
    propositions : (str, str), optional
        M1 and M2 in your own words, as clauses that can follow "if".
    max_draws : int
        The most draws to spend on the Bayes factor, and again on the LR's SD.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     rate = pm.Gamma("rate", 2, 1)
    ...     _ = pm.Poisson("background", rate, observed=[1, 0, 3, 2])
    ...     _ = pm.Poisson("contact", rate + 6, observed=9)
    ...     _ = pm.Poisson("chance", rate, observed=9)
    >>> likelihood = PymcLikelihood(model, m1="contact", m2="chance")
    >>> likelihood.problem
    'common'
    """

    def __init__(
        self,
        model: pm.Model,
        *,
        m1: Names,
        m2: Names,
        latent: Names | None = None,
        problem: Problem = "common",
        propositions: tuple[str, str] | None = None,
        max_draws: int = MAX_DRAWS,
    ) -> None:
        if problem not in get_args(Problem.__value__):
            raise InputError(f"problem must be 'common' or 'specific', not {problem!r}.")
        if propositions is not None:
            if isinstance(propositions, str) or [type(clause) for clause in propositions] != [str, str]:
                raise InputError(f"propositions must be two clauses, for M1 and M2; got {propositions!r}.")
            self.propositions = tuple(propositions)
        check_draws(max_draws)
        self.problem, self._max_draws = problem, max_draws
        self._roles = Roles.of(model, m1, m2, latent)
        self._model = CompiledModel(model, self._roles)
        check(len(self._model.initial) - self._model.n_parameters, MAX_EFFECTS, "latent effects")
        self._targets: dict[float, Tempered] = {}

    def _target(self, power: float) -> Tempered:
        """Tune at a whole power from the one below and the prior, and at any other from those either side."""
        if power not in self._targets:
            gap = 1 / power.as_integer_ratio()[1]
            near = [power - gap, power + gap] if gap < 1 else [power - 1] * (power > 0)
            self._targets[power] = Tempered(
                self._model, power, list(map(self._target, near)), search=gap == 1
            )
        return self._targets[power]

    @cached_property
    def _integrals(self) -> list[Integral]:
        integrals = []
        for terms, power in ((self._roles.m1, 1.0), (self._roles.m2, 0.0)):
            places, joint = self._model.integrand(terms)
            integrals.append(Integral(joint, np.concatenate(self._target(power).pilot.points[..., places])))
        return integrals

    def _integrated_log_lr(self, points: Array) -> tuple[Array, float]:
        """Give the LR function with the latent effects integrated out, and its typical error."""
        rows = np.ascontiguousarray(np.concatenate(points[..., : self._model.n_parameters]))
        first, second = (integral(rows) for integral in self._integrals)
        error = np.quantile(np.hypot(first[:, 1], second[:, 1]), 0.9)
        return (first[:, 0] - second[:, 0]).reshape(points.shape[:2]), float(error)

    @quietly
    def posterior(self, proposition: Proposition, draws: int, rng: np.random.Generator) -> xr.Dataset:
        chains = Chains(self._target(float(proposition == "M1")))
        drawn, doubts = chains.draw(draws, rng), []
        if chains.kept_diverging or drawn.diverged.any():
            amount = "many" if chains.kept_diverging else f"{drawn.diverged.sum():.0f}"
            doubts.append(
                f"The sampler had {amount} divergent transitions under {proposition}, so it may miss part of "
                "that posterior. Another parameterisation may help."
            )
        if not chains.mixed:
            doubts.append(f"The sampler's chains disagree about the posterior under {proposition}.")
        if self._roles.latent:
            error = self._integrated_log_lr(drawn.points[:, :: max(draws // 128, 1)])[1] / LN10
            if not error <= ROUGH_LOG10_LR:
                doubts.append(
                    f"Integrating out {listed(self._roles.latent)} leaves errors of {error:.1g} in log10 LR "
                    f"under {proposition}. They blur the intervals and averages, but not the Bayes factor."
                )
        return self._model.labelled(drawn.points).assign_attrs(doubts="\n".join(doubts))

    @quietly
    def log_lr(self, parameters: xr.Dataset) -> Array:
        points = self._model.points(parameters)
        if self._roles.latent:
            return self._integrated_log_lr(points)[0]
        return self._model.evaluate_each(points, 0)[..., LOG_RATIO]

    def _along(self, start: float, end: float, precision: float, rng: np.random.Generator) -> Estimate:
        chains = cache(lambda power: Chains(self._target(power)))
        return log_ratio_along(chains, start, end, precision, rng, batch=BATCH, budget=self._max_draws)

    def _mean_under_m1(self, rng: np.random.Generator) -> Estimate:
        """Average the LR over draws. With latent effects its square is no density that could be sampled."""
        chains = Chains(self._target(1.0))
        log_lr = self._integrated_log_lr(chains.draw(BATCH, rng).points)[0]
        weights = np.exp(log_lr - log_lr.max())
        doubt = "with latent effects it comes from draws alone, which cannot show whether it is infinite"
        if pareto_k(log_lr) >= 0.5:
            doubt += ", and their heavy tail suggests that it is far larger"
        error = math.sqrt(variance_of_mean(weights)) / weights.mean()
        return Estimate(math.log(weights.mean()) + log_lr.max(), error, (doubt, *chains.doubts))

    @quietly
    def log_moment(self, power: int, precision: float, rng: np.random.Generator) -> Estimate:
        if power not in (1, 2):
            raise InputError(f"power must be 1 or 2, not {power!r}.")
        if power == 1:
            return self._along(0.0, 1.0, precision, rng)
        if self._roles.latent:
            return self._along(0.0, 1.0, precision, rng) + self._mean_under_m1(rng)
        if second_moment_diverges(self._target(1.0)):
            return Estimate(math.inf)
        return self._along(0.0, 2.0, precision, rng)
