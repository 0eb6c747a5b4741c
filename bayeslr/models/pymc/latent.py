"""A proposition's likelihood at given parameters, with the items' latent effects integrated out."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, logsumexp, ndtri
from scipy.stats import chi2, qmc

from bayeslr.models.pymc.frame import matched_root
from bayeslr.types import Array

MAX_EFFECTS = 60
TAIL_DF = 7
REFITS = 3
BLOCK = 128


class Integral:
    """Importance sampling from two t distributions: one fitted to each set of parameters, and one to all.

    `joint` is `CompiledModel.integrand`'s, and `typical` holds rows of the effects' posterior draws.
    The nodes are fixed, so the same parameters always give the same value.
    """

    def __init__(self, joint: Callable[[Array, Array], Array], typical: Array) -> None:
        self._joint, self._size = joint, typical.shape[1]
        if self._size:
            self._centre = typical.mean(axis=0)
            self._root = np.linalg.cholesky(np.atleast_2d(np.cov(typical.T)))
            count = 2 ** math.ceil(math.log2(32 * (self._size + 1)))
            uniform = qmc.Sobol(self._size + 1, rng=0).random(count)
            self._normal = ndtri(uniform[:, 1:])
            self._nodes = self._normal * np.sqrt(TAIL_DF / chi2.ppf(uniform[:, :1], TAIL_DF))

    def _at(self, parameters: Array, effects: Array) -> Array:
        return np.array([self._joint(*pair) for pair in zip(parameters, effects, strict=True)])

    def _log_t(self, effects: Array, centre: Array, root: Array) -> Array:
        squares = np.square((effects - centre[..., None, :]) @ np.linalg.inv(root).mT).sum(axis=-1)
        shape = (TAIL_DF + self._size) / 2
        constant = gammaln(shape) - gammaln(TAIL_DF / 2) - self._size / 2 * math.log(TAIL_DF * math.pi)
        return constant - np.linalg.slogdet(root)[1][..., None] - shape * np.log1p(squares / TAIL_DF)

    def _fitted(self, parameters: Array) -> tuple[Array, Array]:
        """Match a normal to the gradients, a few times over. Where the effects are normal, once is exact."""
        centre = np.tile(self._centre, (len(parameters), 1))
        root, nodes = np.tile(self._root, (len(parameters), 1, 1)), self._normal[: len(self._normal) // 4]
        nodes = nodes - nodes.mean(axis=0)
        for _ in range(REFITS):
            slopes = self._at(parameters, centre[:, None] + nodes @ root.mT)[..., 1:] @ root
            slopes = np.where(np.isfinite(slopes).all(axis=(1, 2), keepdims=True), slopes, -nodes)
            mean = slopes.mean(axis=1, keepdims=True)
            change = matched_root(np.broadcast_to(nodes, slopes.shape), slopes - mean, 1e-6)
            root = root @ change
            centre = centre + (mean @ change @ root.mT)[:, 0]
        return centre, root

    def _block(self, parameters: Array) -> Array:
        centre, root = self._fitted(parameters)
        own = centre[:, None] + self._nodes @ root.mT
        pooled = self._centre + self._nodes @ self._root.T
        effects = np.concatenate([own, np.broadcast_to(pooled, own.shape)], axis=1)
        proposal = np.logaddexp(
            self._log_t(effects, centre, root), self._log_t(effects, self._centre, self._root)
        )
        log_weights = (
            np.nan_to_num(self._at(parameters, effects)[..., 0], nan=-np.inf, neginf=-np.inf) - proposal
        )
        total = logsumexp(log_weights, axis=1, keepdims=True)
        shares = np.exp(log_weights - total).reshape(len(parameters), 2, -1)
        error = np.sqrt(shares.var(axis=2).sum(axis=1) * len(self._nodes))
        return np.column_stack([total[:, 0] - math.log(len(self._nodes)), error])

    def __call__(self, parameters: Array) -> Array:
        """Give for each row of parameters the log likelihood, and its rough standard error."""
        if not self._size:
            values = self._at(parameters, np.empty((len(parameters), 1, 0)))[:, 0]
            return np.hstack([values, np.zeros_like(values)])
        return np.vstack(
            [self._block(parameters[at : at + BLOCK]) for at in range(0, len(parameters), BLOCK)]
        )
