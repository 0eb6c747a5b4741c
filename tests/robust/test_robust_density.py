"""Item densities against the model's definition, summed term by term with dense covariances."""

import math
from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import betabinom, multivariate_t, t

from bayeslr.data.measurements import Measurements
from bayeslr.models.protocol import pair_tolerance
from bayeslr.models.robust import generating, scales
from bayeslr.models.robust.case import CASE_SOURCES, DEPTH
from bayeslr.models.robust.likelihood import RobustLikelihood
from bayeslr.models.robust.pairs import TERM_DEPTH
from bayeslr.models.robust.readings import densities, read_items
from bayeslr.models.robust.settings import WILD_DF, Settings, robust_default_prior
from bayeslr.models.robust.specific import log_given_source


def setting(size, seed):
    rng = np.random.default_rng(seed)
    rows = 5 * rng.normal(size=(3, 1, size)) + rng.normal(size=(3, 20, size))
    background = Measurements.from_rows(rows.reshape(-1, size), np.arange(60) // 20)
    settings = Settings(background, robust_default_prior(background))
    settings.hyperprior.floor[:] = 0
    return settings, generating.prior_draws(settings, 1, rng), rng


def as_items(parts, settings, draws, depth=60.0):
    data = [Measurements.from_rows(generating.as_features(rows, settings)) for rows in parts]
    return read_items(data, settings, draws, depth)


def log_normal(gap, covariance):
    return -(np.linalg.solve(covariance, gap) @ gap + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2


def outliers(rows, settings, wild_rate, fault_rate, sparing):
    """Give every way that an item's cells may be spoiled: those that are left, and the rest's log density."""
    size, count = settings.size, len(rows)
    back = np.linalg.inv(settings.matrix)
    shape = back @ np.diag(settings.wild_variances) @ back.T
    wild = multivariate_t(settings.centre, shape, df=WILD_DF).logpdf(rows).reshape(count)
    slip = t(WILD_DF, settings.centre, np.sqrt(np.diag(shape))).logpdf(rows)
    ways = {}
    for is_wild, slipped, feature in product(
        *[list(map(np.array, product([False, True], repeat=count)))] * 2, range(size)
    ):
        pattern = betabinom.pmf(slipped.sum(), count, 1, sparing) / math.comb(count, slipped.sum())
        chance = (fault_rate * pattern + (1 - fault_rate) * (not slipped.any())) / size
        chance *= np.where(is_wild, wild_rate, 1 - wild_rate).prod()
        left = ~is_wild[:, None] & ~np.outer(slipped, np.arange(size) == feature)
        term = np.log(chance) + wild[is_wild].sum() + slip[slipped & ~is_wild, feature].sum()
        ways[tuple(left.ravel())] = np.logaddexp(ways.get(tuple(left.ravel()), -np.inf), term)
    return ways.items()


def over_outliers(parts, settings, wild_rate, fault_rate, sparing, log_left):
    """Sum over the ways of all items, in the features' units, and then convert as the model does."""
    parts, terms = [generating.as_features(rows, settings) for rows in parts], []
    for ways in product(*(outliers(rows, settings, wild_rate, fault_rate, sparing) for rows in parts)):
        left = np.concatenate([way[0] for way in ways])
        terms.append(sum(way[1] for way in ways) + (log_left(np.vstack(parts), left) if left.any() else 0))
    per_row = settings.size / 2 * np.log(2 * np.pi) - np.linalg.slogdet(settings.matrix)[1]
    return logsumexp(terms) + sum(map(len, parts)) * per_row


def by_definition(parts, settings, truth):
    population, back = truth.population, np.linalg.inv(settings.matrix)
    item = np.repeat(range(len(parts)), [len(part) for part in parts])
    together = item[:, None] == item
    r, s, t = (grid.reshape(-1, 1, 1) for grid in np.meshgrid(scales.OFFSETS, scales.SPREADS, scales.REACHES))
    log_scales = sum(
        np.meshgrid(
            scales.log_offset_probabilities(population.unevenness),
            scales.log_spread_probabilities(population.unevenness),
            scales.log_reach_probabilities(population.tail_width),
        )
    ).ravel()

    def log_left(rows, left):
        terms, means = [], generating.as_features(population.means[0], settings)
        for share, mean, (W, B) in zip(
            population.shares[0], means, back @ truth.covariances[0] @ back.T, strict=True
        ):
            shared, own, offset = (
                np.kron(*factors)[np.ix_(left, left)]
                for factors in ((np.ones_like(together), B), (np.eye(len(rows)), W), (together, W))
            )
            density = log_normal((rows - mean).ravel()[left], t * shared + s * (own + r * offset))
            terms.append(np.log(share) + log_scales + density)
        return logsumexp(terms)

    return over_outliers(
        parts, settings, population.wild_rate[0], population.fault_rate[0], population.sparing[0], log_left
    )


@pytest.mark.parametrize(
    ("size", "counts", "shift", "last_cell_shift"),
    [(1, (3, 2), 0, 0), (2, (2, 2), 12, 0), (2, (1, 3), 0, 300), (2, (2, 1), 500, 0), (3, (1, 1), 4, 40)],
)
def test_densities_match_the_definition(size, counts, shift, last_cell_shift):
    settings, truth, rng = setting(size, seed=size + shift)
    truth.population.fault_rate[:] = 0.2
    control, recovered = generating.source_rows(truth, settings, counts, rng)
    recovered += shift * settings.directions[0]
    recovered[-1] += last_cell_shift * settings.directions[-1]
    draws = truth.population.packed()
    items = as_items([control, recovered], settings, draws)
    expected = [
        by_definition(parts, settings, truth) for parts in ([control], [recovered], [control, recovered])
    ]
    for depth, tolerance in ((60.0, 1e-5), (14.0, 2e-3)):
        assert densities(draws, items, CASE_SOURCES, depth)[0] == pytest.approx(expected, abs=tolerance)


def test_many_features_match_the_definition():
    settings, truth, rng = setting(14, seed=2)
    rows = generating.source_rows(truth, settings, (1,), rng)
    draws = truth.population.packed()
    value = densities(draws, as_items(rows, settings, draws), CASE_SOURCES[:1], 60.0).item()
    assert value == pytest.approx(by_definition(rows, settings, truth), abs=1e-5)


def test_a_long_item_finds_its_several_wild_rows():
    settings, truth, rng = setting(3, seed=1)
    draws, rate = truth.population.packed(), truth.population.wild_rate[0]
    clean = (
        truth.population.means[0, 0] + rng.normal(size=(30, 3)) @ np.linalg.inv(truth.population.axes[0, 0]).T
    )
    wild = 1e4 * rng.normal(size=(5, 3))
    items = as_items([clean, np.vstack([clean[:9], wild, clean[9:]])], settings, draws)
    without, with_wild = densities(draws, items, CASE_SOURCES[:2], DEPTH)[0]
    assert with_wild - without == pytest.approx((np.log(rate) + settings.log_wild(wild)).sum(), abs=0.1)


def test_specific_source_numerator_matches_the_definition():
    settings, truth, rng = setting(2, seed=4)
    rows, back = rng.normal(size=(3, 2)) * [[1], [1], [6]], np.linalg.inv(settings.matrix)
    named = {
        "mu_s": generating.as_features(np.array([[0.3, -0.2]]), settings),
        "W_s": back @ np.array([[[2, 0.5], [0.5, 1]]]) @ back.T,
        "offset_s": np.array([1.5]),
        "wild_rate": np.array([0.05]),
        "fault_rate": np.array([0.3]),
        "sparing": np.array([2.5]),
    }

    def log_left(rows, left):
        covariance = np.kron(np.eye(3) + 1.5, named["W_s"][0])[np.ix_(left, left)]
        return log_normal((rows - named["mu_s"]).ravel()[left], covariance)

    items = as_items([rows[:1], rows], settings, truth.population.packed())
    expected = over_outliers([rows], settings, 0.05, 0.3, 2.5, log_left)
    assert log_given_source(named, items, settings) == pytest.approx(expected)


def test_scale_probabilities_sum_to_one():
    tables = (
        scales.log_spread_probabilities,
        scales.log_reach_probabilities,
        scales.log_offset_probabilities,
    )
    for table in tables:
        assert np.isfinite(table(scales.WIDTHS)).all()
        assert np.exp(table(scales.WIDTHS)).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("size", [1, 4, 10])
def test_skipping_small_terms_is_safe_for_near_and_far_items(size):
    settings, truth, rng = setting(size, seed=size)
    draws = generating.prior_draws(settings, 16, rng).population.packed()
    for counts, distance in product([(1, 1), (3, 2)], [0, 5, 50, 2000]):
        shifts = distance * rng.normal(size=(2, size)) * (rng.random((2, size)) < 0.6)
        parts = generating.source_rows(truth, settings, counts, rng)
        items = as_items([part + shift for part, shift in zip(parts, shifts, strict=True)], settings, draws)
        whole, finest, usual, for_pairs = (
            densities(draws, items, CASE_SOURCES, depth) for depth in (60.0, 14.0, DEPTH, TERM_DEPTH)
        )
        assert finest == pytest.approx(whole, abs=5e-3)
        # The draws are averaged, so it is their mean loss that biases a Bayes factor.
        assert (whole - usual).mean(axis=0).max() < 0.1 * RobustLikelihood.effort.precision * np.log(10)
        assert (whole - for_pairs).mean(axis=0).max() < pair_tolerance(0) * np.log(10)


@pytest.mark.parametrize("depth", [DEPTH, TERM_DEPTH])
def test_a_draw_may_favour_a_reading_that_the_judging_draws_did_not(depth):
    settings, truth, rng = setting(3, seed=1)
    population, shift = truth.population, 3000 * settings.directions[0]
    parts = [part + shift for part in generating.source_rows(truth, settings, (2, 2), rng)]
    items = as_items(parts, settings, population.packed())
    plain = (items.log_outliers == 0).nonzero()[0]
    assert len(plain) == 2
    assert items.log_shares[plain].max() < -2 * DEPTH
    moved = population._replace(means=population.means + shift)
    expected = [
        by_definition(each, settings, truth._replace(population=moved))
        for each in (parts[:1], parts[1:], parts)
    ]
    assert densities(moved.packed(), items, CASE_SOURCES, depth)[0] == pytest.approx(expected, abs=0.1)
