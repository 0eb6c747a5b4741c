"""ANOVA estimates of the two-level normal model."""

from dataclasses import dataclass

import numpy as np

from bayeslr.data.summary import Summary
from bayeslr.errors import InputError
from bayeslr.types import Array

# A correlation matrix with an eigenvalue below this is singular but for rounding.
SINGULAR = 1e-12


@dataclass(frozen=True, eq=False)
class Anova:
    """The estimates, in the coordinates `(x - mean) @ basis`, where W is I and B is `diag(ratios)`."""

    mean: Array
    within: Array
    basis: Array
    ratios: Array
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, summary: Summary) -> Anova:
        within = _pooled_within(summary)
        sds = np.sqrt(np.diag(within))
        variances, axes = np.linalg.eigh(within / np.outer(sds, sds))
        if variances[0] < SINGULAR:
            raise InputError("The plug-in ratio needs features that are not collinear within sources.")
        whitening = axes / np.sqrt(variances) / sds[:, None]

        between_squares = (summary.as_one_source().within_scatter - summary.within_scatter) / (
            summary.n_sources - 1
        )
        rows = summary.n_rows
        replicates = (rows - summary.sources @ summary.replicates**2 / rows) / (summary.n_sources - 1)
        f_ratios, rotation = np.linalg.eigh(whitening.T @ between_squares @ whitening)
        ratios = (f_ratios - 1) / replicates
        return cls(summary.mean, within, whitening @ rotation, ratios.clip(min=0), _repairs(ratios))

    @property
    def between(self) -> Array:
        loadings = self.within @ self.basis
        return (loadings * self.ratios) @ loadings.T


def anova_estimates(summary: Summary) -> tuple[Array, Array, Array, tuple[str, ...]]:
    """Give the mean, B, the pooled W, and any warnings.

    B is `(between mean squares - W) / n`, where `n` is the replicate count, or its usual ANOVA stand-in
    when counts differ. Its negative eigenvalues relative to W become zero, with a warning.

    Examples
    --------
    >>> from bayeslr.data.measurements import Measurements
    >>> data = Measurements.from_rows([[0], [2], [10], [12]], ["a", "a", "b", "b"])
    >>> mean, between, within, warnings = anova_estimates(data.summary)
    >>> mean.item(), round(between.item(), 9), within.item(), warnings
    (6.0, 49.0, 2.0, ())
    """
    anova = Anova.of(summary)
    return anova.mean, anova.between, anova.within, anova.warnings


def _pooled_within(summary: Summary) -> Array:
    features = len(summary.within_scatter)
    if summary.n_sources < 2:
        raise InputError("The plug-in ratio needs a background of at least 2 sources.")
    if summary.within_df < features:
        raise InputError(
            f"The plug-in ratio cannot estimate within-source variation: {features} feature(s) need at "
            f"least {features} more rows than sources, and the background has {summary.n_rows} rows from "
            f"{summary.n_sources} sources. Add replicates, or use a Bayesian model with a prior."
        )
    if not np.diag(summary.within_scatter).all():
        raise InputError("The plug-in ratio needs every feature to vary within the background's sources.")
    return summary.within_scatter / summary.within_df


def _repairs(ratios: Array) -> tuple[str, ...]:
    negative = np.count_nonzero(ratios < 0)
    if not negative:
        return ()
    return (
        f"The ANOVA estimate of the between-source covariance is indefinite: it is negative in {negative} "
        f"of {len(ratios)} directions. The plug-in ratio takes it as zero in those.",
    )
