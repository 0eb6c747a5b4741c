"""Glass-like data from a known two-level normal population."""

from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeslr.data import limits
from bayeslr.errors import InputError
from bayeslr.types import Array, Seed


class Population(NamedTuple):
    """The mean and the between- and within-source covariances of a two-level normal population."""

    features: tuple[str, ...]
    mean: Array
    between: Array
    within: Array


class SyntheticCase(NamedTuple):
    """A background, with its sources in the column `source`, and two items."""

    background: pd.DataFrame
    control: pd.DataFrame
    recovered: pd.DataFrame


def _constant(values: Array) -> Array:
    values.flags.writeable = False
    return values


def _covariance(sds: list[float], correlations: list[list[float]]) -> Array:
    return _constant(np.outer(sds, sds) * correlations)


# Invented values, of the size that log ratios of calcium to other elements have in float glass.
GLASS = Population(
    features=("logCaK", "logCaSi", "logCaFe"),
    mean=_constant(np.array([4.2, -0.75, 4.6])),
    between=_covariance([0.25, 0.06, 0.2], [[1, 0.3, 0.4], [0.3, 1, 0.2], [0.4, 0.2, 1]]),
    within=_covariance([0.04, 0.015, 0.035], [[1, 0.2, 0.1], [0.2, 1, 0.25], [0.1, 0.25, 1]]),
)


def synthetic_glass(
    *,
    sources: int = 60,
    replicates: int = 5,
    control: int = 5,
    recovered: int = 3,
    same_source: bool = True,
    rng: Seed = 0,
) -> SyntheticCase:
    """Generate a case from the population `GLASS`. It is for trying things out, not for casework.

    Parameters
    ----------
    sources, replicates : int
        The background's sources, and the rows of each.
    control, recovered : int
        The rows of each item.
    same_source : bool
        Whether the items share their source. With one seed, only the recovered item depends on this.
    rng : int or Generator, optional
        The default gives the same data every time.

    Examples
    --------
    >>> background, control, recovered = synthetic_glass(sources=20)
    >>> background.shape, list(control.columns)
    ((100, 4), ['logCaK', 'logCaSi', 'logCaFe'])
    """
    sizes = {"sources": sources, "replicates": replicates, "control": control, "recovered": recovered}
    for name, size in sizes.items():
        if not isinstance(size, Integral) or size < 1:
            raise InputError(f"{name} must be a whole number from 1, not {size!r}.")
    limits.check(sources * replicates + control + recovered, limits.MAX_ROWS, "rows")
    generator = np.random.default_rng(rng)

    def draw(centres: Array, covariance: Array, each: int) -> Array:
        rows = np.repeat(np.atleast_2d(centres), each, axis=0)
        return rows + generator.standard_normal(rows.shape) @ np.linalg.cholesky(covariance).T

    def measured(centres: Array, each: int) -> pd.DataFrame:
        return pd.DataFrame(draw(centres, GLASS.within, each), columns=list(GLASS.features))

    # The items come first, so that a larger background leaves them as they were.
    own = draw(GLASS.mean, GLASS.between, 1)
    control_rows = measured(own, control)
    other = draw(GLASS.mean, GLASS.between, 1)
    recovered_rows = measured(own if same_source else other, recovered)
    background = measured(draw(GLASS.mean, GLASS.between, sources), replicates)
    background.insert(0, "source", np.repeat([f"pane{number + 1}" for number in range(sources)], replicates))
    return SyntheticCase(background, control_rows, recovered_rows)
