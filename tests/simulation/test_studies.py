"""What the studies find, where the right answer is known."""

import json
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayeslr
from bayeslr import study
from bayeslr.datasets import GLASS, synthetic_glass
from bayeslr.models import registry
from bayeslr.simulation import tallies
from bayeslr.simulation.agreement import answer
from bayeslr.simulation.consistency import fitted_rate
from bayeslr.storage import to_json

HERE = {"workers": 0, "rng": 1}
ONE_FEATURE = {"mean": [0], "between_sd": [1], "within_sd": [0.5]}


def test_consistency_holds_only_where_the_theorem_promises_it():
    sizes = [1000, 100_000]
    result = study.consistency(problem="specific", population=ONE_FEATURE, sizes=sizes, replicates=15, **HERE)
    rates = result.rates.set_index("scenario")
    for name in ("bf_rate", "plugin_rate"):
        assert rates.loc["normal", name].tolist() == pytest.approx([-0.5, -0.5], abs=0.2)
    assert rates.loc["small_control", "bf_rate"].tolist() == pytest.approx([0, 0], abs=0.2)
    assert rates.loc["clustered", "bf_error"].min() > 5 * rates.loc["normal", "bf_error"].max()
    assert (result.summary["estimator_error"] < 0.05 * result.summary["bf_rmse"]).all()
    assert np.ptp(result.data["log10_true_lr"].values, axis=(2, 3)).max() == 0
    assert (result.failed, result.warnings) == (0, [])


def test_a_large_background_reaches_the_plugin_ratio_of_the_users_own_data():
    background, control, recovered = synthetic_glass()
    case = {"background": background, "control": control, "recovered": recovered, "source": "source"}
    result = study.consistency(**case, sizes=10**7, scenarios="normal", replicates=2, **HERE)
    expected = bayeslr.compare(**case, model="normal-plugin").log10_lr
    assert result.summary["log10_true_lr"].tolist() == pytest.approx([expected])
    assert result.data["log10_bf"].values == pytest.approx(expected, abs=0.002)


def test_the_rate_and_its_error_come_from_a_power_law():
    sizes = np.array([10, 100, 1000])
    cells = pd.DataFrame({"sources": sizes, "bf_error": 3 * sizes**-0.4, "bf_error_mcse": 0.3 * sizes**-0.4})
    assert fitted_rate(cells, "bf") == pytest.approx((-0.4, 0.1 / math.sqrt(2) / math.log(10)))


@pytest.mark.parametrize("problem", ["common", "specific"])
def test_theorem_3_and_its_lemmas_hold_in_the_limit_and_not_before(problem):
    result = study.coverage(
        problem=problem, scenarios="normal", sizes=[10, 10**7], replicates=3, level=0.8, **HERE
    )
    small, large = (cells for _, cells in result.summary.groupby("sources"))
    assert large["theorem_3_mass"].tolist() == pytest.approx([0.8, 0.8], abs=0.02)
    assert large["log10_delta_sd_over_sd"].abs().max() < 0.01
    assert large.filter(regex="^distance.*(normal|normals)$").max(axis=None) < 0.05
    assert large["theorem_3_truncated"].max() == 0
    far = small.iloc[1]
    assert far["theorem_3_truncated"] == 1
    assert far["theorem_3_log10_width"] == math.inf
    assert far["distance_to_bf_normal"] > 0.5
    assert result.trusted_from() == []


def test_coverage_is_the_level_in_the_limit_and_failures_count_against_trust():
    settings = {"population": ONE_FEATURE, "sizes": 10**6, "level": 0.8, "draws": 512}
    result = study.coverage(**settings, replicates=50, **HERE)
    assert result.summary.filter(regex="coverage$").mean().tolist() == pytest.approx([0.8] * 3, abs=0.12)
    assert {row["two_sided"] for row in result.trusted_from()} == {10**6}
    data = result.data.assign(failed=result.data["failed"] | (result.data["replicate"] < 25))
    assert {row["covers"] for row in replace(result, data=data).trusted_from()} == {None}


def test_more_background_reconciles_the_common_source_but_not_the_specific_one():
    settings = {"grow": "sources", "sizes": [1000], "replicates": 3, **HERE}
    common = study.agreement(**settings)
    assert [one["verdict"] for one in common.answers()] == ["reached"] * 3
    assert common.summary["log10_gap"].iloc[-1] < 1e-4
    specific = study.agreement(**settings | {"grow": "sources,both", "problem": "specific"})
    assert [one["verdict"] for one in specific.answers()[::3]] == ["never", "reached"]
    assert "More background can never get there" in repr(specific)


def test_agreement_starts_from_the_users_case_and_its_limit_is_that_of_the_source_priors():
    background, control, recovered = synthetic_glass(sources=12)
    case = {"background": background, "control": control, "recovered": recovered, "source": "source"}
    beliefs = {"mean": GLASS.mean, "between_sd": 0.2, "within_sd": 0.03}
    priors = [
        bayeslr.prior_from_beliefs(GLASS.features, **beliefs, source_within_sd=sd) for sd in (0.03, 0.09)
    ]
    result = study.agreement(
        **case, priors=priors, problem="specific", grow="sources", sizes=5, replicates=2, **HERE
    )
    direct = [bayeslr.compare(**case, prior=prior, problem="specific", rng=2).log10_bf for prior in priors]
    assert [one["log10_bf"] for one in result.findings()["experts"]] == pytest.approx(direct, abs=0.02)
    # The experts differ only about the source, so the background cannot move their gap.
    assert result.summary["log10_gap"].tolist() == pytest.approx([abs(direct[0] - direct[1])] * 2, abs=0.02)


def test_the_robust_model_weighs_simulated_rows():
    background, control, recovered = synthetic_glass()
    case = {"background": background, "control": control, "recovered": recovered, "source": "source"}
    result = study.consistency(**case, model="robust", scenarios="normal", sizes=30, replicates=1, **HERE)
    assert result.failed == 0
    assert result.summary["bf_error"].item() < 1


@pytest.mark.parametrize("problem", ["common", "specific"])
def test_every_study_runs_on_rows(problem, monkeypatch):
    """The normal model stands in for the robust one, which costs a hundred times as much."""
    monkeypatch.setitem(registry.BAYESIAN, "robust", registry.BAYESIAN["normal"])
    settings = {"model": "robust", "problem": problem, "sizes": 3000, "replicates": 1, **HERE}
    coverage = study.coverage(**settings, scenarios="normal")
    assert abs(coverage.data["log10_bf"] - coverage.data["log10_true_lr"]).values.ravel()[0] < 0.2
    assert coverage.summary["no_mle"].isna().all()
    agreement = study.agreement(**settings, grow="both,replicates")
    assert [one["verdict"] for one in agreement.answers()[::3]] == ["reached", "beyond"]


AMOUNTS = np.array([10, 100, 1000, math.inf])


@pytest.mark.parametrize(
    ("now", "centres", "verdict"),
    [
        (-1, [-1, -1, -1, -1], "already"),
        (-1, [-1, 1, -1, -1], "reached"),
        (1, [1, 1, 1, -1], "beyond"),
        (1, [1, -1, 1, 1], "passing"),
        (1, [1, 1, 1, 1], "never"),
        (1, [1, 1, 1, -0.038], "undecided"),
        (1, [1, 1, 1, math.nan], "undecided"),
    ],
)
def test_verdicts(now, centres, verdict):
    shortfalls = np.array(centres)[:, None] + np.linspace(-0.05, 0.05, 100)
    assert answer(AMOUNTS, shortfalls, now, 0.9)["verdict"] == verdict


def test_the_amount_needed_is_where_the_shortfalls_quantile_crosses_zero():
    needs = np.arange(21.0, 121)
    found = answer(AMOUNTS, np.log1p(needs) - np.log1p(AMOUNTS)[:, None], 5, 0.5)
    assert (found["needed"], found["between"]) == (70, [10, 100])
    assert found["needed_interval"] == [62, 79]


def test_monte_carlo_errors_match_the_spread_of_the_estimates():
    samples = np.random.default_rng(0).normal(size=(400, 200))
    upper, beyond = lambda x: tallies.quantile(x, 0.9), lambda x: tallies.share(x > 1)
    for statistic in (tallies.mean, tallies.root_mean_square, tallies.median, upper, beyond):
        estimates, errors = np.array([statistic(sample) for sample in samples]).T
        assert errors.mean() == pytest.approx(estimates.std(), rel=0.12)


def test_asymptotic_check_of_a_large_and_a_far_case():
    large = study.asymptotics(
        *synthetic_glass(sources=2000), source="source", replicates=3, sizes=[20, 2000], rng=1
    )
    found = large.findings()
    assert found["near_normal"]
    assert found["log10_delta_sd"] == pytest.approx(found["log10_lr_sd"], abs=0.02)
    assert large.summary["rms_change"].iloc[1] < 1e-3 < large.summary["rms_change"].iloc[0]
    far = synthetic_glass(sources=15, control=2, same_source=False)
    small = study.asymptotics(*far, source="source", problem="specific", replicates=1, rng=1)
    assert not small.near_normal
    assert "There is no delta-method SD" in repr(small)


@pytest.mark.parametrize("name", ["consistency", "coverage", "agreement", "asymptotics"])
def test_each_study_writes_its_files_and_loads_whole(name, tmp_path):
    settings = {"output": tmp_path / "new" / "study", "sizes": [30], "replicates": 1, **HERE}
    case = synthetic_glass() if name == "asymptotics" else ()
    result = getattr(study, name)(*case, **settings, source="source" if case else None)
    folder = settings["output"]
    with xr.open_dataset(folder / "results.nc", engine="h5netcdf") as stored:
        xr.testing.assert_equal(stored, result.data)
    pd.testing.assert_frame_equal(pd.read_csv(folder / "summary.csv"), result.summary, check_dtype=False)
    plots = list(folder.glob("plot-*.png"))
    assert len(plots) == (folder / "report.html").read_text().count("<img") > 0
    loaded = study.load(folder)
    assert type(loaded) is type(result)
    assert repr(loaded) == repr(result)
    assert json.loads(to_json(loaded.to_dict()))["seed"] == 1
