"""One chain's parameters, with a class in each lane. A stack of them has the same fields."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayeslr.models.robust.population import CLASS, DETERMINANT, FAULT, LABELS, SPARING, Packed, Population
from bayeslr.models.robust.settings import Settings
from bayeslr.numerics import lanes
from bayeslr.types import Array

# The entries of `shared`. The likeness has one for W and one for B, and the centre one for each feature.
UNEVENNESS, TAIL_WIDTH, WILD_RATE, LIKENESS, CENTRE = 0, 1, 2, 3, 5


class State(NamedTuple):
    """All in working axes.

    Attributes
    ----------
    classes, logs
        As in `Packed`.
    from_axes
        The inverse of each class's axes, and then its mean.
    shared
        What belongs to no one class. The centre is the mean of the distribution of class means.
    source
        The labels of the control's source, and then its mean.
    """

    classes: Array
    logs: Array
    from_axes: Array
    shared: Array
    source: Array

    @classmethod
    def of(cls, population: Population, likeness: Array, centre: Array) -> State:
        draws, count, size = population.means.shape
        from_axes = lanes.zeros(draws, size + 1, size)
        from_axes[:, :size, :, :count] = np.moveaxis(np.linalg.inv(population.axes), 1, -1)
        from_axes[:, size, :, :count] = population.means.mT
        widths = population.unevenness, population.tail_width, population.wild_rate
        shared = np.column_stack([*widths, likeness, centre])
        return cls(*population.packed(), from_axes, shared, np.zeros((draws, LABELS + size)))

    @classmethod
    def stacked(cls, states: Sequence[State]) -> State:
        return cls(*map(np.stack, zip(*states, strict=True)))

    def blank(self, draws: int) -> State:
        """Make room for a stack of states like this one."""
        classes, logs, from_axes = (lanes.zeros(draws, *part.shape[:-1]) for part in self[:3])
        return State(classes, logs, from_axes, *(np.zeros((draws, len(part))) for part in self[3:]))

    def copied(self) -> State:
        classes, logs, from_axes = map(lanes.aligned, self[:3])
        return State(classes, logs, from_axes, self.shared.copy(), self.source.copy())

    @property
    def packed(self) -> Packed:
        return Packed(self.classes, self.logs)

    def population(self, count: int) -> Population:
        """Unpack a stack's first `count` classes."""
        classes, logs = np.moveaxis(self.classes[..., :count], -1, 1), self.logs[..., :count]
        return Population(
            np.exp(logs[:, CLASS]),
            self.from_axes[:, -1, :, :count].mT,
            classes[:, :, :-2],
            classes[:, :, -1],
            logs[:, DETERMINANT],
            self.shared[:, UNEVENNESS],
            self.shared[:, TAIL_WIDTH],
            self.shared[:, WILD_RATE],
            logs[:, FAULT, 0],
            logs[:, SPARING, 0],
        )

    def roots(self, count: int) -> Array:
        """Give for each draw of a stack, and each class, a matrix whose product with its transpose is W."""
        return np.ascontiguousarray(np.moveaxis(self.from_axes[:, :-1, :, :count], -1, 1))


def initial_state(settings: Settings, source_means: Array, rng: np.random.Generator) -> State:
    """Start with the classes on different sources, chosen at random."""
    count, size = lanes.WIDTH, settings.size
    picks = rng.choice(len(source_means), count, replace=count > len(source_means))
    shares = np.where(np.arange(count) < settings.classes, 1 / settings.classes, 1e-300)
    axes, ratios = np.tile(np.eye(size), (count, 1, 1)), np.tile(settings.ratios / 2, (count, 1))
    parts = shares, source_means[picks], axes, ratios, np.zeros(count), 0.45, 0.45, 0.003, 0.05, 5.0
    population = Population(*(np.array([part]) for part in parts))
    return State(*(part[0] for part in State.of(population, np.full((1, 2), 10.0), np.zeros((1, size)))))
