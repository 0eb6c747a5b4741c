"""How heavy the tail of importance weights is. ArviZ gives NaN for the heaviest, and for tied ones."""

import math

import numpy as np

from bayeslr.types import Array

CANDIDATES = 40


def pareto_k(log_weights: Array) -> float:
    """Fit a generalised Pareto shape to the largest weights (Zhang and Stephens, 2009).

    From 0.5 the weights' variance is infinite, and from 1 so is their mean.
    """
    count = math.ceil(min(log_weights.size / 5, 3 * math.sqrt(log_weights.size)))
    top = np.sort(log_weights, axis=None)[-count - 1 :]
    if top[-1] - top[0] < 1e-9:
        return 0.0
    tail = np.exp(top[1:] - top[-1]) - math.exp(top[0] - top[-1])
    quartile = tail[(len(tail) - 1) // 4]
    if quartile < 1e-200:
        return math.inf if top[-1] - top[0] > 100 else 0.0
    rates = 1 + (1 - np.sqrt(CANDIDATES / (np.arange(CANDIDATES) + 0.5))) / (3 * quartile) * tail[-1]
    shapes = np.log1p(-rates[:, None] * tail / tail[-1]).mean(axis=1)
    profile = len(tail) * (np.log(-rates / shapes) - shapes)
    rate = np.average(rates, weights=np.exp(profile - profile.max()))
    return float(np.log1p(-rate * tail / tail[-1]).mean())
