import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from bayeslr import report
from bayeslr.validation import Calibrator, Scores, evaluate

METRICS = ("cllr", "cllr_min", "auc", "eer")
PLUG_IN = ("--source", "pane", "--model", "kernel-plugin", "--seed", 1)


def test_validate_writes_pairs_and_a_calibrator_that_other_commands_read(run, files, tmp_path):
    pairs, calibrator = tmp_path / "pairs.csv", tmp_path / "calibrator.json"
    done = run("validate", *files, *PLUG_IN, "--json", "--pairs", pairs, "--save-calibrator", calibrator)
    content = json.loads(done.stdout)
    assert "144/144" in done.stderr
    assert pd.read_csv(pairs).columns.tolist() == ["control", "recovered", "log10_lr"]

    again = json.loads(run("evaluate", pairs, "--json", "--seed", 1).stdout)
    for name in (*METRICS, "cllr_calibrated"):
        assert again[name] == pytest.approx(content[name])

    applied = json.loads(run("calibrate", calibrator, -250, 0.5, "--json").stdout)
    assert applied["log10_lr"] == Calibrator.load(calibrator)([-250, 0.5]).tolist()
    assert "kernel-plugin" in applied["calibrator"]["fitted_to"]
    assert "bounded, from" in run("calibrate", calibrator, -250).stdout


def test_labels_stay_text_in_the_pairs_file(run, tables, files, tmp_path):
    odd = {"s0": "=1+1", "s1": '5% "a,b"', "s2": "007", "s3": "7", "s4": "NA"}
    for table, path in zip(tables[1:], files[1:], strict=True):
        table.replace({"pane": odd}).to_csv(path, index=False)
    run("validate", *files, *PLUG_IN, "--pairs", tmp_path / "pairs.csv")
    pairs = pd.read_csv(tmp_path / "pairs.csv", dtype=str, keep_default_na=False)
    expected = ["'=1+1", '5% "a,b"', "007", "7", "NA"]
    assert pairs["recovered"][:5].tolist() == pairs["control"][:60:12].tolist() == expected


def test_the_report_of_bayes_factors_has_every_plot(run, files, tmp_path):
    done = run("validate", *files, "--source", "pane", "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "Cllr of the normal plug-in" in done.stdout
    assert page.count("<img") == 8
    assert "SHA-256" in page


def test_rank_prints_writes_and_reports(run, files, tmp_path):
    background, controls, recovered = files
    words = ("rank", controls, f"{recovered}@s5", "--background", background, *PLUG_IN)
    ranking = json.loads(run(*words, "--json", "-o", tmp_path / "r.csv").stdout)["ranking"]
    assert [row["source"] for row in ranking] == pd.read_csv(tmp_path / "r.csv")["source"].tolist()
    assert "s5" in run(*words, "--top", 2, "--report", tmp_path / "r.html").stdout
    assert "<img" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "log10_lr,same\n-1.5,0\n0.5,0\n-inf,0\n0.25,1\nInf,1\n",
        "Scores\r\n\r\n Same ;LOG10_LR\r\nFALSE;-1,5\r\nFALSE;0,5\r\nFALSE;-Inf\r\nTRUE;0,25\r\nTRUE;Inf\r\n",
    ],
)
def test_evaluate_reads_scores_as_users_save_them(run, text, tmp_path):
    (tmp_path / "s.csv").write_text(text, newline="")
    content = json.loads(run("evaluate", tmp_path / "s.csv", "--json").stdout)
    assert content["auc"] == pytest.approx(5 / 6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("log10_lr,same\n1,1\n2,1\n", "Both classes"),
        ("log10_lr,same\n1,1\n2,0\n3,maybe\n", "line 4, column 'same': 'maybe'"),
        ("log10_lr,same\n1,1\n,0\n", "line 3"),
        ("lr,same\n1,1\n2,0\n", "no column 'log10_lr'"),
        ("log10_lr,label\n1,1\n2,0\n", "no column 'same'"),
    ],
)
def test_evaluate_names_what_is_wrong(run, text, message, tmp_path):
    (tmp_path / "s.csv").write_text(text)
    done = run("evaluate", tmp_path / "s.csv")
    assert done.exit_code == 2
    assert message in done.stderr


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "values", [[-np.inf, 1, np.inf, -np.inf], [0, 0, 0, 0], [-3e4, 5, -9, 40], [-np.inf, np.inf] * 2]
)
def test_plots_take_infinite_equal_and_separated_scores(values):
    result = evaluate(values, [0, 1, 0, 1])
    for name in ("tippett", "histograms", "ece", "pav", "roc", "det", "bounds"):
        ax = getattr(report, f"plot_{name}")(result, Figure().add_subplot())
        assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()
        assert ax.has_data()


def test_the_roc_marks_its_cut_offs_and_the_tippett_plot_its_shares():
    scores = Scores.of([-2, -1, -0.5, 0.5, -0.3, 0.4, 1, 2], [0, 0, 0, 0, 1, 1, 1, 1])
    roc = report.plot_roc(scores, Figure().add_subplot(), cutoffs=[0, 1])
    assert {label.get_text(): tuple(label.xy) for label in roc.texts} == {"0": (0.25, 0.75), "1": (0, 0.5)}
    same = report.plot_tippett(scores, Figure().add_subplot()).lines[0]
    assert same.get_xydata()[1:-1].tolist() == [[-0.3, 75], [0.4, 50], [1, 25], [2, 0]]
