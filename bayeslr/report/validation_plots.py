"""Plots of scores whose truth is known.

Each takes what `validate` or `evaluate` returned, or a `Scores`, and draws on `ax` or on a new figure.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from bayeslr.errors import InputError
from bayeslr.report import style
from bayeslr.report.validation_axes import LOG10_LR, ScoreAxis
from bayeslr.validation.bounds import elub, log10_gain
from bayeslr.validation.scores import Sample, Scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslr.validation.metrics import Evaluation
    from bayeslr.validation.result import Validation

type Judged = Evaluation | Scores

_NEUTRAL = Scores(Sample(np.zeros(1)), Sample(np.zeros(1)))
_GUIDE: dict = {"color": style.GREY, "linewidth": 0.8, "linestyle": ":"}
_DET_PERCENTS = (1e-5, 1e-3, 0.01, 0.1, 1, 5, 20, 50, 80, 95)


def _scores(result: Judged) -> Scores:
    return result if isinstance(result, Scores) else result.scores


def _named(results: Judged | Mapping[str, Judged]) -> dict[str, Scores]:
    if isinstance(results, Mapping):
        return {style.literal(name) + ": ": _scores(result) for name, result in results.items()}
    return {"": _scores(results)}


def _classes(scores: Scores) -> list[tuple[Sample, str, str]]:
    return [
        (scores.same, "Same source", style.SAME),
        (scores.different, "Different sources", style.DIFFERENT),
    ]


def plot_tippett(result: Judged, ax: Axes | None = None) -> Axes:
    """Draw the share of each class's values that exceed each log10 LR."""
    ax, scores = style.axes(ax), _scores(result).thinned()
    axis = ScoreAxis(scores.same.values, scores.different.values)
    for sample, label, colour in _classes(scores):
        places = np.concatenate([axis.limits[:1], axis.clip(sample.values), axis.limits[1:]])
        above = 1 - sample.weight_before(np.arange(len(sample.values) + 1)) / sample.total
        ax.step(places, 100 * np.append(above, 0), where="post", color=colour, label=label)
    ax.axvline(0, **_GUIDE)
    axis.apply(ax, "x")
    ax.set_ylabel("Pairs with a greater value (%)")
    ax.legend(loc="best")
    return ax


def plot_histograms(result: Judged, ax: Axes | None = None) -> Axes:
    """Draw each class's distribution of log10 LRs."""
    ax, scores = style.axes(ax), _scores(result)
    axis = ScoreAxis(scores.same.values, scores.different.values)
    edges = axis.grid(61)
    for sample, label, colour in _classes(scores):
        shares = np.diff(sample.below(edges[1:-1]), prepend=0, append=1)
        ax.stairs(100 * shares, edges, fill=True, alpha=0.55, color=colour, label=label)
    ax.axvline(0, **_GUIDE)
    axis.apply(ax, "x")
    ax.set_ylabel("Pairs of the class (%)")
    ax.legend()
    return ax


def plot_ece(result: Judged, ax: Axes | None = None, *, calibrated: Scores | None = None) -> Axes:
    """Draw the empirical cross-entropy against the prior odds: raw, after PAV, and for LR = 1.

    A result's cross-validated calibrated values are drawn too, as are any given as `calibrated`.
    """
    ax, scores = style.axes(ax), _scores(result)
    odds = np.linspace(-3, 3, 121)
    curves = [
        (_NEUTRAL, "Always LR = 1", style.GREY, ":"),
        (scores, "These values", style.VERMILION, "-"),
        (calibrated or getattr(result, "calibrated", None), "Calibrated, held out", style.GREEN, "-."),
        (scores.after_pav(), "After PAV", style.BLUE, "--"),
    ]
    peaks = []
    for values, label, colour, dashes in curves:
        if values is not None:
            few = values.thinned()
            bits = np.array([few.ece(prior) for prior in odds])
            label += " (infinite)" * bool(np.isinf(bits).any())
            ax.plot(odds, bits, color=colour, linestyle=dashes, label=label)
            peaks.append(bits.max(where=np.isfinite(bits), initial=0))
    # A good method's curves would vanish under the neutral one, which may therefore leave the plot.
    top = max(1.05 * max(peaks[1:]), min(1.05, 2 * max(peaks[1:]))) or 1.05
    ax.set(
        xlim=(-3, 3), ylim=(0, top), xlabel="log$_{10}$ prior odds", ylabel="Empirical cross-entropy (bits)"
    )
    ax.legend(loc="upper right" if top > 0.6 else "upper center")
    return ax


def plot_pav(result: Judged, ax: Axes | None = None) -> Axes:
    """Draw the PAV transform. Well-calibrated values follow the diagonal."""
    ax, scores = style.axes(ax), _scores(result)
    lowest, highest, log10_lr = scores.pav()
    finite = np.isfinite(log10_lr)
    inner = np.concatenate([lowest[finite], highest[finite]])
    x, y = ScoreAxis(inner, log10_lr, np.array([-2.0, 2.0])), ScoreAxis(log10_lr, np.array([-2.0, 2.0]))
    ax.plot(x.grid(200), x.grid(200), label="Perfect calibration", **_GUIDE)
    places = x.clip(np.column_stack([lowest, highest]).ravel())
    ax.plot(places, y.clip(log10_lr).repeat(2), color=style.INK, label="PAV transform", clip_on=False)
    for (sample, label, colour), height in zip(_classes(scores.thinned(64)), (0.96, 0.04), strict=True):
        marks = sample.values[x.clip(sample.values) == sample.values]
        rug = np.full(len(marks), height)
        ax.plot(marks, rug, "|", color=colour, label=label, transform=ax.get_xaxis_transform())
    x.apply(ax, "x")
    y.apply(ax, "y", f"{LOG10_LR} after PAV (infinite at the edges)")
    ax.legend(loc="upper left", bbox_to_anchor=(0, 0.93))
    return ax


def plot_roc(
    result: Judged | Mapping[str, Judged],
    ax: Axes | None = None,
    *,
    cutoffs: Sequence[float] = (-2, -1, 0, 1, 2),
) -> Axes:
    """Draw the ROC curve with log10 LR `cutoffs` labelled, or the curves of several named results.

    Where the AUC is above 0.99, the plot shows the corner in which the errors lie.
    """
    ax, named = style.axes(ax), _named(result)
    for index, (name, scores) in enumerate(named.items()):
        misses, false_positives = scores.cells.error_rates()
        ax.plot(false_positives, 1 - misses, color=style.colour(index), label=f"{name}AUC {scores.auc():.6g}")
    scores = min(named.values(), key=Scores.auc)
    cuts = np.array(cutoffs if len(named) == 1 else (), dtype=float)
    points = np.column_stack([1 - scores.different.below(cuts), 1 - scores.same.below(cuts)])
    span = 1.0
    if 0.99 < scores.auc() < 1:
        span = min(1, max(8 * scores.eer(), 1.2 * np.abs(points - [0, 1]).max(initial=0)))
    labels: dict[int, list[float]] = {}
    for index, cut in enumerate(cuts):
        near = (other for other in labels if np.abs(points[other] - points[index]).max() < 0.04 * span)
        labels.setdefault(next(near, index), []).append(cut)
    ax.plot(
        *points.T, "o", color=style.INK, markersize=4, label=f"{LOG10_LR} cut-offs" if len(cuts) else None
    )
    for index, group in labels.items():
        text = ", ".join(f"{cut:g}".replace("-", "\N{MINUS SIGN}") for cut in group)
        ax.annotate(text, points[index], xytext=(5, -11), textcoords="offset points")
    ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.set(xlim=(-0.03 * span, 1.03 * span), xlabel="False-positive rate")
    ax.set(ylim=(1 - 1.03 * span, 1 + 0.03 * span), ylabel="True-positive rate")
    ax.legend(loc="lower right")
    return ax


def plot_det(result: Judged | Mapping[str, Judged], ax: Axes | None = None) -> Axes:
    """Draw the two error rates against each other on normal-deviate axes, for one result or several."""
    ax, named = style.axes(ax), _named(result)
    largest = max(len(sample.values) for scores in named.values() for sample, *_ in _classes(scores))
    least = min(0.5 / largest, 0.005)
    most = 0.6 if max(scores.eer() for scores in named.values()) < 0.2 else 0.97
    for index, (name, scores) in enumerate(named.items()):
        misses, false_positives = (ndtri(rate.clip(1e-15, 1 - 1e-15)) for rate in scores.cells.error_rates())
        label = f"{name}equal error rate {100 * scores.eer():.3g}%"
        ax.plot(false_positives, misses, color=style.colour(index), label=label)
    limits = ndtri([least, most])
    ax.plot(limits, limits, **_GUIDE)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(ndtri(np.array(_DET_PERCENTS) / 100), [f"{percent:g}" for percent in _DET_PERCENTS])
    ax.set(xlim=limits, ylim=limits, xlabel="False-positive rate (%)", ylabel="False-negative rate (%)")
    ax.legend(loc="upper right")
    return ax


def plot_bounds(result: Judged, ax: Axes | None = None) -> Axes:
    """Draw the gain from deciding by these values at each threshold, and the ELUB bounds where it ends."""
    ax, scores = style.axes(ax), _scores(result)
    lower, upper = elub(scores)
    thresholds = np.linspace(lower - 1, upper + 1, 400)
    ax.axvspan(lower, upper, color=style.PALE, alpha=0.4, label=f"ELUB bounds, {lower:.2f} to {upper:.2f}")
    ax.plot(thresholds, log10_gain(scores, thresholds), color=style.BLUE)
    ax.axhline(0, **_GUIDE)
    ax.set(xlabel=f"Threshold on {LOG10_LR}", ylabel="log$_{10}$ (cost with LR = 1 / cost with these)")
    ax.legend(loc="lower center")
    return ax


def plot_against_plugin(result: Validation, ax: Axes | None = None) -> Axes:
    """Draw each pair's Bayes factor against its normal plug-in ratio. Points that coincide are drawn once."""
    if not getattr(result, "plugin_grids", ()):
        raise InputError("This plot needs a validation of a Bayesian model, with plug-in ratios beside it.")
    ax = style.axes(ax)
    bayes, plugin = result.pairs(), result.pairs(plugin=True)
    x, y = ScoreAxis(plugin.log10_lr), ScoreAxis(bayes.log10_lr)
    for kind, label, colour in (
        (~bayes.same, "Different sources", style.DIFFERENT),
        (bayes.same, "Same source", style.SAME),
    ):
        points = plugin.log10_lr[kind], bayes.log10_lr[kind]
        shown = np.full((1000, 1000), -1)
        shown[x.pixels(points[0], 1000), y.pixels(points[1], 1000)] = np.arange(len(points[0]))
        chosen = shown[shown >= 0]
        ax.plot(
            *(part[chosen] for part in points), ".", markersize=2, color=colour, label=label, rasterized=True
        )
    ax.plot(x.grid(200), x.grid(200), label="Equal", **_GUIDE)
    x.apply(ax, "x", "log$_{10}$ plug-in LR")
    y.apply(ax, "y", "log$_{10}$ Bayes factor")
    ax.legend(markerscale=4)
    return ax
