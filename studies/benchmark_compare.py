"""Time fit and compare beside JAGS and PyMC, on one core: python studies/benchmark_compare.py [PART ...]

It needs `jags`, the `bench` extra, and BAYESLR_REFERENCE. Times are CPU seconds.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import arviz
import nutpie
import xarray as xr
from peers import ReferenceCase, child_seconds, pymc_model, reference_folder, run_jags
from threadpoolctl import threadpool_limits

import bayeslr

CASES = {"small": "panes-AA-AA-expert1", "large": "windows-1-1"}
FAMILIES = {"small": "panes-*", "large": "windows-*"}
JAGS_DRAWS = {"small": 40_000, "large": 1_000}
PYMC_DRAWS = {"small": 10_000, "large": 3_000}
BAYESLR_DRAWS = 2**15
WANTED_ESS = 10_000
# ESS per second, then a whole compare, each as a multiple of the best peer's speed.
TARGETS = {"small": (30, 5), "large": (150, 50)}
TABLES = ("background.csv", "control.csv", "recovered.csv")

MEMORY_JOB = """
import numpy as np, bayeslr
rng = np.random.default_rng(1)
background = rng.normal(size=(100_000, 1, 10)) + 0.1 * rng.normal(size=(100_000, 3, 10))
items = 0.1 * rng.normal(size=(2, 3, 10))
bayeslr.compare(background, *items, rng=1)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return job(), time.process_time() - start


def smallest_ess(posterior: Any) -> float:
    ess = arviz.ess(xr.Dataset({name: posterior[name] for name in ("mu", "B", "W")}))
    return min(float(values.min()) for values in ess.values())


def nutpie_rate(case: ReferenceCase, draws: int, reduce: bool) -> float:
    """Give the better of nutpie's two mass matrices. Tuning counts, and compiling does not."""
    compiled = nutpie.compile_pymc_model(pymc_model(case, reduce=reduce))
    sample = partial(nutpie.sample, compiled, draws=draws, tune=400, chains=1, seed=1, progress_bar=False)
    runs = [timed(partial(sample, adaptation=kind)) for kind in ("diag", "low_rank")]
    return max(smallest_ess(trace.posterior) / seconds for trace, seconds in runs)


def peer_rates(size: str) -> dict[str, float]:
    case = ReferenceCase.read(reference_folder() / CASES[size])
    posterior, seconds = run_jags(case, JAGS_DRAWS[size])
    rates = {"JAGS": smallest_ess(posterior) / seconds}
    rates["PyMC, nutpie, source means integrated out"] = nutpie_rate(case, PYMC_DRAWS[size], reduce=False)
    rates["PyMC, nutpie, given bayeslr's reduction too"] = nutpie_rate(case, PYMC_DRAWS[size], reduce=True)
    return rates


def fit_rate(folder: Path) -> float:
    job = partial(bayeslr.fit, folder / TABLES[0], source="source", prior=folder / "prior.json", rng=1)
    job()
    seconds = median(timed(partial(job, draws=BAYESLR_DRAWS))[1] for _ in range(5))
    return smallest_ess(job(draws=BAYESLR_DRAWS).posterior) / seconds


def compare_seconds(folder: Path, repeats: int, **settings: Any) -> float:
    background, control, recovered = (folder / name for name in TABLES)
    job = partial(
        bayeslr.compare, background, control, recovered, source="source", prior=folder / "prior.json"
    )
    return median(timed(partial(job, rng=seed, **settings))[1] for seed in range(repeats))


def compare_times(size: str) -> dict[str, float]:
    main, family = reference_folder() / CASES[size], sorted(reference_folder().glob(FAMILIES[size]))
    times = {}
    for problem in ("common", "specific"):
        compare_seconds(main, 1, problem=problem)
        times[problem] = compare_seconds(main, 5, problem=problem)
        each = [compare_seconds(folder, 3, problem=problem) for folder in family]
        times[f"{problem}, median of {FAMILIES[size]}"] = median(each)
        times[f"{problem}, worst of {FAMILIES[size]}"] = max(each)
    compare_seconds(reference_folder() / CASES["small"], 1, model="robust")
    for problem in ("common", "specific"):
        robust = partial(compare_seconds, repeats=3, problem=problem, model="robust")
        times[f"{problem}, robust"] = robust(main)
        if size == "large":  # The main case is at its ceiling, and the others take more chains.
            times[f"{problem}, robust, worst of {FAMILIES[size]}"] = max(map(robust, family))
    return times


def beside_peers(size: str) -> None:
    peers, ours = peer_rates(size), fit_rate(reference_folder() / CASES[size])
    rows = [(name, f"{rate:,.0f}", f"{ours / rate:,.0f}x") for name, rate in peers.items()]
    header = (
        f"{size.title()} case",
        "smallest ESS per second",
        f"bayeslr's lead (target {TARGETS[size][0]}x)",
    )
    print_table(header, [*rows, ("bayeslr.fit", f"{ours:,.0f}", "")])
    needed = WANTED_ESS / max(peers.values())
    rows = [
        (name, f"{seconds:.3f}", f"{needed / seconds:.1f}x") for name, seconds in compare_times(size).items()
    ]
    header = (f"Warm compare, {size}", "seconds", f"lead (target {TARGETS[size][1]}x; robust, large: 1x)")
    print_table(header, [(f"best peer, to {WANTED_ESS:,} ESS", f"{needed:.3f}", ""), *rows])


def commands() -> None:
    folder = reference_folder() / CASES["small"]
    command = [
        sys.executable,
        "-m",
        "bayeslr",
        "compare",
        *TABLES,
        "--source",
        "source",
        "--prior",
        "prior.json",
    ]
    imports = [sys.executable, "-c", "import arviz, numba"]
    child_seconds(command, folder)
    runs = [(child_seconds(command, folder), child_seconds(imports, folder)) for _ in range(5)]
    warm, floor = map(median, zip(*runs, strict=True))
    with tempfile.TemporaryDirectory() as cache:
        cold = child_seconds(command, folder, os.environ | {"NUMBA_CACHE_DIR": cache})
    peak = int(subprocess.check_output([sys.executable, "-c", MEMORY_JOB])) * 1024 / 1e6
    rows = [
        ("import arviz, numba", f"{floor:.2f} s", ""),
        ("warm bayeslr compare", f"{warm:.2f} s ({warm / floor:.2f}x)", "1.5x"),
        ("compiling, on the first run", f"{cold - warm:.1f} s", "30 s"),
        ("peak memory, 100,000 sources x 3 x 10", f"{peak:.0f} MB", "500 MB"),
    ]
    print_table(("Whole processes", "measured", "target"), rows)


if __name__ == "__main__":
    parts: dict[str, Callable[[], None]] = {
        "small": partial(beside_peers, "small"),
        "large": partial(beside_peers, "large"),
        "commands": commands,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with threadpool_limits(1):
        for part in parser.parse_args().parts or parts:
            parts[part]()
