"""Draws of the parameters on which an item's density depends, and their layout in kernels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeslr.models.robust import scales
from bayeslr.numerics import lanes
from bayeslr.types import Array, Indices

# The rows of a packed draw's `logs`. It starts with the probabilities of a source's four labels: the class,
# then `scales.OFFSET`, `SPREAD` and `REACH`.
CLASS, DETERMINANT, CLEAN, WILD, FAULT, SPARING, BULK = 0, 4, 5, 6, 7, 8, 9
LABELS = 4
# Where a quantity has a value for W and one for B, they are stacked in this order.
WITHIN, BETWEEN = range(2)

type Mask = NDArray[np.bool_]


class Packed(NamedTuple):
    """Draws with a class in each lane. `classes` stacks the axes, the mean along them, and the ratios."""

    classes: Array
    logs: Array

    def take(self, draws: slice | Indices) -> Packed:
        return Packed(np.ascontiguousarray(self.classes[draws]), np.ascontiguousarray(self.logs[draws]))

    def of_twins(self) -> Packed:
        """Give the draws under which a source's two items are those of two twins."""
        logs = lanes.aligned(self.logs)
        logs[:, scales.OFFSET] = scales.log_twin_probabilities(logs[:, scales.OFFSET])
        return self._replace(logs=logs)


class Population(NamedTuple):
    """A stack of draws.

    Attributes
    ----------
    shares : ndarray, shape (draws, classes)
    means : ndarray, shape (draws, classes, features)
    axes, ratios, log_determinants
        For each class, `axes @ W @ axes.T` is the identity and `axes @ B @ axes.T` is `diag(ratios)`.
        The determinants are those of `axes`.
    unevenness, tail_width, wild_rate, fault_rate, sparing : ndarray, shape (draws,)
    """

    shares: Array
    means: Array
    axes: Array
    ratios: Array
    log_determinants: Array
    unevenness: Array
    tail_width: Array
    wild_rate: Array
    fault_rate: Array
    sparing: Array

    def packed(self) -> Packed:
        draws, count, size = self.means.shape
        classes, logs = lanes.zeros(draws, size + 2, size), lanes.zeros(draws, BULK + 1)
        classes[:, :size, :, :count] = np.moveaxis(self.axes, 1, -1)
        classes[:, size, :, :count] = np.einsum("dkij,dkj->dik", self.axes, self.means)
        classes[:, size + 1, :, :count] = self.ratios.mT
        logs[:, CLASS] = scales.IMPOSSIBLE
        logs[:, CLASS, :count] = np.log(self.shares)
        logs[:, DETERMINANT, :count] = self.log_determinants
        logs[:, CLASS + 1 : LABELS] = scales.log_probabilities(self.unevenness, self.tail_width)
        logs[:, CLEAN] = np.log1p(-self.wild_rate)[:, None]
        logs[:, WILD] = np.log(self.wild_rate)[:, None]
        logs[:, FAULT] = self.fault_rate[:, None]
        logs[:, SPARING] = self.sparing[:, None]
        return Packed(classes, logs)
