"""Populations whose parameters are known, and the likelihood ratio at known or estimated parameters."""

import math
from typing import NamedTuple

import numpy as np

from bayeslr.data.summary import Summary
from bayeslr.errors import InputError
from bayeslr.models.anova import anova_estimates
from bayeslr.simulation.normal import Normal, root
from bayeslr.types import LN10, Problem

CLUSTER_SHARES = (0.3, 0.7)
# The part of the between-source variance, along its main axis, that lies between the two clusters.
CLUSTER_SEPARATION = 0.95


class Mixture(NamedTuple):
    """A population whose sources fall into normal clusters."""

    shares: tuple[float, ...]
    clusters: tuple[Normal, ...]

    @classmethod
    def of(cls, normal: Normal) -> Mixture:
        return cls((1.0,), (normal,))

    @classmethod
    def clustered(cls, normal: Normal) -> Mixture:
        """Split a population in two, and keep its mean and both covariances."""
        axis = root(normal.between)[:, -1] * math.sqrt(CLUSTER_SEPARATION)
        inside, odds = normal.between - np.outer(axis, axis), CLUSTER_SHARES[1] / CLUSTER_SHARES[0]
        means = (normal.mean + math.sqrt(odds) * axis, normal.mean - axis / math.sqrt(odds))
        return cls(CLUSTER_SHARES, tuple(Normal(mean, inside, normal.within) for mean in means))

    def draw_source(self, rng: np.random.Generator) -> Normal:
        cluster = self.clusters[rng.choice(len(self.shares), p=self.shares)]
        offset = root(cluster.between) @ rng.standard_normal(len(cluster.mean))
        return Normal.one_source(cluster.mean + offset, cluster.within)

    def log_density(self, item: Summary) -> float:
        """Give the log density of the rows of one random source."""
        each = [cluster.log_likelihood(item) for cluster in self.clusters]
        return float(np.logaddexp.reduce(np.log(self.shares) + each))


def log10_lr(
    population: Mixture, source: Normal, control: Summary, recovered: Summary, problem: Problem
) -> float:
    """Evaluate Eq 7 or Eq 8. `source` is the specific source, which only Eq 8 uses."""
    if problem == "specific":
        numerator = source.log_likelihood(recovered)
    else:
        both = (control + recovered).as_one_source()
        numerator = population.log_density(both) - population.log_density(control)
    return (numerator - population.log_density(recovered)) / LN10


def log10_plugin_lr(background: Summary, control: Summary, recovered: Summary, problem: Problem) -> float:
    """Give `NormalPlugin`'s value from summaries of the items, or NaN where the background is too small."""
    try:
        estimate = Normal(*anova_estimates(background)[:3])
    except InputError:
        return math.nan
    own = control.within_df >= len(estimate.mean)
    within = control.within_scatter / control.within_df if own else estimate.within
    return log10_lr(
        Mixture.of(estimate), Normal.one_source(control.mean, within), control, recovered, problem
    )
