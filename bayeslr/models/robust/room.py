"""Scratch space for one chain's sweeps."""

from typing import NamedTuple

from bayeslr.models.robust.population import LABELS
from bayeslr.models.robust.summaries import MEAN
from bayeslr.numerics import lanes
from bayeslr.numerics.lanes import WIDTH
from bayeslr.types import Array

SPARES = 6
# While a block of sources is updated, these vectors hold the mean of each one's rows and its class's ratios.
# The first matrix holds the scatter of its rows.
ROW_MEAN, RATIOS, SPARE = range(3)


class Room(NamedTuple):
    """Arrays of lanes. Each part of a sweep has its own use for the matrices and vectors."""

    matrices: Array
    vectors: Array
    summary: Array
    by_class: Array
    labels: Array
    scores: Array
    kinds: Array
    rows: Array

    @classmethod
    def of(cls, size: int, longest: int) -> Room:
        shapes = (
            (SPARES, size, size),
            (SPARES, size),
            (MEAN + size,),
            (WIDTH, MEAN + size),
            (LABELS,),
            (max(WIDTH, size + 2),),
            (longest,),
            (longest, size),
        )
        return cls(*(lanes.zeros(*shape) for shape in shapes))
