"""Which columns become features, and what is done to them."""

import numpy as np
import pandas as pd
import pytest

from bayeslr import InputError
from bayeslr.data.measurements import Transform
from bayeslr.data.reading import read_case, read_measurements
from bayeslr.datasets import synthetic_glass

BACKGROUND, CONTROL, RECOVERED = synthetic_glass(sources=8, replicates=6, control=6)
FEATURES = tuple(CONTROL.columns)
NOISE = np.random.default_rng(0).normal(size=48)
SHOTS = {"Rep": [1, 2, 3] * 16, "fragment": [1, 1, 1, 2, 2, 2] * 8}


def read(frame=BACKGROUND, **options):
    return read_measurements(frame, source="source", **options)


@pytest.mark.parametrize(
    "name", ["id", "Piece", "Rep", "measurement", "i", "Sample No.", "sampleID", "lotnumber"]
)
def test_counter_is_left_out_by_its_name(name):
    data = read(BACKGROUND.assign(**{name: np.rint(1000 * NOISE)}))
    assert data.features == FEATURES
    assert f"not used as features: {name!r}" in data.warnings[0]


@pytest.mark.parametrize(
    "values", [range(48), range(1001, 1097, 2), [1, 2, 3, 4, 5, 6] * 8, SHOTS["fragment"], np.arange(48) // 3]
)
def test_counter_is_left_out_by_its_pattern(values):
    assert read(BACKGROUND.assign(volgorde=values)).features == FEATURES


def test_counter_is_known_in_shuffled_rows():
    shuffled = BACKGROUND.assign(X=range(48), Messung=[1, 2, 3, 4, 5, 6] * 8).sample(frac=1, random_state=0)
    assert read(shuffled).features == FEATURES


def test_unnamed_index_is_left_out(tmp_path):
    BACKGROUND.set_axis(NOISE).to_csv(path := tmp_path / "a.csv")
    assert read(path).features == read(pd.read_csv(path)).features == FEATURES


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Weight", np.rint(270 + 9 * NOISE)),
        ("Purity", np.rint(30 + NOISE)),
        ("I", NOISE),
        ("Refractive index", NOISE),
    ],
)
def test_measurement_that_resembles_a_counter_stays(name, values):
    data = read(BACKGROUND.assign(**{name: values}))
    assert (data.features, data.warnings) == ((*FEATURES, name), ())


def test_features_option_decides():
    data = read(BACKGROUND.assign(**SHOTS), features="rep, logCaK")
    assert data.features == ("rep", "logCaK")
    assert data.values[:, 0].tolist() == SHOTS["Rep"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "logCaK,Zr"}, "no column 'Zr'"),
        ({"features": "logCaK,logcak"}, "twice"),
        ({"features": "source"}, "labels the rows"),
        ({"features": []}, "must be names"),
        ({"default_features": ["a", "b"]}, "no column 'a', which the prior's field features"),
        ({"fragment": "source"}, "both the source and the fragment"),
        ({"log10": True}, r"row 0, column 'logCaSi': -0\.\d+ has no logarithm"),
        ({"ratio_to": "logCaSi"}, "row 0, column 'logCaSi'.* cannot be the reference"),
    ],
)
def test_bad_option_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        read(**options)


def test_misspelled_option_is_not_ignored():
    with pytest.raises(TypeError, match="fragments"):
        read(fragments="piece")


def test_log_of_zero_is_refused():
    with pytest.raises(InputError, match="row 1, column 'K': 0 has no logarithm"):
        read({"source": ["a", "a"], "K": [1.5, 0]}, log10=True)


def test_priors_features_leave_other_columns_out_aloud():
    data = read(default_features=["logCaFe", "logCaK"])
    assert data.features == ("logCaK", "logCaFe")
    assert "'logCaSi'" in data.warnings[0]


def test_ratios_come_first_then_logs_then_fragment_means():
    ppm = (10 ** BACKGROUND[list(FEATURES)]).assign(source=BACKGROUND["source"], **SHOTS)
    data = read(ppm, ratio_to="logCaK", log10=True, fragment="fragment")
    logs = BACKGROUND[["logCaSi", "logCaFe"]].sub(BACKGROUND["logCaK"], axis=0).to_numpy()
    np.testing.assert_allclose(data.values, logs.reshape(16, 3, 2).mean(axis=1))
    assert data.counts.tolist() == [2] * 8
    assert (data.origin.transform, data.origin.fragment) == (Transform(True, "logCaK"), "fragment")
    assert not any("level" in warning for warning in data.warnings)


@pytest.mark.parametrize("features", [None, FEATURES])
@pytest.mark.parametrize("name", ["fragment", "Scherf"])
@pytest.mark.parametrize("kind", [int, "f{}".format])
def test_unused_level_never_passes_silently(name, kind, features):
    frame = BACKGROUND.assign(Rep=SHOTS["Rep"], **{name: list(map(kind, SHOTS["fragment"]))})
    assert f"--fragment {name}." in read(frame, features=features).warnings[-1]


def test_shots_of_one_fragment_in_an_item_are_pointed_out():
    case = read_case(BACKGROUND, CONTROL.assign(fragment="f1"), RECOVERED, source="source")
    assert "control: column 'fragment' looks like a level" in case.warnings[-1]


def test_pieces_of_one_row_makers_and_coarse_features_are_not_levels():
    frame = BACKGROUND.assign(
        Piece=[*range(6)] * 8, maker=["x"] * 24 + ["y"] * 24, Purity=np.rint(30 + NOISE)
    )
    assert read(frame, features=FEATURES).warnings == ()


def test_item_without_the_fragment_column_is_refused():
    with pytest.raises(InputError, match="control: it has no column 'fragment'"):
        read_case(BACKGROUND.assign(**SHOTS), CONTROL, RECOVERED, source="source", fragment="fragment")


@pytest.mark.parametrize("unit", [1e-30, 1e-9, 1, 1e9])
def test_constant_and_collinear_features_are_refused_in_any_unit(unit):
    sum_of_two = BACKGROUND["logCaK"] - 3 * BACKGROUND["logCaFe"] + 1
    with pytest.raises(InputError, match="'logCaK', 'logCaFe', 'extra' are collinear"):
        read(BACKGROUND.assign(extra=unit * sum_of_two))
    with pytest.raises(InputError, match="'extra' is constant, in all 48 rows"):
        read(BACKGROUND.assign(extra=unit * 0.1))
    with pytest.raises(InputError, match="'extra' is constant within every source"):
        read(BACKGROUND.assign(extra=unit * np.repeat(NOISE[:8], 6)))
    assert read(BACKGROUND.assign(extra=unit * (1.518 + 4e-9 * NOISE))).warnings == ()


def test_feature_that_is_collinear_but_for_rounding_is_pointed_out():
    ratio = (BACKGROUND["logCaK"] - BACKGROUND["logCaFe"]).round(5)
    assert "nearly collinear" in read(BACKGROUND.assign(ratio=ratio)).warnings[0]


def test_too_few_rows_are_not_called_collinear():
    assert read(BACKGROUND.iloc[[0, 1, 6]]).counts.tolist() == [2, 1]


def test_source_typed_in_two_ways_is_pointed_out():
    assert (
        "'Pane1' and 'pane1'"
        in read(BACKGROUND.assign(source=["Pane1", *BACKGROUND["source"][1:]])).warnings[0]
    )
