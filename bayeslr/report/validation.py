"""The reports of `validate`, `evaluate` and `rank`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayeslr.report import style
from bayeslr.report import validation_plots as plots
from bayeslr.report.page import Block, Plot, reproduction, write_page
from bayeslr.report.validation_axes import ScoreAxis
from bayeslr.types import PathLike
from bayeslr.validation.result import Validation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslr.validation.metrics import Evaluation
    from bayeslr.validation.ranking import Ranking
    from bayeslr.validation.scores import Scores

_SQUARE = (5.2, 4.6)


def score_blocks(scores: Scores, calibrated: Scores | None = None) -> list[Plot]:
    """Give the standard plots of some scores, with their captions."""
    return [
        Plot(
            partial(plots.plot_tippett, scores),
            "Tippett plot. Same-source values left of zero mislead, as do the others right of it.",
        ),
        Plot(partial(plots.plot_histograms, scores), "Histograms of the values, each class scaled to 100%."),
        Plot(
            partial(plots.plot_ece, scores, calibrated=calibrated),
            "Empirical cross-entropy (ECE). Lower is better, and the height at zero is the Cllr. The gap "
            "down to the PAV curve is lost to miscalibration. Above the dotted curve, the values do harm.",
        ),
        Plot(
            partial(plots.plot_pav, scores),
            "PAV plot: the LR that the data support for each value, where the classes overlap. "
            "Well-calibrated values follow the dotted line.",
            _SQUARE,
        ),
        Plot(
            partial(plots.plot_roc, scores),
            "ROC curve. A labelled point gives the rates when values from that log10 LR up count as "
            "positive.",
            _SQUARE,
        ),
        Plot(
            partial(plots.plot_det, scores),
            "DET curve: the two error rates as the cut-off moves. They are equal on the dotted line.",
            _SQUARE,
        ),
        Plot(
            partial(plots.plot_bounds, scores),
            "Empirical lower and upper bounds (ELUB). Outside them, these data cannot show that deciding "
            "by the values beats ignoring them.",
        ),
    ]


def write_evaluation(result: Evaluation, path: PathLike) -> None:
    blocks: list[Block] = [*result.sections(), *score_blocks(result.scores, result.calibrated)]
    if isinstance(result, Validation) and result.plugin_grids:
        caption = "Each pair's Bayes factor against its plug-in ratio, which takes the estimates as known."
        blocks.append(Plot(partial(plots.plot_against_plugin, result), caption, _SQUARE))
    blocks.append(reproduction(_settings(result), result.inputs))
    write_page(path, "Validation on pairs of known origin", blocks)


def plot_ranking(result: Ranking, ax: Axes | None = None) -> Axes:
    """Draw the values of the best-supported sources, on `ax` or on a new figure."""
    ax = style.axes(ax)
    values = result.log10_lr[: min(result.top, 25)]
    places = -np.arange(len(values))
    ax.barh(places, values, color=np.where(values > 0, style.SAME, style.DIFFERENT).tolist())
    ax.set_yticks(places, [style.literal(label[:40]) for label in result.sources[: len(values)]])
    ScoreAxis(values).apply(ax, "x", f"log$_{{10}}$ {result.method.quantity}")
    return ax


def write_ranking(result: Ranking, path: PathLike) -> None:
    plot = Plot(partial(plot_ranking, result), "The best-supported sources.")
    write_page(
        path, "Database search", [*result.sections(), plot, reproduction(_settings(result), result.inputs)]
    )


def _settings(result: Evaluation | Ranking) -> dict[str, object]:
    return {
        name.replace("_", " "): ", ".join(value) if isinstance(value, tuple) else value
        for name, value in result.settings.items()
    }
