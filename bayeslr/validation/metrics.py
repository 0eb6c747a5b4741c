"""How well scores separate the classes and how well they are calibrated, with intervals."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayeslr.data import limits
from bayeslr.data.measurements import Origin
from bayeslr.display import Displayed, Section, warning_sections
from bayeslr.errors import InputError
from bayeslr.evidence.stored import Stored
from bayeslr.numerics.seeds import recordable_seed
from bayeslr.types import Seed
from bayeslr.validation.bootstrap import bootstrap
from bayeslr.validation.bounds import elub
from bayeslr.validation.calibration import Calibrator, check_method
from bayeslr.validation.cross_calibration import FOLDS, cross_calibrate
from bayeslr.validation.pairs import Pairs
from bayeslr.validation.score_files import read_scores
from bayeslr.validation.scores import Scores

if TYPE_CHECKING:
    from bayeslr.data.tables import Data

LEVEL = 0.95
MOST_REPLICATES = 100_000
_ECE_KEYS = {odds: f"ece_at_{odds}" for odds in (-2, -1, 0, 1, 2)}
_SHARES = ("cllr_min", "auc", "eer", "misleading_same", "misleading_different")
_NAMES = {
    "cllr": "Cllr",
    "cllr_min": "Cllr_min (discrimination)",
    "calibration_loss": "Calibration loss",
    "cllr_calibrated": "Cllr after calibration",
    "auc": "AUC",
    "eer": "Equal error rate",
    "misleading_same": "Same-source pairs with LR < 1",
    "misleading_different": "Different-source pairs with LR > 1",
} | {key: f"ECE at prior odds {10.0**odds:g}" for odds, key in _ECE_KEYS.items() if odds}
_ALL_NAMES = _NAMES | {"cllr_plugin": "Cllr of the normal plug-in ratio"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Displayed, Stored):
    """Metrics of scores whose truth is known.

    Attributes
    ----------
    cllr, cllr_min, calibration_loss, auc, eer : float
    cllr_calibrated : float or None
        The Cllr of calibrated, bounded values, cross-validated by source. None if there are too few sources.
    misleading_same, misleading_different : float
        The shares of same-source LRs below 1, and of different-source LRs above 1.
    ece : dict
        The empirical cross-entropy, by log10 prior odds. `scores.ece` gives it at any other.
    intervals : dict
        95% intervals by metric, from a Bayesian bootstrap over sources.
    scores, calibrated : Scores
        The raw values, and the cross-validated calibrated ones (or None).
    """

    cllr: float
    cllr_min: float
    calibration_loss: float
    cllr_calibrated: float | None
    auc: float
    eer: float
    misleading_same: float
    misleading_different: float
    ece: dict[int, float]
    intervals: dict[str, tuple[float, float]]
    scores: Scores
    calibrated: Scores | None
    n_sources: int | None
    calibration: str
    replicates: int
    seed: int
    inputs: Mapping[str, Origin]
    warnings: tuple[str, ...]

    @property
    def n_same(self) -> int:
        return len(self.scores.same.values)

    @property
    def n_different(self) -> int:
        return len(self.scores.different.values)

    @cached_property
    def log10_bounds(self) -> tuple[float, float]:
        """The ELUB bounds of the raw values."""
        return elub(self.scores)

    @cached_property
    def devpav(self) -> float:
        """The mean distance in log10 between the raw values and their PAV transform."""
        return self.scores.devpav()

    @property
    def settings(self) -> dict[str, Any]:
        return {"calibration": self.calibration, "replicates": self.replicates, "seed": self.seed}

    @property
    def description(self) -> str:
        """What made the scores."""
        return ", ".join(f"the scores in {origin.name}" for origin in self.inputs.values())

    def calibrator(self, method: str | None = None) -> Calibrator:
        """Fit a calibrator to all the scores, for casework. By default it is of the kind that was tested."""
        return Calibrator.fit(self.scores, method or self.calibration, self.description)

    def _values(self) -> dict[str, float | None]:
        by_odds = {_ECE_KEYS[odds]: value for odds, value in self.ece.items()}
        return {name: by_odds[name] if name in by_odds else getattr(self, name) for name in _NAMES}

    def to_dict(self) -> dict[str, Any]:
        """Give the content of `--json`."""
        facts = ("devpav", "log10_bounds", "intervals", "n_same", "n_different", "n_sources")
        inputs = {role: {"name": file.name, "sha256": file.sha256} for role, file in self.inputs.items()}
        content = self._values() | {name: getattr(self, name) for name in facts} | self.settings
        return content | {"inputs": inputs, "warnings": list(self.warnings)}

    def _overview(self) -> list[tuple[str, str]]:
        pairs = f"{self.n_same:,} same-source and {self.n_different:,} different-source"
        return [("Pairs", pairs + (f", from {self.n_sources:,} sources" if self.n_sources else ""))]

    def sections(self) -> list[Section]:
        rows = [
            (_ALL_NAMES[name], _shown(name, value), " to ".join(_shown(name, end) for end in ends))
            for name, value in self._values().items()
            if value is not None
            for ends in [self.intervals.get(name, ())]
        ]
        if not math.isnan(self.devpav):
            rows.append(("devPAV", _shown("devpav", self.devpav), ""))
        unit = "source" if self.n_sources else "score"
        text = ["A Cllr of 0 is perfect, and one of 1 is no better than always reporting LR = 1."]
        if self.intervals:
            text.append(
                f"The intervals are from a Bayesian bootstrap over {unit}s, with the method held fixed."
            )
        if self.cllr_calibrated is not None:
            text.append(f"The calibration is {self.calibration}, ELUB-bounded and {FOLDS}-fold by {unit}.")
        text.append("The data support raw log10 LRs from {:.2f} to {:.2f} (ELUB).".format(*self.log10_bounds))
        header = ("Metric", "Value", f"{LEVEL:.0%} interval")
        return [
            Section(type(self).__name__, self._overview()),
            Section("Performance", rows, header, text),
            *warning_sections(self.warnings),
        ]


def _shown(name: str, value: float) -> str:
    if name == "auc":
        return f"{value:.6f}" if value > 0.999 else f"{value:.4f}"
    if name in ("eer", "misleading_same", "misleading_different"):
        return np.format_float_positional(100 * value, 3, fractional=False, trim="-") + "%"
    return "infinite" if math.isinf(value) else f"{value:.3g}"


def _metrics(scores: Scores) -> dict[str, Any]:
    values = {key: scores.ece(odds) for odds, key in _ECE_KEYS.items()}
    values["cllr"] = values.pop(_ECE_KEYS[0])
    values["cllr_min"], values["auc"], values["eer"] = scores.cllr_min(), scores.auc(), scores.eer()
    values["calibration_loss"] = np.maximum(values["cllr"] - values["cllr_min"], 0)
    values["misleading_same"], values["misleading_different"] = scores.misleading()
    return values


def _intervals(
    pairs: Pairs, values: Mapping[str, float], replicates: int, rng: np.random.Generator
) -> dict[str, tuple[float, float]]:
    tail = (1 - LEVEL) / 2
    intervals = {}
    for name, departures in bootstrap(pairs, _metrics, replicates, rng).items():
        ends = np.quantile(departures, [tail, 1 - tail])
        if name in ("cllr_min", "calibration_loss"):
            # PAV fits noise. The replicates show that bias; the estimate has once to twice as much again.
            ends -= np.sort(np.array([2, 3]) * departures.mean())[::-1]
        ends = (values[name] + ends).clip(0, 1 if name in _SHARES else None)
        intervals[name] = (min(float(ends[0]), values[name]), max(float(ends[1]), values[name]))
    # No resampling can show an event that never happened, so those rates take the exact binomial bound.
    for name, sample in (
        ("misleading_same", pairs.scores.same),
        ("misleading_different", pairs.scores.different),
    ):
        if values[name] == 0:
            intervals[name] = (0.0, float(1 - tail ** (1 / sample.total)))
    if values["auc"] == 1:
        del intervals["auc"], intervals["eer"], intervals["cllr_min"]
    return intervals


def _cautions(values: Mapping[str, float], calibrated: bool) -> list[str]:
    cautions = {
        "Cllr is infinite: a same-source LR is 0, or a different-source one is infinite.": (
            math.isinf(values["cllr"])
        ),
        "The AUC is below 0.5: scores should be higher for same-source pairs. Are the labels swapped?": (
            values["auc"] < 0.5
        ),
        "The classes do not overlap, so resampling cannot bound Cllr_min, the AUC or the equal error rate, "
        "and the other intervals may be too narrow.": values["auc"] == 1,
        "There are too few sources to cross-validate a calibration.": not calibrated,
    }
    return [text for text, applies in cautions.items() if applies]


def check_settings(calibration: str, replicates: int) -> None:
    check_method(calibration)
    if not isinstance(replicates, int | np.integer) or (replicates != 0 and replicates < 100):
        raise InputError(f"replicates must be 0, for no intervals, or at least 100; got {replicates!r}.")
    limits.check(replicates, MOST_REPLICATES, "bootstrap replicates")


def measure(
    pairs: Pairs, calibration: str, replicates: int, seed: int, warnings: tuple[str, ...]
) -> dict[str, Any]:
    """Give the fields of an `Evaluation`, but for its inputs."""
    for_folds, for_bootstrap = np.random.default_rng(seed).spawn(2)
    values = {name: float(value) for name, value in _metrics(pairs.scores).items()}
    intervals = _intervals(pairs, values, replicates, for_bootstrap) if replicates else {}
    calibrated = cross_calibrate(pairs, calibration, for_folds)
    ece = {odds: values.pop(key) if odds else values["cllr"] for odds, key in _ECE_KEYS.items()}
    return values | {
        "cllr_calibrated": None if calibrated is None else float(calibrated.cllr()),
        "ece": ece,
        "intervals": intervals,
        "scores": pairs.scores,
        "calibrated": calibrated,
        "n_sources": pairs.n_sources if pairs.has_sources else None,
        "calibration": calibration,
        "replicates": replicates,
        "seed": seed,
        "warnings": tuple(dict.fromkeys([*warnings, *_cautions(values, calibrated is not None)])),
    }


def evaluate(
    log10_lr: Data,
    same: ArrayLike | None = None,
    *,
    control: ArrayLike | None = None,
    recovered: ArrayLike | None = None,
    calibration: str = "logistic",
    replicates: int = 1000,
    rng: Seed = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Evaluation:
    """Judge any method's scores.

    Parameters
    ----------
    log10_lr : array_like, or a table if `same` is not given
        The scores, which may be infinite. A table (a path or a DataFrame) has the columns `log10_lr` and
        `same`, and may have `control` and `recovered`, or `source`.
    same : array_like
        1 or True for a same-source pair, 0 or False for a different-source one.
    control, recovered : array_like, optional
        Each pair's two sources, which are then resampled and held out whole. Give `control` alone where a
        score has one source. With neither, the scores are taken as independent.
    calibration : {"logistic", "pav", "kde"}
        The calibrator behind `cllr_calibrated`.
    replicates : int
        The size of the bootstrap, or 0 for no intervals.
    rng : int or Generator, optional
    sheet, decimal : str, optional
        A file's sheet and decimal mark, where it leaves them in doubt.

    Examples
    --------
    >>> result = evaluate([-2, -1, -0.5, 0.5, -0.3, 0.4, 1, 2], [0, 0, 0, 0, 1, 1, 1, 1], rng=1)
    >>> round(result.cllr, 4), round(result.cllr_min, 4), result.auc
    (0.603, 0.3444, 0.875)
    """
    check_settings(calibration, replicates)
    inputs = {}
    warnings: tuple[str, ...] = ()
    if same is not None:
        pairs = Pairs.of(np.asarray(log10_lr), same, control, recovered)
    elif control is None and recovered is None:
        pairs, inputs["scores"], warnings = read_scores(log10_lr, sheet, decimal)
    else:
        raise InputError(
            "control and recovered go with arrays log10_lr and same. A table has them as columns."
        )
    return Evaluation(
        **measure(pairs, calibration, replicates, recordable_seed(rng), warnings), inputs=inputs
    )
