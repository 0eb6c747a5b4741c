import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslr
from bayeslr import InputError
from bayeslr.models.two_class import TwoClassModel, TwoClassPrior

LN10 = np.log(10)
STORED = Path(__file__).parents[1] / "formats" / "two-class-prior-1.json"
SAMPLE = pd.DataFrame({"x": [0.6], "y": [0.4]})


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    rows = [rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 40), rng.normal([2, 0], [1, 2], (50, 2))]
    return pd.DataFrame(np.vstack(rows), columns=["x", "y"]).assign(
        kind=["NA"] * 40 + ["b"] * 30 + ["c"] * 20
    )


@pytest.fixture(scope="module")
def prior():
    return TwoClassPrior.load(STORED)


@pytest.fixture(scope="module")
def model(data, prior):
    return TwoClassModel(data, label="kind", first="NA", prior=prior)


def classes(data):
    return [data.loc[rows, ["x", "y"]].to_numpy() for rows in (data.kind == "NA", data.kind != "NA")]


def predictive(part, rows):
    """The textbook Student-t, from sums about the origin."""
    kappa, df = part.kappa + len(rows), part.df + len(rows) - 1
    mean = (part.kappa * part.mean + rows.sum(axis=0)) / kappa
    scale = (
        part.scale
        + rows.T @ rows
        + part.kappa * np.outer(part.mean, part.mean)
        - kappa * np.outer(mean, mean)
    )
    return stats.multivariate_t(mean, scale * (kappa + 1) / (kappa * df), df)


@pytest.mark.parametrize("sample", [[[0.6, 0.4]], [[1e9, -1e9]], [[0.6, 0.4], [1, 1], [-2, 0]]])
def test_the_bayes_factor_is_a_ratio_of_student_t_densities(data, model, prior, sample):
    first, second = (
        sum(predictive(part, np.vstack([rows, *sample[:at]])).logpdf(row) for at, row in enumerate(sample))
        for part, rows in zip((prior.first, prior.second), classes(data), strict=True)
    )
    likelihood = model.likelihood(pd.DataFrame(sample, columns=["x", "y"]))
    assert likelihood.log10_bf == pytest.approx((first - second) / LN10)
    assert likelihood.log_moment(1, 0.01, None).value == pytest.approx(first - second)


def test_the_plug_in_ratio_is_eq_1(data, model):
    first, second = (
        stats.multivariate_normal(x.mean(axis=0), np.cov(x.T)).logpdf([0.6, 0.4]) for x in classes(data)
    )
    assert model.log10_plugin_lr(SAMPLE[["y", "x"]]) == pytest.approx((first - second) / LN10)


def test_draws_and_the_lr_function_agree_with_scipy(model):
    likelihood = model.likelihood(SAMPLE)
    draws = likelihood.posterior("M2", 20_000, np.random.default_rng(2))
    expected = stats.invwishart(likelihood.first.df, likelihood.first.scale).rvs(20_000, random_state=3)
    assert stats.ks_2samp(draws.first_cov.values[..., 0, 1].ravel(), expected[:, 0, 1]).pvalue > 0.001
    one = draws.isel(chain=1, draw=2)
    first, second = (
        stats.multivariate_normal(one[f"{side}_mean"], one[f"{side}_cov"]).logpdf([0.6, 0.4])
        for side in ("first", "second")
    )
    assert likelihood.log_lr(draws)[1, 2] == pytest.approx(first - second)


def test_eq_14_eq_16_and_theorem_3_agree_with_the_closed_forms(model):
    likelihood = model.likelihood(SAMPLE)
    result = bayeslr.weigh(likelihood, draws=20_000, rng=4)
    assert (result.log10_bf, result.log10_bf_mcse) == (pytest.approx(likelihood.log10_bf), 0)
    assert [average.equation for average in result.averages] == [14, 16]
    assert [average.log10_bf for average in result.averages] == pytest.approx(
        [result.log10_bf] * 2, abs=0.004
    )
    assert result.log10_lr_sd == pytest.approx(np.log10(np.std(10**result.log10_lr_draws)), abs=0.01)
    assert "from class 'NA'" in result.sentence


def test_the_second_moment_is_a_one_dimensional_integral():
    """With one feature the mean integrates out by hand, and the variance by quadrature."""
    rng, y = np.random.default_rng(5), 1.5
    frame = pd.DataFrame({"x": rng.normal(size=24), "kind": ["a", "b"] * 12})
    likelihood = TwoClassModel(frame, label="kind", first="a").likelihood({"x": [y]})

    def moment(part, power):
        def given_variance(variance):
            shrink = part.kappa / (part.kappa + power)
            exponent = -power * shrink * (y - part.mean[0]) ** 2 / (2 * variance)
            return np.sqrt(shrink) * (2 * np.pi * variance) ** (-power / 2) * np.exp(exponent)

        variance = stats.invgamma(part.df / 2, scale=part.scale[0, 0] / 2)
        return variance.expect(given_variance, lb=0.02)

    expected = moment(likelihood.first, 2) * moment(likelihood.second.given(likelihood.sample), -2)
    assert likelihood.log_moment(2, 0.01, None).value == pytest.approx(np.log(expected), abs=1e-6)


def test_the_sd_is_infinite_for_a_sample_far_from_the_second_class(model):
    result = bayeslr.weigh(model.likelihood({"x": [-9.0], "y": [-6.0]}), rng=6)
    assert np.isfinite(result.log10_bf)
    assert result.log10_lr_sd == np.inf


def test_the_default_prior_does_not_depend_on_units_or_axes(data):
    def value(change):
        moved = data.assign(**change(data))
        return TwoClassModel(moved, label="kind", first="b", second="c").likelihood(change(SAMPLE)).log10_bf

    plain = value(lambda frame: {"x": frame.x, "y": frame.y})
    assert value(
        lambda frame: {"x": frame.x * 1e-9, "y": 1.518 + 4e-5 * (frame.y - frame.x)}
    ) == pytest.approx(plain)
    assert value(lambda frame: {"x": frame.x * 0.005, "y": frame.y}) == pytest.approx(plain)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: frame.assign(y=frame.y.where(frame.kind != "c", 0.3)), "constant in 'y'"),
        (
            lambda frame: frame.assign(y=frame.y.where(frame.kind != "c", 3 * frame.x)),
            "'x', 'y' are collinear",
        ),
        (lambda frame: frame.iloc[:72], "its 2 rows"),
    ],
)
def test_a_rank_deficient_class_is_named(data, prior, change, cause):
    with pytest.raises(InputError, match=f"class 'c' is rank-deficient.*{cause}"):
        TwoClassModel(change(data), label="kind", first="c")
    assert np.isfinite(
        TwoClassModel(change(data), label="kind", first="c", prior=prior).likelihood(SAMPLE).log10_bf
    )


def test_unknown_and_identical_classes_are_refused(data):
    with pytest.raises(InputError, match="no class 'd'"):
        TwoClassModel(data, label="kind", first="d")
    with pytest.raises(InputError, match="needs another class"):
        TwoClassModel(data, label="kind", first="b", second="b")


def test_a_prior_matches_features_by_name_and_survives_its_file(model, prior, tmp_path):
    prior.ordered_as(["y", "x"], "data").save(tmp_path / "prior.json")
    assert model.likelihood(SAMPLE, tmp_path / "prior.json").log10_bf == model.likelihood(SAMPLE).log10_bf


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "Upgrade"),
        ({"second": {"mean": [0, 0]}}, r"second\.kappa is missing"),
        (
            {"first": {"mean": [0, 0], "kappa": 1, "df": 1, "scale": [[1, 0], [0, 1]]}},
            r"first\.df must be above 1",
        ),
        (
            {"first": {"mean": [0, 0], "kappa": 1, "df": 4, "scale": [[1, 2], [2, 1]]}},
            r"first\.scale is not positive",
        ),
    ],
)
def test_bad_priors_name_their_field(tmp_path, change, message):
    (tmp_path / "prior.json").write_text(json.dumps(json.loads(STORED.read_text()) | change))
    with pytest.raises(InputError, match=message):
        TwoClassPrior.load(tmp_path / "prior.json")


def test_experts_and_sensitivity_work_unchanged(model, prior):
    likelihood_of = partial(model.likelihood, SAMPLE)
    exact = [likelihood_of(each).log10_bf for each in (prior, prior.strengthened("first class's mean", 10))]
    other = replace(prior.strengthened("first class's mean", 10), name="surer")
    experts = bayeslr.weigh_experts([prior, other], likelihood_of, draws=512, rng=7)
    assert [experts[name].log10_bf for name in ("stored prior", "surer")] == pytest.approx(exact)
    assert likelihood_of(prior.with_part("first class's mean", other)).log10_bf == exact[1]

    varied = bayeslr.weigh_sensitivity(prior, likelihood_of, factors=[1, 10], draws=512, rng=8)
    assert varied.log10_bf.sel(part="first class's mean").values == pytest.approx(exact)
    firmer = prior.strengthened("second class's covariance", 10).second
    np.testing.assert_allclose(firmer.scale / (firmer.df - 3), prior.second.scale / (prior.second.df - 3))
