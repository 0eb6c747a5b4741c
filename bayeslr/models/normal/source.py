"""The specific source's part of the model, which needs no Markov chain.

With W_s integrated out, the likelihood of mu_s is a multivariate t: a mixture of normals over a
chi-square variable u. Given u all is normal, so the marginal likelihood is an integral over u alone.
"""

import math

import numpy as np
from scipy.special import gammaln, multigammaln

from bayeslr.models.normal.terms import Item
from bayeslr.models.prior import SourcePrior
from bayeslr.numerics.wishart import inverse_wishart
from bayeslr.types import Array


def _outer(vectors: Array) -> Array:
    return vectors[..., :, None] * vectors[..., None, :]


class SourceModel:
    """The specific source's prior, for the rows `matrix @ (x - centre)`."""

    def __init__(self, prior: SourcePrior, centre: Array, matrix: Array) -> None:
        self.mean, self.kappa = matrix @ (prior.mean - centre), prior.kappa
        self.df, self.scale = prior.within_df, matrix @ prior.within_scale @ matrix.T
        self.root = np.eye(len(centre))
        if prior.mean_cov is not None:
            # An upper triangular root keeps a far item's huge scatter on the first axes.
            flipped = np.linalg.qr((matrix @ np.linalg.cholesky(prior.mean_cov))[::-1].T).R
            self.root = flipped.T[::-1, ::-1]
        self.whiten = np.linalg.inv(self.root)

    def _along_axes(self, items: Item) -> tuple[Array, Array, Array]:
        """Find axes along which mu_s has a unit prior, and the t's scale is diagonal."""
        scales = self.whiten @ (self.scale + items.scatter) @ self.whiten.T
        variances, axes = np.linalg.eigh(scales / items.replicates[..., None, None])
        gaps = np.einsum("...ij,...i->...j", axes, (items.mean - self.mean) @ self.whiten.T)
        return variances, axes, gaps

    def _mixture(self, df: Array, variances: Array, gaps: Array, fineness: int = 1) -> tuple[Array, Array]:
        """Give an even grid of log u that spans every mode, and the log integrand on it."""
        width = np.sqrt(2 / df)
        low = np.log(df / (1 + ((1 + gaps**2) / variances).sum(axis=-1))) - width * (6 + 20 * width)
        high = np.log(df) + 6 * width
        nodes = math.ceil(fineness * np.max((high - low) / np.minimum(width, 0.4)))
        log_u = np.linspace(low, high, nodes)
        u = np.exp(log_u)
        log_integrand = df * log_u - u
        for variance, gap in zip(variances.T, gaps.T, strict=True):
            total = variance + u
            log_integrand -= np.log(total) + gap**2 * u / total
        return log_u, (log_integrand + np.log(variances).sum(axis=-1)) / 2

    def log_marginal(self, items: Item) -> Array:
        """Give the log marginal likelihood of each item's rows."""
        size, count = len(self.mean), items.replicates
        df = self.df + count
        counts, position = np.unique(df, return_inverse=True)
        result = multigammaln(counts / 2, size)[position] - multigammaln(self.df / 2, size)
        result += self.df / 2 * np.linalg.slogdet(self.scale)[1] - count * size / 2 * math.log(math.pi)
        scale = self.scale + items.scatter
        if self.kappa:
            shrinkage = self.kappa / (self.kappa + count)
            scale = scale + (count * shrinkage)[..., None, None] * _outer(items.mean - self.mean)
            return result + size / 2 * np.log(shrinkage) - df / 2 * np.linalg.slogdet(scale)[1]
        variances, _, gaps = self._along_axes(items)
        log_u, log_integrand = self._mixture(df, variances, gaps)
        peak = log_integrand.max(axis=0)
        integral = np.log(np.exp(log_integrand - peak).sum(axis=0) * (log_u[1] - log_u[0])) + peak
        chi_square_constant = df / 2 * math.log(2) + gammaln(df / 2)
        return result + integral - chi_square_constant - df / 2 * np.linalg.slogdet(scale)[1]

    def draw(self, item: Item, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Make independent posterior draws of mu_s and W_s."""
        df, scale = self.df + item.replicates, self.scale + item.scatter
        noise = rng.standard_normal((count, len(self.mean)))
        if self.kappa:
            weight = self.kappa + item.replicates
            scale = scale + self.kappa * item.replicates / weight * _outer(item.mean - self.mean)
            within = inverse_wishart(df, np.broadcast_to(scale, (count, *scale.shape)), rng)
            centre = (self.kappa * self.mean + item.replicates * item.mean) / weight
            return centre + np.einsum("nij,nj->ni", np.linalg.cholesky(within / weight), noise), within
        variances, axes, gaps = self._along_axes(item)
        log_u, log_integrand = self._mixture(df, variances, gaps, fineness=32)
        weights = np.exp(log_integrand - log_integrand.max())
        cumulative = np.cumsum(weights) - weights / 2
        u = np.exp(np.interp(rng.uniform(0, cumulative[-1], count), cumulative, log_u))[:, None]
        prior_share = variances / (variances + u)
        offsets = (np.sqrt(prior_share) * noise - prior_share * gaps) @ (self.root @ axes).T
        return item.mean + offsets, inverse_wishart(df, scale + item.replicates * _outer(offsets), rng)
