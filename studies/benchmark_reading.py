"""Time reading a background, checks and sufficient statistics included, beside pandas' parsing alone.

python studies/benchmark_reading.py
"""

import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bayeslr.data.reading import read_measurements

SIZES = [(14, 5, 3), (659, 3, 10), (5_000, 3, 40), (100_000, 3, 10)]


def milliseconds(job: Callable[[], object]) -> str:
    return f"{1000 * min(timeit.repeat(job, timer=time.process_time, number=1, repeat=5)):,.1f}"


def background(sources: int, replicates: int, features: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    block = rng.normal(size=(sources, 1, features)) + rng.normal(0, 0.1, (sources, replicates, features))
    frame = pd.DataFrame(block.reshape(-1, features)).add_prefix("x")
    return frame.assign(source=np.repeat([f"s{number}" for number in range(sources)], replicates))


def main() -> None:
    print(
        "| Sources x replicates x features | From CSV (ms) | From a DataFrame (ms) | `pandas.read_csv` (ms) |"
    )
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "background.csv"
        for size in SIZES:
            frame = background(*size)
            frame.to_csv(path, index=False)
            read = partial(read_measurements, source="source")
            times = map(milliseconds, (partial(read, path), partial(read, frame), partial(pd.read_csv, path)))
            print("|", " x ".join(f"{count:,}" for count in size), "|", " | ".join(times), "|")


if __name__ == "__main__":
    main()
