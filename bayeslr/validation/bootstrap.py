"""A Bayesian bootstrap over sources, at a cost that hardly grows with the number of pairs.

A same-source pair takes its source's weight, and a different-source pair the product of its two. Scores are
binned by rank, singly in the tails. A bin's weight is its count times the mean weights of its first and of
its second sources: exact for one pair, and right to first order for many.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bayeslr.types import Array, Indices
from bayeslr.validation.pairs import Pairs
from bayeslr.validation.scores import Sample, Scores

# More sources than this are resampled in random groups, which are as independent as the sources are.
_MOST_GROUPS = 1000
_KEEP = 128
# A different-source score below this, and below every same-source one, moves no metric.
_HARMLESS = -8
_PAIRS_AT_ONCE = 2**18
_REPLICATES_AT_ONCE = 250

Metrics = Callable[[Scores], dict[str, Array]]


def bootstrap(pairs: Pairs, metrics: Metrics, replicates: int, rng: np.random.Generator) -> dict[str, Array]:
    """Give each metric's departures from its estimate, one for each replicate."""
    groups = min(pairs.n_sources, _MOST_GROUPS)
    cuts = _cuts(pairs.scores)
    tallies = _tallies(pairs, cuts, rng.permutation(pairs.n_sources) % groups, groups)
    counts = tallies[0].sum(axis=-1)
    filled = counts > 0
    same = tallies[0, 1, filled[1]].astype(float)
    first, second = tallies[:, 0, filled[0]].astype(float)
    if pairs.first is not pairs.second:
        second /= counts[0, filled[0], None]

    def weighted(weights: Array) -> dict[str, Array]:
        different = weights @ first.T
        if pairs.first is not pairs.second:
            different *= weights @ second.T
        return metrics(Scores(Sample(cuts[filled[1]], weights @ same.T), Sample(cuts[filled[0]], different)))

    centre = weighted(np.ones((1, groups)))
    sizes = np.diff(np.arange(0, replicates, _REPLICATES_AT_ONCE), append=replicates)
    batches = [weighted(rng.standard_exponential((size, groups))) for size in sizes]
    # An infinite metric is so under all weights.
    return {
        name: np.concatenate([batch[name] for batch in batches]) - value
        if np.isfinite(value)
        else np.zeros(replicates)
        for name, value in centre.items()
    }


def _cuts(scores: Scores) -> Array:
    """Give each bin's lowest score. LRs of exactly 1 get a bin of their own, as they never mislead."""
    few = scores.thinned(_KEEP)
    cuts = np.concatenate([few.same.values, few.different.values, [0, np.finfo(float).tiny]])
    return np.unique(np.append(cuts[cuts >= min(scores.same.values[0], _HARMLESS)], -np.inf))


def _tallies(pairs: Pairs, cuts: Array, group_of: Indices, groups: int) -> NDArray[np.int32]:
    """Count pairs by which of their two sources is meant, class, bin, and that source's group."""
    tallies = np.zeros((2, 2 * len(cuts) * groups), np.int32)
    for start in range(0, len(pairs.same), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        rows = (cuts.searchsorted(pairs.log10_lr[part], "right") - 1 + len(cuts) * pairs.same[part]) * groups
        for tally, sources in zip(tallies, (pairs.first, pairs.second), strict=True):
            np.add.at(tally, rows + group_of[sources[part]], np.int32(1))
    return tallies.reshape(2, 2, len(cuts), groups)
