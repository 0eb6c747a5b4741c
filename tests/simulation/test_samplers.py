"""Sufficient statistics drawn directly must be distributed as those of simulated rows."""

import numpy as np
import pytest
from scipy import stats

from bayeslr.data.measurements import Measurements
from bayeslr.models.default_prior import default_prior
from bayeslr.models.prior import Prior
from bayeslr.simulation.normal import Normal
from bayeslr.simulation.samplers import Rows, Summaries, sampler_for, wishart
from bayeslr.simulation.truth import Mixture

NORMAL = Normal(np.array([1.0, -2]), np.array([[2, 0.7], [0.7, 1]]), np.array([[1.5, -0.5], [-0.5, 1]]))
ROWS, SUMMARIES = (kind(("a", "b"), "common", "normal") for kind in (Rows, Summaries))
# Groups with fewer and with more sources than features.
IN_HAND = Measurements.from_rows(
    np.random.default_rng(0).normal(size=(17, 2)) * 2, np.repeat(np.arange(8), [1, 1, 2, 2, 2, 2, 2, 5])
)


def numbers(summary):
    matrices = np.array([summary.between_scatter, summary.within_scatter])
    return np.r_[summary.mean, matrices[:, [0, 1, 1], [0, 0, 1]].ravel(), np.linalg.det(matrices.sum(axis=0))]


@pytest.mark.parametrize(
    "draw",
    [
        lambda sampler, rng: sampler.sources(NORMAL, 2, 3, rng),
        lambda sampler, rng: sampler.background(Mixture.clustered(NORMAL), 6, 2, rng),
        lambda sampler, rng: sampler.remeasured(sampler.of(IN_HAND), NORMAL, 2, rng),
    ],
    ids=["sources", "clusters", "remeasured"],
)
def test_summaries_are_distributed_as_those_of_rows(draw):
    rng = np.random.default_rng(1)
    direct, from_rows = (
        np.array([numbers(sampler.summary(draw(sampler, rng))) for _ in range(500)])
        for sampler in (SUMMARIES, ROWS)
    )
    assert stats.ks_2samp(direct, from_rows).pvalue.min() > 1e-3


def test_remeasuring_keeps_the_population_as_it_was():
    rng = np.random.default_rng(2)
    grown = SUMMARIES.remeasured(SUMMARIES.sources(NORMAL, 10**6, 2, rng), NORMAL, 3, rng)
    assert (grown.n_sources, grown.n_rows) == (10**6, 5 * 10**6)
    assert grown.within_scatter / grown.within_df == pytest.approx(NORMAL.within, rel=0.01)
    assert grown.between_scatter / 10**6 == pytest.approx(NORMAL.between + NORMAL.within / 5, rel=0.01)


@pytest.mark.parametrize("df", [0, 1, 2, 7])
def test_wishart_has_its_rank_and_moments(df):
    rng, scale = np.random.default_rng(df), NORMAL.between
    draws = np.array([wishart(df, scale, rng) for _ in range(1500)])
    assert np.linalg.matrix_rank(draws[0]) == min(df, 2)
    assert draws.mean(axis=0) == pytest.approx(df * scale, rel=0.2)
    assert draws.var(axis=0) == pytest.approx(df * (scale**2 + np.outer(*[scale.diagonal()] * 2)), rel=0.35)


@pytest.mark.parametrize("problem", ["common", "specific"])
@pytest.mark.parametrize("given", [False, True])
def test_summaries_of_real_data_give_the_bayes_factor_of_its_rows(problem, given):
    rng = np.random.default_rng(3)
    case = [ROWS.sources(NORMAL, *shape, rng) for shape in ((12, 3), (1, 4), (1, 2))]
    prior = Prior(**vars(default_prior(case[0])) | {"source": None}) if given else None
    found, expected = (
        sampler.likelihood(list(map(sampler.of, case)), prior, rng).log_moment(1, 1, np.random.default_rng(4))
        for sampler in (
            sampler_for(ROWS.features, problem, "normal", case[0]),
            Rows(ROWS.features, problem, "normal"),
        )
    )
    assert found.value == pytest.approx(expected.value, abs=1e-6)
