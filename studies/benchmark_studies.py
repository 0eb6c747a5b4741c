"""Time the simulation studies.

    python studies/benchmark_studies.py [replicate] [workers] [memory] [defaults]

replicate  CPU time of one replicate at 100 and at 100,000 sources, beside a warm `compare`
workers    the whole command, start-up and plots included, with one worker and with two
memory     peak memory of the client and of its largest worker, at two numbers of replicates
defaults   each default study with two workers

With no argument it does the first three. The last three need the machine to themselves.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, product

import psutil

import bayeslr
from bayeslr.datasets import synthetic_glass

STUDIES, PROBLEMS = ("consistency", "coverage", "agreement"), ("common", "specific")
Row = tuple[object, ...]


def cpu_ms(job: Callable[[], int]) -> float:
    """Give the least CPU time of a few runs, for each unit of work that the job says it did."""
    times = []
    for _ in range(4):
        start = time.process_time()
        units = job()
        times.append((time.process_time() - start) / units * 1000)
    return min(times)


def in_process(name: str, problem: str, size: int) -> int:
    only = {"grow": "sources"} if name == "agreement" else {"scenarios": "normal"}
    study = getattr(bayeslr.study, name)(problem=problem, sizes=size, replicates=15, workers=0, rng=1, **only)
    return study.data["failed"].size


def compare_ten_times(problem: str) -> int:
    case = synthetic_glass(sources=100)
    for seed in range(10):
        bayeslr.compare(*case, source="source", problem=problem, rng=seed)  # type: ignore[call-overload]
    return 10


def replicate() -> Iterator[Row]:
    yield "Study", "Problem", "100 sources, ms", "100,000 sources, ms", "Warm compare, ms"
    for problem in PROBLEMS:
        compare = cpu_ms(partial(compare_ten_times, problem))
        for name in STUDIES:
            times = [cpu_ms(partial(in_process, name, problem, size)) for size in (100, 100_000)]
            yield name, problem, *(f"{each:.1f}" for each in (*times, compare))


def command(*words: object) -> tuple[float, float, float]:
    """Run a study afresh. Give its seconds, and the peak megabytes of its client and of any one worker."""
    with tempfile.TemporaryDirectory() as folder:
        start, peaks = time.perf_counter(), dict[int, float]()
        line = [sys.executable, "-m", "bayeslr", "study", *map(str, words), "-o", folder, "--seed", "1"]
        process = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                for each in (process, *process.children(recursive=True)):
                    peaks[each.pid] = max(peaks.get(each.pid, 0), each.memory_info().rss / 1e6)
            time.sleep(0.25)
        if process.returncode:
            raise SystemExit(f"{' '.join(line)} failed.")
        return time.perf_counter() - start, peaks.pop(process.pid), max(peaks.values())


def workers() -> Iterator[Row]:
    yield "Default study", "One worker, s", "Two workers, s", "Speed-up"
    one, two = (command("consistency", "--workers", count)[0] for count in (1, 2))
    yield "consistency", f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}"


def memory() -> Iterator[Row]:
    yield "Replicates in all", "Client, MB", "Largest worker, MB"
    for count in (250, 5000):
        words = ("--sizes", 100, "--scenarios", "normal", "--replicates", count, "--workers", 2)
        yield f"{2 * count:,}", *map(round, command("consistency", *words)[1:])


def defaults() -> Iterator[Row]:
    yield "Default study", "Problem", "Two workers, s"
    for name, problem in product(STUDIES, PROBLEMS):
        yield name, problem, round(command(name, "--problem", problem, "--workers", 2)[0])


def main() -> None:
    tables = {table.__name__: table for table in (replicate, workers, memory, defaults)}
    for name in sys.argv[1:] or list(tables)[:3]:
        rows = tables[name]()
        header = next(rows)
        for row in chain([header, ("---",) * len(header)], rows):
            print("|", " | ".join(map(str, row)), "|", flush=True)
        print()


if __name__ == "__main__":
    main()
