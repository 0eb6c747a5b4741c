from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayeslr
from bayeslr.data.measurements import Measurements
from bayeslr.data.reading import read_measurements
from bayeslr.errors import InputError
from bayeslr.models.plugin import KernelPlugin, NormalPlugin
from bayeslr.models.protocol import PairValues
from bayeslr.validation import Validation, rank, scoring, validate

QUICK = {"source": "pane", "replicates": 0, "rng": 1}
PLUG_IN = QUICK | {"model": "normal-plugin"}


def direct(model, background, controls, recovered, problem="common"):
    items = (Measurements.from_rows(table[["a", "b"]]) for table in (controls, recovered))
    return model(read_measurements(background, source="pane"), problem).pairs(*items).log10_lr.item()


def rows_of(table, label):
    return table[table["pane"] == label]


@pytest.mark.parametrize("problem", ["common", "specific"])
def test_each_value_lands_under_its_labels_across_blocks(tables, problem, monkeypatch):
    monkeypatch.setattr(scoring, "_PLUG_IN_BLOCK", (25, 25))
    background, controls, recovered = tables
    recovered = recovered.iloc[3:].sample(frac=1, random_state=0)[["b", "pane", "a"]]
    calls = []
    result = validate(
        background,
        controls,
        recovered,
        model="kernel-plugin",
        problem=problem,
        progress=lambda *c: calls.append(c),
        **QUICK,
    )
    assert (result.n_same, result.n_different, calls[0], calls[-1]) == (11, 121, (0, 132), (132, 132))
    for row in result.to_frame().iloc[::13].itertuples():
        items = rows_of(controls, row.control), rows_of(recovered, row.recovered)
        assert row.log10_lr == pytest.approx(direct(KernelPlugin, background, *items, problem))
        assert row.log10_lr == result.log10_lr.sel(control=row.control, recovered=row.recovered)
        assert row.same == (row.control == row.recovered)


def test_cross_validation_holds_sources_out_and_splits_their_rows(tables):
    data = pd.concat([tables[0], pd.DataFrame({"pane": ["single"], "a": [0.5], "b": [1.5]})])
    result = validate(data, **PLUG_IN)
    assert result.n_same == 14
    assert any("1 source(s) have one row" in warning for warning in result.warnings)
    for label in ("s0", "s7"):
        values = result.log10_lr.sel(control=label).dropna("recovered")
        background = data[~data["pane"].isin(values["recovered"].values)]
        for other in values["recovered"].values:
            expected = direct(NormalPlugin, background, rows_of(data, label)[:2], rows_of(data, other)[2:])
            assert values.sel(recovered=other) == pytest.approx(expected)


@pytest.mark.parametrize("problem", ["common", "specific"])
def test_near_and_far_bayes_factors_match_compare_on_14_sources(tables, problem):
    background, controls, recovered = tables
    pairs = validate(*tables, problem=problem, **QUICK).to_frame().sort_values("log10_lr")
    for row in pairs.iloc[[0, 40, 110, -1]].itertuples():
        items = rows_of(controls, row.control), rows_of(recovered, row.recovered)
        expected = bayeslr.compare(background, *items, source="pane", problem=problem, rng=2).log10_bf
        assert row.log10_lr == pytest.approx(expected, abs=0.05, rel=0.02)


@pytest.mark.parametrize("problem", ["common", "specific"])
def test_near_and_far_bayes_factors_match_compare_on_659_sources(data_dir, problem):
    background, controls, recovered = (
        pd.read_csv(data_dir / f"nfi-glass/{name}.csv")
        .drop(columns=["id", "Piece"])
        .rename(columns={"Item": "pane"})
        for name in ("training", "triplo", "duplo")
    )
    pairs = validate(background, controls[:120], recovered[:80], problem=problem, **QUICK).to_frame()
    for row in pairs.sort_values("log10_lr").iloc[[0, 800, -42, -1]].itertuples():
        items = rows_of(controls, int(row.control)), rows_of(recovered, int(row.recovered))
        expected = bayeslr.compare(background, *items, source="pane", problem=problem, rng=2).log10_bf
        assert row.log10_lr == pytest.approx(expected, abs=0.05, rel=0.02)


def test_bayes_factors_do_not_depend_on_the_threads(tables, monkeypatch):
    monkeypatch.setattr(scoring, "_BAYESIAN_BLOCK", (36, 36))
    one, three = (validate(*tables, threads=threads, **QUICK) for threads in (1, 3))
    xr.testing.assert_identical(one.log10_lr, three.log10_lr)
    xr.testing.assert_allclose(one.log10_plugin_lr.rename("log10_lr"), validate(*tables, **PLUG_IN).log10_lr)


def test_pairs_that_stay_imprecise_reach_the_warnings(tables, monkeypatch):
    class Rough:
        def pairs(self, controls, recovered, rng):
            values, errors = np.full((12, 12), -1.0), np.full((12, 12), 0.001)
            values[0, 1], errors[0, 1], errors[2, 3] = -100, 0.3, 0.2
            return PairValues(values, errors)

    monkeypatch.setattr(scoring, "_BAYESIAN_BLOCK", (144, 144))
    monkeypatch.setattr(scoring, "build_scorer", lambda *arguments: Rough())
    (warning,) = (text for text in validate(*tables, **QUICK).warnings if "off by" in text)
    assert "1 of the 144" in warning
    assert "control 's2' against recovered 's3'" in warning


def test_no_measurement_meets_itself(tables):
    background, controls, _ = tables
    twice = validate(background, controls, controls, **PLUG_IN)
    split = validate(
        background, controls.groupby("pane").head(2), controls.groupby("pane").tail(1), **PLUG_IN
    )
    xr.testing.assert_allclose(twice.log10_lr, split.log10_lr)
    assert "split" in twice.warnings[0]
    with pytest.raises(InputError, match="compared with themselves"):
        validate(background, controls, controls.groupby("pane").head(2), **PLUG_IN)


def test_sources_that_are_also_in_the_background_are_named(tables):
    background, controls, recovered = tables
    assert not any("duplicates" in text for text in validate(*tables, **PLUG_IN).warnings)
    leaky = pd.concat([background, rows_of(controls, "s3").assign(pane="other")])
    assert "1 of its 12 sources ('s3')" in validate(leaky, controls, recovered, **PLUG_IN).warnings[0]


def test_a_prior_made_from_the_sources_under_test_is_noticed(tables):
    fair, unfair = (bayeslr.prior_from_data(table, source="pane") for table in tables[:2])
    for prior, noticed in ((fair, False), (unfair, True)):
        assert (
            any("under test" in text for text in validate(*tables, prior=prior, **QUICK).warnings) == noticed
        )


def test_designs_without_both_classes_are_refused(tables):
    background, controls, recovered = tables
    for arguments, message in [
        ((background, controls), "both the controls and the recovered"),
        ((background, controls, recovered.assign(pane=recovered["pane"] + "x")), "no source label in common"),
        ((background, controls[:3], recovered[:2]), "no different-source pairs"),
        ((background[:12],), "at least 4 sources"),
    ]:
        with pytest.raises(InputError, match=message):
            validate(*arguments, **PLUG_IN)


def test_too_many_pairs_are_refused():
    background, controls, recovered = np.random.default_rng(0).normal(size=(3, 6000, 2, 1))
    with pytest.raises(InputError, match="36,000,000 pairs are past the limit"):
        validate(background, controls, recovered, model="normal-plugin")


@pytest.mark.parametrize("model", ["normal", "normal-plugin"])
def test_a_saved_validation_loads_whole(tables, model, tmp_path):
    result = validate(tables[0], source="pane", model=model, replicates=100)
    result.save(tmp_path / "v.nc")
    loaded = Validation.load(tmp_path / "v.nc")
    assert repr(loaded) == repr(result)
    pd.testing.assert_frame_equal(loaded.to_frame(), result.to_frame())
    (tmp_path / "v.nc").write_bytes((tmp_path / "v.nc").read_bytes()[:2000])
    with pytest.raises(InputError, match="damaged"):
        Validation.load(tmp_path / "v.nc")


def test_version_1_loads():
    result = Validation.load(Path(__file__).parents[1] / "formats" / "validation-1.nc")
    assert (result.n_same, result.n_different, result.method.model) == (4, 12, "normal-plugin")


def test_a_saved_ranking_loads_whole(tables, tmp_path):
    ranking = rank(tables[1], tables[2][:2], source="pane", model="normal-plugin")
    ranking.save(tmp_path / "r.nc")
    assert type(ranking).load(tmp_path / "r.nc").to_dict() == ranking.to_dict()


def test_a_ranking_finds_the_source_and_keeps_it_out_of_its_background(tables):
    background, controls, recovered = tables
    item = rows_of(recovered, "s5")
    settings = {"source": "pane", "model": "normal-plugin"}
    apart, alone = (
        rank(controls, item, background=background, **settings),
        rank(controls, item, folds=12, **settings),
    )
    for ranking, population in ((apart, background), (alone, controls[controls["pane"] != "s5"])):
        assert "s5" in ranking.sources[:2]
        assert (np.diff(ranking.log10_lr) <= 0).all()
        expected = direct(NormalPlugin, population, rows_of(controls, "s5"), item)
        assert ranking.log10_lr[ranking.sources.index("s5")] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "expected"), [("normal-plugin", (0.012, 0.0040)), ("kernel-plugin", (0.016, 0.0038))]
)
def test_the_plug_in_ratios_cllr_on_the_nfi_glass(data_dir, model, expected):
    files = (data_dir / f"nfi-glass/{name}.csv" for name in ("training", "triplo", "duplo"))
    result = validate(*files, source="Item", model=model)
    assert (result.cllr, result.cllr_min) == pytest.approx(expected, rel=0.03)
    assert result.cllr_min < result.cllr_calibrated < result.cllr
