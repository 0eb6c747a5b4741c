"""The largest inputs that bayeslr takes. Past them it refuses at once, before memory or time runs out."""

from numbers import Integral

from bayeslr.errors import InputError

MAX_FEATURES = 100
MAX_ROWS = 5_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 50_000_000
MAX_LINE_LENGTH = 1_000_000
MAX_FILE_BYTES = 500_000_000
MAX_WORKBOOK_BYTES = 200_000_000
MAX_SHEET_CELLS = 10_000_000
MAX_MAGNITUDE = 1e100
MAX_DRAWS = 1_000_000
MAX_DRAWN_VALUES = 200_000_000
MAX_PAIRS = 25_000_000

TRANSPOSED = "Each row must be one measurement and each column one feature: is the table the wrong way round?"


def check(count: int, limit: int, what: str, *, name: str = "", remedy: str = "") -> None:
    """Refuse `count` of `what` if that is past the limit. `name` says whose they are."""
    if count > limit:
        place = f"{name}: " if name else ""
        raise InputError(f"{place}{count:,} {what} are past the limit of {limit:,}. {remedy}".rstrip())


def check_shape(rows: int, columns: int, name: str) -> None:
    check(columns, MAX_COLUMNS, "columns", name=name, remedy=TRANSPOSED)
    check(rows, MAX_ROWS, "rows", name=name)
    check(rows * columns, MAX_CELLS, "cells", name=name)


def check_features(count: int, name: str) -> None:
    check(count, MAX_FEATURES, "features", name=name, remedy=f"Choose some with --features. {TRANSPOSED}")


def check_draws(count: int) -> None:
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"draws must be a whole number from 1, not {count!r}.")
    check(count, MAX_DRAWS, "draws")


def check_pairs(count: int) -> None:
    check(count, MAX_PAIRS, "pairs", remedy="Use fewer sources.")
