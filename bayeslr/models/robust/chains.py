"""Markov chains on the background, to which a case's items can be added."""

from __future__ import annotations

from copy import copy, deepcopy
from typing import NamedTuple

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.models.robust.blocks import Blocks, Marks
from bayeslr.models.robust.case import CASE_SOURCES, Case
from bayeslr.models.robust.readings import Readings, as_items, outlying_first
from bayeslr.models.robust.room import Room
from bayeslr.models.robust.settings import Settings
from bayeslr.models.robust.state import State, initial_state
from bayeslr.models.robust.sweep import sweep
from bayeslr.models.robust.tally import Tally
from bayeslr.numerics import lanes
from bayeslr.types import Array, Proposition


class Background:
    """What every chain shares."""

    def __init__(self, data: Measurements, settings: Settings) -> None:
        self.settings, self.source_means = settings, settings.working(data.means)
        # Sources of like length share a block, so that little of it is padding.
        rows, starts = outlying_first(data, settings)
        order = np.argsort(data.counts.repeat(data.counts), kind="stable")
        self.blocks = Blocks.of(rows[order], np.r_[0, np.sort(data.counts).cumsum()], settings)
        self.longest = int(np.diff(starts).max())
        # The kernel takes a case even when it ignores it.
        self.no_case = Case.of(
            as_items([rows[:1]], [Readings.plain(np.zeros((1, 1), bool))], settings), settings
        )

    @property
    def sweep_cost(self) -> float:
        """A measure of the work in one sweep of one chain, roughly in microseconds."""
        size, blocks = self.settings.size, len(self.blocks.starts) - 1
        by_block = 1.8 + size * (size + 10) * (self.settings.classes + 10) / 800
        return 15 + size**3 / 25 + size**2 * (0.15 + len(self.blocks.rows) / 500) + blocks * by_block


class Visits(NamedTuple):
    """The log densities of `CASE_SOURCES` at each sweep, and the states that were asked for."""

    log_densities: Array
    states: State


class Chain:
    """A Gibbs sampler."""

    def __init__(self, background: Background, rng: np.random.Generator) -> None:
        settings = background.settings
        self.background, self._turn = background, 0
        self.state = initial_state(settings, background.source_means, rng)
        self._marks = Marks.plain(background.blocks)
        self._precisions = lanes.spread(np.array([np.eye(settings.size), np.diag(2 / settings.ratios)]))

    def branch(self) -> Chain:
        """Give a chain that goes on from here without changing this one."""
        other = copy(self)
        other.state, other._precisions = self.state.copied(), lanes.aligned(self._precisions)
        other._marks = deepcopy(self._marks)
        return other

    def _sweep(
        self, sweeps: int, case: Case, joined: bool, values: Array, keep: int, rng: np.random.Generator
    ) -> State:
        background, settings, kept = self.background, self.background.settings, self.state.blank(keep)
        room = Room.of(settings.size, max(background.longest, len(case.blocks.rows)))
        turns = self._turn, self._turn + sweeps
        own = self.state, self._precisions, self._marks, background.blocks, settings.hyperprior, turns
        sweep(*own, case, joined, values, kept, Tally.empty(settings.size), room, rng)
        self._turn += sweeps
        return kept

    def advance(self, sweeps: int, rng: np.random.Generator, keep: int = 0) -> State:
        """Sweep on the background alone, and give `keep` states."""
        return self._sweep(sweeps, self.background.no_case, False, np.empty((0, 3)), keep, rng)

    def visit(
        self, case: Case, proposition: Proposition, sweeps: int, rng: np.random.Generator, keep: int = 0
    ) -> Visits:
        """Sweep on the background and two items."""
        values = np.empty((sweeps, len(CASE_SOURCES)))
        return Visits(values, self._sweep(sweeps, case.fresh(), proposition == "M1", values, keep, rng))
