"""ArviZ's R-hat and effective sample size, for every distinct scalar of a posterior."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import xarray as xr
from scipy.special import ndtri

from bayeslr.models.protocol import Effort
from bayeslr.types import Array


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Rank-normalised split R-hat and bulk ESS, equal to the defaults of `arviz.rhat` and `arviz.ess`.

    Attributes
    ----------
    rhat, ess : xarray.DataArray
        Over `parameter`.
    """

    rhat: xr.DataArray
    ess: xr.DataArray

    @property
    def max_rhat(self) -> float:
        return float(self.rhat.values.max(initial=1))

    @property
    def min_ess(self) -> float:
        return float(self.ess.values.min(initial=np.inf))

    @property
    def summary(self) -> str:
        return f"largest R-hat {self.max_rhat:.3f}, smallest ESS {self.min_ess:,.0f}"

    def warnings(self, effort: Effort) -> list[str]:
        if self.max_rhat <= effort.most_rhat and self.min_ess >= effort.least_ess:
            return []
        return [
            f"The posterior's chains mix poorly ({self.summary}), so summaries of its draws are rough. "
            "More draws may help."
        ]


def _scalars(posterior: xr.Dataset) -> tuple[list[str], Array]:
    """Name and stack the scalars that vary, leaving out the upper half of each symmetric matrix."""
    names, rows = [], []
    for name in posterior.attrs.get("diagnosed", "").split() or posterior.data_vars:
        variable = posterior.variables[name].transpose(..., "chain", "draw")
        labels = [posterior[dim].values for dim in variable.dims[:-2]]
        values, first = variable.values, variable.values[..., 0, 0]
        symmetric = first.ndim > 1 and first.shape[-1] == first.shape[-2]
        symmetric = symmetric and np.allclose(first, first.mT, atol=0, rtol=1e-8)
        for index in product(*map(range, first.shape)):
            if not (symmetric and index[-1] > index[-2]):
                where = ", ".join(str(label[place]) for label, place in zip(labels, index, strict=True))
                names.append(f"{name}[{where}]" if index else str(name))
                rows.append(values[index])
    return names, np.array(rows, dtype=float).reshape(-1, posterior.sizes["chain"], posterior.sizes["draw"])


def _normal_scores(draws: Array) -> Array:
    """Rank-normalise each scalar, and its distance from its median. ArviZ takes many times as long."""
    count = draws.shape[1] * draws.shape[2]
    by_half_rank = ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))
    scores = np.empty((2, len(draws), count))
    for row, bulk, tail in zip(draws.reshape(-1, count), *scores, strict=True):
        order = row.argsort()
        ordered = row[order]
        distances = np.abs(ordered - (ordered[(count - 1) // 2] + ordered[count // 2]) / 2)
        nearest = distances.argsort(kind="stable")  # These only fall and rise, which this sort is quick on.
        for values, places, out in ((ordered, order, bulk), (distances[nearest], order[nearest], tail)):
            edges = np.concatenate(([0], np.flatnonzero(values[1:] != values[:-1]) + 1, [count]))
            out[places] = by_half_rank[edges[:-1] + edges[1:] - 1].repeat(edges[1:] - edges[:-1])
    return scores.reshape(2, *draws.shape)


def _split_rhat(draws: Array) -> Array:
    """Equal to `arviz.rhat(method="split")`, which also works one scalar at a time."""
    half = draws.shape[2] // 2
    halves = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        ratio = halves.mean(axis=2).var(axis=1, ddof=1) / halves.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt(ratio + (half - 1) / half)


def diagnose(posterior: xr.Dataset, log10_lr: Array | None = None) -> Diagnostics:
    """Diagnose a posterior's variables, or those that `attrs["diagnosed"]` names, and the LR's draws."""
    import arviz

    names, draws = _scalars(posterior)
    if log10_lr is not None:
        names, draws = [*names, "log10_lr"], np.concatenate([draws, log10_lr[None]])
    varies = np.ptp(draws, axis=(1, 2)) > 0
    draws = draws[varies]
    bulk, tail = _normal_scores(draws)
    rhat = np.fmax(_split_rhat(bulk), _split_rhat(tail))
    ess = arviz.ess(xr.Dataset({"x": (("parameter", "chain", "draw"), bulk)}), method="mean")["x"].values
    labels = {"parameter": np.array(names, dtype=object)[varies]}
    return Diagnostics(xr.DataArray(rhat, labels, name="rhat"), xr.DataArray(ess, labels, name="ess"))
