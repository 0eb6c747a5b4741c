from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from bayeslr.data.measurements import Measurements
from bayeslr.errors import InputError
from bayeslr.models.plugin import KernelPlugin, NormalPlugin, anova_estimates
from bayeslr.numerics.kernel_sums import log_kernel_sums_between

both_models = pytest.mark.parametrize("model", [NormalPlugin, KernelPlugin])
both_problems = pytest.mark.parametrize("problem", ["common", "specific"])


def simulate(counts, seed, between_sd=3.0, features=2):
    rng = np.random.default_rng(seed)
    sources = np.repeat(np.arange(len(counts)), counts)
    means = between_sd * rng.normal(size=(len(counts), features))
    rows = means[sources] + rng.normal(size=(len(sources), features))
    return Measurements.from_rows(rows @ np.tri(features) + 5, sources)


def log_marginal(rows, centres, between, within):
    """The density of the stacked rows of one random source, straight from the model."""
    n = len(rows)
    covariance = np.kron(np.ones((n, n)), between) + np.kron(np.eye(n), within)
    terms = multivariate_normal(cov=covariance).logpdf(rows.ravel() - np.tile(centres, n))
    return logsumexp(terms) - np.log(len(centres))


@both_models
@both_problems
@pytest.mark.parametrize("spread", [3, 300])
def test_values_follow_from_the_stacked_normal_density(model, problem, spread):
    background = simulate([1, 2, 3, 4] * 4, 1)
    controls, recovered = simulate([1, 2, 6, 6], 2, spread), simulate([3, 1, 3], 3, spread)
    scorer = model(background, problem)
    mean, between, within, _ = anova_estimates(background.summary)
    population = (mean[None], between, within)
    if model is KernelPlugin:
        population = (background.means, scorer.bandwidth**2 * between, within)

    for (i, j), value in np.ndenumerate(scorer.pairs(controls, recovered).log10_lr):
        x, y = controls.values[controls.codes == i], recovered.values[recovered.codes == j]
        if problem == "common":
            numerator = log_marginal(np.r_[x, y], *population) - log_marginal(x, *population)
        else:
            numerator = multivariate_normal(x.mean(0), np.cov(x.T) if len(x) > 2 else within).logpdf(y).sum()
        assert value == pytest.approx((numerator - log_marginal(y, *population)) / np.log(10), rel=1e-8)


def test_kernel_sums_stay_right_where_their_factors_underflow():
    rng = np.random.default_rng(0)
    first, second, centres = (40 * rng.normal(size=(n, 2)) for n in (9, 8, 1500))
    points = 0.6 * first[:, None, None] + 0.4 * second[None, :, None]
    expected = logsumexp(-((points - centres) ** 2).sum(axis=-1) / 2, axis=-1)
    np.testing.assert_allclose(log_kernel_sums_between(first, second, 0.6, centres), expected, atol=1e-9)


@both_models
@both_problems
@pytest.mark.parametrize("between_sd", [3, 0])
def test_a_linear_map_of_the_features_changes_nothing(model, problem, between_sd):
    data = [simulate(counts, seed, between_sd) for seed, counts in enumerate([[3] * 8, [2, 5], [1, 2]])]
    mapped = [replace(part, values=part.values @ [[1e-9, 3e-5], [2e-9, -1e-5]] + [0, 1.518]) for part in data]
    before, after = (model(parts[0], problem).pairs(*parts[1:]).log10_lr for parts in (data, mapped))
    np.testing.assert_allclose(after, before, atol=1e-7)


def test_an_indefinite_between_covariance_is_repaired_and_reported():
    background = simulate([3] * 8, 0, between_sd=0, features=4)
    _, between, _, warnings = anova_estimates(background.summary)
    assert np.linalg.eigvalsh(between).min() > -1e-12
    assert "indefinite" in warnings[0]
    assert NormalPlugin(background.summary, "common").warnings == warnings


def test_unbalanced_estimates_are_unbiased():
    estimates = [anova_estimates(simulate([1, 2, 9] * 4, seed, 2, 1).summary) for seed in range(1500)]
    assert np.mean([estimate[1] for estimate in estimates]) == pytest.approx(4, abs=0.15)
    assert np.mean([estimate[2] for estimate in estimates]) == pytest.approx(1, abs=0.02)


def test_a_small_or_degenerate_control_uses_the_pooled_covariance_and_says_so():
    scorer = NormalPlugin(simulate([3] * 8, 0), "specific")
    assert "pooled" in scorer.notes(simulate([2], 1))[0]
    assert "pooled" in scorer.notes(Measurements.from_rows([[1, 2], [1, 3], [1, 4], [1, 5]]))[0]
    assert "few rows" in scorer.notes(simulate([4], 1))[0]
    assert scorer.notes(simulate([30], 1)) == ()


def test_a_background_without_replicates_is_refused():
    with pytest.raises(InputError, match="within-source variation"):
        NormalPlugin(simulate([1] * 9, 0), "common")


@pytest.mark.parametrize(
    ("model", "expected"),
    [(NormalPlugin, [51.14243106, 0.02899907574]), (KernelPlugin, [20.58966717, 0.01161392042])],
)
def test_values_match_the_r_package_comparison(data_dir, model, expected):
    table = pd.read_csv(data_dir / "zadora-glass/glass.csv")
    rows = table[["logKO", "logCaO", "logFeO"]].to_numpy()
    recovered = Measurements.from_rows(np.r_[rows[6:12], rows[18:24]], [0] * 6 + [1] * 6)
    scorer = model(Measurements.from_rows(rows, table["item"]), "common")
    values = scorer.pairs(Measurements.from_rows(rows[:6]), recovered).log10_lr
    np.testing.assert_allclose(10 ** values[0], expected, rtol=1e-8)


def test_kernel_values_match_lirs_and_stay_finite_where_those_underflow(data_dir):
    folder = data_dir / "lir-two-level"
    train, trace, reference = (
        pd.read_csv(folder / f"input/{name}_data.csv") for name in ("train", "trace", "reference")
    )
    background = Measurements.from_rows(train.iloc[:, 2:], train["Item"])
    # lir averages the sources' covariances without weights. Rescaled residuals pool to that average.
    df = background.counts - 1
    scales = np.sqrt(df.sum() / np.count_nonzero(df) / np.maximum(df, 1))[background.codes, None]
    background = replace(background, values=background.values + (scales - 1) * background.residuals)
    scorer = KernelPlugin(background, "common", bandwidth=(4 / (12 * len(background.labels))) ** (1 / 14))
    recovered = Measurements.from_rows(trace.iloc[:, 2:], trace["Item"])
    values = scorer.pairs(Measurements.from_rows(reference.iloc[:, 1:]), recovered).log10_lr[0]
    expected = pd.read_csv(folder / "log10_MLRs.csv")["V1"].to_numpy()
    finite = np.isfinite(expected)
    assert np.isfinite(values).all()
    assert (values[~finite] < -300).all()
    np.testing.assert_allclose(values[finite], expected[finite], rtol=1e-6)
