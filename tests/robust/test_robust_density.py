"""Item densities against the model's definition, summed term by term with dense covariances."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, multivariate_t

from bayeslr.data.measurements import Measurements
from bayeslr.models.protocol import pair_tolerance
from bayeslr.models.robust import generating, scales
from bayeslr.models.robust.chains import CASE_SOURCES
from bayeslr.models.robust.pairs import TERM_DEPTH
from bayeslr.models.robust.readings import densities, read_items
from bayeslr.models.robust.settings import WILD_DF, Settings, robust_default_prior
from bayeslr.models.robust.sources import DEPTH
from bayeslr.models.robust.specific import log_given_source


def setting(size, seed):
    rng = np.random.default_rng(seed)
    rows = 5 * rng.normal(size=(3, 1, size)) + rng.normal(size=(3, 20, size))
    background = Measurements.from_rows(rows.reshape(-1, size), np.arange(60) // 20)
    settings = Settings(background, robust_default_prior(background))
    settings.floors = 0 * settings.floors
    return settings, generating.prior_draws(settings, 1, rng), rng


def as_items(parts, settings, draws):
    data = [Measurements.from_rows(generating.as_features(rows, settings)) for rows in parts]
    return read_items(data, settings, draws, 60.0)


def over_wild_rows(rows, settings, rate, log_clean):
    """Sum over every choice of wild rows, and drop the powers of 2 pi as the model does."""
    wild = multivariate_t(shape=np.diag(settings.wild_variances), df=WILD_DF)
    terms = []
    for clean in map(np.array, product([True, False], repeat=len(rows))):
        term = sum(np.log(rate) + wild.logpdf(row) for row in rows[~clean]) + clean.sum() * np.log1p(-rate)
        terms.append(term + (log_clean(clean) if clean.any() else 0))
    return logsumexp(terms) + rows.size / 2 * np.log(2 * np.pi)


def by_definition(parts, settings, state):
    population, rows = state.population, np.vstack(parts)
    item = np.repeat(range(len(parts)), [len(part) for part in parts])
    r, s, t = (grid.reshape(-1, 1, 1) for grid in np.meshgrid(scales.OFFSETS, scales.SPREADS, scales.REACHES))
    log_scales = sum(
        np.meshgrid(
            scales.log_offset_probabilities(population.unevenness),
            scales.log_spread_probabilities(population.unevenness),
            scales.log_reach_probabilities(population.tail_width),
        )
    ).ravel()

    def log_clean(clean):
        together, terms = item[clean][:, None] == item[clean], []
        for share, mean, (W, B) in zip(
            population.shares[0], population.means[0], state.covariances[0], strict=True
        ):
            covariance = t * np.kron(np.ones_like(together), B) + s * np.kron(np.eye(len(together)), W)
            covariance += r * s * np.kron(together, W)
            gap = (rows[clean] - mean).ravel()
            squares = np.linalg.solve(covariance, gap) @ gap
            terms.append(
                np.log(share) + log_scales - (squares + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
            )
        return logsumexp(terms)

    return over_wild_rows(rows, settings, population.wild_rate[0], log_clean)


@pytest.mark.parametrize(
    ("size", "counts", "shift", "last_row_shift"),
    [(1, (3, 2), 0, 0), (2, (2, 2), 12, 0), (3, (1, 3), 0, 300), (2, (2, 1), 500, 0), (14, (1, 1), 2, 0)],
)
def test_densities_match_the_definition(size, counts, shift, last_row_shift):
    settings, state, rng = setting(size, seed=size + shift)
    control, recovered = generating.source_rows(state, settings, counts, rng)
    recovered += shift
    recovered[-1] += last_row_shift
    draws = state.population.packed()
    items = as_items([control, recovered], settings, draws)
    expected = [
        by_definition(parts, settings, state) for parts in ([control], [recovered], [control, recovered])
    ]
    for depth, tolerance in ((60.0, 1e-5), (DEPTH, 2e-3), (TERM_DEPTH, 0.05)):
        assert densities(draws, items, CASE_SOURCES, depth)[0] == pytest.approx(expected, abs=tolerance)


def test_a_long_item_finds_its_several_wild_rows():
    settings, state, rng = setting(3, seed=1)
    draws, rate = state.population.packed(), state.population.wild_rate[0]
    clean = state.population.means[0, 0] + rng.normal(size=(30, 3)) @ state.from_axes[0, 0].T
    wild = 1e4 * rng.normal(size=(5, 3))
    items = as_items([clean, np.vstack([clean[:9], wild, clean[9:]])], settings, draws)
    without, with_wild = densities(draws, items, CASE_SOURCES[:2], DEPTH)[0]
    assert with_wild - without == pytest.approx((np.log(rate) + settings.log_wild(wild)).sum(), abs=0.1)


def test_specific_source_numerator_matches_the_definition():
    settings, state, rng = setting(2, seed=4)
    rows, mean, within = (
        rng.normal(size=(3, 2)) * [[1], [1], [6]],
        np.array([0.3, -0.2]),
        np.array([[2, 0.5], [0.5, 1]]),
    )
    back = np.linalg.inv(settings.matrix)
    named = {
        "mu_s": generating.as_features(mean[None], settings),
        "W_s": (back @ within @ back.T)[None],
        "offset_s": np.array([1.5]),
        "wild_rate": np.array([0.05]),
    }

    def log_clean(clean):
        covariance = np.kron(np.eye(clean.sum()) + 1.5, within)
        return multivariate_normal(cov=covariance).logpdf((rows[clean] - mean).ravel())

    items = as_items([rows[:1], rows], settings, state.population.packed())
    assert log_given_source(named, items, settings) == pytest.approx(
        over_wild_rows(rows, settings, 0.05, log_clean)
    )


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
    settings, state, rng = setting(size, seed=size)
    draws = generating.prior_draws(settings, 16, rng).population.packed()
    for counts, distance in product([(1, 1), (3, 2)], [0, 5, 50, 2000]):
        shifts = distance * rng.normal(size=(2, size)) * (rng.random((2, size)) < 0.6)
        parts = generating.source_rows(state, settings, counts, rng)
        items = as_items([part + shift for part, shift in zip(parts, shifts, strict=True)], settings, draws)
        whole, for_one, for_pairs = (
            densities(draws, items, CASE_SOURCES, depth) for depth in (60.0, DEPTH, TERM_DEPTH)
        )
        assert for_one == pytest.approx(whole, abs=5e-3)
        assert for_pairs == pytest.approx(whole, abs=pair_tolerance(0) * np.log(10))
