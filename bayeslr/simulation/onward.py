"""Simulating onward from the data in hand, and weighing the result under two priors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from bayeslr.data import limits
from bayeslr.data.measurements import Measurements
from bayeslr.errors import InputError
from bayeslr.evidence.intervals import Interval
from bayeslr.evidence.lr_posterior import LrPosterior
from bayeslr.evidence.weigh import weigh_briefly
from bayeslr.evidence.wording import counted
from bayeslr.models.default_prior import NAME, default_prior
from bayeslr.models.prior import Prior, SourcePrior
from bayeslr.simulation.growth import ItemMaker, source_rows
from bayeslr.simulation.inputs import ROLES, Inputs
from bayeslr.simulation.normal import Normal
from bayeslr.simulation.samplers import Sampler, sampler_for
from bayeslr.simulation.settings import AgreementSettings
from bayeslr.simulation.truth import Mixture
from bayeslr.types import LN10

# What stands in for unlimited data.
UNLIMITED = 100_000_000
POSTERIOR_DRAWS = 256
DEFAULT_GROWTH = {"common": ("sources", "replicates"), "specific": ("sources", "control", "both")}
# The example experts: what each takes the between- and within-source SDs to be, over the true ones.
EXAMPLE_EXPERTS = {"expert 1": (1.25, 0.9), "expert 2": (0.6, 1.6)}
EXAMPLE_STRENGTH = 20

VARIABLES = {
    "log10_bf_1": "log10 of the first expert's Bayes factor",
    "log10_bf_2": "log10 of the second expert's Bayes factor",
    "log10_gap_mcse": "Monte Carlo standard error of their difference",
    "theorem_3_apart": "how far apart Theorem 3's intervals are, in log10; negative where they overlap",
    "equal_tailed_apart": "the same for the equal-tailed intervals, which stand in where an SD is infinite",
    "unconverged": "1 where an estimate fell short of its precision",
}


def _apart(intervals: Sequence[Interval]) -> float:
    return max(one.log10_lower for one in intervals) - min(one.log10_upper for one in intervals)


@dataclass(frozen=True, eq=False)
class Panel:
    """Two experts, who differ only in their priors."""

    sampler: Sampler[Any]
    priors: tuple[Prior | None, ...]
    precision: float
    draws: int
    level: float

    def weigh(self, data: Sequence[Any], rng: np.random.Generator) -> list[LrPosterior]:
        likelihoods = (self.sampler.likelihood(data, prior, rng) for prior in self.priors)
        return [
            weigh_briefly(one, precision=self.precision, draws=self.draws, rng=rng) for one in likelihoods
        ]

    def compare(self, results: Sequence[LrPosterior]) -> dict[str, float]:
        first, second = results
        quantiles = _apart([one.equal_tailed_interval(self.level) for one in results])
        finite = math.isfinite(first.log10_lr_sd + second.log10_lr_sd)
        return {
            "log10_bf_1": first.log10_bf,
            "log10_bf_2": second.log10_bf,
            "log10_gap_mcse": math.hypot(first.log10_bf_mcse, second.log10_bf_mcse),
            "theorem_3_apart": _apart([one.interval(self.level) for one in results]) if finite else quantiles,
            "equal_tailed_apart": quantiles,
            "unconverged": bool(first.warnings or second.warnings),
        }


@dataclass(frozen=True, eq=False)
class OnwardPlan:
    """`normal` is the normal model's sampler, whose posterior gives the parameters of each future."""

    coords: dict[str, tuple[Any, ...]]
    panel: Panel
    normal: Sampler[Any]
    in_hand: tuple[Any, ...]
    log10_bfs: tuple[float, ...]
    source_rows: int

    variables = VARIABLES

    def _future(self, rng: np.random.Generator) -> tuple[Normal, Normal]:
        """Draw the population and the control's source, as one expert believes them to be at even odds."""
        expert = rng.integers(2)
        same_source = rng.random() < expit(self.log10_bfs[expert] * LN10)
        summaries = [self.panel.sampler.summary(part) for part in self.in_hand]
        likelihood = self.normal.likelihood(summaries, self.panel.priors[expert], rng)
        posterior = likelihood.posterior("M1" if same_source else "M2", POSTERIOR_DRAWS, rng)
        drawn = {name: values.values[0, -1] for name, values in posterior.data_vars.variables.items()}
        population = Normal(drawn["mu"], drawn["B"], drawn["W"])
        if self.normal.problem == "specific":
            return population, Normal.one_source(drawn["mu_s"], drawn["W_s"])
        return population, population.given(summaries[2]) if same_source else population

    def replicate(
        self, cell: Mapping[str, Any], rng: np.random.Generator, shared: np.random.Generator
    ) -> dict[str, float]:
        (population, source), sampler = self._future(shared), self.panel.sampler
        grow, more = cell["grow"], int(min(cell["more"], UNLIMITED))
        background, control, recovered = self.in_hand
        if grow in ("sources", "both"):
            background = sampler.joined(background, sampler.sources(population, more, self.source_rows, rng))
        if grow == "replicates":
            background = sampler.remeasured(background, population, more, rng)
        if grow in ("control", "both"):
            control = sampler.remeasured(control, source, more, rng)
        return self.panel.compare(self.panel.weigh((background, control, recovered), rng))


def example_prior(name: str, normal: Normal, features: tuple[str, ...]) -> Prior:
    """Make an invented expert's prior: centred on the true mean, but wrong about both spreads."""
    between_factor, within_factor = EXAMPLE_EXPERTS[name]
    between, within = normal.between * between_factor**2, normal.within * within_factor**2
    size, strength = len(features), EXAMPLE_STRENGTH
    own: dict[str, Any] = {"within_df": size + 1 + 4 * strength, "within_scale": within * 4 * strength}
    return Prior(
        features=features,
        mean=normal.mean,
        mean_cov=between / strength,
        between_df=size + 1 + strength,
        between_scale=between * strength,
        source=SourcePrior(mean=normal.mean, mean_cov=between, **own),
        name=name,
        **own,
    )


def _case(
    settings: AgreementSettings, inputs: Inputs
) -> tuple[list[Measurements], tuple[Prior, ...], list[Any]]:
    """Give the case, the priors and rows that describe them, inventing what the user has not given."""
    if inputs.data:
        if len(inputs.data) < len(ROLES) or not inputs.priors or inputs.stated:
            raise InputError(
                "For a real case, give the background, both items, and one or two priors, but no population. "
                "One prior is set against the default prior."
            )
        return list(inputs.data.values()), inputs.priors, inputs.rows()
    (normal, origin, _), maker = inputs.population(), ItemMaker.of(settings, inputs)
    rng, rows = np.random.default_rng(settings.item_seed), source_rows(settings, inputs)
    limits.check(settings.sources * rows, limits.MAX_ROWS, "simulated rows")
    items = maker.draw(Mixture.of(normal), True, rng)
    case = [maker.rows.sources(normal, settings.sources, rows, rng), items.control, items.recovered]
    priors = inputs.priors or tuple(example_prior(name, normal, inputs.features) for name in EXAMPLE_EXPERTS)
    text = (
        f"simulated: {settings.sources} sources of {counted(rows, 'row')}, and "
        f"{settings.control_rows} control and {settings.recovered_rows} recovered rows of one source"
    )
    return case, priors, [*inputs.rows(), ("Population", origin), ("Case", text)]


def design(settings: AgreementSettings, inputs: Inputs, seed: int) -> tuple[OnwardPlan, dict[str, Any]]:
    case, given, rows = _case(settings, inputs)
    priors, names = (*given, None)[:2], [*(prior.name for prior in given), NAME][:2]
    if len(given) == 1:
        default_prior(case[0])  # It refuses a background that is too small for it.
    sampler, normal = (
        sampler_for(inputs.features, settings.problem, model, case[0]) for model in (settings.model, "normal")
    )
    panel = Panel(sampler, priors, settings.precision, settings.draws, settings.level)
    coords = {
        "grow": settings.grow or DEFAULT_GROWTH[settings.problem],
        "more": tuple(map(float, settings.sizes)),
    }
    each, warnings = source_rows(settings, inputs), inputs.warnings
    if settings.model == "normal":
        coords["more"] += (math.inf,)
    else:
        coords["grow"] = settings.grow or ("sources",)
        per_step = max(each + 1, len(case[0].labels) * ("replicates" in coords["grow"]))
        limits.check(settings.sizes[-1] * per_step, limits.MAX_ROWS, "simulated rows")
        warnings.append(
            f"The {settings.model} model weighs the data, but further data are simulated from the normal "
            "model's posterior, and no limit of unlimited data is taken."
        )
    in_hand = tuple(map(sampler.of, case))
    now = panel.weigh(in_hand, np.random.default_rng(seed))
    experts = [
        {
            "name": name,
            "log10_bf": one.log10_bf,
            "log10_bf_mcse": one.log10_bf_mcse,
            "theorem_3": one.interval(settings.level).log10_ends,
            "equal_tailed": one.equal_tailed_interval(settings.level).log10_ends,
        }
        for name, one in zip(names, now, strict=True)
    ]
    notes = {
        "rows": [*rows, ("New sources", f"{counted(each, 'row')} each")],
        "experts": experts,
        "now": panel.compare(now),
        "warnings": [*warnings, *(warning for one in now for warning in one.warnings)],
    }
    return OnwardPlan(coords, panel, normal, in_hand, tuple(one.log10_bf for one in now), each), notes
