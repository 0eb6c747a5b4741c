"""The normal-inverse-Wishart distribution of one class's mean and covariance."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslr.errors import InputError
from bayeslr.types import Array


@dataclass(frozen=True, eq=False)
class Moments:
    """The count, mean and scatter matrix of some rows."""

    count: float
    mean: Array
    scatter: Array

    @classmethod
    def of(cls, rows: Array) -> Moments:
        mean = rows.mean(axis=0)
        offsets = rows - mean
        return cls(len(rows), mean, offsets.T @ offsets)

    @property
    def covariance(self) -> Array:
        return self.scatter / (self.count - 1)

    def times(self, weight: float) -> Moments:
        """Count each row `weight` times, which may be zero or negative."""
        return Moments(self.count * weight, self.mean, self.scatter * weight)


def log_normal_density(rows: Moments, mean: Array, covariance: Array) -> Array:
    """Give the joint log density of the rows, for means and covariances with any leading dimensions."""
    factor = _factor(covariance)
    offset = (rows.mean - mean)[..., None]
    scatter = rows.scatter + rows.count * offset * offset.mT
    whitened = np.linalg.solve(factor, np.linalg.solve(factor, scatter).mT)
    log_volume = _log_determinant(factor) + len(rows.mean) * math.log(2 * math.pi)
    return -(rows.count * log_volume + np.trace(whitened, axis1=-2, axis2=-1)) / 2


def _is_positive_definite(matrix: Array) -> bool:
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True


def _factor(matrix: Array) -> np.ndarray:
    try:
        return np.linalg.cholesky(np.asarray_chkfinite(matrix))
    except (np.linalg.LinAlgError, ValueError) as error:
        raise InputError(
            "A class's covariance is singular but for rounding. Are the sample, the classes and the prior "
            "all in the same units?"
        ) from error


def _log_determinant(factor: np.ndarray) -> Array:
    return 2 * np.log(np.diagonal(factor, axis1=-2, axis2=-1)).sum(axis=-1)


@dataclass(frozen=True, eq=False, kw_only=True)
class NormalInverseWishart:
    """The covariance is inverse-Wishart, as in SciPy, and the mean is normal with covariance / `kappa`.

    Attributes
    ----------
    mean : ndarray, shape (features,)
    kappa : float
        How many rows the mean's prior is worth.
    df : float
    scale : ndarray, shape (features, features)
        The covariance's mean is `scale / (df - features - 1)`.

    Examples
    --------
    >>> prior = NormalInverseWishart(mean=np.zeros(1), kappa=1, df=3, scale=np.eye(1))
    >>> prior.given(Moments.of(np.array([[2.0]]))).mean
    array([1.])
    """

    mean: Array
    kappa: float
    df: float
    scale: Array

    def given(self, rows: Moments) -> NormalInverseWishart:
        """Give the posterior."""
        kappa, offset = self.kappa + rows.count, rows.mean - self.mean
        share = rows.count / kappa
        return NormalInverseWishart(
            mean=self.mean + share * offset,
            kappa=kappa,
            df=self.df + rows.count,
            scale=self.scale + rows.scatter + self.kappa * share * np.outer(offset, offset),
        )

    def log_predictive(self, rows: Moments) -> float:
        """Give the log of the mean of the rows' density: for one row, a Student-t density.

        Rows with a negative count divide by their density, and that mean is infinite where it diverges.
        """
        size, kappa, df = len(self.mean), self.kappa + rows.count, self.df + rows.count
        if kappa <= 0 or df <= size - 1:
            return math.inf
        if rows.count < 0 and not _is_positive_definite(self.scale + rows.scatter):
            return math.inf
        # The mean's offset enters by the determinant lemma, which stays accurate however far it is.
        factor = _factor(self.scale + rows.scatter)
        offset = np.linalg.solve(factor, rows.mean - self.mean)
        growth = self.kappa * rows.count / kappa * float(offset @ offset)
        if growth <= -1:
            return math.inf
        log_determinants = self.df * _log_determinant(_factor(self.scale))
        log_determinants -= df * (_log_determinant(factor) + math.log1p(growth))
        log_gammas = sum(math.lgamma((df - i) / 2) - math.lgamma((self.df - i) / 2) for i in range(size))
        log_constant = size * (math.log(self.kappa / kappa) - rows.count * math.log(math.pi))
        return float(log_gammas + (log_determinants + log_constant) / 2)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw independent means and covariances."""
        from bayeslr.numerics.wishart import inverse_wishart

        covariances = inverse_wishart(self.df, np.broadcast_to(self.scale, (count, *self.scale.shape)), rng)
        offsets = _factor(covariances) @ rng.standard_normal((count, len(self.mean), 1))
        return self.mean + offsets[..., 0] / math.sqrt(self.kappa), covariances
