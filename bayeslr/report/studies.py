"""The report and the picture files of a simulation study."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from bayeslr import storage
from bayeslr.display import warning_sections
from bayeslr.report import study_plots as plots
from bayeslr.report.page import Block, Panels, picture, reproduction, write_page
from bayeslr.simulation.folder import PLOT, REPORT
from bayeslr.types import PathLike

if TYPE_CHECKING:
    from bayeslr.simulation.result import Study

_BARS = "Bars span two Monte Carlo standard errors either way."
_PLOTS: dict[str, dict[str, tuple[Callable[[Any, Figure], None], str]]] = {
    "consistency": {
        "errors": (
            plots.errors,
            f"The distance from the true LR that 90% of replicates stay within. {_BARS}",
        ),
        "approach": (plots.approach, "The median and the central 90% of the replicates, beside the true LR."),
    },
    "coverage": {
        "intervals": (
            plots.intervals,
            f"Each interval's mean mass, coverage, median width and truncation. {_BARS} A width is missing "
            "where most intervals reach zero. The quantile intervals hold their mass by construction.",
        ),
        "distances": (
            plots.distances,
            "Mean distances to the normal approximations. Those to Lemma 3.1's normal leave out replicates "
            "that have no regular maximum likelihood estimate.",
        ),
    },
    "agreement": {
        "chances": (plots.chances, f"The chance that the experts agree after more data. {_BARS}"),
        "gaps": (plots.gaps, "How far apart the two Bayes factors are expected to be."),
    },
    "asymptotics": {
        "case": (
            plots.one_case,
            "Left: the LR's posterior beside its normal approximations. Right: the median and the central "
            "90% of the Bayes factors from subsamples of the background.",
        )
    },
}
_DPI = 120
_WIDTH, _MARGINS, _ROW = 8.0, 1.2, 1.9


def _panels(study: Study) -> dict[str, Panels]:
    def size(name: str) -> tuple[float, float]:
        rows = study.data.sizes.get("proposition", 1.3)
        return _WIDTH, _MARGINS + _ROW * rows * (study.data.sizes["scenario"] if name == "intervals" else 1)

    return {
        name: Panels(partial(draw, study), caption, size(name))
        for name, (draw, caption) in _PLOTS[study.NAME].items()
    }


def plot_study(study: Study) -> dict[str, Figure]:
    """Draw a study's figures, by name.

    Examples
    --------
    >>> import bayeslr
    >>> study = bayeslr.study.consistency(sizes=[10, 100], replicates=2, workers=0, rng=1)
    >>> list(plot_study(study))
    ['errors', 'approach']
    """
    figures = {}
    for name, panels in _panels(study).items():
        figures[name] = Figure(figsize=panels.size, layout="constrained")
        panels.draw(figures[name])
    return figures


def write_study(study: Study, path: PathLike) -> None:
    settings = {name: value for name, value in study.settings.items() if value != [] and name != "bayeslr"}
    blocks: list[Block] = [
        study.design_section(),
        *study.finding_sections(),
        *warning_sections(study.warnings),
        *_panels(study).values(),
        *study.table_sections(),
        reproduction(settings),
    ]
    write_page(
        path, "Asymptotic check" if study.NAME == "asymptotics" else f"{study.NAME.title()} study", blocks
    )


def write_folder(study: Study, folder: PathLike) -> None:
    """Add the plots and the report to a study's folder."""
    for name, panels in _panels(study).items():
        with storage.replacing(Path(folder, PLOT.format(name))) as scratch:
            scratch.write_bytes(picture(panels, "png", _DPI))
    write_study(study, Path(folder, REPORT))
