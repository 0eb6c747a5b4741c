"""Checks of a prior's fields, with errors that name the field."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayeslr.errors import InputError
from bayeslr.types import Array

# Matrices typed or exported with few digits are still symmetric to about this, as correlations.
SYMMETRY_TOLERANCE = 1e-8


def _key(name: str) -> str:
    return name.strip().casefold()


def known(content: Any, kind: type, prefix: str = "") -> dict[str, Any]:
    """Match a file's fields to a dataclass's, refusing unknown and missing ones."""
    if not isinstance(content, Mapping):
        raise InputError(f"prior field {prefix.rstrip('.')} must be an object with named fields.")
    given = {_key(name): value for name, value in content.items()}
    fields = {field.name: field for field in dataclasses.fields(kind)}
    for name in given:
        if name not in fields:
            raise InputError(f"prior field {prefix}{name} is unknown. The fields are {', '.join(fields)}.")
    for name, field in fields.items():
        if name not in given and field.default is dataclasses.MISSING:
            raise InputError(f"prior field {prefix}{name} is missing.")
    return given


def feature_names(features: Any) -> tuple[str, ...]:
    if isinstance(features, str) or not np.iterable(features) or not list(features):
        raise InputError("prior field features must be a list of column names.")
    names = tuple(map(str, features))
    if len(set(names)) < len(names):
        raise InputError(f"prior field features names a feature twice: {', '.join(names)}.")
    return names


def feature_order(names: Sequence[str], wanted: Sequence[str], prior: str, data: str) -> list[int]:
    """Give the position in `names` of each wanted feature, ignoring letter case where need be."""
    if set(names) == set(wanted):
        return [names.index(name) for name in wanted]
    keys, wanted_keys = list(map(_key, names)), list(map(_key, wanted))
    if sorted(keys) != sorted(set(wanted_keys)) or len(keys) != len(wanted_keys):
        raise InputError(
            f"{prior}: prior field features lists {', '.join(names)}, but the features of {data} are "
            f"{', '.join(wanted)}. They must be the same: choose columns with --features."
        )
    return [keys.index(key) for key in wanted_keys]


def numbers(value: Any, shape: tuple[int, ...], field: str) -> Array:
    """Copy finite numbers of a given shape into a read-only array."""
    wanted = ("a number", "a list of {} numbers", "a {} x {} matrix")[len(shape)].format(*shape)
    try:
        array = np.array(value, dtype=float, ndmin=len(shape))
    except (TypeError, ValueError) as error:
        raise InputError(f"prior field {field} must be {wanted}.") from error
    if array.shape != shape:
        raise InputError(f"prior field {field} must be {wanted}, but its shape is {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"prior field {field} must be {wanted}, with nothing missing or infinite.")
    array.flags.writeable = False
    return array


def covariance(value: Any, size: int, field: str) -> Array:
    """Check a covariance as a correlation matrix, so that units do not matter."""
    matrix = numbers(value, (size, size), field)
    if (np.diag(matrix) <= 0).any():
        raise InputError(f"prior field {field} is not positive definite: its diagonal must be above zero.")
    sds = np.sqrt(np.diag(matrix))
    correlation = matrix / sds / sds[:, None]
    if np.abs(correlation - correlation.T).max() > SYMMETRY_TOLERANCE:
        raise InputError(f"prior field {field} is not symmetric.")
    if np.linalg.eigvalsh(correlation)[0] <= size * np.finfo(float).eps:
        raise InputError(f"prior field {field} is not positive definite.")
    return numbers((matrix + matrix.T) / 2, (size, size), field)


def _above(value: Any, limit: float, field: str, reason: str = "") -> float:
    number = float(numbers(value, (), field))
    if number <= limit:
        raise InputError(f"prior field {field} must be above {limit}{reason}; got {number:g}.")
    return number


def positive(value: Any, name: str) -> float:
    if not (isinstance(value, int | float | np.number) and 0 < value < np.inf):
        raise InputError(f"{name} must be a number above 0; got {value!r}.")
    return float(value)


def sentences(value: Any, field: str) -> tuple[str, ...]:
    lines = [value] if isinstance(value, str) else value
    if not isinstance(lines, list | tuple) or not all(isinstance(line, str) for line in lines):
        raise InputError(f"prior field {field} must be text, or a list of texts.")
    return tuple(lines)


def checked(part: Mapping[str, Any], size: int, levels: Sequence[str], prefix: str = "") -> dict[str, Any]:
    """Check a mean's prior, and the inverse-Wishart of each of `levels`."""
    values: dict[str, Any] = {"mean": numbers(part["mean"], (size,), f"{prefix}mean")}
    if (part["mean_cov"] is None) == (part["kappa"] is None):
        raise InputError(f"a prior needs exactly one of the fields {prefix}mean_cov and {prefix}kappa.")
    if part["kappa"] is None:
        values["mean_cov"] = covariance(part["mean_cov"], size, f"{prefix}mean_cov")
    else:
        values["kappa"] = _above(part["kappa"], 0, f"{prefix}kappa")
    for level in levels:
        df, scale = f"{level}_df", f"{level}_scale"
        values[df] = _above(part[df], size - 1, prefix + df, ", one less than the number of features")
        values[scale] = covariance(part[scale], size, prefix + scale)
    return values
