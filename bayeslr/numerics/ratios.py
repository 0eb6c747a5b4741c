"""Averages over independent chains, and their errors."""

import numpy as np

from bayeslr.types import Array


def jackknife_error(without: Array) -> Array:
    """Give an estimate's error from its values without each group in turn, along the first axis."""
    return np.sqrt((len(without) - 1) * without.var(axis=0))


def ratio_of_means(log_sums: Array) -> tuple[Array, Array]:
    """Give the log of a ratio of two sums over groups of chains, and its error.

    `log_sums` has the axes (numerator and denominator, groups, ratios). The error is the jackknife's.
    Where few groups count that can be small by luck, so the spread of the groups' ratios bounds it below.
    """
    peaks = log_sums.max(axis=1, keepdims=True)
    terms = np.exp(log_sums - peaks)
    sums = terms.sum(axis=1, keepdims=True)
    rest = np.maximum(sums - terms, 1e-15)
    quartiles = np.quantile(log_sums[0] - log_sums[1], [0.25, 0.75], axis=0)
    least = ((quartiles[1] - quartiles[0]) / 1.35) ** 2 * ((terms / sums) ** 2).sum(axis=1).min(axis=0)
    error = np.maximum(jackknife_error(np.log(rest[0] / rest[1])), np.sqrt(least))
    return (peaks[0] - peaks[1] + np.log(sums[0] / sums[1]))[0], error


def weighted_error(terms: Array, weights: Array) -> float:
    """Give the jackknife's relative error of a weighted mean, from its terms and their weights of mean 1."""
    count = len(terms)
    shifts = (terms / terms.mean() - weights) / (count - weights)
    return float(np.sqrt((shifts**2).sum() * (count - 1) / count))
