"""Files as people save them give the clean file's values, or a message that names the cause."""

import hashlib
import itertools

import numpy as np
import openpyxl
import pytest

from bayeslr import InputError
from bayeslr.data import bulk
from bayeslr.data.reading import read_measurements
from bayeslr.data.tables import read_table

CLEAN = "pane,K,Ca\nA,1.5,-20.25\nA,1.75,-21\nB,3.5,-30.5\nB,3.25,-33\nC,2.5,-1e1\nC,2.625,-12\n"
VALUES = [[1.5, -20.25], [1.75, -21], [3.5, -30.5], [3.25, -33], [2.5, -10], [2.625, -12]]
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture(params=["row by row", "in bulk"])
def save(request, tmp_path, monkeypatch):
    """Write a file. Every test runs through both parsers."""
    if request.param == "in bulk":
        monkeypatch.setattr(bulk, "SMALLEST_BYTES", 0)

    def write(text):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def each_line(change, text=CLEAN):
    return "".join(change(line) + "\n" for line in text.splitlines())


VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": each_line(lambda line: "".join(f"{cell:>9}" for cell in line.split(","))),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": each_line(lambda line: '"' + line.replace(",", '","').replace(".", ",") + '"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n") + " \n,,\n",
    "title": "Glass data, 2024\n" + CLEAN,
    "padded title": "Glass data,,\n,,\n" + CLEAN,
    "title of as many cells": "Glass, by me, today\n\n" + CLEAN,
    "title above spaces": "Glass data from the lab\n" + CLEAN.replace(",", " "),
    "export details": "sep=,\nOperator,JS\nRuns,6\nDate,2024-01-02\n\n" + CLEAN,
    "row of groups": ",Elements,\n" + CLEAN,
    "header case and spaces": " PANE , k,cA \n" + BODY,
    "spaces around cells": CLEAN.replace(",", " , "),
    "trailing separators": each_line(lambda line: line + ","),
    "trailing separators below the header": HEADER + "\n" + each_line(lambda line: line + ",", BODY),
    "true minus signs": CLEAN.replace("-", "\u2212"),
    "row names of R": '"pane" "K" "Ca"\n'
    + "".join(f'"{n}" {line}\n' for n, line in enumerate(BODY.replace(",", " ").splitlines(), 1)),
    "note with a line break": "note," + each_line(lambda line: line, HEADER)
    + each_line(lambda line: '"a; b\nc",' + line, BODY),
}  # fmt: skip


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_variant_gives_the_clean_values(save, text):
    data = read_measurements(save(text), source="pane")
    assert [name.casefold() for name in data.features] == ["k", "ca"]
    assert data.values.tolist() == VALUES
    assert [data.labels[code] for code in data.codes] == list("AABBCC")


def test_any_mix_of_forms_gives_every_bit(save):
    rng = np.random.default_rng(0)
    forms = itertools.product(
        [",", ";", "\t", " "], ".,", ["", "Export of glass data\n\n"], [1, 2, 5], [1, 4]
    )
    for separator, decimal, title, width, length in forms:
        if separator == decimal:
            continue
        values = rng.normal(size=(length, width)) * 10.0 ** rng.integers(-12, 9, width)
        names = [f"f{position}" for position in range(width)]
        rows = [names, *([repr(value).replace(".", decimal) for value in row] for row in values.tolist())]
        text = title + "".join(separator.join(row) + "\n" for row in rows)
        assert read_table(save(text)).numbers(names).tolist() == values.tolist(), text


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("<LOD", "'<LOD' is not a number"),
        ("", "the cell is empty"),
        ("inf", "the value is infinite"),
        ("1e999", "the value is infinite"),
        ("NaN", "the value is missing"),
        ("1_0", "'1_0' is not a number"),
        ('"1,234.5"', "thousands"),
        ('"3,500"', "could mark decimals or thousands"),
        ("1e200", "past the limit"),
    ],
)
@pytest.mark.parametrize(("above", "line"), [("", 4), ("Title\n\n", 6)])
def test_bad_cell_is_named_by_file_line_and_column(save, cell, message, above, line):
    with pytest.raises(InputError, match=rf"table\.csv, line {line}, column 'K': .*{message}"):
        read_measurements(save(above + CLEAN.replace("B,3.5,", f"B,{cell},")), source="pane")


@pytest.mark.parametrize("form", ["<{}", "({})", "{}-", "{} mg/kg", "{} ± 0.1", "{}%"])
def test_column_of_decorated_numbers_is_not_passed_over_as_text(save, form):
    text = "pane,Ca,K\n" + "".join(f"{'AB'[n % 2]},{n * n}.5,{form.format(n + 0.5)}\n" for n in range(6))
    with pytest.raises(InputError, match="line 2, column 'K'"):
        read_measurements(save(text), source="pane")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of data"),
        (HEADER, "no rows of data"),
        (BODY, "no column 'pane'"),
        ("1.5,2\n2.5,3\n", "no header row"),
        (CLEAN.replace(".", ","), "line 2: it has 5 cells"),
        (CLEAN.replace("B,3.5,", "B,"), "line 4: it has 2 cells"),
        (CLEAN + "End of report\n", "line 8: it has 1 cell"),
        (CLEAN.replace("B,3.5", '"B,3.5'), "line 4: a quote is left open"),
        (CLEAN + "Total,15.125,-126.75\n", "line 8, column 'pane': 'Total' marks a summary"),
        (f"{HEADER}\n,ppm,ppm\n{BODY}", "line 2.* units"),
        (CLEAN.replace("Ca", "K"), "columns 2 and 3 are both called 'K'"),
        (CLEAN.replace("B,3.5", ",3.5"), "line 4, column 'pane': the cell is empty"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("3,5", "3.500"), "line 4, column 'K'.*thousands"),
        (CLEAN.replace("A", "Å").encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04 cut short", "damaged"),
    ],
)
def test_unusable_file_is_refused_with_the_cause(save, text, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read_measurements(save(text), source="pane")


def test_row_that_lost_a_cell_is_refused_when_the_last_column_is_a_counter(save):
    with pytest.raises(InputError, match="line 3: it has 2 cells"):
        read_table(save("K,Ca,Rep\n1.5,2.5,1\n2.5,2\n1.5,2.5,3\n"))


def test_labels_stay_text_and_stay_distinct(save):
    for labels in (["1.1", "1.10", "007", "7"], ["NA", "nan", "None", "=1+1"]):
        text = "pane,K\n" + "".join(f"{label},{n}.5\n" for n, label in enumerate(labels * 2))
        assert read_measurements(save(text), source="pane").labels == tuple(labels)


def test_commas_that_could_mark_thousands_need_the_option(save):
    path = save("K\tCa\n1,250\t20\n2,500\t30\n")
    with pytest.raises(InputError, match="--decimal"):
        read_table(path).numbers(["K"])
    assert read_table(path, decimal=",").numbers(["K"]).tolist() == [[1.25], [2.5]]


def test_missing_value_in_a_single_column_is_not_a_blank_row(save):
    with pytest.raises(InputError, match="line 3, column 'K': the cell is empty"):
        read_table(save('K\r\n1.5\r\n""\r\n'))
    assert "blank rows" in read_table(save("K\n1.5\n\n2.5\n")).warnings[0]


def test_unlabelled_totals_are_pointed_out(save):
    data = read_measurements(save(CLEAN + "C,15.125,-126.75\n"), source="pane")
    assert "line 8: this row is the sum" in data.warnings[0]


def test_scores_may_be_infinite_but_not_missing(save):
    table = read_table(save("log10_lr,same\n-Inf,0\ninf,1\n0.5,1\n"))
    assert table.numbers(["log10_lr"], infinite=True).ravel().tolist() == [-np.inf, np.inf, 0.5]
    with pytest.raises(InputError, match="line 2, column 'log10_lr': the value is missing"):
        read_table(save("log10_lr,same\nnan,0\n0.5,1\n")).numbers(["log10_lr"], infinite=True)


def test_header_may_be_mostly_numbers_or_absent(save):
    library = read_table(save("Library\nclass,30,31,32\nNA,0.5,0.25,0\nGAS,1,0,0.5\n"))
    assert (library.columns, library.text("class")) == (("class", "30", "31", "32"), ["NA", "GAS"])
    spectrum = read_table(save("30 0.5\n31 0.25\n"))
    assert not spectrum.has_header
    assert spectrum.numbers(spectrum.columns).tolist() == [[30, 0.5], [31, 0.25]]


def test_columns_that_differ_only_in_case_stay_apart(save):
    table = read_table(save("Co,CO\n1.5,2.5\n"))
    assert table.numbers(["CO", "Co"]).tolist() == [[2.5, 1.5]]
    assert table.find("co") is None


def test_checksum_is_of_the_files_bytes(save):
    origin = read_measurements(save(CLEAN), source="pane").origin
    assert origin.sha256 == hashlib.sha256(CLEAN.encode()).hexdigest()


def test_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: it cannot be read"):
        read_table(tmp_path / "absent.csv")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SHEET = [["Glass"], [], ["pane", "K", "Ca"], *([n // 2 + 7, *row] for n, row in enumerate(VALUES))]


def test_workbook_is_read_from_its_only_sheet_of_numbers(tmp_path):
    data = read_measurements(workbook(tmp_path / "a.xlsx", About=[["Read me"]], Data=SHEET), source="pane")
    assert (data.labels, data.values.tolist()) == (("7", "8", "9"), VALUES)


def test_workbook_of_two_tables_needs_the_sheet(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Old=SHEET[:5], New=SHEET)
    with pytest.raises(InputError, match=r"'Old', 'New'\. Choose one with --sheet"):
        read_table(path)
    with pytest.raises(InputError, match="no sheet 'Newer'"):
        read_table(path, sheet="Newer")
    assert read_table(path, sheet="new").n_rows == 6


def test_row_of_spreadsheet_errors_is_not_a_blank_row(tmp_path):
    table = read_table(workbook(tmp_path / "a.xlsx", Data=[["K"], [1.5], ["#DIV/0!"]]))
    with pytest.raises(InputError, match="row 3, column 'K': '#DIV/0!' is not a number"):
        table.numbers(["K"])


@pytest.mark.parametrize("separator", ["\t", ";", ",", " ; ", " , ", " | "])
@pytest.mark.parametrize("names", [("K", "Ca"), ("m/z 41", "m/z 42")])
def test_spaces_in_names_and_labels_do_not_separate(save, separator, names):
    rows = [("vial", *names), ("old 1", "2", "0.5"), ("new 1", "3.5", "1")]
    table = read_table(save("".join(separator.join(row) + "\n" for row in rows)))
    assert table.text("vial") == ["old 1", "new 1"]
    assert table.numbers(names).tolist() == [[2, 0.5], [3.5, 1]]
