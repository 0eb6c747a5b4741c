"""Markov chains on the background, to which a case's items can be added."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from copy import copy
from typing import NamedTuple

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.models.robust import scales
from bayeslr.models.robust.density import Items
from bayeslr.models.robust.hierarchy import State, initial_state, next_state
from bayeslr.models.robust.readings import densities, outlying_first
from bayeslr.models.robust.settings import Settings
from bayeslr.models.robust.sources import (
    DEPTH,
    STAGGER,
    Bytes,
    Tally,
    sweep_background,
    sweep_case,
    workspace,
)
from bayeslr.numerics.cores import available_cores
from bayeslr.types import Array, Indices, Proposition

CHAINS = 32
PARTS, ROWS_WORTH_THREADS = 4, 600
# Items 0 and 1 are the control and the recovered item: each alone, and then as one source.
CASE_SOURCES = np.array([[0, -1], [1, -1], [0, 1]])


class Visit(NamedTuple):
    """A draw from each chain, the densities of `CASE_SOURCES`, and the control's source's labels and mean."""

    state: State
    log_densities: Array
    labels: Indices
    source_mean: Array


def common_log_lr(log_densities: Array) -> Array:
    """Give Eq 5 from the log densities of `CASE_SOURCES`."""
    return log_densities[:, 2] - log_densities[:, 0] - log_densities[:, 1]


class Chains:
    """Independent Gibbs samplers that advance together."""

    def __init__(
        self, background: Measurements, settings: Settings, rng: np.random.Generator, count: int = CHAINS
    ) -> None:
        self.settings, self.count, self._turn = settings, count, 0
        self._rows, self._starts = outlying_first(background, settings)
        self._log_wild = settings.log_wild(self._rows)
        self.state = initial_state(settings, settings.working(background.means), count, rng)
        self._labels: Bytes = np.zeros((count, len(background.labels), 4), np.uint8)
        self._labels[..., 2:] = scales.SPREADS.searchsorted(1), scales.REACHES.searchsorted(1)
        self._clean: Bytes = np.ones((count, len(self._rows)), np.uint8)

    @property
    def sweep_cost(self) -> float:
        """A measure of the work in one sweep of every chain, roughly in microseconds."""
        size, sources = self.settings.size, len(self._starts) - 1
        per_chain = (
            0.25 * sources + len(self._rows) * size**2 / 1000 + self.settings.classes * (1 + size**2.5 / 30)
        )
        return 2000 + self.count * per_chain

    def branch(self) -> Chains:
        """Give chains that go on from here without changing these."""
        other = copy(self)
        other._labels, other._clean = self._labels.copy(), self._clean.copy()
        return other

    def _tally_background(self, classes: Array, logs: Array, rng: np.random.Generator) -> Tally:
        tally = Tally.empty(self.count, self.settings.classes, self.settings.size)

        def sweep(part: slice, stream: np.random.Generator) -> None:
            background = (self._rows, self._starts, self._log_wild, self._labels[part], self._clean[part])
            own = Tally(*(array[part] for array in tally))
            room = workspace(self._starts, 1, self.settings.size)
            sweep_background(classes[part], logs[part], *background, self._turn, own, *room, stream)

        # The parts depend on the data alone, so that a seed gives the same result on any number of cores.
        if len(self._rows) < ROWS_WORTH_THREADS:
            sweep(slice(None), rng)
        else:
            size = -(-self.count // PARTS)
            parts = [slice(start, start + size) for start in range(0, self.count, size)]
            with ThreadPoolExecutor(available_cores()) as pool:
                list(pool.map(sweep, parts, rng.spawn(len(parts))))
        return tally

    def _update(self, tally: Tally, more_rows: int, rng: np.random.Generator) -> None:
        rows, fully = len(self._rows) + more_rows, self._turn % STAGGER == 0
        self.state = next_state(self.state, self.settings, tally, rows, fully, rng)
        self._turn += 1

    def advance(self, sweeps: int, rng: np.random.Generator) -> State:
        """Sweep on the background alone."""
        for _ in range(sweeps):
            self._update(self._tally_background(*self.state.population.packed(), rng), 0, rng)
        return self.state

    def visit(self, items: Items, proposition: Proposition, rng: np.random.Generator) -> Visit:
        """Sweep once on the background and two items."""
        state, draws = self.state, self.state.population.packed()
        tally, values = self._tally_background(*draws, rng), densities(draws, items, CASE_SOURCES, DEPTH)
        room = workspace(items.row_starts, len(items.log_wild), self.settings.size)
        for source in (2,) if proposition == "M1" else (1, 0):
            pair, log_density = tuple(CASE_SOURCES[source]), values[:, source].copy()
            labels, means = sweep_case(*draws, items, pair, log_density, tally, *room, rng)
        self._update(tally, len(items.rows), rng)
        at = np.arange(self.count), labels[:, 0]
        source_mean = state.population.means[at] + np.einsum("cij,cj->ci", state.from_axes[at], means[:, 0])
        return Visit(state, values, labels, source_mean)
