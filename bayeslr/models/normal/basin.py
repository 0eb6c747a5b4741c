"""Self-tuning chains around one mode of a density."""

import math
from typing import NamedTuple

import numpy as np

from bayeslr.models.normal.density import moved_log_density, work_for
from bayeslr.models.normal.hamiltonian import POSITION, Chart, State, Tally, iterate
from bayeslr.models.normal.terms import Density
from bayeslr.numerics import lanes
from bayeslr.numerics.noise import normal_lanes
from bayeslr.types import Array

WINDOW = 12
MAX_WINDOWS = 24
MAX_STEPS = 256
MAX_THINNING = 8
LEAST_ACCEPTANCE = 0.75
MOST_AUTOCORRELATION = 0.45
NOISE_AT_ONCE = 2**17


class Draws(NamedTuple):
    """In lanes: B and W along a basin's axes, with shape (draws, 2, p, p), and their log densities."""

    covariances: Array
    heights: Array


class Mode(NamedTuple):
    """One lane of `modes.Modes`."""

    covariances: Array
    frame: Array
    information: Array
    height: Array


def _first_chart(ratios: Array, information: Array) -> Chart:
    """Approximate the posterior from the Fisher information at its mode, as if by two inverse-Wisharts."""
    size = len(ratios)
    rows, columns = np.tril_indices(size)
    unit, diagonal = np.sqrt(ratios[rows] * ratios[columns]), rows == columns
    bb, bw, ww = information[:, rows, columns] * [unit**2, unit, np.ones_like(unit)]
    shear = -bw / bb
    df = np.array([bb, ww + shear * bw])
    own_df = np.maximum(df - (size - 1 - rows), 1.5)
    centre = diagonal * (np.log(own_df / df) - 1 / own_df) / 2
    scale = 1 / np.sqrt(np.where(diagonal, 2 * own_df - 1, df))
    return Chart(centre, scale, shear, np.array([ratios**-0.5, np.ones(size)]))


class Basin:
    """Chains that work along their mode's axes: there W is the identity, and B is diag(ratios)."""

    def __init__(self, density: Density, mode: Mode) -> None:
        order = np.argsort(-np.diag(mode.frame[1]), kind="stable")
        self.ratios = np.diag(mode.frame[1])[order]
        self.from_axes = mode.frame[0][order].T
        self.to_axes = np.linalg.inv(self.from_axes)
        self.terms = density.mapped(self.to_axes, self.from_axes).in_lanes()
        self.offset = density.log_change_under(self.to_axes)
        symmetric = np.tril(mode.information) + np.tril(mode.information, -1).mT
        self.chart = _first_chart(self.ratios, symmetric[:, order][:, :, order])
        size, entries = len(order), len(self.chart.shear)
        first, second = (
            State(lanes.zeros(2, 2, entries), lanes.zeros(2, size, size), lanes.zeros(2)) for _ in range(2)
        )
        self._states = (first, second)
        self._space = (work_for(self.terms), lanes.zeros(2, 2, size, size))
        self._tally = Tally(lanes.zeros(5, 2, entries), lanes.zeros(1))
        self._maps: dict[Basin, Array] = {}
        self.steps, self.thinning = 1, 0

    def _run(self, out: Draws, thinning: int, rng: np.random.Generator) -> None:
        iterations = len(out.heights) * thinning
        # Some trajectories take finer steps, which frees chains from the stiff tails.
        steps = self.steps * np.where(rng.random(iterations) < 0.05, 3.0, 1.0)
        randomness = (
            normal_lanes(rng, iterations, *self.chart.scale.shape),
            rng.standard_exponential((iterations, lanes.WIDTH)),
            # A little past a quarter turn, which offsets the correlation that rejections bring.
            rng.uniform(1.5, 1.95, iterations),
            steps,
        )
        iterate(self._states, self.chart, self.terms, (*self._space, self._tally), randomness, *out)

    def _empty_draws(self, length: int) -> Draws:
        return Draws(lanes.zeros(length, 2, len(self.ratios), len(self.ratios)), lanes.zeros(length))

    def _try_window(self, length: int, rng: np.random.Generator) -> tuple[float, Array]:
        """Run for a while, and give the acceptance rate and the mean of each tallied moment."""
        for sums in self._tally:
            sums.fill(0)
        self._run(self._empty_draws(1), length, rng)
        accepted, position = self._tally.accepted[0], self._states[0].phase[POSITION]
        moving = accepted >= accepted.max() / 4
        position[..., ~moving] = position[..., rng.choice(np.flatnonzero(moving), (~moving).sum())]
        return accepted.mean() / length, self._tally.moments[..., moving].mean(axis=-1) / length

    def _refit_chart(self, moments: Array) -> float:
        """Match the spreads of positions and gradients, and give the typical size of the change."""
        mean, mean_slope = moments[0], moments[2]
        stretch = ((moments[1] - mean**2) / (moments[3] - mean_slope**2)) ** 0.25
        stretch = np.clip(stretch, 0.25, 4)
        shift = mean + np.clip(stretch**2 * mean_slope, -3, 3)
        self.chart.centre[:] += self.chart.scale * shift
        self.chart.scale[:] *= stretch
        position = self._states[0].phase[POSITION]
        position[:] = (position - shift[..., None]) / stretch[..., None]
        return math.sqrt(np.mean(np.log(stretch) ** 2 + shift**2))

    def _tune(self, rng: np.random.Generator) -> None:
        position = self._states[0].phase[POSITION]
        position[:] = rng.standard_normal(position.shape)
        acceptance, _ = self._try_window(WINDOW // 3, rng)
        for _ in range(MAX_WINDOWS):
            if acceptance < 0.05:
                position *= 0.5
            acceptance, moments = self._try_window(WINDOW, rng)
            change = self._refit_chart(moments) if acceptance > 0.3 else math.inf
            if acceptance < LEAST_ACCEPTANCE:
                self.steps = min(math.ceil(self.steps * (1.4 if acceptance > 0.3 else 2.5)), MAX_STEPS)
            elif acceptance > 0.92 and self.steps > 3:
                self.steps = round(self.steps * 0.75)
            elif change < 0.2:
                break
        _, moments = self._try_window(2 * WINDOW, rng)
        autocorrelation = 1 - moments[4] / (2 * (moments[1] - moments[0] ** 2))
        worst = np.clip(np.nan_to_num(autocorrelation, nan=1).max(), 0.01, 0.99)
        self.thinning = min(math.ceil(math.log(MOST_AUTOCORRELATION) / math.log(worst)), MAX_THINNING)

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        """Continue the chains, tuning them first if they are new."""
        if not self.thinning:
            with np.errstate(invalid="ignore", divide="ignore"):
                self._tune(rng)
        draws = self._empty_draws(-(-count // lanes.WIDTH))
        at_once = max(NOISE_AT_ONCE // (self._states[0].phase[POSITION].size * self.thinning), 1)
        for start in range(0, len(draws.heights), at_once):
            self._run(Draws(*(array[start : start + at_once] for array in draws)), self.thinning, rng)
        draws.heights[:] -= self.offset
        return draws

    def maps_onto(self, other: Basin) -> Array:
        """Give maps of B and W that carry this mode onto the other, along its axes.

        W's map rotates least. B's is triangular, widest axis first, so that the narrow axes, which the
        data hardly fix, do not leak into the wide ones.
        """
        if other not in self._maps:
            change, here, there = (
                other.to_axes @ self.from_axes,
                self.ratios**0.5,
                other.ratios[:, None] ** 0.5,
            )
            left, _, right = np.linalg.svd(change)
            rotation, triangle = np.linalg.qr((change * here / there).T)
            rotation = (rotation * np.sign(np.diag(triangle))).T
            self._maps[other] = np.array([rotation * there / here, left @ right])
            other._maps[self] = np.array([(rotation * here / there).T, (left @ right).T])
        return self._maps[other]

    def log_density(self, covariances: Array, maps: Array, noise: Array | None = None) -> Array:
        """Evaluate the density at draws that `maps` carry onto this basin's axes."""
        return moved_log_density(covariances, lanes.spread(maps[None]), self.terms, noise)[0] - self.offset
