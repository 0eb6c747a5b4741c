import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslr
from bayeslr import InputError, Prior
from bayeslr.data.measurements import Measurements
from bayeslr.datasets import GLASS, synthetic_glass
from bayeslr.models import prior_parts as parts
from bayeslr.models.prior import typical_covariance
from bayeslr.models.prior_building import prior_from_beliefs, prior_from_data
from bayeslr.models.prior_predictive import posterior_predictive, prior_predictive
from bayeslr.models.prior_source import source_prior

BELIEFS = {"mean": [3, 4], "between_sd": [0.2, 0.5], "within_sd": 0.01, "between_correlation": -0.6}
STORED = Path(__file__).parents[1] / "formats" / "prior-from-data-v1.json"


def believed(**changes):
    return prior_from_beliefs(["K", "Fe"], **BELIEFS | changes)


def test_a_prior_from_data_is_centred_on_the_anova_estimates():
    table = synthetic_glass(sources=200)[0]
    prior, groups = prior_from_data(table, source="source", strength=7), table.groupby("source")
    within = (table.drop(columns="source") - groups.transform("mean")).cov().values * 999 / 800
    size = len(GLASS.features)
    assert (prior.between_df, prior.within_df) == (size + 1 + 7, size + 1 + 7 * 4)
    np.testing.assert_allclose(prior.mean, groups.mean().mean())
    np.testing.assert_allclose(prior.mean_cov, groups.mean().cov() / 7)
    np.testing.assert_allclose(prior.within_scale / 28, within)
    np.testing.assert_allclose(prior.between_scale / 7, groups.mean().cov() - within / 5)
    assert prior.source.within_df > 50  # These sources all have one spread.


def test_few_sources_or_no_signal_still_give_a_proper_prior():
    rng = np.random.default_rng(0)
    assert "cannot show how 6 features" in prior_from_data(rng.normal(size=(4, 5, 6))).warnings[0]
    assert not prior_from_data(rng.normal(size=(30, 5, 3))).warnings


@pytest.mark.parametrize(
    ("shape", "strength", "message"),
    [
        ((5, 3, 2), 6, "has only 5"),
        ((5, 3, 2), 0, "above 0"),
        ((9, 1, 2), 1, "more rows than"),
        ((1, 9, 2), 1, "2 sources"),
    ],
)
def test_data_that_cannot_carry_the_prior_are_refused(shape, strength, message):
    with pytest.raises(InputError, match=message):
        prior_from_data(np.random.default_rng(0).normal(size=shape), strength=strength)


def test_beliefs_come_back_in_the_draws_and_in_print():
    prior = believed(strength=20, source_mean={"Fe": 5, "K": 2}, source_mean_sd=0.1, source_within_sd=0.3)
    drawn = prior_predictive(prior, draws=40_000, sources=2, replicates=2, rng=0)
    rows = drawn.measurements.values
    gaps = (rows[:, 0, 0] - rows[:, 1, 0]) / np.sqrt(2)
    np.testing.assert_allclose(rows.mean(axis=(0, 1, 2)), [3, 4], atol=0.01)
    np.testing.assert_allclose(gaps.std(axis=0), [0.2, 0.5], rtol=0.02)
    assert np.corrcoef(gaps.T)[0, 1] == pytest.approx(-0.6, abs=0.02)
    assert np.sqrt(rows.var(axis=2, ddof=1).mean()) == pytest.approx(0.01, rel=0.02)
    np.testing.assert_allclose(drawn.control.mean(["draw", "replicate"]), [2, 5], atol=0.01)
    np.testing.assert_allclose(drawn.control.std(["draw", "replicate"]), np.hypot(0.1, 0.3), rtol=0.02)
    low, high = np.sqrt(drawn.B[:, 0, 0].quantile([0.05, 0.95]).values) / 0.2
    printed = re.search(r"20 sources +(\S+) to (\S+) times", repr(prior)).groups()
    assert list(map(float, printed)) == pytest.approx([low, high], abs=0.01)
    assert "-0.60" in repr(prior)


def test_prior_draws_agree_with_scipy_and_with_kappa():
    prior = replace(believed(strength=2), mean_cov=None, kappa=4)
    drawn = prior_predictive(prior, draws=5000, rng=0)
    expected = stats.invwishart.rvs(prior.between_df, prior.between_scale, 5000, 0)
    assert stats.ks_2samp(drawn.B[:, 0, 1], expected[:, 0, 1]).pvalue > 0.01
    assert stats.kstest((drawn.mu[:, 0] - 3) / np.sqrt(drawn.B[:, 0, 0] / 4), "norm").pvalue > 0.01


def test_posterior_predictive_looks_like_the_data():
    table = synthetic_glass(sources=300)[0]
    drawn = posterior_predictive(bayeslr.fit(table, source="source", rng=0), sources=20, replicates=2, rng=0)
    rows = drawn.measurements
    np.testing.assert_allclose(
        rows.std(["draw", "source", "replicate"]), table.std(numeric_only=True), rtol=0.03
    )
    within = rows.var("replicate", ddof=1).mean(["draw", "source"])
    np.testing.assert_allclose(within, table.groupby("source").var().mean(), rtol=0.05)


def test_too_many_predictive_draws_are_refused():
    with pytest.raises(InputError, match="simulated values"):
        prior_predictive(believed(), draws=10**6, sources=10**6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mean": [1, 2, 3]}, "mean must be a list of 2"),
        ({"mean": {"K": 1, "Na": 2}}, "mean is given for K, Na"),
        ({"within_sd": [0.1, -1]}, "within_sd must be above zero.* Fe"),
        ({"between_correlation": 1}, "between_correlation must lie"),
        ({"strength": float("nan")}, "strength must be"),
    ],
)
def test_bad_beliefs_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        believed(**changes)


def test_correlations_must_be_possible_together_and_a_frame_is_matched_by_name():
    beliefs = {"mean": [0, 0, 0], "between_sd": 1, "within_sd": 1}
    with pytest.raises(InputError, match="all these correlations"):
        prior_from_beliefs(list("abc"), **beliefs, within_correlation=[0.9, 0.9, -0.9])
    frame = pd.DataFrame([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]], list("cba"), list("cba"))
    assert prior_from_beliefs(list("abc"), **beliefs, within_correlation=frame).within_scale[1, 2] == 0.5


def test_parts_are_strengthened_about_their_centres_and_swapped_by_feature_name():
    prior = believed(strength=4, source_strength=10)
    stronger = prior.strengthened(parts.BETWEEN, 5).strengthened(parts.MEAN, 5).strengthened(parts.WITHIN, 5)
    expected = believed(strength=20)
    for field in ("mean_cov", "between_df", "between_scale", "within_df", "within_scale"):
        np.testing.assert_allclose(getattr(stronger, field), getattr(expected, field))
    other = prior_from_beliefs(["Fe", "K"], mean=[9, 8], between_sd=1, within_sd=1, source_mean=[7, 6])
    swapped = prior.with_part(parts.SOURCE_MEAN, other)
    assert (swapped.source.mean.tolist(), swapped.mean.tolist()) == ([6, 7], [3, 4])
    assert (len(prior.parts("common")), len(prior.parts("specific"))) == (3, 5)


def test_a_derived_source_prior_is_not_as_weak_as_the_population_prior():
    rng = np.random.default_rng(0)
    rows = rng.normal([3, 4], 0.3, (200, 1, 2)) + rng.normal(0, 0.05, (200, 4, 2))
    background = Measurements.from_rows(rows.reshape(-1, 2), np.arange(800) // 4, ["K", "Fe"])
    source = source_prior(believed(), background)
    assert source.within_df > 40
    within = typical_covariance(source.within_df, source.within_scale)
    np.testing.assert_allclose(
        np.sqrt([np.diag(within), np.diag(source.mean_cov)]).T, [[0.05, 0.3]] * 2, rtol=0.15
    )
    singletons = Measurements.from_rows(rows[:, 0], np.arange(200), ["K", "Fe"])
    np.testing.assert_allclose(source_prior(believed(), singletons).within_scale, believed().within_scale)


def test_the_command_saves_what_the_function_makes(run, tmp_path):
    data, saved = tmp_path / "other.csv", tmp_path / "mine.json"
    synthetic_glass()[0].to_csv(data, index=False)
    made = run("prior", data, "--source", "source", "--strength", 5, "-o", saved)
    assert "5 sources" in made.stdout
    expected = prior_from_data(data, source="source", strength=5)
    np.testing.assert_allclose(Prior.load(saved).between_scale, expected.between_scale)
    assert run("prior", "--show", saved).stdout == made.stdout
    assert run("prior", data, "--source", "source", "-o", data).exit_code == 2


def test_the_command_takes_beliefs(run):
    words = [
        "--features",
        "K,Fe",
        "--mean",
        "3,4",
        "--between-sd",
        "0.2,0.5",
        "--between-correlation",
        "-0.6",
    ]
    printed = json.loads(run("prior", *words, "--within-sd", 0.01, "--json").stdout)
    np.testing.assert_allclose(printed["between_scale"], believed().between_scale)
    refused = run("prior", *words)
    assert refused.exit_code == 2 and "--within-sd" in refused.stderr


def test_a_stored_prior_loads_whole(tmp_path):
    prior = Prior.load(STORED)
    assert prior.notes and prior.source
    prior.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(STORED.read_text())
