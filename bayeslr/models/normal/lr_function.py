"""The likelihood ratio as a function of the parameters (Eq 5, 6)."""

import math
from collections.abc import Mapping

import numpy as np

from bayeslr.models.normal.terms import Item
from bayeslr.numerics import lanes
from bayeslr.numerics.compiling import kernel
from bayeslr.numerics.lanes import filled, view
from bayeslr.numerics.matrices import cholesky, dot, log_determinant, solve_lower
from bayeslr.types import Array, Problem

# Draws that stretch to reach a far item can be singular to rounding.
PIVOT_FLOOR = 1e-15


@kernel
def _log_kernels(
    covariances: Array, count: float, rows: Array, offsets: Array, scratch: Array, out: Array
) -> None:
    factor, vector = view(scratch)[0], view(scratch)[1, 0]
    for block in range(len(out)):
        cholesky(view(covariances)[block], factor, PIVOT_FLOOR)
        squares = filled(0.0)
        for row in range(len(rows) + 1):
            for i in range(len(vector)):
                vector[i] = filled(rows[row, i]) if row < len(rows) else view(offsets)[block, i]
            solve_lower(factor, vector)
            squares += dot(vector, vector, len(vector))
        view(out)[block] = -0.5 * (count * log_determinant(factor) + squares)


def _log_normal(covariances: Array, count: float, offsets: Array, rows: Array | None = None) -> Array:
    """Give the log density of `count` normal vectors, less constants, from rows with their scatter."""
    blocks, size = covariances.shape[:2]
    out, rows = lanes.zeros(blocks), np.zeros((0, size)) if rows is None else np.ascontiguousarray(rows)
    offsets = np.broadcast_to(offsets, (blocks, size, lanes.WIDTH)).copy()
    _log_kernels(covariances, float(count), rows, offsets, lanes.zeros(2, size, size), out)
    return out


def _rows_of(item: Item) -> Array:
    """Give the fewest rows whose cross-product is the item's scatter."""
    sds = np.sqrt(np.diag(item.scatter))
    safe = np.where(sds > 0, sds, 1)
    values, vectors = np.linalg.eigh(item.scatter / safe / safe[:, None])
    return (np.sqrt(values.clip(0)) * vectors).T[::-1][: round(float(item.replicates)) - 1] * sds


def log_lr(parameters: Mapping[str, Array], control: Item, recovered: Item, problem: Problem) -> Array:
    """Evaluate Eq 5 or Eq 6 at stacks of `mu`, `B` and `W`, and for Eq 6 of `mu_s` and `W_s`."""
    mean, between, within = (lanes.pack(parameters[name]) for name in ("mu", "B", "W"))
    size = len(recovered.mean)

    def log_mean_density(item: Item) -> Array:
        density = _log_normal(between + within / item.replicates, 1, item.mean[:, None] - mean)
        return density - size / 2 * math.log(item.replicates)

    if problem == "common":
        both = control.joined(recovered)
        gap = (control.mean - recovered.mean) * math.sqrt(
            control.replicates * recovered.replicates / both.replicates
        )
        numerator = _log_normal(within, 1, gap[:, None]) + log_mean_density(both)
        denominator = log_mean_density(control) + log_mean_density(recovered)
    else:
        rows, count = _rows_of(recovered), float(recovered.replicates)
        gaps = (recovered.mean[:, None] - lanes.pack(parameters["mu_s"])) * math.sqrt(count)
        numerator = _log_normal(lanes.pack(parameters["W_s"]), count, gaps, rows)
        denominator = _log_normal(within, count - 1, np.zeros((size, 1)), rows) + log_mean_density(recovered)
    return lanes.unpack(numerator - denominator, len(parameters["mu"]))
