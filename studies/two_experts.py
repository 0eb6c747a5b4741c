"""Redo the paper's section 5: python studies/two_experts.py [--aitken-lucy FILE] [-o DIR]

One recovered pane is compared with itself, a similar pane and a different one, under two experts' priors.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bayeslr
from bayeslr.data.tables import read_table
from bayeslr.display import power_of_ten
from bayeslr.evidence.experts import Experts

FRAGMENTS = 5
CONTROL_ROWS, RECOVERED_ROWS = "1-3", "4-5"


@dataclass(frozen=True)
class Layout:
    """Three groups of panes, each a table with the column `pane`, and the panes that are compared."""

    case: pd.DataFrame
    first_expert: pd.DataFrame
    second_expert: pd.DataFrame
    same: str
    similar: str
    different: str


def csafe() -> Layout:
    """Split the first maker's panes between the case and expert 1. Expert 2 has the second maker's."""
    shots = bayeslr.datasets.csafe_glass()
    ratios = {
        f"logCa{name}": np.log(shots["Ca42"] / shots[column])
        for name, column in (("K", "K39"), ("Na", "Na23"), ("Fe", "Fe57"))
    }
    keys = [shots[name] for name in ("Company", "pane", "fragment")]
    means = pd.DataFrame(ratios).groupby(keys).mean().groupby("pane").head(FRAGMENTS).reset_index()
    table = means[["pane", *ratios]]
    first_maker = means["Company"] == "CompanyA"
    in_order = sorted(set(table["pane"][first_maker]), key=lambda pane: (len(pane), pane))
    in_case = table["pane"].isin(in_order[::2])

    panes, same = table[in_case].groupby("pane"), in_order[0]
    within = panes.cov().groupby(level=1, sort=False).mean()
    gaps = panes.mean().drop(same) - panes.mean().loc[same]
    distances = (gaps @ np.linalg.inv(within) * gaps.values).sum(axis=1)
    return Layout(
        table[in_case],
        table[first_maker & ~in_case],
        table[~first_maker],
        same,
        distances.idxmin(),
        distances.idxmax(),
    )


def aitken_lucy(path: Path) -> Layout:
    """Take the paper's groups and panes from a file with Window, Group, logCaK, logCaSi and logCaFe."""
    file, features = read_table(path), ["logCaK", "logCaSi", "logCaFe"]
    table = pd.DataFrame(file.numbers([file.require(name) for name in features]), columns=features)
    table.insert(0, "pane", file.text(file.require("Window")))
    panes = ("10", "6", "48")
    group = np.where(table["pane"].isin(panes), 1, file.numbers([file.require("Group")])[:, 0])
    return Layout(table[group == 1], table[group == 2], table[group == 3], *panes)


def weigh(layout: Layout) -> dict[str, Experts]:
    groups = {"Expert 1": layout.first_expert, "Expert 2": layout.second_expert}
    priors = {name: bayeslr.prior_from_data(group, source="pane") for name, group in groups.items()}
    kinds = {"same": layout.same, "similar": layout.similar, "different": layout.different}
    controls = {f"{kind} ({pane})": f"{pane}:{CONTROL_ROWS}" for kind, pane in kinds.items()}
    recovered = f"{layout.same}:{RECOVERED_ROWS}"
    return {
        problem: bayeslr.experts(
            layout.case, controls, recovered, source="pane", priors=priors, problem=problem, rng=1
        )
        for problem in ("common", "specific")
    }


def markdown(result: Experts) -> str:
    lines = [
        "| Control | Prior | Bayes factor | Posterior SD | Theorem 3 | Equal-tailed | Conflict in |",
        "|---" * 7 + "|",
    ]
    for control, name, one in result.cells():
        assert isinstance(one, bayeslr.Comparison)
        ends = (
            " to ".join(map(power_of_ten, interval.log10_ends))
            for interval in (one.interval(), one.equal_tailed_interval())
        )
        cells = (
            control,
            name,
            power_of_ten(one.log10_bf),
            power_of_ten(one.log10_lr_sd),
            *ends,
            ", ".join(one.checks.conflicts),
        )
        lines.append(f"| {' | '.join(cells)} |")
    verdicts = [
        f"- **{control}:** {' '.join(agreement.sentences())}"
        for control, agreement in result.agreements.items()
    ]
    return "\n".join([*lines, "", *verdicts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aitken-lucy", type=Path, metavar="FILE", help="use the paper's own panes")
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="write reports and a figure here")
    options = parser.parse_args()
    results = weigh(aitken_lucy(options.aitken_lucy) if options.aitken_lucy else csafe())
    for problem, result in results.items():
        print(f"## The {problem}-source problem\n\n{markdown(result)}\n")
    if options.output:
        options.output.mkdir(parents=True, exist_ok=True)
        figure = Figure(figsize=(8, 6.4), layout="constrained")
        for ax, (problem, result) in zip(figure.subplots(2), results.items(), strict=True):
            bayeslr.report.write_report(result, options.output / f"{problem}.html")
            bayeslr.report.plot_experts(result, ax).set_xlabel(f"log10 LR, {problem} source")
        figure.savefig(options.output / "two-experts.png", dpi=100)


if __name__ == "__main__":
    main()
