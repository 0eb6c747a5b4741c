"""The raw likelihood ratios of principal component scores (Eq 1 to 3), and of any classifier."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayeslr.errors import InputError
from bayeslr.models.two_class.conjugate import Moments
from bayeslr.numerics.kernel_sums import log_kernel_sums
from bayeslr.types import LN10, Array

METHODS = ("qda", "lda", "kernel")

# One of METHODS, or a scikit-learn classifier.
type Method = str | Any
type Spectra = NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Space:
    """The principal components of some mixtures, and the two classes' normal distributions in them.

    Scores are turned so that both covariances are diagonal. That changes no likelihood ratio, and
    makes each one a sum over axes. Arrays over classes have the liquids first.

    Attributes
    ----------
    centre : ndarray, shape (m/z,)
    components : ndarray, shape (m/z, kept)
    rotation : ndarray, shape (kept, kept)
    counts : ndarray, shape (2,)
    means, variances : ndarray, shape (2, kept)
    """

    centre: Array
    components: NDArray[np.float32]
    rotation: Array
    counts: Array
    means: Array
    variances: Array

    @cached_property
    def _axes(self) -> Array:
        return self.components @ self.rotation

    def project(self, *spectra: Spectra) -> Spectra:
        """Give the turned scores of some blocks of spectra, end to end and in their precision."""
        axes = self._axes.T.astype(spectra[0].dtype)
        scores, start = np.empty((len(axes), sum(map(len, spectra))), axes.dtype), 0
        for block in spectra:
            np.matmul(axes, block.T, out=scores[:, start : start + len(block)])
            start += len(block)
        scores -= (self.centre @ self._axes).astype(axes.dtype)[:, None]
        return scores.T

    def log10_normal_ratio(self, scores: Spectra, *, pooled: bool) -> Array:
        """Eq 1, with one covariance for both classes (LDA) or one each (QDA)."""
        variances = self.variances
        if pooled:
            variances = np.array([(self.counts - 1) @ variances / (self.counts.sum() - 2)] * 2)
        signs = np.array([1, -1]) / LN10
        log10_lr = scores @ (signs @ (self.means / variances)).astype(scores.dtype)
        if not pooled:
            log10_lr -= (scores * scores) @ (signs @ (0.5 / variances)).astype(scores.dtype)
        return log10_lr - signs @ (self.means**2 / variances + np.log(variances)).sum(axis=1) / 2

    def log10_kernel_ratio(self, scores: Spectra, points: Spectra) -> Array:
        """Eq 2 and 3, with a kernel on each of `points`, the training scores with the liquids first."""
        size, log_densities = scores.shape[1], []
        for centres, variances in zip(np.split(points, [int(self.counts[0])]), self.variances, strict=True):
            widths = (4 / (len(centres) * (2 * size + 1))) ** (1 / (size + 4)) * np.sqrt(variances)
            log_sums = log_kernel_sums(scores / widths, centres / widths)
            log_densities.append(log_sums - math.log(len(centres)) - np.log(widths).sum())
        return (log_densities[0] - log_densities[1]) / LN10

    def class_moments(self) -> list[Moments]:
        parts = zip(self.counts, self.means, self.variances, strict=True)
        return [Moments(count, mean, np.diag((count - 1) * variances)) for count, mean, variances in parts]

    def residuals(self, spectra: Spectra) -> Spectra:
        """Give the part of each spectrum that the components cannot rebuild."""
        offsets = spectra - self.centre.astype(spectra.dtype)
        return offsets - offsets @ self.components @ self.components.T

    def distances(self, spectra: Spectra) -> Array:
        """Give the share of each spectrum's length that is not rebuilt, and its Mahalanobis distance.

        The second is to the nearer class. The shape is (spectra, 2).
        """
        lost = np.linalg.norm(self.residuals(spectra), axis=1) / np.linalg.norm(spectra, axis=1)
        squares = ((self.project(spectra) - self.means[:, None]) ** 2 / self.variances[:, None]).sum(axis=2)
        return np.column_stack([lost, np.sqrt(squares.min(axis=0))])


@dataclass(frozen=True, eq=False)
class Ratio:
    """A fitted method. Call it on blocks of spectra for their raw log10 LRs, end to end."""

    space: Space
    method: Method
    points: Spectra | None = None

    def __call__(self, *spectra: Spectra, scores: Spectra | None = None) -> Array:
        if not isinstance(self.method, str):
            log_odds = _log_odds(self.method, np.vstack(spectra))
            return (log_odds - math.log(self.space.counts[0] / self.space.counts[1])) / LN10
        scores = self.space.project(*spectra) if scores is None else scores
        if self.points is not None:
            return self.space.log10_kernel_ratio(scores, self.points)
        return self.space.log10_normal_ratio(scores, pooled=self.method == "lda")

    @classmethod
    def on_points(cls, space: Space, method: Method, spectra: Spectra) -> Ratio:
        """Fit a method that needs the training mixtures themselves, given with the liquids first."""
        if isinstance(method, str):
            return cls(space, method, space.project(spectra))
        from sklearn.base import clone

        has_liquid = np.arange(len(spectra)) < space.counts[0]
        return cls(space, clone(method).fit(spectra.astype(float), has_liquid.astype(int)))


def _log_odds(classifier: Any, spectra: Spectra) -> Array:
    if not len(spectra):
        return np.empty(0)
    features = spectra.astype(float)
    if hasattr(classifier, "decision_function"):
        return classifier.decision_function(features)
    probabilities = classifier.predict_proba(features).clip(min=np.finfo(np.float32).tiny)
    return np.log(probabilities[:, 1]) - np.log(probabilities[:, 0])


def needs_points(method: Method) -> bool:
    return not (isinstance(method, str) and method in ("qda", "lda"))


def method_name(method: Method) -> str:
    return method if isinstance(method, str) else type(method).__name__


def checked_method(method: Method, rng: np.random.Generator) -> Method:
    """Check a method. A classifier is copied, and given a seed wherever it has none."""
    if isinstance(method, str) and method.lower() in METHODS:
        return method.lower()
    if not (hasattr(method, "fit") and hasattr(method, "get_params")) or isinstance(method, type):
        raise InputError(f"method must be {', '.join(METHODS)} or a scikit-learn classifier, not {method!r}.")
    from sklearn.base import clone, is_classifier

    if not is_classifier(method) or not any(map(dir(method).count, ("decision_function", "predict_proba"))):
        raise InputError(f"{method_name(method)} is not a classifier with a score or a probability.")
    unseeded = [key for key, value in method.get_params().items() if value is None]
    seeds = {key: int(rng.integers(2**31)) for key in unseeded if key.endswith("random_state")}
    return clone(method).set_params(**seeds)
