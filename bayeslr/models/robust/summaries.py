"""Items, and their summaries along every class's axes. The lanes are classes.

A *reading* of an item says which of its rows are wild, and which of the others have slipped in what feature.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayeslr.models.robust.faults import log_pattern
from bayeslr.models.robust.population import CLEAN, FAULT, SPARING, WILD
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import lane, log
from bayeslr.numerics.lanes import Lanes, View, filled, sqrt
from bayeslr.types import Array, Indices

# A summary of the rows that are not wild holds these, then their mean, then the unit vector of any fault.
COUNT, SCATTER, LOG_READING, FAULTY, DROPPED, STIFFNESS, MEAN = range(7)


class Items(NamedTuple):
    """Items and their readings. Each `starts` array cuts the array before it into pieces.

    An item's likeliest reading comes first, and the one in which every row is wild comes last.
    """

    rows: Array
    row_starts: Indices
    log_outliers: Array  # For each reading, the log density of its wild rows and slipped cells.
    reading_starts: Indices
    clean: Indices  # For each reading, the places within the item of the rows that are not wild.
    clean_starts: Indices
    slips: Indices  # For each reading, how many of the last of those rows have slipped, and in which feature.
    log_shares: Array  # For each reading, about how it weighs against the item's likeliest.
    directions: Array

    def split_rows(self) -> list[Array]:
        return np.split(self.rows, self.row_starts[1:-1])


def starts_of(lengths: Sequence[int] | Indices) -> Indices:
    """Give where each of some successive pieces starts, and then where the last ends."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.intp)


@step
def along_axes(classes: View, vector: Array, out: View, first: int) -> None:
    """Put a vector along every class's axes, from `out[first]` on."""
    for axis in range(len(vector)):
        value = filled(0.0)
        for i in range(len(vector)):
            value += classes[axis, i] * vector[i]
        out[first + axis] = value


@step
def project(classes: View, items: Items, item: int, out: View) -> None:
    """Put an item's rows along every class's axes, about that class's mean."""
    rows, start, size = items.rows, items.row_starts[item], len(items.directions)
    for row in range(start, items.row_starts[item + 1]):
        along_axes(classes, rows[row], out[row - start], 0)
        for axis in range(size):
            out[row - start, axis] -= classes[size, axis]


@step
def _summarise(projected: View, clean: Indices, start: int, stop: int, out: View) -> None:
    """Summarise the rows `clean[start:stop]`."""
    size, scatter, share = len(projected[0]), filled(0.0), 1 / max(stop - start, 1)
    for axis in range(size):
        mean = filled(0.0)
        for place in range(start, stop):
            mean += projected[clean[place], axis] * share
        for place in range(start, stop):
            residual = projected[clean[place], axis] - mean
            scatter += residual * residual
        out[MEAN + axis], out[MEAN + size + axis] = mean, 0.0
    out[COUNT], out[SCATTER] = float(stop - start), scatter
    out[FAULTY], out[DROPPED], out[STIFFNESS] = 0.0, 0.0, 0.0


@step
def fault_direction(classes: View, direction: Array, out: View) -> Lanes:
    """Put a feature's direction in a summary as a unit vector along the axes, and give its length there."""
    size, square = len(direction), filled(0.0)
    along_axes(classes, direction, out, MEAN + size)
    for axis in range(MEAN + size, MEAN + 2 * size):
        square += out[axis] * out[axis]
    length = sqrt(square)
    reciprocal = 1 / length
    for axis in range(size):
        out[MEAN + size + axis] *= reciprocal
    return length


@step
def repair_of(row: View, summary: View) -> Lanes:
    """Give how far along the fault's unit vector a row comes nearest to the summary's mean."""
    size, repair = len(row), filled(0.0)
    for axis in range(size):
        repair += summary[MEAN + size + axis] * (summary[MEAN + axis] - row[axis])
    return repair


@step
def _add_slips(classes: View, projected: View, items: Items, reading: int, out: View) -> None:
    """Add a reading's slipped rows to the summary of its others, each repaired to lie nearest those."""
    size, count, end = len(projected[0]), lane(out[COUNT], 0), items.clean_starts[reading + 1]
    slips, feature = items.slips[reading, 0], items.slips[reading, 1]
    length = fault_direction(classes, items.directions[feature], out)
    for place in range(end - slips, end):
        row, count = projected[items.clean[place]], count + 1
        repair = repair_of(row, out)
        for axis in range(size):
            residual = row[axis] + repair * out[MEAN + size + axis] - out[MEAN + axis]
            out[SCATTER] += residual * residual * ((count - 1) / count)
            out[MEAN + axis] += residual * (1 / count)
    # The differences between repairs are integrated out here, which drops degrees of freedom. A common
    # change to them moves the mean, and adds the stiffness times that move's square to the scatter.
    out[COUNT], out[FAULTY], out[DROPPED] = count, 1.0, slips - 1.0
    out[STIFFNESS] = count * (count - slips) / slips
    out[LOG_READING] += math.log(count / math.sqrt(slips)) - slips * log(length)


@step
def summarise_readings(
    classes: View, logs: View, items: Items, item: int, projected: View, out: View
) -> None:
    """Summarise every reading of an item, each in its place in `out`."""
    rate, sparing = lane(logs[FAULT], 0), lane(logs[SPARING], 0)
    rows = items.row_starts[item + 1] - items.row_starts[item]
    project(classes, items, item, projected)
    for reading in range(items.reading_starts[item], items.reading_starts[item + 1]):
        summary, slips = out[reading], items.slips[reading, 0]
        start, stop = items.clean_starts[reading], items.clean_starts[reading + 1]
        _summarise(projected, items.clean, start, stop - slips, summary)
        count = stop - start
        known = log_pattern(count, slips, rate, sparing, len(items.directions)) + items.log_outliers[reading]
        summary[LOG_READING] = count * logs[CLEAN] + (rows - count) * logs[WILD] + known
        if slips:
            _add_slips(classes, projected, items, reading, summary)


@step
def readings_of(items: Items, item: int) -> tuple[int, int]:
    """Give an item's range of readings. Item -1 has no rows."""
    count = len(items.log_outliers)
    return (count, count + 1) if item < 0 else (items.reading_starts[item], items.reading_starts[item + 1])


@step
def log_all_wild(summaries: View, readings: tuple[int, int]) -> float:
    return lane(summaries[readings[1] - 1, LOG_READING], 0)
