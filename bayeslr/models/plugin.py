"""The plug-in likelihood ratios of Aitken and Lucy (2004), with a normal or a kernel population.

Everything is worked out in the ANOVA's coordinates, where W is the identity and B is diagonal.
Densities leave out the powers of 2 pi, which cancel.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bayeslr.data.measurements import Measurements
from bayeslr.data.summary import Summary
from bayeslr.models.anova import SINGULAR, Anova, anova_estimates
from bayeslr.models.protocol import PairValues
from bayeslr.numerics.kernel_sums import log_kernel_sums, log_kernel_sums_between, squared_distances
from bayeslr.types import LN10, Array, Indices, Problem

__all__ = ["KernelPlugin", "NormalPlugin", "Plugin", "anova_estimates"]

# With fewer degrees of freedom per feature than this, an estimate of W_s deserves a caution.
_AMPLE_DF = 5


class Plugin(ABC):
    """A plug-in ratio whose sources' true means are an equal mixture of normals with one covariance."""

    def __init__(self, summary: Summary, problem: Problem) -> None:
        self.problem = problem
        self.anova = Anova.of(summary)
        self.warnings = self.anova.warnings

    @abstractmethod
    def _population(self) -> tuple[Array, Array]:
        """Give the mixture's centres, and the diagonal of its components' covariance."""

    def pairs(
        self, controls: Measurements, recovered: Measurements, rng: np.random.Generator | None = None
    ) -> PairValues:
        """Score every source of `controls` against every source of `recovered`. The values are exact."""
        score = self._common_source if self.problem == "common" else self._specific_source
        log10_lr = score(controls, recovered) / LN10
        return PairValues(log10_lr, np.zeros(log10_lr.shape))

    def notes(self, controls: Measurements) -> tuple[str, ...]:
        """Say what a reader should know about how these controls are used."""
        if self.problem == "common":
            return ()
        own = self._source_covariances(controls)[1]
        rough = own & (controls.counts - 1 < _AMPLE_DF * len(controls.features))

        def whom(chosen: NDArray[np.bool_]) -> str:
            return "the control" if len(own) == 1 else "the controls" if chosen.all() else "some controls"

        pooled_note = (
            f"The plug-in ratio uses the background's pooled within-source covariance for {whom(~own)}: "
            f"estimating a source's own takes more than {len(controls.features)} row(s) that vary in "
            "every direction."
        )
        rough_note = (
            f"The plug-in ratio estimates the within-source covariance of {whom(rough)} from few rows, and "
            "treats it as known. That can overstate the evidence either way."
        )
        return (pooled_note,) * bool((~own).any()) + (rough_note,) * bool(rough.any())

    def _means(self, items: Measurements) -> Array:
        return (items.means - self.anova.mean) @ self.anova.basis

    def _scatters(self, items: Measurements) -> Array:
        return self.anova.basis.T @ items.scatters @ self.anova.basis

    def _kernels(self, replicates: int) -> tuple[Array, Array, float]:
        """Describe the density of a mean of some replicates: SDs, centres in those units, log constant."""
        centres, variances = self._population()
        sds = np.sqrt(variances + 1 / replicates)
        return sds, centres / sds, -np.log(sds).sum() - np.log(len(centres))

    def _log_density(self, items: Measurements) -> Array:
        """Give the density of each item's mean, were its source a random one."""
        means, densities = self._means(items), np.empty(len(items.labels))
        for replicates, members in _groups(items):
            sds, centres, constant = self._kernels(replicates)
            densities[members] = log_kernel_sums(means[members] / sds, centres) + constant
        return densities

    def _common_source(self, controls: Measurements, recovered: Measurements) -> Array:
        """Under M1 the difference of the two means is independent of their weighted mean."""
        control_means, recovered_means = self._means(controls), self._means(recovered)
        log_lr = np.empty((len(control_means), len(recovered_means)))
        recovered_groups = list(_groups(recovered))
        for n_control, rows in _groups(controls):
            for n_recovered, columns in recovered_groups:
                x, y = control_means[rows], recovered_means[columns]
                variance = 1 / n_control + 1 / n_recovered
                sds, centres, constant = self._kernels(n_control + n_recovered)
                joint = log_kernel_sums_between(x / sds, y / sds, 1 / (n_recovered * variance), centres)
                joint -= squared_distances(x, y) / (2 * variance)
                log_lr[np.ix_(rows, columns)] = joint + (constant - len(sds) / 2 * np.log(variance))
        log_lr -= self._log_density(controls)[:, None]
        log_lr -= self._log_density(recovered)
        return log_lr

    def _source_covariances(self, controls: Measurements) -> tuple[Array, NDArray[np.bool_]]:
        """Give each control's W_s, and whether that is its own and not the pooled W."""
        features = len(controls.features)
        covariances = self._scatters(controls) / np.maximum(controls.counts - 1, 1)[:, None, None]
        own = controls.counts > features
        spreads = np.linalg.eigvalsh(covariances[own])
        own[own.copy()] = spreads[:, 0] > SINGULAR * np.maximum(spreads[:, -1], 1)
        covariances[~own] = np.eye(features)
        return covariances, own

    def _specific_source(self, controls: Measurements, recovered: Measurements) -> Array:
        """The recovered rows' density about the control's mean, over their density in the population."""
        covariances = self._source_covariances(controls)[0]
        precisions = np.linalg.inv(covariances)
        x, y, counts = self._means(controls), self._means(recovered), recovered.counts
        x, y = x - y.mean(axis=0), y - y.mean(axis=0)
        scatters = self._scatters(recovered)
        moments = scatters / counts[:, None, None] + y[:, :, None] * y[:, None, :]
        pulls = np.einsum("cij,cj->ci", precisions, x)

        row_deviance = precisions.reshape(len(x), -1) @ moments.reshape(len(y), -1).T - 2 * pulls @ y.T
        row_deviance += ((pulls * x).sum(axis=1) + np.linalg.slogdet(covariances)[1])[:, None]
        about_own_mean = np.trace(scatters, axis1=1, axis2=2) + y.shape[1] * np.log(counts)
        return -counts / 2 * row_deviance + (about_own_mean / 2 - self._log_density(recovered))


class NormalPlugin(Plugin):
    """The LR function (Eq 5, 6) at the ANOVA estimates.

    Examples
    --------
    >>> background = Measurements.from_rows([[0], [2], [10], [12], [5], [6]], list("aabbcc"))
    >>> item = Measurements.from_rows([[1.0], [1.5]])
    >>> NormalPlugin(background, "common").pairs(item, item).log10_lr.round(2)
    array([[0.79]])
    """

    def __init__(self, background: Measurements | Summary, problem: Problem) -> None:
        super().__init__(background if isinstance(background, Summary) else background.summary, problem)

    def _population(self) -> tuple[Array, Array]:
        return np.zeros((1, len(self.anova.ratios))), self.anova.ratios


class KernelPlugin(Plugin):
    """The ratio with a kernel of covariance `bandwidth**2 * B` on each background source's mean.

    For m sources and p features, the default bandwidth is `(4 / ((2p + 1) m)) ** (1 / (p + 4))`.
    """

    def __init__(self, background: Measurements, problem: Problem, bandwidth: float | None = None) -> None:
        super().__init__(background.summary, problem)
        self._centres = self._means(background)
        sources, features = self._centres.shape
        self.bandwidth = bandwidth or (4 / ((2 * features + 1) * sources)) ** (1 / (features + 4))

    def _population(self) -> tuple[Array, Array]:
        return self._centres, self.bandwidth**2 * self.anova.ratios


def _groups(items: Measurements) -> Iterator[tuple[int, Indices]]:
    """Yield each replicate count, with the sources that have it."""
    for replicates in sorted(set(items.counts.tolist())):
        yield replicates, np.flatnonzero(items.counts == replicates)
