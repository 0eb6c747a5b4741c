"""The design that consistency and coverage share: a growing background, under known parameters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from bayeslr.data import limits
from bayeslr.data.measurements import Measurements
from bayeslr.data.summary import Summary
from bayeslr.errors import InputError
from bayeslr.evidence.wording import counted, prior_note
from bayeslr.models.prior import Prior
from bayeslr.models.protocol import Likelihood
from bayeslr.simulation.inputs import Inputs
from bayeslr.simulation.normal import Normal
from bayeslr.simulation.samplers import Rows, Sampler, sampler_for
from bayeslr.simulation.settings import GrowthSettings, SimulatedSettings
from bayeslr.simulation.truth import Mixture, log10_lr
from bayeslr.types import Array

SOURCE_ROWS = 5
SCENARIOS = {
    "normal": "normal population",
    "small_control": "control stays small",
    "clustered": "population of two clusters",
}
PROPOSITIONS = {"M1": "same source", "M2": "different sources", "given": "the given items"}


class Items(NamedTuple):
    """The control's source, and the two items as `Measurements`."""

    source: Normal
    control: Measurements
    recovered: Measurements


class Trial(NamedTuple):
    """One simulated case: the model bound to it, its summaries, and its true LR."""

    likelihood: Likelihood
    summaries: tuple[Summary, Summary, Summary]
    log10_true_lr: float
    precision: float


@dataclass(frozen=True, eq=False)
class ItemMaker:
    """Draws two items. What the user states of the specific source replaces what was drawn."""

    rows: Rows
    counts: tuple[int, int]
    stated: dict[str, Array]

    @classmethod
    def of(cls, settings: SimulatedSettings, inputs: Inputs) -> Self:
        stated = {name: inputs.stated_array(f"source_{name}") for name in ("mean", "within")}
        stated = {name: value for name, value in stated.items() if value is not None}
        if stated and settings.problem == "common":
            raise InputError("source_mean and source_within belong to the specific-source problem only.")
        rows = Rows(inputs.features, settings.problem, settings.model)
        return cls(rows, (settings.control_rows, settings.recovered_rows), stated)

    def draw(self, population: Mixture, same_source: bool, rng: np.random.Generator) -> Items:
        source, other = population.draw_source(rng)._replace(**self.stated), population.draw_source(rng)
        control = self.rows.sources(source, 1, self.counts[0], rng)
        return Items(
            source, control, self.rows.sources(source if same_source else other, 1, self.counts[1], rng)
        )


def source_rows(settings: SimulatedSettings, inputs: Inputs) -> int:
    """Give the rows of each simulated source: as set, or else as the background's typical source has."""
    counts = inputs.data["background"].counts if inputs.data else [SOURCE_ROWS]
    return settings.source_rows or math.ceil(np.median(counts))


def check_default_prior(sources: int, rows: int, features: int) -> None:
    if sources < 2 or sources * (rows - 1) < features:
        raise InputError(
            f"The default prior cannot be made from {sources} source(s) of {rows} row(s) for {features} "
            "feature(s). Raise the smallest size or source_rows, or give a prior."
        )


@dataclass(frozen=True, eq=False)
class Growth:
    """Simulates the cases of a grid of scenarios, propositions and sizes."""

    coords: dict[str, tuple[Any, ...]]
    sampler: Sampler[Any]
    normal: Normal
    prior: Prior | None
    source_rows: int
    maker: ItemMaker
    given: Items | None
    precision: float

    @classmethod
    def of(
        cls, settings: GrowthSettings, inputs: Inputs, scenarios: tuple[str, ...]
    ) -> tuple[Self, dict[str, Any]]:
        """Give the design and its notes. `scenarios` are the default ones."""
        if settings.problem == "common":
            if "small_control" in (settings.scenarios or ()):
                raise InputError(
                    "In the common-source problem the control is always fixed: drop small_control."
                )
            scenarios = tuple(name for name in scenarios if name != "small_control")
        normal, origin, warnings = inputs.population()
        rows, prior = source_rows(settings, inputs), inputs.priors[0] if inputs.priors else None
        if prior is None:
            check_default_prior(settings.sizes[0], rows, len(inputs.features))
        if settings.model != "normal":
            limits.check(settings.sizes[-1] * rows, limits.MAX_ROWS, "simulated rows")
        maker, given = ItemMaker.of(settings, inputs), None
        if control := inputs.data.get("control"):
            source = Normal.one_source(control.means[0], normal.within)._replace(**maker.stated)
            given = Items(source, control, inputs.data["recovered"])
        coords = {
            "scenario": settings.scenarios or scenarios,
            "proposition": ("given",) if given else ("M1", "M2"),
            "sources": settings.sizes,
        }
        sampler = sampler_for(inputs.features, settings.problem, settings.model)
        described = [
            *inputs.rows(),
            ("Population", f"{origin}; each source has {counted(rows, 'row')}"),
            ("Prior", prior_note(prior, settings.problem)),
        ]
        notes = {
            "rows": described,
            "population": {name: array.tolist() for name, array in normal._asdict().items()},
            "warnings": [*inputs.warnings, *warnings],
        }
        return cls(coords, sampler, normal, prior, rows, maker, given, settings.precision), notes

    def items_row(self, when: str) -> tuple[str, str]:
        """Describe the items, which are drawn `when` unless they are given."""
        control, recovered = self.maker.counts
        text = "as given" if self.given else f"{control} control and {recovered} recovered rows, drawn {when}"
        if self.sampler.problem == "specific":
            text += (
                "; the control is drawn anew, with as many rows as there are sources unless it stays small"
            )
        return "Items", text

    def trial(
        self, cell: Mapping[str, Any], rng: np.random.Generator, item_rng: np.random.Generator
    ) -> Trial:
        sampler, size = self.sampler, cell["sources"]
        population = (Mixture.clustered if cell["scenario"] == "clustered" else Mixture.of)(self.normal)
        items = self.given or self.maker.draw(population, cell["proposition"] == "M1", item_rng)
        control, recovered = sampler.of(items.control), sampler.of(items.recovered)
        if sampler.problem == "specific":
            rows = len(items.control.values) if cell["scenario"] == "small_control" else size
            control = sampler.sources(items.source, 1, rows, rng)
        data = (sampler.background(population, size, self.source_rows, rng), control, recovered)
        summaries = sampler.summary(data[0]), sampler.summary(control), sampler.summary(recovered)
        truth = log10_lr(population, items.source, summaries[1], summaries[2], sampler.problem)
        # The estimator's error must shrink as the error under study does, where the model can afford that.
        finer = min(math.sqrt(10 / size), 1) if sampler.model == "normal" else 1
        return Trial(sampler.likelihood(data, self.prior, rng), summaries, truth, self.precision * finer)


def case_title(scenario: str, proposition: str) -> str:
    return f"{SCENARIOS[scenario].capitalize()}, {PROPOSITIONS[proposition]}"
