"""The lane arithmetic against NumPy and SciPy."""

import numba
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import gammaln

from bayeslr.numerics import lane_math, lanes
from bayeslr.numerics.lanes import WIDTH, view


@numba.njit
def special_functions(values, out):
    for row in range(len(values)):
        value, results = view(values)[row], view(out)[row]
        results[0] = lane_math.log(value)
        results[1] = lane_math.exp(results[0])
        results[2] = lane_math.log_gamma(value)


@numba.njit
def picked_lanes(values, index):
    table = view(values)
    one = (
        lane_math.lane(table[0], index),
        lane_math.lane_or_all(table[0], index),
        lanes.get_lane(table, 0, index),
    )
    table[2], table[3] = lane_math.lane_or_all(table[0], None), lane_math.take(table[0], table[1])
    return one, lane_math.largest(table[0]), lane_math.total(table[0])


def test_special_functions_have_their_stated_digits():
    values = lanes.aligned(np.geomspace(1e-30, 1e30, 200 * WIDTH).reshape(-1, WIDTH))
    out = lanes.zeros(len(values), 3)
    special_functions(values, out)
    assert_allclose(out[:, 0], np.log(values), rtol=0, atol=1e-10)
    assert_allclose(out[:, 1], values, rtol=1e-9)
    assert_allclose(out[:, 2], gammaln(values), rtol=1e-9, atol=1e-7)


def test_lanes_are_picked_and_reduced_as_arrays_are():
    rng, values = np.random.default_rng(1), lanes.zeros(4)
    values[0], values[1] = rng.normal(size=WIDTH), rng.integers(WIDTH, size=WIDTH)
    for index in range(WIDTH):
        one, largest, total = picked_lanes(values, index)
        assert one == (values[0, index],) * 3
    assert_array_equal(values[2:], [values[0], values[0, values[1].astype(int)]])
    assert largest == values[0].max()
    assert_allclose(total, values[0].sum())
