"""Parsing a large and regular text table at once, which is ten times quicker than row by row."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Sequence

from bayeslr.data.layout import Layout
from bayeslr.data.table import JOINT, NUMBER, Cells

SMALLEST_BYTES = 1_000_000

_is_fraction = re.compile(rf"(?=.*[.,eE])\s*{NUMBER}\s*").fullmatch


def regular_columns(
    content: bytes, layout: Layout, sample: Sequence[Sequence[str]], separator: str, decimal: str
) -> tuple[list[Cells], int] | None:
    """Give the columns and their length, if each line below the header is one whole row with no bad number.

    Columns with fractions in `sample`, the first rows of data, become numbers. The others may be labels.
    """
    import pandas as pd

    numeric = {position for row in sample for position, cell in enumerate(row) if _is_fraction(cell)}
    if not numeric or separator == decimal:
        return None
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(content),
                sep=r"\s+" if separator == " " else separator,
                decimal=decimal,
                header=None,
                skiprows=layout.start,
                skipinitialspace=True,
                na_filter=False,
                dtype={position: object for position in range(layout.width) if position not in numeric},
            )
    except ValueError:
        return None
    end = len(content) - len(content[-1000:]) + len(content[-1000:].rstrip())
    if frame.shape != (content.count(b"\n", 0, end) + 1 - layout.start, layout.width):
        return None
    columns = [column.to_numpy() for _, column in frame.items()]
    if any(columns[position].dtype.kind not in "fi" for position in numeric):
        return None
    # pandas fills out a short row with empty cells, which would hide a lost separator.
    if layout.last_named not in numeric and (columns[layout.last_named] == "").any():
        return None
    return [cells if cells.dtype.kind in "fi" else JOINT.join(cells) for cells in columns], len(frame)
