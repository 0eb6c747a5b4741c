"""The robust model bound to two items."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp

from bayeslr.data.measurements import Measurements
from bayeslr.models.protocol import Effort
from bayeslr.models.robust import labelled
from bayeslr.models.robust.chains import CASE_SOURCES, Chains, Visit, common_log_lr
from bayeslr.models.robust.readings import densities, read_items
from bayeslr.models.robust.sources import DEPTH
from bayeslr.models.robust.specific import log_given_source
from bayeslr.numerics.bridge import LEAST_SHARED_DRAWS, bennett
from bayeslr.numerics.estimate import Estimate
from bayeslr.types import LN10, Array, Problem, Proposition

if TYPE_CHECKING:
    import xarray as xr

READING_DEPTH = 20.0
SETTLING_SWEEPS, LEAST_SWEEPS = 16, 64
# The work that a Bayes factor may take at the default precision, in the units of `Chains.sweep_cost`.
BUDGET, MOST_BUDGETS, READING_COST = 5e6, 100, 0.4
LEAST_EFFECTIVE_DRAWS, MOST_RHAT = 10, 1.5


def _error(influences: Array) -> float:
    """Take the standard error from whole chains, which stays honest when they explore different modes."""
    return float(influences.std(ddof=1) / math.sqrt(len(influences)))


class RobustLikelihood:
    """Implements `protocol.Likelihood`, with one set of chains for each proposition."""

    # The bridge judges the mixing itself, and keeps any further work within the budget.
    effort = Effort(precision=0.05, draws=2048, most_rhat=math.inf, least_ess=0)

    def __init__(
        self, fitted: Chains, control: Measurements, recovered: Measurements, problem: Problem
    ) -> None:
        self.problem, self._fitted, self._settings = problem, fitted, fitted.settings
        self._items = read_items(
            [control, recovered], self._settings, fitted.state.population.packed(), READING_DEPTH
        )
        self._chains: dict[Proposition, Chains] = {}
        self._log_lrs: dict[Proposition, list[Array]] = {"M1": [], "M2": []}
        self._log_lrs_for_sd: list[Array] = []

    @property
    def _sweeps(self) -> int:
        return max(len(self._log_lrs["M2"]), LEAST_SWEEPS)

    def _visits(self, proposition: Proposition, sweeps: int, rng: np.random.Generator) -> Iterator[Visit]:
        if proposition not in self._chains:
            self._chains[proposition] = self._fitted.branch()
            for _ in range(SETTLING_SWEEPS):
                self._chains[proposition].visit(self._items, proposition, rng)
        for _ in range(sweeps):
            visit = self._chains[proposition].visit(self._items, proposition, rng)
            log_lr = common_log_lr(visit.log_densities)
            self._log_lrs[proposition].append(log_lr)
            if proposition == "M1":
                self._log_lrs_for_sd.append(
                    log_lr if self.problem == "common" else self._specific_log_lr(visit)
                )
            yield visit

    def _specific_log_lr(self, visit: Visit) -> Array:
        named = labelled.source_variables(visit, self._settings)
        return log_given_source(named, self._items, self._settings) - visit.log_densities[:, 1]

    def posterior(self, proposition: Proposition, draws: int, rng: np.random.Generator) -> xr.Dataset:
        visits = self._visits(proposition, max(-(-draws // self._fitted.count), 4), rng)
        named = [labelled.variables(visit, self._settings, self.problem) for visit in visits]
        return labelled.as_dataset(named, self._settings.features)

    def _chain_log_lr(self, named: dict[str, Array]) -> Array:
        draws = labelled.as_population(named, self._settings).packed()
        if self.problem == "common":
            return common_log_lr(densities(draws, self._items, CASE_SOURCES, DEPTH))
        in_population = densities(draws, self._items, CASE_SOURCES[1:2], DEPTH)[:, 0]
        return log_given_source(named, self._items, self._settings) - in_population

    def log_lr(self, parameters: xr.Dataset) -> Array:
        return np.array([self._chain_log_lr(named) for named in labelled.by_chain(parameters)])

    def _bridge(self, sweeps: int, rng: np.random.Generator) -> tuple[Estimate, Array]:
        """Bridge the two posteriors once each has run `sweeps`, and give each chain's influence too."""
        for proposition, done in self._log_lrs.items():
            for _ in self._visits(proposition, sweeps - len(done), rng):
                pass
        apart, together = np.array(self._log_lrs["M2"]), np.array(self._log_lrs["M1"])
        value, up, down = bennett(apart, -together)
        influences = (up.mean(axis=0) - down.mean(axis=0)) / max(up.mean(), 1e-300)
        doubts = []
        if 2 * up.sum() < LEAST_SHARED_DRAWS:
            doubts.append("the posteriors under the two propositions barely overlap")
        if apart.var() > MOST_RHAT**2 * apart.var(axis=0).mean():
            doubts.append("its chains group the sources in ways that give very different LRs")
        return Estimate(value, _error(influences), tuple(doubts)), influences

    def _bayes_factor(self, precision: float, rng: np.random.Generator) -> tuple[Estimate, Array]:
        budgets = min(max(self.effort.precision * LN10 / precision, 1) ** 2, MOST_BUDGETS)
        readings = self._fitted.count * np.diff(self._items.reading_starts).prod()
        cost = 2 * (self._fitted.sweep_cost + READING_COST * readings)
        most = int(budgets * max(BUDGET / cost, LEAST_SWEEPS))
        sweeps = self._sweeps
        while True:
            estimate, influences = self._bridge(sweeps, rng)
            if sweeps >= most or (estimate.error <= precision and not estimate.doubts):
                return estimate, influences
            sweeps = min(math.ceil(sweeps * 1.3 * max(estimate.error / precision, 1.3) ** 2), most)

    def log_moment(self, power: int, precision: float, rng: np.random.Generator) -> Estimate:
        if power not in (1, 2):
            raise ValueError(f"The robust model has moments of power 1 and 2, not {power}.")
        if power == 1:
            return self._bayes_factor(precision, rng)[0]
        factor, influences = self._bridge(self._sweeps, rng)
        # E_M2[LR^2] = BF E_M1[LR]. It is finite, because the recovered rows may always be wild.
        log_lrs = np.array(self._log_lrs_for_sd)
        log_mean = logsumexp(log_lrs) - math.log(log_lrs.size)
        weights = np.exp(log_lrs - log_mean)
        few = weights.size / (weights**2).mean() < LEAST_EFFECTIVE_DRAWS
        doubts = ("a few draws decide the posterior SD of the LR, so it may be too small",) if few else ()
        return Estimate(
            factor.value + log_mean, _error(influences + weights.mean(axis=0)), factor.doubts + doubts
        )
