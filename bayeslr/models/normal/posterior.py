"""The population's posterior, or a tempered form of it, with all the modes that hold any mass.

A second mode arises when the data and the prior disagree: the population mean can follow the data,
or stay with its prior while B grows to reach them. No chain crosses between such modes.
"""

import numpy as np
from numpy.typing import NDArray

from bayeslr.data import limits
from bayeslr.errors import InputError
from bayeslr.models.normal.basin import Basin, Draws, Mode
from bayeslr.models.normal.density import COUNT, WEIGHT
from bayeslr.models.normal.modes import find_modes
from bayeslr.models.normal.reshaping import Reshaping
from bayeslr.models.normal.terms import Density
from bayeslr.numerics import lanes
from bayeslr.numerics.bridge import bennett, overlap_of
from bayeslr.numerics.noise import normal_lanes
from bayeslr.types import Array

NEGLIGIBLE_LOG_DENSITY = 15.0
NEGLIGIBLE_LOG_WEIGHT = -10.0
MAX_MODES = 3
SAME_MODE = 0.25
DRAWS_PER_ENTRY = 32
FITTING_BATCH = 1024
MOST_RESHAPED = 50
ENTRIES_AT_ONCE = 2**17


def _starts(density: Density) -> Array:
    """Give a start for each lane: every way in which B or W could account for the sources' spread."""
    counts, weights = np.abs(density.numbers[:, COUNT]), np.abs(density.numbers[:, WEIGHT])
    mean = weights[2:] @ density.means[2:] / weights[2:].sum()
    offsets, gap = density.means - mean, density.prior_mean - mean
    spread = density.scatters[2:].sum(axis=0) + (weights * offsets.T) @ offsets
    between, within = (density.scatters[1] + spread) / counts[1:].sum(), density.scatters[0] / counts[0]
    betweens = (between, between + np.outer(gap, gap), density.scatters[1] / counts[1], between / 100)
    withins = (within, within + spread / counts.sum(), within + between, within / 10)
    return lanes.pack(np.array([[first, second] for first in betweens for second in withins]))


def separation(covariances: Array, centre: Array) -> Array:
    """Measure how unlike pairs (B, W) are: about the sum of their squared log ratios of variances."""
    both_ways = np.linalg.solve(centre, covariances) + np.linalg.solve(covariances, centre)
    return np.trace(both_ways, axis1=-2, axis2=-1).sum(axis=-1) - 4 * centre.shape[-1]


def distinct_modes(density: Density) -> list[Mode]:
    """Find the modes that may hold any mass, highest first."""
    found = find_modes(density.in_lanes(), _starts(density), 1e-3)
    heights = found.heights[0]
    if not np.isfinite(heights.max()):
        raise InputError(
            "The items, the background and the prior are too many standard deviations apart to be "
            "compared in floating point. Check that they are in the same units and on the same scale."
        )
    covariances = lanes.unpack(found.covariances, lanes.WIDTH)
    left = np.flatnonzero(heights > heights.max() - NEGLIGIBLE_LOG_DENSITY)
    modes: list[Mode] = []
    while len(left) and len(modes) < MAX_MODES:
        best = left[heights[left].argmax()]
        modes.append(Mode(*(array[0, ..., best] for array in found)))
        left = left[(separation(covariances[left], covariances[best]) > SAME_MODE) & (left != best)]
    return modes


def _moved(covariances: Array, maps: Array) -> Array:
    return maps @ covariances @ maps.mT


class Posterior:
    """A rung for `numerics.bridge`. Its draws lie along the axes of its highest mode."""

    doubts = ()

    def __init__(self, density: Density) -> None:
        self.basins = [Basin(density, mode) for mode in distinct_modes(density)]
        self.main = self.basins[0]
        self._reshapings: dict[Posterior, Reshaping | None] = {}
        self._unmoved = np.array([np.eye(len(density.prior_mean))] * 2)

    def _onto_main(self, basin: Basin) -> Array:
        return self._unmoved @ self.main.to_axes @ basin.from_axes

    def _belongs(self, covariances: Array, basin: Basin) -> NDArray[np.bool_]:
        """Tell which draws, along a basin's axes, are nearer to its mode than to any other."""
        distances = []
        for other in self.basins:
            precisions = np.array([np.diag(1 / other.ratios), np.eye(len(other.ratios))])
            precisions = _moved(precisions, (other.to_axes @ basin.from_axes).T)
            # Stein's loss, less the part that all modes share.
            distances.append(
                np.tensordot(covariances, precisions, 3) - np.linalg.slogdet(precisions)[1].sum()
            )
        return np.argmin(distances, axis=0) == self.basins.index(basin)

    def _crossing(self, draws: Draws, start: Basin, end: Basin) -> Array:
        """Give the log ratios of a bridge between the parts of the density nearest to two modes."""
        moved = _moved(draws.covariances, start.maps_onto(end))
        heights = lanes.unpack(end.log_density(lanes.pack(moved), self._unmoved), len(moved))
        return np.where(self._belongs(moved, end), heights - draws.heights, -np.inf)

    def _mix(self, count: int, rng: np.random.Generator) -> Draws:
        """Draw near each mode, weigh the modes by bridges, and pick from each in proportion."""
        pools = {}
        for basin in self.basins:
            draws = Draws(*(lanes.unpack(array, count) for array in basin.draw(count, rng)))
            inside = self._belongs(draws.covariances, basin)
            if inside.mean() < 0.05:
                # These chains roam freely, so the others do too, and need no help.
                self.basins.remove(basin if basin is not self.main else self.basins[-1])
                return self.draw(count, rng)
            pools[basin] = Draws(draws.covariances[inside], draws.heights[inside])
        log_weights = [0.0] + [
            bennett(
                self._crossing(pools[self.main], self.main, basin),
                self._crossing(pools[basin], basin, self.main),
            )[0]
            for basin in self.basins[1:]
        ]
        picks = (log_weights + rng.gumbel(size=(count, len(pools)))).argmax(axis=1)
        mixed = Draws(np.empty((count, *self._unmoved.shape)), np.empty(count))
        for index, (basin, pool) in enumerate(pools.items()):
            chosen = np.resize(rng.permutation(len(pool.heights)), (picks == index).sum())
            mixed.covariances[picks == index] = _moved(pool.covariances[chosen], self._onto_main(basin))
            mixed.heights[picks == index] = pool.heights[chosen]
        self.basins = [
            basin for basin, weight in zip(pools, log_weights, strict=True) if weight > NEGLIGIBLE_LOG_WEIGHT
        ]
        return Draws(*map(lanes.pack, mixed))

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        whole_blocks = -(-count // lanes.WIDTH) * lanes.WIDTH
        return self._mix(whole_blocks, rng) if len(self.basins) > 1 else self.main.draw(count, rng)

    def log_ratio(self, other: Posterior, draws: Draws) -> Array:
        if reshaping := self._reshapings.get(other):
            covariances, log_jacobian = reshaping(draws.covariances)
            return (other.main.log_density(covariances, reshaping.after) + log_jacobian - draws.heights).T
        return (other.main.log_density(draws.covariances, self.main.maps_onto(other.main)) - draws.heights).T

    def align(self, other: Posterior, overlap: float, precision: float, rng: np.random.Generator) -> float:
        """Fit a reshaping where that costs less than the draws it may save, and keep it if it helps."""
        size = len(self.main.ratios)
        batches = -(-DRAWS_PER_ENTRY * size * (size + 1) // FITTING_BATCH)
        draws_needed = 2 * (1 / max(overlap, 1e-9) - 1) / precision**2
        if draws_needed < 4 * batches * FITTING_BATCH or size > MOST_RESHAPED or other in self._reshapings:
            return overlap
        to_identity = np.array([np.diag(other.main.ratios**-0.5), np.eye(size)])
        self._reshapings[other], other._reshapings[self] = Reshaping.both_ways(
            (self.draw(FITTING_BATCH, rng).covariances for _ in range(batches)),
            (other.draw(FITTING_BATCH, rng).covariances for _ in range(batches)),
            to_identity @ self.main.maps_onto(other.main),
            to_identity,
        )
        reshaped = overlap_of(self, other, FITTING_BATCH, rng)
        if reshaped < overlap:
            self._reshapings[other] = other._reshapings[self] = None
        return max(reshaped, overlap)

    def parameters(
        self, count: int, centre: Array, to_units: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Draw mu, B and W over (chain, draw), for the features `centre + to_units @ x`."""
        limits.check(count * len(centre) ** 2, limits.MAX_DRAWN_VALUES, "draws times features squared")
        size, length, matrix = len(centre), -(-count // lanes.WIDTH), to_units @ self.main.from_axes
        means, covariances = normal_lanes(rng, length, size), lanes.zeros(length, 2, size, size)
        at_once = max(ENTRIES_AT_ONCE // covariances[0].size, 8)
        for start in range(0, length, at_once):
            out = covariances[start : start + at_once].reshape(-1, 2, size, size * lanes.WIDTH)
            drawn = self.draw(len(out) * lanes.WIDTH, rng).covariances
            self.main.log_density(drawn, self._unmoved, means[start : start + at_once])
            np.matmul(matrix, (matrix @ drawn).reshape(out.shape), out=out)
        between, within = covariances.transpose(1, 4, 0, 2, 3)
        return {"mu": centre + np.moveaxis(matrix @ means, -1, 0), "B": between, "W": within}
