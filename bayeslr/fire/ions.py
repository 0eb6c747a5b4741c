"""Nominal masses, and the table columns that hold their intensities."""

import re
from collections.abc import Sequence

import numpy as np

from bayeslr.data.tables import Table
from bayeslr.errors import InputError
from bayeslr.types import Array, Indices

MAX_MZ = 10_000
# Hydrogen's excess mass puts organic ions above their nominal mass, so a bin runs from -0.3 to +0.7.
BIN_OFFSET = 0.3

_MZ_HEADER = re.compile(r"(?:m[/._ ]?z|x)?[ _.=]*(\d{1,4}(?:[.,]\d+)?(?:e\+?0*[0-3])?)", re.IGNORECASE)


def nominal(masses: Array) -> Indices:
    return np.floor(np.clip(masses, -1, MAX_MZ) + BIN_OFFSET).astype(np.intp)


def summed(bins: Indices, values: Array, size: int = 0) -> Array:
    return np.bincount(bins, values, size).astype(float, copy=False)


def mz_columns(table: Table) -> dict[str, float]:
    """Find the columns headed by an m/z, such as 43, m/z 43 or R's X43."""
    matches = ((column, _MZ_HEADER.fullmatch(column)) for column in table.columns)
    return {column: float(match[1].replace(",", ".")) for column, match in matches if match}


def intensities(table: Table, columns: Sequence[str]) -> Array:
    values = table.numbers(columns)
    if values.min() < 0:
        row, position = np.argwhere(values < 0)[0]
        raise InputError(
            f"{table.where(row, columns[position])}: an intensity cannot be negative, but is "
            f"{values[row, position]:g}. Set what a background subtraction left below zero to 0."
        )
    return values


def wide_spectra(table: Table) -> tuple[Indices, Array]:
    """Read a spectrum from each row. Give the nominal masses in order, and the intensities."""
    table.refuse_summary_rows()
    columns = mz_columns(table)
    masses = np.array(list(columns.values()))
    if len(np.unique(masses)) < len(masses):
        repeated = masses[np.argmax((masses == masses[:, None]).sum(axis=0))]
        raise InputError(f"{table.name}: it has two columns for m/z {repeated:g}.")
    order = np.argsort(masses)
    mz, starts = np.unique(nominal(masses[order]), return_index=True)
    return mz, np.add.reduceat(intensities(table, list(columns))[:, order], starts, axis=1)


def spans(mz: Indices) -> str:
    """Write rising whole numbers briefly.

    Examples
    --------
    >>> spans(np.array([30, 31, 32, 40]))
    '30-32, 40'
    """
    runs = np.split(mz, np.flatnonzero(np.diff(mz) > 1) + 1)
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs]
    return ", ".join(texts if len(texts) <= 8 else [*texts[:6], "...", texts[-1]])
