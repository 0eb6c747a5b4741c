"""Posterior draws as a Dataset in the features' own units, and back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayeslr.models.robust.population import LABELS, Population
from bayeslr.models.robust.scales import OFFSETS, SPREADS
from bayeslr.models.robust.settings import Settings
from bayeslr.models.robust.state import State
from bayeslr.types import Array, Indices, Problem

if TYPE_CHECKING:
    import xarray as xr

_MATRIX = ("feature", "feature2")
_SHARED = ("unevenness", "tail_width", "wild_rate", "fault_rate", "sparing")
_POPULATION = ("class_share", "class_mean", "class_axes", "class_ratio", *_SHARED)
DIMENSIONS = {
    "mu": ("feature",),
    "B": _MATRIX,
    "W": _MATRIX,
    **dict.fromkeys(_SHARED, ()),
    "twin_favour": (),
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
BLOCK_DRAWS = 128


def _source_variables(states: State, roots: Array, to_units: Array, settings: Settings) -> dict[str, Array]:
    """Name the parameters on which the specific source's rows depend."""
    group, offset, spread, _ = states.source[:, :LABELS].T.astype(np.intp)
    root = to_units @ roots[np.arange(len(group)), group]
    return {
        "mu_s": settings.centre + states.source[:, LABELS:] @ to_units.T,
        "W_s": SPREADS[spread, None, None] * (root @ root.mT),
        "offset_s": OFFSETS[offset],
    }


def _pooled(roots: Array, weights: Array, to_units: Array) -> Array:
    """Add up the outer products of the columns of all classes' roots, each with its weight."""
    columns = (roots * np.sqrt(weights)[:, :, None]).swapaxes(1, 2).reshape(len(roots), len(to_units), -1)
    return to_units @ (columns @ columns.mT) @ to_units.T


def variables(states: State, settings: Settings, problem: Problem) -> dict[str, Array]:
    """Name a chain's draws. `mu`, `B` and `W` pool the classes, for sources with s = t = 1."""
    population, roots = states.population(settings.classes), states.roots(settings.classes)
    to_units, shares = np.linalg.inv(settings.matrix), population.shares[..., None]
    means = settings.centre + population.means @ to_units.T
    mean = (shares * means).sum(axis=1)
    offsets = means - mean[:, None]
    named = {
        "mu": mean,
        "B": _pooled(roots, shares * population.ratios, to_units) + (shares * offsets).mT @ offsets,
        "W": _pooled(roots, shares, to_units),
        **{name: getattr(population, name) for name in _SHARED},
        "class_share": population.shares,
        "class_mean": means,
        "class_axes": np.tensordot(population.axes, settings.matrix, 1),
        "class_ratio": population.ratios,
    }
    named |= _source_variables(states, roots, to_units, settings) if problem == "specific" else {}
    return {name: np.ascontiguousarray(values) for name, values in named.items()}


def as_dataset(chains: Sequence[dict[str, Array]], features: tuple[str, ...]) -> xr.Dataset:
    import xarray as xr

    arrays = {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}
    count, length, classes = arrays["class_share"].shape
    coordinates = {"chain": np.arange(count), "draw": np.arange(length), "class": np.arange(classes)}
    return xr.Dataset(
        {name: (("chain", "draw", *DIMENSIONS[name]), values) for name, values in arrays.items()},
        coordinates | {"axis": np.arange(len(features))} | dict.fromkeys(_MATRIX, np.array(features)),
        {"diagnosed": " ".join(name for name in DIAGNOSED if name in arrays)},
    )


def picked(posteriors: Sequence[xr.Dataset], places: Indices) -> xr.Dataset:
    """Give the draws at some places, of shape (chain, draw), among all the posteriors' draws in turn."""

    def pick(name: str) -> Array:
        values = np.concatenate([each[name].values for each in posteriors])
        return values.reshape(-1, *values.shape[2:])[places]

    return posteriors[0].copy(data={name: pick(str(name)) for name in posteriors[0].data_vars})


def with_twin_chance(posterior: xr.Dataset, chances: Array) -> xr.Dataset:
    return posterior.assign(twin_chance=(("chain", "draw"), chances))


def in_blocks(parameters: xr.Dataset) -> Iterator[dict[str, Array]]:
    """Give the variables of some draws at a time, taking the chains in turn."""
    arrays = {
        name: parameters[name].transpose("chain", "draw", *dimensions).values
        for name, dimensions in DIMENSIONS.items()
        if name in parameters
    }
    places = np.arange(parameters.sizes["chain"] * parameters.sizes["draw"])
    for start in places[::BLOCK_DRAWS]:
        block = divmod(places[start : start + BLOCK_DRAWS], parameters.sizes["draw"])
        yield {name: values[block] for name, values in arrays.items()}


def population_rows(named: dict[str, Array]) -> Array:
    """Give a row for each draw, of all that an item's density depends on."""
    return np.hstack([named[name].reshape(len(named[name]), -1) for name in _POPULATION])


def as_population(named: dict[str, Array], draws: list[int], settings: Settings) -> Population:
    shares, means, axes, ratios, *rates = (named[name][draws] for name in _POPULATION)
    axes = np.tensordot(axes, np.linalg.inv(settings.matrix), 1)
    return Population(shares, settings.working(means), axes, ratios, np.linalg.slogdet(axes)[1], *rates)
