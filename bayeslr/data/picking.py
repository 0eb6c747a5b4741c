"""Naming an item inside a table of many sources."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.data.table import as_text, listed, tidy
from bayeslr.data.tables import Data
from bayeslr.errors import InputError
from bayeslr.types import Indices


@dataclass(frozen=True, eq=False)
class Pick:
    """An item that is one source of a table, or part of one.

    Text says the same: ``"AA"``, ``"AA:1-3"``, ``"duplo.csv@17"``.

    Parameters
    ----------
    source : str or int
        Its label in the source column.
    parts : str or sequence, optional
        With `fragment`, the labels of the fragments to take. Otherwise the source's rows, counted from 1.
    table : path, DataFrame, xarray object or array, optional
        Where it is. By default that is the background, which the whole source then leaves.

    Examples
    --------
    >>> print(Pick("AA", [1, 2, 3]))
    AA:1,2,3
    """

    source: str | int
    parts: str | int | Iterable[str | int] | None = None
    table: Data | Measurements | None = None

    def __post_init__(self) -> None:
        if isinstance(self.parts, Iterable) and not isinstance(self.parts, str):
            object.__setattr__(self, "parts", tuple(self.parts))

    def __str__(self) -> str:
        return as_text(self.source) + ("" if self.parts is None else ":" + ",".join(self._terms()))

    def _terms(self) -> list[str]:
        terms = self.parts if isinstance(self.parts, tuple) else str(self.parts).split(",")
        return [tidy(as_text(term)) for term in terms]

    def rows_in(self, data: Measurements, fragments: Sequence[str] | None) -> Indices:
        """Find the item's rows. `fragments` labels each row of `data`, if its rows are fragment means."""
        label = tidy(as_text(self.source))
        if label not in data.labels:
            if self.parts is None and ":" in label:
                source, parts = label.rsplit(":", 1)
                return Pick(source, parts, self.table).rows_in(data, fragments)
            neither = "neither a file nor" if self.table is None else "not"
            raise InputError(
                f"{label!r} is {neither} a source in {data.origin.name}, whose sources are "
                f"{listed(data.labels)}."
            )
        rows = np.flatnonzero(data.codes == data.labels.index(label))
        if self.parts is None:
            return rows
        kind = "row" if fragments is None else "fragment"
        row_of = {
            str(n) if fragments is None else fragments[row]: row for n, row in enumerate(rows.tolist(), 1)
        }
        chosen = []
        for term in self._terms() or [""]:
            found = [term] if term in row_of else _in_range(term, list(row_of))
            if not found:
                raise InputError(
                    f"{data.origin.name}: source {label!r} has no {kind} {term!r}. "
                    f"It has {listed(row_of, 30)}."
                )
            chosen += [row_of[part] for part in found]
        return np.unique(chosen)


def _in_range(term: str, parts: list[str]) -> list[str]:
    """Expand 1-3 or f1-f3. Both ends must exist, but numbers between them may have been skipped."""
    ends = re.fullmatch(r"((\D*)(\d{1,18}))\s*-\s*(\2(\d{1,18}))", term)
    if not ends or ends[1] not in parts or ends[4] not in parts:
        return []
    numbered = (re.fullmatch(rf"{re.escape(ends[2])}(\d{{1,18}})", part) for part in parts)
    return [part[0] for part in numbered if part and int(ends[3]) <= int(part[1]) <= int(ends[5])]


def _is_file(text: str) -> bool:
    # Unlike Path's, these give False for a label that is too long to be a path. A pipe counts as a file.
    return os.path.exists(text) and not os.path.isdir(text)  # noqa: PTH110, PTH112


def as_pick(item: object) -> Pick | None:
    """Give the source that an argument names, or None if it is a table or a file."""
    if isinstance(item, Pick):
        return item
    if isinstance(item, Integral):
        return Pick(int(item))
    if not isinstance(item, str) or _is_file(item):
        return None
    for sign in re.finditer("@", item):
        if _is_file(item[: sign.start()]):
            return Pick(item[sign.end() :], table=item[: sign.start()])
    return Pick(item)
