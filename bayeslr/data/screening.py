"""Checks of measurements as a whole: features that carry nothing, and rows that were given twice."""

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.data.table import folded, listed
from bayeslr.errors import InputError
from bayeslr.types import Array

# An SD this small beside the values is rounding error; so is this eigenvalue of a correlation matrix.
_NO_SPREAD = 1e-14
_COLLINEAR = 1e-12
_NEARLY_COLLINEAR = 1e-6


def check_features_vary(data: Measurements) -> list[str]:
    """Refuse constant and collinear features, whatever their units, and warn of nearly collinear ones."""
    summary, size = data.summary, len(data.features)
    total = summary.as_one_source()
    if summary.n_rows > 1:
        _refuse_constant(data, total.within_scatter, "")
    # The scatter within sources is the stricter test, where it has the degrees of freedom.
    tested = summary if summary.within_df >= size else total
    if tested.within_df < size:
        return []
    scope = " within every source" if tested is summary else ""
    _refuse_constant(data, tested.within_scatter, scope)
    spread = np.sqrt(np.diag(tested.within_scatter))
    eigenvalues, vectors = np.linalg.eigh(tested.within_scatter / spread / spread[:, None])
    if eigenvalues[0] > (_NEARLY_COLLINEAR if tested.within_df >= 2 * size else _COLLINEAR):
        return []
    names = listed(np.array(data.features, object)[np.abs(vectors[:, 0]) > 1e-3])
    remedy = "one follows from the others. Leave one out with --features."
    if eigenvalues[0] <= _COLLINEAR:
        raise InputError(f"{data.origin.name}: the columns {names} are collinear in all rows: {remedy}")
    return [f"{data.origin.name}: the columns {names} are nearly collinear: but for rounding, {remedy}"]


def _refuse_constant(data: Measurements, scatter: Array, scope: str) -> None:
    # Sums of n equal numbers err by up to n roundings.
    rounding = max(_NO_SPREAD, np.finfo(float).eps * data.summary.replicates.max())
    level = np.abs(data.summary.mean) + np.sqrt(np.diag(data.summary.between_scatter) / len(data.labels))
    constant = np.sqrt(np.diag(scatter) / len(data.values)) <= rounding * level
    if constant.any():
        names = listed(np.array(data.features, object)[constant])
        subject = f"the columns {names} are" if constant.sum() > 1 else f"the column {names} is"
        raise InputError(
            f"{data.origin.name}: {subject} constant{scope}, in all {len(data.values):,} rows, so the spread "
            "of replicates cannot be estimated. Choose other columns with --features."
        )


def shared_row_warnings(data: Measurements, other: Measurements) -> list[str]:
    """Warn if rows of `data` are in `other` too, unless coarse rounding could explain it."""
    candidates = other.values[np.isin(other.values[:, 0], data.values[:, 0])]
    if not len(candidates):
        return []
    known = set(map(bytes, candidates))
    shared = sum(bytes(row) in known for row in data.values)
    if not shared or (shared < max(len(data.values), 2) and not _finely_recorded(data, other)):
        return []
    return [
        f"{data.origin.name}: {shared:,} of its {len(data.values):,} rows are duplicates of rows in "
        f"{other.origin.name}. A measurement that is used twice is not independent evidence, and the result "
        "is then not valid. Remove one copy, or name the item by its source, which takes it out of the "
        "background."
    ]


def _finely_recorded(data: Measurements, other: Measurements) -> bool:
    """Say whether two rows would hardly ever agree by chance: in a feature, or in all of many."""
    sample = other.values[:200]
    distinct = [len(np.unique(column)) / len(sample) for column in sample.T]
    places = max(len(repr(value)) for value in data.values[0].tolist())
    return len(distinct) >= 6 or (max(distinct) > 0.9 and places > 5)


def label_warnings(name: str, labels: tuple[str, ...]) -> list[str]:
    """Warn of labels that are probably one source typed in two ways."""
    seen: dict[str, str] = {}
    for label in labels:
        twin = seen.setdefault(folded(label), label)
        if twin != label:
            return [
                f"{name}: {twin!r} and {label!r} differ only in letter case or spacing, but were taken as "
                "two sources."
            ]
    return []


def total_row_warnings(place: str, values: Array) -> list[str]:
    """Warn if the last row is the sum of the others, as a spreadsheet's unlabelled totals are."""
    if len(values) < 3 or (np.abs(values[:-1].sum(axis=0) - values[-1]) >= 1e-4 * np.abs(values[-1])).any():
        return []
    return [f"{place}: this row is the sum of those above it. If it holds totals, remove it."]
