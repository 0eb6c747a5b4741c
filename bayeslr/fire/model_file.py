"""A model as a versioned netCDF file."""

import json
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import fields

import numpy as np
import xarray as xr

from bayeslr import storage
from bayeslr.errors import InputError
from bayeslr.fire.model import FireModel, Replicate, Training
from bayeslr.fire.ratios import METHODS, Ratio, Space
from bayeslr.types import PathLike
from bayeslr.validation.calibration import Calibrator
from bayeslr.validation.curves import Knots

KIND = "fire model"
FORMAT_VERSION = 1
_SPACE_FIELDS = [field.name for field in fields(Space)]


def save_model(model: FireModel, path: PathLike) -> None:
    if not isinstance(model.ratio.method, str):
        raise InputError(
            f"A model with a {model.training.method} cannot be saved, since that would take a pickle. "
            "Train it again from the library with the same seed."
        )
    ratios = [model.ratio, *(replicate.ratio for replicate in model.replicates)]
    arrays = {name: [getattr(ratio.space, name) for ratio in ratios] for name in _SPACE_FIELDS}
    arrays["points"] = [ratio.points for ratio in ratios if ratio.points is not None]
    arrays["curves"] = [np.array([curve.scores, curve.log10_lr]) for _, curve in model.replicates]
    description = storage.to_json(
        {
            "mz": model.mz,
            "training": model.training.to_dict(),
            "calibrator": model.calibrator.to_dict(),
            "usual_distances": model.usual_distances,
            "shapes": {name: [part.shape for part in parts] for name, parts in arrays.items()},
        }
    )
    # Replicates keep different numbers of components, so each kind of array is stored end to end.
    flat = {
        name: (f"{name}_index", np.concatenate(parts, axis=None)) for name, parts in arrays.items() if parts
    }
    attributes = {"description": description, "description_crc32": zlib.crc32(description.encode())}
    storage.save_netcdf(path, KIND, FORMAT_VERSION, xr.DataTree(xr.Dataset(flat, attrs=attributes)))


def load_model(path: PathLike) -> FireModel:
    with storage.loading(path, KIND):
        tree = storage.load_netcdf(path, KIND, FORMAT_VERSION)
        if zlib.crc32(tree.attrs["description"].encode()) != tree.attrs["description_crc32"]:
            raise ValueError("its description fails its checksum")
        content = json.loads(tree.attrs["description"])
        shapes = content["shapes"]
        arrays = {
            name: _unpacked(np.asarray(tree[name]), shapes[name]) if shapes[name] else [] for name in shapes
        }
        training = Training.from_dict(content["training"])
        ratio, *others = _ratios(arrays, training.method)
        replicates = (
            Replicate(other, Knots(*curve)) for other, curve in zip(others, arrays["curves"], strict=True)
        )
        return FireModel(
            np.array(content["mz"], np.intp),
            ratio,
            Calibrator.from_dict(content["calibrator"]),
            tuple(replicates),
            np.array(content["usual_distances"], float),
            training,
        )


def _unpacked(flat: np.ndarray, shapes: Sequence[Sequence[int]]) -> list[np.ndarray]:
    parts = np.split(flat, np.cumsum(list(map(math.prod, shapes)))[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def _ratios(arrays: Mapping[str, list], method: str) -> list[Ratio]:
    if method not in METHODS:
        raise ValueError(f"its method {method!r} is unknown")
    spaces = [Space(*parts) for parts in zip(*(arrays[name] for name in _SPACE_FIELDS), strict=True)]
    points = arrays["points"] if method == "kernel" else [None] * len(spaces)
    return [Ratio(space, method, kept) for space, kept in zip(spaces, points, strict=True)]
