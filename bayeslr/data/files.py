"""Reading a table from a text file or a workbook."""

from __future__ import annotations

import csv
import hashlib
import io
import os
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path

from bayeslr.data import bulk, limits, workbooks
from bayeslr.data.layout import HEAD_ROWS, Layout, find_decimal, find_layout, find_separator, split
from bayeslr.data.table import JOINT, Cells, Table, heading, listed
from bayeslr.errors import InputError
from bayeslr.types import PathLike

_CELLS_AT_ONCE = 8192

_NumberedRows = Iterable[tuple[int, Sequence[str]]]


def read_file(path: PathLike, sheet: str | None, decimal: str | None) -> Table:
    name = os.fspath(path)
    content = _content(name)
    checksum = hashlib.sha256(content).hexdigest()
    if workbooks.is_workbook(content):
        rows = workbooks.sheet_rows(content, name, sheet)
        layout = find_layout(head := list(islice(rows, HEAD_ROWS)))
        file = _File(name, checksum, layout, decimal or find_decimal(layout.numbers, ""), "row")
        return file.from_rows(enumerate(chain(head, rows), 1))
    try:
        return _read_text(content, name, checksum, decimal)
    except UnicodeDecodeError as error:
        raise _not_text(name) from error
    except csv.Error as error:
        raise InputError(f"{name}: it cannot be read as a table ({error}). Is a quote left open?") from error


def _content(name: str) -> bytes:
    try:
        with Path(name).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            limits.check(size, limits.MAX_FILE_BYTES, "bytes", name=name)
            # A pipe reports no size.
            content = file.read(size or limits.MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name}: it cannot be read: {error.strerror}.") from error
    limits.check(len(content), limits.MAX_FILE_BYTES, "bytes", name=name)
    return content


def _read_text(content: bytes, name: str, checksum: str, decimal: str | None) -> Table:
    if JOINT.encode() in content:
        raise _not_text(name)
    head = []
    for line in islice(_lines(content, name), HEAD_ROWS):
        limits.check_shape(0, max(*map(line.count, ",;\t|"), len(line.split()) - 1) + 1, name)
        head.append(line)
    separator, layout = find_separator(head)
    limits.check_shape(content.count(b"\n") - layout.start, layout.width, name)
    file = _File(name, checksum, layout, decimal or find_decimal(layout.numbers, separator), "line")
    # In a single column, only these quotes tell a missing value from a blank row.
    if layout.width == 1 and (empty := re.search(rb'\n""\r?$', content, re.MULTILINE)):
        number = content.count(b"\n", 0, empty.end()) + 1
        column = listed(layout.names or ["column 1"])
        raise InputError(
            f"{name}, line {number}, column {column}: the cell is empty. Fill it or remove the row."
        )

    def row_by_row() -> Table:
        return file.from_rows(_numbered(_lines(content, name), separator, name))

    if len(content) >= bulk.SMALLEST_BYTES:
        sample = list(islice(split(head, separator), layout.start, layout.start + 20))
        if regular := bulk.regular_columns(content, layout, sample, separator, file.decimal):
            columns, n_rows = regular
            table = file.from_columns(columns, range(layout.start + 1, layout.start + 1 + n_rows))
            return replace(table, as_written=cache(row_by_row))
    return row_by_row()


def _not_text(name: str) -> InputError:
    return InputError(f"{name}: its encoding is not UTF-8. Save it as 'CSV UTF-8' or as an Excel workbook.")


def _lines(content: bytes, name: str) -> Iterator[str]:
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig")
    for number, line in enumerate(iter(partial(text.readline, limits.MAX_LINE_LENGTH + 1), ""), 1):
        if len(line) > limits.MAX_LINE_LENGTH:
            raise InputError(
                f"{name}, line {number}: it is past the limit of {limits.MAX_LINE_LENGTH:,} characters. "
                + limits.TRANSPOSED
            )
        yield line


def _numbered(lines: Iterable[str], separator: str, name: str) -> _NumberedRows:
    reader, line = split(lines, separator), 1
    for row in reader:
        # An open quote swallows whole rows into one cell, unlike a note with line breaks.
        if reader.line_num > line and any(_holds_rows(cell, separator, len(row)) for cell in row):
            raise InputError(f"{name}, line {line}: a quote is left open.")
        yield line, row
        line = reader.line_num + 1


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    return separator == " " or any(line.count(separator) >= width - 1 for line in cell.split("\n")[1:])


@dataclass(frozen=True)
class _File:
    """A file whose layout is known. `unit` is what its user calls a row."""

    name: str
    checksum: str
    layout: Layout
    decimal: str
    unit: str

    def from_rows(self, rows: _NumberedRows) -> Table:
        width, numbers = self.layout.width, array("q")

        def data_rows() -> Iterator[Sequence[str]]:
            for number, row in islice(rows, self.layout.start, None):
                if (row and row[0].strip()) or any(map(str.strip, row)):
                    numbers.append(number)
                    yield row if len(row) == width else self._fitted(row, number)

        pieces: list[list[str]] = [[] for _ in range(width)]
        body = data_rows()
        while chunk := list(islice(body, _CELLS_AT_ONCE // max(width, 1) + 16)):
            limits.check_shape(len(numbers), width, self.name)
            for piece, cells in zip(pieces, zip(*chunk, strict=True), strict=True):
                piece.append(JOINT.join(cells))
        return self.from_columns([JOINT.join(pieces.pop(0)) for _ in range(width)], numbers)

    def _fitted(self, row: Sequence[str], number: int) -> Sequence[str]:
        """Add or drop the empty cells that trailing separators make, and refuse any other difference."""
        width = self.layout.width
        if len(row) <= self.layout.last_named or any(map(str.strip, row[width:])):
            names = f": {listed(self.layout.names)}" if self.layout.names else ""
            raise InputError(
                f"{self.name}, {self.unit} {number}: it has {len(row)} cell{'s' * (len(row) > 1)}, starting "
                f"with {row[0][:40]!r}, but the table has {width} column{'s' * (width > 1)}{names}. "
                "Look for a missing value, a stray separator, or text below the table."
            )
        return [*row, *[""] * width][:width]

    def from_columns(self, columns: Sequence[Cells], numbers: Sequence[int]) -> Table:
        titles = map(heading, self.layout.names or [""] * len(columns))
        kept = [
            (title or f"column {position}", cells, bool(title))
            for position, (title, cells) in enumerate(zip(titles, columns, strict=True), 1)
            if title or not isinstance(cells, str) or cells.strip(JOINT + " ")
        ]
        gaps = len(kept) == 1 and numbers and numbers[-1] - numbers[0] >= len(numbers)
        return Table(
            self.name,
            tuple(title for title, _, _ in kept),
            [cells for _, cells, _ in kept],
            len(numbers),
            lambda row: f"{self.unit} {numbers[row]}",
            sha256=self.checksum,
            decimal=self.decimal,
            has_header=self.layout.names is not None,
            indexes=frozenset(title for title, _, named in kept if not named),
            warnings=(f"{self.name}: blank rows in its only column were passed over.",) if gaps else (),
        )
