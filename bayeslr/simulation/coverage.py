"""Theorem 3 and its lemmas: what the intervals hold, and how near to normal the LR's posterior is."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeslr.display import Section
from bayeslr.evidence.lr_posterior import LrPosterior
from bayeslr.evidence.weigh import weigh_briefly
from bayeslr.simulation import lemmas, tallies
from bayeslr.simulation.growth import PROPOSITIONS, SCENARIOS, Growth, case_title
from bayeslr.simulation.inputs import Inputs
from bayeslr.simulation.plan import BF_VARIABLES
from bayeslr.simulation.result import Study, with_error
from bayeslr.simulation.settings import CoverageSettings

INTERVALS = {
    "theorem_3": ("Theorem 3", LrPosterior.interval),
    "equal_tailed": ("equal-tailed", LrPosterior.equal_tailed_interval),
    "hdi": ("HDI", LrPosterior.hdi),
}
# An interval is trusted where it misses the true LR, and is truncated, at most this many times 1 - level.
MISSES_ALLOWED, TRUNCATIONS_ALLOWED = 2, 1
# It takes replicates enough to allow this many misses: with half as many, one sound cell in 90 would fail.
LEAST_MISSES = 20


@dataclass(frozen=True, eq=False)
class CoveragePlan:
    growth: Growth
    level: float
    draws: int

    variables = {  # noqa: RUF012
        **BF_VARIABLES,
        "log10_true_lr": "log10 of the LR at the true parameters",
        "log10_lr_sd": "log10 of the LR's posterior SD",
        "log10_mle_lr": "log10 of the LR at the maximum likelihood estimate under M2",
        "log10_delta_sd": "log10 of the LR's SD by the delta method",
        **lemmas.DISTANCES,
        **{
            f"{kind}_{part}": f"{name} interval: {meaning}"
            for kind, (name, _) in INTERVALS.items()
            for part, meaning in {
                "log10_lower": "log10 of its lower end",
                "log10_upper": "log10 of its upper end",
                "mass": "share of the posterior draws inside it",
            }.items()
        },
    }

    @property
    def coords(self) -> dict[str, tuple[Any, ...]]:
        return self.growth.coords

    def replicate(
        self, cell: Mapping[str, Any], rng: np.random.Generator, shared: np.random.Generator
    ) -> dict[str, float]:
        trial, sampler = self.growth.trial(cell, rng, shared), self.growth.sampler
        posterior = weigh_briefly(trial.likelihood, precision=trial.precision, draws=self.draws, rng=rng)
        at_mle = lemmas.lemma_3_1(*trial.summaries, sampler.problem, sampler.model)
        values = lemmas.lemma_values(posterior, at_mle) | {
            "log10_bf": posterior.log10_bf,
            "log10_bf_mcse": posterior.log10_bf_mcse,
            "unconverged": bool(posterior.warnings),
            "log10_true_lr": trial.log10_true_lr,
        }
        for kind, (_, interval_of) in INTERVALS.items():
            values |= {
                f"{kind}_{part}": value for part, value in vars(interval_of(posterior, self.level)).items()
            }
        return values


def design(settings: CoverageSettings, inputs: Inputs, seed: int) -> tuple[CoveragePlan, dict[str, Any]]:
    growth, notes = Growth.of(settings, inputs, ("normal", "small_control"))
    notes["rows"].append(growth.items_row("for each replicate"))
    return CoveragePlan(growth, settings.level, settings.draws), notes


class CoverageStudy(Study):
    """The result of `bayeslr.study.coverage`."""

    NAME = "coverage"

    def _summarise(self) -> pd.DataFrame:
        data, truth = self.data, self.data["log10_true_lr"]
        columns: dict[str, Any] = {}
        for kind in INTERVALS:
            lower, upper = data[f"{kind}_log10_lower"], data[f"{kind}_log10_upper"]
            log10_length = upper + np.log10(1 - 10 ** (lower - upper))
            columns |= {
                f"{kind}_mass": (tallies.mean, data[f"{kind}_mass"]),
                f"{kind}_coverage": (tallies.share, (lower <= truth) & (truth <= upper)),
                f"{kind}_truncated": (tallies.share, lower == -math.inf),
                f"{kind}_log10_width": (tallies.median, upper - lower),
                f"{kind}_width_over_bf": (tallies.median, 10 ** (log10_length - data["log10_bf"])),
            }
        sought = lemmas.applies(self.settings["model"], len(self.settings["features"]))
        columns |= {name: (tallies.mean, data[name]) for name in lemmas.DISTANCES}
        columns |= {
            "infinite_sd": (tallies.share, data["log10_lr_sd"] == math.inf),
            "no_mle": (tallies.share, data["log10_mle_lr"].isnull().where(sought)),
            "log10_delta_sd_over_sd": (tallies.median, data["log10_delta_sd"] - data["log10_lr_sd"]),
            "median_log10_true_lr": (tallies.median, truth),
        }
        return tallies.tabulate(data["failed"], columns)

    @property
    def least_replicates(self) -> int:
        """The replicates that it takes to say from what size an interval can be trusted."""
        return math.ceil(round(LEAST_MISSES / (MISSES_ALLOWED * (1 - self.settings["level"])), 6))

    def trusted_from(self) -> list[dict[str, Any]]:
        """Give the sizes from which each interval `covers`, and from which it is also `two_sided`.

        A replicate that failed counts against the interval. A size is None if the largest falls short, and
        the list is empty if there are fewer than `least_replicates`.
        """
        if self.settings["replicates"] < self.least_replicates:
            return []
        alpha, found = 1 - self.settings["level"] + 1e-9, []
        for (scenario, proposition), cells in self.summary.groupby(["scenario", "proposition"], sort=False):
            finished = 1 - cells["failed"] / cells["replicates"]
            for kind in INTERVALS:
                covers = 1 - finished * cells[f"{kind}_coverage"] <= MISSES_ALLOWED * alpha
                two_sided = covers & (cells[f"{kind}_truncated"] <= TRUNCATIONS_ALLOWED * alpha)
                row = {"scenario": scenario, "proposition": proposition, "interval": kind}
                for name, holds in {"covers": covers, "two_sided": two_sided}.items():
                    first = tallies.holding_from(holds.to_numpy())
                    row[name] = None if first is None else self.settings["sizes"][first]
                found.append(row)
        return found

    def findings(self) -> dict[str, Any]:
        floor = lemmas.distance_floor(self.settings["draws"])
        return {"level": self.settings["level"], "trusted_from": self.trusted_from(), "distance_floor": floor}

    def table_sections(self) -> list[Section]:
        intervals = {
            "Th. 3: mass": ("theorem_3_mass", ".1%"),
            "holds LR": ("theorem_3_coverage", ".0%"),
            "truncated": ("theorem_3_truncated", ".0%"),
            "width": ("theorem_3_log10_width", ".3g"),
            "ET: holds LR": ("equal_tailed_coverage", ".0%"),
            "width ": ("equal_tailed_log10_width", ".3g"),
            "HDI: holds LR": ("hdi_coverage", ".0%"),
        }
        distances = {
            "posterior to Lemma 3.1": ("distance_to_mle_normal", ".3f"),
            "Lemma 3.2": ("distance_between_normals", ".3f"),
            "posterior to N(BF, SD)": ("distance_to_bf_normal", ".3f"),
            "no MLE": ("no_mle", ".0%"),
            "SD infinite": ("infinite_sd", ".0%"),
        }
        sections = []
        for case, cells in self.summary.groupby(["scenario", "proposition"], sort=False):
            for title, columns in ((case_title(*case), intervals), ("", distances)):
                rows = [
                    (f"{row['sources']:,}", *(_cell(row, *column) for column in columns.values()))
                    for row in cells.to_dict("records")
                ]
                sections.append(Section(title, rows, ("sources", *columns)))
        legend = (
            "Th. 3 is Theorem 3's interval, and ET the equal-tailed one. A width is the median of "
            "log10(upper / lower). Distances are mean total variations; those from the posterior cannot read "
            f"below about {lemmas.distance_floor(self.settings['draws']):.2f}. Brackets hold Monte Carlo "
            "standard errors."
        )
        return [*sections, Section(text=[legend])]

    def finding_sections(self) -> list[Section]:
        level, sizes = self.settings["level"], self.settings["sizes"]
        title = f"From how many sources a {level * 100:g}% interval can be trusted"
        if not (trusted := self.trusted_from()):
            return [Section(title, text=[f"It takes at least {self.least_replicates:,} replicates to say."])]
        rows = [
            (
                SCENARIOS[row["scenario"]],
                PROPOSITIONS[row["proposition"]],
                INTERVALS[row["interval"]][0],
                *(
                    f"{row[name]:,}" if row[name] else f"not by {sizes[-1]:,}"
                    for name in ("covers", "two_sided")
                ),
            )
            for row in trusted
        ]
        percent = 100 * (1 - level)
        rule = (
            f"An interval covers if it holds the true LR in at least {100 - MISSES_ALLOWED * percent:g}% of "
            "replicates, at that size and every larger one tried. It is two-sided if it is also truncated at "
            f"zero in at most {TRUNCATIONS_ALLOWED * percent:g}%. One that is truncated is only a bound."
        )
        return [Section(title, rows, ("", "", "interval", "covers", "and is two-sided"), [rule])]


def _cell(row: Any, column: str, form: str) -> str:
    """Only coverage and distances have room for their errors."""
    wanted = column.endswith("coverage") or column.startswith("distance")
    return with_error(row[column], row[f"{column}_mcse"] if wanted else math.nan, form)
