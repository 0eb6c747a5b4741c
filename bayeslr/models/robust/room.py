"""Scratch space for one chain's sweeps."""

from typing import NamedTuple

from bayeslr.models.robust.population import LABELS
from bayeslr.models.robust.summaries import MEAN
from bayeslr.numerics import lanes
from bayeslr.numerics.lanes import WIDTH
from bayeslr.types import Array

SPARES = 6


class Room(NamedTuple):
    """Arrays of lanes. Each part of a sweep has its own use for the matrices and vectors."""

    matrices: Array
    vectors: Array
    summary: Array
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
            (LABELS,),
            (max(WIDTH, size + 2),),
            (longest,),
            (longest, size),
        )
        return cls(*(lanes.zeros(*shape) for shape in shapes))
