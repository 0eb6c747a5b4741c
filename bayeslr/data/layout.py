"""Finding the separator, the header and the decimal mark from the first rows of a file."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from bayeslr.data.table import NUMBER

if TYPE_CHECKING:
    from _csv import Reader

HEAD_ROWS = 200

_is_number = re.compile(rf"\s*(?:{NUMBER}|[-+]?[iI]nf(?:inity)?)\s*").fullmatch
_has_fraction = re.compile("[.,eE]").search
_may_be_thousands = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*").fullmatch


class Layout(NamedTuple):
    """Where a table starts among its file's rows, and what its columns are called (None: no header).

    `numbers` are some of its cells, and `fractional` the columns in which some of those are not whole.
    `fit` is 2 for a header of words as wide as the rows, 1 for a header of numbers or none,
    and 0 for one that does not fit.
    """

    start: int
    names: list[str] | None
    width: int
    numbers: list[str]
    fractional: set[int]
    fit: int

    @property
    def last_named(self) -> int:
        """The last column that every row must reach. Any after it come from trailing separators."""
        return max(_filled(self.names or []), default=self.width - 1)


def split(lines: Iterable[str], separator: str) -> Reader:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def find_separator(lines: Sequence[str]) -> tuple[str, Layout]:
    """Take the separator that gives rows as wide as their header, and then the most numbers."""
    text = "".join(lines)
    # One column of numbers with decimal commas needs a separator other than the comma, present or not.
    separators = [mark for mark in "\t;,| " if mark in text or (mark == ";" and "," in text)] or [","]
    layouts = {mark: find_layout(list(split(lines, mark)), row_names=mark in " \t") for mark in separators}
    # Spaces also occur within names and labels, such as "pane 12", so any other separator that fits wins.
    if any(found.width > 1 and found.fit > (mark == ",") for mark, found in layouts.items() if mark != " "):
        layouts.pop(" ", None)
    return max(layouts.items(), key=lambda item: _merit(item[1]))


def _merit(layout: Layout) -> tuple[int, int, int]:
    return layout.fit, len(layout.numbers), 0 if layout.numbers else layout.width


def find_layout(rows: Sequence[Sequence[str]], *, row_names: bool = False) -> Layout:
    """Find the header: of the rows above the numbers, the one that best fills their columns.

    With `row_names`, the header may lack a name for the first column, as R's `write.table` leaves it.
    """
    # The last rows show what data looks like, since titles come first.
    sample = [row for row in rows if any(map(str.strip, row))][-12:]
    if not sample:
        return Layout(0, None, 0, [], set(), 0)
    sample = [row for row in sample if any(map(_is_number, row))] or sample
    numeric = _usual([_numeric(row) for row in sample])
    filled = _usual([_filled(row) for row in sample])
    numbers = [cell for row in sample for cell in row if _is_number(cell)]
    fractional = {position for row in sample for position in _numeric(row) if _has_fraction(row[position])}
    width = max(filled, default=0) + 1

    candidates, block, start = [], 0, 0
    for start, row in enumerate(rows):
        cells = _filled(row)
        block += not cells
        if 2 * len(_numeric(row) & numeric) > len(numeric) and 2 * len(cells) > len(filled):
            break
        if cells and 2 * len(cells) >= len(filled):
            # Rows of details about the export end at a blank row; a row of units follows the header.
            misfit = len(filled - cells) + (len(cells) > 2 * width)
            candidates.append((max(misfit, 1), -block, misfit, abs(len(cells) - len(filled)), start))
    if candidates:
        start = min(candidates)[-1]
    elif _filled(rows[start]) == _numeric(rows[start]) == filled:
        return Layout(start, None, width, numbers, fractional, int(not any(map(_filled, rows[:start]))))
    names = list(rows[start])
    if row_names and len(names) == width - 1 and all(len(row) >= width for row in sample):
        names.insert(0, "")
    fits = bool(numbers) and len(names) >= width and max(_filled(names), default=0) < max(map(len, sample))
    return Layout(start + 1, names, len(names), numbers, fractional, fits * (2 if candidates else 1))


def find_decimal(numbers: Sequence[str], separator: str) -> str:
    """Take the commoner mark. Commas that could all mark thousands count only between semicolons."""
    commas = [number for number in numbers if "," in number]
    certain = separator == ";" or not all(map(_may_be_thousands, commas))
    return "," if certain and len(commas) > sum("." in number for number in numbers) else "."


def _numeric(row: Sequence[str]) -> set[int]:
    return {position for position, cell in enumerate(row) if _is_number(cell)}


def _filled(row: Sequence[str]) -> set[int]:
    return {position for position, cell in enumerate(row) if cell.strip()}


def _usual(rows: Sequence[set[int]]) -> set[int]:
    counts = Counter(position for row in rows for position in row)
    return {position for position, count in counts.items() if 2 * count >= len(rows)}
