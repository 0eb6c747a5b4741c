"""Plots of the Bayes factor and the LR's posterior, for one expert or several."""

from __future__ import annotations

import math
from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from bayeslr.errors import InputError
from bayeslr.report import style
from bayeslr.types import LN10

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslr.evidence.experts_result import Experts
    from bayeslr.evidence.result import Evidence
    from bayeslr.evidence.sensitivity import Sensitivity

_WIDEST_LINEAR = 20
_BF_MARK: dict = {"marker": "D", "linestyle": "", "markersize": 5, "markeredgecolor": "white", "zorder": 3}


def _span(values: Sequence[float] | np.ndarray) -> tuple[float, float]:
    """Give limits around the finite values, with room for an open end's arrow."""
    finite = np.array(values)[np.isfinite(values)]
    margin = 0.08 * np.ptp(finite) or 0.05
    return finite.min() - margin, finite.max() + margin


def _bar(
    ax: Axes, ends: Sequence[float], height: float, colour: str, width: float, label: str | None = None
) -> None:
    """Draw an interval. An end at zero or infinity becomes an arrow at the edge of the Axes."""
    shown = np.clip(ends, *ax.get_xlim())
    ax.plot(shown, [height] * 2, color=colour, linewidth=width, solid_capstyle="butt", label=label)
    for end, edge, arrow in zip(ends, shown, "<>", strict=True):
        if math.isinf(end):
            ax.plot(edge, height, arrow, color=colour, markersize=5, clip_on=False)


def _neutral(ax: Axes) -> None:
    low, high = ax.get_xlim()
    if low < 0 < high:
        ax.axvline(0, color=style.GREY, linestyle=":", linewidth=1, label="LR = 1")


def _legend_above(ax: Axes, columns: int) -> None:
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=columns,
        fontsize="small",
        frameon=False,
        columnspacing=1.2,
    )


def plot_posterior(result: Evidence, ax: Axes | None = None) -> Axes:
    """Plot the posterior of log10 LR under M2, with the Bayes factor and the 95% intervals.

    Examples
    --------
    >>> import bayeslr
    >>> from matplotlib.figure import Figure
    >>> result = bayeslr.compare(*bayeslr.datasets.synthetic_glass(), source="source", rng=1)
    >>> plot_posterior(result, Figure().add_subplot()).get_xlabel()
    'log10 LR'
    """
    ax, draws = style.axes(ax), result.log10_lr_draws.ravel()
    bars = {
        "Theorem 3": (result.interval(), style.VERMILION),
        "equal-tailed": (result.equal_tailed_interval(), style.BLUE),
        "HDI": (result.hdi(), style.GREEN),
    }
    body = np.quantile(draws, [0.002, 0.998]).tolist()
    ends = [end for interval, _ in bars.values() for end in interval.log10_ends]
    ax.set_xlim(_span([*body, *ends, result.log10_bf]))
    counts, edges = np.histogram(draws, 70, ax.get_xlim())
    density = counts / len(draws) / np.diff(edges)
    ax.stairs(density, edges, fill=True, color=style.PALE)
    for place, (name, (interval, colour)) in enumerate(bars.items(), 1):
        _bar(ax, interval.log10_ends, -0.06 * place * density.max(), colour, 2.5, f"95% {name}")
    ax.axvline(result.log10_bf, color=style.INK, linewidth=1.2, label="Bayes factor")
    _neutral(ax)
    ax.set(xlabel="log10 LR", ylabel="posterior density", yticks=[])
    _legend_above(ax, 5)
    return ax


def plot_convergence(result: Evidence, ax: Axes | None = None) -> Axes:
    """Plot the running averages of Eq 13-16 against the Bayes factor, which they may never approach."""
    ax = style.axes(ax)
    for index, (average, draws) in enumerate(
        zip(result.averages, (result.log10_lr_draws, result.log10_lr_draws_m1), strict=True)
    ):
        scale = LN10 if average.proposition == "M2" else -LN10
        counts = np.arange(1, draws.size + 1)
        running = (np.logaddexp.accumulate(scale * draws.T.ravel()) - np.log(counts)) / scale
        shown = np.unique(np.geomspace(10, draws.size, 600).round().astype(int)) - 1
        label = f"Eq {average.equation}, under {average.proposition}" + " (unreliable)" * (
            not average.reliable
        )
        ax.plot(
            counts[shown],
            running[shown],
            "-" if average.reliable else "--",
            color=style.colour(index),
            label=label,
        )
    ax.axhline(result.log10_bf, color=style.INK, linewidth=1.2, label="Bayes factor")
    ax.set(xscale="log", xlabel="posterior draws averaged", ylabel="log10 BF")
    _legend_above(ax, 3)
    return ax


def plot_experts(result: Experts, ax: Axes | None = None, *, control: str | None = None) -> Axes:
    """Plot each expert's Bayes factor and 95% intervals, for every control or for the one named."""
    ax = style.axes(ax)
    if control is not None and control not in result.controls:
        raise InputError(f"There is no control {control!r}, only: {', '.join(result.controls)}.")
    cells = [cell for cell in result.cells() if control in (None, cell[0])]
    ends = [(one.interval().log10_ends, one.equal_tailed_interval().log10_ends) for *_, one in cells]
    values, several = (
        np.r_[np.ravel(ends), [one.log10_bf for *_, one in cells]],
        len(cells) > len(result.names),
    )
    low, high = _span(values)
    if several and high - low > _WIDEST_LINEAR:  # One far control would squeeze the others into a point.
        ax.set_xscale("asinh")
        ticks = [sign * step * 10**power for sign in (-1, 1) for step in (1, 3) for power in range(6)]
        ax.set_xticks([0, *ticks], [f"{tick:g}" for tick in (0, *ticks)])
        ax.minorticks_off()
        low, high = np.sinh(_span(np.arcsinh(values)))
    ax.set_xlim(low, high)
    for place, ((_, name, one), (theorem, central)) in enumerate(zip(cells, ends, strict=True)):
        colour = style.colour(result.names.index(name))
        _bar(ax, theorem, place - 0.1, colour, 3)
        _bar(ax, central, place + 0.14, colour, 1)
        ax.plot(one.log10_bf, place - 0.1, color=style.INK, **_BF_MARK)
    ax.plot([], [], color=style.INK, label="Bayes factor", **_BF_MARK)
    ax.plot([], [], color=style.GREY, linewidth=3, label="95% Theorem 3")
    ax.plot([], [], color=style.GREY, linewidth=1, label="95% equal-tailed")
    _neutral(ax)
    ax.set_yticks(
        range(len(cells)),
        [style.literal(fill(f"{row}: {name}" if several else name, 32)) for row, name, _ in cells],
    )
    ax.set(xlabel="log10 LR", ylim=(len(cells) - 0.5, -0.5))
    _legend_above(ax, 4)
    return ax


def plot_sensitivity(result: Sensitivity, ax: Axes | None = None, *, part: str | None = None) -> Axes:
    """Plot log10 BF against the strength of each part of the prior, or one `part` with its intervals."""
    ax, parts = style.axes(ax), result.array["part"].values.tolist()
    if part is not None and part not in parts:
        raise InputError(f"The prior has no part {part!r}, only: {', '.join(parts)}.")
    factors = result.array["factor"].values
    for index, name in enumerate(parts):
        if part in (None, name):
            look: dict = {"marker": style.marker(index), "color": style.colour(index), "markersize": 4}
            ax.plot(
                factors,
                result.log10_bf.sel(part=name),
                label="Bayes factor" if part else style.literal(name),
                **look,
            )
    if part is not None:
        names = ["log10_lower", "log10_upper", "log10_equal_tailed_lower", "log10_equal_tailed_upper"]
        ends, colour = result.array.sel(part=part, statistic=names).values.T, style.colour(parts.index(part))
        ax.set_ylim(_span([*ends.ravel(), *result.log10_bf.sel(part=part).values]))
        ax.fill_between(
            factors,
            *ends[:2].clip(*ax.get_ylim()),
            color=colour,
            alpha=0.18,
            linewidth=0,
            label="95% Theorem 3",
        )
        ax.plot(factors, ends[2:].T, "--", color=colour, linewidth=1)[0].set_label("95% equal-tailed")
    ax.set(
        xscale="log",
        xlabel="strength, as a multiple of the prior's own",
        ylabel="log10 LR" if part else "log10 BF",
    )
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter("")
    _legend_above(ax, 3 if part else 2)
    return ax
