"""Calibrators: maps from a method's raw value to a bounded LR that validation data support."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayeslr import storage
from bayeslr.display import Displayed, Section, power_of_ten
from bayeslr.errors import InputError
from bayeslr.types import Array, PathLike
from bayeslr.validation.bounds import elub
from bayeslr.validation.curves import Knots, Logistic, fit_kde, fit_logistic, fit_pav
from bayeslr.validation.scores import Sample, Scores, checked_values

FORMAT_VERSION = 1
METHODS: dict[str, Callable[[Scores], Logistic | Knots]] = {
    "logistic": fit_logistic,
    "pav": fit_pav,
    "kde": fit_kde,
}


def check_method(method: str) -> None:
    if method not in METHODS:
        raise InputError(f"The calibration must be one of {', '.join(METHODS)}; got {method!r}.")


@dataclass(frozen=True, eq=False, repr=False)
class Calibrator(Displayed):
    """A fitted calibrator. Call it on raw log10 values to get calibrated, bounded log10 LRs.

    Attributes
    ----------
    method : {"logistic", "pav", "kde"}
    curve : Logistic or Knots
    log10_bounds : tuple of float
        The ELUB bounds of the calibrated training scores.
    n_same, n_different : int
        How many scores it was fitted to.
    fitted_to : str
        What made those scores. It suits values made in the same way, and no others.
    """

    method: str
    curve: Logistic | Knots
    log10_bounds: tuple[float, float]
    n_same: int
    n_different: int
    fitted_to: str = ""

    @classmethod
    def fit(cls, scores: Scores, method: str = "logistic", fitted_to: str = "") -> Calibrator:
        """Fit to scores that are already sorted. See `fit_calibrator`."""
        check_method(method)
        curve = METHODS[method](scores)
        few = scores.thinned()
        calibrated = (Sample.of(curve(part.values), part.weights) for part in (few.same, few.different))
        counts = round(scores.same.total), round(scores.different.total)
        return cls(method, curve, elub(Scores(*calibrated)), *counts, fitted_to)

    def unbounded(self, log10_lr: ArrayLike) -> Any:
        """Calibrate one value or an array, without the bounds. The results are still finite."""
        return self.curve(checked_values(log10_lr))

    def __call__(self, log10_lr: ArrayLike) -> Any:
        """Calibrate one value or an array, and keep the results within the bounds."""
        return np.clip(self.unbounded(log10_lr), *self.log10_bounds)

    def explain(self, log10_lr: ArrayLike) -> Calibrated:
        """Calibrate casework values, and set them out beside the raw and the unbounded ones."""
        raw = checked_values(log10_lr).flatten()
        return Calibrated(self, raw, self.unbounded(raw), self(raw))

    def sections(self) -> list[Section]:
        rows = [
            ("Method", self.method),
            ("Scores", f"{self.n_same:,} same-source, {self.n_different:,} different-source"),
            ("ELUB bounds on log10 LR", "{:.2f} to {:.2f}".format(*self.log10_bounds)),
        ]
        return [Section("Calibrator", rows + [("Fitted to", self.fitted_to)] * bool(self.fitted_to))]

    def to_dict(self) -> dict[str, Any]:
        """Give the fields of the JSON file."""
        return asdict(self)

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Calibrator:
        """Rebuild a calibrator from `to_dict`, inside `storage.loading`."""
        method = content["method"]
        curve = {"logistic": Logistic, "pav": Knots, "kde": Knots}[method](**content["curve"])
        lower, upper = map(float, content["log10_bounds"])
        if not -np.inf < lower <= 0 <= upper < np.inf:
            raise InputError(f"log10_bounds must be finite and lie either side of 0, not {lower}, {upper}.")
        counts = int(content["n_same"]), int(content["n_different"])
        return cls(method, curve, (lower, upper), *counts, str(content["fitted_to"]))

    def save(self, path: PathLike) -> None:
        """Write the calibrator to a JSON file."""
        storage.save_json(path, "calibrator", FORMAT_VERSION, self.to_dict())

    @classmethod
    def load(cls, path: PathLike) -> Calibrator:
        """Read a calibrator from a JSON file."""
        with storage.loading(path, "calibrator"):
            return cls.from_dict(storage.load_json(path, "calibrator", FORMAT_VERSION))


@dataclass(frozen=True, eq=False, repr=False)
class Calibrated(Displayed):
    """Casework values as given, calibrated, and then bounded. `log10_lr` is the one to report."""

    calibrator: Calibrator
    log10_raw: Array
    log10_unbounded: Array
    log10_lr: Array
    warnings: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Give the content of `--json`."""
        return asdict(self)

    def sections(self) -> list[Section]:
        rows = []
        for raw, unbounded, value in zip(self.log10_raw, self.log10_unbounded, self.log10_lr, strict=True):
            remark = "" if value == unbounded else f"bounded, from {unbounded:.2f}"
            rows.append((f"{raw:g}", power_of_ten(value), f"{value:.2f}", remark))
        header = ("Raw log10", "Calibrated LR", "log10", "")
        return [*self.calibrator.sections(), Section("Values", rows, header)]


def fit_calibrator(
    log10_lr: ArrayLike,
    same: ArrayLike,
    *,
    method: str = "logistic",
    weights: ArrayLike | None = None,
    support: tuple[float, float] | None = None,
) -> Calibrator:
    """Fit a calibrator to scores whose truth is known.

    Parameters
    ----------
    log10_lr : array_like
        Raw values, or any scores that rise with support for the same source. They may be infinite.
    same : array_like
        1 or True for a same-source pair, 0 or False for a different-source one.
    method : {"logistic", "pav", "kde"}
    weights : array_like, optional
        A weight for each score. Only their ratios within a class matter.
    support : tuple of float, optional
        How many same-source and different-source observations the scores stand for, if not their own
        numbers, as when they are simulated from a few real samples. It sets how far the LRs may go.

    Examples
    --------
    >>> same = np.arange(1000) % 2
    >>> calibrator = fit_calibrator(np.random.default_rng(0).normal(8 * same - 4, 3), same)
    >>> calibrator([-300, 2, 300]).round(1)
    array([-1.9,  1. ,  2.3])
    """
    return Calibrator.fit(Scores.of(log10_lr, same, weights, support), method)
