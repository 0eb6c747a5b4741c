"""Twins: different sources so alike that they pass for one.

Sources come from a Pólya urn. Each is new, or is the twin of any one earlier source at odds of the *twin
rate*. So M2 explains two matching items with a chance that no degree of agreement can lower.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from bayeslr.types import Array, Indices

# The rate is uniform on these values a priori.
RATES = np.geomspace(1e-12, 0.1, 256)


def limited(log_lr: Array, chance: Array | float, favour: Array | float) -> Array:
    """Give the log LR once M2 includes twins, which have that `chance`.

    The *favour* is the items' density as twins over their density as one source.
    """
    return -np.logaddexp(np.log1p(-chance) - log_lr, np.log(chance * favour))


class Chances(NamedTuple):
    """The posterior of the chance that another source is an item's twin. The axes are (draw, item, rate)."""

    values: Array
    weights: Array

    @property
    def means(self) -> Array:
        return (self.values * self.weights).sum(axis=-1)

    def drawn(self, shape: tuple[int, ...], rng: np.random.Generator, twins: bool | None = None) -> Array:
        """Draw from the pooled posteriors. Under M2, `twins` tells whether the two sources are twins."""
        weights = self.weights * (1 if twins is None else self.values if twins else 1 - self.values)
        return rng.choice(self.values.ravel(), shape, p=weights.ravel() / weights.sum())


def log_likelihoods(lr_sums: Array, earlier: Indices | int) -> Array:
    """Give at each rate a source's log likelihood, from the sum of its LRs against the `earlier` sources."""
    return np.log1p(lr_sums[..., None] * RATES) - np.log1p(np.multiply.outer(earlier, RATES))


def item_chances(log_rates: Array, lrs: Array, sources: int) -> Chances:
    """Give items' chances of a twin, from the rate's log posterior at each draw and their neighbours' LRs.

    An item that is the twin of a background source shows that twins occur, and doubles its place in the urn.
    """
    group = 1 + sum(1 - 1 / (1 + each[..., None] * RATES) for each in np.moveaxis(lrs, -1, 0))
    weights = softmax(log_rates[:, None] + log_likelihoods(lrs.sum(axis=-1), sources), axis=-1)
    return Chances(group * RATES / (1 + (sources + 1) * RATES), weights)
