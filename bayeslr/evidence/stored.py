"""Results as netCDF files: arrays and Datasets as groups, and all else as JSON in an attribute.

A file names only the classes listed here, so loading one runs no code of its choosing.
"""

import dataclasses
import hashlib
import json
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np

from bayeslr import storage
from bayeslr.errors import InputError
from bayeslr.types import PathLike

FORMAT_VERSION = 1

_MODULES = {
    "data.measurements": "Case Measurements Origin Transform",
    "models.prior": "Prior SourcePrior",
    "evidence.agreement": "Agreement",
    "evidence.averages": "Average",
    "evidence.checks.result": "Check Checks",
    "evidence.diagnostics": "Diagnostics",
    "evidence.experts": "Experts",
    "evidence.fit": "Fit",
    "evidence.lr_posterior": "LrPosterior",
    "evidence.result": "Comparison Evidence PluginComparison",
    "evidence.sensitivity": "Sensitivity",
    "evidence.verbal": "VerbalScale",
    "validation.method": "Method",
    "validation.metrics": "Evaluation",
    "validation.ranking": "Ranking",
    "validation.result": "Validation",
    "validation.scores": "Sample Scores",
    "validation.scoring": "Grid",
}
CLASSES = {name: f"bayeslr.{module}:{name}" for module, names in _MODULES.items() for name in names.split()}


def _encode(value: Any, groups: dict[str, Any]) -> Any:
    """Turn a value into JSON's types. Each that JSON lacks becomes `{kind: content}`."""
    import xarray as xr

    def grouped(kind: str, dataset: xr.Dataset) -> dict[str, str]:
        name = f"array_{len(groups)}"
        groups[name] = dataset
        return {kind: name}

    match value:
        case xr.Dataset():
            return grouped("dataset", value)
        case xr.DataArray():
            return grouped("labelled", value.to_dataset(name=value.name or "values"))
        case np.ndarray():
            return grouped("array", xr.DataArray(value).to_dataset(name="values"))
        case np.generic():
            return value.item()
        case list():
            return [_encode(item, groups) for item in value]
        case tuple():
            return {"tuple": _encode(list(value), groups)}
        case dict():
            return {"dict": _encode([list(pair) for pair in value.items()], groups)}
        case _ if type(value).__name__ in CLASSES:
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return {type(value).__name__: {name: _encode(item, groups) for name, item in fields.items()}}
    return value


def _decode(value: Any, tree: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item, tree) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind in ("tuple", "dict"):
        return (tuple if kind == "tuple" else dict)(_decode(content, tree))
    if kind in CLASSES:
        return resolve_name(CLASSES[kind])(**{name: _decode(item, tree) for name, item in content.items()})
    dataset = tree[content].to_dataset()
    if kind == "dataset":
        return dataset
    (array,) = dataset.data_vars.values()
    return array if kind == "labelled" else array.values


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def load_result(path: PathLike) -> Any:
    """Read a result that its `save` method wrote."""
    with storage.loading(path, "result"):
        tree = storage.load_netcdf(path, "result", FORMAT_VERSION)
        if _checksum(tree.attrs["content"]) != tree.attrs["content_sha256"]:
            raise InputError("the file is damaged: its content does not match its checksum.")
        return _decode(json.loads(tree.attrs["content"]), tree)


class Stored:
    """Base of results that save and load whole."""

    def save(self, path: PathLike) -> None:
        """Write the result, with its data and draws, to a netCDF file."""
        import xarray as xr

        groups: dict[str, Any] = {}
        content = json.dumps(_encode(self, groups))
        tree = xr.DataTree.from_dict(groups)
        tree.attrs = {"content": content, "content_sha256": _checksum(content)}
        storage.save_netcdf(path, "result", FORMAT_VERSION, tree)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a result of this kind from a file."""
        result = load_result(path)
        if not isinstance(result, cls):
            raise InputError(f"{path}: it holds a {type(result).__name__}, not a {cls.__name__}.")
        return result
