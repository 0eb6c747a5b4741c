"""Which rows of an item could be wild: the readings that its density sums over."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.models.robust.density import Items, log_densities, weigh_readings
from bayeslr.models.robust.population import Mask, Packed
from bayeslr.models.robust.settings import Settings
from bayeslr.models.robust.sources import workspace
from bayeslr.types import Array, Indices

# Every subset of this many of the most outlying rows is tried, and any one of a longer list.
FREE_ROWS, SINGLE_ROWS = 5, 24


def _starts(lengths: Sequence[int] | Indices) -> Indices:
    return np.r_[0, np.cumsum(lengths)].astype(np.intp)


def outlying_first(data: Measurements, settings: Settings) -> tuple[Array, Indices]:
    """Give the rows in working axes, source by source, with those farthest from their source's mean first."""
    distances = ((data.residuals @ settings.matrix.T) ** 2).sum(axis=1)
    rows = settings.working(data.values)
    # Rounding and the second key make the order of equally distant rows independent of the file's.
    order = np.lexsort((rows[:, -1], -np.log1p(distances).round(6), data.codes))
    return rows[order], _starts(data.counts)


def _candidates(rows: Array) -> Mask:
    """List an item's possible readings as masks of clean rows. The last has none."""
    count = len(rows)
    ranks = np.argsort(np.argsort(-((rows - np.median(rows, axis=0)) ** 2).sum(axis=1), kind="stable"))
    free = min(count, FREE_ROWS)
    subsets = np.ones((2**free, count), bool)
    subsets[:, :free] = list(product([True, False], repeat=free))
    singles = np.arange(free, min(count, SINGLE_ROWS))[:, None] != np.arange(count)
    lengths = np.unique(np.geomspace(free, count, SINGLE_ROWS).round())[1:]
    return np.vstack([subsets[:-1], singles, subsets[-1:], lengths[:, None] <= np.arange(count)])[:, ranks]


def _as_items(rows: Sequence[Array], masks: Sequence[Mask], settings: Settings) -> Items:
    return Items(
        np.vstack(rows),
        _starts([len(item) for item in rows]),
        np.concatenate([~mask @ settings.log_wild(item) for item, mask in zip(rows, masks, strict=True)]),
        _starts([len(mask) for mask in masks]),
        np.concatenate([np.nonzero(mask)[1] for mask in masks]),
        _starts(np.concatenate([mask.sum(axis=1) for mask in masks])),
    )


def alone(items: Indices) -> Indices:
    """List items as sources of their own."""
    return np.column_stack([items, np.full_like(items, -1)])


def densities(draws: Packed, items: Items, sources: Indices, depth: float) -> Array:
    """Call `density.log_densities`, and give an array of shape (draws, sources)."""
    room = workspace(items.row_starts, len(items.log_wild), items.rows.shape[1])
    return log_densities(*draws, items, np.ascontiguousarray(sources), depth, *room)


def _plausible(rows: Array, settings: Settings, draws: Packed, depth: float) -> Mask:
    """Keep the readings that come within `depth` of the best at any draw, likeliest first."""
    masks = _candidates(rows)
    items = _as_items([rows], [masks], settings)
    values = weigh_readings(*draws, items, depth, *workspace(items.row_starts, len(masks), settings.size))
    shares = (values - values.max(axis=1, keepdims=True))[:, :-1].max(axis=0)
    order = np.argsort(-shares, kind="stable")
    return masks[np.r_[order[shares[order] > -depth], -1]]


def read_items(data: Sequence[Measurements], settings: Settings, draws: Packed, depth: float) -> Items:
    """Prepare every source of some data sets as an item, judging its readings by some draws."""
    rows = []
    for part in data:
        ordered, starts = outlying_first(part, settings)
        rows += np.split(ordered, starts[1:-1])
    return _as_items(rows, [_plausible(item, settings, draws, depth) for item in rows], settings)
