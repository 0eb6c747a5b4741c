"""The folder in which a study keeps its settings, its unfinished work and its results."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout

from bayeslr import storage
from bayeslr.errors import InputError
from bayeslr.simulation.plan import Part
from bayeslr.types import PathLike

KIND, FORMAT_VERSION = "study settings", 1
SETTINGS, PARTS, RESULTS, SUMMARY, REPORT = (
    "settings.json",
    "parts",
    "results.nc",
    "summary.csv",
    "report.html",
)
PLOT = "plot-{}.png"


def _difference(name: str, held: Any, wanted: Any) -> str:
    there, here = json.dumps(held), json.dumps(wanted)
    return f"{name} is {there} there and {here} here" if len(there + here) < 120 else f"{name} differs"


class Folder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{path}: this is a file, and a study needs a folder.")

    def settings(self) -> dict[str, Any] | None:
        """Give the settings of the study that the folder holds, if it holds one."""
        file = self.path / SETTINGS
        if not file.exists():
            return None
        with storage.loading(file, KIND):
            held = storage.load_json(file, KIND, FORMAT_VERSION)
            if not isinstance(held["seed"], int) or held["seed"] < 0:
                raise ValueError("its seed is not a whole number")
            return held

    def _check(self, settings: Mapping[str, Any]) -> bool:
        """Refuse a folder that holds anything but this study, and tell whether the study is there."""
        held = self.settings()
        if held is None:
            names = (PARTS, RESULTS, SUMMARY, REPORT, PLOT.format("*"))
            if taken := [file.name for name in names for file in self.path.glob(name)]:
                raise InputError(
                    f"{self.path}: it holds {taken[0]}, which this study would overwrite, and no {SETTINGS}. "
                    "Choose another folder."
                )
            return False
        differing = [name for name in {**settings, **held} if held.get(name) != settings.get(name)]
        if differing:
            shown = differing[: 1 if differing[0] == "study" else 3]
            causes = "; ".join(_difference(name, held.get(name), settings.get(name)) for name in shown)
            raise InputError(
                f"{self.path}: it holds another study's settings: {causes}. Choose another folder, or "
                "repeat the settings to resume that study."
            )
        return True

    @contextmanager
    def claimed(self, settings: Mapping[str, Any]) -> Iterator[None]:
        """Hold the folder for one run of the study with these settings, given as JSON's types."""
        self._check(settings)  # Before the lock, so that a refusal touches nothing.
        lock = FileLock(self.path / ".lock", blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout as error:
            raise InputError(f"{self.path}: another run is using this folder now.") from error
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written: {error.strerror or error}.") from error
        try:
            if not self._check(settings):
                storage.save_json(self.path / SETTINGS, KIND, FORMAT_VERSION, settings)
            yield
        finally:
            lock.release()

    def keep(self, part: Part) -> None:
        (self.path / PARTS).mkdir(exist_ok=True)
        with storage.replacing(self.path / PARTS / f"{part.units[0]}.npz") as scratch:
            np.savez(scratch, units=part.units, values=part.values, failures=np.array(part.failures))

    def parts(self) -> Iterator[Part]:
        """Yield the work kept so far. A part that fails its checksum is left out, and so is done again."""
        for file in sorted((self.path / PARTS).glob("[0-9]*.npz")):
            try:
                with file.open("rb") as opened, np.load(opened) as arrays:
                    part = Part(arrays["units"], arrays["values"], arrays["failures"].tolist())
            except BadZipFile, EOFError, KeyError, NotImplementedError, OSError, RuntimeError, ValueError:
                continue
            yield part

    def drop_parts(self) -> None:
        shutil.rmtree(self.path / PARTS, ignore_errors=True)
