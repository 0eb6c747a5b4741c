"""Draws of the parameters on which an item's density depends, and their layout in kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayeslr.models.robust import scales
from bayeslr.numerics import lanes
from bayeslr.types import Array

# The rows of a packed draw's `logs`. The first two have a lane a class, and the next three a lane a value.
SHARE, DETERMINANT, SPREAD, REACH, OFFSET, CLEAN, WILD = range(7)
IMPOSSIBLE = -1e300

Mask: TypeAlias = NDArray[np.bool_]


class Packed(NamedTuple):
    """Draws with a class in each lane. `classes` stacks the axes, the mean along them, and the ratios."""

    classes: Array
    logs: Array


class Population(NamedTuple):
    """A stack of draws.

    Attributes
    ----------
    shares : ndarray, shape (draws, classes)
    means : ndarray, shape (draws, classes, features)
    axes, ratios, log_determinants
        For each class, `axes @ W @ axes.T` is the identity and `axes @ B @ axes.T` is `diag(ratios)`.
        The determinants are those of `axes`.
    unevenness, tail_width, wild_rate : ndarray, shape (draws,)
    """

    shares: Array
    means: Array
    axes: Array
    ratios: Array
    log_determinants: Array
    unevenness: Array
    tail_width: Array
    wild_rate: Array

    @classmethod
    def joined(cls, parts: Sequence[Population]) -> Population:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def packed(self) -> Packed:
        draws, count, size = self.means.shape
        classes, logs = lanes.zeros(draws, size + 2, size), lanes.zeros(draws, WILD + 1)
        classes[:, :size, :, :count] = np.moveaxis(self.axes, 1, -1)
        classes[:, size, :, :count] = np.einsum("dkij,dkj->dik", self.axes, self.means)
        classes[:, size + 1, :, :count] = self.ratios.mT
        logs[:, [SHARE, OFFSET]] = IMPOSSIBLE
        logs[:, SHARE, :count] = np.log(self.shares)
        logs[:, DETERMINANT, :count] = self.log_determinants
        logs[:, SPREAD] = scales.log_spread_probabilities(self.unevenness)
        logs[:, REACH] = scales.log_reach_probabilities(self.tail_width)
        logs[:, OFFSET, : len(scales.OFFSETS)] = scales.log_offset_probabilities(self.unevenness)
        logs[:, CLEAN] = np.log1p(-self.wild_rate)[:, None]
        logs[:, WILD] = np.log(self.wild_rate)[:, None]
        return Packed(classes, logs)
