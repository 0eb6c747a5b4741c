"""Plots of fire debris models, samples and validations. Each draws on `ax` or on a new figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bayeslr.errors import InputError
from bayeslr.fire.library import CLASSES
from bayeslr.report import style
from bayeslr.report.validation_axes import LOG10_LR

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslr.fire.distributions import Distribution
    from bayeslr.fire.model import FireModel
    from bayeslr.fire.scores import FireScores
    from bayeslr.fire.spectra import Spectrum
    from bayeslr.fire.validation_result import FireValidation, Performance

MOST_SAMPLES = 40
LABELLED_IONS = 6


def plot_fire_scores(result: FireScores, ax: Axes | None = None) -> Axes:
    """Draw the first 40 samples' reported values and intervals, between the model's bounds."""
    ax, samples = style.axes(ax), result.samples[:MOST_SAMPLES]
    ax.axvspan(*result.model.calibrator.log10_bounds, color=style.PALE, alpha=0.3, linewidth=0)
    ax.axvline(0, color=style.GREY, linewidth=0.8, linestyle=":")
    for row, sample in enumerate(samples):
        colour = (
            style.GREY if sample.unlike_library else style.SAME if sample.log10_lr > 0 else style.DIFFERENT
        )
        if sample.interval_log10:
            ax.plot(sample.interval_log10, [row, row], color=colour)
        ax.plot(sample.log10_lr, row, "x" if sample.unlike_library else "o", color=colour)
    ax.set_yticks(range(len(samples)), [style.literal(sample.name[:40]) for sample in samples])
    ax.set(
        ylim=(len(samples) - 0.5, -0.5), xlabel=f"Calibrated {LOG10_LR} (above 0: for an ignitable liquid)"
    )
    return ax


def plot_spectrum(spectrum: Spectrum, model: FireModel, ax: Axes | None = None) -> Axes:
    """Draw a total ion spectrum, and what the model's principal components make of it."""
    ax, values, space = style.axes(ax), spectrum.at(model.mz), model.ratio.space
    ax.vlines(model.mz, 0, values, color=style.INK, linewidth=1, label="Sample")
    rebuilt = values - space.residuals(values)
    ax.plot(model.mz, rebuilt, "_", color=style.ORANGE, markersize=4, label="As the components rebuild it")
    labelled: list[int] = []
    for ion in np.argsort(-values)[:LABELLED_IONS]:
        if all(abs(model.mz[ion] - model.mz[other]) > 4 for other in labelled):
            labelled.append(ion)
            ax.annotate(str(model.mz[ion]), (model.mz[ion], values[ion] + 0.02), ha="center", fontsize=8)
    ax.set(xlabel="m/z", ylabel="Relative intensity", ylim=(0, 1.12))
    ax.legend(loc="upper right")
    return ax


def plot_chromatogram(spectrum: Spectrum, ax: Axes | None = None) -> Axes:
    """Draw a run's total ion current, with the part that was summed."""
    if spectrum.chromatogram is None or spectrum.minutes is None:
        raise InputError(f"{spectrum.name} did not come from a GC-MS run, so it has no chromatogram.")
    ax, (minutes, current) = style.axes(ax), spectrum.chromatogram
    ax.axvspan(*spectrum.minutes, color=style.SKY, alpha=0.2, linewidth=0, label="Summed")
    ax.plot(minutes, current / (current.max() or 1), color=style.INK, linewidth=0.6)
    ax.set(xlabel="Minutes", ylabel="Relative ion current", ylim=(0, 1.05))
    ax.legend(loc="upper right")
    return ax


def plot_fire_calibration(model: FireModel, ax: Axes | None = None) -> Axes:
    """Draw the calibrated value against the raw one, with some bootstrap replicates and the bounds."""
    ax, calibrator = style.axes(ax), model.calibrator
    wide = np.sinh(np.linspace(-8, 8, 4001))
    changing = wide[1:][np.diff(calibrator(wide)) > 0]
    ends = changing[[0, -1]] if len(changing) else np.zeros(2)
    margin = 1 + 0.15 * np.ptp(ends)
    raw = np.linspace(ends[0] - margin, ends[1] + margin, 600)
    for index, (_, curve) in enumerate(model.replicates[:40]):
        ax.plot(
            raw, curve(raw), color=style.PALE, linewidth=0.6, label=None if index else "Bootstrap replicates"
        )
    ax.plot(raw, calibrator(raw), color=style.BLUE, label="Calibrated and bounded")
    ax.axhline(0, color=style.GREY, linewidth=0.8, linestyle=":")
    ax.set(xlabel=f"Raw {LOG10_LR}", ylabel=f"Calibrated {LOG10_LR}")
    ax.legend(loc="upper left")
    return ax


def plot_distribution(distribution: Distribution, ax: Axes | None = None) -> Axes:
    """Draw each class's share of the mixtures."""
    ax = style.axes(ax)
    ax.bar(CLASSES, 100 * distribution.shares, color=[style.SAME] * (len(CLASSES) - 1) + [style.DIFFERENT])
    ax.set_ylabel("Mixtures (%)")
    return ax


def plot_auc_matrix(result: FireValidation, performance: Performance, ax: Axes | None = None) -> Axes:
    """Draw the mean AUC of each distribution's model on each distribution."""
    ax, aucs = style.axes(ax), performance.aucs.mean(axis=0)
    names = [style.literal(distribution.name[:12]) for distribution in result.distributions]
    ax.imshow(aucs, cmap="Blues", vmin=0.5, vmax=1, aspect="auto")
    for (model, test), auc in np.ndenumerate(aucs):
        ax.text(
            test, model, f"{auc:.2f}", ha="center", va="center", color="white" if auc > 0.8 else style.INK
        )
    ax.set_xticks(range(len(names)), names)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="Tested on", ylabel="Trained on", title=style.literal(performance.title))
    return ax
