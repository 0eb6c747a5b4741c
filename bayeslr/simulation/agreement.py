"""How much more data two experts need before they agree."""

import math
from typing import Any

import numpy as np
import pandas as pd

from bayeslr.display import Section
from bayeslr.simulation import tallies
from bayeslr.simulation.result import Study, estimate_text
from bayeslr.types import Array

GROWTH = {
    "sources": "more background sources",
    "replicates": "more rows of each background source",
    "control": "more control rows",
    "both": "more background sources and as many control rows",
}
CRITERIA = ("within_factor", "theorem_3", "equal_tailed")


def crossing(amounts: Array, shortfalls: Array) -> int | None:
    """Give the amount from which a shortfall stays at most zero, interpolating in log(1 + amount).

    It is None if no finite amount tried is enough.
    """
    first = tallies.holding_from(shortfalls <= 0)
    if first is None or math.isinf(amounts[first]):
        return None
    around = [first, first - 1]
    if first == 0 or not np.isfinite(shortfalls[around]).all():
        return int(amounts[first])
    return math.ceil(round(math.expm1(np.interp(0, shortfalls[around], np.log1p(amounts[around]))), 6))


def _ranked(shortfalls: Array, chances: Array, wanted: float) -> Array:
    """Give the order statistic that must agree, if `k` agreeing replicates show the chance `chances[k]`."""
    padded = np.pad(np.sort(shortfalls), ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    return padded[:, np.searchsorted(chances, wanted)]


def answer(amounts: Array, shortfalls: Array, now: float, wanted: float) -> dict[str, Any]:
    """Say how much is needed, from how far each amount's replicates fall short of agreement.

    A chance can leap from 0 to 1 between two amounts, so it is the shortfall's quantile that is interpolated.
    The verdict is "already" (and it lasts), "reached", "beyond" (more than was tried), "passing" (the chance
    is reached but falls again), "never" or "undecided". A failed replicate is NaN, and helps no verdict.
    """
    count, failed = shortfalls.shape[1], np.isnan(shortfalls)
    hits, amounts = np.arange(count + 1), np.r_[0, amounts]
    estimate, hopeful, cautious = (
        np.r_[now, _ranked(np.where(failed, if_failed, shortfalls), chances, wanted)]
        for if_failed, chances in (
            (np.inf, hits / count),
            (-np.inf, tallies.wilson_bound(hits, count, 1)),
            (np.inf, tallies.wilson_bound(hits, count, -1)),
        )
    )
    needed, has_limit = crossing(amounts, estimate), math.isinf(amounts[-1])
    if needed is not None:
        verdict = "reached" if needed else "already"
    elif hopeful[-1] <= 0 < estimate[-1]:
        verdict = "undecided"
    elif estimate[-1] <= 0 or not has_limit:
        verdict = "beyond"
    else:
        verdict = "passing" if (estimate <= 0).any() else "never"
    found: dict[str, Any] = {"verdict": verdict, "needed": needed, "needed_interval": None, "between": None}
    if needed:
        enough = np.searchsorted(amounts, needed)
        found["needed_interval"] = [crossing(amounts, hopeful), crossing(amounts, cautious)]
        found["between"] = [int(amounts[enough - 1]), int(amounts[enough])]
    return found | {"probability_in_the_limit": float(np.mean(shortfalls[-1] <= 0)) if has_limit else None}


def _log(values: Any) -> Any:
    return np.log(np.maximum(values, np.finfo(float).tiny))


def amount_text(amount: float) -> str:
    return f"{amount:,.0f}" if math.isfinite(amount) else "unlimited"


class AgreementStudy(Study):
    """The result of `bayeslr.study.agreement`."""

    NAME = "agreement"

    def _shortfalls(self, values: Any) -> dict[str, Any]:
        """Give the log of the experts' gap over the largest that each criterion would allow.

        Gaps and widths fall as powers of the sample size, so on this scale interpolation is nearly exact.
        """
        gap = abs(values["log10_bf_1"] - values["log10_bf_2"])
        allowed = {"within_factor": math.log10(self.settings["factor"])}
        allowed |= {name: gap - values[f"{name}_apart"] for name in CRITERIA[1:]}
        return {name: _log(gap) - _log(room) for name, room in allowed.items()}

    @property
    def agree_now(self) -> dict[str, bool]:
        """Whether each criterion is met by the data in hand."""
        return {name: bool(short <= 0) for name, short in self._shortfalls(self.notes["now"]).items()}

    def criterion_text(self, criterion: str) -> str:
        return {
            "within_factor": f"BFs within a factor of {self.settings['factor']:g}",
            "theorem_3": "Theorem 3 intervals overlap",
            "equal_tailed": "equal-tailed intervals overlap",
        }[criterion]

    def _summarise(self) -> pd.DataFrame:
        data = self.data
        shortfalls = self._shortfalls(data).items()
        columns = {f"probability_{name}": (tallies.share, short <= 0) for name, short in shortfalls}
        columns["log10_gap"] = tallies.median, abs(data["log10_bf_1"] - data["log10_bf_2"])
        return tallies.tabulate(data["failed"], columns)

    def answers(self) -> list[dict[str, Any]]:
        """For each way to grow and each criterion, give the `verdict` and the amount `needed`.

        `needed` lies `between` two amounts that were tried, and `needed_interval` is its 90% Monte Carlo
        interval. The upper end is None where the replicates are too few, or the amounts too small, for one.
        """
        later, now = self._shortfalls(self.data), self._shortfalls(self.notes["now"])
        amounts, wanted = self.data["more"].values, self.settings["probability"]
        return [
            {"grow": grow, "criterion": name} | answer(amounts, later[name][row].values, now[name], wanted)
            for row, grow in enumerate(self.data["grow"].values.tolist())
            for name in CRITERIA
        ]

    def findings(self) -> dict[str, Any]:
        chosen = {name: self.settings[name] for name in ("factor", "probability", "level")}
        return chosen | {
            "experts": self.notes["experts"],
            "agree_now": self.agree_now,
            "answers": self.answers(),
        }

    def table_sections(self) -> list[Section]:
        experts = [
            (
                one["name"],
                f"{one['log10_bf']:.3f}",
                *("{:.3f} to {:.3f}".format(*one[name]) for name in CRITERIA[1:]),
            )
            for one in self.notes["experts"]
        ]
        sections = [
            Section("With the data in hand, in log10", experts, ("", "BF", "Theorem 3", "equal-tailed"))
        ]
        header = (
            "",
            f"factor of {self.settings['factor']:g}",
            "Theorem 3",
            "equal-tailed",
            "median log10 gap",
        )
        for grow, cells in self.summary.groupby("grow", sort=False):
            rows = [
                (
                    amount_text(row["more"]),
                    *(estimate_text(row, f"probability_{name}", ".0%") for name in CRITERIA),
                    estimate_text(row, "log10_gap"),
                )
                for row in cells.to_dict("records")
            ]
            sections.append(Section(f"The chance of agreement with {GROWTH[grow]}", rows, header))
        return sections

    def _answer_text(self, found: dict[str, Any]) -> str:
        limit, largest = found["probability_in_the_limit"], self.settings["sizes"][-1]
        match found["verdict"]:
            case "already":
                return "none: they agree now, and stay so"
            case "reached":
                soonest, latest = found["needed_interval"]
                span = f"{soonest:,} or more" if latest is None else f"{soonest:,} to {latest:,}"
                lasting = " to agree again" * self.agree_now[found["criterion"]]
                fewer, more = found["between"]
                return (
                    f"about {found['needed']:,}{lasting} ({span}); {fewer:,} is too few, and {more:,} enough"
                )
            case "beyond":
                return f"more than {largest:,}" + ", if any amount does" * (limit is None)
            case "undecided":
                return (
                    "undecided: at the largest amount the chance is too near that wanted; use more replicates"
                )
            case "passing":
                return f"never for good: it holds on the way, but the chance tends to {limit:.0%}"
        return f"never: even with unlimited data the chance is {limit:.0%}"

    def finding_sections(self) -> list[Section]:
        answers, wanted = self.answers(), self.settings["probability"]
        sections = [
            Section(
                f"How many {GROWTH[grow]}, for a {wanted * 100:g}% chance",
                [
                    (self.criterion_text(one["criterion"]), self._answer_text(one))
                    for one in answers
                    if one["grow"] == grow
                ],
            )
            for grow in self.data["grow"].values.tolist()
        ]
        text = [
            "Chances are as the two experts, weighted equally, would forecast them from the data in hand. "
            "Brackets hold an estimate's Monte Carlo standard error, or an amount's 90% Monte Carlo "
            "interval. Two of Theorem 3's intervals that are truncated at zero always overlap, however far "
            "apart the Bayes factors are."
        ]
        stuck = any(one["grow"] == "sources" and one["verdict"] in ("never", "passing") for one in answers)
        if stuck and self.settings["problem"] == "specific":
            text.append(
                "More background can never get there. It says nothing about the specific source, so the "
                "experts' priors for that source keep them apart. Only more control rows wear those down."
            )
        return [*sections, Section(text=text)]
