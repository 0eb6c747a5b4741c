import base64
import gzip
import socket
import zlib

import numpy as np
import pandas as pd
import pytest
from scipy.io import netcdf_file

from bayeslr import InputError, fire

# Minutes, m/z and intensities: a solvent, then smaller peaks.
SCANS = [
    (1.0, [39.9, 49.0, 84.0], [10, 9000, 6000]),
    (5.0, [43.1, 57.65, 57.7], [40, 100, 7]),
    (6.0, [], []),
    (9.0, [42.7, 91.1], [20, 80]),
]
AFTER_SOLVENT = {43: 60, 57: 100, 58: 7, 91: 80}


def write_andi(path, scans=SCANS, scanned=None):
    minutes, masses, heights = zip(*scans, strict=True)
    with netcdf_file(path, "w") as file:
        file.createDimension("scan_number", len(scans))
        file.createDimension("point_number", sum(map(len, masses)))
        by_scan = {"scan_acquisition_time": np.array(minutes) * 60, "point_count": list(map(len, masses))}
        by_scan |= dict(zip(["mass_range_min", "mass_range_max"], scanned or (0, -9999), strict=True))
        for name, values in by_scan.items():
            file.createVariable(name, "d", ["scan_number"])[:] = values
        packed = file.createVariable("mass_values", "h", ["point_number"])
        packed[:], packed.scale_factor = np.rint(np.concatenate(masses) * 20), np.float64(0.05)
        file.createVariable("intensity_values", "f", ["point_number"])[:] = np.concatenate(heights)


def term(number, name, value="", more=""):
    return f'<cvParam cvRef="MS" accession="MS:{number}" name="{name}" value="{value}" {more}/>'


def write_mzml(path, scans=SCANS, scanned=None):
    def array(number, name, values):
        text = base64.b64encode(zlib.compress(np.array(values, "<f8").tobytes())).decode()
        terms = term(1000523, "64-bit float") + term(1000574, "zlib compression") + term(number, name)
        return (
            f'<binaryDataArray encodedLength="{len(text)}">{terms}<binary>{text}</binary></binaryDataArray>'
        )

    def spectrum(index, minutes, masses, heights, level=1):
        start = term(1000016, "scan start time", minutes * 60, 'unitAccession="UO:0000010" unitName="second"')
        if scanned:
            ends = term(1000501, "scan window lower limit", scanned[0])
            ends += term(1000500, "scan window upper limit", scanned[1])
            start += f"<scanWindowList><scanWindow>{ends}</scanWindow></scanWindowList>"
        arrays = array(1000514, "m/z array", masses) + array(1000515, "intensity array", heights)
        return (
            f'<spectrum index="{index}" id="scan={index}" defaultArrayLength="{len(masses)}">'
            f"{term(1000511, 'ms level', level)}<scanList><scan>{start}</scan></scanList>"
            f'<binaryDataArrayList count="2">{arrays}</binaryDataArrayList></spectrum>\n'
        )

    fragments = [(7.0, [50.0], [1e6], 2)] * bool(scans)
    body = "".join(spectrum(index, *scan) for index, scan in enumerate([*scans, *fragments]))
    text = (
        '<?xml version="1.0" encoding="utf-8"?>\n<mzML xmlns="http://psi.hupo.org/ms/mzml" version="1.1.0">'
        '<cvList count="1"><cv id="MS" version="9.9.9"/></cvList>'
        f'<run id="r"><spectrumList count="{len(scans) + 1}">{body}</spectrumList></run></mzML>'
    ).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


@pytest.fixture(params=["run.CDF", "run.mzML", "run.mzML.gz"])
def write_run(request, tmp_path):
    def write(**options):
        (write_andi if request.param.endswith("CDF") else write_mzml)(tmp_path / request.param, **options)
        return tmp_path / request.param

    return write


def peaks(spectrum):
    return {mz: value for mz, value in zip(spectrum.mz.tolist(), spectrum.intensities, strict=True) if value}


def test_a_run_is_binned_and_summed_with_no_network(write_run, monkeypatch):
    attempts = []
    for name in ("socket", "getaddrinfo"):
        monkeypatch.setattr(socket, name, lambda *arguments, **options: attempts.append(arguments))
    [spectrum] = fire.read_spectra(write_run(), minutes=(2, 9))
    assert peaks(spectrum) == AFTER_SOLVENT
    assert (spectrum.minutes, spectrum.warnings, attempts) == ((5, 9), (), [])


def test_a_dominant_early_peak_is_pointed_out(write_run):
    [spectrum] = fire.read_spectra(write_run())
    assert peaks(spectrum) == AFTER_SOLVENT | {40: 10, 49: 9000, 84: 6000}
    assert "98% of the ion current" in spectrum.warnings[0]
    assert "--minutes" in spectrum.warnings[0]


def test_a_run_must_cover_the_model(write_run):
    wanted = np.arange(30, 101)
    with pytest.raises(
        InputError, match=r"40-91, does not cover the model's, 30-100: it lacks 30-39, 92-100"
    ):
        fire.read_spectra(write_run())[0].at(wanted)
    assert fire.read_spectra(write_run(scanned=(30, 100)))[0].at(wanted)[49 - 30] == 1


@pytest.mark.parametrize(
    ("minutes", "message"), [((20, 30), "no scans from 20 to 30"), ((5, 2), "earlier first")]
)
def test_bad_minutes_are_refused(write_run, minutes, message):
    with pytest.raises(InputError, match=message):
        fire.read_spectra(write_run(), minutes=minutes)


@pytest.mark.parametrize("kept", [0, 0.02, 0.3, 0.6, 0.95])
def test_a_truncated_run_is_refused(write_run, kept):
    path = write_run()
    content = path.read_bytes()
    path.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match="damaged"):
        fire.read_spectra(path)


def test_runs_without_spectra_are_refused(tmp_path):
    write_mzml(tmp_path / "empty.mzML", scans=[])
    with netcdf_file(tmp_path / "trace.cdf", "w") as file:
        file.createDimension("point_number", 3)
        file.createVariable("ordinate_values", "f", ["point_number"])[:] = [1, 5, 2]
    for name in ("empty.mzML", "trace.cdf"):
        with pytest.raises(InputError, match="no mass spectra"):
            fire.read_spectra(tmp_path / name)


@pytest.mark.parametrize(("minutes", "column"), [(None, "tis_whole_run"), ((2.2, 25), "tis_2.2_to_25_min")])
def test_real_gasoline_gives_its_published_spectra(data_dir, minutes, column):
    expected = pd.read_csv(data_dir / "gcms" / "gasoline-tis.csv")
    [spectrum] = fire.read_spectra(data_dir / "gcms" / "gasoline.cdf", minutes=minutes)
    np.testing.assert_allclose(spectrum.at(expected["mz"].to_numpy()), expected[column], atol=6e-7)
    assert bool(spectrum.warnings) == (minutes is None)


def test_other_real_runs(data_dir):
    [alkanes] = fire.read_spectra(data_dir / "gcms" / "alkanes.mzML")
    assert set(alkanes.mz[np.argsort(-alkanes.intensities)[:3]]) == {43, 57, 71}
    with pytest.raises(InputError, match="no mass spectra"):
        fire.read_spectra(data_dir / "gcms" / "chromatogram-only.cdf")


@pytest.mark.parametrize(
    "text",
    [
        "sample,mz,intensity\nNA,41,2\nNA,43,8\n007,43,1\n007,42,3.5\n007,41,0\n",
        "m/z;NA;b;note\n41;2;0;x\n42;0;3,5;y\n43;8;1;y\n",
        "vial,mz,counts\nNA,41,2\nNA,43,8\nb,43,1\nb,42,3.5\n",
        "m/z,41,42,43\nNA,2,0,8\nb,0,3.5,1\n",
        "id,4.1E+01,4.2E+01,4.3E+01\nNA,2,0,8\nb,0,3.5,1\n",
        "Sample,43,41,42\nNA,8,2,0\n007,1,0,3.5\n",
        '"","name","X41","X42","X43"\n"1","NA",2,0,8\n"2","007",0,3.5,1\n',
        "Exported spectra\n\nvial\tm/z 41\tm/z 42\tm/z 43\r\nNA\t2\t0\t8\r\n007\t0\t3.5\t1\r\n",
    ],
)
def test_tables_in_long_and_wide_form_agree(tmp_path, text):
    (tmp_path / "spectra.csv").write_text(text, encoding="utf-8-sig")
    first, second = fire.read_spectra(tmp_path / "spectra.csv")
    assert (first.name, second.name) in [("NA", "007"), ("NA", "b")]
    assert (peaks(first), peaks(second)) == ({41: 2, 43: 8}, {42: 3.5, 43: 1})


@pytest.mark.parametrize("text", ["41,42,43\n2,0,8\n", "41\t2\n42\t0\n43\t8\n", ",41,42,43\n0,2,0,8\n"])
def test_a_table_needs_no_names(tmp_path, text):
    (tmp_path / "spectra.csv").write_text(text)
    assert list(map(peaks, fire.read_spectra(tmp_path / "spectra.csv"))) == [{41: 2, 43: 8}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mz,intensity\n41,2\n43,-1\n", "line 3, column 'intensity': an intensity cannot be negative"),
        ("mz,intensity\n41,2\n43,\n", "line 3, column 'intensity': the cell is empty"),
        ("mz,intensity\n41,2\n43,1\n41,5\n", "line 4, column 'mz': m/z 41 is listed twice"),
        ("mz,intensity\n41,0\n43,0\n", "no intensity"),
        ("sample,41,43\na,1,2\n", "it lacks 42"),
        ("minutes,signal\n1.5,2\n1.6,1\n", "holds no spectra"),
    ],
)
def test_bad_tables_of_spectra_are_explained(tmp_path, text, message):
    (tmp_path / "spectra.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        fire.read_spectra(tmp_path / "spectra.csv")[0].at(np.arange(41, 44))


def test_a_library_survives_a_spreadsheet(library, tmp_path):
    frame = library.to_frame()
    frame.iloc[:, 3:] *= 999
    frame = frame.iloc[:, ::-1].rename(columns=str.title).assign(Notes="seen")
    before = frame.copy()
    frame.to_csv(tmp_path / "library.csv", sep=";", decimal=",", index=False)
    for read in map(fire.read_library, (frame, tmp_path / "library.csv")):
        np.testing.assert_allclose(read.spectra, library.spectra)
        assert read.class_codes.tolist() == library.class_codes.tolist()
        assert (read.product_counts, read.warnings) == ((120, 80), ())
    pd.testing.assert_frame_equal(frame, before)


def test_a_library_without_products_is_warned_of(library):
    assert "no column 'product'" in fire.read_library(library.to_frame().drop(columns="product")).warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("record,class,41,43\na,GAS,1,2\nb,wood,2,1\n", "line 3, column 'class': 'wood' is not a class"),
        ("record,class,41,43\na,GAS,1,2\nb,SUB,0,0\n", "record 'b' has no intensity"),
        ("record,kind,41,43\na,GAS,1,2\n", "no column 'class'"),
        ("record,class,K,Ca\na,GAS,1,2\n", "one column for each m/z"),
    ],
)
def test_bad_libraries_are_explained(tmp_path, text, message):
    (tmp_path / "library.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        fire.read_library(tmp_path / "library.csv")
