"""Posterior draws as a Dataset in the features' own units, and back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayeslr.models.robust.chains import Visit
from bayeslr.models.robust.population import Population
from bayeslr.models.robust.scales import OFFSETS, SPREADS
from bayeslr.models.robust.settings import Settings
from bayeslr.types import Array, Problem

if TYPE_CHECKING:
    import xarray as xr

_MATRIX = ("feature", "feature2")
DIMENSIONS = {
    "mu": ("feature",),
    "B": _MATRIX,
    "W": _MATRIX,
    "unevenness": (),
    "tail_width": (),
    "wild_rate": (),
    "class_share": ("class",),
    "class_mean": ("class", "feature"),
    "class_axes": ("class", "axis", "feature"),
    "class_ratio": ("class", "axis"),
    "mu_s": ("feature",),
    "W_s": _MATRIX,
    "offset_s": (),
}
# Chains group the sources differently, so the classes and their pooled values differ between chains by
# design. How much that matters shows in the log LR, which is always diagnosed.
DIAGNOSED = ("wild_rate", "mu_s")


def source_variables(visit: Visit, settings: Settings) -> dict[str, Array]:
    """Name the parameters on which the specific source's rows depend."""
    (group, offset, spread, _), to_units = visit.labels.T, np.linalg.inv(settings.matrix)
    within = SPREADS[spread, None, None] * visit.state.covariances[np.arange(len(group)), group, 0]
    return {
        "mu_s": settings.centre + visit.source_mean @ to_units.T,
        "W_s": to_units @ within @ to_units.T,
        "offset_s": OFFSETS[offset],
        "wild_rate": visit.state.population.wild_rate,
    }


def variables(visit: Visit, settings: Settings, problem: Problem) -> dict[str, Array]:
    """Name one draw from each chain. `mu`, `B` and `W` pool the classes, for sources with s = t = 1."""
    population, to_units = visit.state.population, np.linalg.inv(settings.matrix)
    means = settings.centre + population.means @ to_units.T
    mean = np.einsum("ck,cki->ci", population.shares, means)
    pooled = to_units @ np.einsum("ck,ckaij->acij", population.shares, visit.state.covariances) @ to_units.T
    offsets = means - mean[:, None]
    named = {
        "mu": mean,
        "B": pooled[1] + (population.shares[..., None] * offsets).mT @ offsets,
        "W": pooled[0],
        "unevenness": population.unevenness,
        "tail_width": population.tail_width,
        "wild_rate": population.wild_rate,
        "class_share": population.shares,
        "class_mean": means,
        "class_axes": np.tensordot(population.axes, settings.matrix, 1),
        "class_ratio": population.ratios,
    }
    return named | source_variables(visit, settings) if problem == "specific" else named


def as_dataset(draws: Sequence[dict[str, Array]], features: tuple[str, ...]) -> xr.Dataset:
    import xarray as xr

    arrays = {name: np.stack([draw[name] for draw in draws], axis=1) for name in draws[0]}
    chains, length, classes = arrays["class_share"].shape
    coordinates = {"chain": np.arange(chains), "draw": np.arange(length), "class": np.arange(classes)}
    return xr.Dataset(
        {name: (("chain", "draw", *DIMENSIONS[name]), values) for name, values in arrays.items()},
        coordinates | {"axis": np.arange(len(features))} | dict.fromkeys(_MATRIX, np.array(features)),
        {"diagnosed": " ".join(name for name in DIAGNOSED if name in arrays)},
    )


def by_chain(parameters: xr.Dataset) -> Iterator[dict[str, Array]]:
    """Give each chain's variables, with the draws along the first axis."""
    arrays = {
        name: parameters[name].transpose("chain", "draw", *dimensions).values
        for name, dimensions in DIMENSIONS.items()
        if name in parameters
    }
    for chain in range(parameters.sizes["chain"]):
        yield {name: values[chain] for name, values in arrays.items()}


def as_population(named: dict[str, Array], settings: Settings) -> Population:
    axes = np.tensordot(named["class_axes"], np.linalg.inv(settings.matrix), 1)
    return Population(
        named["class_share"],
        settings.working(named["class_mean"]),
        axes,
        named["class_ratio"],
        np.linalg.slogdet(axes)[1],
        named["unevenness"],
        named["tail_width"],
        named["wild_rate"],
    )
