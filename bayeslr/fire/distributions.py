"""How often each class of liquid, and no liquid at all, turns up in a population of debris."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bayeslr.data.tables import read_table
from bayeslr.errors import InputError
from bayeslr.fire.ions import summed
from bayeslr.fire.library import CLASSES, SUBSTRATE, Library, class_code, class_codes
from bayeslr.types import Array, Indices, PathLike

# Printed shares are rounded, so a total this near 1 is left as it is for Eq 7.
ROUNDING = 0.02


@dataclass(frozen=True, eq=False)
class Distribution:
    """Each class's share of a population.

    Attributes
    ----------
    name : str
    shares : ndarray, shape (9,)
        In the order of `CLASSES`. Counts and percentages are turned into shares.

    Examples
    --------
    >>> Distribution.of({"GAS": 30, "PD": 10, "SUB": 60}).to_dict()
    {'GAS': 0.3, 'PD': 0.1, 'SUB': 0.6}
    """

    name: str
    shares: Array

    def __post_init__(self) -> None:
        shares = np.array(self.shares, dtype=float)
        if shares.shape != (len(CLASSES),) or not (np.isfinite(shares) & (shares >= 0)).all():
            raise InputError(f"Distribution {self.name}: each class needs a finite share, not below zero.")
        if not (shares[SUBSTRATE] and shares[:SUBSTRATE].any()):
            raise InputError(f"Distribution {self.name}: it needs a share for SUB, and one for some liquid.")
        if abs(shares.sum() - 1) > ROUNDING:
            shares /= shares.sum()
        shares.flags.writeable = False
        vars(self).update(shares=shares)

    @classmethod
    def of(cls, shares: Mapping[str, float], name: str = "own") -> Distribution:
        """Build a distribution from the shares of some classes. The others have none."""
        codes = [class_code(str(label), f"Distribution {name}") for label in shares]
        try:
            values = np.array(list(shares.values()), dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"Distribution {name}: its shares must be numbers ({error}).") from error
        return cls(name, summed(np.array(codes, np.intp), values, len(CLASSES)))

    @classmethod
    def load(cls, path: PathLike) -> Distribution:
        """Read a table of two columns, classes and their shares. It is named after the file."""
        table = read_table(path)
        columns = list(filter(None, map(table.find, ("class", "share"))))
        if len(columns) < 2:
            columns = [column for column in table.columns if column not in table.indexes]
        shares = [column for column in columns if table.holds_numbers(column)]
        if (len(columns), len(shares)) != (2, 1):
            raise InputError(f"{table.name}: a distribution has two columns, headed class and share.")
        codes = class_codes(table, columns[columns[0] == shares[0]])
        return cls(Path(path).stem, summed(codes, table.numbers(shares)[:, 0], len(CLASSES)))

    def to_dict(self) -> dict[str, float]:
        """Give the classes that have a share."""
        return {label: share for label, share in zip(CLASSES, self.shares.tolist(), strict=True) if share}

    def counts(self, total: int) -> Indices:
        """Share out a number of mixtures, by largest remainders."""
        exact = total * self.shares / self.shares.sum()
        counts = exact.astype(np.intp)
        counts[np.argsort(counts - exact, kind="stable")[: total - counts.sum()]] += 1
        return counts

    def missing_from(self, library: Library) -> list[str]:
        """List the classes that have a share but no record."""
        return [label for label in self.to_dict() if CLASSES.index(label) not in library.class_codes]

    def within(self, library: Library) -> Distribution:
        """Give the share of any liquids that a library lacks to those that it has."""
        shares = self.shares * np.isin(range(len(CLASSES)), library.class_codes)
        if not (shares[SUBSTRATE] and shares[:SUBSTRATE].any()):
            missing = ", ".join(self.missing_from(library))
            raise InputError(
                f"{library.origin.name}: distribution {self.name} needs records of {missing} in it."
            )
        shares[:SUBSTRATE] *= self.shares[:SUBSTRATE].sum() / shares[:SUBSTRATE].sum()
        return Distribution(self.name, shares)

    def _product_shares(self, library: Library) -> tuple[Array, Array]:
        records = np.bincount(library.class_codes, minlength=len(CLASSES))
        shares = np.bincount(library.product_codes, (self.shares / records.clip(min=1))[library.class_codes])
        is_substrate = library.product_classes == SUBSTRATE
        return shares[~is_substrate], shares[is_substrate]

    def products_in(self, library: Library) -> list[int]:
        """Count the liquid products and the substrates that mixtures can hold."""
        return [int(np.count_nonzero(shares)) for shares in self._product_shares(library)]

    def effective_products(self, library: Library) -> tuple[float, float]:
        """Count them by Kish's rule, under which a few products with large shares count for less."""
        liquids, substrates = (part.sum() ** 2 / (part @ part) for part in self._product_shares(library))
        return float(liquids), float(substrates)


_TABLE_1 = {
    "A": (0.063, 0.063, 0.063, 0.063, 0.063, 0.063, 0.063, 0.063, 0.500),
    "B": (0.094, 0.094, 0.094, 0.094, 0.094, 0.094, 0.094, 0.094, 0.250),
    "C": (0.042, 0.041, 0.062, 0.164, 0.030, 0.028, 0.123, 0.295, 0.215),
    "D": (0.044, 0.281, 0.054, 0.000, 0.034, 0.039, 0.034, 0.118, 0.394),
    "E": (0.005, 0.330, 0.003, 0.058, 0.002, 0.003, 0.012, 0.062, 0.525),
    "F": (0.000, 0.500, 0.000, 0.000, 0.000, 0.000, 0.000, 0.000, 0.500),
}
DISTRIBUTIONS = {name: Distribution(name, np.array(shares)) for name, shares in _TABLE_1.items()}

type DistributionLike = Distribution | Mapping[str, float] | PathLike


def as_distribution(distribution: DistributionLike) -> Distribution:
    """Accept a letter of Table 1, a mapping of shares or the path of a table."""
    if isinstance(distribution, Distribution):
        return distribution
    if isinstance(distribution, Mapping):
        return Distribution.of(distribution)
    if isinstance(distribution, str) and distribution.upper() in DISTRIBUTIONS:
        return DISTRIBUTIONS[distribution.upper()]
    if not (isinstance(distribution, str | os.PathLike) and Path(distribution).is_file()):
        raise InputError(
            f"A distribution is one of {', '.join(DISTRIBUTIONS)} or a file of classes and shares, "
            f"not {distribution!r}."
        )
    return Distribution.load(distribution)


def similarity(first: DistributionLike, second: DistributionLike) -> float:
    """Give the similarity of two distributions, from 1 downwards (Eq 6, 7).

    Examples
    --------
    >>> round(similarity("A", "F"), 3)
    0.681
    """
    return float(1 / (1 + np.linalg.norm(as_distribution(first).shares - as_distribution(second).shares)))
