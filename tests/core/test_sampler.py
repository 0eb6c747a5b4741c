"""The posterior draws, the LR function and the kernels under them."""

import arviz
import numpy as np
import pytest
import xarray as xr
from core.truth import read_case, simulate, source_log_density
from scipy import stats

import bayeslr
from bayeslr.data.measurements import Measurements
from bayeslr.evidence.diagnostics import diagnose
from bayeslr.models.normal.model import NormalModel
from bayeslr.models.normal.source import SourceModel
from bayeslr.models.normal.terms import Item
from bayeslr.numerics.bridge import bennett, log_ratio_along
from bayeslr.numerics.pareto import pareto_k
from bayeslr.numerics.wishart import inverse_wishart

SCALE = np.array([[2.0, 1.2, -0.4], [1.2, 3.0, 0.5], [-0.4, 0.5, 1.0]])


@pytest.mark.parametrize("mean_prior", [{"mean_cov": 4 * SCALE[:2, :2]}, {"kappa": 0.5}])
def test_simulation_based_calibration(mean_prior):
    rng, between, within = np.random.default_rng(1), SCALE[:2, :2], SCALE[1:, 1:]
    source = bayeslr.SourcePrior(mean=[1, -1], within_df=5, within_scale=within, **mean_prior)
    prior = bayeslr.Prior(
        features=["x1", "x2"], mean=[1, -1], between_df=4, between_scale=between, within_df=4,
        within_scale=within, source=source, **mean_prior,
    )  # fmt: skip
    ranks = []
    for _ in range(400):
        true = {
            name: stats.invwishart(df, scale).rvs(random_state=rng)
            for name, df, scale in (("B", 4, between), ("W", 4, within), ("W_s", 5, within))
        }
        for mean, spread in (("mu", "B"), ("mu_s", "W_s")):
            true[mean] = rng.multivariate_normal([1, -1], mean_prior.get("mean_cov", true[spread] / 0.5))
        rows, labels = simulate(rng, [1, 2, 2, 3, 5, 2], true["B"], true["W"], true["mu"])
        control = Measurements.from_rows(rng.multivariate_normal(true["mu_s"], true["W_s"], 2))
        model = NormalModel(Measurements.from_rows(rows[:-2], labels[:-2]), prior, "specific")
        drawn = model.likelihood(control, Measurements.from_rows(rows[-2:])).posterior("M2", 512, rng)
        ranks.append(
            np.concatenate([(drawn[name].values < true[name]).mean((0, 1)).ravel() for name in true])
        )
    assert stats.kstest(np.array(ranks), "uniform").pvalue.min() > 0.01 / 13


def test_inverse_wishart_draws_agree_with_scipy():
    rng = np.random.default_rng(1)
    ours = inverse_wishart(7.5, np.broadcast_to(SCALE, (4001, 3, 3)), rng)
    theirs = stats.invwishart(7.5, SCALE).rvs(4000, random_state=rng)
    assert stats.ks_2samp(ours.reshape(-1, 9), theirs.reshape(-1, 9)).pvalue.min() > 0.002


def test_the_posterior_density_agrees_with_scipy():
    rng = np.random.default_rng(2)
    rows, labels = simulate(rng, [1, 3, 3, 2], SCALE, SCALE[::-1, ::-1])
    prior = bayeslr.Prior(
        features=["x1", "x2", "x3"], mean=[1, 0, 2], mean_cov=3 * SCALE, between_df=4.5, between_scale=SCALE,
        within_df=6, within_scale=SCALE[::-1, ::-1],
    )  # fmt: skip
    items = [Measurements.from_rows(rows[labels == label]) for label in (2, 3)]
    likelihood = NormalModel(Measurements.from_rows(rows[:4], labels[:4]), prior).likelihood(*items)
    basin = likelihood._rung(0).main
    draws, to_units = basin.draw(16, rng), likelihood._to_units @ basin.from_axes
    expected = []
    for between, within in to_units @ np.moveaxis(draws.covariances[0], -1, 0) @ to_units.T:
        blocks = np.kron(labels[:, None] == labels, between) + np.kron(np.eye(9), within)
        joint = stats.multivariate_normal(
            np.tile(prior.mean, 9), blocks + np.kron(np.ones((9, 9)), prior.mean_cov)
        )
        priors = stats.invwishart(4.5, SCALE).logpdf(between) + stats.invwishart(
            6, prior.within_scale
        ).logpdf(within)
        expected.append(joint.logpdf(rows.ravel()) + priors + 2 * np.linalg.slogdet(between @ within)[1])
    assert np.ptp(draws.heights[0] - expected) < 1e-8


def test_the_source_marginal_matches_plain_monte_carlo():
    rng = np.random.default_rng(3)
    rows = rng.normal(size=(3, 3))
    prior = bayeslr.SourcePrior(
        mean=np.array([1.0, 0, -1]), mean_cov=SCALE / 2, within_df=9, within_scale=3 * SCALE
    )
    within = stats.invwishart(9, 3 * SCALE).rvs(20_000, random_state=rng)
    blocks = np.kron(np.eye(3), within) + np.kron(np.ones((3, 3)), prior.mean_cov)
    offsets = (rows - prior.mean).ravel()
    logs = -(np.linalg.slogdet(2 * np.pi * blocks)[1] + np.linalg.solve(blocks, offsets) @ offsets) / 2
    found = SourceModel(prior, np.zeros(3), np.eye(3)).log_marginal(
        Item.of(Measurements.from_rows(rows).summary)
    )
    assert np.exp(found) == pytest.approx(np.exp(logs).mean(), abs=4 * stats.sem(np.exp(logs)))


@pytest.mark.parametrize("rows", [1, 2, 6])
def test_the_lr_functions_are_ratios_of_normal_densities(rows):
    rng = np.random.default_rng(rows)
    control, recovered = rng.normal(size=(3, 3)), rng.normal(size=(rows, 3))
    population = np.array([1.0, 0, 2]), 4 * SCALE, SCALE[::-1, ::-1]
    parameters = dict(zip(("mu", "B", "W"), population, strict=True), mu_s=np.ones(3), W_s=SCALE / 2)
    alone = source_log_density(recovered, *population)
    common = source_log_density(np.r_[control, recovered], *population) - source_log_density(
        control, *population
    )
    specific = stats.multivariate_normal(np.ones(3), SCALE / 2).logpdf(recovered).sum()
    for problem, numerator in (("common", common), ("specific", specific)):
        value = bayeslr.log10_lr(parameters, control, recovered, problem=problem)
        assert value == pytest.approx((numerator - alone) / np.log(10))


def test_the_lr_function_takes_draws_and_matches_features_by_name(synthetic_dir):
    (background, control, recovered), prior = read_case(synthetic_dir / "synthetic-singletons")
    result = bayeslr.compare(
        background, control, recovered, source="source", prior=prior, problem="specific", rng=1
    )
    values = bayeslr.log10_lr(result.posterior, control.iloc[:, ::-1], recovered, problem="specific")
    np.testing.assert_allclose(values, result.log10_lr_draws)
    with pytest.raises(bayeslr.InputError, match="parameter W must be symmetric"):
        bayeslr.log10_lr({"mu": [0, 0], "B": np.eye(2), "W": [[1, 2], [2, 1]]}, control, recovered)


def test_diagnostics_are_arviz_defaults():
    draws = np.random.default_rng(1).standard_t(3, (4, 200, 2)).cumsum(axis=1).round()
    posterior = xr.Dataset({"x": (("chain", "draw", "k"), draws)})
    found = diagnose(posterior)
    np.testing.assert_allclose(found.rhat, arviz.rhat(posterior)["x"])
    np.testing.assert_allclose(found.ess, arviz.ess(posterior)["x"])


@pytest.mark.parametrize("shape", [-0.3, 0.3, 1.2])
def test_pareto_k_finds_a_known_shape(shape):
    weights = stats.genpareto(shape).rvs(200_000, random_state=np.random.default_rng(1))
    assert pareto_k(np.log(weights)) == pytest.approx(shape, abs=0.12)


class Normal:
    doubts = ()

    def __init__(self, place):
        self.place = place

    def log_density(self, x):
        return self.place * 7 - (x - 30 * self.place) ** 2 / 2

    def draw(self, count, rng):
        return rng.normal(30 * self.place, size=(4, count // 4))

    def log_ratio(self, other, draws):
        return other.log_density(draws) - self.log_density(draws)


def test_the_ladder_joins_densities_that_do_not_overlap():
    estimate = log_ratio_along(Normal, 0, 1, 0.05, np.random.default_rng(1), batch=2048, budget=10**7)
    assert not estimate.doubts and estimate.error <= 0.05
    assert estimate.value == pytest.approx(7, abs=4 * estimate.error)


def test_bennett_is_exact_for_proportional_densities():
    assert bennett(np.full((2, 5), 700.0), np.full((2, 5), -700.0))[0] == pytest.approx(700)
