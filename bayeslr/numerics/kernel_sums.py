"""Logs of sums of unit Gaussian kernels, at points and at weighted means of pairs of points."""

import numpy as np

from bayeslr.types import Array

_CENTRES_AT_ONCE = 1024
_TERMS_AT_ONCE = 2**20
# Factors lie between exp(-_HALF_RANGE) and exp(_HALF_RANGE), so no product overflows or is subnormal.
_HALF_RANGE = 345.0
# Raising a factor to the floor alters no sum above this by more than rounding.
_TRUSTED_SUM = np.exp(50.0)


def squared_distances(first: Array, second: Array) -> Array:
    """Give the squared distance from each row of `first` to each row of `second`."""
    origin = first.mean(axis=0)
    first, second = first - origin, second - origin
    squares = first @ (-2 * second.T)
    squares += (first**2).sum(axis=1)[:, None]
    squares += (second**2).sum(axis=1)
    return squares


def log_kernel_sums(points: Array, centres: Array) -> Array:
    """Give the log of the sum over centres of `exp(-|point - centre|**2 / 2)`."""
    sums = np.empty(len(points))
    step = max(1, _TERMS_AT_ONCE // len(centres))
    for start in range(0, len(points), step):
        squares = squared_distances(points[start : start + step], centres)
        nearest = squares.min(axis=1)
        terms = np.exp(np.maximum((nearest[:, None] - squares) / 2, -_HALF_RANGE))
        sums[start : start + step] = np.log(terms.sum(axis=1)) - nearest / 2
    return sums


def log_kernel_sums_between(first: Array, second: Array, share: float, centres: Array) -> Array:
    """Give `log_kernel_sums` at `share * x + (1 - share) * y`, for every x in `first` and y in `second`.

    With shares a and b, `|ax + by - c|**2 = a|x - c|**2 + b|y - c|**2 - ab|x - y|**2`. Each kernel is
    then a factor in x times a factor in y, and all the sums are one matrix product.
    """
    chunks = np.array_split(centres, -(-len(centres) // _CENTRES_AT_ONCE))
    nearest_first, nearest_second = _nearest(first, chunks), _nearest(second, chunks)
    sums = np.zeros((len(first), len(second)))
    for chunk in chunks:
        left = _factors(first, chunk, nearest_first, share)
        sums += left @ _factors(second, chunk, nearest_second, 1 - share).T

    logs = np.log(sums)
    logs += share * (1 - share) / 2 * squared_distances(first, second)
    logs -= (share / 2 * nearest_first + _HALF_RANGE)[:, None]
    logs -= (1 - share) / 2 * nearest_second + _HALF_RANGE
    rows, columns = np.nonzero(sums < _TRUSTED_SUM)
    logs[rows, columns] = log_kernel_sums(share * first[rows] + (1 - share) * second[columns], centres)
    return logs


def _nearest(points: Array, chunks: list[Array]) -> Array:
    return np.array([squared_distances(points, chunk).min(axis=1) for chunk in chunks], float).min(axis=0)


def _factors(points: Array, centres: Array, nearest: Array, share: float) -> Array:
    exponents = squared_distances(points, centres)
    exponents -= nearest[:, None]
    exponents *= -share / 2
    exponents += _HALF_RANGE
    return np.exp(exponents.clip(min=-_HALF_RANGE, out=exponents), out=exponents)
