"""Turning one table into measurements: sources, features, ratios, logs and fragment means."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayeslr.data import limits, screening
from bayeslr.data.columns import left_out_warnings, level_warnings, measured_columns
from bayeslr.data.frames import as_cells
from bayeslr.data.measurements import Measurements, Origin, Transform
from bayeslr.data.table import Table, find_name, listed
from bayeslr.errors import InputError
from bayeslr.types import Array, Indices

type Source = str | ArrayLike | None


class Prepared(NamedTuple):
    """Measurements, each row's fragment if they were averaged, and the columns that the table had.

    `array_columns` are the names that its columns were given, if it was an array.
    """

    data: Measurements
    fragments: list[str] | None = None
    columns: tuple[str, ...] = ()
    array_columns: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to prepare a table.

    Attributes
    ----------
    features : tuple of str, optional
        Without them, every column that holds measurements is a feature.
    from_prior : bool
        The features are a prior's, and keep the table's order.
    expected : tuple of str, optional
        Columns that may be left out without saying so. None stands for all.
    array_columns : tuple of str, optional
        What an array's columns are, where a background has settled that.
    """

    source: Source
    features: tuple[str, ...] | None
    transform: Transform
    fragment: str | None
    from_prior: bool = False
    expected: tuple[str, ...] | None = ()
    array_columns: tuple[str, ...] | None = None


def prepare(table: Table, recipe: Recipe, *, item: str | None = None) -> Prepared:
    """Prepare a table of labelled sources or, if `item` gives its role, of one source."""
    array_columns: tuple[str, ...] = ()
    if not table.has_header:
        table = _with_names(table, recipe)
        array_columns = tuple(column for column in table.columns if column not in table.indexes)
    source, codes, labels = _sources(table, recipe.source, item)
    fragment = table.require(recipe.fragment) if recipe.fragment else None
    if fragment and fragment == source:
        raise InputError(f"{table.name}: the column {source!r} cannot be both the source and the fragment.")
    reference = table.require(recipe.transform.ratio_to) if recipe.transform.ratio_to else None
    table.refuse_summary_rows()

    taken = {source, fragment, reference}
    if recipe.features is None:
        # A table has some feature, even if its values happen to run 1, 2, 3.
        measured = measured_columns(table, codes, taken) or measured_columns(table, None, taken)
        features = {column: column for column in measured}
    else:
        features = _named_features(table, recipe, source, fragment, reference)
        measured = measured_columns(table, codes, taken | set(features))
    if not features:
        raise InputError(
            f"{table.name}: none of its columns {listed(table.columns)} seems to hold measurements. "
            "Name them with --features."
        )
    limits.check_features(len(features), table.name)
    values = table.numbers(list(features))

    unused = [column for column in table.columns if column not in taken and column not in features]
    warnings = [*table.warnings, *screening.label_warnings(table.name, labels)]
    if table.sha256:
        warnings += screening.total_row_warnings(table.where(table.n_rows - 1), values)
    if recipe.expected is not None:
        surprises = [name for name in unused if not find_name(name, recipe.expected)]
        warnings += left_out_warnings(table, [n for n in surprises if table.sha256 or n not in table.indexes])
    if not fragment:
        warnings += level_warnings(table, codes, [column for column in unused if column not in measured])

    checksum = table.sha256 or _checksum(values, codes, (*features.values(), *labels))
    values = _transformed(values, table, list(features), reference, recipe.transform.log10)
    origin = Origin(table.name, checksum, recipe.transform, recipe.fragment)
    data = Measurements(values, codes, labels, tuple(features.values()), origin, tuple(warnings))
    data, fragments = _fragment_means(data, *table.labels(fragment)) if fragment else (data, None)
    return Prepared(data, fragments, table.columns, array_columns)


def _checksum(values: Array, codes: Indices, names: Sequence[str]) -> str:
    """Stand in for a file's checksum, with the same value on every computer."""
    digest = hashlib.sha256(ascii(names).encode())
    digest.update(np.ascontiguousarray(values, "<f8").data)
    digest.update(np.ascontiguousarray(codes, "<i8").data)
    return digest.hexdigest()


def _with_names(table: Table, recipe: Recipe) -> Table:
    """Name an array's columns after the features, in their order."""
    if table.sha256:
        raise InputError(f"{table.name}: it has no header row. Columns match by name, so add one.")
    positional = [column for column in table.columns if column not in table.indexes]
    wanted = recipe.array_columns or recipe.features
    choosing = not (recipe.from_prior or recipe.array_columns)
    if wanted is None or (choosing and set(wanted) <= set(positional)):
        return table
    if len(positional) == 1 < len(wanted) == table.n_rows and table.source is None:
        cells = list(table.numbers(positional))
        return replace(table, columns=wanted, cells=cells, n_rows=1)
    if len(positional) != len(wanted):
        whose = "the prior's field features has" if recipe.from_prior else "the features are"
        raise InputError(
            f"{table.name}: the array has {table.n_rows:,} rows and {len(positional):,} columns, but {whose} "
            f"{listed(wanted)}. It needs one column for each, in that order."
        )
    names = dict(zip(positional, wanted, strict=True))
    return replace(table, columns=tuple(names.get(name, name) for name in table.columns))


def _sources(table: Table, source: Source, item: str | None) -> tuple[str | None, Indices, tuple[str, ...]]:
    """Give the source column, if there is one, each row's source, and their labels."""
    if source is not None and not isinstance(source, str):
        return table.source or table.find(str(getattr(source, "name", ""))), *_given_labels(table, source)
    column = table.find(source) if source else None
    if column is None and (source is None or table.source == "source" or item):
        column = table.source
    if column is None and item:
        return None, np.zeros(table.n_rows, np.intp), (item,)
    if column is None and (source is None or not table.has_header):
        raise InputError(
            f"{table.name}: say which source each row is from. `source` is the name of a column, or for the "
            "background an array of labels. An array may also be sources x replicates x features."
        )
    column = column or table.require(str(source))
    codes, labels = table.labels(column)
    if item and len(labels) > 1:
        remedy = f"Choose one, as in {table.name}@{labels[0]}" if table.sha256 else "Give the rows of one"
        raise InputError(
            f"{table.name}: the {item} item must be from one source, but its column {column!r} holds "
            f"{len(labels):,}: {listed(labels, 5)}. {remedy}."
        )
    return column, codes, labels


def _given_labels(table: Table, source: ArrayLike) -> tuple[Indices, tuple[str, ...]]:
    given = np.asarray(source, dtype=object)
    if given.ndim == 1 and table.source and len(given) != table.n_rows:
        block, blocks = table.labels(table.source)
        given = given[block] if len(given) == len(blocks) else given
    if given.shape != (table.n_rows,):
        raise InputError(
            f"{table.name}: `source` must be a column's name or one label for each of its {table.n_rows:,} "
            f"rows, but it has shape {given.shape}."
        )
    return replace(table, columns=("source",), cells=[as_cells(given)], as_written=None).labels("source")


def _named_features(
    table: Table, recipe: Recipe, source: str | None, fragment: str | None, reference: str | None
) -> dict[str, str]:
    """Map the table's spelling of each feature to the recipe's."""
    features: dict[str, str] = {}
    for name in recipe.features or ():
        if recipe.from_prior and table.find(name) is None:
            raise InputError(
                f"{table.name}: it has no column {name!r}, which the prior's field features names. "
                f"Its columns are {listed(table.columns)}."
            )
        column = table.require(name)
        if column in (source, fragment):
            raise InputError(
                f"{table.name}: the column {column!r} labels the rows, so it cannot be a feature."
            )
        if column in features:
            raise InputError(f"{table.name}: the features name its column {column!r} twice.")
        if column != reference:
            features[column] = name
    if recipe.from_prior:
        return {column: features[column] for column in table.columns if column in features}
    return features


def _transformed(
    values: Array, table: Table, columns: Sequence[str], reference: str | None, log10: bool
) -> Array:
    def refuse(faults: np.ndarray, cells: Array, names: Sequence[str], reason: str) -> None:
        if faults.any():
            row, column = np.argwhere(faults)[0]
            raise InputError(f"{table.where(row, names[column])}: {cells[row, column]:g} {reason}.")

    if log10:
        refuse(values <= 0, values, columns, "has no logarithm. Correct it, or leave the column out")
    if reference:
        divisor = table.numbers([reference])
        refuse(divisor < 1 / limits.MAX_MAGNITUDE, divisor, [reference], "cannot be the reference of a ratio")
        with np.errstate(over="ignore"):
            values /= divisor
    if log10:
        with np.errstate(divide="ignore"):
            np.log10(values, out=values)
    if max(values.max(), -values.min()) > limits.MAX_MAGNITUDE:
        too_large = np.abs(values) > limits.MAX_MAGNITUDE
        refuse(too_large, values, columns, f"is past the limit of {limits.MAX_MAGNITUDE:g}. Use other units")
    return values


def _fragment_means(
    data: Measurements, codes: Indices, labels: Sequence[str]
) -> tuple[Measurements, list[str]]:
    keys, fragment = np.unique(data.codes * len(labels) + codes, return_inverse=True)
    sources, names = np.divmod(keys, len(labels))
    means = Measurements(data.values, fragment, ("",) * len(keys), data.features).means
    return replace(data, values=means, codes=sources), [labels[name] for name in names.tolist()]
