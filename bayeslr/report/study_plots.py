"""The plots of the simulation studies. Each fills a Figure with panels."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.ticker import EngFormatter, LogLocator
from scipy.special import ndtr

from bayeslr.report import style
from bayeslr.simulation import lemmas
from bayeslr.simulation.agreement import CRITERIA, GROWTH, AgreementStudy, amount_text
from bayeslr.simulation.asymptotics import PROBABILITIES, AsymptoticCheck
from bayeslr.simulation.consistency import ConsistencyStudy
from bayeslr.simulation.coverage import INTERVALS, CoverageStudy
from bayeslr.simulation.growth import PROPOSITIONS, SCENARIOS

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from bayeslr.simulation.result import Study

_ESTIMATES = {"bf": ("Bayes factor", "log10_bf"), "plugin": ("plug-in ratio", "log10_plugin_lr")}
_GUIDE: dict[str, Any] = {"color": style.GREY, "linewidth": 0.8, "linestyle": "--", "zorder": 0}
_SOURCES = "background sources"
_LEGEND_LETTERS = 75


def _curve(ax: Axes, x: Any, cells: pd.DataFrame, column: str, index: int, label: str) -> None:
    """Draw an estimate with bars of two Monte Carlo errors."""
    values = cells[column].where(np.isfinite(cells[column]))
    errors = 2 * cells[f"{column}_mcse"].where(np.isfinite(cells[f"{column}_mcse"]), 0)
    look: dict[str, Any] = {
        "color": style.colour(index),
        "marker": style.marker(index),
        "markersize": 3.5,
        "linewidth": 1.1,
    }
    # A bar stops short of zero, which a log scale could not show.
    ax.errorbar(x, values, [errors.clip(upper=0.8 * values), errors], label=label, elinewidth=0.7, **look)


def _band(ax: Axes, x: Any, values: xr.DataArray, index: int, label: str) -> None:
    """Draw the median of the replicates, and their central 90%."""
    low, middle, high = pd.DataFrame(values.values.T).quantile([0.05, 0.5, 0.95]).to_numpy()
    ax.fill_between(x, low, high, color=style.colour(index), alpha=0.2, linewidth=0)
    ax.plot(x, middle, color=style.colour(index), marker=style.marker(index), markersize=3.5, label=label)


def _legend(figure: Figure) -> None:
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        entries |= dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
    columns = len(entries) if sum(map(len, entries)) < _LEGEND_LETTERS else 2
    figure.legend(entries.values(), entries.keys(), loc="outside upper center", ncols=columns, frameon=False)


def _log_values(axes: Iterable[Axes]) -> None:
    """Use log scales where there is anything to show. Minor ticks and mathtext would be slow to draw."""
    for ax in axes:
        if ax.dataLim.y1 > 0:
            ax.set_yscale("log")
            decades = np.ptp(np.log10(ax.get_ylim()))
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2 else (1,), numticks=8))
            ax.yaxis.set_major_formatter("{x:g}")
            ax.minorticks_off()


def _sources_axis(figure: Figure, sizes: Sequence[int]) -> None:
    """Label the axis that all panels share."""
    ax, columns = figure.axes[0], len({ax.get_position().x0 for ax in figure.axes})
    ax.set(xscale="log", xlim=(sizes[0] / 1.5, sizes[-1] * 1.5))
    ticks = [10**power for power in range(8) if sizes[0] <= 10**power <= sizes[-1]]
    ax.set_xticks(ticks[:: 1 + (len(ticks) > 4 and columns > 3)] if len(ticks) > 1 else sizes)
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.minorticks_off()
    figure.supxlabel(_SOURCES, fontsize="medium")


def _cases(
    study: Study, figure: Figure, label: str, sharey: Any
) -> Iterator[tuple[Axes, dict[str, str], pd.DataFrame]]:
    """Yield a panel for each proposition and scenario, with its labels and its rows of the summary."""
    scenarios, propositions = (study.data[name].values.tolist() for name in ("scenario", "proposition"))
    grid = figure.subplots(len(propositions), len(scenarios), sharex=True, sharey=sharey, squeeze=False)
    for (scenario, proposition), cells in study.summary.groupby(["scenario", "proposition"], sort=False):
        ax = grid[propositions.index(proposition), scenarios.index(scenario)]
        ax.set_title(f"{SCENARIOS[scenario]},\n{PROPOSITIONS[proposition]}", fontsize="medium")
        yield ax, {"scenario": scenario, "proposition": proposition}, cells
    _sources_axis(figure, study.settings["sizes"])
    figure.supylabel(label, fontsize="medium")
    _legend(figure)


def errors(study: ConsistencyStudy, figure: Figure) -> None:
    for ax, _, cells in _cases(study, figure, "error in log10 (90th percentile)", "row"):
        sizes = cells["sources"].to_numpy()
        for index, (name, (label, _)) in enumerate(_ESTIMATES.items()):
            _curve(ax, sizes, cells, f"{name}_error", index, label)
        anchor = sizes.tolist().index(study.rate_sizes[0])
        ax.plot(
            sizes,
            cells["bf_error"].iloc[anchor] * (sizes / sizes[anchor]) ** -0.5,
            label="rate -1/2",
            **_GUIDE,
        )
        if math.isfinite(rate := cells["bf_rate"].iloc[0]):
            ax.text(0.04, 0.05, f"fitted rate {rate:z.2f}", transform=ax.transAxes, color=style.colour(0))
    _log_values(figure.axes)


def approach(study: ConsistencyStudy, figure: Figure) -> None:
    for ax, case, cells in _cases(study, figure, "log10", False):
        for index, (label, variable) in enumerate(_ESTIMATES.values()):
            _band(ax, cells["sources"], study.data[variable].sel(case), index, label)
        ax.plot(
            cells["sources"],
            cells["log10_true_lr"],
            label="true LR",
            color=style.INK,
            linewidth=0.8,
            linestyle="--",
        )


def intervals(study: CoverageStudy, figure: Figure) -> None:
    measures = {
        "mass": "posterior mass",
        "coverage": "holds the true LR",
        "log10_width": "log10(upper / lower)",
        "truncated": "truncated at zero",
    }
    cases = study.summary.groupby(["scenario", "proposition"], sort=False)
    grid = figure.subplots(cases.ngroups, len(measures), sharex=True, squeeze=False)
    for row, ((scenario, proposition), cells) in zip(grid, cases, strict=True):
        for ax, measure in zip(row, measures, strict=True):
            for index, (kind, (label, _)) in enumerate(INTERVALS.items()):
                if measure != "truncated" or kind == "theorem_3":
                    _curve(ax, cells["sources"], cells, f"{kind}_{measure}", index, label)
        for ax in row[:2]:
            ax.axhline(study.settings["level"], **_GUIDE)
            ax.set_ylim(max(min(ax.get_ylim()[0], study.settings["level"] - 0.1), -0.01), 1.01)
        _log_values([row[2]])
        row[3].set_ylim(-0.04, 1.04)
        row[0].set_ylabel(f"{SCENARIOS[scenario]},\n{PROPOSITIONS[proposition]}")
    for ax, title in zip(grid[0], measures.values(), strict=True):
        ax.set_title(title, fontsize="medium")
    _sources_axis(figure, study.settings["sizes"])
    _legend(figure)


def distances(study: CoverageStudy, figure: Figure) -> None:
    labels = ("posterior to Lemma 3.1's normal", "between the normals (Lemma 3.2)", "posterior to N(BF, SD²)")
    for ax, _, cells in _cases(study, figure, "total variation", True):
        for index, (name, label) in enumerate(zip(lemmas.DISTANCES, labels, strict=True)):
            _curve(ax, cells["sources"], cells, name, index, label)
        ax.axhline(lemmas.distance_floor(study.settings["draws"]), label="noise of the draws", **_GUIDE)
    _log_values(figure.axes)


def _ways(
    study: AgreementStudy, figure: Figure, label: str
) -> Iterator[tuple[Axes, Sequence[int], str, pd.DataFrame]]:
    """Yield a panel for each way to grow, with the data in hand first and the amounts evenly spaced."""
    ways = study.summary.groupby("grow", sort=False)
    row = figure.subplots(1, ways.ngroups, sharey=True, squeeze=False)[0]
    for ax, (grow, cells) in zip(row, ways, strict=True):
        ax.set_xticks(range(len(cells) + 1), ["now", *map(amount_text, cells["more"])], rotation=60)
        ax.set_xlabel(GROWTH[grow].replace(" and ", "\nand "))
        yield ax, range(1, len(cells) + 1), grow, cells
    row[0].set_ylabel(label)
    _legend(figure)


def chances(study: AgreementStudy, figure: Figure) -> None:
    for ax, places, _, cells in _ways(study, figure, "chance of agreement"):
        for index, name in enumerate(CRITERIA):
            shift = 0.12 * (index - 1)
            _curve(ax, np.add(places, shift), cells, f"probability_{name}", index, study.criterion_text(name))
            ax.plot(
                shift,
                float(study.agree_now[name]),
                style.marker(index),
                color=style.colour(index),
                markersize=3.5,
            )
        ax.axhline(study.settings["probability"], label="the chance wanted", **_GUIDE)
        ax.set_ylim(-0.04, 1.04)


def gaps(study: AgreementStudy, figure: Figure) -> None:
    gap, now = abs(study.data["log10_bf_1"] - study.data["log10_bf_2"]), study.notes["now"]
    for ax, places, grow, _ in _ways(study, figure, "gap between the two log10 BF"):
        _band(ax, places, gap.sel(grow=grow), 0, "median and central 90%")
        ax.plot(0, abs(now["log10_bf_1"] - now["log10_bf_2"]), "o", color=style.colour(0), markersize=3.5)
        ax.axhline(
            math.log10(study.settings["factor"]), label=f"a factor of {study.settings['factor']:g}", **_GUIDE
        )


def one_case(check: AsymptoticCheck, figure: Figure) -> None:
    left, right = figure.subplots(1, 2)
    whole, quantiles = check.notes["whole"], np.array(check.notes["log10_lr_quantiles"])
    left.plot(quantiles, PROBABILITIES, color=style.INK, linewidth=2, label="posterior")
    grid = np.linspace(min(quantiles[0], whole["log10_bf"]), max(quantiles[-1], whole["log10_bf"]), 300)
    normals = {
        "N(BF, SD²)": ("log10_bf", "log10_lr_sd"),
        "Lemma 3.1's normal": ("log10_mle_lr", "log10_delta_sd"),
    }
    for index, (label, (centre, sd)) in enumerate(normals.items(), 1):
        if math.isfinite(whole[sd]):
            below = ndtr(lemmas.Approximation(whole[centre], whole[sd]).standardised(grid))
            left.plot(grid, below, color=style.colour(index), linestyle="--", label=label)
    left.set(xlabel="log10 LR", ylabel="probability of a smaller LR")

    sizes = check.data["sources"].values
    _band(right, sizes, check.data["log10_bf"], 0, "subsamples")
    right.plot(whole["sources"], whole["log10_bf"], "D", color=style.INK, label="whole background")
    right.axhline(whole["log10_bf"], **_GUIDE)
    right.set(xscale="log", xlabel=_SOURCES, ylabel="log10 BF")
    ticks = sorted({*sizes.tolist(), whole["sources"]})
    right.set_xticks(ticks, map(amount_text, ticks), rotation=60)
    right.minorticks_off()
    _legend(figure)
