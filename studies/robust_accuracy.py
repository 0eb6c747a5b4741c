"""The robust model's Cllr beside the normal model's and the kernel plug-in's, with no calibration.

Usage: python studies/robust_accuracy.py [--seed N] [--models A,B] [PART OF A NAME ...]
"""

import argparse
import time
from collections.abc import Callable

import numpy as np

import bayeslr
from bayeslr import datasets
from bayeslr.data.measurements import Measurements
from bayeslr.data.reading import read_measurements

Split = tuple[Measurements, Measurements, Measurements]
MODELS = ("robust", "normal", "kernel-plugin")


def alternate(data: Measurements, each: int | None = None) -> Split:
    """Take alternate sources as background. Halve the others, or take `each` rows and the next `each`."""
    _, first_rows = np.unique(data.codes, return_index=True)
    in_background = np.argsort(np.argsort(first_rows)) % 2 == 0
    rest = data.take_sources(~in_background)
    places = np.empty(len(rest.codes), int)
    for code in range(len(rest.labels)):
        places[rest.codes == code] = np.arange(rest.counts[code])
    middles = each or (rest.counts[rest.codes] + 1) // 2
    recovered = (places >= middles) & (places < 2 * middles)
    return data.take_sources(in_background), rest.take_rows(places < middles), rest.take_rows(recovered)


def nfi_glass() -> Split:
    frames = [datasets.nfi_glass(part) for part in ("training", "triplo", "duplo")]
    background, controls, recovered = (
        read_measurements(frame, source="Item", features=list(frame.columns[3:])) for frame in frames
    )
    return background, controls, recovered


def zadora() -> Split:
    return alternate(read_measurements(datasets.zadora_glass(), source="item", fragment="fragment"))


def zadora_fragments() -> Split:
    """Compare two fragments, against a background whose rows are replicates of a single one."""
    frame = datasets.zadora_glass()
    first, second = (
        alternate(read_measurements(rows, source="item", features=list(frame.columns[2:])), 3)
        for _, rows in list(frame.groupby("fragment"))[:2]
    )
    return first[0], first[1], second[1]


def csafe(each: int | None) -> Split:
    frame = datasets.csafe_glass()
    features = list(frame.columns[4:])
    panes = read_measurements(frame, source="pane", fragment="fragment", features=features, log10=True)
    return alternate(panes, each)


def tablets() -> Split:
    frame = datasets.nfi_tablets()
    return alternate(read_measurements(frame, source="batchnumber", features=list(frame.columns[2:])))


def simulated(sources: int, size: int, replicate_df: float | None = None) -> Split:
    """Simulate normal sources, of which 200 are tested, with four normal or Student t replicates each."""
    rng, count = np.random.default_rng(0), sources + 200
    noise = rng.standard_normal((count, 4, size))
    if replicate_df:
        noise *= np.sqrt(replicate_df / rng.chisquare(replicate_df, (count, 4, 1)))
    rows = noise + np.geomspace(6, 1, size) * rng.standard_normal((count, 1, size))
    codes, first = np.repeat(np.arange(count), 4), np.tile([True, True, False, False], count)
    data, tested = Measurements.from_rows(rows.reshape(-1, size), codes), codes >= sources
    return data.take_rows(~tested), data.take_rows(tested & first), data.take_rows(tested & ~first)


SPLITS: dict[str, Callable[[], Split]] = {
    "NFI glass": nfi_glass,
    "Zadora glass": zadora,
    "Zadora replicates, one fragment against another": zadora_fragments,
    "CSAFE glass, 3 against 3": lambda: csafe(3),
    "CSAFE glass, half against half": lambda: csafe(None),
    "NFI tablets": tablets,
    "Normal, 200 sources x 5 features": lambda: simulated(200, 5),
    "Normal, 14 sources x 3 features": lambda: simulated(14, 3),
    "t(3) replicates, 200 sources x 5 features": lambda: simulated(200, 5, 3),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--models", type=lambda text: text.split(","), default=MODELS)
    arguments = parser.parse_args()
    print("| Data: raw / minimum Cllr | " + " | ".join(arguments.models) + " | first model's CPU s |")
    print("|---" * (len(arguments.models) + 2) + "|")
    for name, make in SPLITS.items():
        if not any(part in name for part in arguments.names):
            continue
        split, cells, seconds = make(), [], []
        for model in arguments.models:
            start = time.process_time()
            result = bayeslr.validate(*split, model=model, replicates=0, rng=arguments.seed).to_dict()
            cells.append(f"{result['cllr']:#.3g} / {result['cllr_min']:#.3g}")
            seconds.append(time.process_time() - start)
        print(f"| {name} | {' | '.join(cells)} | {seconds[0]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
