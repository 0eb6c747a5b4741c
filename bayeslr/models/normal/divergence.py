"""Whether the specific-source LR has an infinite moment, which no sample of draws could show."""

import numpy as np

from bayeslr.models.normal.density import COUNT, WEIGHT, WITHIN
from bayeslr.models.normal.terms import Density
from bayeslr.types import Array

LOG10_RATIOS = np.linspace(-16, 16, 129)


def _least_eigenvalues(density: Density, log10_ratios: Array) -> Array:
    """Find how fast the density falls as B and W shrink together, for each ratio of W to B."""
    ratios = 10.0 ** log10_ratios[:, None]
    shares = 1 / np.c_[ratios, 1 + ratios * density.numbers[1:, WITHIN]]
    weights = shares * density.numbers[:, WEIGHT]
    totals = weights.sum(axis=1)
    if (totals <= 0).any():
        return np.full(len(ratios), -np.inf)
    offsets = density.means - (weights @ density.means / totals[:, None])[:, None]
    scatters = np.tensordot(shares, density.scatters, 1)
    matrices = scatters + offsets.mT * weights[:, None] @ offsets
    # Scaling by the diagonal without signs keeps every ratio's matrix comparable.
    sds = np.sqrt(np.abs(np.einsum("rii->ri", scatters)) + np.einsum("rt,rti->ri", abs(weights), offsets**2))
    return np.linalg.eigvalsh(matrices / sds[:, None] / sds[:, :, None])[:, 0]


def diverges(density: Density) -> bool:
    """Tell whether a density in which an item has a negative power has infinite mass."""
    size = len(density.prior_mean)
    if density.numbers[0, COUNT] + density.numbers[2:, COUNT].sum() <= size - 1:
        return True  # The item's rows outnumber all that holds W down.
    grid = LOG10_RATIOS
    for _ in range(3):
        least = _least_eigenvalues(density, grid)
        if least.min() <= 0:
            return True
        spacing = grid[1] - grid[0]
        grid = grid[least.argmin()] + np.linspace(-spacing, spacing, 17)
    return False
