"""Reading a table from a text file or a workbook."""

import csv
import hashlib
import io
import os
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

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

    separator, layout, n_rows = _survey(content, name)
    file = _File(name, checksum, layout, decimal or find_decimal(layout.numbers, separator), "line")
    if not (bulk.is_worthwhile(len(content)) and Path(name).is_file()):
        return file.from_text(io.BytesIO(content), separator)
    # Reading a large file again costs less than holding its bytes beside its numbers.
    del content
    whole_path = Path(name).resolve()

    def row_by_row() -> Table:
        return file.from_text(whole_path.open("rb"), separator)

    columns = bulk.regular_columns(whole_path, layout, n_rows, separator, file.decimal)
    if columns is None:
        return row_by_row()
    table = file.from_columns(columns, range(layout.start + 1, layout.start + 1 + n_rows))
    return replace(table, as_written=cache(row_by_row))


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


def _survey(content: bytes, name: str) -> tuple[str, Layout, int]:
    """Give a text's separator and layout, and the number of lines below its header."""
    if JOINT.encode() in content:
        raise _not_text(name)
    head = []
    with _parsing(name):
        for line in islice(_lines(io.BytesIO(content), name), HEAD_ROWS):
            limits.check_shape(0, max(*map(line.count, ",;\t|"), len(line.split()) - 1) + 1, name)
            head.append(line)
        separator, layout = find_separator(head)
    tail = content[-1000:]
    n_rows = content.count(b"\n") - tail[len(tail.rstrip()) :].count(b"\n") + 1 - layout.start
    limits.check_shape(n_rows, layout.width, name)
    # In a single column, only these quotes tell a missing value from a blank row.
    if layout.width == 1 and (empty := re.search(rb'\n""\r?$', content, re.MULTILINE)):
        number = content.count(b"\n", 0, empty.end()) + 1
        column = listed(layout.names or ["column 1"])
        raise InputError(
            f"{name}, line {number}, column {column}: the cell is empty. Fill it or remove the row."
        )
    return separator, layout, n_rows


def _not_text(name: str) -> InputError:
    return InputError(f"{name}: its encoding is not UTF-8. Save it as 'CSV UTF-8' or as an Excel workbook.")


@contextmanager
def _parsing(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise _not_text(name) from error
    except csv.Error as error:
        raise InputError(f"{name}: it cannot be read as a table ({error}). Is a quote left open?") from error


def _lines(stream: BinaryIO, name: str) -> Iterator[str]:
    longest = limits.MAX_LINE_LENGTH
    with io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        for number, line in enumerate(iter(partial(text.readline, longest + 1), ""), 1):
            if len(line) > longest:
                raise InputError(
                    f"{name}, line {number}: it is past the limit of {longest:,} characters. "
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

    def from_text(self, stream: BinaryIO, separator: str) -> Table:
        with stream, _parsing(self.name):
            return self.from_rows(_numbered(_lines(stream, self.name), separator, self.name))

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
