"""The values that a source's three scales can take, and their probabilities.

Each scale is a Student t on the log scale, rounded to a grid. That makes an item's density a finite sum.
"""

import numpy as np
from scipy.special import log_softmax, stdtr

from bayeslr.numerics.lanes import WIDTH
from bayeslr.types import Array

# s multiplies the class's W. The steps are finest where most sources lie.
LOG_SPREADS = np.array([-4, -2.9, -2, -1.35, -0.8, -0.38, 0, 0.38, 0.8, 1.35, 2, 2.7, 3.5, 4.4, 5.4, 6.5])
SPREADS = np.exp(LOG_SPREADS)
# t multiplies the class's B.
REACHES = np.exp([-2.5, -1.8, -1.2, -0.7, -0.33, 0, 0.33, 0.7, 1.2, 1.8, 2.6, 3.5, 4.6, 6, 7.6, 9.5])
# r is the variance of an offset shared by all the rows of an item, in units of s W.
OFFSETS = np.array([0, 0.2, 1.5, 10, 80, 800])
TYPICAL_OFFSET = 0.05
# Twins take each of the first offsets alike, but none much more than this many times as often as items do.
TWIN_OFFSETS, MOST_FAVOUR = 4, 1000.0
# The population's tail is the heavier, so that a far item is a far source before it is a noisy one.
BETWEEN_DF, WITHIN_DF, OFFSET_DF = 3, 5, 18

# The widths of those t distributions, and the rate of wild rows, are uniform on these values a priori.
WIDTHS = np.geomspace(0.08, 1.6, 128)
WILD_RATES = np.geomspace(2e-4, 0.1, 64)

# For kernels, with a lane for each value. The scales' rows are numbered as a source's labels are.
GRIDS = np.array([np.arange(WIDTH), np.resize(OFFSETS, WIDTH), SPREADS, REACHES, 1 / SPREADS, LOG_SPREADS])
PLACES, OFFSET, SPREAD, REACH, SPREAD_RECIPROCALS, SPREAD_LOGS = range(6)
IMPOSSIBLE = -1e300


def _rounded(log_values: Array, widths: Array, df: int) -> Array:
    edges = np.r_[-np.inf, (log_values[1:] + log_values[:-1]) / 2, np.inf]
    return np.log(-np.diff(stdtr(df, -edges / widths[..., None])))


def log_spread_probabilities(unevenness: Array) -> Array:
    return _rounded(LOG_SPREADS, unevenness, WITHIN_DF)


def log_reach_probabilities(tail_width: Array) -> Array:
    return _rounded(np.log(REACHES), tail_width, BETWEEN_DF)


def log_offset_probabilities(unevenness: Array) -> Array:
    """No background can show item offsets, so they are taken to be as uneven as the sources' spreads."""
    return _rounded(np.log(np.maximum(OFFSETS, 0.03) / TYPICAL_OFFSET), 2 * unevenness, OFFSET_DF)


def log_twin_probabilities(log_offsets: Array) -> Array:
    """Give the log probabilities of the offsets of twins, from those of the items of one source."""
    even = np.minimum(-np.log(TWIN_OFFSETS), log_offsets + np.log(MOST_FAVOUR))
    return log_softmax(np.where(np.arange(log_offsets.shape[-1]) < TWIN_OFFSETS, even, log_offsets), axis=-1)


def log_probabilities(unevenness: Array, tail_width: Array) -> Array:
    """Stack the three scales' log probabilities in the order of their labels, with a lane for each value."""
    stacked = np.full((len(unevenness), 3, WIDTH), IMPOSSIBLE)
    stacked[:, 0, : len(OFFSETS)] = log_offset_probabilities(unevenness)
    stacked[:, 1], stacked[:, 2] = log_spread_probabilities(unevenness), log_reach_probabilities(tail_width)
    return stacked
