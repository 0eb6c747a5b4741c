"""GC-MS runs in ANDI/netCDF and mzML files."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bayeslr.errors import InputError
from bayeslr.types import Array, Indices, PathLike

MAX_RUN_BYTES = 2**30
# pymzml ships this ontology. Left to follow the file's own version, it could try to download one.
BUNDLED_ONTOLOGY = "4.1.79"
_SCAN_WINDOW = ("MS:1000501", "MS:1000500")
_MINUTES_PER = {"second": 1 / 60, "minute": 1.0, "UO:0000010": 1 / 60, "UO:0000031": 1.0}


@dataclass(frozen=True, eq=False)
class Run:
    """The peaks of every scan, end to end.

    Attributes
    ----------
    minutes : ndarray, shape (scans,)
    scans, masses, intensities : ndarray, shape (peaks,)
        Each peak's scan, m/z and height.
    scanned : tuple of float
        The ends of any m/z ranges that the file says were scanned.
    """

    minutes: Array
    scans: Indices
    masses: Array
    intensities: Array
    scanned: tuple[float, ...] = ()


def is_run(path: PathLike) -> bool:
    return Path(path).name.lower().endswith(tuple(_READERS))


def read_run(path: PathLike) -> Run:
    """Read a run, by its file's ending: .cdf or .nc for ANDI, .mzML or .mzML.gz for mzML."""
    file = Path(path)
    if not file.is_file():
        raise InputError(f"{path}: there is no such file.")
    if file.stat().st_size > MAX_RUN_BYTES:
        raise InputError(f"{path}: the file is past the limit of {MAX_RUN_BYTES >> 20:,} MB for a run.")
    kind, reader = next(item for ending, item in _READERS.items() if file.name.lower().endswith(ending))
    try:
        run = reader(file)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # pymzml raises bare Exceptions, among many others.
        raise InputError(f"{path}: this is not an {kind} file, or it is damaged ({error}).") from error
    if run is None or not len(run.masses):
        raise InputError(
            f"{path}: the file holds no mass spectra. Export the run with its full scans, "
            "not as a chromatogram alone."
        )
    if not len(run.scans) == len(run.masses) == len(run.intensities):
        raise InputError(f"{path}: the file is damaged: its scans, masses and intensities differ in number.")
    if not all(np.isfinite(values).all() for values in (run.minutes, run.masses, run.intensities)):
        raise InputError(f"{path}: the file is damaged: a time, mass or intensity is not a number.")
    return run


def _read_andi(path: Path) -> Run | None:
    from scipy.io import netcdf_file

    with path.open("rb") as stream, netcdf_file(stream, maskandscale=True) as file:
        if "mass_values" not in file.variables:
            return None

        def values(name: str) -> Array:
            return np.ma.filled(file.variables[name][:].astype(float), np.nan)

        counts, masses = values("point_count").astype(np.intp), values("mass_values")
        if counts.sum() != len(masses):
            raise ValueError(f"its scans list {counts.sum():,} peaks, but it holds {len(masses):,}")
        # Instruments write 0 or -9999 for a limit that they do not record.
        limits = [values(name) for name in ("mass_range_min", "mass_range_max") if name in file.variables]
        scanned = tuple(float(end) for ends in limits for end in np.unique(ends) if end > 0)
        scans = np.arange(len(counts)).repeat(counts)
        return Run(values("scan_acquisition_time") / 60, scans, masses, values("intensity_values"), scanned)


@contextmanager
def _quiet_pymzml() -> Iterator[None]:
    """Hide its complaint that a file has no index, which reading from start to end does not need."""
    logger = logging.getLogger("pymzml")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _read_mzml(path: Path) -> Run | None:
    from pymzml.run import Reader

    minutes, masses, intensities, scanned = [], [], [], set()
    with _quiet_pymzml(), Reader(str(path), obo_version=BUNDLED_ONTOLOGY) as reader:
        for scan in reader:
            terms = {term.get("accession"): term for term in scan.element.iter()}
            if scan.ms_level in (1, None) and "MS:1000514" in terms:  # The term for an m/z array.
                minutes.append(_start_time(terms.get("MS:1000016")))
                masses.append(np.asarray(scan.mz, float))
                intensities.append(np.asarray(scan.i, float))
                scanned |= {float(terms[end].get("value")) for end in _SCAN_WINDOW if end in terms}
            scan.element.clear()
    if not minutes:
        return None
    scans = np.arange(len(minutes)).repeat(list(map(len, masses)))
    return Run(np.array(minutes), scans, np.concatenate(masses), np.concatenate(intensities), tuple(scanned))


def _start_time(term: Any) -> float:
    unit = None if term is None else term.get("unitAccession", term.get("unitName"))
    if unit not in _MINUTES_PER:
        raise InputError("a scan has no start time in seconds or minutes, so this is not a GC-MS run.")
    return float(term.get("value")) * _MINUTES_PER[unit]


_ANDI, _MZML = ("ANDI/netCDF", _read_andi), ("mzML", _read_mzml)
_READERS = {".cdf": _ANDI, ".nc": _ANDI, ".netcdf": _ANDI, ".mzml": _MZML, ".mzml.gz": _MZML}
