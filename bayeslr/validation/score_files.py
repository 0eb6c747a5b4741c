"""Tables of scores, read and written."""

import csv
import io
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from bayeslr import storage
from bayeslr.data.measurements import Origin
from bayeslr.data.tables import Data, Table, read_table
from bayeslr.errors import InputError
from bayeslr.types import Array, PathLike
from bayeslr.validation.pairs import Pairs

_TRUTH = {"1": True, "1.0": True, "1,0": True, "true": True} | dict.fromkeys(
    ("0", "0.0", "0,0", "false"), False
)


def read_scores(data: Data, sheet: str | None, decimal: str | None) -> tuple[Pairs, Origin, tuple[str, ...]]:
    """Read `log10_lr` and `same`, with sources in `control` and `recovered`, or in `source`, if given.

    Without `same`, equal labels in `control` and `recovered` mean the same source.
    """
    table = read_table(data, role="scores", sheet=sheet, decimal=decimal)
    table.refuse_summary_rows()
    log10_lr = table.numbers([table.require("log10_lr")], infinite=True)[:, 0]
    paired = table.find("control") and table.find("recovered")
    columns = ("control", "recovered") if paired else ("source",) if table.find("source") else ()
    numbers: dict[str, int] = {}
    sources = []
    for codes, labels in map(table.labels, columns):
        sources.append(np.array([numbers.setdefault(label, len(numbers)) for label in labels])[codes])
    same = sources[0] == sources[1] if paired and not table.find("same") else _truth(table)
    try:
        pairs = Pairs.of(log10_lr, same, *sources)
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from error
    return pairs, Origin(table.name, table.sha256), table.warnings


def _truth(table: Table) -> NDArray[np.bool_]:
    column = table.require("same")
    codes, labels = table.labels(column)
    for code, label in enumerate(labels):
        if label.lower() not in _TRUTH:
            raise InputError(
                f"{table.where(int(np.argmax(codes == code)), column)}: {label[:60]!r} is not 1 (the same "
                "source) or 0 (different sources)."
            )
    return np.array([_TRUTH[label.lower()] for label in labels])[codes]


def write_pairs(path: PathLike, grids: Iterable[tuple[Sequence[str], Sequence[str], Array]]) -> None:
    """Write (control labels, recovered labels, values) grids as CSV, a control's rows in one operation."""
    with storage.replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write("control,recovered,log10_lr\n")
        for controls, recovered, values in grids:
            endings = ["", *(f"{_cell(label)},%.12g\n" for label in recovered)]
            for control, row in zip(controls, values, strict=True):
                file.write(f"{_cell(control)},".join(endings) % tuple(row.tolist()))


def _cell(label: str) -> str:
    """Quote a label for CSV, and for use in a format string."""
    text = io.StringIO()
    csv.writer(text).writerow([storage.spreadsheet_text(label)])
    return text.getvalue().removesuffix("\r\n").replace("%", "%%")
