"""Parsing a large and regular text table at once, which is ten times quicker than row by row."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bayeslr.data.layout import Layout
from bayeslr.data.table import JOINT, Cells

if TYPE_CHECKING:
    import pandas as pd

SMALLEST_BYTES = 100_000
_CELLS_AT_ONCE = 100_000


def is_worthwhile(size: int) -> bool:
    """Say whether a file of so many bytes repays pandas' overhead, and its import if still to come."""
    return size >= SMALLEST_BYTES * (1 if "pandas" in sys.modules else 30)


def regular_columns(
    path: Path, layout: Layout, n_rows: int, separator: str, decimal: str
) -> list[Cells] | None:
    """Give the columns, if each of the `n_rows` lines below the header is one whole row with no bad number.

    Columns that start with fractions become numbers. The others may be labels.
    """
    import pandas as pd

    if not layout.fractional or max(layout.fractional) >= layout.width or separator == decimal:
        return None
    numbers = dict(zip(layout.fractional, np.empty((len(layout.fractional), n_rows)), strict=True))
    texts: dict[int, list[str]] = {
        position: [] for position in range(layout.width) if position not in numbers
    }
    done = 0
    try:
        with pd.read_csv(
            path,
            compression=None,
            sep=r"\s+" if separator == " " else separator,
            decimal=decimal,
            header=None,
            skiprows=layout.start,
            skipinitialspace=True,
            na_filter=False,
            dtype=dict.fromkeys(texts, object),
            low_memory=False,
            chunksize=max(_CELLS_AT_ONCE // layout.width, 1000),
        ) as chunks:
            for chunk in chunks:
                if not _is_regular(chunk, layout):
                    return None
                for position, column in enumerate(cells.to_numpy() for _, cells in chunk.items()):
                    if position in numbers:
                        numbers[position][done : done + len(chunk)] = column
                    else:
                        texts[position].append(JOINT.join(column))
                done += len(chunk)
    except ValueError:
        return None
    if done != n_rows:
        return None
    return [JOINT.join(texts[at]) if at in texts else numbers[at] for at in range(layout.width)]


def _is_regular(chunk: pd.DataFrame, layout: Layout) -> bool:
    kinds = [dtype.kind for dtype in chunk.dtypes]
    if len(kinds) != layout.width or any(kinds[position] not in "fi" for position in layout.fractional):
        return False
    # pandas fills out a short row with empty cells, which would hide a lost separator.
    return layout.last_named in layout.fractional or not (chunk[layout.last_named] == "").any()
