"""Summaries of replicates, each with its Monte Carlo standard error."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from bayeslr.types import Array

Statistic = Callable[[Array], tuple[float, float]]
# For one-sided 95% bounds.
Z = 1.645


def mean(values: Array) -> tuple[float, float]:
    error = values.std(ddof=1) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    return values.mean(), error


def root_mean_square(values: Array) -> tuple[float, float]:
    square, error = mean(values**2)
    return math.sqrt(square), error / (2 * math.sqrt(square)) if square else 0.0


def share(flags: Array) -> tuple[float, float]:
    """The error is that of Jeffreys's estimate, which is not zero when all replicates agree."""
    smoothed = (flags.sum() + 0.5) / (len(flags) + 1)
    return flags.mean(), math.sqrt(smoothed * (1 - smoothed) / len(flags))


def quantile(values: Array, probability: float) -> tuple[float, float]:
    """Values may be infinite. The error comes from the order statistics two errors to either side."""
    spread = math.sqrt(probability * (1 - probability) / len(values))
    places = np.clip(probability + spread * np.array([-2, 0, 2]), 0, 1)
    low, middle, high = np.quantile(values, places, method="inverted_cdf").tolist()
    known = len(values) > 1 and math.isfinite(middle)
    return middle, (high - low) * spread / (places[2] - places[0]) if known else math.nan


median = partial(quantile, probability=0.5)


def wilson_bound(hits: Array, count: int, side: int) -> Array:
    """Give the lower (`side` -1) or upper (+1) one-sided 95% confidence bound of a probability."""
    reach = Z * np.sqrt(hits * (count - hits) / count + Z**2 / 4)
    return (hits + Z**2 / 2 + side * reach) / (count + Z**2)


def tabulate(failed: xr.DataArray, columns: Mapping[str, tuple[Statistic, xr.DataArray]]) -> pd.DataFrame:
    """Give a row for each cell. A statistic uses the finished replicates in which it is defined."""
    counts = failed.sum("replicate")
    table = {"replicates": failed.sizes["replicate"], "failed": counts.values.ravel()}
    for name, (statistic, values) in columns.items():
        cells = values.where(~failed).transpose(*failed.dims).values.reshape(counts.size, -1)
        defined = (cell[~np.isnan(cell)] for cell in cells)
        estimates = np.array([statistic(cell) if len(cell) else (math.nan, math.nan) for cell in defined])
        table[name], table[f"{name}_mcse"] = estimates.T
    index = pd.MultiIndex.from_product(
        [counts[dim].values.tolist() for dim in counts.dims], names=counts.dims
    )
    return pd.DataFrame(table, index).reset_index()


def holding_from(holds: NDArray[np.bool_]) -> int | None:
    """Give the first position from which a condition holds to the end."""
    first = len(holds) - int(np.cumprod(holds[::-1]).sum())
    return first if first < len(holds) else None
