"""The total ion spectra of samples, from GC-MS runs and from tables."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bayeslr.data import limits
from bayeslr.data.measurements import Origin
from bayeslr.data.table import listed
from bayeslr.data.tables import Data, Table, read_table
from bayeslr.errors import InputError
from bayeslr.fire.ions import MAX_MZ, intensities, mz_columns, nominal, spans, summed, wide_spectra
from bayeslr.fire.runs import Run, is_run, read_run
from bayeslr.types import Array, Indices, PathLike

MAX_SAMPLES = 20_000
# A peak is early in this first share of a run, and dominates with this share of the ion current.
EARLY, DOMINANT = 0.25, 0.25
# A peak ends where it falls below this share of its height, or this many minutes from its top.
PEAK_FOOT, PEAK_REACH = 0.02, 0.5

_MZ_NAMES = ("mz", "m/z", "m.z", "m_z", "mass")
_INTENSITY_NAMES = ("intensity", "abundance")
_SAMPLE_NAMES = ("sample", "name", "record", "id")


@dataclass(frozen=True, eq=False)
class Spectrum:
    """One sample's total ion spectrum.

    Attributes
    ----------
    name : str
    mz, intensities : ndarray
        Every nominal m/z that was measured, in order, and its intensity. An ion not seen has 0.
    origin : Origin
    minutes : (float, float), optional
        The part of a run that was summed.
    chromatogram : ndarray, shape (2, scans), optional
        A whole run's times and total ion current.
    warnings : tuple of str
    """

    name: str
    mz: Indices
    intensities: Array
    origin: Origin = field(default_factory=Origin)
    minutes: tuple[float, float] | None = None
    chromatogram: Array | None = None
    warnings: tuple[str, ...] = ()

    def at(self, mz: Indices) -> Array:
        """Give the spectrum at these m/z values, with a base peak of 1."""
        positions = np.searchsorted(self.mz, mz).clip(max=len(self.mz) - 1)
        missing = mz[self.mz[positions] != mz]
        if len(missing):
            raise InputError(
                f"{self.origin.name}: the m/z range of {self.name!r}, {spans(self.mz)}, does not cover the "
                f"model's, {spans(mz)}: it lacks {spans(missing)}. Train a model on the range that was "
                "scanned, with --mz. If a table only leaves out ions that were not seen, list them with 0."
            )
        values = self.intensities[positions]
        if not values.max() > 0:
            raise InputError(f"{self.origin.name}: {self.name!r} has no intensity at m/z {spans(mz)}.")
        return values / values.max()


type SampleLike = Spectrum | Data
type _Named = tuple[str, Indices, Array]


def read_spectra(
    data: SampleLike,
    *,
    minutes: Sequence[float] | None = None,
    mz: Sequence[int] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> list[Spectrum]:
    """Read the samples in a GC-MS run or in a table.

    Parameters
    ----------
    data : path, DataFrame or mapping of columns
        An ANDI/netCDF or mzML run, or a table. A long table has a column `mz`, and either `intensity`
        (with `sample`, if there are several) or one column for each sample. A wide table has one row for
        each sample and one column for each m/z.
    minutes : (float, float), optional
        Sum a run's scans from and to these times only, to leave out the solvent.
    mz : (int, int), optional
        The range of m/z that a run's chromatogram is summed over.
    sheet, decimal : str, optional
        A workbook's sheet, and the decimal mark where the file leaves it in doubt.

    Examples
    --------
    >>> [spectrum] = read_spectra({"mz": [41.1, 42.9, 43.2], "intensity": [2, 3, 5]})
    >>> spectrum.mz, spectrum.intensities
    (array([41, 42, 43]), array([2., 0., 8.]))
    """
    if minutes is not None and not (len(minutes) == 2 and minutes[0] < minutes[1]):
        raise InputError(f"minutes must be two times, the earlier first; got {tuple(minutes)}.")
    if isinstance(data, str | os.PathLike) and is_run(data):
        return [_from_run(data, minutes, mz or (0, MAX_MZ))]
    if isinstance(data, Spectrum):
        spectra = [data]
    else:
        spectra = _from_table(read_table(data, role="sample", sheet=sheet, decimal=decimal))
    if minutes is None:
        return spectra
    note = (
        f"{spectra[0].origin.name} holds spectra that are already summed, so --minutes did not apply to it."
    )
    return [replace(spectrum, warnings=(*spectrum.warnings, note)) for spectrum in spectra]


def _from_run(path: PathLike, minutes: Sequence[float] | None, mz: Sequence[int]) -> Spectrum:
    run = read_run(path)
    with Path(path).open("rb") as file:
        origin = Origin(os.fspath(path), hashlib.file_digest(file, "sha256").hexdigest())
    start, stop = minutes or (run.minutes.min(), run.minutes.max())
    chosen = (run.minutes >= start) & (run.minutes <= stop)
    if not chosen.any():
        raise InputError(
            f"{path}: it has no scans from {start:g} to {stop:g} minutes. It runs from "
            f"{run.minutes.min():.2f} to {run.minutes.max():.2f}."
        )
    ions, heights = nominal(run.masses), run.intensities.clip(min=0)
    ends = np.append(nominal(np.array(run.scanned)), [ions.min(), ions.max()])
    totals = summed(ions - ends.min(), heights * chosen[run.scans], np.ptp(ends) + 1)
    current = summed(run.scans, heights * ((ions >= mz[0]) & (ions <= mz[1])), len(run.minutes))
    window = float(run.minutes[chosen].min()), float(run.minutes[chosen].max())
    chromatogram, name = np.array([run.minutes, current]), Path(path).name
    warnings = _solvent_warnings(name, run, current * chosen)
    return Spectrum(name, np.arange(len(totals)) + ends.min(), totals, origin, window, chromatogram, warnings)


def _solvent_warnings(name: str, run: Run, current: Array) -> tuple[str, ...]:
    top = int(current.argmax())
    if not current[top] or run.minutes[top] > EARLY * run.minutes.max():
        return ()
    outside = (current < PEAK_FOOT * current[top]) | (np.abs(run.minutes - run.minutes[top]) > PEAK_REACH)
    peak = np.flatnonzero(~outside & (outside.cumsum() == outside[: top + 1].sum()))
    share = current[peak].sum() / current.sum()
    if share < DOMINANT:
        return ()
    return (
        f"{name}: one early peak, from {run.minutes[peak[0]]:.2f} to {run.minutes[peak[-1]]:.2f} minutes, "
        f"dominates the spectrum with {share:.0%} of the ion current. If it is the solvent, the result is "
        "not valid: cut it out with --minutes FROM TO.",
    )


def _first_found(table: Table, names: Sequence[str]) -> str | None:
    return next(filter(None, map(table.find, names)), None)


def _from_table(table: Table) -> list[Spectrum]:
    whole = Path(table.name).name if table.sha256 else table.name
    column = _first_found(table, _MZ_NAMES)
    if column and table.holds_numbers(column):
        parts = _long(table, column, whole)
    elif not table.has_header and (bare := _bare(table, whole)):
        parts = bare
    elif len(mz_columns(table)) > 1:
        parts = _wide(table, whole)
    else:
        found = f"Its columns are {listed(table.columns)}" if table.has_header else "It has no header row"
        raise InputError(
            f"{table.name}: it holds no spectra. They need the columns mz and intensity, or a column of "
            f"sample names and then one column for each m/z. {found}."
        )
    origin = Origin(table.name, table.sha256)
    return [Spectrum(name, mz, values, origin, warnings=table.warnings) for name, mz, values in parts]


def _bare(table: Table, whole: str) -> list[_Named]:
    """Read nothing but numbers, if rising masses fill the first of two columns or else the first row."""
    limits.check(table.n_rows * (len(table.columns) > 2), MAX_SAMPLES, "samples", name=table.name)
    values = intensities(table, table.columns)
    if len(table.columns) == 2:
        return _long(table, table.columns[0], whole, table.columns[1]) if _rises(values[:, 0]) else []
    if len(values) < 2 or not _rises(values[0]) or (values[0] % 1).any():
        return []
    names = (
        [whole] if len(values) == 2 else [f"{whole}, {table.row_name(row)}" for row in range(1, len(values))]
    )
    return [(name, nominal(values[0]), row) for name, row in zip(names, values[1:], strict=True)]


def _rises(masses: Array) -> bool:
    return len(masses) > 2 and masses[0] >= 1 and bool((np.diff(masses) > 0).all())


def _wide(table: Table, whole: str) -> list[_Named]:
    limits.check(table.n_rows, MAX_SAMPLES, "samples", name=table.name)
    ions = mz_columns(table)
    labels = [column for column in table.columns if column not in ions]
    column = _first_found(table, _SAMPLE_NAMES) or min(labels, key=table.indexes.__contains__, default=None)
    if column:
        names = table.text(column)
    else:
        names = [f"{whole}, {table.row_name(row)}" for row in range(table.n_rows)]
    mz, spectra = wide_spectra(table)
    return [(name, mz, values) for name, values in zip(names, spectra, strict=True)]


def _long(table: Table, mz_column: str, whole: str, named: str | None = None) -> list[_Named]:
    table.refuse_summary_rows()
    masses = table.numbers([mz_column])[:, 0]
    if (outside := (masses < 1) | (masses > MAX_MZ)).any():
        raise InputError(
            f"{table.where(int(outside.argmax()), mz_column)}: m/z must be from 1 to {MAX_MZ:,}."
        )
    sample_column = _first_found(table, _SAMPLE_NAMES)
    others = [column for column in table.columns if column not in {mz_column, sample_column, *table.indexes}]
    named = named or _first_found(table, _INTENSITY_NAMES)
    columns = [named] if named else [column for column in others if table.holds_numbers(column)]
    if not columns:
        raise InputError(f"{table.name}: it has a column {mz_column!r}, but none of intensities.")
    if not sample_column and len(np.unique(masses)) < len(masses):
        sample_column = next((name for name in others if not table.holds_numbers(name)), None)
    codes, labels = table.labels(sample_column) if sample_column else (np.zeros(table.n_rows, np.intp), ("",))
    limits.check(len(labels) * len(columns), MAX_SAMPLES, "samples", name=table.name)

    order = np.lexsort((masses, codes))
    if (repeats := (np.diff(masses[order]) == 0) & (np.diff(codes[order]) == 0)).any():
        row = int(order[repeats.argmax() + 1])
        raise InputError(
            f"{table.where(row, mz_column)}: m/z {masses[row]:g} is listed twice for one sample. If the "
            "table holds several samples, name them in a column 'sample'."
        )
    values, parts = intensities(table, columns), []
    for label, rows in zip(labels, np.split(order, np.bincount(codes).cumsum()[:-1]), strict=True):
        ions = nominal(masses[rows])
        for column, heights in zip(columns, values[rows].T, strict=True):
            name = " ".join(filter(None, [label, column])) if len(columns) > 1 else label or whole
            parts.append((name, np.arange(ions[0], ions[-1] + 1), summed(ions - ions[0], heights)))
    return parts
