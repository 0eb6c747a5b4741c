"""Who meets whom, against which background, so that no source or measurement informs its own value."""

from dataclasses import dataclass, replace

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.data.screening import shared_row_warnings
from bayeslr.data.table import listed
from bayeslr.errors import InputError
from bayeslr.types import Indices


@dataclass(frozen=True, eq=False)
class Trial:
    """One fit to a background, on which every control meets every recovered item."""

    background: Measurements
    controls: Measurements
    recovered: Measurements

    @property
    def n_pairs(self) -> int:
        return len(self.controls.labels) * len(self.recovered.labels)


def deal_folds(sources: Indices, folds: int, rng: np.random.Generator) -> list[Indices]:
    return np.array_split(rng.permutation(sources), folds)


def check_folds(folds: int) -> None:
    if not isinstance(folds, int | np.integer) or folds < 2:
        raise InputError(f"folds must be a whole number from 2, not {folds!r}.")


def held_out(data: Measurements, fold: Indices) -> tuple[Measurements, Measurements]:
    """Give the sources outside a fold, and those in it."""
    outside = np.ones(len(data.labels), bool)
    outside[fold] = False
    rest = data.take_sources(outside)
    return replace(
        rest, origin=replace(rest.origin, name=f"{rest.origin.name} less one fold")
    ), data.take_sources(fold)


def halves(data: Measurements) -> tuple[Measurements, Measurements]:
    """Split each source's rows in their order, which keeps neighbours such as repeated shots together."""
    order = np.argsort(data.codes, kind="stable")
    codes = data.codes[order]
    position = np.arange(len(codes)) - (data.counts.cumsum() - data.counts)[codes]
    early = 2 * position < data.counts[codes]
    return data.take_rows(order[early]), data.take_rows(order[~early])


def cross_validation(
    data: Measurements, folds: int, rng: np.random.Generator
) -> tuple[list[Trial], list[str]]:
    """Test each fold's sources against each other, with the other folds as background."""
    tested = np.flatnonzero(data.counts > 1)
    if len(tested) < 4:
        raise InputError(
            f"{data.origin.name}: cross-validation needs at least 4 sources with 2 or more rows each, and "
            f"there are {len(tested)}."
        )
    splits = (held_out(data, fold) for fold in deal_folds(tested, min(folds, len(tested) // 2), rng))
    singles = len(data.labels) - len(tested)
    warning = f"{singles:,} source(s) have one row, which cannot be split, and serve only as background."
    return [Trial(rest, *halves(fold)) for rest, fold in splits], [warning] * bool(singles)


def given_items(
    background: Measurements, controls: Measurements, recovered: Measurements
) -> tuple[list[Trial], list[str]]:
    """Test the controls against the recovered items. One table given as both has its replicates split."""
    names = f"{controls.origin.name} and {recovered.origin.name}"
    if set(controls.labels).isdisjoint(recovered.labels):
        raise InputError(
            f"{names} have no source label in common, so there are no same-source pairs. Their first labels "
            f"are {controls.labels[0]!r} and {recovered.labels[0]!r}."
        )
    if len({*controls.labels, *recovered.labels}) == 1:
        raise InputError(f"{names} hold one source between them, so there are no different-source pairs.")
    warnings = [*controls.warnings, *recovered.warnings]
    if found := shared_row_warnings(recovered, controls):
        in_controls, in_recovered = _labelled_rows(controls), _labelled_rows(recovered)
        shared = len(in_controls & in_recovered)
        if in_controls == in_recovered and controls.counts.max() > 1:
            controls, recovered = halves(controls)
            warnings = [text for text in warnings if text not in found]
            warnings.append(f"{names} hold the same rows, so each source's rows were split between the two.")
        elif 2 * shared > min(len(in_controls), len(in_recovered)):
            raise InputError(
                f"{names} share {shared:,} rows, which would be compared with themselves. Give each its own "
                "measurements."
            )
    for data, other in ((controls, background), (recovered, background), (recovered, controls)):
        warnings = with_leaks_named(warnings, data, other)
    return [Trial(background, controls, recovered)], warnings


def with_leaks_named(warnings: list[str], data: Measurements, other: Measurements) -> list[str]:
    """Replace the reader's warning of rows given twice with one that names the sources under test."""
    found = set(warnings).intersection(shared_row_warnings(data, other))
    if not found:
        return warnings
    known = set(map(bytes, other.values))
    codes = sorted({code for code, row in zip(data.codes, data.values, strict=True) if bytes(row) in known})
    leak = (
        f"{data.origin.name}: {len(codes):,} of its {len(data.labels):,} sources "
        f"({listed((data.labels[code] for code in codes), 5)}) have rows that are duplicates of rows in "
        f"{other.origin.name}. Those inform their own values, which is no fair test. Remove one copy."
    )
    return [leak if text in found else text for text in warnings]


def _labelled_rows(data: Measurements) -> set[tuple[str, bytes]]:
    return {(data.labels[code], bytes(row)) for code, row in zip(data.codes, data.values, strict=True)}
