"""Which rows of an item could be wild, and which cells could have slipped."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from bayeslr.data.measurements import Measurements
from bayeslr.models.robust.density import Workspace, log_densities, log_reading_shares
from bayeslr.models.robust.population import Mask, Packed
from bayeslr.models.robust.settings import Settings
from bayeslr.models.robust.summaries import Items, starts_of
from bayeslr.numerics.memo import Memo
from bayeslr.types import Array, Indices

# Every subset of this many of the most outlying rows is tried, and any one of a longer list.
FREE_ROWS, SINGLE_ROWS = 5, 24
# Slips are tried with this many choices of wild rows: in all the other rows, and in this many subsets.
CHOICES_WITH_SLIPS, SLIPS_TRIED = 8, 16
# A slip in all of an item's rows may be what makes it match another, so it is kept this much deeper.
WHOLE_SLIP_DEPTH = 12.0


class Readings(NamedTuple):
    """Readings of one item: which rows are not wild, which of those have slipped, and in what feature."""

    clean: Mask
    slipped: Mask
    features: Indices
    log_shares: Array

    @classmethod
    def plain(cls, clean: Mask) -> Readings:
        return cls(clean, np.zeros_like(clean), np.zeros(len(clean), np.intp), np.zeros(len(clean)))

    def take(self, places: Indices | slice) -> Readings:
        return Readings(
            self.clean[places], self.slipped[places], self.features[places], self.log_shares[places]
        )


def outlying_first(data: Measurements, settings: Settings) -> Array:
    """Give the rows in working axes, source by source, with those farthest from their source's mean first."""
    distances = ((data.residuals @ settings.matrix.T) ** 2).sum(axis=1)
    rows = settings.working(data.values)
    # Rounding and the second key make the order of equally distant rows independent of the file's.
    order = np.lexsort((rows[:, -1], -np.log1p(distances).round(6), data.codes))
    return rows[order]


def item_rows(data: Measurements, settings: Settings) -> list[Array]:
    return np.split(outlying_first(data, settings), data.counts.cumsum()[:-1])


@cache
def _subsets(count: int) -> Mask:
    """List which rows to keep, of some that come most outlying first. The first keeps all, the last none."""
    free = min(count, FREE_ROWS)
    subsets = np.ones((2**free, count), bool)
    subsets[:, :free] = list(product([True, False], repeat=free))
    singles = np.arange(free, min(count, SINGLE_ROWS))[:, None] != np.arange(count)
    lengths = np.unique(np.geomspace(free, count, SINGLE_ROWS).round())[1:]
    return np.vstack([subsets[:-1], singles, subsets[-1:], lengths[:, None] <= np.arange(count)])


def _from_median(values: Array) -> Array:
    return values - np.sort(values, axis=0)[len(values) // 2]


def _ranks(distances: Array) -> Indices:
    return np.argsort(np.argsort(-distances, axis=0, kind="stable"), axis=0)


def _with_wild_rows(rows: Array) -> Readings:
    return Readings.plain(_subsets(len(rows))[:, _ranks((_from_median(rows) ** 2).sum(axis=1))])


def _slips_among(rows: Array, clean: Mask, settings: Settings) -> Readings:
    """List slips in all the clean rows, and those in only some that are likeliest under the pooled W."""
    along, count = _from_median(rows[clean] @ settings.directions.T), int(clean.sum())
    spared = _subsets(count)[1:, _ranks(np.abs(along))]
    counts = spared.sum(axis=1)
    scatters = (spared * along**2).sum(axis=1) - (spared * along).sum(axis=1) ** 2 / np.maximum(counts, 1)
    scores = ((along**2).sum(axis=0) - along.sum(axis=0) ** 2 / count - scatters) / 2
    scores += np.where(spared, 0, settings.log_slip(rows[clean])).sum(axis=1)
    scores += betaln(count - counts + 1, counts + 1)
    tried = np.zeros(scores.shape, bool)
    tried.flat[np.argsort(-scores[:-1], axis=None, kind="stable")[:SLIPS_TRIED]] = tried[-1] = True
    patterns, features = np.nonzero(tried & np.isfinite(scores))
    slipped = np.zeros((len(patterns), len(rows)), bool)
    slipped[:, clean] = ~spared[patterns, :, features]
    return Readings(np.tile(clean, (len(patterns), 1)), slipped, features, np.zeros(len(patterns)))


def _with_slips(rows: Array, plain: Readings, settings: Settings) -> Readings:
    # A row that looks wild may only have slipped, so the likeliest reading is tried with it restored too.
    restored = plain.clean[0] | np.eye(min(len(rows), SINGLE_ROWS), len(rows), dtype=bool)
    choices = [*plain.clean[:-1][:CHOICES_WITH_SLIPS], *restored, np.ones(len(rows), bool)]
    slipped = (
        _slips_among(rows, clean, settings) for clean in {row.tobytes(): row for row in choices}.values()
    )
    parts = plain.take(slice(-1)), *slipped, plain.take(slice(-1, None))
    return Readings(*map(np.concatenate, zip(*parts, strict=True)))


def as_items(rows: Sequence[Array], readings: Sequence[Readings], settings: Settings) -> Items:
    log_outliers, places = [], []
    for item, (clean, slipped, features, _) in zip(rows, readings, strict=True):
        log_outliers.append(~clean @ settings.log_wild(item))
        if slipped.any():
            log_outliers[-1] += np.where(slipped, settings.log_slip(item).T[features], 0).sum(axis=1)
        places.append(np.nonzero(np.hstack([clean & ~slipped, slipped]))[1] % len(item))
    return Items(
        np.vstack(rows),
        starts_of([len(item) for item in rows]),
        np.concatenate(log_outliers),
        starts_of([len(each.clean) for each in readings]),
        np.concatenate(places),
        starts_of(np.concatenate([each.clean.sum(axis=1) for each in readings])),
        np.vstack([np.column_stack([each.slipped.sum(axis=1), each.features]) for each in readings]),
        np.concatenate([*(each.log_shares for each in readings), [0]]),
        settings.directions,
    )


def plain_items(rows: Sequence[Array], settings: Settings) -> Items:
    """Prepare items whose rows are all clean, or else all wild."""
    readings = [Readings.plain(np.repeat([[True], [False]], len(item), axis=1)) for item in rows]
    return as_items(rows, readings, settings)


def _plausible(
    rows: Sequence[Array],
    readings: Sequence[Readings],
    settings: Settings,
    draws: Packed,
    depths: tuple[float, float],
) -> list[Readings]:
    """Keep the readings whose mean share is within the first depth, or the second if all rows slip."""
    items, result = as_items(rows, readings, settings), []
    by_draw = log_reading_shares(*draws, items, Workspace.of(items), max(depths))
    weighed = np.log(np.exp(by_draw).mean(axis=0) + 1e-300)
    for each, shares in zip(readings, np.split(weighed, items.reading_starts[1:-1]), strict=True):
        order = np.argsort(-shares[:-1].round(6), kind="stable")
        kept = shares > -np.where((each.slipped == each.clean).all(axis=1), depths[1], depths[0])
        # The reading with no outliers stays, since the other item may show that there are none.
        kept |= each.clean.all(axis=1) & ~each.slipped.any(axis=1)
        places = np.concatenate([order[:1], order[1:][kept[order[1:]]], [-1]])
        result.append(each._replace(log_shares=shares - shares[order[0]]).take(places))
    return result


def read_items(
    data: Sequence[Measurements],
    settings: Settings,
    draws: Packed,
    depth: float,
    known: Memo[Readings] | None = None,
) -> Items:
    """Prepare every source of some data sets as an item, judging its readings by some draws.

    Calls with the same draws and depth may share `known`, so that no item is judged twice.
    """
    rows = [item for part in data for item in item_rows(part, settings)]

    def judge(places: list[int]) -> list[Readings]:
        batch = [rows[place] for place in places]
        plain = _plausible(batch, list(map(_with_wild_rows, batch)), settings, draws, (depth, depth))
        slipped = [_with_slips(item, each, settings) for item, each in zip(batch, plain, strict=True)]
        return _plausible(batch, slipped, settings, draws, (depth, depth + WHOLE_SLIP_DEPTH))

    return as_items(rows, (known or Memo()).get(rows, judge), settings)


def alone(items: Indices) -> Indices:
    """List items as sources of their own."""
    return np.column_stack([items, np.full_like(items, -1)])


def densities(draws: Packed, items: Items, sources: Indices, depth: float) -> Array:
    """Call `density.log_densities`, and give an array of shape (draws, sources)."""
    return log_densities(*draws, items, Workspace.of(items), np.ascontiguousarray(sources), depth)


def pair_densities(draws: Packed, items: Items, pairs: Indices, depth: float) -> Array:
    """Give the pairs' log densities as one source and as two, with the shape (2, draws, pairs)."""
    used = np.unique(pairs)
    values = densities(draws, items, np.vstack([alone(used), pairs]), depth)
    places = used.searchsorted(pairs)
    return np.stack([values[:, len(used) :], values[:, places[:, 0]] + values[:, places[:, 1]]])
