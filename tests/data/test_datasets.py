import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
import rdata

from bayeslr import InputError, datasets
from bayeslr.data.reading import read_case, read_measurements
from bayeslr.datasets.fetching import Collection

TABLETS = b"batchnumber,measurement,Diameter,Weight\n1,1,5.5,100\n1,2,5.25,101\n"
TABLETS_AT = (
    "NetherlandsForensicInstitute/lr-benchmark/5fbc53a629fa5bece80c1274e92d3e9729b5628e/resources/drugs_xtc"
)


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Serve tmp_path/origin in place of the real origin, with an empty cache."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "origin")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("BAYESLR_DATA_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("BAYESLR_DATA_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Make invented files the ones that a data set expects, and put them in a folder."""
    monkeypatch.delenv("BAYESLR_DATA", raising=False)

    def put(folder, files):
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        monkeypatch.setattr(Collection, "checksums", checksums)
        (tmp_path / folder).mkdir(parents=True)
        for name, content in files.items():
            (tmp_path / folder / name).write_bytes(content)
        return tmp_path / folder

    return put


def test_download_is_kept_for_next_time(publish):
    folder = publish(f"origin/{TABLETS_AT}", {"xtc_data.csv": TABLETS})
    tablets = datasets.nfi_tablets()
    assert tablets["Weight"].tolist() == [100, 101]
    assert (tablets.attrs["source"], tablets.attrs["features"]) == ("batchnumber", ["Diameter", "Weight"])
    assert "Netherlands Forensic Institute" in tablets.attrs["credit"]
    (folder / "xtc_data.csv").unlink()
    assert datasets.nfi_tablets().equals(tablets)


def test_altered_download_is_refused_and_not_kept(publish, tmp_path):
    folder = publish(f"origin/{TABLETS_AT}", {"xtc_data.csv": TABLETS})
    (folder / "xtc_data.csv").write_bytes(TABLETS.replace(b"101", b"102"))
    with pytest.raises(InputError, match="SHA256"):
        datasets.nfi_tablets()
    assert not list((tmp_path / "cache").rglob("*.csv"))


def test_with_no_network_the_message_says_how_to_get_the_files(server, monkeypatch):
    monkeypatch.delenv("BAYESLR_DATA", raising=False)
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"FOLDER/nfi-glass/duplo\.csv, and set the variable BAYESLR_DATA"):
        datasets.nfi_glass("duplo")


def test_users_folder_comes_first_and_is_checked(publish, monkeypatch):
    folder = publish("mine/nfi-glass", {"triplo.csv": b"id,Item,Piece,K39\n1,1,1,0.5\n"})
    monkeypatch.setenv("BAYESLR_DATA", str(folder.parent))
    assert datasets.nfi_glass("triplo")["K39"].tolist() == [0.5]
    (folder / "triplo.csv").write_text("id,Item,Piece,K39\n")
    with pytest.raises(InputError, match=r"triplo\.csv: its checksum"):
        datasets.nfi_glass("triplo")


def test_panes_are_joined(publish):
    files = {f"{pane}.csv": f"pane,Li7\n{pane},1.5\n".encode() for pane in "AB"}
    publish(
        "origin/CSAFE-ISU/AOAS-2018-glass-manuscript/3f62cd908963cf2ef8d6bbf417ede0193b2f3a89/glassdata",
        files,
    )
    assert datasets.csafe_glass()["pane"].to_dict() == {0: "A", 1: "B"}


def test_r_data_file_becomes_a_frame(publish, tmp_path):
    glass = pd.DataFrame({"item": pd.Categorical(["a"]), "fragment": pd.Categorical(["f"]), "logNaO": [0.5]})
    rdata.write_rda(tmp_path / "made.rda", {"glass": glass})
    files = {"glass.rda": (tmp_path / "made.rda").read_bytes()}
    publish("origin/cran/comparison/79dc1dbc773596f6aa39fddaad8e8dac9b32e317/data", files)
    assert datasets.zadora_glass().to_dict("index") == {0: {"item": "a", "fragment": "f", "logNaO": 0.5}}


def test_unknown_part_is_refused():
    with pytest.raises(InputError, match="'training', 'triplo' or 'duplo'"):
        datasets.nfi_glass("test")


@pytest.mark.parametrize(
    ("load", "file", "shape", "sources", "has_level"),
    [
        (datasets.nfi_glass, "nfi-glass/training.csv", (1977, 10), 659, False),
        (partial(datasets.nfi_glass, "triplo"), "nfi-glass/triplo.csv", (960, 10), 320, False),
        (partial(datasets.nfi_glass, "duplo"), "nfi-glass/duplo.csv", (640, 10), 320, False),
        (datasets.csafe_glass, "csafe-glass/csafe_all_panes.csv", (7887, 18), 48, True),
        (datasets.zadora_glass, "zadora-glass/glass.csv", (2400, 7), 200, True),
        (datasets.nfi_tablets, "nfi-tablets/xtc_data.csv", (494, 4), 160, False),
    ],
)
def test_real_file_reads_with_its_source_alone(data_dir, load, file, shape, sources, has_level):
    frame = load()
    for given in (frame, data_dir / file):
        data = read_measurements(given, source=frame.attrs["source"])
        assert (data.values.shape, len(data.labels)) == (shape, sources)
        assert data.values.tolist() == frame[frame.attrs["features"]].to_numpy().tolist()
        assert any("--fragment fragment" in warning for warning in data.warnings) == has_level


def test_real_items_are_named_in_their_own_files(data_dir):
    glass = data_dir / "nfi-glass"
    case = read_case(glass / "training.csv", f"{glass}/triplo.csv@17", f"{glass}/duplo.csv@17", source="Item")
    assert [len(data.values) for data in (case.background, case.control, case.recovered)] == [1977, 3, 2]
    assert ["'id', 'Piece'" in warning for warning in case.warnings] == [True]


def test_synthetic_glass_comes_from_its_stated_population():
    data = read_measurements(
        datasets.synthetic_glass(sources=20_000, replicates=3).background, source="source"
    )
    within = data.summary.within_scatter / data.summary.within_df
    np.testing.assert_allclose(data.summary.mean, datasets.GLASS.mean, atol=0.01)
    for estimate, truth in (
        (within, datasets.GLASS.within),
        (np.cov(data.means.T) - within / 3, datasets.GLASS.between),
    ):
        scale = np.sqrt(np.outer(np.diag(truth), np.diag(truth)))
        np.testing.assert_allclose(estimate / scale, truth / scale, atol=0.04)


def test_only_the_recovered_item_depends_on_the_proposition():
    same, different = datasets.synthetic_glass(), datasets.synthetic_glass(same_source=False)
    assert same.background.equals(different.background)
    assert same.control.equals(different.control)
    gaps = [np.linalg.norm(case.control.mean() - case.recovered.mean()) for case in (same, different)]
    assert gaps[0] < 0.1 < gaps[1]
    assert not same.control.equals(datasets.synthetic_glass(rng=1).control)
