"""The reports of `fire train`, `fire score` and `fire validate`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

from bayeslr.display import Section, warning_sections
from bayeslr.report import fire_plots as plots
from bayeslr.report import style, validation_plots
from bayeslr.report.page import Block, Panels, Plot, reproduction, write_page
from bayeslr.types import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayeslr.fire.model import FireModel
    from bayeslr.fire.scores import FireScores, SampleScore
    from bayeslr.fire.settings import Settings
    from bayeslr.fire.validation_result import FireValidation, Performance

SAMPLES_IN_DETAIL = 12
_CLASS_LABELS = {"Same source": "With a liquid", "Different sources": "Substrates alone"}


def _settings(settings: Settings, **others: object) -> dict[str, object]:
    return {name.replace("_", " "): value for name, value in (asdict(settings) | others).items()}


def _training_settings(model: FireModel) -> dict[str, object]:
    training = model.training
    shares = ", ".join(f"{label} {share:.3g}" for label, share in training.distribution.to_dict().items())
    effort = {"repeats": training.repeats, "bootstrap": len(model.replicates), "seed": training.seed}
    return _settings(training.settings, distribution=shares, method=training.method, **effort)


def _calibration(model: FireModel) -> Plot:
    caption = (
        "PAV calibration, fitted to mixtures of products that were held out. It is level beyond the bounds."
    )
    return Plot(partial(plots.plot_fire_calibration, model), caption)


def write_model(model: FireModel, path: PathLike) -> None:
    distribution = partial(plots.plot_distribution, model.training.distribution)
    blocks: list[Block] = [
        *model.sections(),
        Plot(distribution, "The population of simulated debris.", (6.4, 2.6)),
        _calibration(model),
        reproduction(_training_settings(model), {"library": model.training.library}),
    ]
    write_page(path, "Fire debris training", blocks)


def _sample_blocks(sample: SampleScore, model: FireModel) -> Iterator[Block]:
    spectrum, size = sample.spectrum, (6.4, 2.6)
    rows = [
        ("log10 LR, calibrated and bounded", f"{sample.log10_lr:.2f}"),
        ("Before bounding", f"{sample.log10_lr_unbounded:.2f}"),
        ("Before calibration", f"{sample.log10_lr_raw:.2f}"),
        ("Distance from the library (flagged above 1)", f"{sample.novelty:.2f}"),
    ]
    yield Section(f"Sample {sample.name}", rows, text=sample.statement())
    if spectrum.minutes:
        caption = "The run, summed from {:.2f} to {:.2f} minutes.".format(*spectrum.minutes)
        yield Plot(partial(plots.plot_chromatogram, spectrum), caption, size)
    caption = "The total ion spectrum. The model cannot see what its components fail to rebuild."
    yield Plot(partial(plots.plot_spectrum, spectrum, model), caption, size)


def write_scores(result: FireScores, path: PathLike) -> None:
    model, count = result.model, len(result.samples)
    shown = min(count, plots.MOST_SAMPLES)
    caption = "Reported values, 95% intervals and the bounds (shaded). A cross is unlike the library."
    caption += f" These are the first {shown} samples." * (shown < count)
    files = dict.fromkeys(sample.spectrum.origin for sample in result.samples)
    inputs = {f"sample file {number}": origin for number, origin in enumerate(files, 1)}
    blocks: list[Block] = [
        *warning_sections(result.warnings),
        result.table(),
        Plot(partial(plots.plot_fire_scores, result), caption, (6.4, 1 + 0.25 * shown)),
        *(block for sample in result.samples[:SAMPLES_IN_DETAIL] for block in _sample_blocks(sample, model)),
        model.summary(),
        _calibration(model),
        reproduction(_training_settings(model), {"library": model.training.library} | inputs),
    ]
    write_page(path, "Fire debris report", blocks)


def draw_performance(performance: Performance, figure: Figure) -> None:
    """Draw the ROC, Tippett, DET and ECE plots of one result."""
    roc, tippett, det, ece = figure.subplots(2, 2).ravel()
    figure.suptitle(style.literal(performance.title))
    lowest, highest = performance.scores.different.values[0], performance.scores.same.values[-1]
    validation_plots.plot_roc(
        performance.scores, roc, cutoffs=[cut for cut in range(-2, 3) if lowest < cut <= highest]
    )
    validation_plots.plot_det(performance.scores, det)
    validation_plots.plot_ece(performance.scores, ece).set_ylim(0, 1.5)
    lines, labels = validation_plots.plot_tippett(performance.scores, tippett).get_legend_handles_labels()
    tippett.legend(lines, [_CLASS_LABELS[label] for label in labels], loc="upper right")
    tippett.set_ylabel("Mixtures with a greater value (%)")


def _draw_matrices(result: FireValidation, figure: Figure) -> None:
    rows = -(-len(result.performances) // 2)
    for place, performance in enumerate(result.performances, 1):
        ax = figure.add_subplot(rows, min(2, len(result.performances)), place)
        plots.plot_auc_matrix(result, performance, ax)


def write_validation(result: FireValidation, path: PathLike) -> None:
    name = result.distributions[0].name
    blocks: list[Block] = [*warning_sections(result.warnings), result.overview()]
    for performance in result.performances:
        caption = f"ROC, Tippett, DET and ECE of all repeats' calibrated values on distribution {name}."
        blocks.append(Panels(partial(draw_performance, performance), caption, (7.6, 6.2)))
    if len(result.distributions) > 1:
        size = (7.6, 3.0 * -(-len(result.performances) // 2))
        blocks += [*result.matrices(), Panels(partial(_draw_matrices, result), "Mean AUCs.", size)]
    settings = _settings(result.settings, repeats=result.repeats, seed=result.seed)
    write_page(path, "Fire debris validation", [*blocks, reproduction(settings, {"library": result.library})])
