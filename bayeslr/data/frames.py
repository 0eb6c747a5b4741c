"""Making a table from a DataFrame, an xarray object or an array."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslr.data import limits
from bayeslr.data.table import JOINT, Cells, Table, as_text, find_name, heading
from bayeslr.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_FEATURE_DIMENSIONS = ("feature", "features", "element", "elements", "variable", "variables")
_SOURCE_AXIS = "source"


def from_memory(data: Any, name: str, source: str | None = None) -> Table:
    """Make a table. `source` names the dimension of an xarray object that cannot be its features."""
    if isinstance(data, np.ndarray | list | tuple):
        return _from_array(data, name)
    import pandas as pd

    if hasattr(data, "dims"):
        return _from_xarray(data, name, source)
    if isinstance(data, pd.Series):
        # Labelled by text it is one row of a frame, and otherwise one column.
        if data.index.inferred_type == "string":
            return _from_frame(data.to_frame().T, name)
        return _from_frame(data.to_frame(), name) if data.name else _from_array(data.to_numpy(), name)
    if isinstance(data, Mapping):
        try:
            data = pd.DataFrame({key: np.atleast_1d(column) for key, column in data.items()})
        except ValueError as error:
            raise InputError(f"{name}: its columns do not make a table ({error}).") from error
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"{name}: give a path, a pandas DataFrame, an xarray object or an array, not "
            f"{type(data).__name__}."
        )
    return _from_frame(data, name)


def as_cells(column: Any) -> Cells:
    """Keep numbers as they are, and turn anything else into text, with missing values empty."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu":
        return np.asarray(column)
    if column.dtype.kind == "f":
        return column.to_numpy(float, na_value=np.nan)
    import pandas as pd

    values = np.asarray(column, dtype=object)
    if pd.api.types.infer_dtype(values, skipna=False) == "string":
        text = JOINT.join(values.tolist())
        if text.count(JOINT) == len(values) - 1:
            return text
    return JOINT.join(map(as_text, np.where(pd.isna(values), "", values).tolist()))


def _from_frame(frame: pd.DataFrame, name: str) -> Table:
    limits.check_shape(len(frame), len(frame.columns), name)
    index = frame.index
    columns = [heading(str(title)) for title in frame.columns.tolist()]
    cells = [as_cells(column) for _, column in frame.items()]
    indexes = {title for title in columns if not title or title.startswith("Unnamed: ")}
    for level, title in enumerate(index.names):
        if title is not None and str(title) not in columns:
            columns.append(str(title))
            cells.append(as_cells(index.get_level_values(level)))
            indexes.add(str(title))

    def row_name(row: int) -> str:
        return f"row {index[row : row + 1].tolist()[0]!r}" + ("" if index.is_unique else f" (position {row})")

    return Table(name, tuple(columns), cells, len(frame), row_name, indexes=frozenset(indexes))


def _from_array(data: Any, name: str) -> Table:
    try:
        array = np.asanyarray(data)
    except ValueError as error:
        raise InputError(f"{name}: its rows are not all of one length.") from error
    if array.dtype.names:
        return from_memory({title: array[title] for title in array.dtype.names}, name)
    if not 1 <= array.ndim <= 3:
        raise InputError(
            f"{name}: an array must be rows x features or sources x replicates x features, not {array.shape}."
        )
    *lengths, width = array.shape if array.ndim > 1 else (len(array), 1)
    n_rows = math.prod(lengths)
    limits.check_shape(n_rows, width, name)
    if isinstance(array, np.ma.MaskedArray):
        array = np.ma.filled(array.astype(float), np.nan)
    columns = tuple(f"x{position + 1}" for position in range(width))
    cells = [as_cells(column) for column in np.asarray(array).reshape(n_rows, width).T]
    if array.ndim < 3:
        return Table(name, columns, cells, n_rows, lambda row: f"row {row}", has_header=False)
    table = Table(
        name,
        (*columns, _SOURCE_AXIS),
        [*cells, np.repeat(np.arange(lengths[0]), lengths[1])],
        n_rows,
        lambda row: "source {}, replicate {}".format(*divmod(row, lengths[1])),
        has_header=False,
        indexes=frozenset([_SOURCE_AXIS]),
        source=_SOURCE_AXIS,
    )
    return _without_padding(table)


def _from_xarray(data: xr.DataArray | xr.Dataset, name: str, source: str | None) -> Table:
    import xarray as xr

    limits.check(math.prod(data.sizes.values()), limits.MAX_CELLS, "cells", name=name)
    has_header = True
    if isinstance(data, xr.Dataset) and len(data) == 1 and set(data.dims) & set(_FEATURE_DIMENSIONS):
        [data] = data.data_vars.values()
    if isinstance(data, xr.DataArray):
        has_header, data = _feature_variables(data, name, source)
    dimensions = [str(dimension) for dimension in data.sizes]
    # Scalar coordinates, such as the source that was selected, become columns too.
    frame = (data if dimensions else data.expand_dims("row")).to_dataframe()
    table = _from_frame(frame, name)
    table = replace(table, has_header=has_header, indexes=table.indexes | set(map(str, data.coords)))
    if len(dimensions) < 2:
        return table
    return _without_padding(replace(table, source=find_name(_SOURCE_AXIS, dimensions) or dimensions[0]))


def _feature_variables(data: xr.DataArray, name: str, source: str | None) -> tuple[bool, xr.Dataset]:
    """Split an array along its features, and say whether they came with names."""
    of_rows = data[source].dims if source in data.coords else (source,)
    free = [dimension for dimension in data.dims if dimension not in of_rows]
    named = [dimension for dimension in free if dimension in _FEATURE_DIMENSIONS]
    worded = [dimension for dimension in free if data[dimension].dtype.kind in "OUT"]
    if not (named or worded) and (data.ndim < 2 or not free or (data.ndim == 2 and source in data.dims)):
        return data.name is not None, data.to_dataset(name=data.name or "x1")
    dimension = (named or worded or free)[-1]
    limits.check_shape(0, data.sizes[dimension], name)
    has_names = dimension in data.coords
    titles = [str(title) if has_names else f"x{title + 1}" for title in data[dimension].values.tolist()]
    if len(set(titles)) < len(titles):
        raise InputError(f"{name}: the labels of its dimension {dimension!r} must all differ.")
    along = [key for key, coordinate in data.coords.items() if dimension in coordinate.dims]
    return has_names, data.drop_vars(along).assign_coords({dimension: titles}).to_dataset(dim=dimension)


def _without_padding(table: Table) -> Table:
    """Drop rows that are NaN throughout, which is how a block holds unequal replicate counts."""
    measured = [
        np.isnan(cells)
        for column, cells in zip(table.columns, table.cells, strict=True)
        if column not in table.indexes and not isinstance(cells, str)
    ]
    padding = np.logical_and.reduce(measured) if measured else np.zeros(0, bool)
    if not padding.any():
        return table
    kept = np.flatnonzero(~padding)
    cells = [
        JOINT.join(np.array(column.split(JOINT), object)[kept]) if isinstance(column, str) else column[kept]
        for column in table.cells
    ]
    note = f"{table.name}: {padding.sum():,} replicates that are NaN in every feature were taken as padding."
    return replace(
        table, cells=cells, n_rows=len(kept), row_name=lambda row: table.row_name(kept[row]), warnings=(note,)
    )
