"""The cells of one sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from bayeslr.data import limits
from bayeslr.data.layout import HEAD_ROWS, find_layout
from bayeslr.data.table import as_text, find_name, listed
from bayeslr.errors import InputError

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _OLD_EXCEL))


def sheet_rows(content: bytes, name: str, sheet: str | None) -> Iterator[list[str]]:
    """Give the rows of the named sheet, or of the only visible one that holds numbers, from row 1."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _check_size(content, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is None:
            shown = [item.name for item in book.sheets_metadata if item.visible == SheetVisibleEnum.Visible]
        elif found := find_name(sheet, book.sheet_names):
            shown = [found]
        else:
            raise InputError(f"{name}: it has no sheet {sheet!r}. Its sheets are {listed(book.sheet_names)}.")
        tables = {}
        for title in shown:
            page = book.get_sheet_by_name(title, load_merged_cells=False)
            last_row, last_column = page.end or (0, 0)
            limits.check_shape(last_row, last_column + 1, name)
            if len(shown) == 1 or find_layout(list(_as_text(page, HEAD_ROWS))).numbers:
                tables[title] = page
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{name}: it is not a workbook, or is damaged or locked ({error}).") from error
    if len(tables) != 1:
        raise InputError(f"{name}: it has the sheets {listed(tables or shown)}. Choose one with --sheet.")
    return _as_text(tables.popitem()[1])


def _check_size(content: bytes, name: str) -> None:
    """Refuse before the reader makes room for every cell up to the farthest, however stray that is."""
    size = len(content)
    if content.startswith(_ZIP):
        archive = zipfile.ZipFile(io.BytesIO(content))
        size = sum(member.file_size for member in archive.infolist())
        for member in archive.namelist():
            if not member.startswith("xl/worksheets/"):
                continue
            start = archive.open(member).read(4096).decode("ascii", "replace")
            if corner := re.search(r'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', start):
                columns = sum((ord(letter) - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                remedy = f"A sheet reaches to {corner[1]}{corner[2]}: delete its unused rows and columns."
                limits.check(
                    columns * int(corner[2]), limits.MAX_SHEET_CELLS, "cells", name=name, remedy=remedy
                )
    limits.check(size, limits.MAX_WORKBOOK_BYTES, "unpacked bytes", name=name, remedy="Save it as CSV.")


def _as_text(page: CalamineSheet, most: int | None = None) -> Iterator[list[str]]:
    from python_calamine import CellError

    for row in page.to_python(skip_empty_area=False, nrows=most, preserve_errors=True):
        yield [cell.value if isinstance(cell, CellError) else as_text(cell) for cell in row]
