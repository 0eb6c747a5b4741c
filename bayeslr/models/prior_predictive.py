"""Data that the normal model expects, before or after seeing the background."""

from typing import Any

import numpy as np
import xarray as xr

from bayeslr.data import limits
from bayeslr.errors import InputError
from bayeslr.models.prior import Prior, SourcePrior, as_prior
from bayeslr.types import Array, PathLike, Seed

_DIMS = ("draw", "feature", "feature2")
MAX_VALUES = 100_000_000


def _check_sizes(draws: int, sources: int, replicates: int, size: int) -> None:
    for name, count in (("draws", draws), ("sources", sources), ("replicates", replicates)):
        if not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"{name} must be a whole number from 1; got {count!r}.")
    values = int(draws) * size * (int(sources) * (int(replicates) + 1) + 3 * size)
    limits.check(values, MAX_VALUES, "simulated values")


def _inverse_wishart_roots(df: float, scale: Array, draws: int, rng: np.random.Generator) -> Array:
    """Draw factors `R` of covariances `R @ R.T`, by Bartlett's method: a vague prior's are near singular."""
    size = len(scale)
    bartlett = np.tril(rng.standard_normal((draws, size, size)), -1)
    diagonal = rng.chisquare(df - np.arange(size), (draws, size)).clip(1e-100)
    bartlett += np.sqrt(diagonal)[:, None] * np.eye(size)
    return np.linalg.cholesky(scale) @ np.linalg.inv(bartlett).mT


def _normal(roots: Array, count: int, rng: np.random.Generator) -> Array:
    return rng.standard_normal((len(roots), count, roots.shape[-1])) @ roots.mT


def _means(part: Prior | SourcePrior, roots: Array, rng: np.random.Generator) -> Array:
    own = roots / np.sqrt(part.kappa or 1) if part.mean_cov is None else np.linalg.cholesky(part.mean_cov)
    return part.mean + _normal(np.broadcast_to(own, roots.shape), 1, rng)[:, 0]


def _simulate(
    parameters: dict[str, Array], features: list[str], sources: int, replicates: int, rng: np.random.Generator
) -> xr.Dataset:
    """Draw data at each value of the parameters, whose covariances are given as factors."""
    means = parameters["mu"][:, None] + _normal(parameters["B"], sources, rng)
    errors = _normal(parameters["W"], sources * replicates, rng).reshape(len(means), sources, replicates, -1)
    drawn: dict[str, Any] = {
        "measurements": (("draw", "source", "replicate", "feature"), means[:, :, None] + errors)
    }
    if "mu_s" in parameters:
        rows = parameters["mu_s"][:, None] + _normal(parameters["W_s"], replicates, rng)
        drawn["control"] = (("draw", "replicate", "feature"), rows)
    for name, values in parameters.items():
        drawn[name] = (_DIMS[: values.ndim], values @ values.mT if values.ndim == 3 else values)
    labels = {"draw": np.arange(len(means)), "source": np.arange(sources), "replicate": np.arange(replicates)}
    return xr.Dataset(drawn, {**labels, "feature": features, "feature2": features})


def prior_predictive(
    prior: Prior | PathLike, *, draws: int = 1000, sources: int = 1, replicates: int = 1, rng: Seed = None
) -> xr.Dataset:
    """Draw parameters from a prior, and a data set from each.

    Returns
    -------
    xarray.Dataset
        `measurements`, over draw, source, replicate and feature, with the `mu`, `B` and `W` behind them.
        A prior with a specific source adds its rows, `control`, with `mu_s` and `W_s`.

    Examples
    --------
    >>> from bayeslr.models.prior_building import prior_from_beliefs
    >>> prior = prior_from_beliefs(["K"], mean=[3], between_sd=0.2, within_sd=0.01)
    >>> prior_predictive(prior, draws=100, sources=14, replicates=5, rng=1).measurements.shape
    (100, 14, 5, 1)
    """
    loaded, generator = as_prior(prior), np.random.default_rng(rng)
    assert loaded is not None
    _check_sizes(draws, sources, replicates, len(loaded.features))
    between = _inverse_wishart_roots(loaded.between_df, loaded.between_scale, draws, generator)
    within = _inverse_wishart_roots(loaded.within_df, loaded.within_scale, draws, generator)
    parameters = {"mu": _means(loaded, between, generator), "B": between, "W": within}
    if loaded.source is not None:
        own = _inverse_wishart_roots(loaded.source.within_df, loaded.source.within_scale, draws, generator)
        parameters |= {"mu_s": _means(loaded.source, own, generator), "W_s": own}
    return _simulate(parameters, list(loaded.features), sources, replicates, generator)


def posterior_predictive(
    result: Any, *, draws: int = 1000, sources: int = 1, replicates: int = 1, rng: Seed = None
) -> xr.Dataset:
    """Draw data sets of new sources from the normal model's posterior, laid out as by `prior_predictive`.

    Parameters
    ----------
    result
        What `fit` or `compare` returned, or one of its posteriors.

    Examples
    --------
    >>> import bayeslr
    >>> fit = bayeslr.fit(bayeslr.datasets.synthetic_glass()[0], source="source", rng=1)
    >>> posterior_predictive(fit, draws=100, sources=14, replicates=5, rng=1).measurements.shape[:3]
    (100, 14, 5)
    """
    posterior = result if isinstance(result, xr.Dataset) else result.posterior
    names = ["mu", "B", "W", "mu_s", "W_s"][: len(posterior.data_vars)]
    if set(posterior.data_vars) != {"mu", "B", "W", *names} or posterior["mu"].ndim != 3:
        raise InputError("Predictive draws need a posterior of the normal model, with mu, B and W.")
    features, generator = posterior["feature"].values.tolist(), np.random.default_rng(rng)
    _check_sizes(draws, sources, replicates, len(features))
    chains, length = posterior.sizes["chain"], posterior.sizes["draw"]
    picks = np.divmod(np.resize(generator.permutation(chains * length), draws), length)
    chosen = {name: posterior[name].transpose("chain", "draw", ...).values[picks] for name in names}
    roots = {name: np.linalg.cholesky(values) for name, values in chosen.items() if values.ndim == 3}
    return _simulate(chosen | roots, features, sources, replicates, generator)
