"""Reading a table from a text file or a workbook."""

from __future__ import annotations

import csv
import hashlib
import io
import os
import zipfile
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

from bayeslr.data import limits
from bayeslr.data.layout import HEAD_ROWS, Layout, find_decimal, find_layout, find_separator, split
from bayeslr.data.table import JOINT, Table, as_text, find_name, listed, tidy
from bayeslr.errors import InputError
from bayeslr.types import PathLike

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_CELLS_AT_ONCE = 8192

_NumberedRows = Iterable[tuple[int, Sequence[str]]]


def read_file(path: PathLike, sheet: str | None, decimal: str | None) -> Table:
    name = os.fspath(path)
    content = _content(name)
    checksum = hashlib.sha256(content).hexdigest()
    if content.startswith((_ZIP, _OLD_EXCEL)):
        cells = _sheet_rows(content, name, sheet)
        layout = find_layout([list(map(as_text, row)) for row in cells[:HEAD_ROWS]])
        rows = enumerate((list(map(as_text, row)) for row in cells), 1)
        return _table(rows, layout, name, "row", checksum, decimal or find_decimal(layout.numbers, ""))
    try:
        lines = _lines(content, name)
        head = list(islice(lines, HEAD_ROWS))
        separator, layout = find_separator(head)
        limits.check_shape(content.count(b"\n") - layout.start, layout.width, name)
        rows_of_text = _numbered(chain(head, lines), separator, name)
        decimal = decimal or find_decimal(layout.numbers, separator)
        return _table(rows_of_text, layout, name, "line", checksum, decimal)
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


def _not_text(name: str) -> InputError:
    return InputError(f"{name}: its encoding is not UTF-8. Save it as 'CSV UTF-8' or as an Excel workbook.")


def _lines(content: bytes, name: str) -> Iterator[str]:
    if JOINT.encode() in content:
        raise _not_text(name)
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig")
    for number, line in enumerate(iter(partial(text.readline, limits.MAX_LINE_LENGTH + 1), ""), 1):
        if len(line) > limits.MAX_LINE_LENGTH:
            raise InputError(
                f"{name}, line {number}: it is past the limit of {limits.MAX_LINE_LENGTH:,} characters. "
                + limits.TRANSPOSED
            )
        if number == 1 or number < HEAD_ROWS and len(line) > limits.MAX_COLUMNS:
            limits.check_shape(0, max(map(line.count, ",;\t")) + 1, name)
        yield line


def _numbered(lines: Iterable[str], separator: str, name: str) -> _NumberedRows:
    reader, line = split(lines, separator), 1
    for row in reader:
        # An open quote swallows the rows below it into one cell, where a note with line breaks has no columns.
        if reader.line_num > line and any(_holds_rows(cell, separator, len(row)) for cell in row):
            raise InputError(f"{name}, line {line}: a quote is left open.")
        yield line, row
        line = reader.line_num + 1


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    return separator == " " or any(line.count(separator) >= width - 1 for line in cell.split("\n")[1:])


def _sheet_rows(content: bytes, name: str, sheet: str | None) -> Sequence[Sequence[object]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        size = len(content)
        if content.startswith(_ZIP):
            size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
        limits.check(size, limits.MAX_WORKBOOK_BYTES, "unpacked bytes", name=name, remedy="Save it as CSV.")
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is None:
            shown = [item.name for item in book.sheets_metadata if item.visible == SheetVisibleEnum.Visible]
        elif found := find_name(sheet, book.sheet_names):
            shown = [found]
        else:
            raise InputError(f"{name}: it has no sheet {sheet!r}. Its sheets are {listed(book.sheet_names)}.")
        used = [(page, page.end) for page in map(book.get_sheet_by_name, shown) if page.end is not None]
        if len(used) > 1:
            titles = listed(page.name for page, _ in used)
            raise InputError(f"{name}: it has the sheets {titles}. Choose one with --sheet.")
        for page, (last_row, last_column) in used:
            limits.check_shape(last_row, last_column + 1, name)
            return page.to_python(skip_empty_area=False)
        return []
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{name}: it is not a workbook, or is damaged or locked ({error}).") from error


def _table(rows: _NumberedRows, layout: Layout, name: str, unit: str, checksum: str, decimal: str) -> Table:
    names = [" ".join(tidy(cell).split()) for cell in layout.names or [""] * layout.width]
    width = len(names)
    needed = max((position + 1 for position, title in enumerate(names) if title), default=width)
    numbers = array("q")

    def checked() -> Iterator[Sequence[str]]:
        for number, row in islice(rows, layout.start, None):
            if not (row and row[0].strip()) and not any(map(str.strip, row)):
                continue
            if len(row) != width:
                if len(row) < needed or any(map(str.strip, row[width:])):
                    raise InputError(
                        f"{name}, {unit} {number}: it has {len(row)} cell{'s' * (len(row) > 1)}, starting with "
                        f"{row[0][:40]!r}, but the table has {width} columns: {listed(names)}. Look for a "
                        "missing value, a stray separator, or text below the table."
                    )
                row = [*row, *[""] * width][:width]
            numbers.append(number)
            yield row

    pieces: list[list[str]] = [[] for _ in names]
    body = checked()
    while chunk := list(islice(body, _CELLS_AT_ONCE // max(width, 1) + 16)):
        limits.check_shape(len(numbers), width, name)
        for piece, cells in zip(pieces, zip(*chunk, strict=True), strict=True):
            piece.append(JOINT.join(cells))

    columns, joined, unnamed = [], [], set()
    for position, title in enumerate(names, 1):
        text = JOINT.join(pieces.pop(0))
        if title or text.strip(JOINT + " "):
            columns.append(title or f"column {position}")
            joined.append(text)
            if not title:
                unnamed.add(columns[-1])
    return Table(
        name,
        tuple(columns),
        joined,
        len(numbers),
        lambda row: f"{unit} {numbers[row]}",
        sha256=checksum,
        decimal=decimal,
        has_header=layout.names is not None,
        indexes=frozenset(unnamed),
    )
