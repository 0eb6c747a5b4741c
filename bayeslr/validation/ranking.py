"""Rank a database's sources for one recovered item."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from bayeslr import storage
from bayeslr.data.measurements import Origin
from bayeslr.data.reading import Data, Item, ReadOptions, Source, read_item, read_matched
from bayeslr.data.screening import shared_row_warnings
from bayeslr.display import Displayed, Section, power_of_ten, warning_sections
from bayeslr.errors import InputError
from bayeslr.evidence.stored import Stored
from bayeslr.models.prior import Prior, as_prior
from bayeslr.numerics.seeds import recordable_seed
from bayeslr.types import Array, PathLike, Problem, Seed
from bayeslr.validation.method import Method
from bayeslr.validation.scoring import Progress, score
from bayeslr.validation.trials import Trial, check_folds, deal_folds, held_out, with_leaks_named

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Displayed, Stored):
    """A database's sources, the best supported first.

    Attributes
    ----------
    sources : tuple of str
    log10_lr, log10_mcse : ndarray
        Each source's value as the control, and its standard error.
    top : int
        How many of them print.
    """

    sources: tuple[str, ...]
    log10_lr: Array
    log10_mcse: Array
    method: Method
    inputs: Mapping[str, Origin]
    seed: int
    warnings: tuple[str, ...]
    top: int = 10

    def _columns(self) -> dict[str, Any]:
        return {"source": self.sources, "log10_lr": self.log10_lr, "log10_mcse": self.log10_mcse}

    def to_frame(self) -> pd.DataFrame:
        """Give one row for each source, indexed by rank."""
        import pandas as pd

        return pd.DataFrame(self._columns(), pd.RangeIndex(1, len(self.sources) + 1, name="rank"))

    def save_csv(self, path: PathLike) -> None:
        """Write the whole ranking as CSV."""
        storage.write_csv(path, self.to_frame().reset_index())

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(self.method) | {"seed": self.seed}

    def to_dict(self) -> dict[str, Any]:
        """Give the content of `--json`, with every source."""
        columns = self._columns()
        ranking = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return {"ranking": ranking, **self.settings, "warnings": list(self.warnings)}

    def sections(self) -> list[Section]:
        rows = [
            (
                str(index + 1),
                self.sources[index],
                power_of_ten(value),
                f"{value:.2f}",
                f"{self.log10_mcse[index]:.2g}",
            )
            for index, value in enumerate(self.log10_lr[: self.top].tolist())
        ]
        header = ("Rank", "Source", self.method.quantity, "log10", "Its standard error")
        text = (
            f"The value is above 1 for {np.count_nonzero(self.log10_lr > 0):,} of {len(self.sources):,} "
            "sources. Each value weighs one source against a random one. The best of many needs prior odds "
            "that allow for the search, and the true source may not be in the database."
        )
        return [
            Section("Database search", self.method.rows()),
            Section("Ranking", rows, header, [text]),
            *warning_sections(self.warnings),
        ]


def rank(
    database: Data,
    recovered: Item,
    *,
    source: Source = None,
    background: Data | None = None,
    model: str = "normal",
    problem: Problem = "common",
    prior: Prior | PathLike | None = None,
    folds: int = 10,
    top: int = 10,
    rng: Seed = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[ReadOptions],
) -> Ranking:
    """Compare one recovered item with each source of a database, taken as the control.

    Parameters
    ----------
    database : path, DataFrame, xarray object or array
        Measurements of labelled sources.
    recovered : path, DataFrame, xarray object or array
        The item's rows, or `"FILE@SOURCE"`.
    background : path, DataFrame, xarray object or array, optional
        Other sources that describe the population. Without it the database is dealt into `folds` folds,
        and each is scored with the rest as background, so that no source informs its own.
    top : int
        How many sources to print. The result holds them all.
    source, model, problem, prior, rng, threads, progress, **options
        As in `validate`.

    Examples
    --------
    >>> from bayeslr.datasets import synthetic_glass
    >>> database, control, recovered = synthetic_glass()
    >>> ranking = rank(database, recovered, source="source", model="normal-plugin", rng=1)
    >>> len(ranking.sources), ranking.to_frame().columns.tolist()
    (60, ['source', 'log10_lr', 'log10_mcse'])
    """
    check_folds(folds)
    prior, seed = as_prior(prior), recordable_seed(rng)
    for_folds, for_model = np.random.default_rng(seed).spawn(2)
    first, others = (database, {}) if background is None else (background, {"database": database})
    population, apart = read_matched(
        first, others, source=source, default_features=prior.features if prior else None, **options
    )
    candidates = apart[0] if apart else population
    item = read_item(recovered, candidates, source=source, role="recovered", **options)
    prior = prior and prior.aligned_with(population)
    inputs = {"database": candidates.origin, "recovered": item.origin}
    warnings = [*population.warnings, *candidates.warnings, *item.warnings]
    if apart:
        trials = [Trial(population, candidates, item)]
        inputs["background"] = population.origin
        warnings = with_leaks_named(warnings, candidates, population) + shared_row_warnings(item, population)
    elif len(candidates.labels) < 3:
        raise InputError(
            f"{candidates.origin.name}: a database of under 3 sources needs a separate background."
        )
    else:
        everyone = np.arange(len(candidates.labels))
        dealt = deal_folds(everyone, min(folds, len(everyone)), for_folds)
        trials = [Trial(*held_out(candidates, fold), item) for fold in dealt]

    grids, doubts = score(trials, model, prior, problem, for_model, threads, progress)
    labels = [label for grid in grids for label in grid.controls]
    values = np.concatenate([grid.log10_lr for grid in grids], axis=None)
    errors = np.concatenate([grid.errors for grid in grids], axis=None)
    order = np.argsort(-values, kind="stable")
    method = Method.of(model, problem, prior, population, None if apart else len(trials))
    notes = tuple(dict.fromkeys(warnings + doubts))
    return Ranking(
        tuple(labels[index] for index in order),
        values[order],
        errors[order],
        method,
        inputs,
        seed,
        notes,
        top,
    )
