"""The default prior: proper, weak for the population, and made from the background alone."""

import numpy as np
from scipy.special import multigammaln

from bayeslr.data.measurements import Measurements
from bayeslr.data.summary import Summary
from bayeslr.errors import InputError
from bayeslr.models.prior import Prior, SourcePrior
from bayeslr.types import Array

NAME = "default prior"
MEAN_WIDTH = 100.0
# The values of df - p - 1 that the specific source's prior may take.
SPREAD_STRENGTHS = 2.0 ** np.arange(0, 8.1, 0.25)
SPREAD_MARGIN = 3
SPREAD_SOURCES = 2000


def pooled_within(summary: Summary, name: str = "the background") -> Array:
    """Estimate W, or refuse if there are too few replicates for that."""
    size = len(summary.within_scatter)
    if summary.within_df == 0:
        raise InputError(
            f"{name}: every source has one replicate, so within-source variation cannot be estimated. "
            "Add replicates, or give a prior."
        )
    if summary.within_df < size:
        raise InputError(
            f"{name}: {summary.within_df} within-source degrees of freedom (rows less sources) cannot "
            f"estimate the within-source variation of {size} features. Add replicates, use fewer "
            "features, or give a prior."
        )
    within = summary.within_scatter / summary.within_df
    sds = np.sqrt(np.diag(within))
    if not sds.all() or np.linalg.eigvalsh(within / sds / sds[:, None])[0] < 1e-13:
        raise InputError(
            f"{name}: some feature, or combination of features, is constant within every source, so its "
            "within-source variation cannot be estimated. Leave that feature out, or give a prior."
        )
    return within


def spread_df(data: Measurements) -> float:
    """Estimate the `df` of an inverse-Wishart, centred on the pooled W, that sources' own W come from.

    The sources' scatters give the posterior mean of log(df - p - 1), uniform on 1 to 256. A few wild
    sources pull that down until the specific source has far heavier tails than the normal population,
    and then any rare item looks like a match. So a margin of 3 p is added.
    """
    size = len(data.features)
    whiten = np.linalg.inv(np.linalg.cholesky(pooled_within(data.summary, data.origin.name)))
    replicated = np.flatnonzero(data.counts > 1)
    sample = data.take_sources(replicated[:: -(-len(replicated) // SPREAD_SOURCES)])
    eigenvalues = np.linalg.eigvalsh(whiten @ sample.scatters @ whiten.T)
    own_dfs, repeats = np.unique(sample.counts - 1, return_counts=True)
    dfs = SPREAD_STRENGTHS + size + 1
    normaliser = multigammaln((dfs[:, None] + own_dfs) / 2, size) - multigammaln(dfs[:, None] / 2, size)
    log_likelihood = (normaliser - np.log(SPREAD_STRENGTHS)[:, None] * own_dfs * size / 2) @ repeats
    for index, strength in enumerate(SPREAD_STRENGTHS):
        log_determinants = np.log1p(eigenvalues / strength).sum(axis=1)
        log_likelihood[index] -= (dfs[index] + sample.counts - 1) @ log_determinants / 2
    weights = np.exp(log_likelihood - log_likelihood.max())
    return (
        float(np.exp(np.average(np.log(SPREAD_STRENGTHS), weights=weights))) + (SPREAD_MARGIN + 1) * size + 1
    )


def prior_from_summary(summary: Summary, features: tuple[str, ...], source_df: float) -> Prior:
    """Make the default prior from sufficient statistics and the specific source's `df`.

    Only the data's own covariances enter it, so any invertible linear map of the features maps the
    prior along with them.
    """
    size, within = len(features), pooled_within(summary)
    noise = within * (summary.sources @ (1 / summary.replicates)) / summary.n_sources
    # One pseudo-source's worth of noise keeps this definite when sources do not outnumber features.
    spread = (summary.between_scatter + noise) / summary.n_sources
    source = SourcePrior(
        mean=summary.mean,
        mean_cov=spread,
        within_df=source_df,
        within_scale=within * (source_df - size - 1),
    )
    return Prior(
        features=features,
        mean=summary.mean,
        mean_cov=MEAN_WIDTH * spread,
        between_df=size + 2,
        between_scale=spread,
        within_df=size + 2,
        within_scale=within,
        source=source,
        name=NAME,
    )


def default_prior(background: Measurements) -> Prior:
    """Make the default prior from a background.

    Examples
    --------
    >>> rows = np.random.default_rng(1).normal(size=(60, 2))
    >>> default_prior(Measurements.from_rows(rows, np.arange(60) // 3)).between_df
    4.0
    """
    if len(background.labels) < 2:
        raise InputError(
            f"{background.origin.name}: one source cannot show how sources vary. Add more, or give a prior."
        )
    return prior_from_summary(background.summary, background.features, spread_df(background))


def prior_warnings(given: Prior | None, background: Measurements) -> tuple[str, ...]:
    """Say where the prior, given or default, counts for more than a user may expect."""
    sources, size = len(background.labels), len(background.features)
    if given is None and sources <= size:
        return (
            f"The background's {sources} sources do not outnumber its {size} features. In the directions "
            "that they leave open, the default prior alone sets how much sources differ.",
        )
    if given is not None and given.made_from and given.made_from == background.origin.sha256:
        return (
            f"{given.name} was made from the file that is now the background, so those data count twice.",
        )
    return ()
