"""The reports of one comparison, one fit and one prior."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from hashlib import sha256
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslr import storage
from bayeslr.data.measurements import Measurements
from bayeslr.display import WARNINGS, Section, warning_sections
from bayeslr.models.prior import Prior
from bayeslr.models.prior_display import beside_sd, describe
from bayeslr.report import data_plots, evidence_plots
from bayeslr.report.page import Block, Panels, Plot, reproduction, write_page
from bayeslr.types import PathLike, Problem

if TYPE_CHECKING:
    from bayeslr.evidence.fit import Fit
    from bayeslr.evidence.result import Comparison, Evidence, PluginComparison
    from bayeslr.evidence.verbal import VerbalScale

MOST_NAMED = 100
READING = (
    "M1 and M2 are the two propositions. The Bayes factor (BF) is the probability of the findings if M1 is "
    "true, divided by their probability if M2 is true. It does not say how probable either proposition is: "
    "that depends on the rest of the case too.",
    "The likelihood ratio (LR) is the same ratio at known values of the population's parameters. Those "
    "are uncertain, so the LR has a posterior distribution, and the Bayes factor is its mean under M2. "
    "Theorem 3's interval always holds the Bayes factor, and is cut off at zero. The quantile intervals hold "
    "95% of the posterior, and need not hold the Bayes factor.",
)


def reading_section(scale: VerbalScale) -> Section:
    bounds = [f"{bound:g}" for bound in (0, *scale.log10_boundaries)]
    spans = [f"{low} to {high}" for low, high in pairwise(bounds)] + [f"{bounds[-1]} or more"]
    bands = "; ".join(f"{word}, {span}" for word, span in zip(scale.words, spans, strict=True))
    return Section(
        "How to read this",
        text=[*READING, f"The words follow {scale.name}, by the size of log10 BF: {bands}."],
    )


def _inputs(result: Any) -> dict[str, Measurements]:
    """Give a result's data by role: three for a comparison, one for a fit, and otherwise none."""
    if hasattr(result, "case"):
        return vars(result.case)
    return {"background": result.data} if hasattr(result, "data") else {}


def _means_section(parts: Mapping[str, Measurements]) -> Section:
    background = parts["background"]
    summary = background.summary
    between = np.sqrt(np.diag(summary.between_scatter) / max(summary.n_sources - 1, 1))
    within = np.sqrt(np.diag(summary.within_scatter) / max(summary.within_df, 1))
    rows = [
        [
            feature,
            *(
                beside_sd(data.summary.mean[index], within[index] or between[index] or 1)
                for data in parts.values()
            ),
            *(f"{sd[index]:.3g}" if sd[index] else "" for sd in (between, within)),
        ]
        for index, feature in enumerate(background.features)
    ]
    header = ["feature", *(f"{role} mean" for role in parts), "SD of source means", "SD within sources"]
    named = (
        [f"The background's sources: {', '.join(background.labels)}."]
        if summary.n_sources <= MOST_NAMED
        else []
    )
    return Section("Items and data" if len(parts) > 1 else "Data", rows, header, named)


def data_blocks(result: Any) -> list[Block]:
    """Give the table of means and the pairwise plot."""
    parts = _inputs(result)
    background, shown = parts["background"], data_plots.telling_features(result)
    caption = f"The background's rows and source means{', with the two items' * (len(parts) > 1)}."
    if len(shown) < len(background.features):
        basis = "the items" if len(parts) > 1 else "the sources"
        caption += f" It shows the {len(shown)} features on which {basis} differ most."
    if len(background.values) > data_plots.MOST_POINTS:
        caption += " The background is thinned evenly."
    size = (6.4, 4.0) if len(shown) <= 2 else (7.2, 6.0)
    return [_means_section(parts), Panels(partial(data_plots.plot_pairs, result, shown), caption, size)]


def check_blocks(result: Any) -> list[Block]:
    def draw(figure: Any) -> None:
        left, right = figure.subplots(1, 2, width_ratios=[1, 1.15])
        data_plots.plot_checks(result, left)
        data_plots.plot_normality(result, right)

    caption = (
        "Left: the checks' p-values. Right: under the normal model, the background's points follow the line."
    )
    return [result.checks.table(), Panels(draw, caption, (7.8, 3.2))]


def prior_blocks(prior: Prior, problem: Problem) -> list[Section]:
    """Describe a prior. What was noticed in its data is kept apart from the result's own warnings."""
    return [
        replace(section, title="Noticed in the prior's data") if section.title == WARNINGS else section
        for section in describe(prior, problem)
    ]


def prior_checksum(prior: Prior) -> str:
    """Identify a prior by its numbers, whatever its name or file."""
    numbers = replace(prior, name="", notes=(), warnings=(), made_from=None).to_dict()
    values = (
        f"{prior.name}, SHA-256 of the values used {sha256(storage.to_json(numbers).encode()).hexdigest()}"
    )
    return f"{values}; read from a file with SHA-256 {prior.file_sha256}" if prior.file_sha256 else values


def _settings(result: Any) -> dict[str, object]:
    """Collect those of the settings that a result has."""
    names = ("problem", "model", "seed", "precision", "draws", "prior_odds")
    settings: dict[str, object] = {name.replace("_", " "): getattr(result, name, None) for name in names}
    if data := _inputs(result).get("background"):
        settings |= {"features": ", ".join(data.features), "scale": data.origin.transform}
        settings["fragment column"] = data.origin.fragment
    return settings


def reproduction_of(result: Any, **more: object) -> Section:
    origins = {role: data.origin for role, data in _inputs(result).items()}
    prior = {"prior": prior_checksum(result.prior)} if hasattr(result, "prior") else {}
    return reproduction(_settings(result) | more | prior, origins)


def evidence_blocks(result: Evidence) -> list[Block]:
    """Give the propositions, the result with its warnings, and the intervals with how to read them."""
    caption = "The posterior of the LR under M2. An arrow marks an interval's end at zero or infinity."
    return [
        result.case_section(),
        result.result_section(),
        *warning_sections(result.warnings),
        result.interval_section(),
        Plot(partial(evidence_plots.plot_posterior, result), caption, (6.8, 3.0)),
        reading_section(result.verbal),
    ]


def average_blocks(result: Evidence) -> list[Block]:
    caption = (
        "The plain averages equal the Bayes factor in theory. Where the posteriors under M1 and M2 hardly "
        "overlap, they settle on wrong values, so the Bayes factor is estimated in another way."
    )
    return [
        result.averages_section(),
        Plot(partial(evidence_plots.plot_convergence, result), caption, (6.8, 2.8)),
    ]


def write_evidence(result: Evidence, path: PathLike) -> None:
    write_page(
        path,
        "Strength of the evidence",
        [*evidence_blocks(result), *average_blocks(result), reproduction_of(result)],
    )


def write_comparison(result: Comparison, path: PathLike) -> None:
    blocks = [
        *evidence_blocks(result),
        *data_blocks(result),
        *check_blocks(result),
        *prior_blocks(result.prior, result.problem),
    ]
    write_page(path, "Comparison of two items", [*blocks, *average_blocks(result), reproduction_of(result)])


def write_plugin_comparison(result: PluginComparison, path: PathLike) -> None:
    blocks = [*result.sections(), *data_blocks(result), *check_blocks(result), reproduction_of(result)]
    write_page(path, "Comparison of two items, by a plug-in ratio", blocks)


def write_fit(result: Fit, path: PathLike) -> None:
    blocks = [
        *result.sections(),
        *data_blocks(result),
        *check_blocks(result),
        *prior_blocks(result.prior, "common"),
    ]
    write_page(path, "Fit of a population", [*blocks, reproduction_of(result)])


def write_prior(prior: Prior, path: PathLike) -> None:
    settings = {"prior": prior_checksum(prior), "SHA-256 of its data": prior.made_from}
    write_page(path, "A prior", [*prior.sections(), reproduction(settings)])
