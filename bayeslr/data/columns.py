"""Telling features from the columns that count or group rows."""

import re
import shlex
from collections.abc import Collection, Sequence

import numpy as np

from bayeslr.data.table import Table, listed
from bayeslr.types import Array, Indices

_LEVEL = r"frag(?:ment)?s?|pieces?|shards?|particles?|subsample|specimen"
_SERIAL = r"id|no|nr|num|number|index|idx|code"
# These are never measurements, whatever they hold.
_LABEL_NAME = re.compile(
    rf"(?:{_LEVEL}|rep(?:licate|eat|etition)?s?|shot|run|row|sample|item|source|pane|batch|lot|case|label|name)"
    rf"(?: ?(?:{_SERIAL}))?|(?:.* )?id|id .*|date|notes?|comments?|remarks?"
)
# These are counters if they hold whole numbers: I is also iodine, and an index may be refractive.
_COUNTER_NAME = re.compile(
    r"[ijn]|obs(?:ervation)?|meas(?:urement)?|tablet|spot|scan|seq(?:uence)?|order|year|day|window|group|class|"
    rf"level|(?:.* )?(?:{_SERIAL})|.*number|"
)
_FEWEST_ROWS_OF_A_PATTERN = 6


def _words(column: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", column))).casefold()


def measured_columns(table: Table, codes: Indices | None, taken: Collection[str | None]) -> list[str]:
    """Give the columns that hold measurements, among those not `taken` for something else.

    Counters are known by their names and, given each row's source in `codes`, by their values.
    """
    measured = []
    for column in table.columns:
        if column in taken or column in table.indexes or _LABEL_NAME.fullmatch(words := _words(column)):
            continue
        if table.holds_numbers(column):
            values = table.whole_numbers(column)
            if values is None or not (_COUNTER_NAME.fullmatch(words) or _counts_rows(values, codes)):
                measured.append(column)
    return measured


def _counts_rows(values: Array, codes: Indices | None) -> bool:
    """Say whether whole numbers run 1, 2, 3 through the table, or afresh in nearly every source."""
    if codes is None or len(values) < _FEWEST_ROWS_OF_A_PATTERN or not 0 < np.ptp(values) < 2 * len(values):
        return False
    first, span, steps = values.min(), int(np.ptp(values)) + 1, np.diff(values)
    if (steps > 0).all() or (first in (0, 1) and ((steps == 0) | (steps == 1)).all()):
        return True
    if len(values) == span == len(np.unique(values)):
        return True
    sources, offsets = np.divmod(np.unique(codes * span + (values - first).astype(np.intp)), span)
    kinds = np.bincount(sources)
    from_first = np.bincount(sources, offsets) == kinds * (kinds - 1) / 2
    return bool(from_first.mean() >= 0.9 and 2 * np.sum(kinds > 1) > np.sum(np.bincount(codes) > 1))


def left_out_warnings(table: Table, columns: Sequence[str]) -> list[str]:
    if not columns:
        return []
    return [f"{table.name}: not used as features: {listed(columns, 30)}. --features chooses the features."]


def level_warnings(table: Table, codes: Indices, unused: Sequence[str]) -> list[str]:
    """Warn of an unused column that divides sources into groups of several rows, as fragments do."""
    levels = []
    for column in unused:
        if table.columns.count(column) > 1:
            continue
        groups, labels = table.labels(column, empty=True)
        keys = codes * len(labels) + groups
        sizes = np.unique(keys, return_counts=True)[1]
        by_name = re.search(rf"\b(?:{_LEVEL})", _words(column)) is not None
        divides = len(sizes) > codes.max() + 1 and "" not in labels
        if (by_name and sizes.max() > 1) or (divides and 2 * sizes[sizes > 1].sum() >= table.n_rows):
            # Shot numbers repeat within a source too, but a fragment's rows lie together.
            levels.append((not by_name, np.count_nonzero(np.diff(keys)), column, len(sizes)))
    if not levels:
        return []
    *_, column, count = min(levels)
    return [
        f"{table.name}: column {column!r} looks like a level within the sources: it puts {table.n_rows:,} "
        f"rows in {count:,} group{'s' * (count > 1)}. Every row was counted as an independent replicate, "
        "which OVERSTATES THE EVIDENCE if they are repeated shots of one fragment. Average them with "
        f"--fragment {shlex.quote(column)}."
    ]
