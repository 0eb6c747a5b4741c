"""Time every command, and the functions behind them, on inputs of many shapes.

    python studies/sweep.py [WORD ...]

Only rows whose name holds a WORD are run. Commands run in this process once kernels and imports are warm,
and read their inputs from CSV. Times are CPU seconds, over all threads.
"""

import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from click.testing import CliRunner
from threadpoolctl import threadpool_limits

import bayeslr
from bayeslr import fire
from bayeslr.cli.main import main

LIBRARY = "synthetic-library.csv"
ITEMS = "background.csv control.csv recovered.csv --source source --seed 1"
PAIRS = "background.csv controls.csv items.csv --source source --seed 1"
COMMANDS = {
    "fit": "fit background.csv --source source",
    "compare": f"compare {ITEMS}",
    "specific": f"compare {ITEMS} --problem specific",
    "with report": f"compare {ITEMS} --report page.html",
    "prior": "prior others.csv --source source -o prior.json",
    "experts": f"experts {ITEMS} --prior default --prior prior.json",
    "sensitivity": f"sensitivity {ITEMS}",
    "rank 20": "rank controls.csv recovered.csv --background background.csv --source source --seed 1",
    "400 pairs": f"validate {PAIRS}",
    "400, kernel": f"validate {PAIRS} --model kernel-plugin",
    "robust": f"compare {ITEMS} --model robust",
}


@dataclass(frozen=True)
class Shape:
    features: int
    sources: int
    most_replicates: int | None = None
    between_sd: float = 10
    gap: float = 0
    robust: bool = True

    def write(self) -> list[pd.DataFrame]:
        rng = np.random.default_rng(7)
        mixing = rng.normal(size=(self.features, self.features))

        def centres(count: int) -> np.ndarray:
            return self.between_sd * rng.normal(size=(count, self.features))

        def table(name: str, means: np.ndarray, replicates: int | np.ndarray) -> pd.DataFrame:
            labels = np.repeat(np.arange(len(means)), replicates)
            rows = (means[labels] + rng.normal(size=(len(labels), self.features))) @ mixing
            frame = pd.DataFrame(rows).add_prefix("x").assign(source=labels)
            frame.to_csv(f"{name}.csv", index=False, float_format="%.8g")
            return frame

        counts = rng.integers(1, self.most_replicates + 1, self.sources) if self.most_replicates else 3
        tested = centres(20)
        table("others", centres(3 * self.features + 5), 3)
        table("controls", tested, 3)
        table("items", tested + self.gap, 2)
        parts = ("background", centres(self.sources), counts), ("control", tested[:1], 3)
        return [*(table(*part) for part in parts), table("recovered", tested[:1] + self.gap, 2)]


SHAPES = {
    "1 feature, 3 sources": Shape(1, 3),
    "3 x 14": Shape(3, 14),
    "3 x 14, far items": Shape(3, 14, gap=1000),
    "10 x 14": Shape(10, 14),
    "10 x 700": Shape(10, 700),
    "10 x 700, far items": Shape(10, 700, gap=1000),
    "10 x 700, weak signal": Shape(10, 700, between_sd=0.1),
    "10 x 700, 1 to 50 replicates": Shape(10, 700, 50, robust=False),
    "10 x 7,000": Shape(10, 7000),
    "10 x 100,000": Shape(10, 100_000, robust=False),
    "40 x 400": Shape(40, 400),
}


def seconds(job: Callable[[], object]) -> str:
    start = time.process_time()
    job()
    return f"{time.process_time() - start:.2f}"


def command(words: str) -> None:
    outcome = CliRunner().invoke(main, shlex.split(words), catch_exceptions=False)
    if outcome.exit_code:
        raise RuntimeError(f"bayeslr {words}: {outcome.output}")


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def glass_row(shape: Shape) -> list[str]:
    background, control, recovered = shape.write()
    cells = [seconds(partial(bayeslr.compare, background, control, recovered, source="source", rng=1))]
    for name, words in COMMANDS.items():
        cells.append(seconds(partial(command, words)) if shape.robust or name != "robust" else "not run")
    return cells


def other_jobs(scale: int) -> dict[str, Callable[[], object]]:
    rng = np.random.default_rng(7)
    same = rng.random(100_000 * scale) < 0.01
    scores = pd.DataFrame({"log10_lr": rng.normal(4 * same - 2), "same": same.astype(int)})
    scores.to_csv("scores.csv", index=False)
    mixtures = f"--mixtures {10_000 * scale} --repeats 1 --seed 1"
    commands = {
        "evaluate, 100,000 scores, report": "evaluate scores.csv --report p.html --save-calibrator c.json",
        "calibrate, 10 values": "calibrate c.json " + "1.5 " * 10 * scale,
        "fire train, 10,000 mixtures": f"fire train {LIBRARY} -o model.nc --bootstrap 40 {mixtures}",
        "fire score, the library as samples": "fire score model.nc " + f"{LIBRARY} " * scale,
        "fire validate, 10,000 mixtures, report": f"fire validate {LIBRARY} {mixtures} --report p.html",
    }
    prior = bayeslr.prior_from_beliefs(["a", "b", "c"], mean=[0, 0, 0], between_sd=1, within_sd=0.1)
    draws = bayeslr.prior_predictive(prior, draws=10_000 * scale, replicates=3, rng=1)
    rows = rng.normal(size=(2, 3, 3))
    return {name: partial(command, words) for name, words in commands.items()} | {
        "prior_predictive, 10,000 draws": partial(bayeslr.prior_predictive, prior, draws=10_000 * scale),
        "log10_lr, 10,000 draws": partial(bayeslr.log10_lr, draws[["mu", "B", "W"]], *rows),
        "fire.mix, 10,000 mixtures": partial(
            fire.mix, LIBRARY, settings=fire.Settings(mixtures=10_000 * scale), rng=1
        ),
    }


def wanted(name: str) -> bool:
    return any(word in name for word in sys.argv[1:] or [""])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder), threadpool_limits(1):
        glass_row(Shape(2, 30, gap=50))
        print_row("Features x sources", "`compare()`", *COMMANDS)
        print_row(*["---"] * (len(COMMANDS) + 2))
        for name in filter(wanted, SHAPES):
            print_row(name, *glass_row(SHAPES[name]))
        if wanted("other"):
            print("\n| Other jobs | That size | Ten times it |\n| --- | --- | --- |")
            command("fire demo --save .")
            times = [{name: seconds(job) for name, job in other_jobs(scale).items()} for scale in (1, 10)]
            for name in times[0]:
                print_row(name, *(column[name] for column in times))
