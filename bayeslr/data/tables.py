"""The one reader of tables: measurements, scores, spectra and libraries."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from bayeslr.data.files import read_file
from bayeslr.data.frames import from_memory
from bayeslr.data.table import Table
from bayeslr.errors import InputError
from bayeslr.types import PathLike

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

__all__ = ["Data", "Table", "read_table"]

type Data = PathLike | pd.DataFrame | xr.DataArray | xr.Dataset | Mapping[str, ArrayLike] | ArrayLike


def read_table(
    data: Data,
    *,
    role: str = "data",
    sheet: str | None = None,
    decimal: str | None = None,
    source: str | None = None,
) -> Table:
    """Read a table, leaving it to the caller which columns are labels and which are numbers.

    Parameters
    ----------
    data : path, DataFrame, mapping of columns, xarray object or array
        A file is an Excel or OpenDocument workbook, or UTF-8 text separated by commas, semicolons, tabs,
        bars or spaces. Blank rows, and titles above the header, are passed over.
    role : str
        What messages call data that is not a file.
    sheet : str, optional
        The sheet to read, where a workbook has several.
    decimal : {".", ","}, optional
        The decimal mark, where the file leaves it in doubt.
    source : str, optional
        A dimension or coordinate of an xarray object that labels rows, and so is not its features.

    Examples
    --------
    >>> table = read_table({"Pane": ["007", "7"], "K": ["1.5", "2"]})
    >>> table.text("pane"), table.numbers(["k"]).tolist()
    (['007', '7'], [[1.5], [2.0]])
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    if isinstance(data, str | os.PathLike):
        return read_file(data, sheet, decimal)
    table = from_memory(data, role, source)
    return replace(table, decimal=decimal) if decimal else table
