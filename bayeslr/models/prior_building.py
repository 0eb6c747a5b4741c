"""Make a prior from a separate data set, or from beliefs about means, SDs and correlations."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from bayeslr.data import limits
from bayeslr.data.measurements import Transform
from bayeslr.data.reading import Data, ReadOptions, Source, read_measurements
from bayeslr.data.summary import Summary
from bayeslr.errors import InputError
from bayeslr.models import prior_fields as fields
from bayeslr.models.anova import Anova
from bayeslr.models.default_prior import pooled_within, spread_df
from bayeslr.models.prior import Prior, SourcePrior
from bayeslr.types import Array

type PerFeature = ArrayLike | Mapping[str, float]

# In replicates. A few control rows cannot estimate W_s, so this prior must not be weak.
SOURCE_STRENGTH = 20.0


def _inverse_wishart(level: str, mean: Array, weight: float) -> dict[str, Any]:
    return {f"{level}_df": len(mean) + 1 + weight, f"{level}_scale": weight * mean}


def _definite_between(summary: Summary) -> Array:
    """Give the ANOVA estimate of B, raised to its own standard error wherever it is near zero."""
    anova, df = Anova.of(summary), summary.n_sources - 1
    ratios = np.maximum(anova.ratios, np.sqrt(2 / df) * summary.n_sources / summary.n_rows)
    ratios[:-df] = ratios[-df:].min()  # Directions that too few sources left unseen.
    loadings = anova.within @ anova.basis
    return (loadings * ratios) @ loadings.T


def prior_from_data(
    data: Data,
    *,
    source: Source = None,
    strength: float = 1,
    name: str | None = None,
    **options: Unpack[ReadOptions],
) -> Prior:
    """Make a prior from measurements that will not be in the background.

    It is centred on the data's mean and ANOVA covariances. The specific source is a random one of the
    population, and its `df` comes from how much the data's sources differ in spread.

    Parameters
    ----------
    data : path, DataFrame, xarray object or array
    source : str or array
        The column of source labels, or the labels themselves.
    strength : float
        How many of these sources, each with its replicates, the prior is worth. The default is weak. Their
        full number suits data from the very population that the background is from.
    name : str, optional
        What results call the prior.
    **options
        `features`, `fragment`, `log10`, `ratio_to` and the rest of `ReadOptions`.

    Examples
    --------
    >>> from bayeslr.datasets import synthetic_glass
    >>> prior = prior_from_data(synthetic_glass(rng=5)[0], source="source", strength=10)
    >>> prior.between_df - len(prior.features) - 1
    10.0
    """
    strength = fields.positive(strength, "strength")
    measured = read_measurements(data, source=source, **options)
    summary, origin, size = measured.summary, measured.origin, len(measured.features)
    count = summary.n_sources
    if count < 2 or summary.within_df < size:
        raise InputError(
            f"{origin.name}: a prior for {size} feature(s) needs at least 2 sources, and {size} more rows "
            f"than sources; there are {summary.n_rows} rows from {count}. Add data, or drop features."
        )
    if strength > count:
        raise InputError(f"strength is {strength:g} sources, but {origin.name} has only {count}.")
    within, between = pooled_within(summary, origin.name), _definite_between(summary)
    mean_cov = (between + within * np.mean(1 / measured.counts)) / strength
    source_weight = min(spread_df(measured) - size - 1, summary.within_df)
    unseen = (
        f"{origin.name}: {count} sources cannot show how {size} features vary between sources. In the "
        "directions that they miss, the prior takes the smallest variation that they do show."
    )
    return Prior(
        features=measured.features,
        mean=summary.mean,
        mean_cov=mean_cov,
        **_inverse_wishart("between", between, strength),
        **_inverse_wishart("within", within, strength * summary.within_df / count),
        source=SourcePrior(
            mean=summary.mean,
            mean_cov=between + mean_cov,
            **_inverse_wishart("within", within, source_weight),
        ),
        transform=origin.transform,
        name=name or f"prior from {Path(origin.name).name}",
        notes=(
            f"Made from {count} sources ({summary.n_rows} rows) in {origin.name}, and worth {strength:g}.",
        ),
        warnings=measured.warnings + (unseen,) * (count <= size),
        made_from=origin.sha256,
    )


def _per_feature(value: Any, features: tuple[str, ...], name: str) -> Array:
    if hasattr(value, "keys"):  # A dict or a Series is matched by name.
        given = dict(value)
        if given.keys() != set(features):
            raise InputError(f"{name} is given for {', '.join(map(str, given))}, not {', '.join(features)}.")
        value = [given[feature] for feature in features]
    return fields.numbers(value, (len(features),), name)


def _sds(value: PerFeature, features: tuple[str, ...], name: str) -> Array:
    sds = _per_feature([value] * len(features) if np.isscalar(value) else value, features, name)
    if (sds <= 0).any():
        raise InputError(f"{name} must be above zero, but is {sds.min():g} for {features[sds.argmin()]}.")
    return sds


def _correlations(value: ArrayLike, features: tuple[str, ...], name: str) -> Array:
    size = len(features)
    if hasattr(value, "reindex") and hasattr(value, "columns"):  # A DataFrame is matched by name.
        value = value.reindex(index=features, columns=features)
    if np.ndim(value) == 2:
        matrix = fields.numbers(value, (size, size), name)
    else:
        first, second = np.triu_indices(size, 1)
        matrix = np.eye(size)
        pairs = fields.numbers(value, (1 if np.size(value) == 1 else len(first),), name)
        matrix[first, second] = matrix[second, first] = pairs
    if not np.allclose(np.diag(matrix), 1) or np.abs(matrix - np.eye(size)).max() >= 1:
        raise InputError(f"{name} must lie strictly between -1 and 1, with ones on a matrix's diagonal.")
    if np.linalg.eigvalsh(matrix)[0] <= 0:
        raise InputError(f"{name}: no features can have all these correlations at once. Bring some nearer 0.")
    return fields.covariance(matrix, size, name)


def prior_from_beliefs(
    features: Sequence[str],
    *,
    mean: PerFeature,
    between_sd: PerFeature,
    within_sd: PerFeature,
    mean_sd: PerFeature | None = None,
    between_correlation: ArrayLike = 0,
    within_correlation: ArrayLike = 0,
    strength: float = 1,
    within_strength: float | None = None,
    source_mean: PerFeature | None = None,
    source_mean_sd: PerFeature | None = None,
    source_within_sd: PerFeature | None = None,
    source_strength: float | None = None,
    transform: Transform | None = None,
    name: str = "prior from beliefs",
) -> Prior:
    """Make a prior from means, SDs and correlations.

    Values are in the order of `features`, or named in a dict. One SD or correlation serves for all.

    Parameters
    ----------
    features : sequence of str
    mean, between_sd, within_sd
        The population's mean, the SD of its sources' means, and the SD of one source's replicates.
    mean_sd : optional
        How far off `mean` may be. By default it is `between_sd / sqrt(strength)`.
    between_correlation, within_correlation : float, sequence or matrix
        A sequence gives the pairs in the order (1, 2), (1, 3), ..., (2, 3), ...
    strength : float
        How many sources the beliefs are worth.
    within_strength : float, optional
        How many replicates those about `within_sd` are worth; by default `strength`.
    source_mean, source_mean_sd, source_within_sd, source_strength : optional
        Beliefs about the specific source. Those left out are a random source's, worth 20 replicates. With
        none of them, each comparison derives the source's prior.
    transform : Transform, optional
        The logs and ratios that the beliefs are about. Data read in another way are then refused.
    name : str

    Examples
    --------
    >>> prior = prior_from_beliefs(["K", "Fe"], mean=[3, 4], between_sd=0.2, within_sd=[0.01, 0.02],
    ...                            between_correlation=0.5, strength=10)
    >>> prior.between_df, prior.between_scale.round(2).tolist()
    (13.0, [[0.4, 0.2], [0.2, 0.4]])
    """
    names = fields.feature_names(features)
    limits.check_features(len(names), "features")
    strength = fields.positive(strength, "strength")
    across = _correlations(between_correlation, names, "between_correlation")
    inside = _correlations(within_correlation, names, "within_correlation")

    def covariance(sd: PerFeature, correlation: Array, field: str) -> Array:
        sds = _sds(sd, names, field)
        return correlation * np.outer(sds, sds)

    def weight(value: float | None, default: float, field: str) -> float:
        return default if value is None else fields.positive(value, field)

    centre = _per_feature(mean, names, "mean")
    between, within = covariance(between_sd, across, "between_sd"), covariance(within_sd, inside, "within_sd")
    mean_cov = between / strength if mean_sd is None else covariance(mean_sd, across, "mean_sd")
    source = None
    if any(belief is not None for belief in (source_mean, source_mean_sd, source_within_sd, source_strength)):
        own = within if source_within_sd is None else covariance(source_within_sd, inside, "source_within_sd")
        source = SourcePrior(
            mean=centre if source_mean is None else _per_feature(source_mean, names, "source_mean"),
            mean_cov=between + mean_cov
            if source_mean_sd is None
            else covariance(source_mean_sd, across, "source_mean_sd"),
            **_inverse_wishart("within", own, weight(source_strength, SOURCE_STRENGTH, "source_strength")),
        )
    return Prior(
        features=names,
        mean=centre,
        mean_cov=mean_cov,
        **_inverse_wishart("between", between, strength),
        **_inverse_wishart("within", within, weight(within_strength, strength, "within_strength")),
        source=source,
        transform=transform,
        name=name,
    )
