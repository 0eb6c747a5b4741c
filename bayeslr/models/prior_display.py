"""A prior in plain terms: means, SDs, correlations and strengths."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from bayeslr.display import Section, warning_sections
from bayeslr.models import prior_parts as parts
from bayeslr.models.prior import Prior, SourcePrior, typical_covariance
from bayeslr.types import Array, Problem

MOST_PAIRS_SHOWN = 15
DERIVED = "The specific source's prior is not given. It is derived from the rest and the background."


def beside_sd(value: float, sd: float) -> str:
    """Write a value with enough digits to show a tenth of its SD.

    Examples
    --------
    >>> beside_sd(1.51812345, 4e-5), beside_sd(70123.4, 2500)
    ('1.518123', '70100')
    """
    digits = min(max(math.floor(math.log10(max(abs(value), sd))) - math.floor(math.log10(sd)) + 2, 3), 15)
    return f"{float(f'{value:.{digits}g}'):.15g}"


def _sds(covariance: Array) -> Array:
    return np.sqrt(np.diag(covariance))


def _mean_cov(part: Prior | SourcePrior, spread: Array) -> Array:
    return spread / (part.kappa or 1) if part.mean_cov is None else part.mean_cov


def _features(features: Sequence[str], mean: Array, covariances: Sequence[Array]) -> list[list[str]]:
    sds = np.column_stack([_sds(covariance) for covariance in covariances])
    return [
        [name, beside_sd(centre, row[0]), *(f"{sd:.3g}" for sd in row)]
        for name, centre, row in zip(features, mean, sds, strict=True)
    ]


def _correlations(features: Sequence[str], matrices: dict[str, Array]) -> list[Section]:
    first, second = np.triu_indices(len(features), 1)
    if not len(first):
        return []
    values = np.array(
        [(matrix / _sds(matrix) / _sds(matrix)[:, None])[first, second] for matrix in matrices.values()]
    )
    if not values.any():
        return [Section("Correlations", text=["All are centred on zero."])]
    shown = np.sort(np.argsort(-np.abs(values).max(axis=0), kind="stable")[:MOST_PAIRS_SHOWN])
    rows = [
        [
            f"{features[first[pair]]}, {features[second[pair]]}",
            *(f"{value:+.2f}" for value in values[:, pair]),
        ]
        for pair in shown
    ]
    text = [f"These are the {len(shown)} strongest of {len(first)} pairs."] * (len(shown) < len(first))
    return [Section("Correlations", rows, ["features", *matrices], text)]


def _strength(part: str, df: float, size: int, unit: str) -> list[str]:
    """Describe an inverse-Wishart's weight. Each of its variances is inverse-gamma, with the same shape."""
    weight = df - size - 1
    with np.errstate(divide="ignore"):
        low, high = np.sqrt(max(weight, 1) / chdtri(df - size + 1, [0.05, 0.95]))
    worth = f"{weight:.3g} {unit}{'s' * (weight != 1)}" if weight > 0 else f"less than 1 {unit}"
    return [part, f"{df:.4g}", worth, f"{low:.2f} to {high:.3g} times the SD shown"]


def describe(prior: Prior, problem: Problem | None = None) -> list[Section]:
    """Describe the whole prior, or only what a problem used of it."""
    size, features = len(prior.features), prior.features
    source = None if problem == "common" else prior.source
    between = typical_covariance(prior.between_df, prior.between_scale)
    within = typical_covariance(prior.within_df, prior.within_scale)
    mean_cov = _mean_cov(prior, between)
    scale = [f"The features are {prior.transform}."] if prior.transform else []
    header = ["feature", "mean", "SD of the mean", "between-source SD", "within-source SD"]
    rows = _features(features, prior.mean, [mean_cov, between, within])
    sections = [Section(f"Prior: {prior.name}", rows, header, [*prior.notes, *scale])]
    matrices = {"between sources": between, "within sources": within}
    strengths = [
        _strength(parts.BETWEEN, prior.between_df, size, "source"),
        _strength(parts.WITHIN, prior.within_df, size, "replicate"),
    ]
    text = [DERIVED] if source is None and problem is None else []
    if source is not None:
        own = matrices["within the specific source"] = typical_covariance(
            source.within_df, source.within_scale
        )
        rows = _features(features, source.mean, [_mean_cov(source, own), own])
        sections.append(Section("Prior of the specific source", rows, [*header[:3], header[4]]))
        strengths.append(_strength(parts.SOURCE_WITHIN, source.within_df, size, "replicate"))
    strength = Section("Strength", strengths, ["part", "df", "worth", "90% range of each SD"], text)
    return [*sections, *_correlations(features, matrices), strength, *warning_sections(prior.warnings)]
