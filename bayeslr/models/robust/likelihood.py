"""The robust model bound to two items."""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.models.protocol import Effort
from bayeslr.models.robust import labelled
from bayeslr.models.robust.bridging import Run, run_both, sweeps_to_settle
from bayeslr.models.robust.case import CASE_SOURCES, DEPTH, Case, common_log_lr
from bayeslr.models.robust.chains import Kept
from bayeslr.models.robust.ensemble import FIRST_CHAINS, KEPT_CHAINS, LEAST_CHAINS, Ensemble, on_all_cores
from bayeslr.models.robust.factor import Factor
from bayeslr.models.robust.readings import densities, read_items
from bayeslr.models.robust.specific import RECOVERED, favours_given_source, log_given_source
from bayeslr.models.robust.state import State
from bayeslr.models.robust.urn import Chances, limited
from bayeslr.numerics.cores import available_cores
from bayeslr.numerics.estimate import Estimate
from bayeslr.numerics.memo import Memo
from bayeslr.numerics.ratios import weighted_error
from bayeslr.types import LN10, Array, Indices, Problem, Proposition

if TYPE_CHECKING:
    import xarray as xr

READING_DEPTH = 13.0
# Costs are roughly microseconds. A chain's draws under a proposition may take this, within these sweeps.
RUN_COST, LEAST_SWEEPS, MOST_SWEEPS = 5000, 16, 64
# Chains start again, longer, if the first show that the items need this many times the sweeps.
RESTART_RATIO = 1.5
# The work that a Bayes factor may take at the default precision, and how many times that a finer one may.
BUDGET, MOST_BUDGETS = 2.5e6, 200
# Chains get longer, and sums deeper, until the precision is this many times finer than the default.
FINEST = 10
LEAST_EFFECTIVE_DRAWS = 10
# The first chains keep up to this many of the bridge's draws, which then serve in the posteriors too.
KEPT_DRAWS = 32
TWIN_VARIABLES = ("twin_chance", "twin_favour")
AT_CEILING = (
    "The Bayes factor is at its ceiling, and closer agreement would hardly raise it. A different source "
    "may be a twin that passes for the same one, and this background cannot show that twins are rarer."
)


def _evenly_picked(weights: Array, count: int, rng: np.random.Generator) -> Indices:
    """Pick places in order, each about as often as its weight asks."""
    cumulative = weights.cumsum()
    return cumulative.searchsorted((np.arange(count) + rng.random()) / count * cumulative[-1])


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
        self._neighbours = ensemble.twins.neighbours(items.split_rows())
        self._runs: list[dict[Proposition, Run]] = []
        self._chances: list[Chances] = []
        self._bridge_draws: dict[tuple[int, Proposition], dict[str, Array]] = {}
        background = ensemble.background
        self._visit_cost = (
            background.source_cost / background.period + background.class_cost + self._case.cost
        )
        self._sweeps = int(np.clip(RUN_COST / self._visit_cost, LEAST_SWEEPS, MOST_SWEEPS))
        self._factor: Factor | None = None
        self._drawn_together: dict[int, xr.Dataset] = {}
        self._log_densities: Memo[Array] = Memo()

    @property
    def remarks(self) -> tuple[str, ...]:
        return (AT_CEILING,) * bool(self._factor and self._factor.at_ceiling)

    def _named(self, kept: Kept) -> dict[str, Array]:
        named = labelled.variables(kept.states, self._settings, self.problem)
        self._log_densities.add(labelled.population_rows(named), kept.log_densities)
        favours = favours_given_source(named) if self.problem == "specific" else kept.favours
        return named | {"twin_favour": favours}

    def _add_chains(self, count: int, sweeps: int, rng: np.random.Generator) -> Factor:
        twins = self._ensemble.twins

        def run(number: int, stream: np.random.Generator) -> tuple[dict[Proposition, Run], Chances]:
            chain = self._ensemble.chain(number)
            draw = State.stacked([chain.state]).packed
            chances = twins.chances(self._neighbours, draw, twins.log_rates(draw))
            keep, early = min(sweeps, KEPT_DRAWS), number < LEAST_CHAINS
            runs = run_both(chain, self._case, sweeps, stream, {"M1": keep, "M2": keep * early})
            for name, run in runs.items():
                if early:
                    self._bridge_draws[number, name] = self._named(run.kept)
                branch = run.chain if number < KEPT_CHAINS else None
                runs[name] = run._replace(chain=branch, kept=run.kept.without_states())
            return runs, chances

        for runs, chances in on_all_cores(run, range(len(self._runs), count), rng):
            self._runs.append(runs)
            self._chances.append(chances)
        return Factor.of(self._runs, self._chances)

    def _start(self, sweeps: int, rng: np.random.Generator) -> Factor:
        self._runs, self._chances, self._bridge_draws, self._drawn_together = [], [], {}, {}
        return self._add_chains(FIRST_CHAINS, sweeps, rng)

    def _bayes_factor(self, precision: float, rng: np.random.Generator) -> Factor:
        """Add chains until the error is small enough, or the budget is spent."""
        finer = min(max(self.effort.precision * LN10 / precision, 1), FINEST)
        # More chains do not shrink the bias from few draws a chain, or from skipped terms.
        sweeps = round(self._sweeps * math.sqrt(finer))
        if self._factor is None or sweeps > len(self._runs[0]["M2"].log_lrs):
            self._case = self._case._replace(depth=DEPTH + 3 * math.log(finer))
            self._factor = self._start(sweeps, rng)
            needed = sweeps_to_settle(self._runs)
            if needed > RESTART_RATIO * self._sweeps and not self._factor.surely_at_ceiling:
                self._sweeps, sweeps = needed, round(needed * math.sqrt(finer))
                self._factor = self._start(sweeps, rng)
            if not self._factor.surely_at_ceiling:
                self._factor = self._add_chains(LEAST_CHAINS, sweeps, rng)
        sweeps = len(self._runs[0]["M2"].log_lrs)
        cost = self._ensemble.warm_up * self._ensemble.background.sweep_cost + 3.5 * sweeps * self._visit_cost
        most = int(min(finer**4, MOST_BUDGETS) * max(BUDGET / cost, LEAST_CHAINS))
        while len(self._runs) < most:
            estimate = self._factor.estimate
            if estimate.error <= precision and not estimate.doubts:
                break
            # Overshoot, so that stopping seldom depends on an error that came out small by luck.
            wanted = math.ceil(len(self._runs) * 1.3 * max(estimate.error / precision, 1.2) ** 2)
            self._factor = self._add_chains(min(wanted, most), sweeps, rng)
        return self._factor

    def _known_factor(self, rng: np.random.Generator) -> Factor:
        return self._factor or self._bayes_factor(self.effort.precision * LN10, rng)

    def _draw(self, proposition: Proposition, sweeps: int, rng: np.random.Generator) -> xr.Dataset:
        """Draw without twins. Chains are chosen by their weights, so that the draws count equally."""
        weights = self._known_factor(rng).weights[proposition][:KEPT_CHAINS]
        chosen = _evenly_picked(weights, LEAST_CHAINS, rng)

        def draw(place: int, stream: np.random.Generator) -> dict[str, Array]:
            number = int(chosen[place])
            chain = self._runs[number][proposition].chain
            assert chain is not None
            # A chain that is chosen again makes all its draws afresh.
            unused = number < LEAST_CHAINS and number not in chosen[:place]
            parts = [self._bridge_draws[number, proposition]] if unused else []
            more = sweeps - sum(len(part["twin_favour"]) for part in parts)
            if more > 0:
                _, kept = chain.branch().visit(self._case, proposition, more, stream, more)
                parts.append(self._named(kept))
            return {name: np.concatenate([part[name] for part in parts])[-sweeps:] for name in parts[0]}

        return labelled.as_dataset(on_all_cores(draw, range(LEAST_CHAINS), rng), self._settings.features)

    def _together(self, sweeps: int, rng: np.random.Generator) -> xr.Dataset:
        """Give draws for one source, which serve for twins too once they are weighted by the favour."""
        if sweeps not in self._drawn_together:
            self._drawn_together = {sweeps: self._draw("M1", sweeps, rng)}
        return self._drawn_together[sweeps]

    def posterior(self, proposition: Proposition, draws: int, rng: np.random.Generator) -> xr.Dataset:
        factor, sweeps = self._known_factor(rng), max(-(-draws // LEAST_CHAINS), 4)
        shape, drawn = (LEAST_CHAINS, sweeps), factor.chances.drawn
        if proposition == "M1":
            return labelled.with_twin_chance(self._together(sweeps, rng), drawn(shape, rng))
        twins = rng.random(shape) < factor.twin_share
        places = np.arange(twins.size).reshape(shape)
        parts = [] if twins.all() else [self._draw("M2", sweeps, rng)]
        if twins.any():
            together = self._together(sweeps, rng)
            picks = _evenly_picked(together["twin_favour"].values.ravel(), int(twins.sum()), rng)
            places[twins] = len(parts) * twins.size + picks
            parts.append(together)
        posterior = labelled.picked(parts, places)
        return labelled.with_twin_chance(
            posterior, np.where(twins, drawn(shape, rng, twins=True), drawn(shape, rng, twins=False))
        )

    def _log_lr_without_twins(self, named: dict[str, Array]) -> Array:
        def work(places: list[int]) -> Array:
            draws = labelled.as_population(named, places, self._settings).packed()
            return densities(draws, self._case.items, CASE_SOURCES, self._case.depth)

        log_densities = np.array(self._log_densities.get(labelled.population_rows(named), work))
        if self.problem == "common":
            return common_log_lr(log_densities)
        return log_given_source(named, self._case.items, self._settings) - log_densities[:, RECOVERED]

    def log_lr(self, parameters: xr.Dataset) -> Array:
        with ThreadPoolExecutor(available_cores()) as pool:
            apart = np.concatenate(list(pool.map(self._log_lr_without_twins, labelled.in_blocks(parameters))))
        chances, favours = (parameters[name].transpose("chain", "draw").values for name in TWIN_VARIABLES)
        return limited(apart.reshape(chances.shape), chances, favours)

    def _second_moment(self, rng: np.random.Generator) -> Estimate:
        """Use E_M2[LR^2] = BF E_M1[LR]. It is finite, because the recovered rows may always be wild."""
        factor = self._known_factor(rng)
        if self.problem == "common":
            kept = [runs["M1"].kept for runs in self._runs]
            apart = common_log_lr(np.array([each.log_densities for each in kept]))
            chances = np.array([each.drawn(apart.shape[1:], rng) for each in self._chances])
            log_lrs = limited(apart, chances, np.array([each.favours for each in kept]))
            chain_weights = factor.weights["M1"]
        else:  # Eq 6 needs draws of its own.
            log_lrs = self.log_lr(self.posterior("M1", self.effort.draws, rng))
            chain_weights = np.ones(len(log_lrs))
        terms = chain_weights[:, None] * np.exp(log_lrs - log_lrs.max())
        own = weighted_error(terms.mean(axis=1), chain_weights)
        few = terms.sum() ** 2 / (terms**2).sum() < LEAST_EFFECTIVE_DRAWS
        doubts = ("a few draws decide the posterior SD of the LR, so it may be too small",) * bool(few)
        return factor.estimate + Estimate(log_lrs.max() + math.log(terms.mean()), own, doubts)

    def log_moment(self, power: int, precision: float, rng: np.random.Generator) -> Estimate:
        if power not in (1, 2):
            raise ValueError(f"The robust model has moments of power 1 and 2, not {power}.")
        return self._bayes_factor(precision, rng).estimate if power == 1 else self._second_moment(rng)
