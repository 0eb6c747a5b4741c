"""What every study's result holds, and its netCDF file."""

import hashlib
import json
import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import pandas as pd
import xarray as xr

from bayeslr import storage
from bayeslr.display import Displayed, Section, warning_sections
from bayeslr.errors import InputError
from bayeslr.simulation.folder import RESULTS
from bayeslr.types import PathLike

FORMAT_VERSION = 1
CLASSES = {
    "consistency": "consistency:ConsistencyStudy",
    "coverage": "coverage:CoverageStudy",
    "agreement": "agreement:AgreementStudy",
    "asymptotics": "asymptotics:AsymptoticCheck",
}
_RECORDS = ("settings", "notes", "failures")
CAUSES_SHOWN = 3
MOST_DECIMALS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Study(Displayed):
    """A finished study.

    Attributes
    ----------
    data : xarray.Dataset
        Every replicate's values, labelled by cell. Those of a replicate that `failed` are NaN.
    settings : dict
        All that the result depends on, the seed included.
    notes : dict
        What was worked out before the replicates, such as the true parameters.
    failures : list of dict
        Each `cause` of failure, with its `count` and the `first` replicate that met it.
    """

    NAME: ClassVar[str]

    data: xr.Dataset
    settings: dict[str, Any]
    notes: dict[str, Any]
    failures: list[dict[str, Any]]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each cell. Each estimate has its Monte Carlo standard error in the column `*_mcse`."""
        return self._summarise()

    @abstractmethod
    def _summarise(self) -> pd.DataFrame: ...

    @abstractmethod
    def findings(self) -> dict[str, Any]:
        """Give the study's conclusions, as the JSON has them."""

    @abstractmethod
    def finding_sections(self) -> list[Section]:
        """Give the conclusions in words."""

    @abstractmethod
    def table_sections(self) -> list[Section]:
        """Give the main columns of the summary."""

    def _cautions(self) -> list[str]:
        return []

    @property
    def failed(self) -> int:
        """The number of replicates that failed."""
        return int(self.data["failed"].sum())

    @property
    def warnings(self) -> list[str]:
        total, found = self.data["failed"].size, []
        if self.failed:
            causes = "; ".join(
                "{cause} ({count:,} times, first at {first})".format(**cause)
                for cause in self.failures[:CAUSES_SHOWN]
            )
            found.append(
                f"{self.failed:,} of {total:,} replicates failed. The summary counts them in each cell, and "
                f"its estimates describe only the others. The commonest causes: {causes}."
            )
        if unconverged := int(self.data["unconverged"].sum()):
            found.append(
                f"In {unconverged:,} of {total:,} replicates an estimate fell short of its precision. They "
                "are kept, and marked `unconverged` in the data."
            )
        return [*self.notes["warnings"], *found, *self._cautions()]

    def design_section(self) -> Section:
        settings, cells = self.settings, len(self.summary)
        work = f"{settings['replicates']:,} in each of {cells:,} cells, of which {self.failed:,} failed"
        rows = [("Model", settings["model"]), *self.notes["rows"], ("Replicates", work)]
        title = f"{self.NAME.title()}, {settings['problem']}-source problem"
        return Section(title, [*rows, ("Seed", str(settings["seed"]))])

    def sections(self) -> list[Section]:
        parts = (self.table_sections(), self.finding_sections(), warning_sections(self.warnings))
        return [self.design_section(), *(section for part in parts for section in part)]

    def to_dict(self) -> dict[str, Any]:
        return {
            **{name: self.settings[name] for name in ("study", "problem", "model", "replicates", "seed")},
            **self.findings(),
            "failed": self.failed,
            "failures": self.failures,
            "summary": self.summary.to_dict("records"),
            "settings": self.settings,
            "warnings": self.warnings,
        }

    def save(self, path: PathLike) -> None:
        """Write the whole result as a netCDF file, which `xarray.open_dataset` also reads."""
        texts = {name: json.dumps(getattr(self, name)) for name in _RECORDS}
        data = self.data.assign_attrs(texts, study=self.NAME, records_sha256=_checksum(texts, self.data))
        storage.save_netcdf(path, "study", FORMAT_VERSION, xr.DataTree(data))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a finished study from its folder or its netCDF file."""
        file = Path(path, RESULTS) if Path(path).is_dir() else path
        with storage.loading(file, "study"):
            data = storage.load_netcdf(file, "study", FORMAT_VERSION).to_dataset()
            if _checksum(data.attrs, data) != data.attrs["records_sha256"]:
                raise InputError("the file is damaged: its content does not match its checksum.")
            records = [json.loads(data.attrs[name]) for name in _RECORDS]
            kind = resolve_name(f"bayeslr.simulation.{CLASSES[records[0]['study']]}")
            if not issubclass(kind, cls):
                raise InputError(f"it holds a study of {kind.NAME}, not of {cls.NAME}.")
            return kind(data.drop_attrs(deep=False), *records)


def _checksum(texts: dict[Any, str], data: xr.Dataset) -> str:
    """Cover what the file's own checksums do not: the text, the labels and the flags."""
    labels = {str(name): data[name].values.tolist() for name in data["failed"].dims}
    content = json.dumps([[texts[name] for name in _RECORDS], labels]).encode()
    return hashlib.sha256(content + data["failed"].values.tobytes()).hexdigest()


def with_error(value: float, error: float, form: str = "") -> str:
    """Write an estimate and, in brackets, its Monte Carlo standard error, by default to the digits it merits.

    Examples
    --------
    >>> with_error(0.123456, 0.0042), with_error(0.951, 0.012, ".0%"), with_error(2.5, math.nan)
    ('0.1235 (0.0042)', '95% (1%)', '2.5')
    """
    if not math.isfinite(value):
        return "none" if math.isnan(value) else "infinite"
    if not 0 <= error < math.inf:
        return format(value, form or ".3g")
    form = form or f".{min(max(1 - math.floor(math.log10(error or 1e-9)), 0), MOST_DECIMALS)}f"
    return f"{value:z{form}} ({error:{form}})"


def estimate_text(row: Any, column: str, form: str = "") -> str:
    """Write one estimate of a row of the summary."""
    return with_error(row[column], row[f"{column}_mcse"], form)
