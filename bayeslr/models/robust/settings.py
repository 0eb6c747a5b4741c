"""Everything that is fixed before sampling: the prior, the working axes, and the density of wild rows."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.special import betaincinv, gammaln

from bayeslr.data.measurements import Measurements
from bayeslr.errors import InputError
from bayeslr.models.default_prior import default_prior, pooled_within
from bayeslr.models.prior import Prior, typical_covariance
from bayeslr.models.robust.population import Mask
from bayeslr.numerics import lanes
from bayeslr.types import Array

# Wild rows and slipped cells follow t distributions as wide as the whole background.
WILD_DF = 1
# Rounding swamps the other cells of a row that lies this many within-source SDs out, so it is wholly wild.
FARTHEST_SLIP = 1e9
# This share of the prior's typical W is added to each class's scatter, so that ties cannot make W singular.
FLOOR = 1 / 16
# The most numbers that one draw's class axes may hold, which bounds the size of a posterior.
DRAW_SIZE = 6400


def inverse(matrices: Array) -> Array:
    return np.asarray(np.linalg.inv(matrices), float)


def _log_t(squares: Array, variances: Array) -> Array:
    """Give a t's log density. Like every density of rows here, it leaves out the powers of 2 pi."""
    size = squares.shape[-1]
    power = (WILD_DF + size) / 2
    constant = gammaln(power) - gammaln(WILD_DF / 2) - size / 2 * math.log(WILD_DF / 2)
    return constant - np.log(variances).sum(axis=-1) / 2 - power * np.log1p(squares.sum(axis=-1) / WILD_DF)


def _dominant(vectors: Array, df: int) -> Mask:
    """Tell which vectors hold more of the scatter in their own direction than normal data would allow."""
    size = vectors.shape[1]
    if df < 2 * size + 4:
        return np.zeros(len(vectors), bool)
    leverages = (np.linalg.qr(vectors)[0] ** 2).sum(axis=1)
    return leverages > max(0.2, betaincinv(size / 2, (df - size) / 2, 1 - 1e-4 / len(vectors)))


def without_blunders(background: Measurements) -> Measurements:
    """Leave out the few sources that would dictate the pooled covariances. The fit still uses them."""
    kept = background
    with suppress(InputError):  # The rest may not be enough to estimate W.
        for _ in range(10):
            count = len(kept.labels)
            dropped = _dominant(kept.means - kept.means.mean(axis=0), count - 1)
            dropped[kept.codes[_dominant(kept.residuals, kept.summary.within_df)]] = True
            if not dropped.any() or count - dropped.sum() < 0.75 * len(background.labels):
                break
            rest = kept.take_sources(~dropped)
            pooled_within(rest.summary)
            kept = rest
    return kept


def robust_default_prior(background: Measurements) -> Prior:
    """Give the default prior, with B widened in the directions that few sources leave unexplored.

    Otherwise any new source would look far out in those directions, and two similar ones like a rare match.
    """
    prior, size, count = default_prior(background), len(background.features), len(background.labels)
    seen = eigh(prior.between_scale, prior.within_scale, eigvals_only=True)[::-1][: count - 1]
    widening = size / (2 * count) * np.median(seen) * prior.within_scale
    return replace(prior, between_scale=prior.between_scale + widening)


class Hyperprior(NamedTuple):
    """The prior of what the classes have in common.

    `dfs` and `rates` are those of the Wisharts of the typical W and B, and of the class means' precision.
    """

    classes: int
    dfs: Array
    rates: Array
    mean: Array
    kappa: float
    mean_precision: Array
    floor: Array


class Settings:
    """A prior in working axes, along which W is near the identity and B near a diagonal matrix.

    The axes follow any invertible linear map of the features, and so does everything computed in them.
    """

    def __init__(self, background: Measurements, prior: Prior) -> None:
        summary, size = background.summary, len(prior.features)
        typical_within = typical_covariance(prior.within_df, prior.within_scale)
        typical_between = typical_covariance(prior.between_df, prior.between_scale)
        within = (typical_within + summary.within_scatter) / (summary.within_df + 1)
        between = (typical_between + summary.between_scatter) / summary.n_sources
        whiten = np.linalg.inv(np.linalg.cholesky(within))
        ratios, rotation = np.linalg.eigh(whiten @ between @ whiten.T)
        self.centre, matrix = summary.mean, rotation.T @ whiten
        skewness = (((background.values - self.centre) @ matrix.T) ** 3).sum(axis=0)
        self.matrix = np.where(skewness[:, None] < 0, -matrix, matrix)
        self.ratios = np.maximum(ratios, 1e-6)
        self.wild_variances = self.ratios + 1

        # The unit vector along which each feature moves a row.
        self.directions = np.ascontiguousarray((self.matrix / np.linalg.norm(self.matrix, axis=0)).T)
        self._to_cells = inverse(self.directions)
        self.slip_variances = self.wild_variances @ self._to_cells**2

        self.features, self.size = prior.features, size
        self.classes = int(np.clip(min(DRAW_SIZE // size**2, summary.n_sources), 2, lanes.WIDTH))
        dfs = np.array([prior.within_df, prior.between_df, prior.between_df], float)
        typical = self._covariance(np.array([typical_within, typical_between]))
        self.hyperprior = Hyperprior(
            self.classes,
            dfs,
            np.array([*(dfs[:2, None, None] * inverse(typical)), self._covariance(prior.between_scale)]),
            self.working(prior.mean),
            float(prior.kappa or 0),
            np.zeros((size, size)) if prior.mean_cov is None else inverse(self._covariance(prior.mean_cov)),
            typical[0] * FLOOR,
        )

    def _covariance(self, covariance: Array) -> Array:
        return self.matrix @ covariance @ self.matrix.T

    def working(self, rows: Array) -> Array:
        return (rows - self.centre) @ self.matrix.T

    def log_wild(self, rows: Array) -> Array:
        """Give the log density of wild rows."""
        return _log_t(rows**2 / self.wild_variances, self.wild_variances)

    def cells(self, rows: Array) -> Array:
        """Give each feature's value, in steps of its direction from the centre."""
        return rows @ self._to_cells

    def log_slip(self, rows: Array) -> Array:
        """Give for each cell the log density of its value if it is a slip."""
        variances = self.slip_variances[:, None]
        values = _log_t(self.cells(rows)[..., None] ** 2 / variances, variances)
        return np.where(np.abs(rows).max(axis=-1, keepdims=True) < FARTHEST_SLIP, values, -np.inf)
