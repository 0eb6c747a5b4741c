"""The chains and the bridge against importance sampling from the prior."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from bayeslr.data.measurements import Measurements
from bayeslr.models.prior import Prior
from bayeslr.models.robust import generating, urn
from bayeslr.models.robust.bridging import Run, join, run_both, sweeps_to_settle
from bayeslr.models.robust.case import CASE_SOURCES, TOGETHER, Case
from bayeslr.models.robust.chains import Background, Chain, Kept
from bayeslr.models.robust.ensemble import Ensemble
from bayeslr.models.robust.factor import Factor
from bayeslr.models.robust.model import RobustModel
from bayeslr.models.robust.population import CLASS
from bayeslr.models.robust.readings import alone, densities, read_items
from bayeslr.models.robust.settings import Settings, robust_default_prior
from bayeslr.models.robust.state import CENTRE, LIKENESS
from bayeslr.numerics.ratios import ratio_of_means

PRIOR = Prior(
    features=("x1", "x2"),
    mean=[0, 0],
    mean_cov=np.eye(2),
    between_df=8,
    between_scale=[[20, 5], [5, 10]],
    within_df=10,
    within_scale=[[3.5, -0.7], [-0.7, 2.1]],
)
PRIORS = {"independent": PRIOR, "conjugate": replace(PRIOR, mean_cov=None, kappa=2.0)}
BACKGROUND = Measurements.from_rows(
    [[1, 2], [1.3, 1.8], [0.9, 2.1], [9, -6], [-2, 0], [-1, -0.5], [0.5, -1]], [0, 0, 0, 0, 1, 1, 2]
)
CONTROL = Measurements.from_rows([[0.4, 1.0], [1.0, 0.7]])
RECOVERED = Measurements.from_rows([[1.9, 2.2], [1.3, 1.8]])


@cache
def weighted_prior(name):
    """Give draws from the prior, their weights, and the background's sources and the two items."""
    settings = Settings(BACKGROUND, PRIORS[name])
    state = generating.prior_draws(settings, 120_000, np.random.default_rng(0))
    draws = state.population.packed()
    items = read_items([BACKGROUND, CONTROL, RECOVERED], settings, draws.take(slice(64)), 10.0)
    weights = np.exp(densities(draws, items, alone(np.arange(3)), 4.0)).prod(axis=1)
    return state, weights / weights.sum(), items


def quantities(population, likeness, centre):
    sizes = population.log_determinants, np.log(population.ratios).sum(axis=2)
    by_class = [population.shares, population.means[..., 0], *sizes]
    logs = np.log(
        [
            population.unevenness,
            population.tail_width,
            population.wild_rate,
            population.fault_rate,
            population.sparing,
            *likeness.T,
        ]
    )
    return np.vstack([(population.shares * np.array(by_class)).sum(axis=2), logs, centre.T])


@pytest.mark.parametrize("name", PRIORS)
def test_posterior_means_match_importance_sampling(name):
    truth, weights, _ = weighted_prior(name)
    drawn = quantities(truth.population, truth.likeness, truth.centre)
    expected = drawn @ weights
    variances = (drawn - expected[:, None]) ** 2 @ weights**2
    rng = np.random.default_rng(1)
    ensemble, means = Ensemble(BACKGROUND, Settings(BACKGROUND, PRIORS[name]), rng), []
    for number in range(32):
        states = ensemble.chain(number).advance(1000, rng, 250)
        population = states.population(ensemble.settings.classes)
        means.append(
            quantities(population, states.shared[:, LIKENESS:CENTRE], states.shared[:, CENTRE:]).mean(axis=1)
        )
    means = np.transpose(means)
    errors = np.sqrt(variances + means.var(axis=1) / 32)
    assert errors.max() < 0.15
    assert (np.abs(means.mean(axis=1) - expected) < 4 * errors).all()


def test_moments_and_pair_values_match_importance_sampling(monkeypatch):
    chance = 0.3  # Far above what this background gives, so that twins and unrelated sources both count.

    def given_chance(log_rates, lrs, sources):
        return urn.Chances(np.full((*lrs.shape[:2], 1), chance), np.ones((*lrs.shape[:2], 1)))

    monkeypatch.setattr(urn, "item_chances", given_chance)
    truth, weights, items = weighted_prior("independent")
    draws, sources = truth.population.packed(), CASE_SOURCES + 3 * (CASE_SOURCES >= 0)
    control, recovered, together = np.exp(densities(draws, items, sources, 4.0)).T
    as_twins = np.exp(densities(draws.of_twins(), items, sources, 4.0))[:, TOGETHER]
    apart, rng = (1 - chance) * control * recovered + chance * as_twins, np.random.default_rng(2)
    first, second = (
        np.log(weights @ (together**power / apart ** (power - 1)) / (weights @ apart)) for power in (1, 2)
    )
    own_error = np.linalg.norm(weights * (together / (weights @ together) - apart / (weights @ apart)))
    model = RobustModel(BACKGROUND, PRIOR, "common", rng)
    likelihood = model.likelihood(CONTROL, RECOVERED)
    estimate = likelihood.log_moment(1, 0.06, rng)
    assert estimate.error < 0.06
    assert estimate.value == pytest.approx(first, abs=3 * np.hypot(estimate.error, own_error))
    assert likelihood.log_moment(2, 0.04, rng).value == pytest.approx(second, abs=0.3)
    values = model.pairs(CONTROL, RECOVERED, rng)
    assert abs(values.log10_lr[0, 0] - first / np.log(10)) < 0.02 + 3 * values.log10_mcse[0, 0]
    specific = RobustModel(BACKGROUND, PRIOR, "specific", rng).likelihood(CONTROL, RECOVERED)
    specific.log_moment(1, 0.06, rng)  # The default's few chains leave the average an SD of 0.13.
    for each in (likelihood, specific):
        eq_13_or_14 = np.exp(each.log_lr(each.posterior("M2", 8192, rng))).mean()
        assert np.log(eq_13_or_14) == pytest.approx(first, abs=0.2)


@pytest.mark.parametrize("proposition", ["M1", "M2"])
def test_a_kept_draw_has_the_densities_and_twin_favour_of_its_own_state(proposition):
    rng = np.random.default_rng(3)
    ensemble = Ensemble(BACKGROUND, Settings(BACKGROUND, PRIOR), rng)
    items = read_items([CONTROL, RECOVERED], ensemble.settings, ensemble.sample, 10.0)
    _, kept = ensemble.chain(0).visit(Case.of(items, ensemble.settings), proposition, 70, rng, 20)
    draws = kept.states.packed
    as_one, as_twins = (densities(each, items, CASE_SOURCES, 15.0) for each in (draws, draws.of_twins()))
    assert kept.log_densities == pytest.approx(as_one, abs=0.01)
    assert np.log(kept.favours) == pytest.approx((as_twins - as_one)[:, TOGETHER], abs=0.01)


def test_chains_forget_how_many_classes_they_began_with():
    rng = np.random.default_rng(4)
    rows = 10 * rng.normal(size=(12, 1, 18)) + rng.normal(size=(12, 12, 18))
    data = Measurements.from_rows(rows.reshape(-1, 18), np.arange(144) // 12)
    background = Background(data, Settings(data, robust_default_prior(data)))

    def largest_share(first_classes):
        chain = Chain(background, rng)
        chain.state.logs[CLASS, first_classes:] = -600
        chain.advance(200, rng)
        return np.exp(chain.advance(100, rng, 20).logs[:, CLASS]).max(axis=1).mean()

    from_one, from_all = (np.mean([largest_share(count) for _ in range(8)]) for count in (1, 12))
    assert from_one == pytest.approx(from_all, abs=0.2)


def test_chains_run_longer_for_items_that_move_the_posterior_far():
    rng = np.random.default_rng(4)
    rows = 2 * rng.normal(size=(10, 1, 12)) + rng.normal(size=(10, 24, 12))
    background = Measurements.from_rows(rows[2:, :3].reshape(-1, 12), np.arange(24) // 3)
    ensemble = Ensemble(background, Settings(background, robust_default_prior(background)), rng)

    def sweeps(count):
        items = [Measurements.from_rows(item[:count]) for item in rows[:2]]
        case = Case.of(read_items(items, ensemble.settings, ensemble.sample, 8.0), ensemble.settings)
        return sweeps_to_settle([run_both(ensemble.chain(number), case, 16, rng) for number in range(8)])

    assert sweeps(1) < 50 < 100 < sweeps(12)


@pytest.mark.parametrize("distance", [1.0, 10.0])
def test_the_error_of_a_bridge_is_its_spread_even_with_no_overlap(distance):
    """Two unit normals at some distance have equal constants, and a log ratio that is normal under each."""
    rng, signs = np.random.default_rng(5), {"M2": -1, "M1": 1}

    def run(sign):
        return Run(None, distance * (sign * distance / 2 + rng.normal(size=8)), np.zeros(2), 0.0, None)

    bridges = [
        join([{name: run(sign) for name, sign in signs.items()} for _ in range(10)]) for _ in range(100)
    ]
    values, errors = np.transpose([(bridge.estimate.value, bridge.estimate.error) for bridge in bridges])
    assert np.sqrt((errors**2).mean() / (values**2).mean()) == pytest.approx(1, abs=0.3)


def test_a_doubt_about_the_weights_counts_as_error_however_many_chains_there_are():
    """Two groupings have log LRs of 0 and 2. Early they weigh the same, and late the first weighs e^2."""
    late = {"M2": [2.0, 0.0], "M1": [2.0, 2.0]}
    kept = Kept(None, None, np.ones(1))
    runs = [
        {name: Run(None, np.full(2, 2.0 * kind), np.array([0, late[name][kind]]), 0.0, kept) for name in late}
        for kind in (0, 1)
    ]
    no_twins = urn.Chances(np.full((1, 2, 1), 1e-30), np.ones((1, 2, 1)))
    early_value, late_value = join(runs * 640).early_and_late
    assert late_value == pytest.approx(np.log(2 * np.e**2 / (np.e**2 + 1)), abs=1e-6)
    estimate = Factor.of([run for run in runs for _ in range(640)], [no_twins] * 1280).estimate
    assert late_value < estimate.value < early_value
    assert estimate.error == pytest.approx((early_value - late_value) / 2)


def test_the_error_of_a_ratio_is_its_spread():
    shared, own = np.random.default_rng(3).normal(size=(2, 32, 2000))
    values, errors = ratio_of_means(np.array([0.7 * shared + 0.4 * own - 2000, 0.7 * shared]))
    assert values.mean() == pytest.approx(0.4**2 / 2 - 2000, abs=0.01)
    assert np.sqrt((errors**2).mean()) == pytest.approx(values.std(), rel=0.1)
