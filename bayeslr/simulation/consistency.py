"""Theorems 1 and 2: the Bayes factor approaches the true LR as the background grows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslr.display import Section
from bayeslr.simulation import tallies
from bayeslr.simulation.growth import PROPOSITIONS, SCENARIOS, Growth, case_title
from bayeslr.simulation.inputs import Inputs
from bayeslr.simulation.plan import BF_VARIABLES, bayes_factor
from bayeslr.simulation.result import Study, estimate_text
from bayeslr.simulation.settings import ConsistencySettings
from bayeslr.simulation.truth import log10_plugin_lr

ESTIMATES = {"bf": "log10_bf", "plugin": "log10_plugin_lr"}
# A quantile, since with a small control the plug-in ratio's error has no finite mean square.
ERROR_QUANTILE = 0.9
# Below this share of the error under study, the estimator's own error adds under 2% to it.
MOST_OWN_ERROR = 0.2


@dataclass(frozen=True, eq=False)
class ConsistencyPlan:
    growth: Growth
    item_seed: int

    variables = BF_VARIABLES | {
        "log10_plugin_lr": "log10 of the normal plug-in ratio",
        "log10_true_lr": "log10 of the LR at the true parameters",
    }

    @property
    def coords(self) -> dict[str, tuple[Any, ...]]:
        return self.growth.coords

    def replicate(
        self, cell: Mapping[str, Any], rng: np.random.Generator, shared: np.random.Generator
    ) -> dict[str, float]:
        trial = self.growth.trial(cell, rng, np.random.default_rng(self.item_seed))
        return bayes_factor(trial.likelihood, trial.precision, rng) | {
            "log10_plugin_lr": log10_plugin_lr(*trial.summaries, self.growth.sampler.problem),
            "log10_true_lr": trial.log10_true_lr,
        }


def design(
    settings: ConsistencySettings, inputs: Inputs, seed: int
) -> tuple[ConsistencyPlan, dict[str, Any]]:
    growth, notes = Growth.of(settings, inputs, tuple(SCENARIOS))
    notes["rows"].append(growth.items_row("once"))
    return ConsistencyPlan(growth, settings.item_seed), notes


def fitted_rate(cells: pd.DataFrame, estimate: str) -> tuple[float, float]:
    """Give the least-squares slope of log error on log size, and its Monte Carlo error."""
    errors, sizes = cells[f"{estimate}_error"].to_numpy(), np.log(cells["sources"].to_numpy())
    if len(cells) < 2 or not (errors > 0).all():
        return math.nan, math.nan
    weights = (sizes - sizes.mean()) / (sizes.var() * len(sizes))
    relative = cells[f"{estimate}_error_mcse"].to_numpy() / errors
    return float(weights @ np.log(errors)), float(np.linalg.norm(weights * relative))


class ConsistencyStudy(Study):
    """The result of `bayeslr.study.consistency`. Errors are differences in log10 from the true LR."""

    NAME = "consistency"

    @property
    def rate_sizes(self) -> list[int]:
        """The larger half of the sizes, over which rates are fitted: the theorems are about the limit."""
        sizes = self.settings["sizes"]
        return sizes[max(min(len(sizes) // 2, len(sizes) - 2), 0) :]

    def _summarise(self) -> pd.DataFrame:
        data = self.data
        columns: dict[str, Any] = {}
        for name, variable in ESTIMATES.items():
            error = data[variable] - data["log10_true_lr"]
            columns[f"{name}_bias"] = tallies.median, error
            columns[f"{name}_error"] = partial(tallies.quantile, probability=ERROR_QUANTILE), abs(error)
        columns["bf_rmse"] = tallies.root_mean_square, data["log10_bf"] - data["log10_true_lr"]
        columns["estimator_error"] = tallies.root_mean_square, data["log10_bf_mcse"]
        table = tallies.tabulate(data["failed"], columns)
        truth = data["log10_true_lr"].to_series().groupby(["scenario", "proposition", "sources"], sort=False)
        table["log10_true_lr"] = truth.first().to_numpy()
        for _, cells in table.groupby(["scenario", "proposition"]):
            large = cells[cells["sources"].isin(self.rate_sizes)]
            for name in ESTIMATES:
                table.loc[cells.index, [f"{name}_rate", f"{name}_rate_mcse"]] = fitted_rate(large, name)
        return table

    @property
    def rates(self) -> pd.DataFrame:
        """For each scenario and proposition: the fitted rates, and the errors at the largest size."""
        largest = self.summary[self.summary["sources"] == self.settings["sizes"][-1]]
        return largest.filter(regex="scenario|proposition|true|rate|(bf|plugin)_error").reset_index(drop=True)

    def findings(self) -> dict[str, Any]:
        return {"rates": self.rates.to_dict("records"), "rate_sizes": self.rate_sizes}

    def table_sections(self) -> list[Section]:
        header = ("sources", "BF: bias", "BF: error", "plug-in: bias", "plug-in: error", "own error")
        columns = ("bf_bias", "bf_error", "plugin_bias", "plugin_error")
        return [
            Section(
                f"{case_title(*case)}: the true log10 LR is {cells['log10_true_lr'].max():.3f}",
                [
                    (
                        f"{row['sources']:,}",
                        *(estimate_text(row, name) for name in columns),
                        f"{row['estimator_error']:.1g}",
                    )
                    for row in cells.to_dict("records")
                ],
                header,
            )
            for case, cells in self.summary.groupby(["scenario", "proposition"], sort=False)
        ]

    def finding_sections(self) -> list[Section]:
        sizes, scenarios = self.rate_sizes, self.data["scenario"].values
        rows = [
            (
                SCENARIOS[row["scenario"]],
                PROPOSITIONS[row["proposition"]],
                *(estimate_text(row, f"{name}_rate", ".2f") for name in ESTIMATES),
                estimate_text(row, "bf_error"),
            )
            for row in self.rates.to_dict("records")
        ]
        text = [
            f"The error is the distance from the true log10 LR that {ERROR_QUANTILE:.0%} of replicates stay "
            "within, and the bias is the median difference. A rate is the slope of log error on log sources, "
            f"from {sizes[0]:,} to {sizes[-1]:,} sources. It tends to -0.5 where the theorem applies, and to "
            "0 where the error has stopped falling. Brackets hold Monte Carlo standard errors, and the own "
            "error is that of each Bayes factor."
        ]
        if "small_control" in scenarios:
            text.append("Theorem 2 needs the control to grow too: no background makes up for a small one.")
        if "clustered" in scenarios and self.settings["model"] == "normal":
            text.append(
                "The clusters have the normal population's mean and covariances. The normal model then "
                "settles on the LR of that normal population, which is not the true one."
            )
        header = ("", "", "BF", "plug-in", f"BF's error at {sizes[-1]:,}")
        return [Section("Rates", rows, header, text)]

    def _cautions(self) -> list[str]:
        worst = (self.summary["estimator_error"] / self.summary["bf_rmse"]).max()
        if not worst > MOST_OWN_ERROR:
            return []
        return [
            f"The Bayes factor's own Monte Carlo error is up to {worst:.0%} of the error under study, and "
            "adds to it. Set a finer precision."
        ]
