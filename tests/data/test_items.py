"""Items named inside a table, and measurements that would meet themselves."""

import numpy as np
import pytest

from bayeslr import InputError
from bayeslr.data.picking import Pick
from bayeslr.data.reading import read_case, read_item, read_matched
from bayeslr.datasets import synthetic_glass

BACKGROUND, CONTROL, RECOVERED = synthetic_glass(sources=6, replicates=6)
ROWS = BACKGROUND[CONTROL.columns].to_numpy()
SHOTS = BACKGROUND.assign(fragment=["f1", "f1", "f2", "f2", "f4", "f4"] * 6)


def case_of(control, recovered, background=BACKGROUND, **options):
    return read_case(background, control, recovered, source="source", **options)


def test_named_sources_leave_the_background():
    case = case_of("pane2", Pick("pane6"))
    assert case.background.labels == ("pane1", "pane3", "pane4", "pane5")
    assert case.background.values.tolist() == np.r_[ROWS[:6], ROWS[12:30]].tolist()
    assert (case.control.values.tolist(), case.control.labels) == (ROWS[6:12].tolist(), ("pane2",))
    assert not case.warnings


@pytest.mark.parametrize("items", [("pane1:1-2,5", "pane1:3"), (Pick("pane1", [1, 2, 5]), Pick("pane1", 3))])
def test_rows_of_one_source_make_two_items_and_the_rest_of_it_leaves_too(items):
    case = case_of(*items)
    assert case.control.values.tolist() == ROWS[[0, 1, 4]].tolist()
    assert case.recovered.values.tolist() == ROWS[[2]].tolist()
    assert case.background.values.tolist() == ROWS[6:].tolist()


def test_parts_are_fragments_when_those_are_averaged():
    case = case_of("pane1:f2-f4", "pane1:f1", SHOTS, fragment="fragment")
    np.testing.assert_allclose(case.control.values, [ROWS[2:4].mean(axis=0), ROWS[4:6].mean(axis=0)])


def test_source_may_be_a_number_or_hold_a_colon():
    labels = np.repeat(["7", "007", "12:30", "a@b", "c", "d"], 6)
    frame = BACKGROUND.assign(source=labels)
    assert case_of(7, "12:30", frame).background.labels == ("007", "a@b", "c", "d")
    assert case_of("a@b", "12:30:2", frame).recovered.values.tolist() == ROWS[[13]].tolist()


@pytest.mark.parametrize(
    ("control", "recovered", "message"),
    [
        ("pane1", "pane1", "share measurements"),
        ("pane1:1-3", "pane1:3-6", "share measurements"),
        ("pane1", "pane1:6", "share measurements"),
        (Pick("pane1", table=SHOTS), Pick("pane1", 2, table=SHOTS), "share measurements"),
        ("pane1:5-7", "pane2", "no row '5-7'"),
        ("pane1:3-1", "pane2", "no row '3-1'"),
        ("pane1:", "pane2", "no row ''"),
        (Pick("pane1", []), "pane2", "no row"),
        ("contrl.csv", "pane2", r"'contrl\.csv' is neither a file nor a source in background"),
        (BACKGROUND[:12], RECOVERED, "must be from one source, but its column 'source' holds 2"),
        (CONTROL[["logCaK"]], RECOVERED, "control: it has no column 'logCaSi'"),
    ],
)
def test_bad_item_is_refused(control, recovered, message):
    with pytest.raises(InputError, match=message):
        case_of(control, recovered)


def test_background_cannot_be_emptied():
    with pytest.raises(InputError, match="no source is left"):
        case_of("pane1", "pane2", BACKGROUND[:12])


def test_source_of_another_file_stays_out_of_the_background(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BACKGROUND.to_csv("all.csv", index=False)
    other = synthetic_glass(sources=2, rng=1).background
    other.to_csv("me@lab.csv", index=False)
    case = case_of("me@lab.csv@pane2:1", "./all.csv@pane3", "all.csv")
    assert case.background.labels == ("pane1", "pane2", "pane4", "pane5", "pane6")
    assert case.control.values.tolist() == other.iloc[5:6, 1:].to_numpy().tolist()
    assert case.control.origin.name == "me@lab.csv@pane2:1"
    alone = read_item("me@lab.csv@pane2:1", case.background, source="source")
    assert alone.values.tolist() == case.control.values.tolist()


def test_name_of_both_a_file_and_a_source_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CONTROL.to_csv("pane1", index=False)
    with pytest.raises(InputError, match="both a file and a source"):
        case_of("pane1", RECOVERED)
    assert len(case_of("./pane1", RECOVERED).control.values) == 5


def test_rows_given_twice_are_pointed_out():
    [warning] = case_of(BACKGROUND[:6], RECOVERED).warnings
    assert "control: 6 of its 6 rows are duplicates of rows in background" in warning
    [warning] = case_of(CONTROL, np.r_[CONTROL[:1], RECOVERED]).warnings
    assert "recovered: 1 of its 4 rows are duplicates of rows in control" in warning


def test_coarse_rows_may_agree_by_chance():
    tablets = {"source": list("aabbcc"), "Weight": [272, 275, 250, 251, 301, 299]}
    assert not case_of({"Weight": [272, 271]}, {"Weight": [271]}, tablets).warnings


def test_several_controls_may_overlap_each_other_but_not_the_recovered_item():
    others = {"control 1": "pane1:1-2", "control 2": "pane1:1-4", "recovered": "pane1:5"}
    background, items = read_matched(BACKGROUND, others, source="source", items=True)
    assert [len(data.values) for data in (background, *items)] == [30, 2, 4, 1]
    with pytest.raises(InputError, match="control 2 item"):
        read_matched(BACKGROUND, others | {"recovered": "pane1:4"}, source="source", items=True)


def test_labelled_tables_match_the_background_by_name():
    other = synthetic_glass(sources=3, rng=1).background
    _, [controls] = read_matched(BACKGROUND, {"controls": other.iloc[:, ::-1]}, source="source")
    assert controls.values.tolist() == other.iloc[:, 1:].to_numpy().tolist()
    assert controls.counts.tolist() == [5, 5, 5]
