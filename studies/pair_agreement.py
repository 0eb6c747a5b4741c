"""How far `validate`'s Bayes factors are from `compare`'s, from the nearest pair to the farthest.

    python studies/pair_agreement.py --nfi FOLDER --csafe csafe_all_panes.csv

A gap is shown as a share of the tolerance, max(0.05, 2%) of the log10 Bayes factor.
"""

import argparse
from pathlib import Path

import numpy as np

import bayeslr
from bayeslr.data.measurements import Measurements
from bayeslr.data.reading import read_measurements
from bayeslr.models.protocol import pair_tolerance
from bayeslr.types import Problem
from bayeslr.validation.trials import halves

PROBLEMS: tuple[Problem, ...] = ("common", "specific")


def check(
    name: str, background: Measurements, controls: Measurements, recovered: Measurements, size: int
) -> None:
    for problem in PROBLEMS:
        pairs = bayeslr.validate(
            background, controls, recovered, problem=problem, replicates=0, rng=1
        ).to_frame()
        by_value = pairs.sort_values("log10_lr").index
        evenly = by_value[np.linspace(0, len(pairs) - 1, size // 2).astype(int)]
        chosen = pairs.loc[evenly.union(pairs["log10_lr"].abs().nsmallest(size // 2).index)]
        exact = np.array(
            [
                bayeslr.compare(
                    background,
                    controls.take_sources([controls.labels.index(row.control)]),
                    recovered.take_sources([recovered.labels.index(row.recovered)]),
                    problem=problem,
                    rng=2,
                ).log10_bf
                for row in chosen.itertuples()
            ]
        )
        gaps = np.abs(chosen["log10_lr"] - exact) / pair_tolerance(exact)
        span = f"{exact.min():.0f} to {exact.max():.0f}"
        print(
            f"| {name} | {problem} | {len(gaps)} | {span} | {gaps.median():.0%} | {gaps.max():.0%} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nfi", type=Path, required=True)
    parser.add_argument("--csafe", type=Path, required=True)
    parser.add_argument(
        "--pairs", type=int, default=24, help="half spread over the range, half nearest to BF = 1"
    )
    options = parser.parse_args()
    print("| Background | Problem | Pairs | log10 BF | Median gap | Largest gap |\n|---|---|---|---|---|---|")
    training, triplo, duplo = (
        read_measurements(options.nfi / f"{part}.csv", source="Item")
        for part in ("training", "triplo", "duplo")
    )
    check("NFI, 659 sources x 10 elements", training, triplo, duplo, options.pairs)
    some = np.arange(8)
    few = training.take_sources(np.arange(14)), triplo.take_sources(some), duplo.take_sources(some)
    check("NFI, 14 sources x 10 elements", *few, options.pairs)
    panes = read_measurements(
        options.csafe, source="pane", fragment="fragment", log10=True, features="Ti49,Sr88,Zr90"
    )
    items = panes.take_sources(np.arange(14, len(panes.labels)))
    check("CSAFE, 14 panes x 3 elements", panes.take_sources(np.arange(14)), *halves(items), options.pairs)


if __name__ == "__main__":
    main()
