"""A trained fire debris model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from bayeslr.data.measurements import Origin
from bayeslr.display import Displayed, Section, warning_sections
from bayeslr.errors import InputError
from bayeslr.evidence.verbal import VerbalScale, as_scale
from bayeslr.fire.distributions import Distribution
from bayeslr.fire.ions import spans
from bayeslr.fire.ratios import Ratio
from bayeslr.fire.scores import FireScores, SampleScore
from bayeslr.fire.settings import Settings
from bayeslr.fire.spectra import SampleLike, Spectrum, read_spectra
from bayeslr.models.two_class.conjugate import Moments
from bayeslr.models.two_class.likelihood import TwoClassLikelihood
from bayeslr.models.two_class.prior import weak_prior
from bayeslr.types import Array, Indices, PathLike
from bayeslr.validation.calibration import Calibrator
from bayeslr.validation.curves import Knots


class Replicate(NamedTuple):
    """The model as it came out from one reweighting of the library."""

    ratio: Ratio
    curve: Knots


@dataclass(frozen=True, eq=False, kw_only=True)
class Training:
    """How a model was made, and how its raw values did on mixtures of held-out products."""

    library: Origin
    contents: str
    distribution: Distribution
    method: str
    settings: Settings
    repeats: int
    seed: int
    auc: float
    cllr_min: float
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "library": {"name": self.library.name, "sha256": self.library.sha256},
            "distribution": {"name": self.distribution.name, "shares": self.distribution.to_dict()},
            "settings": asdict(self.settings),
        }

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Training:
        parts: dict[str, Any] = {
            "library": Origin(**content["library"]),
            "distribution": Distribution.of(**content["distribution"]),
            "settings": Settings(**content["settings"]),
            "warnings": tuple(content["warnings"]),
        }
        return cls(**content | parts)


@dataclass(frozen=True, eq=False, repr=False)
class FireModel(Displayed):
    """What `train` gives. Use `score`, `save` and `load`.

    Attributes
    ----------
    mz : ndarray
        The nominal masses that a sample must cover.
    ratio : Ratio
        The principal components, and the raw log10 LR in them.
    calibrator : Calibrator
        PAV and its bounds, fitted to mixtures of held-out products.
    replicates : tuple of Replicate
        The Bayesian bootstrap over the library's products.
    usual_distances : ndarray, shape (2,)
        The values of `Space.distances` that held-out mixtures rarely pass.
    training : Training
    """

    mz: Indices
    ratio: Ratio
    calibrator: Calibrator
    replicates: tuple[Replicate, ...]
    usual_distances: Array
    training: Training

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.training.warnings

    @property
    def components(self) -> int:
        return len(self.ratio.space.rotation)

    def score(
        self,
        *samples: SampleLike | Sequence[Spectrum],
        minutes: Sequence[float] | None = None,
        verbal: VerbalScale | PathLike | None = None,
        sheet: str | None = None,
        decimal: str | None = None,
    ) -> FireScores:
        """Weigh the evidence for an ignitable liquid in each sample.

        Parameters
        ----------
        *samples : path, DataFrame, Spectrum or list of them
            GC-MS runs and tables of spectra, as `read_spectra` takes them.
        minutes : (float, float), optional
            Sum a run's scans from and to these times only, to leave out the solvent.
        verbal : VerbalScale or path, optional
            The words for the strength of evidence, by default Evett's.
        sheet, decimal : str, optional
            A workbook's sheet, and the decimal mark where a file leaves it in doubt.
        """
        scale, ends = as_scale(verbal), self.mz[[0, -1]].tolist()
        sources: list = [
            part for each in samples for part in (each if isinstance(each, list | tuple) else [each])
        ]
        if not sources:
            raise InputError("There is no sample to score.")
        spectra = [
            spectrum
            for source in sources
            for spectrum in read_spectra(source, minutes=minutes, mz=ends, sheet=sheet, decimal=decimal)
        ]
        rows = np.array([spectrum.at(self.mz) for spectrum in spectra])
        space = self.ratio.space
        scores = space.project(rows).astype(float)
        raw, log10_bfs = self.ratio(rows), self._log10_bfs(scores)
        unbounded, bounded = self.calibrator.unbounded(raw), self.calibrator(raw)
        novelty = (space.distances(rows) / self.usual_distances).max(axis=1)
        replicated = np.array([curve(ratio(rows)) for ratio, curve in self.replicates])
        results = (
            SampleScore(
                spectrum=spectrum,
                log10_lr=float(bounded[row]),
                log10_lr_unbounded=float(unbounded[row]),
                log10_lr_raw=float(raw[row]),
                log10_bf=log10_bfs[row],
                log10_lr_replicates=replicated.reshape(-1, len(rows))[:, row],
                novelty=float(novelty[row]),
                scale=scale,
            )
            for row, spectrum in enumerate(spectra)
        )
        return FireScores(tuple(results), self)

    def _log10_bfs(self, scores: Array) -> list[float]:
        classes = self.ratio.space.class_moments()
        liquid, substrate = map(weak_prior(*classes).given, classes)
        return [TwoClassLikelihood(liquid, substrate, Moments.of(row[None])).log10_bf for row in scores]

    def save(self, path: PathLike) -> None:
        """Write the model to a netCDF file of plain numbers and text."""
        from bayeslr.fire.model_file import save_model

        save_model(self, path)

    @classmethod
    def load(cls, path: PathLike) -> FireModel:
        """Read a model that `save` wrote."""
        from bayeslr.fire.model_file import load_model

        return load_model(path)

    def to_dict(self) -> dict[str, Any]:
        """Describe the model, without its arrays."""
        return self.training.to_dict() | {
            "mz_range": self.mz[[0, -1]].tolist(),
            "components": self.components,
            "bootstrap": len(self.replicates),
            "log10_bounds": list(self.calibrator.log10_bounds),
        }

    def summary(self) -> Section:
        training, settings = self.training, self.training.settings
        mixtures, built_in = self.ratio.space.counts.sum(), isinstance(self.ratio.method, str)
        kept = f"{self.components} principal components ({settings.variance * 100:g}% of the variance)"
        rows = [
            ("Library", f"{training.library.name}: {training.contents}"),
            (
                "Mixtures",
                f"{mixtures:,.0f} simulated, from distribution {training.distribution.name}",
            ),
            ("Method", f"{training.method} on {kept if built_in else 'the spectra'}, m/z {spans(self.mz)}"),
            ("On held-out products", f"AUC {training.auc:.3f}, Cllr_min {training.cllr_min:.3f}"),
            ("Bounds on log10 LR", "{:.2f} to {:.2f}".format(*self.calibrator.log10_bounds)),
            ("Bootstrap", f"{len(self.replicates):,} reweightings of the library's products"),
        ]
        return Section("Fire debris model", rows)

    def sections(self) -> list[Section]:
        return [self.summary(), *warning_sections(self.warnings)]
