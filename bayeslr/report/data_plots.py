"""Plots of the measurements, and of their checks."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import betaincinv

from bayeslr.data.measurements import Case, Measurements
from bayeslr.errors import InputError
from bayeslr.evidence.checks import LEVEL, Checks
from bayeslr.evidence.checks.background import canonical_means, population_leverages
from bayeslr.evidence.checks.result import SMALLEST_SHOWN
from bayeslr.evidence.checks.shape import Leverages
from bayeslr.report import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_POINTS = 5000
MOST_LABELS = 20
MOST_FEATURES = 4


def _parts(result: Any) -> tuple[Measurements, Case | None]:
    """Find the background, and any items, in a result or in the data themselves."""
    data = getattr(result, "case", None) or getattr(result, "data", result)
    return (data.background, data) if isinstance(data, Case) else (data, None)


def _column(background: Measurements, feature: str) -> int:
    if feature not in background.features:
        raise InputError(f"There is no feature {feature!r}, only: {', '.join(background.features)}.")
    return background.features.index(feature)


def _thinned(points: np.ndarray) -> np.ndarray:
    return points[:: -(-len(points) // MOST_POINTS)]


def telling_features(result: Any) -> list[str]:
    """Choose the few features on which the items differ most or, with no items, the sources do."""
    background, case = _parts(result)
    summary = background.summary
    signal = np.diag(summary.between_scatter)
    if case is not None:
        signal = (case.control.summary.mean - case.recovered.summary.mean) ** 2
    noise = np.diag(summary.within_scatter) + 1e-9 * np.diag(summary.between_scatter)
    chosen = np.argsort(-signal / np.where(noise > 0, noise, np.inf), kind="stable")[:MOST_FEATURES]
    return [background.features[index] for index in np.sort(chosen)]


def plot_data(
    result: Any,
    x: str | None = None,
    y: str | None = None,
    ax: Axes | None = None,
    *,
    labels: bool | None = None,
) -> Axes:
    """Plot two features of the background, with the items marked: a panel of the paper's Figures 3 and 4.

    Parameters
    ----------
    result : Comparison or Fit
    x, y : str, optional
        The features. Where there is only one, it is plotted against the sources.
    ax : Axes, optional
    labels : bool, optional
        Name each source beside its mean. By default that is done for up to 20 sources.

    Examples
    --------
    >>> import bayeslr
    >>> from matplotlib.figure import Figure
    >>> result = bayeslr.compare(*bayeslr.datasets.synthetic_glass(), source="source", rng=1)
    >>> plot_data(result, ax=Figure().add_subplot()).get_xlabel() in result.case.background.features
    True
    """
    ax, (background, case) = style.axes(ax), _parts(result)
    spare = [name for name in telling_features(result) if name not in (x, y)]
    x = x or spare.pop(0)
    y = y or (spare[0] if spare else None)
    columns = [_column(background, name) for name in (x, y) if name is not None]
    count = len(background.labels)
    ranks = background.means[:, columns[0]].argsort().argsort() + 1

    def points(values: np.ndarray, places: Any) -> np.ndarray:
        if y is not None:
            return values[:, columns]
        return np.column_stack([values[:, columns[0]], np.broadcast_to(places, len(values))])

    many = len(background.values) > 500
    rows, means = points(background.values, ranks[background.codes]), points(background.means, ranks)
    cloud: dict[str, Any] = {"linestyle": "", "marker": "o", "markeredgewidth": 0, "rasterized": many}
    ax.plot(
        *_thinned(rows).T, color=style.PALE, markersize=2 if many else 3, label="background rows", **cloud
    )
    ax.plot(
        *_thinned(means).T,
        color=style.BACKGROUND,
        markersize=2.5 if many else 5,
        label="source means",
        **cloud,
    )
    if count <= MOST_LABELS if labels is None else labels:
        for label, mean in zip(background.labels, means, strict=True):
            text = ax.annotate(
                style.literal(label), mean, (3, 3), textcoords="offset points", fontsize="x-small"
            )
            text.set_in_layout(False)
    if case is not None:
        marks = (("control", style.CONTROL, "s"), ("recovered", style.RECOVERED, "^"))
        for place, (role, colour, marker) in enumerate(marks):
            item = points(getattr(case, role).values, -(place + 0.5) * max(count / 20, 1))
            ax.plot(
                *_thinned(item).T,
                marker,
                color=colour,
                markersize=7,
                markeredgecolor="white",
                markeredgewidth=0.5,
                label=role,
            )
    ax.set(xlabel=style.literal(x), ylabel=style.literal(y or "sources, in order of their means"))
    ax.locator_params(nbins=5)
    ax.legend(fontsize="small")
    return ax


def plot_pairs(
    result: Any,
    features: Sequence[str] | None = None,
    figure: Figure | None = None,
    *,
    labels: bool | None = None,
) -> Figure:
    """Draw `plot_data` for every pair of `features`, as in the paper's Figures 3 and 4.

    By default they are the four, at most, on which the items differ most.
    """
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=(7.2, 6), layout="constrained")
    names = list(features or telling_features(result))
    if len(names) <= 2:
        plot_data(result, names[0], names[1] if names[1:] else None, figure.add_subplot(), labels=labels)
        return figure
    grid = figure.add_gridspec(len(names) - 1, len(names) - 1)
    for column, row in combinations_with_replacement(range(len(names) - 1), 2):
        ax = plot_data(
            result, names[column], names[row + 1], figure.add_subplot(grid[row, column]), labels=labels
        )
        ax.label_outer()
        if legend := ax.get_legend():
            legend.remove()
    figure.legend(*ax.get_legend_handles_labels(), loc="upper right")
    return figure


def plot_checks(result: Any, ax: Axes | None = None) -> Axes:
    """Plot each check's p-value, for a result or its `checks`, against the level at which it fails."""
    ax = style.axes(ax)
    checks = list(result if isinstance(result, Checks) else result.checks)
    for place, check in enumerate(checks):
        if check.p_value is None:
            ax.text(0.02, place, "not tested", color=style.GREY, va="center", fontsize="small")
            continue
        surprise = -np.log10(max(check.p_value, SMALLEST_SHOWN))
        colour = style.VERMILION if check.failed else style.BLUE
        ax.hlines(place, 0, surprise, colour)
        ax.plot(surprise, place, ">" if check.p_value < SMALLEST_SHOWN else "o", color=colour, clip_on=False)
    ax.axvline(-np.log10(LEVEL), color=style.INK, linestyle=":", linewidth=1)
    ax.set_yticks(range(len(checks)), [check.label for check in checks])
    ax.set_xticks(range(7), ["1", "0.1", "0.01", *(f"1e-{power}" for power in range(3, 7))])
    ax.set(xlim=(0, 6.2), ylim=(len(checks) - 0.5, -0.5), xlabel=f"p-value; a check fails beyond {LEVEL}")
    return ax


def plot_normality(result: Any, ax: Axes | None = None) -> Axes:
    """Plot the Mahalanobis distances of replicates and of source means against their normal quantiles."""
    ax, (background, _) = style.axes(ax), _parts(result)
    scores = canonical_means(background)
    kinds = {
        "replicates, from their source's mean": Leverages.within(background),
        "source means, from the centre": None if scores is None else population_leverages(scores),
    }
    for index, (label, leverages) in enumerate(kinds.items()):
        if leverages is not None:
            count = len(leverages.values)
            # Every point in the upper tail, and ever fewer towards the crowded end.
            ranks = count - np.unique(np.geomspace(1, count, 400).round().astype(int))
            shares = [betaincinv(*leverages.shapes, (ranks + 0.5) / count), np.sort(leverages.values)[ranks]]
            distances = np.sqrt(leverages.df * np.array(shares))
            ax.plot(*distances, style.marker(index), color=style.colour(index), markersize=3, label=label)
    if ax.lines:
        ax.axline((ax.get_xlim()[0],) * 2, slope=1, color=style.GREY, linewidth=1, zorder=0)
        ax.legend(fontsize="small", loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    else:
        ax.text(0.5, 0.5, "too few data", transform=ax.transAxes, ha="center")
    ax.set(xlabel="distance expected of normal data (SDs)", ylabel="distance seen (SDs)")
    return ax
