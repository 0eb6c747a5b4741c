"""Resuming, refusing and counting failures, all in one process."""

import json
import shutil
from pathlib import Path

import pytest

from bayeslr import InputError, study
from bayeslr.datasets import synthetic_glass
from bayeslr.report import plot_study
from bayeslr.simulation.consistency import ConsistencyPlan
from bayeslr.simulation.folder import Folder
from bayeslr.simulation.samplers import Summaries

SMALL = {"sizes": [10, 100], "scenarios": "normal", "replicates": 3, "workers": 0}
STORED = Path(__file__).parents[1] / "formats" / "study-1"


@pytest.fixture(autouse=True)
def _no_plots(monkeypatch):
    monkeypatch.setattr("bayeslr.report.studies.write_folder", lambda *_: None)


def interrupted(folder, after, **options):
    def progress(done, total):
        if done >= after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study.consistency(folder, **SMALL, **options, progress=progress)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_study_with_no_seed_resumes_and_redoes_only_what_is_missing_or_damaged(tmp_path):
    interrupted(tmp_path, 7)
    part = tmp_path / "parts" / "2.npz"
    content = bytearray(part.read_bytes())
    content[content.index(b"values.npy") + 170] ^= 1
    part.write_bytes(content)
    (tmp_path / "parts" / "3.npz").write_bytes(b"")
    seen = []
    resumed = study.consistency(tmp_path, **SMALL, progress=lambda done, total: seen.append(done))
    assert seen == list(range(5, 13))
    assert resumed.data.identical(study.consistency(**SMALL, rng=resumed.settings["seed"]).data)
    assert not (tmp_path / "parts").exists()


def test_a_finished_study_is_loaded_and_not_done_again(tmp_path, monkeypatch):
    first = study.consistency(tmp_path, **SMALL)
    monkeypatch.delattr(ConsistencyPlan, "replicate")
    assert study.consistency(tmp_path, **SMALL).data.identical(first.data)


def test_seeds_and_replicates_differ():
    first, second = (study.consistency(**SMALL, rng=seed).data["log10_bf"].values for seed in (1, 2))
    assert len({*first.ravel(), *second.ravel()}) == 24


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rng": 2}, "seed is 1 there and 2 here"),
        ({"replicates": 4}, "replicates is 3 there and 4 here"),
        ({"problem": "specific"}, 'problem is "common" there'),
        ({"population": {"mean": [0], "between_sd": [1], "within_sd": [1]}}, "population differs"),
    ],
)
def test_other_settings_are_refused_and_nothing_is_touched(tmp_path, change, message):
    interrupted(tmp_path, 1, rng=1)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"another study's settings: {message}"):
        study.consistency(tmp_path, **SMALL | change)
    with pytest.raises(InputError, match='study is "consistency" there and "coverage" here'):
        study.coverage(tmp_path, **SMALL)
    assert contents(tmp_path) == before


def test_changed_data_are_other_settings(tmp_path):
    background = synthetic_glass().background
    interrupted(tmp_path, 1, background=background, source="source")
    background.iloc[0, 1] += 1e-6
    with pytest.raises(InputError, match="background differs"):
        study.consistency(tmp_path, **SMALL, background=background, source="source")


def test_other_files_of_the_same_names_are_never_overwritten(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(InputError, match="it holds summary"):
        study.consistency(tmp_path, **SMALL)
    (tmp_path / "settings.json").write_text('{"theme": "dark"}')
    with pytest.raises(InputError, match="not a study settings file"):
        study.consistency(tmp_path, **SMALL)
    with pytest.raises(InputError, match="this is a file"):
        study.consistency(tmp_path / "summary.csv", **SMALL)
    assert (tmp_path / "summary.csv").read_text() == "mine"


def test_a_second_run_at_the_same_time_is_refused(tmp_path):
    interrupted(tmp_path, 1)
    folder = Folder(tmp_path)
    with folder.claimed(folder.settings()), pytest.raises(InputError, match="another run is using"):
        study.consistency(tmp_path, **SMALL)


@pytest.mark.parametrize("name", ["consistency", "coverage", "agreement"])
def test_failures_are_counted_and_reported(name, tmp_path, monkeypatch):
    """Every replicate fails in the cells of 100 sources, or of 100 more."""
    bind = Summaries.likelihood

    def failing(self, data, prior, rng):
        if data[0].n_sources in (100, 114):
            raise FloatingPointError("on purpose")
        return bind(self, data, prior, rng)

    monkeypatch.setattr(Summaries, "likelihood", failing)
    extra = {"grow": "sources"} if name == "agreement" else {"scenarios": "normal"}
    getattr(study, name)(tmp_path, sizes=[10, 100], replicates=2, workers=0, rng=1, **extra)
    result = study.load(tmp_path)
    assert result.summary["failed"].tolist() in ([0, 2, 0, 2], [0, 2, 0])
    assert result.to_dict()["failed"] == result.failures[0]["count"] == result.summary["failed"].sum()
    assert "FloatingPointError: on purpose" in result.warnings[0]
    assert result.warnings[0].startswith(f"{result.failed} of {result.data['failed'].size} replicates failed")
    assert "none" in repr(result)
    assert len(plot_study(result)) == 2


def test_the_stored_format_still_loads():
    result = study.load(STORED)
    assert result.settings == Folder(STORED).settings()
    assert result.summary["sources"].tolist() == [10, 100, 10, 100]
    assert result.data["log10_bf"].notnull().all()
    with pytest.raises(InputError, match="a study of consistency, not of coverage"):
        study.CoverageStudy.load(STORED)


def test_newer_and_damaged_files_are_refused(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "study")
    results, settings = folder / "results.nc", folder / "settings.json"
    whole = results.read_bytes()
    for damaged in (whole[: len(whole) // 2], whole.replace(b'"replicates": 2', b'"replicates": 9')):
        results.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            study.load(folder)
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"format_version": 2}))
    with pytest.raises(InputError, match="Upgrade bayeslr"):
        study.consistency(folder, **SMALL)
