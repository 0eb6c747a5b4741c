"""A table's cells, given out as labels or as numbers, with errors that say where the fault is."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from bayeslr.errors import InputError
from bayeslr.types import Array, Indices

# A column of text is one string, its cells joined by JOINT: a quarter of the memory of a list of strings.
JOINT = "\0"
type Cells = str | np.ndarray

NUMBER = r"[-+\u2212]?(?:\d+(?:[.,]\d+)?|\d+\.|[.,]\d+)(?:[eE][-+]?\d+)?"
_MEANT_AS_NUMBER = re.compile(
    rf"""\0\s*(?:
        {NUMBER}(?:\s*(?:%|pp[mb]|[mµu]?[gm]))? | \({NUMBER}\) | \d+-  # plain, with a unit, or as in accounts
        | [<>≤≥][^<>\0]+                                               # past a limit of detection
        | -?\d{{1,3}}(?:[.,'\s]\d{{3}})+(?:[.,]\d+)?                   # with its thousands marked
        | [-~]?\d+[.,]\d+(?:-|\s*[*±%(][^\0]*|\s[^\0]{{1,8}})          # with a mark, an error or any unit
    )\s*\0""",
    re.VERBOSE,
)
_SUMMARY_WORD = re.compile(
    r"\0\s*((?:sub|grand )?totals?|sum|mean|average|avg|median|st(?:d\.? ?)?dev|%? ?rsd):?\s*(?=\0)", re.I
)


def tidy(text: str) -> str:
    """Drop outer spaces, and spell each accent one way."""
    return unicodedata.normalize("NFC", text.strip())


def heading(text: str) -> str:
    """Give a column's name, with any line break or run of spaces as one space."""
    return " ".join(tidy(text).split())


def folded(name: str) -> str:
    """Give the form in which names match whatever their letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def as_text(value: object) -> str:
    """Write a cell as a spreadsheet shows it, so that the number 7.0 is the label 7."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).replace(JOINT, " ")


def listed(names: Iterable[str], most: int = 12) -> str:
    """Quote names for a message."""
    quoted = [repr(name[:60]) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")


def find_name(name: str, names: Sequence[str]) -> str | None:
    """Find a name as spelled or, if that leaves no doubt, in another letter case."""
    if name in names:
        return name
    wanted = folded(name)
    matches = {other for other in names if folded(other) == wanted}
    return matches.pop() if len(matches) == 1 else None


def _each(cells: str) -> Iterator[str]:
    """Split a column a stretch at a time, so that the memory of repeated labels is used again."""
    start = 0
    while (end := cells.find(JOINT, start + 10_000)) >= 0:
        yield from cells[start:end].split(JOINT)
        start = end + 1
    yield from cells[start:].split(JOINT)


def _factorised(cells: Iterable[Any]) -> tuple[Indices, tuple[Any, ...]]:
    code_of: dict[Any, int] = defaultdict(count().__next__)
    return np.fromiter(map(code_of.__getitem__, cells), np.intp), tuple(code_of)


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of cells, as `read_table` gives them.

    Attributes
    ----------
    name : str
        The file's path, or what messages call data in memory.
    columns : tuple of str
    n_rows : int
    sha256 : str, optional
        The checksum of the file.
    has_header : bool
        False for arrays, and for files that start with numbers.
    indexes : frozenset of str
        Columns that only identify rows: unnamed ones, a frame's index and an array's coordinates.
    source : str, optional
        The column made from the first axis of an array of sources x replicates x features.
    as_written : callable, optional
        Gives the table as text, where some columns of a file were parsed as numbers in advance.
    """

    name: str
    columns: tuple[str, ...]
    cells: Sequence[Cells]
    n_rows: int
    row_name: Callable[[int], str]
    sha256: str | None = None
    decimal: str = "."
    has_header: bool = True
    indexes: frozenset[str] = frozenset()
    source: str | None = None
    warnings: tuple[str, ...] = ()
    as_written: Callable[[], Table] | None = None

    def __post_init__(self) -> None:
        if not self.n_rows or not self.columns:
            raise InputError(f"{self.name}: it has no rows of data.")

    def __repr__(self) -> str:
        return f"<Table {self.name}: {self.n_rows:,} rows of {listed(self.columns)}>"

    def where(self, row: int, column: str | None = None) -> str:
        """Name a row, given by position, or a cell, as the user sees it."""
        return f"{self.name}, {self.row_name(row)}" + (f", column {column!r}" if column else "")

    def find(self, name: str) -> str | None:
        """Give this table's spelling of a column's name, if it has the column."""
        return find_name(name, self.columns)

    def require(self, name: str) -> str:
        """Give this table's spelling of a column's name, or refuse."""
        column = self.find(name)
        if column is None:
            found = f"Its columns are {listed(self.columns)}" if self.has_header else "It has no header row"
            raise InputError(f"{self.name}: it has no column {name!r}. {found}.")
        return column

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, column in enumerate(self.columns):
            positions.setdefault(column, []).append(position)
        return positions

    def _cells(self, column: str) -> Cells:
        first, *others = self._positions.get(column) or self._positions[self.require(column)]
        if others:
            raise InputError(
                f"{self.name}: columns {first + 1} and {others[0] + 1} are both called {column!r}. "
                "It needs one header row, with another name for each column."
            )
        return self.cells[first]

    def labels(self, column: str, *, empty: bool = False) -> tuple[Indices, tuple[str, ...]]:
        """Give each row's position among the column's distinct labels, and those in order of appearance."""
        cells = self._cells(column)
        if isinstance(cells, str):
            codes, labels = _factorised(map(str.strip, _each(unicodedata.normalize("NFC", cells))))
        elif self.as_written:
            return self.as_written().labels(column, empty=empty)
        else:
            codes, values = _factorised(np.where(np.isnan(cells), "", cells.astype(object)).tolist())
            labels = tuple(map(as_text, values))
        if "" in labels and not empty:
            hint = (
                "" if self.sha256 else " (pandas reads the label NA as missing unless keep_default_na=False)"
            )
            row = int(np.argmax(codes == labels.index("")))
            raise self._fault(row, column, f"the cell is empty{hint}. Every row needs its label.")
        return codes, labels

    def text(self, column: str) -> list[str]:
        """Give each row's label."""
        codes, labels = self.labels(column)
        return [labels[code] for code in codes.tolist()]

    def holds_numbers(self, column: str) -> bool:
        """Say whether any cell is meant as a number, so that one bad cell cannot turn a column into text."""
        return any(
            _MEANT_AS_NUMBER.search(f"\0{cells}\0") if isinstance(cells, str) else not np.isnan(cells).all()
            for cells in (self.cells[position] for position in self._positions[self.require(column)])
        )

    def whole_numbers(self, column: str) -> Array | None:
        """Give the column if it holds nothing but whole numbers."""
        cells = self._cells(column)
        try:
            # The first cell settles it for nearly every column of measurements.
            first = cells[:100].partition(JOINT)[0] if isinstance(cells, str) else cells[:1]
            if not self._parse(first)[0].is_integer():
                return None
            values = self._parse(cells)
        except ValueError:
            return None
        return values if np.isfinite(values).all() and (values == np.rint(values)).all() else None

    def numbers(self, columns: Sequence[str], *, infinite: bool = False) -> Array:
        """Give a new array, rows x columns. Every cell must be a number, and finite unless allowed."""
        values = np.empty((self.n_rows, len(columns)))
        for position, column in enumerate(columns):
            cells = self._cells(column)
            try:
                values[:, position] = self._parse(cells)
            except ValueError:
                raise self._first_fault(column) from None
        faults = np.isnan(values) if infinite else ~np.isfinite(values)
        if faults.any():
            row, position = np.argwhere(faults)[0]
            fault = "missing (NaN)" if np.isnan(values[row, position]) else "infinite"
            raise InputError(f"{self.where(row, columns[position])}: the value is {fault}. {_REMEDY}")
        return values

    def refuse_summary_rows(self) -> None:
        """Refuse rows of totals or means, which would otherwise pass for measurements."""
        for column, cells in zip(self.columns, self.cells, strict=True):
            # Each of those words has one of these letters, and no number does.
            if not isinstance(cells, str) or not any(letter in cells for letter in "aAuUdD"):
                continue
            padded = f"\0{cells}\0"
            found = list(_SUMMARY_WORD.finditer(padded))
            if 0 < 2 * len(found) <= self.n_rows:
                row = padded.count(JOINT, 0, found[0].start())
                raise InputError(
                    f"{self.where(row, column)}: {found[0][1]!r} marks a summary of other rows, not a "
                    "measurement. Remove the row, or give it another label if it is one."
                )

    def _parse(self, cells: Cells) -> Array:
        if not isinstance(cells, str):
            return cells.astype(float, copy=False)
        # Python would read 1_2 as twelve, and a point among decimal commas may mark thousands.
        if "_" in cells or (self.decimal == "," and "." in cells):
            raise ValueError(cells[:20])
        return np.array(cells.replace(self.decimal, ".").replace("\u2212", "-").split(JOINT), dtype=float)

    def _fault(self, row: int, column: str, fault: str) -> InputError:
        hint = " If this row gives units or a second header, remove it." if self.sha256 and not row else ""
        return InputError(f"{self.where(row, column)}: {fault}{hint}")

    def _first_fault(self, column: str) -> InputError:
        for row, cell in enumerate(str(self._cells(column)).split(JOINT)):
            try:
                self._parse(cell)
            except ValueError:
                return self._fault(row, column, self._explain(cell.strip()))
        raise AssertionError("a column failed to parse, but none of its cells did")

    def _explain(self, cell: str) -> str:
        if not cell:
            return f"the cell is empty. {_REMEDY}"
        if not re.fullmatch(r"[-+]?\d[\d.,'\s]*[.,'\s]\d+", cell):
            return f"{cell[:60]!r} is not a number. {_REMEDY}"
        if self.decimal == "." and re.fullmatch(NUMBER, cell):
            return (
                f"the comma in {cell!r} could mark decimals or thousands. If the file has decimal commas "
                "throughout, give --decimal ','. Otherwise save it with one decimal mark and no thousands "
                "marks."
            )
        return (
            f"{cell[:60]!r} is not a plain number, with {self.decimal!r} for decimals as in the rest of the "
            "table. Save it with one decimal mark and no thousands marks."
        )


_REMEDY = "Correct it, remove the row, or leave the column out."
