import numpy as np
import openpyxl
import pytest

from bayeslr import InputError
from bayeslr.data import limits
from bayeslr.data.reading import read_measurements
from bayeslr.data.tables import read_table


@pytest.mark.parametrize(
    ("columns", "message"),
    [(101, "101 features"), (6_000, "6,001 columns"), (200_000, "1,000,000 characters")],
)
def test_table_the_wrong_way_round_is_refused(tmp_path, columns, message):
    path = tmp_path / "wide.csv"
    path.write_text("source," + ",".join(f"m{n}" for n in range(columns)) + "\nK" + ",1.5" * columns)
    with pytest.raises(InputError, match=f"{message}.* wrong way round"):
        read_measurements(path, source="source")


def test_as_many_features_as_the_limit_are_read():
    block = np.random.default_rng(0).normal(size=(120, 3, limits.MAX_FEATURES))
    assert len(read_measurements(block).features) == 100


def test_large_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "large.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="500,000,001 bytes are past the limit"):
        read_table(path)


@pytest.mark.parametrize("line_end", [b"\n", b"\r"])
def test_too_many_rows_are_refused(tmp_path, monkeypatch, line_end):
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    (path := tmp_path / "long.csv").write_bytes(b"K" + line_end + (b"1" + line_end) * 11)
    with pytest.raises(InputError, match="11 rows are past the limit of 10"):
        read_table(path)


@pytest.mark.parametrize(
    ("shape", "what"), [((10**8, 2), "rows"), ((2, 10**8), "columns"), ((10**6, 99), "cells")]
)
def test_vast_array_is_refused_before_it_is_copied(shape, what):
    with pytest.raises(InputError, match=f"{what} are past the limit"):
        read_table(np.broadcast_to(1.0, shape))


def test_stray_cell_far_down_a_sheet_is_named(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["AZ1048576"] = "K", "x"
    book.save(path := tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="reaches to AZ1048576"):
        read_table(path)


@pytest.mark.parametrize("draws", [0, 2.5, limits.MAX_DRAWS + 1])
def test_impossible_draws_are_refused(draws):
    with pytest.raises(InputError, match="draws"):
        limits.check_draws(draws)
