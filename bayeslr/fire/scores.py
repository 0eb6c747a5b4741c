"""What scoring samples gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslr.display import Displayed, Section, warning_sections
from bayeslr.errors import InputError
from bayeslr.evidence.verbal import VerbalScale
from bayeslr.fire.spectra import Spectrum
from bayeslr.types import Array

if TYPE_CHECKING:
    from bayeslr.fire.model import FireModel

PROPOSITIONS = ("the debris holds an ignitable liquid", "it holds substrates alone")
_HEADER = ("Sample", "log10 LR", "95% interval", "Raw log10 BF", "Support")
_LEGEND = (
    "log10 LR is the value to report: calibrated on held-out products, and bounded by what the library can "
    "support (* marks a value at a bound). Above 0 it favours an ignitable liquid.",
    "The interval holds bootstrap quantiles of the calibrated value before bounding, as the library's "
    "products are reweighted. It does not cover differences between simulated and real debris.",
    "The raw log10 BF is the ratio of Student-t densities. It is not calibrated, and often far too extreme.",
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SampleScore(Displayed):
    """The evidence for an ignitable liquid in one sample.

    Attributes
    ----------
    spectrum : Spectrum
    log10_lr : float
        The value to report: calibrated and bounded.
    log10_lr_unbounded, log10_lr_raw : float
        The same before bounding, and before calibration too (Eq 1 or 2, or a classifier's score).
    log10_bf : float
        The two-class model's ratio of Student-t densities, with the mixtures as data. It is not calibrated.
    log10_lr_replicates : ndarray
        The calibrated value, before bounding, in each bootstrap replicate.
    novelty : float
        The distance from the training mixtures, as a multiple of the furthest that held-out ones usually lie.
    scale : VerbalScale
    """

    spectrum: Spectrum
    log10_lr: float
    log10_lr_unbounded: float
    log10_lr_raw: float
    log10_bf: float
    log10_lr_replicates: Array
    novelty: float
    scale: VerbalScale

    @property
    def name(self) -> str:
        return self.spectrum.name

    @property
    def unlike_library(self) -> bool:
        return self.novelty > 1

    def interval(self, level: float = 0.95) -> tuple[float, float] | None:
        """Give the bootstrap quantiles, if any, of the calibrated log10 LR before bounding."""
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, not {level}.")
        if not len(self.log10_lr_replicates):
            return None
        lower, upper = np.quantile(
            self.log10_lr_replicates, [(1 - level) / 2, (1 + level) / 2], method="weibull"
        )
        return float(lower), float(upper)

    @property
    def interval_log10(self) -> tuple[float, float] | None:
        """The 95% interval."""
        return self.interval()

    @property
    def support(self) -> str:
        """The verbal scale's word, and what it is for."""
        if self.unlike_library:
            return "not stated: unlike the library"
        side = ", for a liquid" if self.log10_lr > 0 else ", for substrates alone" if self.log10_lr else ""
        return self.scale.strength(self.log10_lr) + side

    @property
    def warnings(self) -> tuple[str, ...]:
        unlike = (
            f"{self.name} is unlike anything in the library: it lies {self.novelty:.1f} times as far out as "
            "mixtures of held-out products do. Its values are an extrapolation, and not calibrated. "
            "Look for solvent, air or column bleed in its spectrum, or for a material that the library lacks."
        )
        return (*self.spectrum.warnings, *[unlike] * self.unlike_library)

    def to_dict(self) -> dict[str, Any]:
        values = ("log10_lr", "log10_bf", "interval_log10", "log10_lr_unbounded", "log10_lr_raw")
        names = ("name", *values, "support", "unlike_library", "novelty", "warnings")
        source = {"file": self.spectrum.origin.name, "minutes": self.spectrum.minutes}
        return {name: getattr(self, name) for name in names} | source

    def row(self) -> tuple[str, ...]:
        interval = self.interval_log10
        return (
            self.name,
            f"{self.log10_lr:.2f}" + "*" * (self.log10_lr != self.log10_lr_unbounded),
            "{:.2f} to {:.2f}".format(*interval) if interval else "no bootstrap",
            f"{self.log10_bf:.2f}",
            self.support,
        )

    def statement(self) -> list[str]:
        """Say the result in words, unless the sample is unlike the library."""
        return [] if self.unlike_library else [self.scale.sentence(self.log10_lr, PROPOSITIONS)]

    def sections(self) -> list[Section]:
        table = Section("", [self.row()], _HEADER, [*self.statement(), *_LEGEND])
        return [table, *warning_sections(self.warnings)]


@dataclass(frozen=True, eq=False, repr=False)
class FireScores(Displayed):
    """The samples' values, in the order given, and the model that gave them."""

    samples: tuple[SampleScore, ...]
    model: FireModel

    @property
    def warnings(self) -> tuple[str, ...]:
        of_samples = (warning for sample in self.samples for warning in sample.warnings)
        return tuple(dict.fromkeys((*self.model.warnings, *of_samples)))

    def to_dict(self) -> dict[str, Any]:
        samples = [sample.to_dict() for sample in self.samples]
        return {"samples": samples, "model": self.model.to_dict(), "warnings": list(self.warnings)}

    def table(self) -> Section:
        rows = [sample.row() for sample in self.samples]
        statement = self.samples[0].statement() if len(rows) == 1 else []
        return Section("Evidence for an ignitable liquid", rows, _HEADER, [*statement, *_LEGEND])

    def sections(self) -> list[Section]:
        return [self.table(), self.model.summary(), *warning_sections(self.warnings)]
