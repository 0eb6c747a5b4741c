"""Principal components of mixtures, from their sums alone."""

import numpy as np
from numpy.typing import NDArray

from bayeslr.errors import InputError
from bayeslr.fire.ratios import Space
from bayeslr.numerics.compiling import kernel
from bayeslr.types import Array

CLASS_NAMES = ("mixtures with a liquid", "mixtures without a liquid")
# A class's variance, as a share of the total along the same axis, below which only rounding is left.
SMALLEST_VARIANCE = 1e-7


def fit_space(counts: Array, sums: Array, products: Array, variance: float) -> Space:
    """Fit from each class's count, sum of spectra and sum of their outer products."""
    centre = sums.sum(axis=0) / counts.sum()
    scatter = products[0] + products[1] - np.outer(counts.sum() * centre, centre)
    components, spreads = _principal_components(scatter, variance)
    if not spreads[-1] > 0 or counts.min() <= len(spreads):
        raise InputError(
            f"A training set has only {counts.min():.0f} {CLASS_NAMES[counts.argmin()]}, too few for "
            f"{len(spreads)} principal components. Use more mixtures, or a library with more products."
        )

    axes = components / np.sqrt(spreads / counts.sum())
    means = (sums / counts[:, None]) @ axes
    scatters = axes.T @ products @ axes - counts[:, None, None] * means[:, :, None] * means[:, None, :]
    turn, variances = _diagonalised(scatters / (counts - 1)[:, None, None])
    rotation = turn / np.sqrt(spreads / counts.sum())[:, None]
    return Space(centre, components, rotation, counts, (means - centre @ axes) @ turn, variances)


@kernel
def _eigenpairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Call LAPACK in single precision, which NumPy does not, and free of the GIL, which SciPy does not."""
    return np.linalg.eigh(matrix)


def _principal_components(scatter: Array, variance: float) -> tuple[NDArray[np.float32], Array]:
    """Give the fewest leading eigenvectors that hold `variance` of the trace, and their eigenvalues."""
    values, vectors = _eigenpairs(scatter.astype(np.float32))
    kept = np.searchsorted(values[::-1].cumsum(), variance * np.trace(scatter)) + 1
    return vectors[:, ::-1][:, :kept].copy(), values[::-1][:kept].astype(float)


def _diagonalised(covariances: Array) -> tuple[Array, Array]:
    """Give the matrix that makes two covariances diagonal at once, and their diagonals."""
    values, vectors = np.linalg.eigh(covariances[0] + covariances[1])
    whitener = vectors / np.sqrt(values.clip(min=SMALLEST_VARIANCE))
    turn = whitener @ np.linalg.eigh(whitener.T @ covariances[0] @ whitener)[1]
    variances = (turn * (covariances @ turn)).sum(axis=1)
    if variances.min() < SMALLEST_VARIANCE or values[0] < SMALLEST_VARIANCE:
        raise InputError(
            f"The {CLASS_NAMES[variances.min(axis=1).argmin()]} do not vary along all {len(values)} "
            "principal components. Add noise, keep less of the variance, or use a more varied library."
        )
    return turn, variances
