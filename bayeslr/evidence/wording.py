"""The tables and sentences that results share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from bayeslr.data.measurements import Case, Measurements, Transform
from bayeslr.display import Section, power_of_ten
from bayeslr.evidence.averages import Average
from bayeslr.evidence.intervals import HOW_TO_READ, Interval
from bayeslr.evidence.lr_posterior import LrPosterior
from bayeslr.models.prior import Prior
from bayeslr.types import Problem

INFINITE_SD = (
    "The LR's posterior SD is infinite, so Theorem 3's interval is all of (0, infinity). "
    "Use the equal-tailed interval."
)
SMALL_CONTROL = (
    "The intervals are under M2, where only the control informs the specific source. With few control "
    "rows they tend to lie too low if M1 is true, however large the background."
)


def value_row(name: str, log10_value: float, remark: str = "") -> tuple[str, ...]:
    return name, power_of_ten(log10_value), f"{log10_value:.3f}", remark


def odds(log10_value: float, prior_odds: float | None) -> dict[str, float]:
    """Apply Eq 9, if prior odds were given."""
    if prior_odds is None:
        return {}
    return {"prior_odds": prior_odds, "log10_posterior_odds": log10_value + math.log10(prior_odds)}


def odds_rows(log10_value: float, prior_odds: float | None) -> list[tuple[str, ...]]:
    if prior_odds is None:
        return []
    posterior = odds(log10_value, prior_odds)["log10_posterior_odds"]
    return [value_row("Posterior odds", posterior, f"Eq 9, from your prior odds of {prior_odds:g}")]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def data_row(role: str, data: Measurements) -> tuple[str, str]:
    rows = counted(len(data.values), "fragment mean" if data.origin.fragment else "row")
    size = rows if len(data.labels) == 1 else f"{counted(len(data.labels), 'source')}, {rows}"
    return role, size if data.origin.name.casefold() == role.casefold() else f"{data.origin.name}: {size}"


def features_row(data: Measurements) -> tuple[str, str]:
    scale = "" if data.origin.transform == Transform() else f" ({data.origin.transform})"
    return "Features", ", ".join(data.features) + scale


def case_rows(case: Case) -> list[tuple[str, str]]:
    return [
        *(data_row(role.title(), data) for role, data in vars(case).items()),
        features_row(case.background),
    ]


def inputs(parts: Mapping[str, Measurements]) -> dict[str, Any]:
    """Describe the data for JSON. The first part is the background."""
    background = next(iter(parts.values()))
    described = {
        role: {"name": data.origin.name, "sha256": data.origin.sha256}
        | {"sources": len(data.labels), "rows": len(data.values)}
        for role, data in parts.items()
    }
    return {
        "features": list(background.features),
        "transform": asdict(background.origin.transform),
        "fragment": background.origin.fragment,
        "inputs": described,
    }


def case_section(
    problem: Problem, propositions: Sequence[str], rows: Sequence[Sequence[str]] = ()
) -> Section:
    first, second = propositions
    return Section(f"{problem.title()}-source problem", [("M1", first), ("M2", second), *rows])


def _interval_row(name: str, interval: Interval) -> tuple[str, ...]:
    values = " to ".join(map(power_of_ten, interval.log10_ends))
    logs = " to ".join(f"{end:.3f}" for end in interval.log10_ends)
    return name, values, logs, f"{interval.mass:.1%}"


def interval_section(result: LrPosterior) -> Section:
    """Lead with Theorem 3's interval, unless an infinite SD leaves it saying nothing."""
    theorem = [_interval_row("Theorem 3 (BF +/- 1.96 SD)", result.interval())]
    quantiles = [
        _interval_row("Equal-tailed", result.equal_tailed_interval()),
        _interval_row("HDI of log10 LR", result.hdi()),
    ]
    if math.isinf(result.log10_lr_sd):
        rows, text = quantiles + theorem, [INFINITE_SD, HOW_TO_READ]
    else:
        with_error = _interval_row("  with Monte Carlo error", result.interval(include_mc_error=True))
        rows, text = [*theorem, with_error, *quantiles], [HOW_TO_READ]
    return Section("95% credible intervals for the LR", rows, ("", "LR", "log10 LR", "mass held"), text)


def averages_section(averages: Sequence[Average], footnote: str) -> Section:
    rows = [
        (
            f"Eq {average.equation}, under {average.proposition}",
            f"{average.log10_bf:.3f}",
            "none" if average.log10_mcse is None else f"{average.log10_mcse:.1g}",
            f"{average.ess:,.0f}",
            f"{average.pareto_k:.3g}",
            "yes" if average.reliable else f"no: {average.flaw}",
        )
        for average in averages
    ]
    header = ("", "log10", "error", "ESS", "Pareto k", "reliable")
    return Section("The Bayes factor as a plain average of the LR (not used above)", rows, header, [footnote])


def prior_note(given: Prior | None, problem: Problem = "common") -> str:
    if given is None:
        return "the default prior, made from the background (which is thereby used twice)"
    derived = problem == "specific" and given.source is None
    return (
        given.name
        + ", with the specific source's prior derived from its population part and the background" * derived
    )
