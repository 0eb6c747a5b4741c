"""The specific source's prior, where a prior does not give one."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.data.summary import Summary
from bayeslr.errors import InputError
from bayeslr.models.default_prior import spread_df
from bayeslr.models.prior import Prior, SourcePrior, typical_covariance


def source_prior(prior: Prior, background: Measurements) -> SourcePrior:
    """Give the prior's own `source`, or else that of a random source of the population.

    The population is as its prior, updated by the background, describes it. The prior's `within_df` would
    not do for `W_s`: it says how well `W` is known, not how much sources differ, and a weak one leaves a
    few control rows to estimate `W_s` alone. The prior must be aligned with the background.
    """
    if prior.source is not None:
        return prior.source
    df = math.inf
    with suppress(InputError):  # The background may have too few replicates to show how spreads vary.
        df = spread_df(background)
    return source_prior_from_summary(prior, background.summary, df)


def source_prior_from_summary(prior: Prior, summary: Summary, source_df: float) -> SourcePrior:
    """Do the same from sufficient statistics and the background's `spread_df`, infinite if unknown."""
    if prior.source is not None:
        return prior.source
    size, count = len(prior.features), summary.n_sources
    spread = typical_covariance(prior.between_df + count - 1, prior.between_scale + summary.between_scatter)
    mean_cov = spread / (prior.kappa or 1) if prior.mean_cov is None else prior.mean_cov
    gain = np.linalg.solve(mean_cov + spread / count, mean_cov).T
    uncertainty = gain @ spread / count

    df = prior.within_df + summary.within_df
    within = typical_covariance(df, prior.within_scale + summary.within_scatter)
    df = min(df, source_df)
    return SourcePrior(
        mean=prior.mean + gain @ (summary.mean - prior.mean),
        mean_cov=spread + (uncertainty + uncertainty.T) / 2,
        within_df=df,
        within_scale=within * max(df - size - 1, 1),
    )


def with_source(prior: Prior, background: Measurements) -> Prior:
    """Align a prior with the background, and fill in its `source` if it has none."""
    prior = prior.aligned_with(background)
    return replace(prior, source=source_prior(prior, background))
