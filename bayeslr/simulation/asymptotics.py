"""Whether one real case is in the range where the large-sample results hold."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeslr.data.measurements import Case
from bayeslr.display import Section, power_of_ten
from bayeslr.errors import InputError
from bayeslr.evidence.weigh import weigh_briefly
from bayeslr.evidence.wording import prior_note
from bayeslr.models.prior import Prior
from bayeslr.models.registry import build_model
from bayeslr.simulation import lemmas, tallies
from bayeslr.simulation.inputs import ROLES, Inputs
from bayeslr.simulation.plan import BF_VARIABLES, bayes_factor
from bayeslr.simulation.result import Study, estimate_text, with_error
from bayeslr.simulation.samplers import Rows
from bayeslr.simulation.settings import AsymptoticsSettings

FRACTIONS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4)
PROBABILITIES = np.linspace(0.005, 0.995, 199)
NEAR_NORMAL = 0.1


@dataclass(frozen=True, eq=False)
class SubsamplePlan:
    coords: dict[str, tuple[Any, ...]]
    sampler: Rows
    case: Case
    prior: Prior | None
    precision: float

    variables = BF_VARIABLES

    def replicate(
        self, cell: Mapping[str, Any], rng: np.random.Generator, shared: np.random.Generator
    ) -> dict[str, float]:
        background, control, recovered = vars(self.case).values()
        kept = background.take_sources(shared.permutation(len(background.labels))[: cell["sources"]])
        likelihood = self.sampler.likelihood((kept, control, recovered), self.prior, rng)
        return bayes_factor(likelihood, self.precision, rng)


def _sizes(settings: AsymptoticsSettings, case: Case, prior: Prior | None) -> tuple[int, ...]:
    summary = case.background.summary
    count = summary.n_sources
    if settings.sizes:
        if settings.sizes[-1] > count:
            raise InputError(
                f"sizes go up to {settings.sizes[-1]:,}, but the background has {count:,} sources."
            )
        return settings.sizes
    # A default prior needs within-source degrees of freedom, which a subsample may have fewer of.
    least = 1 if prior else max(3, 2 * len(case.background.features) * count / summary.within_df)
    sizes = {size for fraction in FRACTIONS if (size := round(fraction * count)) >= least}
    return tuple(sorted(sizes)) or (count,)


def design(settings: AsymptoticsSettings, inputs: Inputs, seed: int) -> tuple[SubsamplePlan, dict[str, Any]]:
    if len(inputs.data) < len(ROLES):
        raise InputError("The asymptotic check needs a background, a control and a recovered item.")
    case, rng = Case(**inputs.data), np.random.default_rng(seed)
    prior = inputs.priors[0] if inputs.priors else None
    model = build_model(settings.model, case.background, prior, settings.problem, rng.spawn(1)[0])
    coords = {"sources": _sizes(settings, case, prior)}
    likelihood = model.likelihood(case.control, case.recovered)
    posterior = weigh_briefly(likelihood, precision=settings.precision, draws=settings.draws, rng=rng)
    summaries = case.background.summary, case.control.summary, case.recovered.summary
    at_mle = lemmas.lemma_3_1(*summaries, settings.problem, settings.model)
    whole = {
        "sources": len(case.background.labels),
        "log10_bf": posterior.log10_bf,
        "log10_bf_mcse": posterior.log10_bf_mcse,
        **lemmas.lemma_values(posterior, at_mle),
        "theorem_3_mass": posterior.interval().mass,
    }
    notes = {
        "rows": [*inputs.rows(), ("Prior", prior_note(prior, settings.problem))],
        "whole": whole,
        "log10_lr_quantiles": np.quantile(posterior.log10_lr_draws, PROBABILITIES).tolist(),
        "warnings": [*inputs.warnings, *model.warnings, *posterior.warnings],
    }
    sampler = Rows(inputs.features, settings.problem, settings.model)
    return SubsamplePlan(coords, sampler, case, prior, settings.precision), notes


class AsymptoticCheck(Study):
    """The result of `bayeslr.study.asymptotics`. `findings()` has the values for the whole background."""

    NAME = "asymptotics"

    def _summarise(self) -> pd.DataFrame:
        values = self.data["log10_bf"]
        change = values - self.notes["whole"]["log10_bf"]
        columns = {"mean_log10_bf": (tallies.mean, values), "rms_change": (tallies.root_mean_square, change)}
        return tallies.tabulate(self.data["failed"], columns)

    @property
    def near_normal(self) -> bool:
        """Whether the LR's posterior is near the normal distribution that Theorem 3's interval assumes."""
        allowed = max(NEAR_NORMAL, 2 * lemmas.distance_floor(self.settings["draws"]))
        return self.notes["whole"]["distance_to_bf_normal"] <= allowed

    def findings(self) -> dict[str, Any]:
        return self.notes["whole"] | {"near_normal": self.near_normal}

    def table_sections(self) -> list[Section]:
        whole = self.notes["whole"]
        rows = [
            (
                f"{row['sources']:,}",
                estimate_text(row, "mean_log10_bf", ".3f"),
                estimate_text(row, "rms_change"),
            )
            for row in self.summary.to_dict("records")
        ]
        rows.append(
            (f"all {whole['sources']:,}", with_error(whole["log10_bf"], whole["log10_bf_mcse"], ".3f"), "")
        )
        text = (
            "Subsamples share their sources with the whole background, so the change must vanish as they "
            "grow. The change at half of the sources is a rough guide to the sampling error of the whole."
        )
        return [
            Section("With part of the background", rows, ("sources", "mean log10 BF", "RMS change"), [text])
        ]

    def finding_sections(self) -> list[Section]:
        whole, has_mle = self.notes["whole"], not math.isnan(self.notes["whole"]["log10_mle_lr"])

        def row(name: str, centre: str, sd: str, distance: str) -> tuple[str, ...]:
            return name, power_of_ten(whole[centre]), power_of_ten(whole[sd]), f"{whole[distance]:.2f}"

        rows = [row("Bayes factor, posterior SD", "log10_bf", "log10_lr_sd", "distance_to_bf_normal")]
        text = [
            "The LR's posterior is near normal, as Theorem 3's interval assumes."
            if self.near_normal
            else "The LR's posterior is not near normal, so prefer the equal-tailed interval to Theorem 3's.",
            f"Theorem 3's 95% interval holds {whole['theorem_3_mass']:.1%} of the posterior.",
        ]
        if has_mle:
            rows.append(
                row(
                    "LR at the MLE, delta-method SD",
                    "log10_mle_lr",
                    "log10_delta_sd",
                    "distance_to_mle_normal",
                )
            )
            text.append(f"The two normals' distance (Lemma 3.2) is {whole['distance_between_normals']:.2f}.")
        else:
            text.append(
                "There is no delta-method SD. It needs the normal model, at most "
                f"{lemmas.MAX_FEATURES} features, and a maximum likelihood estimate whose covariances are "
                "not singular. That takes sources that differ in every direction and, for a specific source, "
                "more control rows than features."
            )
        header = ("", "centre", "SD", "distance from the posterior")
        return [Section("Normal approximations to the LR's posterior", rows, header, [" ".join(text)])]
