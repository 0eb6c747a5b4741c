"""The result of `validate`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslr.data import limits
from bayeslr.types import Array, PathLike
from bayeslr.validation.method import Method
from bayeslr.validation.metrics import Evaluation
from bayeslr.validation.pairs import Pairs
from bayeslr.validation.score_files import write_pairs
from bayeslr.validation.scores import checked
from bayeslr.validation.scoring import Grid

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_DIMS = ("control", "recovered")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Validation(Evaluation):
    """Every pair's value, with the metrics of an `Evaluation`.

    Attributes
    ----------
    log10_lr, log10_mcse : xarray.DataArray
        The values and their standard errors, over `control` and `recovered`. In a cross-validation, pairs
        from different folds never meet and are NaN; `to_frame` lists only those that do.
    log10_plugin_lr : xarray.DataArray or None
        The normal plug-in ratios, beside Bayes factors.
    method : Method
    """

    method: Method
    grids: tuple[Grid, ...]
    plugin_grids: tuple[Grid, ...]

    @cached_property
    def log10_lr(self) -> xr.DataArray:
        return self._labelled("log10_lr", [grid.log10_lr for grid in self.grids])

    @cached_property
    def log10_mcse(self) -> xr.DataArray:
        return self._labelled("log10_mcse", [grid.errors for grid in self.grids])

    @cached_property
    def log10_plugin_lr(self) -> xr.DataArray | None:
        values = [grid.log10_lr for grid in self.plugin_grids]
        return self._labelled("log10_plugin_lr", values) if values else None

    @cached_property
    def cllr_plugin(self) -> float | None:
        """The Cllr of the normal plug-in ratios of the same pairs, beside Bayes factors."""
        return float(self.pairs(plugin=True).scores.cllr()) if self.plugin_grids else None

    def pairs(self, *, plugin: bool = False) -> Pairs:
        """Give the values, or the plug-in ratios beside them, as flat arrays with their truth."""
        return as_pairs(self.plugin_grids if plugin else self.grids)

    def _labelled(self, name: str, blocks: Sequence[Array]) -> xr.DataArray:
        import xarray as xr
        from scipy.linalg import block_diag

        controls = [label for grid in self.grids for label in grid.controls]
        recovered = [label for grid in self.grids for label in grid.recovered]
        size, remedy = len(controls) * len(recovered), "Use to_frame(), which has only the pairs that met."
        limits.check(size, 5 * limits.MAX_PAIRS, "cells of the array", remedy=remedy)
        values = block_diag(*blocks)
        values[~block_diag(*(np.ones(block.shape, bool) for block in blocks))] = np.nan
        return xr.DataArray(values, {"control": controls, "recovered": recovered}, _DIMS, name)

    def to_frame(self) -> pd.DataFrame:
        """Give one row for each pair, with its labels, truth, value and standard error."""
        import pandas as pd

        pairs = self.pairs()
        labels = list(_numbered(self.grids))
        columns = {
            "control": pd.Categorical.from_codes(pairs.first, labels),
            "recovered": pd.Categorical.from_codes(pairs.second, labels),
            "same": pairs.same,
            "log10_lr": pairs.log10_lr,
            "log10_mcse": _flat([grid.errors for grid in self.grids]),
        }
        if self.plugin_grids:
            columns["log10_plugin_lr"] = _flat([grid.log10_lr for grid in self.plugin_grids])
        return pd.DataFrame(columns)

    def save_pairs(self, path: PathLike) -> None:
        """Write a CSV file with the columns `control`, `recovered` and `log10_lr`, which `evaluate` reads."""
        write_pairs(path, ((grid.controls, grid.recovered, grid.log10_lr) for grid in self.grids))

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(self.method) | super().settings

    @property
    def description(self) -> str:
        return "; ".join(f"{name.lower()}: {text}" for name, text in self.method.rows())

    def _overview(self) -> list[tuple[str, str]]:
        return self.method.rows() + super()._overview()

    def _values(self) -> dict[str, float | None]:
        return super()._values() | ({"cllr_plugin": self.cllr_plugin} if self.plugin_grids else {})


def _flat(blocks: Sequence[np.ndarray]) -> np.ndarray:
    return blocks[0].ravel() if len(blocks) == 1 else np.concatenate(blocks, axis=None)


def _numbered(grids: Sequence[Grid]) -> dict[str, int]:
    labels = dict.fromkeys(label for grid in grids for label in grid.controls + grid.recovered)
    return {label: number for number, label in enumerate(labels)}


def as_pairs(grids: Sequence[Grid]) -> Pairs:
    """List the grids' pairs. Equal labels mean the same source."""
    numbers = _numbered(grids)
    firsts, seconds = [], []
    for grid in grids:
        rows, columns = (
            np.array([numbers[label] for label in side], np.int32) for side in (grid.controls, grid.recovered)
        )
        firsts.append(rows.repeat(len(columns)))
        seconds.append(np.tile(columns, len(rows)))
    first, second = _flat(firsts), _flat(seconds)
    return Pairs(*checked(_flat([grid.log10_lr for grid in grids]), first == second), first, second)
