"""Hamiltonian Monte Carlo near one mode, with trajectory lengths learnt from U-turns during tuning.

PyMC's own sampler spends several times longer on its bookkeeping than on a small model's gradient, and a
Bayes factor to two decimals takes tens of thousands of draws.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from bayeslr.models.pymc.frame import Frame
from bayeslr.types import Array

# The places in what a density returns.
HEIGHT, LOG_RATIO, GRADIENT = 0, 1, slice(2, None)
Density = Callable[[Array], Array]

ACCEPTANCE = 0.85
DIVERGENT = 1000.0
MOST_STEPS = 256


class State(NamedTuple):
    point: Array
    values: Array


@dataclass(frozen=True, eq=False)
class Kernel:
    """A tuned transition. `turns` are times that trajectories took to turn back."""

    frame: Frame
    step: float
    turns: Array

    def move(
        self, density: Density, state: State, pace: float, rng: np.random.Generator
    ) -> tuple[State, bool]:
        """Give the next state, and whether the trajectory diverged."""
        jitter, which, share, threshold = rng.random(4).tolist()
        step = pace * self.step * (0.7 + 0.5 * jitter)
        duration = self.turns[int(which * len(self.turns))] * (0.3 + 0.4 * share)
        path = _trajectory(density, self.frame, step, state, rng)
        for end, gain, _ in islice(path, min(math.ceil(duration / step), MOST_STEPS)):  # noqa: B007
            if not gain > -DIVERGENT:
                return state, True
        return end if gain > math.log1p(-threshold) else state, False


def _trajectory(
    density: Density, frame: Frame, step: float, state: State, rng: np.random.Generator
) -> Iterator[tuple[State, float, Array]]:
    """Leapfrog for ever. Give each state, the log of its acceptance ratio, and its momentum."""
    (point, values), root = state, frame.root
    momentum = rng.standard_normal(len(point))
    start = values[HEIGHT] - momentum.dot(momentum) / 2
    kick = values[GRADIENT] @ root * (step / 2)
    while True:
        momentum = momentum + kick
        point = point + root @ (momentum * step)
        values = density(point)
        kick = values[GRADIENT] @ root * (step / 2)
        momentum += kick
        yield State(point, values), values[HEIGHT] - momentum.dot(momentum) / 2 - start, momentum


def _explore(
    density: Density, frame: Frame, step: float, state: State, most_steps: int, rng: np.random.Generator
) -> tuple[State, float, float]:
    """Run to a U-turn. Give a state from along the way, the mean acceptance, and the time that it took.

    This does not keep the density exactly, so it serves for tuning alone.
    """
    picked, best, accepted, steps = state, rng.gumbel(), 0.0, 0
    for visited, gain, momentum in islice(_trajectory(density, frame, step, state, rng), most_steps):
        steps += 1
        if not gain > -DIVERGENT:
            return picked, 0.0, math.nan
        accepted += math.exp(min(gain, 0))
        if (score := gain + rng.gumbel()) > best:
            picked, best = visited, score
        if momentum @ (frame.inverse @ (visited.point - state.point)) < 0:
            break
    return picked, accepted / steps, steps * step


def tune(
    density: Density, frame: Frame, state: State, windows: tuple[int, ...], rng: np.random.Generator
) -> tuple[Kernel, list[State]]:
    """Refit the frame after each window but the last, and give the kernel and that window's states."""
    states: list[State] = []
    step = 0.5 / len(state.point) ** 0.25
    for length in windows:
        if states:
            points, values = map(np.array, zip(*states, strict=True))
            frame = frame.refitted(points, values[:, GRADIENT])
            step = math.sqrt(step * 0.5 / len(state.point) ** 0.25)
        states, steps, turns = [], [], []
        for index in range(length):
            state, acceptance, turn = _explore(density, frame, step, state, min(2 * length, MOST_STEPS), rng)
            step = min(step * math.exp(2 * (acceptance - ACCEPTANCE) / math.sqrt(1 + index / 4)), 1.5)
            states.append(state)
            steps.append(step)
            turns += [turn] if turn > 0 else []
    return Kernel(frame, float(np.median(steps[len(steps) // 2 :])), np.array(turns or [step])), states
