"""The sampler and the estimator on densities with closed forms, written in NumPy so that nothing compiles."""

import math
from functools import cache

import numpy as np
import pytest
from scipy.special import expit

from bayeslr.models.pymc.compiled import CompiledModel
from bayeslr.models.pymc.escape import second_moment_diverges
from bayeslr.models.pymc.rung import Chains
from bayeslr.models.pymc.tempered import Tempered
from bayeslr.numerics.bridge import log_ratio_along

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


class Written(CompiledModel):
    """`base` and `ratio` each give a log value and its gradient."""

    def __init__(self, size, base, ratio):
        self.initial, self.prior_draws = np.zeros(size), np.random.default_rng(0).normal(0, 10, (8, size))
        self.base, self.ratio = base, ratio

    def evaluate(self, point, power):
        (height, slope), (log_lr, tilt) = self.base(point), self.ratio(point)
        return np.concatenate([[height + power * log_lr, log_lr], slope + power * tilt])


def standard(point):
    return -point @ point / 2, -point


def linear(tilt):
    return lambda point: (tilt @ point, tilt)


def log_bf(model, precision):
    first = Tempered(model, 0.0, [], search=True)
    ends = [first, Tempered(model, 1.0, [first], search=True)]
    rung = cache(lambda t: Chains(ends[int(t)] if t % 1 == 0 else Tempered(model, t, ends, search=False)))
    return log_ratio_along(rung, 0.0, 1.0, precision, np.random.default_rng(1), batch=1024, budget=20_000)


def test_scales_and_correlations_need_no_help():
    root = np.array([[4e-5, 0, 0], [300, 3, 0], [1, 1, 0.1]])
    centre, precision = np.array([1.518, 7000, -3]), np.linalg.inv(root).T @ np.linalg.inv(root)

    def base(point):
        return -(point - centre) @ precision @ (point - centre) / 2, precision @ (centre - point)

    tilt = np.linalg.solve(root.T, [20.0, -10, 5])
    estimate = log_bf(Written(3, base, linear(tilt)), 0.01)
    assert estimate.value == pytest.approx(tilt @ centre + 525 / 2, abs=0.03)
    assert not estimate.doubts


def test_modes_are_weighed_by_their_mass():
    """A wide mode holds a fifth of the mass under M2, and most of it under M1."""

    def base(point):
        narrow = math.log(0.8 / 0.5) - (point[0] + 4) ** 2 / 0.5
        wide = math.log(0.2) - (point[0] - 8) ** 2 / 2
        share = expit(narrow - wide)
        return np.logaddexp(narrow, wide), -share * (point + 4) / 0.25 - (1 - share) * (point - 8)

    estimate = log_bf(Written(1, base, linear(np.array([0.25]))), 0.03)
    exact = math.log(0.8 * math.exp(-1 + 0.125**2 / 2) + 0.2 * math.exp(2 + 0.25**2 / 2))
    assert estimate.value == pytest.approx(exact, abs=0.1)
    assert not estimate.doubts


def test_many_unknowns():
    tilt = np.r_[2.0, np.zeros(199)]
    estimate = log_bf(Written(200, standard, linear(tilt)), 0.05)
    assert estimate.value == pytest.approx(2, abs=0.15)
    assert not estimate.doubts


def test_a_funnel_is_doubted():
    def funnel(point):
        precision, rest = np.exp(-point[0]), point[1:]
        height = -(point[0] ** 2) / 18 - len(rest) * point[0] / 2 - precision * rest @ rest / 2
        return height, np.r_[-point[0] / 9 - len(rest) / 2 + precision * rest @ rest / 2, -precision * rest]

    chains = Chains(Tempered(Written(10, funnel, linear(np.zeros(10))), 0.0, [], search=True))
    chains.draw(1024, np.random.default_rng(1))
    assert chains.doubts


@pytest.mark.parametrize(("rate", "infinite"), [(0.45, False), (0.55, True)])
def test_a_second_moment_that_diverges_far_beyond_the_draws_is_found(rate, infinite):
    """The squared LR outgrows the posterior, if at all, only some 300 SDs out."""

    def ratio(point):
        far = point[0] ** 2 / (1e4 + point[0] ** 2)
        return rate / 2 * far * point[0] ** 2, np.array([rate * point[0] * far * (2 - far), 0])

    assert second_moment_diverges(Tempered(Written(2, standard, ratio), 1.0, [], search=True)) is infinite


@pytest.mark.parametrize(("decay", "infinite"), [(2.5, False), (1.5, True)])
def test_a_power_law_that_diverges_until_it_overflows_is_found(decay, infinite):
    def base(point):
        odds = np.exp(point)
        return point[0] - (1 + decay) * np.log1p(odds[0]), 1 - (1 + decay) * odds / (1 + odds)

    target = Tempered(Written(1, base, linear(np.ones(1))), 1.0, [], search=True)
    assert second_moment_diverges(target) is infinite
