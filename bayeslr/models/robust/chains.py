"""Markov chains on the background, to which a case's items can be added."""

from copy import copy, deepcopy
from typing import NamedTuple

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.models.robust.blocks import Blocks, Marks
from bayeslr.models.robust.case import CASE_SOURCES, Case
from bayeslr.models.robust.readings import outlying_first, plain_items
from bayeslr.models.robust.room import Room
from bayeslr.models.robust.settings import Settings
from bayeslr.models.robust.state import State, initial_state
from bayeslr.models.robust.summaries import starts_of
from bayeslr.models.robust.sweep import sweep
from bayeslr.models.robust.tally import Tally
from bayeslr.numerics import lanes
from bayeslr.types import Array, Proposition

LONGEST_PERIOD = 4


class Background:
    """What every chain shares."""

    def __init__(self, data: Measurements, settings: Settings) -> None:
        self.settings, self.source_means = settings, settings.working(data.means)
        # Sources of like length share a block, so that little of it is padding.
        rows = outlying_first(data, settings)
        order = np.argsort(data.counts.repeat(data.counts), kind="stable")
        self.blocks = Blocks.of(rows[order], starts_of(np.sort(data.counts)), settings)
        self.longest = int(data.counts.max())
        # The kernel takes a case even when it ignores it.
        self.no_case = Case.of(plain_items([rows[:1]], settings), settings)

    @property
    def source_cost(self) -> float:
        """A measure of the work in updating every source once, roughly in microseconds."""
        size, blocks = self.settings.size, len(self.blocks.starts) - 1
        by_block = 1.8 + size * (size + 10) * (self.settings.classes + 10) / 800
        return blocks * by_block + len(self.blocks.rows) * size**2 / 500

    @property
    def class_cost(self) -> float:
        """The same for updating the classes."""
        return 15 + self.settings.size**3 / 25 + 0.15 * self.settings.size**2

    @property
    def sweep_cost(self) -> float:
        return self.source_cost + self.class_cost

    @property
    def period(self) -> int:
        """The sweeps with a case to each update of the sources, so that those take about half the time."""
        return int(np.clip(self.source_cost / (1.5 * self.class_cost), 1, LONGEST_PERIOD))


class Kept(NamedTuple):
    """Evenly spaced states of a run, and at each the log densities of `CASE_SOURCES` and the twin favour."""

    states: State
    log_densities: Array
    favours: Array

    def without_states(self) -> Kept:
        return self._replace(states=State(*(part[:0].copy() for part in self.states)))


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
        self, sweeps: int, period: int, case: Case | None, joined: bool, keep: int, rng: np.random.Generator
    ) -> tuple[Array, Kept]:
        background, settings = self.background, self.background.settings
        values = np.empty((sweeps if case else 0, len(CASE_SOURCES)))
        case, states, favours = case or background.no_case, self.state.blank(keep), np.ones(keep)
        room = Room.of(settings.size, max(background.longest, len(case.blocks.rows)))
        own = self.state, self._precisions, self._marks, background.blocks, settings.hyperprior
        tallies = Tally.empty(settings.size, len(self._marks.labels)), Tally.empty(settings.size, 1)
        sweep(*own, (self._turn, sweeps, period), case, joined, values, states, favours, tallies, room, rng)
        self._turn += -(-sweeps // period)
        spacing = sweeps // max(keep, 1)
        return values, Kept(states, values[spacing - 1 :: spacing][:keep], favours)

    def advance(self, sweeps: int, rng: np.random.Generator, keep: int = 0, period: int = 1) -> State:
        """Sweep on the background alone, updating its sources once in `period`, and give `keep` states."""
        return self._sweep(sweeps, period, None, False, keep, rng)[1].states

    def visit(
        self, case: Case, proposition: Proposition, sweeps: int, rng: np.random.Generator, keep: int = 0
    ) -> tuple[Array, Kept]:
        """Sweep with two items too. Gives each sweep's log densities of `CASE_SOURCES`, and `keep` draws."""
        return self._sweep(sweeps, self.background.period, case.fresh(), proposition == "M1", keep, rng)
