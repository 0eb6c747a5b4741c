"""Reading a background, and the items or other tables that go with it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypedDict, Unpack

import numpy as np

from bayeslr.data import limits, screening
from bayeslr.data.columns import measured_columns
from bayeslr.data.measurements import Case, Measurements, Transform
from bayeslr.data.picking import Pick, as_pick
from bayeslr.data.preparing import Prepared, Recipe, Source, prepare
from bayeslr.data.table import Table, find_name, listed, tidy
from bayeslr.data.tables import Data as TableData
from bayeslr.data.tables import read_table
from bayeslr.errors import InputError
from bayeslr.types import Indices

__all__ = [
    "Data",
    "Item",
    "ReadOptions",
    "Source",
    "read_case",
    "read_item",
    "read_matched",
    "read_measurements",
    "read_two_items",
]

type Data = TableData | Measurements
type Item = Data | Pick


class ReadOptions(TypedDict, total=False):
    """How tables become measurements. Every function that reads measurements takes these keywords.

    Attributes
    ----------
    features : sequence of str, or str with commas
        The columns to use. By default they are the prior's features, or all columns of measurements.
    fragment : str
        A column whose equal labels, within a source, mark repeated shots. They are averaged, after any logs.
    ratio_to : str
        A column that every feature is divided by.
    log10 : bool
        Take log10 of every feature, after any ratio.
    sheet : str
        The sheet to read, where a workbook has several.
    decimal : {".", ","}
        The decimal mark, where a file leaves it in doubt.
    """

    features: str | Sequence[str] | None
    fragment: str | None
    ratio_to: str | None
    log10: bool
    sheet: str | None
    decimal: str | None


def read_measurements(
    data: Data,
    *,
    source: Source = None,
    role: str = "data",
    default_features: Sequence[str] | None = None,
    **options: Unpack[ReadOptions],
) -> Measurements:
    """Read measurements of labelled sources, refusing constant and collinear features.

    Parameters
    ----------
    data : path, DataFrame, xarray object, array or Measurements
    source : str or array, optional
        The column of source labels, or the labels themselves. An array of sources x replicates x features
        needs neither.
    role : str
        What messages call data that is not a file.
    default_features : sequence of str, optional
        A prior's features, used unless `features` is given.
    **options
        See `ReadOptions`.

    Examples
    --------
    >>> data = read_measurements({"pane": ["a", "a", "b"], "K": [1.2, 1.4, 3.0]}, source="pane")
    >>> data.labels, data.features, data.counts.tolist()
    (('a', 'b'), ('K',), [2, 1])
    """
    recipe = _recipe(source, default_features, options)
    return _screened(_prepared(_opened(data, role, source, options), recipe).data)


def read_case(
    background: Data,
    control: Item,
    recovered: Item,
    *,
    source: Source = None,
    default_features: Sequence[str] | None = None,
    **options: Unpack[ReadOptions],
) -> Case:
    """Read a background and two items with the same features. An item may be named, as `Pick` describes.

    Examples
    --------
    >>> panes = {"pane": list("aabbccc"), "K": [1.2, 1.4, 3.0, 3.3, 2.1, 2.2, 2.0]}
    >>> case = read_case(panes, "c:1-2", "c:3", source="pane")
    >>> case.background.labels, case.recovered.values.tolist()
    (('a', 'b'), [[2.0]])
    """
    others = {"control": control, "recovered": recovered}
    population, items = read_matched(
        background, others, source=source, items=True, default_features=default_features, **options
    )
    return Case(population, *items)


def read_matched(
    background: Data,
    others: Mapping[str, Item],
    *,
    source: Source = None,
    items: bool = False,
    default_features: Sequence[str] | None = None,
    **options: Unpack[ReadOptions],
) -> tuple[Measurements, list[Measurements]]:
    """Read a background and other tables with the same features in the same order.

    `others` maps each table's role, for messages, to the table. The last is the recovered one, and should
    share no measurement with the rest. With `items`, each is from one source, and may be named as `Pick`
    describes. The other parameters are those of `read_measurements`.
    """
    whole, leaving, read = _read_all(
        background, others, items, _recipe(source, default_features, options), options
    )
    population = _screened(_without(whole, leaving))
    return population, [_beside(data, population, *(read[:-1] if data is read[-1] else ())) for data in read]


def _read_all(
    background: Data, others: Mapping[str, Item], items: bool, recipe: Recipe, options: ReadOptions
) -> tuple[Measurements, list[int], list[Measurements]]:
    """Give the whole background, those of its sources that are items, and the others' measurements."""
    source = recipe.source
    first = _opened(background, "background", source, options)
    picks = {role: as_pick(other) if items else None for role, other in others.items()}
    tables: dict[str, Table | Measurements] = {}
    picked_from = {_identity(background): first}
    for role, other in others.items():
        if pick := picks[role]:
            given = background if pick.table is None else pick.table
            if _identity(given) not in picked_from:
                picked_from[_identity(given)] = _opened(given, role, source, options)
            tables[role] = picked_from[_identity(given)]
        else:
            tables[role] = _opened(other, role, source, options)
    if isinstance(first, Table) and not first.has_header and recipe.features is None:
        recipe = replace(recipe, features=_borrowed_names(first, tables.values(), recipe))

    whole = _prepared(first, recipe)
    recipe = _matching(recipe, whole)
    read, places, holders = [], [], {first: whole}
    for role, pick in picks.items():
        table = tables[role]
        if pick is None:
            _refuse_if_also_a_source(others[role], whole.data)
            read.append(_prepared(table, recipe, role if items else None).data)
        else:
            holder = holders[table] = holders.get(table) or _prepared(table, recipe)
            rows = pick.rows_in(holder.data, holder.fragments)
            read.append(_picked(holder.data, rows, pick))
            places.append((role, pick, table, rows))
    _refuse_overlap(places, last=next(reversed(picks), ""))
    leaving = [whole.data.codes[rows[0]] for *_, table, rows in places if table is first]
    return whole.data, leaving, read


def read_item(
    item: Item,
    like: Measurements,
    *,
    source: Source = None,
    role: str = "item",
    **options: Unpack[ReadOptions],
) -> Measurements:
    """Read one item with the features of `like`. It may be named in a table of its own, as `FILE@SOURCE`."""
    recipe = replace(_matching(_recipe(source, None, options), Prepared(like)), expected=None)
    pick = as_pick(item)
    if pick is None or pick.table is None:
        return _beside(_prepared(_opened(item, role, source, options), recipe, role).data, like)
    holder = _prepared(_opened(pick.table, role, source, options), recipe)
    return _beside(_picked(holder.data, pick.rows_in(holder.data, holder.fragments), pick), like)


def read_two_items(
    control: Data, recovered: Data, *, source: Source = None, **options: Unpack[ReadOptions]
) -> tuple[Measurements, Measurements]:
    """Read two items with the same features, where there is no background."""
    first = _prepared(_opened(control, "control", source, options), _recipe(source, None, options), "control")
    return first.data, read_item(recovered, first.data, source=source, role="recovered", **options)


def _recipe(source: Source, default_features: Sequence[str] | None, options: ReadOptions) -> Recipe:
    if unknown := options.keys() - ReadOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {listed(sorted(unknown))}")
    given = options.get("features")
    names = given.split(",") if isinstance(given, str) else default_features if given is None else given
    features = None if names is None else tuple(tidy(str(name)) for name in names)
    if features is not None:
        limits.check_features(len(features), "features")
        if not features or "" in features:
            raise InputError(f"features must be names of columns, not {given!r}.")
    transform = Transform(bool(options.get("log10")), options.get("ratio_to"))
    from_prior = given is None and features is not None
    return Recipe(
        source, features, transform, options.get("fragment"), from_prior, () if given is None else None
    )


def _matching(recipe: Recipe, background: Prepared) -> Recipe:
    """Give the recipe for the tables beside a background. An array of labels was the background's own."""
    source = recipe.source if isinstance(recipe.source, str | None) else getattr(recipe.source, "name", None)
    expected = None if recipe.expected is None else background.columns
    return replace(
        recipe,
        source=source,
        features=background.data.features,
        from_prior=False,
        expected=expected,
        array_columns=background.array_columns or background.data.features,
    )


def _opened(data: Item, role: str, source: Source, options: ReadOptions) -> Table | Measurements:
    if isinstance(data, Pick):
        raise InputError(f"{role}: here the source {data} cannot be named alone. Give a table of its rows.")
    if isinstance(data, Measurements):
        return data
    column = source if isinstance(source, str) else None
    return read_table(
        data, role=role, sheet=options.get("sheet"), decimal=options.get("decimal"), source=column
    )


def _prepared(table: Table | Measurements, recipe: Recipe, item: str | None = None) -> Prepared:
    if isinstance(table, Table):
        return prepare(table, recipe, item=item)
    name = table.origin.name
    if recipe.transform not in (Transform(), table.origin.transform):
        raise InputError(f"{name}: it was already read as {table.origin.transform}, not {recipe.transform}.")
    if item and len(table.labels) > 1:
        raise InputError(f"{name}: the {item} item must be from one source, not {len(table.labels):,}.")
    if recipe.features in (None, table.features) or recipe.from_prior:
        return Prepared(table)
    found = {feature: find_name(feature, table.features) for feature in recipe.features or ()}
    order = [table.features.index(column) for column in found.values() if column]
    if len(order) < len(found):
        raise InputError(f"{name}: its features are {listed(table.features)}, not {listed(found)}.")
    return Prepared(replace(table, values=table.values.take(order, axis=1), features=tuple(found)))


def _borrowed_names(
    array: Table, others: Iterable[Table | Measurements], recipe: Recipe
) -> tuple[str, ...] | None:
    """Name an array's columns after those of the first table beside it that has as many."""
    for table in others:
        if isinstance(table, Table) and table.has_header:
            source = table.find(recipe.source) if isinstance(recipe.source, str) else None
            names = measured_columns(table, None, {source})
            if len(names) == len(array.columns) - len(array.indexes):
                return tuple(names)
    return None


def _identity(data: Data) -> str | int:
    return os.path.realpath(data) if isinstance(data, str | os.PathLike) else id(data)


def _refuse_if_also_a_source(item: Item, background: Measurements) -> None:
    if isinstance(item, str) and item in background.labels:
        raise InputError(
            f"{item!r} is both a file and a source in {background.origin.name}. Write ./{item} "
            f"for the file, or {background.origin.name}@{item} for the source."
        )


def _picked(data: Measurements, rows: Indices, pick: Pick) -> Measurements:
    return replace(data.take_rows(rows), origin=replace(data.origin, name=f"{data.origin.name}@{pick}"))


def _refuse_overlap(places: Sequence[tuple[str, Pick, Table | Measurements, Indices]], last: str) -> None:
    if not places or places[-1][0] != last:
        return
    _, recovered, its_table, its_rows = places[-1]
    for role, pick, table, rows in places[:-1]:
        if table is its_table and np.intersect1d(rows, its_rows).size:
            label = str(pick).rsplit(":", 1)[0]
            raise InputError(
                f"The {role} item ({pick}) and the {last} item ({recovered}) share measurements, which "
                "would be compared with themselves. Give each its own rows or fragments, as in "
                f"{label}:1-2 and {label}:3."
            )


def _without(background: Measurements, sources: Sequence[int]) -> Measurements:
    if not sources:
        return background
    staying = np.setdiff1d(np.arange(len(background.labels)), sources)
    if not len(staying):
        raise InputError(
            f"{background.origin.name}: no source is left in the background once the items leave it."
        )
    return background.take_sources(staying)


def _warned(data: Measurements, warnings: Sequence[str]) -> Measurements:
    return replace(data, warnings=tuple(dict.fromkeys((*data.warnings, *warnings)))) if warnings else data


def _screened(background: Measurements) -> Measurements:
    return _warned(background, screening.check_features_vary(background))


def _beside(data: Measurements, background: Measurements, *others: Measurements) -> Measurements:
    """Check measurements against the background, and any others, that they will meet."""
    if data.origin.transform != background.origin.transform:
        raise InputError(
            f"{data.origin.name} was read as {data.origin.transform}, but {background.origin.name} as "
            f"{background.origin.transform}. Use the same logs and ratios."
        )
    return _warned(
        data, [text for other in (background, *others) for text in screening.shared_row_warnings(data, other)]
    )
