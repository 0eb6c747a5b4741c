"""The normal model's LR function, at parameter values of the user's choosing."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
import xarray as xr

from bayeslr.data.reading import Data, ReadOptions, Source, read_two_items
from bayeslr.errors import InputError
from bayeslr.models.normal.lr_function import log_lr
from bayeslr.models.normal.terms import Item
from bayeslr.models.registry import check_problem
from bayeslr.types import LN10, Array, Problem

# Each parameter's number of feature axes.
PARAMETERS = {"common": {"mu": 1, "B": 2, "W": 2}, "specific": {"mu": 1, "B": 2, "W": 2, "mu_s": 1, "W_s": 2}}


def _checked(name: str, values: Any, axes: int, size: int) -> Array:
    array = np.array(values, dtype=float, ndmin=axes)
    if array.shape[-axes:] != (size,) * axes or not np.isfinite(array).all():
        raise InputError(
            f"parameter {name} must be finite, with last axes {(size,) * axes}; its shape is {array.shape}."
        )
    if axes == 2:
        sds = np.sqrt(np.abs(np.einsum("...ii->...i", array))) + 1e-300
        scaled = array / sds[..., None] / sds[..., None, :]
        least = -1e-12 if name == "B" else 0.0
        if np.abs(scaled - scaled.mT).max() > 1e-8 or np.linalg.eigvalsh(scaled).min() <= least:
            raise InputError(f"parameter {name} must be symmetric and positive definite.")
    return array


def log10_lr(
    parameters: Mapping[Any, Any],
    control: Data,
    recovered: Data,
    *,
    problem: Problem = "common",
    source: Source = None,
    **reading: Unpack[ReadOptions],
) -> Array:
    """Evaluate the normal model's LR function: Eq 5 for the common source, or Eq 6 for the specific source.

    Parameters
    ----------
    parameters : mapping or xarray.Dataset
        `mu`, `B` and `W`, and for the specific source `mu_s` and `W_s`: single values, or arrays of draws
        whose leading axes broadcast. A Dataset's features are matched by name; otherwise they are in the
        order of the control's columns.
    control, recovered, problem, source, **reading
        As in `compare`.

    Returns
    -------
    ndarray
        log10 LR, with the shape of the leading axes.

    Examples
    --------
    >>> value = log10_lr({"mu": [0], "B": [[100]], "W": [[1]]}, [[3.1], [2.9]], [[3.2]])
    >>> round(float(value), 3)
    0.93
    """
    check_problem(problem)
    wanted = PARAMETERS[problem]
    if missing := [name for name in wanted if name not in parameters]:
        raise InputError(f"The {problem}-source LR needs the parameter(s) {', '.join(missing)}.")
    if isinstance(parameters, xr.Dataset):
        reading = {"features": parameters["feature"].values.tolist(), **reading}  # type: ignore[typeddict-item]
    items = read_two_items(control, recovered, source=source, **reading)
    if isinstance(parameters, xr.Dataset):
        order = list(items[0].features)
        parameters = parameters.sel(feature=order, feature2=order).transpose(..., "feature", "feature2")
    size = len(items[0].features)
    arrays = {name: _checked(name, parameters[name], axes, size) for name, axes in wanted.items()}
    shape = np.broadcast_shapes(*(arrays[name].shape[:-axes] for name, axes in wanted.items()))
    stacks = {
        name: np.broadcast_to(arrays[name], shape + (size,) * axes).reshape(-1, *(size,) * axes)
        for name, axes in wanted.items()
    }
    values = log_lr(stacks, Item.of(items[0].summary), Item.of(items[1].summary), problem)
    return values.reshape(shape) / LN10
