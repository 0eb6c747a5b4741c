"""Empirical lower and upper bounds on the LR (Vergeer et al. 2016, Science & Justice 56, 482-491)."""

import numpy as np

from bayeslr.types import Array
from bayeslr.validation.scores import Scores

_STEPS_PER_DECADE = 100


def log10_gain(scores: Scores, thresholds: Array) -> Array:
    """Say how much less it costs to decide by these LRs than by LR = 1, at each log10 threshold.

    One misleading score is added to each class, as the next pair might give.
    """
    n_same, n_different = scores.same.total, scores.different.total
    misses = (n_same * scores.same.below(thresholds, "right") + 1) / (n_same + 1)
    false_alarms = (n_different * (1 - scores.different.below(thresholds, "right")) + 1) / (n_different + 1)
    return np.minimum(thresholds, 0) - np.log10(misses + 10**thresholds * false_alarms)


def elub(scores: Scores) -> tuple[float, float]:
    """Give the log10 LRs beyond which these scores cannot show that they beat saying nothing.

    Examples
    --------
    >>> elub(Scores.of([-9] * 999 + [9] * 99, [0] * 999 + [1] * 99))
    (-1.99, 2.99)
    """
    ends = [sample.values[end] for sample in (scores.same, scores.different) for end in (0, -1)]
    lowest = np.clip(min(ends), -np.log10(scores.same.total + 1), 0)
    highest = np.clip(max(ends), 0, np.log10(scores.different.total + 1))

    def last_gain(end: float) -> float:
        thresholds = np.copysign(np.arange(np.ceil(abs(end) * _STEPS_PER_DECADE) + 1), end)
        thresholds /= _STEPS_PER_DECADE
        gaining = np.logical_and.accumulate(log10_gain(scores, thresholds) >= 0)
        return float(thresholds[max(gaining.sum() - 1, 0)]) + 0.0

    return last_gain(lowest), last_gain(highest)
