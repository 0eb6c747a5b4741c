"""The posterior under M2 times a power of the LR: its modes, and chains that cross between them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.optimize import minimize

from bayeslr.errors import InputError
from bayeslr.models.pymc.chain import GRADIENT, HEIGHT, Density, Kernel, State, tune
from bayeslr.models.pymc.frame import Frame
from bayeslr.types import Array

if TYPE_CHECKING:
    from bayeslr.models.pymc.compiled import CompiledModel

CHAINS = 8
COLD_WINDOWS = (8, 8, 8, 12, 16, 24, 32, 48, 48)
WARM_WINDOWS = (12, 24, 48, 48)
FINAL_WINDOWS = (100, 300, 100)
PILOT = 64
NEGLIGIBLE_LOG_MASS = 10.0
UNCONFINED = 0.1


class Draws(NamedTuple):
    """Each over (chain, draw, ...). `values` are the log density and the log ratio of M1's terms to M2's."""

    points: Array
    values: Array
    diverged: Array


def climb(density: Density, start: Array) -> State:
    """Go uphill for a while. A step out of the density's range only sends the search back."""

    def depth(point: Array) -> tuple[float, Array]:
        values = density(point)
        if np.isfinite(values).all():
            return -values[HEIGHT], -values[GRADIENT]
        return floor + abs(floor) + 1, np.zeros_like(point)

    floor = -density(start)[HEIGHT]
    point = minimize(depth, start, jac=True, method="L-BFGS-B", options={"maxfun": 400, "maxcor": 30}).x
    return State(point, density(point))


def _same_mode(first: Frame, second: Frame) -> bool:
    gaps = first.standard(second.centre), second.standard(first.centre)
    return min(float(gap @ gap) for gap in gaps) < 9 + len(first.centre) / 2


class Tempered:
    """One such density, with tuned kernels. Tuning has its own seed, so what is cached changes no result.

    Chains start from the modes of `neighbours`, and with `search` also from all over the prior.
    """

    def __init__(
        self, model: CompiledModel, power: float, neighbours: Sequence[Tempered], *, search: bool
    ) -> None:
        self.model, self.power, self._exponent = model, power, np.array(float(power))
        rng = np.random.default_rng(0)
        tuned = [
            tune(
                self.density, kernel.frame, self._state(start), COLD_WINDOWS if search else WARM_WINDOWS, rng
            )
            for neighbour in neighbours
            for kernel, start in zip(neighbour.kernels, neighbour.homes, strict=True)
        ]
        for state in self._starts(rng) if search else ():
            scales = (1 + np.abs(state.values[GRADIENT])) ** -0.5
            tuned.append(
                tune(self.density, Frame.diagonal(state.point, scales / 10), state, COLD_WINDOWS, rng)
            )
        self.pilot = self.run(self._keep_modes(tuned, rng), PILOT, rng)
        self.starts = self.pilot.points[:, -1]

    @property
    def frame(self) -> Frame:
        """The frame of the mode that holds the most mass."""
        return self.kernels[0].frame

    def density(self, point: Array) -> Array:
        return self.model.evaluate(point, self._exponent)

    def _state(self, point: Array) -> State:
        return State(point, self.density(point))

    def _starts(self, rng: np.random.Generator) -> list[State]:
        """Give the highest distinct summits, and two plain starts, since a funnel's summit is no guide."""
        initial = self.model.initial
        places = [initial, *(initial + rng.uniform(-2, 2, (7, len(initial)))), *self.model.prior_draws]
        starts = [state for state in map(self._state, places) if np.isfinite(state.values).all()]
        if not starts:
            raise InputError("The model's gradient is not finite at its initial point, or anywhere near it.")
        summits: list[State] = []
        climbed = [climb(self.density, state.point) for state in starts]
        for state in sorted(climbed, key=lambda state: -state.values[HEIGHT]):
            if all(np.abs(state.point - other.point).max() > 0.5 for other in summits):
                summits.append(state)
        return summits[:6] + starts[:2]

    def _keep_modes(self, tuned: list[tuple[Kernel, list[State]]], rng: np.random.Generator) -> Array:
        """Tune one kernel for each mode that holds mass, and give starts from the chains that found any."""
        masses = np.array(
            [
                kernel.frame.log_volume + np.mean([s.values[HEIGHT] for s in states])
                for kernel, states in tuned
            ]
        )
        least = np.nanmax(masses) - NEGLIGIBLE_LOG_MASS - math.sqrt(len(self.model.initial))
        kept = [tuned[index] for index in np.argsort(-masses) if masses[index] >= least]
        self.kernels: list[Kernel] = []
        self.homes: list[Array] = []
        for rough, states in kept:
            if not any(_same_mode(rough.frame, kernel.frame) for kernel in self.kernels):
                final, visited = tune(self.density, rough.frame, states[-1], FINAL_WINDOWS, rng)
                if not any(_same_mode(final.frame, kernel.frame) for kernel in self.kernels):
                    self.kernels.append(final)
                    self.homes.append(visited[-1].point)
        return np.array([kept[chain % len(kept)][1][-1].point for chain in range(CHAINS)])

    def _nearest(self, point: Array) -> Kernel:
        def distance(kernel: Kernel) -> float:
            return np.square(kernel.frame.standard(point)).sum() / 2 + kernel.frame.log_volume

        return min(self.kernels, key=distance)

    def _move_among_modes(self, state: State, pace: float, rng: np.random.Generator) -> tuple[State, bool]:
        """Move with the nearest mode's kernel, then try the same place in another mode's frame.

        A choice of kernel that depends on the state is reversible only if the move back would choose alike.
        """
        if rng.random() < UNCONFINED:
            return self.kernels[rng.integers(len(self.kernels))].move(self.density, state, pace, rng)[
                0
            ], False
        own = self._nearest(state.point)
        moved, diverged = own.move(self.density, state, pace, rng)
        state = moved if self._nearest(moved.point) is own else state
        other = self.kernels[rng.integers(len(self.kernels))]
        if other is not own:
            image = self._state(other.frame.points(own.frame.standard(state.point)))
            gain = image.values[HEIGHT] - state.values[HEIGHT] + other.frame.log_volume - own.frame.log_volume
            if gain > -rng.exponential() and self._nearest(image.point) is other:
                state = image
        return state, diverged

    def run(self, starts: Array, length: int, rng: np.random.Generator, pace: float = 1) -> Draws:
        """Run a chain from each start, with steps of `pace` times their tuned size."""
        shape = len(starts), length
        draws = Draws(np.empty((*shape, starts.shape[1])), np.empty((*shape, 2)), np.empty(shape))
        for chain, start in enumerate(starts):
            state = self._state(start.copy())
            for index in range(length):
                if len(self.kernels) > 1:
                    state, diverged = self._move_among_modes(state, pace, rng)
                else:
                    state, diverged = self.kernels[0].move(self.density, state, pace, rng)
                draws.points[chain, index], draws.values[chain, index] = state.point, state.values[:2]
                draws.diverged[chain, index] = diverged
        return draws
