"""The cells of one sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Sequence

from bayeslr.data import limits
from bayeslr.data.layout import HEAD_ROWS, find_layout
from bayeslr.data.table import as_text, find_name, listed
from bayeslr.errors import InputError

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _OLD_EXCEL))


def sheet_rows(content: bytes, name: str, sheet: str | None) -> Sequence[Sequence[object]]:
    """Give the rows of the named sheet, or of the only visible one that holds numbers, from row 1."""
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
        tables = {}
        for page in map(book.get_sheet_by_name, shown):
            last_row, last_column = page.end or (0, 0)
            limits.check_shape(last_row, last_column + 1, name)
            head = page.to_python(skip_empty_area=False, nrows=HEAD_ROWS)
            if len(shown) == 1 or find_layout([list(map(as_text, row)) for row in head]).numbers:
                tables[page.name] = page
        if len(tables) != 1:
            raise InputError(f"{name}: it has the sheets {listed(tables or shown)}. Choose one with --sheet.")
        return tables.popitem()[1].to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{name}: it is not a workbook, or is damaged or locked ({error}).") from error
