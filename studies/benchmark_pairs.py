"""Time `bayeslr validate` beside lir's two-level model, and measure its memory on large jobs.

    python studies/benchmark_pairs.py --data FOLDER --lir PYTHON

FOLDER holds the NFI glass (training.csv, triplo.csv, duplo.csv). PYTHON is an interpreter that has lir 1.8.
Every figure is of a whole warm command. bayeslr's include metrics, intervals and calibration; lir's do not.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

PARTS = ("training", "triplo", "duplo")
MODELS = ("normal", "robust", "normal-plugin", "kernel-plugin")

LIR_JOB = """
import json, sys
import numpy as np, pandas as pd
from lir.data.models import LLRData
from lir.lrsystems.two_level import TwoLevelModelNormalKDE
from lir.metrics import cllr, cllr_min

background, controls, recovered = map(pd.read_csv, sys.argv[1:])
model = TwoLevelModelNormalKDE()
model.fit_on_unpaired_instances(background.iloc[:, 3:].to_numpy(), background["Item"].to_numpy())
x, y = (np.array([rows.iloc[:, 3:] for _, rows in part.groupby("Item")]) for part in (controls, recovered))
values = model.transform(np.tile(y, (len(x), 1, 1)), x.repeat(len(y), axis=0))
scores = LLRData(features=values, hypothesis=np.eye(len(x), dtype=int).ravel())
print(json.dumps({"cllr": cllr(scores), "cllr_min": cllr_min(scores)}))
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    cores: float
    megabytes: float
    output: dict


def run(*words: object) -> Run:
    start = time.perf_counter()
    with tempfile.TemporaryFile() as errors:
        child = subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, stderr=errors)
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(errors.read().decode())
    seconds = time.perf_counter() - start
    return Run(
        seconds, (usage.ru_utime + usage.ru_stime) / seconds, usage.ru_maxrss / 1024, json.loads(output)
    )


def validate(files: list[Path], model: str, *options: object) -> Run:
    settings = ("--source", "Item", "--model", model, "--seed", 1, "--json")
    return run(sys.executable, "-m", "bayeslr", "validate", *files, *settings, *options)


def simulated_files(training: Path, sources: int, folder: Path) -> list[Path]:
    """Write controls and recovered items from a normal population with the background's covariances."""
    table = pd.read_csv(training).drop(columns=["id", "Piece"]).set_index("Item")
    means = table.groupby("Item").mean()
    rng = np.random.default_rng(sources)
    centres = rng.multivariate_normal(means.mean(), means.cov(), sources)
    paths = [folder / f"{name}-{sources}.csv" for name in ("controls", "recovered")]
    for path, replicates in zip(paths, (3, 2), strict=True):
        noise = rng.multivariate_normal(np.zeros(10), (table - means).cov() * 3 / 2, sources * replicates)
        labels = pd.Index(np.arange(sources).repeat(replicates), name="Item")
        pd.DataFrame(centres.repeat(replicates, axis=0) + noise, labels, table.columns).to_csv(path)
    return [training, *paths]


def beside_lir(files: list[Path], warm_up: list[Path], options: argparse.Namespace) -> None:
    print("| 102,400 NFI pairs | Problem | Seconds | Times faster than lir | Cllr | Cllr_min |")
    print("|---|---|---|---|---|---|")
    peer = run(options.lir, "-c", LIR_JOB, *files) if options.lir else None

    def row(name: str, problem: str, runs: list[Run]) -> None:
        seconds, output = statistics.median(each.seconds for each in runs), runs[0].output
        ratio = f"{peer.seconds / seconds:.1f}" if peer else ""
        cells = (name, problem, f"{seconds:.2f}", ratio, f"{output['cllr']:.4f}", f"{output['cllr_min']:.4f}")
        print("|", " | ".join(cells), "|", flush=True)

    if peer:
        row("lir, kernel plug-in", "common", [peer])
    for model in options.models:
        for problem in ("common", "specific"):
            validate(warm_up, model, "--problem", problem)
            runs = [validate(files, model, "--problem", problem)]
            while len(runs) < 5 and sum(each.seconds for each in runs) < 6:
                runs.append(validate(files, model, "--problem", problem))
            row(f"bayeslr, {model}", problem, runs)


def large_jobs(training: Path, models: list[str], folder: Path) -> None:
    print("\n| Model | Simulated pairs | Also writes | Seconds | Cores in use | Peak MB |")
    print("|---|---|---|---|---|---|")
    outputs = {"": (), "CSV, report": ("--pairs", folder / "pairs.csv", "--report", folder / "report.html")}
    for model, sources in (("normal", 1000), ("normal-plugin", 3163), ("kernel-plugin", 3163)):
        if model in models:
            files = simulated_files(training, sources, folder)
            for name, words in outputs.items():
                done = validate(files, model, *words)
                figures = f"{done.seconds:.1f} | {done.cores:.1f} | {done.megabytes:.0f}"
                print(f"| {model} | {sources**2:,} | {name} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the NFI glass")
    parser.add_argument("--lir", help="a Python interpreter that has lir")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options = parser.parse_args()
    files = [options.data / f"{part}.csv" for part in PARTS]
    with tempfile.TemporaryDirectory() as folder:
        beside_lir(files, simulated_files(files[0], 6, Path(folder)), options)
        large_jobs(files[0], options.models, Path(folder))


if __name__ == "__main__":
    main()
