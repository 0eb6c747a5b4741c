"""What the fire debris figures depend on: the method, the mixing choices, the mixtures and the library.

python studies/fire_library.py [LIBRARY.csv] [--only methods|choices|intervals|coverage]
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from bayeslr import fire
from bayeslr.fire.mixing import deal_products

Rows = Iterator[tuple[str, ...]]


def methods(library: fire.Library) -> Rows:
    yield "Method", "Held-out AUC", "Held-out Cllr", "AUC, the paper's folds", "Cllr, the paper's folds"
    runs = (("qda", 10, 10), ("lda", 10, 10), ("kernel", 1, 10), (HistGradientBoostingClassifier(), 1, 5))
    for method, repeats, folds in runs:
        settings = fire.Settings(folds=folds)
        result = fire.validate(
            library, distributions="A", methods=method, settings=settings, repeats=repeats, rng=1
        )
        figures = (f"{each.metrics()[name]:.3f}" for each in result.performances for name in ("auc", "cllr"))
        yield result.performances[0].method, *figures


def choices(library: fire.Library) -> Rows:
    yield "Setting", "Held-out AUC, QDA", "LDA"
    changes: list[dict[str, Any]] = [
        {},
        {"substrate_concentration": 2},
        {"liquid_fraction": (0.05, 1)},
        {"substrate_concentration": 2, "liquid_fraction": (0.05, 1)},
        {"noise": 0},
    ]
    for change in changes:
        settings = fire.Settings(**change)
        result = fire.validate(library, distributions="A", schemes="held-out", settings=settings, rng=1)
        name = ", ".join(f"`{key}={value}`" for key, value in change.items()) or "The defaults"
        yield name, *(f"{each.auc:.3f}" for each in result.performances)


def products_dealt(library: fire.Library, hands: int, rng: np.random.Generator) -> list[fire.Library]:
    dealt = deal_products(library, hands, rng)
    return [library.take(dealt == hand) for hand in range(hands)]


def intervals(library: fire.Library) -> Rows:
    """Score the same debris by models of other seeds, of more mixtures, and of parts of the library."""
    rng = np.random.default_rng(1)
    debris = fire.mix(library, settings=fire.Settings(mixtures=400), rng=rng)
    samples = pd.DataFrame(debris.spectra, columns=library.mz)
    cases = {
        "The whole library, 10,000 mixtures, 4 seeds": [(library, 10_000)] * 4,
        "The whole library, 100,000 mixtures": [(library, 100_000)],
        "Its 4 quarters, 10,000 mixtures": [(part, 10_000) for part in products_dealt(library, 4, rng)],
    }
    yield "Models", "Mean width of the interval", "Bounds", "SD of the reported value between the models"
    for name, recipes in cases.items():
        models = [
            fire.train(part, settings=fire.Settings(mixtures=count), bootstrap=100, rng=rng)
            for part, count in recipes
        ]
        results = [model.score(samples).samples for model in models]
        width = np.diff([[sample.interval_log10 for sample in result] for result in results]).mean()
        bounds = np.mean([model.calibrator.log10_bounds for model in models], axis=0)
        values = np.array([[sample.log10_lr for sample in result] for result in results])
        spread = f"{np.sqrt(values.var(axis=0, ddof=1).mean()):.2f}" if len(models) > 1 else ""
        yield name, f"{width:.2f}", "{:.2f} to {:.2f}".format(*bounds), spread


def coverage(library: fire.Library) -> Rows:
    """Set the intervals beside the spread over many generated libraries. The given library plays no part."""
    debris = fire.mix(fire.synthetic_library(rng=100), settings=fire.Settings(mixtures=400), rng=1)
    samples = pd.DataFrame(debris.spectra, columns=fire.synthetic_library().mz)
    models = (
        fire.train(fire.synthetic_library(seed), repeats=3, bootstrap=60, rng=seed) for seed in range(20)
    )
    results = [model.score(samples).samples for model in models]
    values, replicates, ends = (
        np.array([[getattr(sample, name) for sample in result] for result in results])
        for name in ("log10_lr_unbounded", "log10_lr_replicates", "interval_log10")
    )
    held = (ends[..., 0] <= values.mean(axis=0)) & (values.mean(axis=0) <= ends[..., 1])
    spreads = values.var(axis=0, ddof=1).mean(), replicates.var(axis=2, ddof=1).mean()
    yield "SD between 20 libraries", "Bootstrap SD", "Intervals that hold the libraries' mean value"
    yield *(f"{np.sqrt(spread):.2f}" for spread in spreads), f"{held.mean():.1%}"


def main() -> None:
    parts = {part.__name__: part for part in (methods, choices, intervals, coverage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", nargs="?", help="by default, the synthetic library")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    library = fire.read_library(options.library) if options.library else fire.synthetic_library()
    for name in [options.only] if options.only else parts:
        for position, row in enumerate(parts[name](library)):
            print(f"| {' | '.join(row)} |" + f"\n{'|---' * len(row)}|" * (position == 0), flush=True)
        print()


if __name__ == "__main__":
    main()
