"""The robust model bound to two items."""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.models.protocol import Effort
from bayeslr.models.robust import labelled
from bayeslr.models.robust.bridging import Bridge, Run, join, run_both, standard_error
from bayeslr.models.robust.case import CASE_SOURCES, DEPTH, Case, common_log_lr
from bayeslr.models.robust.ensemble import KEPT_CHAINS, LEAST_CHAINS, Ensemble, on_all_cores
from bayeslr.models.robust.readings import densities, read_items
from bayeslr.models.robust.specific import log_given_source
from bayeslr.numerics.cores import available_cores
from bayeslr.numerics.estimate import Estimate
from bayeslr.types import LN10, Array, Problem, Proposition

if TYPE_CHECKING:
    import xarray as xr

READING_DEPTH = 13.0
# Costs are roughly microseconds. A chain's draws under a proposition may take this, within these sweeps.
RUN_COST, LEAST_SWEEPS, MOST_SWEEPS = 5000, 16, 64
# The work that a Bayes factor may take at the default precision, and how many times that a finer one may.
BUDGET, MOST_BUDGETS = 2.5e6, 200
# Chains get longer, and sums deeper, until the precision is this many times finer than the default.
FINEST = 10
LEAST_EFFECTIVE_DRAWS = 10


class RobustLikelihood:
    """Implements `protocol.Likelihood`."""

    # The bridge judges the mixing itself, and keeps any further work within the budget.
    effort = Effort(precision=0.1, draws=1024, most_rhat=math.inf, least_ess=0)

    def __init__(
        self, ensemble: Ensemble, control: Measurements, recovered: Measurements, problem: Problem
    ) -> None:
        self.problem, self._ensemble, self._settings = problem, ensemble, ensemble.settings
        items = read_items([control, recovered], self._settings, ensemble.sample, READING_DEPTH)
        self._case = Case.of(items, self._settings)
        self._runs: list[dict[Proposition, Run]] = []
        background = ensemble.background
        self._visit_cost = (
            background.source_cost / background.period + background.class_cost + self._case.cost
        )
        self._sweeps = int(np.clip(RUN_COST / self._visit_cost, LEAST_SWEEPS, MOST_SWEEPS))
        self._bridge: Bridge | None = None
        self._drawn_for_sd: xr.Dataset | None = None

    def _add_chains(self, count: int, sweeps: int, rng: np.random.Generator) -> Bridge:
        def run(number: int, stream: np.random.Generator) -> dict[Proposition, Run]:
            runs = run_both(self._ensemble.chain(number), self._case, sweeps, stream)
            kept = number < KEPT_CHAINS
            return runs if kept else {name: run._replace(chain=None) for name, run in runs.items()}

        self._runs += on_all_cores(run, range(len(self._runs), count), rng)
        return join(self._runs)

    def _bayes_factor(self, precision: float, rng: np.random.Generator) -> Bridge:
        """Add chains until the error is small enough, or the budget is spent."""
        finer = min(max(self.effort.precision * LN10 / precision, 1), FINEST)
        # More chains do not shrink the bias from few draws a chain, or from skipped terms.
        sweeps = round(self._sweeps * math.sqrt(finer))
        if self._bridge is None or sweeps > len(self._runs[0]["M2"].log_lrs):
            self._runs, self._case = [], self._case._replace(depth=DEPTH + 3 * math.log(finer))
            self._bridge = self._add_chains(LEAST_CHAINS, sweeps, rng)
        sweeps = len(self._runs[0]["M2"].log_lrs)
        cost = self._ensemble.warm_up * self._ensemble.background.sweep_cost + 3.5 * sweeps * self._visit_cost
        most = int(min(finer**4, MOST_BUDGETS) * max(BUDGET / cost, LEAST_CHAINS))
        while len(self._runs) < most:
            estimate = self._bridge.estimate
            if estimate.error <= precision and not estimate.doubts:
                break
            # Overshoot, so that stopping seldom depends on an error that came out small by luck.
            wanted = math.ceil(len(self._runs) * 1.3 * max(estimate.error / precision, 1.2) ** 2)
            self._bridge = self._add_chains(min(wanted, most), sweeps, rng)
        return self._bridge

    def posterior(self, proposition: Proposition, draws: int, rng: np.random.Generator) -> xr.Dataset:
        """Draw from chains that are chosen by their weights, so that the draws count equally."""
        if proposition == "M1" and self._drawn_for_sd is not None and draws <= self.effort.draws:
            return self._drawn_for_sd
        bridge = self._bridge or self._bayes_factor(self.effort.precision * LN10, rng)
        cumulative = bridge.weights[proposition][:KEPT_CHAINS].cumsum()
        chosen = cumulative.searchsorted(
            (np.arange(LEAST_CHAINS) + rng.random()) / LEAST_CHAINS * cumulative[-1]
        )
        sweeps = max(-(-draws // LEAST_CHAINS), 4)

        def draw(number: int, stream: np.random.Generator) -> dict[str, Array]:
            chain = self._runs[number][proposition].chain
            assert chain is not None
            states = chain.branch().visit(self._case, proposition, sweeps, stream, sweeps).states
            return labelled.variables(states, self._settings, self.problem)

        return labelled.as_dataset(on_all_cores(draw, chosen, rng), self._settings.features)

    def _chain_log_lr(self, named: dict[str, Array]) -> Array:
        draws, items = labelled.as_population(named, self._settings).packed(), self._case.items
        if self.problem == "common":
            return common_log_lr(densities(draws, items, CASE_SOURCES, DEPTH))
        in_population = densities(draws, items, CASE_SOURCES[1:2], DEPTH)[:, 0]
        return log_given_source(named, items, self._settings) - in_population

    def log_lr(self, parameters: xr.Dataset) -> Array:
        with ThreadPoolExecutor(available_cores()) as pool:
            return np.array(list(pool.map(self._chain_log_lr, labelled.by_chain(parameters))))

    def _second_moment(self, rng: np.random.Generator) -> Estimate:
        """Use E_M2[LR^2] = BF E_M1[LR]. It is finite, because the recovered rows may always be wild."""
        factor, weights, influences = self._bridge or self._bayes_factor(self.effort.precision * LN10, rng)
        if self.problem == "common":
            log_lrs, chain_weights = np.array([runs["M1"].log_lrs for runs in self._runs]), weights["M1"]
            shared, apart = influences, 0.0
        else:  # Eq 6 needs draws of its own.
            self._drawn_for_sd = self.posterior("M1", self.effort.draws, rng)
            log_lrs = self.log_lr(self._drawn_for_sd)
            chain_weights, shared, apart = np.ones(len(log_lrs)), np.zeros(len(log_lrs)), factor.error
        terms = chain_weights[:, None] * np.exp(log_lrs - log_lrs.max())
        own = terms.mean(axis=1) / terms.mean() - chain_weights
        error = math.hypot(apart, standard_error(shared + own, chain_weights))
        few = terms.sum() ** 2 / (terms**2).sum() < LEAST_EFFECTIVE_DRAWS
        doubts = ("a few draws decide the posterior SD of the LR, so it may be too small",) * bool(few)
        return Estimate(factor.value + log_lrs.max() + math.log(terms.mean()), error, factor.doubts + doubts)

    def log_moment(self, power: int, precision: float, rng: np.random.Generator) -> Estimate:
        if power not in (1, 2):
            raise ValueError(f"The robust model has moments of power 1 and 2, not {power}.")
        return self._bayes_factor(precision, rng).estimate if power == 1 else self._second_moment(rng)
