"""As many independent chains on one background as a job turns out to need."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.models.robust.chains import Background, Chain
from bayeslr.models.robust.population import Packed
from bayeslr.models.robust.settings import Settings
from bayeslr.models.robust.state import State
from bayeslr.models.robust.twins import Twins
from bayeslr.numerics import lanes
from bayeslr.numerics.cores import available_cores

# Every job starts with the first chains. Where the grouping of the sources matters, it takes at least
# `LEAST_CHAINS`. Up to `KEPT_CHAINS` are kept for the next job.
FIRST_CHAINS, LEAST_CHAINS, KEPT_CHAINS = 16, 32, 128
# A chain warms up for about this long, in the units of `Background.sweep_cost`, within these sweeps.
WARM_UP_COST, LEAST_WARM_UP, MOST_WARM_UP = 24_000, 80, 1000
# Many pairs share all the kept chains if their warm-up costs at most this, with draws from this many sweeps.
SHARED_COST, SHARED_SWEEPS = 1e7, 48


def on_all_cores[Task, Result](
    work: Callable[[Task, np.random.Generator], Result], tasks: Iterable[Task], rng: np.random.Generator
) -> list[Result]:
    """Give each task its own stream, so that the number of cores changes no result."""
    listed = list(tasks)
    with ThreadPoolExecutor(available_cores()) as pool:
        return list(pool.map(work, listed, rng.spawn(len(listed))))


class Ensemble:
    """Warmed-up chains, by number. Each depends on its number and the seed alone."""

    def __init__(self, data: Measurements, settings: Settings, rng: np.random.Generator) -> None:
        self._data, self.settings, self.background = data, settings, Background(data, settings)
        self.warm_up = int(np.clip(WARM_UP_COST / self.background.sweep_cost, LEAST_WARM_UP, MOST_WARM_UP))
        self.seed = int(rng.integers(2**63))
        affordable = SHARED_COST / (self.warm_up * self.background.sweep_cost)
        self.shared_chains = KEPT_CHAINS if affordable >= KEPT_CHAINS else LEAST_CHAINS
        self._kept: dict[int, Chain] = {}

    def chain(self, number: int) -> Chain:
        """Give a chain that the caller may move on."""
        if number in self._kept:
            return self._kept[number].branch()
        rng = np.random.default_rng([self.seed, 0, number])
        chain = Chain(self.background, rng)
        chain.advance(self.warm_up, rng)
        if number < KEPT_CHAINS:
            self._kept[number] = chain.branch()
        return chain

    @cached_property
    def sample(self) -> Packed:
        """One draw from each of the first chains."""
        rng = np.random.default_rng(self.seed)
        return State.stacked(
            on_all_cores(lambda number, _: self.chain(number).state, range(FIRST_CHAINS), rng)
        ).packed

    @cached_property
    def twins(self) -> Twins:
        return Twins(self._data, self.settings, self.sample)

    def draws(self, count: int) -> Packed:
        """Give draws given the background, taking the shared chains in turn."""
        each = -(-count // self.shared_chains)
        first = self.sample
        draws = Packed(*(lanes.zeros(each * self.shared_chains, *part.shape[1:-1]) for part in first))

        def fill(number: int, rng: np.random.Generator) -> None:
            states = self.chain(number).advance(max(SHARED_SWEEPS, each), rng, each)
            for whole, part in zip(draws, states.packed, strict=True):
                whole[number :: self.shared_chains] = part

        on_all_cores(fill, range(self.shared_chains), np.random.default_rng([self.seed, 1]))
        return draws
