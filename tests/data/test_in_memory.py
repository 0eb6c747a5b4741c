"""Frames, xarray objects and arrays give what the same file gives."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from bayeslr import InputError
from bayeslr.data.reading import read_case, read_item, read_matched, read_measurements
from bayeslr.datasets import synthetic_glass

BACKGROUND, CONTROL, RECOVERED = synthetic_glass(sources=6, replicates=4)
FEATURES = list(CONTROL.columns)
ROWS = BACKGROUND[FEATURES].to_numpy()
LABELS = BACKGROUND["source"].to_numpy()
CODES = np.repeat(range(6), 4).tolist()
BLOCK = xr.DataArray(
    ROWS.reshape(6, 4, 3),
    dims=("pane", "shot", "element"),
    coords={"pane": list("abcdef"), "element": FEATURES},
)
LONG = xr.DataArray(ROWS, dims=("row", "feature"), coords={"pane": ("row", LABELS), "feature": FEATURES})

BACKGROUNDS = {
    "frame": (BACKGROUND, "source"),
    "frame indexed by source": (BACKGROUND.set_index("source"), "source"),
    "categories and nullable floats": (BACKGROUND.convert_dtypes().astype({"source": "category"}), "source"),
    "frame of text": (BACKGROUND.astype(str), "source"),
    "frame and a series of labels": (BACKGROUND.assign(source=CODES), pd.Series(CODES, name="source")),
    "mapping": (BACKGROUND.to_dict("list"), "source"),
    "records": (BACKGROUND.to_records(index=False), "source"),
    "rows and labels": (ROWS, LABELS),
    "lists": (ROWS.tolist(), CODES),
    "block": (BLOCK.values, None),
    "block and a name": (BLOCK.values, "pane"),
    "block and labels": (BLOCK.values, list("abcdef")),
    "labelled block": (BLOCK, "pane"),
    "labelled block with no name given": (BLOCK, None),
    "block with features first": (BLOCK.transpose("element", ...), "pane"),
    "block with bare dimensions": (xr.DataArray(BLOCK.values), None),
    "dataset": (BLOCK.to_dataset("element"), "pane"),
    "dataset of one variable": (BLOCK.to_dataset(name="ratio"), "pane"),
    "labelled rows": (LONG, "pane"),
    "rows along the source": (LONG.swap_dims(row="pane"), "pane"),
    "dataset of rows": (BACKGROUND.to_xarray(), "source"),
}


@pytest.mark.parametrize(("data", "source"), BACKGROUNDS.values(), ids=BACKGROUNDS)
def test_background_in_any_form(data, source):
    case = read_case(data, CONTROL, RECOVERED[FEATURES[::-1]], source=source)
    assert case.background.features == tuple(FEATURES)
    assert case.background.codes.tolist() == CODES
    assert case.background.values.tolist() == ROWS.tolist()
    assert case.recovered.values.tolist() == RECOVERED.to_numpy().tolist()
    assert not case.warnings


ITEMS = {
    "array": CONTROL.to_numpy()[:1],
    "one-dimensional array": CONTROL.to_numpy()[0],
    "block of one source": CONTROL.to_numpy()[None, :1],
    "series": CONTROL.iloc[0, ::-1],
    "series with its source": CONTROL.assign(source="x").iloc[0],
    "mapping of numbers": CONTROL.iloc[0].to_dict(),
    "labelled array": xr.DataArray(CONTROL.iloc[:1, ::-1], dims=("row", "name")),
    "labelled vector": xr.DataArray(CONTROL.iloc[0, ::-1], dims="feature"),
    "bare vector": xr.DataArray(CONTROL.to_numpy()[0]),
    "dataset": CONTROL.iloc[:1].to_xarray(),
    "dataset of scalars": CONTROL.to_xarray().isel(index=0),
}


@pytest.mark.parametrize("item", ITEMS.values(), ids=ITEMS)
def test_item_in_any_form(item):
    case = read_case(BACKGROUND, item, RECOVERED, source="source")
    assert case.control.values.tolist() == CONTROL.to_numpy()[:1].tolist()


def test_slice_of_a_block_is_an_item():
    case = read_case(BLOCK[2:], BLOCK[0], BLOCK[1:2], source="pane")
    assert (case.control.labels, case.recovered.labels) == (("a",), ("b",))
    assert case.recovered.values.tolist() == ROWS[4:8].tolist()


def test_with_one_feature_a_vector_is_replicates():
    case = read_case(ROWS[:, 0], np.array([4.0, 4.1, 4.2]), [4.3], source=LABELS)
    assert (case.control.values.shape, case.recovered.values.shape) == ((3, 1), (1, 1))
    assert read_measurements(BLOCK.isel(element=0, drop=True), source="pane").values.shape == (24, 1)


def test_arrays_take_a_priors_names_or_are_chosen_from_alike():
    items = CONTROL.to_numpy(), RECOVERED.to_numpy()
    assert read_case(ROWS, *items, source=LABELS, default_features="abc").control.features == ("a", "b", "c")
    chosen = read_case(ROWS, *items, source=LABELS, features="x3,x1")
    assert chosen.control.values.tolist() == items[0][:, [2, 0]].tolist()
    ratios = read_case(ROWS, *items, source=LABELS, features="a,b,c", ratio_to="c")
    assert ratios.control.values.tolist() == (items[0][:, :2] / items[0][:, 2:]).tolist()


def test_array_item_follows_the_background_when_a_prior_has_another_order():
    case = read_case(
        BACKGROUND, CONTROL.to_numpy(), RECOVERED, source="source", default_features=FEATURES[::-1]
    )
    assert case.control.features == tuple(FEATURES)
    assert case.control.values.tolist() == CONTROL.to_numpy().tolist()


def test_padding_of_a_block_is_dropped_aloud_but_a_lone_nan_is_refused():
    block = BLOCK.values.copy()
    block[1, 2:] = np.nan
    data = read_measurements(block)
    assert data.counts.tolist() == [4, 2, 4, 4, 4, 4]
    assert "2 replicates that are NaN" in data.warnings[0]
    block[3, 1, 2] = np.nan
    with pytest.raises(InputError, match="source 3, replicate 1, column 'x3': the value is missing"):
        read_measurements(block)


@pytest.mark.parametrize(
    ("data", "source", "message"),
    [
        (ROWS, None, "which source each row is from"),
        (ROWS, "pane", "array of labels"),
        (ROWS, LABELS[1:], "one label for each of its 24 rows"),
        (ROWS, [None, *LABELS[1:]], "row 0, column 'source': the cell is empty"),
        (ROWS[None, None], None, "rows x features"),
        (ROWS[:0], [], "no rows"),
        (ROWS + 1j, LABELS, "x1"),
        (np.ma.masked_greater(ROWS, ROWS.max() - 1e-9), LABELS, "the value is missing"),
        ([[1.0, 2.0], [3.0]], ["a", "b"], "not all of one length"),
        (None, "pane", "not NoneType"),
        (BLOCK, "window", "no column 'window'"),
        (BACKGROUND.replace("pane2", np.nan), "source", "row 4, column 'source'.*keep_default_na"),
        (
            BACKGROUND[4:].replace(ROWS[9, 0], np.inf),
            "source",
            "row 9, column 'logCaK': the value is infinite",
        ),
        (BACKGROUND.replace(ROWS[9, 0], "<LOD"), "source", "row 9, column 'logCaK': '<LOD'"),
    ],
)
def test_unusable_data_is_refused(data, source, message):
    with pytest.raises(InputError, match=f"^data.*{message}"):
        read_measurements(data, source=source)


def test_array_of_the_wrong_width_is_refused():
    with pytest.raises(InputError, match="control: the array has 3 rows and 5 columns"):
        read_case(BACKGROUND, CONTROL.to_numpy().T, RECOVERED, source="source")


def test_labels_of_the_background_are_not_lent_to_other_tables():
    with pytest.raises(InputError, match="controls: say which source"):
        read_matched(ROWS, {"controls": ROWS + 1}, source=LABELS)


def test_callers_data_is_neither_changed_nor_kept():
    rows, frame = np.abs(ROWS), BACKGROUND.assign(logCaSi=-BACKGROUND["logCaSi"])
    before = frame.copy()
    assert not np.shares_memory(read_measurements(rows, source=LABELS).values, rows)
    read_measurements(rows, source=LABELS, log10=True, ratio_to="x1")
    read_measurements(frame, source="source", log10=True, ratio_to="logCaK")
    assert np.array_equal(rows, np.abs(ROWS))
    assert frame.equals(before)


def test_measurements_pass_through_with_their_features_matched():
    case = read_case(BACKGROUND, CONTROL, RECOVERED, source="source")
    reverse = read_case(BACKGROUND, CONTROL, RECOVERED, source="source", features=FEATURES[::-1])
    again = read_case(case.background, case.control, reverse.recovered)
    assert again.background is case.background
    assert again.recovered.values.tolist() == case.recovered.values.tolist()
    assert read_item(CONTROL[FEATURES[::-1]], case.background).values.tolist() == case.control.values.tolist()


def test_measurements_on_another_scale_are_refused():
    ratios = read_measurements(BACKGROUND, source="source", ratio_to="logCaK")
    with pytest.raises(InputError, match="Use the same logs and ratios"):
        read_case(ratios, CONTROL, RECOVERED)
    with pytest.raises(InputError, match="already read as ratios to logCaK"):
        read_measurements(ratios, log10=True)


def test_checksum_follows_the_numbers_and_their_sources():
    inputs = [
        (ROWS, LABELS),
        (np.asfortranarray(ROWS), list(LABELS)),
        (ROWS + 1, LABELS),
        (ROWS, np.roll(LABELS, -1)),
    ]
    first, same, *others = (read_measurements(rows, source=labels).origin.sha256 for rows, labels in inputs)
    assert first == same
    assert first not in others
