"""The Bayes factor and the LR's SD against reference answers and quadrature."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from core.truth import log10_moment_1d, read_case, simulate

import bayeslr
from bayeslr.data.measurements import Measurements
from bayeslr.evidence.weigh import weigh_briefly
from bayeslr.models.normal import likelihood as normal
from bayeslr.models.normal.model import NormalModel
from bayeslr.types import LN10

ANSWERS = json.loads((Path(__file__).parents[1] / "reference/answers.json").read_text())
PROBLEMS = ["common", "specific"]


def likelihood_of(rows, labels, control, recovered, prior, problem):
    items = [Measurements.from_rows(np.reshape(item, (len(item), -1))) for item in (control, recovered)]
    return NormalModel(Measurements.from_rows(rows, labels), prior, problem).likelihood(*items)


def prior_1d(**changes):
    source = bayeslr.SourcePrior(mean=[0], mean_cov=[[30]], within_df=9, within_scale=[[7]])
    fields = {"mean": [0], "mean_cov": [[250]], "between_df": 3, "between_scale": [[25]], "source": source}
    return bayeslr.Prior(features=["x1"], within_df=3, within_scale=[[1]], **fields | changes)


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("name", ANSWERS)
def test_reference_case(name, problem, synthetic_dir, request):
    folder = synthetic_dir if name.startswith("synthetic") else request.getfixturevalue("reference_dir")
    frames, prior = read_case(folder / name)
    result = bayeslr.compare(*frames, source="source", problem=problem, prior=prior, rng=1)
    answer = ANSWERS[name][problem]
    assert result.converged and result.log10_bf_mcse <= 0.005
    assert result.log10_bf == pytest.approx(answer["log10_bf"], abs=0.02)
    if "log10_lr_sd" in answer:
        assert result.log10_lr_sd == pytest.approx(answer["log10_lr_sd"], abs=0.15)
    if "lr_sd_is_infinite" in answer:
        assert np.isinf(result.log10_lr_sd) == answer["lr_sd_is_infinite"]
    for average in result.averages:
        if average.reliable:
            assert average.log10_bf == pytest.approx(answer["log10_bf"], abs=0.01 + 5 * average.log10_mcse)


@pytest.mark.parametrize("seed", range(12))
def test_random_one_feature_cases_match_quadrature(seed):
    rng = np.random.default_rng(seed)
    rows, labels = simulate(rng, rng.integers(1, 6, rng.integers(6, 20)), rng.choice([0.05, 4, 25]), 1)
    control = rng.normal(size=rng.integers(1, 5))
    recovered = rng.normal(size=rng.integers(1, 3)) + rng.choice([0, 3, 8])
    prior = prior_1d(mean_cov=None, kappa=0.2) if seed % 3 == 0 else prior_1d()
    if seed % 4 == 1:
        prior = replace(prior, source=replace(prior.source, mean_cov=None, kappa=0.05))
    problem, groups = PROBLEMS[seed % 2], [rows[labels == label, 0] for label in np.unique(labels)]
    result = weigh_briefly(likelihood_of(rows, labels, control, recovered, prior, problem), rng=seed)
    first = log10_moment_1d(groups, control, recovered, prior, problem, 1)
    second = log10_moment_1d(groups, control, recovered, prior, problem, 2)
    assert abs(result.log10_bf - first) < 4 * result.log10_bf_mcse
    if np.isfinite(result.log10_lr_sd):
        assert result.log10_lr_sd == pytest.approx(np.log10(10**second - 10 ** (2 * first)) / 2, abs=0.05)
    else:  # The grid's smallest variances then swamp the integral.
        assert not second < 1000


@pytest.mark.parametrize("prior_mean", [60, 150, 170, 180, 190, 260])
def test_a_prior_mean_far_from_the_data_can_give_two_modes_and_both_count(prior_mean):
    rows, labels = simulate(np.random.default_rng(3), [4] * 14, 25, 1)
    control, recovered, prior = np.array([1.0, 2, 0.5]), np.array([1.5, 0.7]), prior_1d(mean=[prior_mean])
    likelihood = likelihood_of(rows, labels, control, recovered, prior, "common")
    result = weigh_briefly(likelihood, rng=1)
    truth = log10_moment_1d(rows.reshape(14, 4), control, recovered, prior, "common", 1)
    assert result.converged
    assert abs(result.log10_bf - truth) < 4 * result.log10_bf_mcse


@pytest.mark.parametrize("name", ["synthetic-1d-gap0", "synthetic-1d-gap70", "synthetic-singletons"])
def test_the_stated_error_is_the_spread_over_seeds(name, synthetic_dir):
    (background, control, recovered), prior = read_case(synthetic_dir / name)
    case = background.iloc[:, 1:], background["source"], control.values, recovered.values, prior, "common"
    runs = [
        likelihood_of(*case).log_moment(1, 0.005 * LN10, np.random.default_rng(seed)) for seed in range(50)
    ]
    ratio = np.std([run.value for run in runs], ddof=1) / np.sqrt(np.mean([run.error**2 for run in runs]))
    assert 1 / 1.5 < ratio < 1.5


def test_a_tiny_sd_survives_with_a_huge_background():
    rows, labels = simulate(np.random.default_rng(1), [3] * 50_000, 25, 1)
    likelihood = likelihood_of(rows, labels, [0.1, 0.3], [0.2], prior_1d(), "common")
    result = weigh_briefly(likelihood, rng=1)
    # LR is about sqrt(B / W), and log B and log W have variances 2 / 50,000 and 2 / 100,000.
    assert 10 ** (result.log10_lr_sd - result.log10_bf) == pytest.approx(np.sqrt(6e-5) / 2, rel=0.1)


def test_a_finer_precision_is_reached(synthetic_dir):
    frames, prior = read_case(synthetic_dir / "synthetic-1d-gap30")
    result = bayeslr.compare(*frames, source="source", prior=prior, precision=2e-4, rng=1)
    assert result.log10_bf_mcse <= 2e-4
    assert result.log10_bf == pytest.approx(-39.7909, abs=8e-4)


def test_a_precision_out_of_reach_is_said_plainly(synthetic_dir, monkeypatch):
    monkeypatch.setattr(normal, "MOST_DRAWS", 10_000)
    frames, prior = read_case(synthetic_dir / "synthetic-1d-gap30")
    result = bayeslr.compare(*frames, source="source", prior=prior, precision=1e-6, rng=1)
    assert not result.converged
    assert "has not converged" in result.warnings[0] and "NOT CONVERGED" in str(result)


def test_an_item_with_more_rows_than_the_background_has_an_infinite_sd():
    rng = np.random.default_rng(1)
    rows, labels = simulate(rng, [2] * 5, 25, 1)
    likelihood = likelihood_of(rows, labels, [0.1, 0.3], 1e-3 * rng.normal(size=30), prior_1d(), "specific")
    assert likelihood.log_moment(2, 0.05, rng).value == np.inf


def test_a_ladder_and_reshaping_agree_with_one_plain_bridge(monkeypatch):
    rng = np.random.default_rng(2)
    rows, labels = simulate(rng, [3] * 6, np.diag([400, 30, 3, 0.3]), np.eye(4))
    case = rows, labels, rng.normal(size=(3, 4)), 60 + rng.normal(size=(2, 4)), None, "common"
    monkeypatch.setattr("bayeslr.numerics.bridge.WANTED_OVERLAP", 0.7)
    monkeypatch.setattr("bayeslr.numerics.bridge.MAX_RUNGS", 4)
    elaborate = likelihood_of(*case).log_moment(1, 0.01, rng)
    monkeypatch.setattr("bayeslr.numerics.bridge.WANTED_OVERLAP", 0)
    monkeypatch.setattr("bayeslr.models.normal.posterior.MOST_RESHAPED", 0)
    plain = likelihood_of(*case).log_moment(1, 0.02, rng)
    assert abs(elaborate.value - plain.value) < 4 * np.hypot(elaborate.error, plain.error)
