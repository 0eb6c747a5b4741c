"""Atomic writes, and versioned JSON and netCDF files that run no code when loaded."""

from __future__ import annotations

import json
import math
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslr.errors import InputError
from bayeslr.types import PathLike

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only once it is wholly written."""
    target = Path(path).resolve()
    scratch = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix}")
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"{path}: cannot be written: it is not a regular file.")
        scratch.touch()
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}.") from error
    finally:
        if scratch.exists():
            scratch.unlink()


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def spreadsheet_text(label: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(label, str) and label.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + label
    return label


def write_csv(path: PathLike, table: pd.DataFrame) -> None:
    """Write a table's columns, with every label kept as text for spreadsheets."""
    text = {name: table[name].map(spreadsheet_text) for name in table.select_dtypes(exclude="number")}
    with replacing(path) as scratch:
        table.assign(**text).rename(columns=spreadsheet_text).to_csv(scratch, index=False)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(content: Mapping[str, Any]) -> str:
    """Give strict JSON: arrays become lists, and NaN and infinities become null."""
    return json.dumps(_plain(content), indent=2, allow_nan=False)


def save_json(path: PathLike, kind: str, version: int, content: Mapping[str, Any]) -> None:
    write_text(path, to_json({"format": f"bayeslr {kind}", "format_version": version, **content}) + "\n")


def save_netcdf(path: PathLike, kind: str, version: int, tree: xr.DataTree) -> None:
    tree = tree.copy()
    tree.attrs |= {"format": f"bayeslr {kind}", "format_version": version}
    # Checksums make a damaged array fail to load, where it would otherwise give other numbers.
    checksums = {
        node.path: {
            name: {"fletcher32": True}
            for name, array in node.data_vars.items()
            if array.ndim and array.size and array.dtype.kind in "fiu"
        }
        for node in tree.subtree
    }
    with replacing(path) as scratch:
        tree.to_netcdf(scratch, engine="h5netcdf", encoding=checksums)


@contextmanager
def loading(path: PathLike, kind: str) -> Iterator[None]:
    """Turn any failure to read or rebuild a stored object into an error that names its file."""
    if not Path(path).is_file():
        raise InputError(f"{path}: there is no such file.")
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(f"{path}: this is not a {kind} file, or it is damaged ({error}).") from error


def _check_format(header: Mapping[Any, Any], kind: str, newest: int) -> None:
    if header["format"] != f"bayeslr {kind}":
        raise InputError(f"this is a {header['format']} file, not a bayeslr {kind} file.")
    version = header["format_version"]
    if not isinstance(version, int | np.integer) or version < 1:
        raise InputError(f"format_version must be a whole number from 1, not {version!r}.")
    if version > newest:
        raise InputError(
            f"its format version is {version}, and this bayeslr reads up to {newest}. Upgrade bayeslr."
        )


def load_json(path: PathLike, kind: str, newest: int) -> dict[str, Any]:
    """Read a JSON file, inside `loading`. One written by hand, with no version, is version 1."""
    content = {"format": f"bayeslr {kind}", "format_version": 1} | json.loads(Path(path).read_bytes())
    _check_format(content, kind, newest)
    return {key: value for key, value in content.items() if key not in ("format", "format_version")}


def load_netcdf(path: PathLike, kind: str, newest: int) -> xr.DataTree:
    """Read a whole netCDF file into memory, inside `loading`."""
    import xarray as xr

    with xr.open_datatree(path, engine="h5netcdf") as tree:
        _check_format(tree.attrs, kind, newest)
        return tree.load()
