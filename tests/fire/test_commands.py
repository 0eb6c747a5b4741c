import inspect
import json
import subprocess
import sys
from dataclasses import asdict

import pytest

from bayeslr import fire
from bayeslr.cli.fire import command

QUICK = ("--mixtures", 800, "--folds", 3, "--repeats", 1, "--seed", 1, "--mz", 40, 110)


@pytest.fixture(scope="module")
def files(tmp_path_factory, library, samples, model):
    folder = tmp_path_factory.mktemp("fire")
    library.to_frame().to_csv(folder / "library.csv", index=False)
    samples.assign(sample=["<b>$x^$</b>", "b", "c", "d"]).to_csv(folder / "samples.csv", index=False)
    model.save(folder / "model.nc")
    return folder


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_train_then_score(run, files, tmp_path):
    (tmp_path / "own.csv").write_text("Class,Share,Since\nGAS,30,2019\nPD,20,2019\nSUB,50,2020\n")
    options = "--bootstrap", 40, "--distribution", tmp_path / "own.csv", "--report", tmp_path / "model.html"
    trained = strict(
        run("fire", "train", files / "library.csv", "-o", tmp_path / "m", *QUICK, *options, "--json").stdout
    )
    assert trained["distribution"]["shares"] == {"GAS": 0.3, "PD": 0.2, "SUB": 0.5}
    assert trained["mz_range"] == [40, 110]
    assert "Bounds on log10 LR" in (tmp_path / "model.html").read_text()

    scored = strict(run("fire", "score", tmp_path / "m", files / "samples.csv", "--json").stdout)
    first, *_, last = scored["samples"]
    assert {"name", "log10_lr", "log10_bf", "interval_log10"} <= first.keys()
    assert first["log10_lr"] > 0 > last["log10_lr"]
    assert first["interval_log10"][0] < first["interval_log10"][1]


def test_the_score_report_keeps_names_as_text(run, files, tmp_path):
    result = run("fire", "score", files / "model.nc", files / "samples.csv", "--report", tmp_path / "r.html")
    assert "<b>$x^$</b>" in result.stdout
    page = (tmp_path / "r.html").read_text()
    assert "&lt;b&gt;$x^$&lt;/b&gt;" in page
    assert "<b>$" not in page


def test_validate(run, files, tmp_path):
    options = "--distribution", "a", "--distribution", "F", "--method", "lda", "--report", tmp_path / "r.html"
    result = strict(run("fire", "validate", files / "library.csv", *QUICK, *options, "--json").stdout)
    assert [each["scheme"] for each in result["results"]] == ["held-out", "paper"]
    assert result["auc"] == result["results"][0]["auc_matrix"][0][0] > 0.7
    assert result["similarities"][0][1] == pytest.approx(0.681, abs=1e-3)
    assert (tmp_path / "r.html").read_text().count("<img") == 3


def test_demo_needs_no_files_and_says_that_it_is_synthetic(run, tmp_path):
    result = run("fire", "demo", "--save", tmp_path)
    assert "synthetic" in result.stdout
    assert "70% gasoline" in result.stdout
    assert fire.read_library(tmp_path / "synthetic-library.csv").product_counts == (120, 80)


def test_bad_input_exits_with_2(run, files):
    library, model = files / "library.csv", files / "model.nc"
    for words, message in [
        (("score", library, files / "samples.csv"), "not a fire model file"),
        (("train", library, "-o", library), "would be overwritten"),
        (("train", files / "samples.csv", "-o", model), "no column 'class'"),
        (("validate", library, "--noise", 10), "noise must be"),
    ]:
        result = run("fire", *words)
        assert result.exit_code == 2
        assert message in result.stderr


def test_the_commands_defaults_are_the_librarys():
    defaults = asdict(fire.Settings()) | {"noise_sd": None}
    for name in ("train", "validate"):
        signature = inspect.signature(getattr(fire, name)).parameters
        expected = defaults | {key: value.default for key, value in signature.items()}
        for option in command.commands[name].params:
            if isinstance(option.default, int | float | str | tuple) and option.name in expected:
                assert option.default == expected[option.name]


def test_scoring_does_not_import_numba_or_scikit_learn(files):
    script = (
        "import sys; from bayeslr import fire; fire.FireModel.load(sys.argv[1]).score(sys.argv[2]); "
        "assert not {'numba', 'sklearn', 'matplotlib'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, files / "model.nc", files / "samples.csv"], check=True)
