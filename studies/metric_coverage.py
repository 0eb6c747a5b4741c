"""How often the metrics' 95% intervals hold the truth, on all pairs of simulated sources.

python studies/metric_coverage.py [--repeats N]
"""

import argparse

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.models.plugin import NormalPlugin
from bayeslr.validation import evaluate

METRICS = ("cllr", "cllr_min", "calibration_loss", "auc", "eer", "misleading_same", "misleading_different")


def measured(means: np.ndarray, replicates: int, rng: np.random.Generator) -> Measurements:
    rows = means.repeat(replicates, axis=0)
    return Measurements.from_rows(
        rows + rng.normal(size=rows.shape), np.arange(len(means)).repeat(replicates)
    )


def all_pairs(model: NormalPlugin, sources: int, spread: float, rng: np.random.Generator) -> np.ndarray:
    means = spread * rng.normal(size=(sources, 3))
    return model.pairs(measured(means, 3, rng), measured(means, 2, rng)).log10_lr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=300)
    repeats = parser.parse_args().repeats
    print("| True Cllr | Sources |", " | ".join(METRICS), "|")
    print("|---" * (len(METRICS) + 2) + "|")
    rng = np.random.default_rng(0)
    for spread in (1.5, 6):
        model = NormalPlugin(measured(spread * rng.normal(size=(14, 3)), 3, rng), "common")
        many = np.array([all_pairs(model, 20, spread, rng) for _ in range(5000)])
        truth = evaluate(many, np.broadcast_to(np.eye(20, dtype=bool), many.shape), replicates=0)
        for sources in (30, 300):
            first, second = np.indices((sources, sources))
            held = np.zeros(len(METRICS))
            for _ in range(repeats):
                values = all_pairs(model, sources, spread, rng)
                intervals = evaluate(
                    values, first == second, control=first, recovered=second, rng=rng
                ).intervals
                ends = np.array([intervals.get(name, (-np.inf, np.inf)) for name in METRICS])
                true = [getattr(truth, name) for name in METRICS]
                held += (ends[:, 0] <= true) & (true <= ends[:, 1])
            shares = " | ".join(f"{share:.0%}" for share in held / repeats)
            print(f"| {truth.cllr:.2f} | {sources} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
