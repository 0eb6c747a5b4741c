"""A library of total ion spectra of ignitable liquids and substrates."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bayeslr.data import limits
from bayeslr.data.measurements import Origin
from bayeslr.data.table import folded
from bayeslr.data.tables import Data, Table, read_table
from bayeslr.errors import InputError
from bayeslr.fire.ions import mz_columns, spans, wide_spectra
from bayeslr.types import Array, Indices

if TYPE_CHECKING:
    import pandas as pd

MAX_IONS = 600
MAX_RECORDS = 50_000

CLASS_NAMES = {
    "AR": "aromatic solvents",
    "GAS": "gasoline",
    "ISO": "isoparaffinic solvents",
    "MISC": "miscellaneous",
    "NP": "naphthenic paraffinic solvents",
    "NA": "normal alkanes",
    "OXY": "oxygenates",
    "PD": "petroleum distillates",
    "SUB": "substrates",
}
CLASSES = tuple(CLASS_NAMES)
SUBSTRATE = CLASSES.index("SUB")
_SPELLINGS = {
    spelling.lower(): code
    for code, (short, name) in enumerate(CLASS_NAMES.items())
    for spelling in (short, name, name.removesuffix("s"))
} | dict.fromkeys(("lpd", "mpd", "hpd"), CLASSES.index("PD"))


def class_code(label: str, place: str) -> int:
    """Find a class from its abbreviation or name, or from a label such as "Gasoline (GAS)"."""
    spelling = re.sub(r".*\((.*)\)", r"\1", folded(label))
    if spelling not in _SPELLINGS:
        raise InputError(f"{place}: {label!r} is not a class. The classes are {', '.join(CLASSES)}.")
    return _SPELLINGS[spelling]


def class_codes(table: Table, column: str) -> Indices:
    codes, labels = table.labels(column)
    places = (table.where(int(np.argmax(codes == code)), column) for code in range(len(labels)))
    return np.array(list(map(class_code, labels, places, strict=True)))[codes]


@dataclass(frozen=True, eq=False, repr=False)
class Library:
    """Checked records, as `read_library` gives them.

    Attributes
    ----------
    spectra : ndarray, shape (records, m/z)
        Each has a base peak of 1.
    mz : ndarray
    class_codes : ndarray, shape (records,)
        Positions in `CLASSES`.
    records, products : tuple of str
        Records of one product, such as a liquid at several stages of weathering, are not independent.
    origin : Origin
    warnings : tuple of str
    """

    spectra: Array
    mz: Indices
    class_codes: Indices
    records: tuple[str, ...]
    products: tuple[str, ...]
    origin: Origin
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Library {self.origin.name}: {self.description}>"

    @property
    def description(self) -> str:
        liquids, substrates = self.product_counts
        return (
            f"{len(self.records):,} records of {liquids:,} liquid products and {substrates:,} substrates, "
            f"m/z {spans(self.mz)}"
        )

    @cached_property
    def product_codes(self) -> Indices:
        """Number each record's product. A liquid and a substrate are two products even under one name."""
        keys = zip((self.class_codes == SUBSTRATE).tolist(), self.products, strict=True)
        codes: dict[tuple[bool, str], int] = {}
        return np.array([codes.setdefault(key, len(codes)) for key in keys])

    @cached_property
    def product_classes(self) -> Indices:
        """The class of each product's first record."""
        return self.class_codes[np.unique(self.product_codes, return_index=True)[1]]

    @property
    def product_counts(self) -> tuple[int, int]:
        """The numbers of liquid products and of substrates."""
        substrates = int((self.product_classes == SUBSTRATE).sum())
        return len(self.product_classes) - substrates, substrates

    def take(self, records: ArrayLike) -> Library:
        """Keep some records, by position or mask."""
        rows = np.arange(len(self.records))[np.asarray(records)]
        return replace(
            self,
            spectra=self.spectra[rows],
            class_codes=self.class_codes[rows],
            records=tuple(self.records[row] for row in rows),
            products=tuple(self.products[row] for row in rows),
        )

    def to_frame(self) -> pd.DataFrame:
        """Give the table that `read_library` reads."""
        import pandas as pd

        labels = {
            "record": self.records,
            "product": self.products,
            "class": np.take(CLASSES, self.class_codes),
        }
        return pd.DataFrame(labels | dict(zip(map(str, self.mz), self.spectra.T, strict=True)))


type LibraryLike = Library | Data


def read_library(
    data: LibraryLike,
    *,
    mz: Sequence[int] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Library:
    """Read a table with the columns `record`, `product` and `class`, and one column for each m/z.

    Parameters
    ----------
    data : path, DataFrame or Library
        A class is one of `CLASSES`. Intensities may be on any scale. Other columns are passed over.
    mz : (int, int), optional
        Use this range of m/z only, such as the one that casework is scanned over.
    sheet, decimal : str, optional
        A workbook's sheet, and the decimal mark where the file leaves it in doubt.

    Examples
    --------
    >>> read_library({"product": ["a", "b"], "class": ["GAS", "SUB"], "43": [2, 9], "91": [8, 3]}).spectra[0]
    array([0.25, 1.  ])
    """
    if isinstance(data, Library):
        library = data
    else:
        library = _from_table(read_table(data, role="the library", sheet=sheet, decimal=decimal))
    if mz is not None:
        library = _cropped(library, *mz)
    name = library.origin.name
    limits.check(len(library.mz), MAX_IONS, "m/z values", name=name, remedy="Choose a range with --mz.")
    base_peaks = library.spectra.max(axis=1, keepdims=True)
    if not base_peaks.all():
        empty = library.records[base_peaks.argmin()]
        raise InputError(f"{name}: record {empty!r} has no intensity at m/z {spans(library.mz)}.")
    return library if (base_peaks == 1).all() else replace(library, spectra=library.spectra / base_peaks)


def _from_table(table: Table) -> Library:
    limits.check(table.n_rows, MAX_RECORDS, "records", name=table.name)
    classes = class_codes(table, table.find("ASTM class") or table.require("class"))
    if len(mz_columns(table)) < 2:
        raise InputError(f"{table.name}: a library needs one column for each m/z, headed 30, 31 and so on.")
    mz, spectra = wide_spectra(table)
    named = table.find("record")
    records = table.text(named) if named else list(map(table.row_name, range(table.n_rows)))
    warnings = list(table.warnings)
    if table.find("product"):
        products = list(map(folded, table.text("product")))
    else:
        products = records
        warnings.append(
            f"{table.name} has no column 'product', so each record counts as a product of its own. If some "
            "are the same product weathered, validation and calibration will be too hopeful."
        )
    origin = Origin(table.name, table.sha256)
    return Library(spectra, mz, classes, tuple(records), tuple(products), origin, tuple(warnings))


def _cropped(library: Library, lowest: int, highest: int) -> Library:
    kept = (library.mz >= lowest) & (library.mz <= highest)
    if kept.sum() < 2:
        raise InputError(
            f"{library.origin.name}: m/z {lowest} to {highest} leaves fewer than two of its values, "
            f"{spans(library.mz)}."
        )
    return replace(library, spectra=library.spectra[:, kept], mz=library.mz[kept])
