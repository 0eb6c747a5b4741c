"""Time the whole Table 4 protocol beside the same steps in plain scikit-learn.

    python studies/benchmark_fire.py [LIBRARY.csv] [--repeats N]

Ten times: six distributions of 10,000 new mixtures, 10 folds with PCA, QDA, LDA and PAV inside each, and
every model tested on every distribution.
Each contender runs in a new process; times include its imports.
"""

import argparse
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np

from bayeslr import fire
from bayeslr.types import Array

MIXTURES, FOLDS = 10_000, 10


def mix_plainly(library: fire.Library, shares: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    pools = [library.spectra[library.class_codes == code] for code in range(len(fire.CLASSES))]
    spectra, has_liquid = [], []
    for pool, share in zip(pools, shares / shares.sum(), strict=True):
        for _ in range(round(share * MIXTURES)):
            count = rng.integers(1, 6)
            spectrum = rng.dirichlet(np.ones(count)) @ rng.choice(pools[-1], count, replace=False)
            if pool is not pools[-1]:
                fraction = rng.uniform(0.01, 1)
                spectrum = fraction * pool[rng.integers(len(pool))] + (1 - fraction) * spectrum
            spectrum *= rng.normal(1, 0.1 / 3, len(spectrum)).clip(0.9, 1.1)
            spectra.append(spectrum / spectrum.max())
            has_liquid.append(pool is not pools[-1])
    return np.array(spectra), np.array(has_liquid)


def with_scikit_learn(library: fire.Library, repeats: int, remix: bool) -> Array:
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
    from sklearn.isotonic import IsotonicRegression
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold

    rng = np.random.default_rng(1)
    aucs = np.zeros((2, len(fire.DISTRIBUTIONS), len(fire.DISTRIBUTIONS)))
    for repeat in range(repeats):
        if remix or not repeat:
            data = [mix_plainly(library, each.shares, rng) for each in fire.DISTRIBUTIONS.values()]
        splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=repeat)
        for splits in zip(*(splitter.split(*each) for each in data), strict=True):
            tests = [(x[rows], y[rows]) for (x, y), (_, rows) in zip(data, splits, strict=True)]
            for model, ((spectra, truth), (training, _)) in enumerate(zip(data, splits, strict=True)):
                pca = PCA(0.9)
                scores = pca.fit_transform(spectra[training])
                projected = [(pca.transform(x), y) for x, y in tests]
                for index, method in enumerate(
                    [QuadraticDiscriminantAnalysis(), LinearDiscriminantAnalysis()]
                ):
                    raw = method.fit(scores, truth[training]).decision_function
                    pav = IsotonicRegression(out_of_bounds="clip").fit(raw(scores), truth[training])
                    aucs[index, model] += [roc_auc_score(y, pav.predict(raw(x))) for x, y in projected]
    return aucs / (FOLDS * repeats)


def with_bayeslr(library: fire.Library, repeats: int, scheme: str, workers: int | None) -> Array:
    result = fire.validate(library, schemes=scheme, repeats=repeats, rng=1, workers=workers)
    return np.array([performance.aucs.mean(axis=0) for performance in result.performances])


def training(library: fire.Library, repeats: int) -> None:
    fire.train(library, repeats=repeats, rng=1)


def measured(job: Callable, library: fire.Library, repeats: int) -> tuple[float, float, float, Any]:
    wall, cpu = time.perf_counter(), time.process_time()
    aucs = job(library, repeats)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return time.perf_counter() - wall, time.process_time() - cpu, megabytes, aucs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", nargs="?", help="by default, the synthetic library")
    parser.add_argument("--repeats", type=int, default=10)
    options = parser.parse_args()
    library = fire.read_library(options.library) if options.library else fire.synthetic_library()
    fire.validate(library, distributions="A", repeats=1)  # Compile the kernels.

    jobs: dict[str, Callable] = {
        "Table 4, scikit-learn and a Python loop": partial(with_scikit_learn, remix=True),
        "Table 4, the same but mixing only once": partial(with_scikit_learn, remix=False),
        "Table 4, bayeslr on one thread": partial(with_bayeslr, scheme="paper", workers=1),
        "Table 4, bayeslr on all cores": partial(with_bayeslr, scheme="paper", workers=None),
        "Products held out, with nested calibration": partial(with_bayeslr, scheme="held-out", workers=None),
        "Training, with a bootstrap of 200": training,
    }
    print("| Job | Wall s | CPU s | Peak MB | Times faster | Largest AUC difference |\n" + "|---" * 6 + "|")
    plain = None
    for name, job in jobs.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            result = wall, cpu, megabytes, aucs = pool.submit(
                measured, job, library, options.repeats
            ).result()
        plain = plain or result
        beside = (
            f"{plain[0] / wall:.1f} | {np.abs(aucs - plain[3]).max():.3f}" if "Table 4" in name else " | "
        )
        print(f"| {name} | {wall:.1f} | {cpu:.1f} | {megabytes:.0f} | {beside} |", flush=True)


if __name__ == "__main__":
    main()
