"""`compare` and `fit` as a user meets them, and inputs that break other tools."""

import json
import subprocess
import sys
from pathlib import Path

import arviz
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from core.truth import read_case, simulate
from scipy import stats

import bayeslr
from bayeslr import storage
from bayeslr.datasets import GLASS, synthetic_glass

PROBLEMS = ["common", "specific"]
FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture(scope="module")
def glass():
    return synthetic_glass(sources=30)


@pytest.fixture(scope="module")
def result(glass):
    return bayeslr.compare(*glass, source="source", rng=1)


@pytest.fixture
def files(glass, tmp_path):
    for name, table in glass._asdict().items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    return [*(tmp_path / f"{name}.csv" for name in glass._fields), "--source", "source"]


def assert_same_value(first, second):
    assert abs(first.log10_bf - second.log10_bf) < 4 * np.hypot(first.log10_bf_mcse, second.log10_bf_mcse)


def test_a_seed_repeats_the_result_and_an_unseeded_run_records_one(glass):
    first = bayeslr.compare(*glass, source="source")
    again = bayeslr.compare(*glass, source="source", rng=first.seed)
    assert first.to_dict() == again.to_dict()
    xr.testing.assert_identical(first.posterior_m1, again.posterior_m1)


def test_arviz_takes_the_posterior_as_it_is(result):
    assert list(result.posterior["feature"].values) == list(GLASS.features)
    assert float(arviz.ess(result.posterior)["B"].min()) >= result.diagnostics.min_ess - 1e-6 > 400
    assert float(arviz.rhat(result.posterior_m1)["mu"].max()) < 1.02


def test_theorem_3_is_the_bayes_factor_plus_and_minus_z_sds(result):
    interval, draws = result.interval(0.9), 10**result.log10_lr_draws
    reach = stats.norm.ppf(0.95) * 10**result.log10_lr_sd
    assert (interval.lower, interval.upper) == pytest.approx((result.bf - reach, result.bf + reach))
    assert 10**result.log10_lr_sd == pytest.approx(draws.std(), rel=0.06)
    assert interval.mass == np.mean(np.abs(draws - result.bf) <= reach)
    with_error = stats.norm.ppf(0.95) * np.hypot(
        10**result.log10_lr_sd, result.bf * np.log(10) * result.log10_bf_mcse
    )
    assert result.interval(0.9, include_mc_error=True).upper == pytest.approx(
        result.bf + with_error, rel=1e-10
    )


def test_quantile_intervals(result):
    draws = xr.Dataset({"x": (("chain", "draw"), result.log10_lr_draws)})
    assert result.hdi(0.9).log10_ends == pytest.approx(tuple(arviz.hdi(draws, 0.9)["x"].values), abs=0.005)
    assert result.equal_tailed_interval(0.8).mass == pytest.approx(0.8, abs=0.002)
    with pytest.raises(bayeslr.InputError, match="level"):
        result.interval(95)


def test_the_averages_reconcile_near_items_and_are_flagged_for_far_ones(result, synthetic_dir):
    assert [average.equation for average in result.averages] == [13, 15]
    assert all(average.reliable for average in result.averages)
    frames, prior = read_case(synthetic_dir / "synthetic-1d-gap70")
    far = bayeslr.compare(*frames, source="source", prior=prior, problem="specific", rng=1)
    assert [(one.equation, one.reliable, one.log10_mcse) for one in far.averages] == [
        (14, False, None),
        (16, False, None),
    ]
    assert (far.interval().lower, far.interval().upper) == (0, np.inf)
    assert "SD is infinite" in str(far) and str(far).index("Equal-tailed") < str(far).index("Theorem 3")


@pytest.mark.parametrize("problem", PROBLEMS)
def test_any_affine_map_of_the_features_leaves_the_default_value(problem):
    rng = np.random.default_rng(1)
    rows, labels = simulate(rng, [1, 2, 3, 4] * 5, 20 * np.eye(4), np.eye(4))
    tables = rows, rows[0] + rng.normal(size=(3, 4)), rows[0] + rng.normal(size=(2, 4))
    matrix = rng.normal(size=(4, 4)) * [4e-5, 1, 1e-9, 1e6]
    moved = [table @ matrix + [1.518, 0, 0, 3e7] for table in tables]
    first, second = (
        bayeslr.compare(*given, source=labels, problem=problem, rng=1) for given in (tables, moved)
    )
    assert_same_value(first, second)
    assert first.log10_plugin_lr == pytest.approx(second.log10_plugin_lr, abs=1e-5)
    assert "default prior" in str(first)


def test_eighteen_features_on_a_tiny_scale():
    rng = np.random.default_rng(2)
    rows, labels = simulate(rng, [3] * 100 + [5], 100 * np.eye(18), np.eye(18))
    first, second = (
        bayeslr.compare(
            rows[:-5] * unit, rows[-5:-2] * unit, rows[-2:] * unit, source=labels[:-5], draws=2048, rng=1
        )
        for unit in (1, 1e-9)
    )
    assert_same_value(first, second)
    np.testing.assert_allclose(first.log10_lr_draws.mean(), second.log10_lr_draws.mean(), atol=0.05)


def test_columns_match_by_name_and_the_inputs_are_untouched(glass, result):
    copies = [table.copy() for table in glass]
    turned = bayeslr.compare(
        glass.background, glass.control, glass.recovered.iloc[:, ::-1], source="source", rng=1
    )
    assert turned.log10_bf == result.log10_bf
    for table, copy in zip(glass, copies, strict=True):
        pd.testing.assert_frame_equal(table, copy)


def test_far_items_fall_off_as_a_power_of_their_distance(glass):
    near, far = (
        bayeslr.compare(glass.background, glass.control, glass.recovered + gap, source="source", rng=1)
        for gap in (1e4, 1e8)
    )
    assert far.log10_bf < -308 and far.converged and far.interval().lower == 0
    # M1 must stretch W, against its prior's df and all 158 rows. M2 stretches only B, against its 32 sources.
    assert (near.log10_bf - far.log10_bf) / 4 == pytest.approx(158 - 32, abs=1.5)
    json.loads(storage.to_json(far.to_dict()))


def test_support_that_comes_only_from_the_tails_is_called_out():
    background, control, recovered = synthetic_glass(sources=300)
    result = bayeslr.compare(background, control, recovered + 1e4, source="source", problem="specific", rng=1)
    assert result.log10_bf > 0 and result.warnings[0].startswith("Do not report")


def test_sources_that_hardly_differ_give_a_bayes_factor_near_one():
    values = []
    for seed in range(8):
        rows, labels = simulate(np.random.default_rng(seed), [4] * 10, 1e-4 * np.eye(2), np.eye(2))
        result = bayeslr.compare(rows[:32], rows[32:36], rows[36:], source=labels[:32], rng=1)
        assert np.isfinite(result.log10_plugin_lr)
        values.append(result.log10_bf)
    assert np.abs(values).mean() < 0.25


def test_single_replicates_need_a_prior(synthetic_dir):
    (background, *items), prior = read_case(synthetic_dir / "synthetic-singletons")
    singles = background.drop_duplicates("source")
    with pytest.raises(bayeslr.InputError, match="within-source variation cannot be estimated"):
        bayeslr.compare(singles, *items, source="source")
    result = bayeslr.compare(singles, *items, source="source", prior=prior, rng=1)
    assert result.converged and result.log10_plugin_lr is None


def test_few_sources_for_the_features_are_warned_of(synthetic_dir):
    (background, *_), _ = read_case(synthetic_dir / "synthetic-fewer-sources-than-features")
    assert any(
        "do not outnumber" in text for text in bayeslr.fit(background, source="source", rng=1).warnings
    )


def test_a_derived_source_prior_is_said(glass, result):
    prior = bayeslr.Prior.from_dict(result.prior.to_dict() | {"source": None})
    assert "derived" in bayeslr.compare(*glass, source="source", prior=prior, problem="specific").prior_note


def test_posterior_odds_appear_only_with_prior_odds(glass, result):
    given = bayeslr.compare(*glass, source="source", prior_odds=0.01, rng=1)
    assert given.log10_posterior_odds == pytest.approx(result.log10_bf - 2)
    assert "odds" in str(given) and "odds" not in str(result) + json.dumps(result.to_dict())


@pytest.mark.parametrize(
    "option",
    [
        {"precision": 0},
        {"draws": 10**9},
        {"problem": "both"},
        {"model": "t"},
        {"prior_odds": -1},
        {"rng": -1},
    ],
)
def test_a_bad_option_is_named(glass, option):
    with pytest.raises(bayeslr.InputError, match=next(iter(option))):
        bayeslr.compare(*glass, source="source", **option)


def test_fit_recovers_the_population():
    summary = bayeslr.fit(synthetic_glass(sources=3000).background, source="source", rng=1).summary
    median = summary.sel(statistic="median")
    for level, covariance in (("between", GLASS.between), ("within", GLASS.within)):
        sds = np.sqrt(np.diag(covariance))
        np.testing.assert_allclose(median[f"{level}_sd"], sds, rtol=0.05)
        np.testing.assert_allclose(median[f"{level}_correlation"], covariance / np.outer(sds, sds), atol=0.06)
    assert (np.abs(median["mean"] - GLASS.mean) < np.ptp(summary["mean"].values, axis=0)).all()


def test_the_command_gives_the_library_value_as_strict_json(run, files, result):
    printed = json.loads(run("compare", *files, "--seed", 1, "--json").stdout, parse_constant=pytest.fail)
    assert printed["log10_bf"] == pytest.approx(result.log10_bf, abs=1e-6)
    assert printed["interval_log10"] == pytest.approx(result.interval().log10_ends, abs=1e-6)
    assert printed["features"] == list(GLASS.features) and printed["warnings"] == []
    plugin = json.loads(run("compare", *files, "--model", "normal-plugin", "--json").stdout)
    assert plugin["log10_lr"] == pytest.approx(result.log10_plugin_lr)


def test_infinities_are_null_in_json(run, synthetic_dir):
    folder = synthetic_dir / "synthetic-1d-gap70"
    tables = [folder / f"{name}.csv" for name in ("background", "control", "recovered")]
    options = "--source", "source", "--prior", folder / "prior.json", "--problem", "specific", "--json"
    printed = json.loads(run("compare", *tables, *options).stdout)
    assert printed["log10_lr_sd"] is None and printed["interval_log10"] == [None, None]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"between_scale": [[1, 2, 0], [0, 1, 0], [0, 0, 1]]}, "between_scale"),
        ({"within_scale": [[1, 2, 0], [2, 1, 0], [0, 0, 1]]}, "within_scale"),
        ({"within_df": 2}, "within_df"),
        ({"features": ["a", "b", "c"]}, "features"),
    ],
)
def test_a_bad_prior_exits_with_2_and_names_its_field(run, files, result, tmp_path, change, field):
    (tmp_path / "prior.json").write_text(storage.to_json(result.prior.to_dict() | change))
    outcome = run("compare", *files, "--prior", tmp_path / "prior.json")
    assert outcome.exit_code == 2 and field in outcome.stderr and not outcome.stdout


def test_the_demo_says_that_its_data_are_synthetic_and_overwrites_nothing(run, tmp_path):
    assert "synthetic" in run("demo", "--save", tmp_path).stdout
    assert "within-source SD" in run("fit", tmp_path / "background.csv", "--source", "source").stdout
    (tmp_path / "control.csv").write_text("mine")
    assert run("demo", "--save", tmp_path).exit_code == 2
    assert (tmp_path / "control.csv").read_text() == "mine"


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from bayeslr.cli.main import main; main(['--help'], standalone_mode=False);"
        "print('heavy:', {'numpy', 'numba', 'arviz', 'pandas'} & set(sys.modules))"
    )
    assert "heavy: set()" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_real_glass_runs_for_both_problems(run, data_dir):
    nfi, panes = data_dir / "nfi-glass", data_dir / "csafe-glass/csafe_all_panes.csv"
    cases = [
        (nfi / "training.csv", f"{nfi}/triplo.csv@1", f"{nfi}/duplo.csv@1", "--source", "Item"),
        (panes, "AA:1-6", "AA:7-9", "--source", "pane", "--fragment", "fragment", "--log10"),
    ]
    for case, problem in zip(cases * 2, np.repeat(PROBLEMS, 2), strict=True):
        printed = json.loads(run("compare", *case, "--problem", problem, "--seed", 1, "--json").stdout)
        assert printed["converged"] and printed["log10_bf"] > 1


def test_results_save_and_load_whole(glass, result, tmp_path):
    others = (
        bayeslr.fit(glass.background, source="source", draws=512),
        bayeslr.compare(*glass, source="source", model="kernel-plugin"),
    )
    for saved in (*others, result):
        saved.save(tmp_path / "result.nc")
        loaded = type(saved).load(tmp_path / "result.nc")
        assert str(loaded) == str(saved)
    xr.testing.assert_identical(loaded.posterior_m1, result.posterior_m1)
    np.testing.assert_array_equal(loaded.case.background.values, result.case.background.values)


def test_version_1_files_open():
    assert bayeslr.load_result(FORMATS / "comparison-1.nc").log10_bf == pytest.approx(-5.6037, abs=0.005)
    assert bayeslr.load_result(FORMATS / "fit-1.nc").summary["within_sd"].shape == (3, 1)


def test_newer_and_damaged_results_are_refused(tmp_path):
    content, path = (FORMATS / "comparison-1.nc").read_bytes(), tmp_path / "result.nc"
    for damaged in (content[:-2000], content.replace(b'"log10_bf": -5', b'"log10_bf": -6'), b"text"):
        path.write_bytes(damaged)
        with pytest.raises(bayeslr.InputError, match="damaged"):
            bayeslr.load_result(path)
    storage.save_netcdf(path, "result", 2, xr.DataTree())
    with pytest.raises(bayeslr.InputError, match="Upgrade"):
        bayeslr.load_result(path)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), storage.replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
