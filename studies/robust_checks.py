"""Checks that the robust model's Bayes factor is the one its definition implies, with an honest error.

Usage: python studies/robust_checks.py [calibration] [independent] [errors] [longer] [pairs]
"""

import sys
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
from robust_accuracy import SPLITS
from scipy.stats import chisquare

from bayeslr.data.measurements import Measurements
from bayeslr.models.prior import Prior
from bayeslr.models.protocol import pair_tolerance
from bayeslr.models.robust import generating, model
from bayeslr.models.robust.chains import CASE_SOURCES, Chains, common_log_lr
from bayeslr.models.robust.density import Items
from bayeslr.models.robust.hierarchy import State
from bayeslr.models.robust.model import RobustModel
from bayeslr.models.robust.readings import densities, read_items
from bayeslr.models.robust.settings import Settings
from bayeslr.types import LN10, Array, Proposition

PRIOR = Prior(
    features=("x1", "x2"),
    mean=np.zeros(2),
    mean_cov=np.eye(2),
    between_df=8,
    between_scale=5 * np.array([[4, 1], [1, 2]]),
    within_df=10,
    within_scale=7 * np.array([[0.5, -0.1], [-0.1, 0.3]]),
)
Rows = Iterator[tuple[object, ...]]


def small_background(sources: int) -> Measurements:
    rng = np.random.default_rng(3)
    rows = 1.7 * rng.standard_normal((sources, 1, 2)) + 0.6 * rng.standard_normal((sources, 2, 2))
    return Measurements.from_rows(rows.reshape(-1, 2), np.arange(2 * sources) // 2)


def bayes_factor(fitted: RobustModel, control: Measurements, recovered: Measurements, seed: int) -> Array:
    """Give log10 BF and its error, at the default effort."""
    likelihood = fitted.likelihood(control, recovered)
    estimate = likelihood.log_moment(1, likelihood.effort.precision * LN10, np.random.default_rng([seed, 1]))
    return np.array([estimate.value, estimate.error]) / LN10


def _quantities(state: State, items: Items) -> dict[str, Array]:
    population = state.population
    values = densities(population.packed(), items, CASE_SOURCES, 12.0)
    return {
        "log LR": common_log_lr(values),
        "density of the control": values[:, 0],
        "mean": (population.shares * population.means[..., 0]).sum(axis=1),
        "size of W": (population.shares * population.log_determinants).sum(axis=1),
        "B over W": (population.shares * np.log(population.ratios).sum(axis=2)).sum(axis=1),
        "likeness of W": state.likeness[:, 0],
        "likeness of B": state.likeness[:, 1],
        "unevenness": population.unevenness,
        "tail width": population.tail_width,
        "wild rate": population.wild_rate,
    }


def _ranks(settings: Settings, proposition: Proposition, rng: np.random.Generator) -> dict[str, int]:
    """Rank the truth among the last draws of 15 independent chains, with the default warm-up."""
    truth = generating.prior_draws(settings, 100, rng)

    def draw(*counts: int) -> list[Array]:
        return [
            generating.as_features(rows, settings)
            for rows in generating.source_rows(truth, settings, counts, rng)
        ]

    counts = [1, 2, 3, 4] * 3
    rows = np.vstack([draw(count)[0] for count in counts])
    chains = Chains(Measurements.from_rows(rows, np.repeat(range(12), counts)), settings, rng, 16)
    draws = chains.advance(model.WARM_UP_SWEEPS, rng).population.packed()
    pair = draw(3, 2) if proposition == "M1" else draw(3) + draw(2)
    items = read_items([Measurements.from_rows(item) for item in pair], settings, draws, 20.0)
    for _ in range(32):
        chains.visit(items, proposition, rng)
    true, drawn = _quantities(truth, items), _quantities(chains.state, items)
    return {
        name: int((drawn[name][:15] + 1e-12 * rng.normal(size=15) < true[name][0]).sum()) for name in true
    }


def calibration(replicates: int = 160) -> Rows:
    rng, settings = np.random.default_rng(1), Settings(small_background(12), PRIOR)
    propositions: list[Proposition] = ["M1", "M2"]
    ranks = [_ranks(settings, propositions[index % 2], rng) for index in range(replicates)]
    yield f"Quantity ({replicates} data sets)", "Ranks in eight bins", "p for uniformity"
    for name in ranks[0]:
        counts = np.bincount([rank[name] // 2 for rank in ranks], minlength=8)
        yield name, " ".join(map(str, counts)), chisquare(counts).pvalue


def independent(batches: int = 20) -> Rows:
    """Weigh draws from the prior by the likelihood, which needs no Markov chain and no bridge."""
    background, rng = small_background(4), np.random.default_rng(1)
    settings, control = (
        Settings(background, PRIOR),
        Measurements.from_rows([[0.4, 1.0], [1.0, 0.7], [0.8, 1.5]]),
    )
    cases: dict[str, list[list[float]]] = {
        "near": [[0.9, 1.2], [0.3, 0.8]],
        "apart": [[-2, 3], [-2.4, 3.3]],
        "far": [[9, -7], [9.5, -7.2]],
    }
    cases["one wild row"] = [[0.9, 1.2], [30, 0.8]]
    recovered = [Measurements.from_rows(rows) for rows in cases.values()]
    others = range(5, 5 + len(cases))
    sources = np.array([(item, -1) for item in range(others.stop)] + [(4, item) for item in others])
    items = read_items(
        [background, control, *recovered],
        settings,
        generating.prior_draws(settings, 200, rng).population.packed(),
        40.0,
    )
    sums = np.empty((batches, 2, len(cases)))
    for batch in sums:
        values = np.exp(
            densities(generating.prior_draws(settings, 15_000, rng).population.packed(), items, sources, 10.0)
        )
        weights = values[:, :4].prod(axis=1)
        batch[:] = weights @ values[:, others.stop :], (weights * values[:, 4]) @ values[:, others]
    exact = np.log10(np.divide(*sums.sum(axis=0)))
    errors = (
        np.subtract(*(sums / sums.mean(axis=0)).swapaxes(0, 1)).std(axis=0, ddof=1) / np.sqrt(batches) / LN10
    )
    yield "Recovered item", "Importance sampling", "Its error", "bayeslr", "Its error"
    fitted = RobustModel(background, PRIOR, "common", rng)
    for name, item, value, error in zip(cases, recovered, exact, errors, strict=True):
        yield name, value, error, *bayes_factor(fitted, control, item, 1)


def errors(seeds: int = 10) -> Rows:
    yield "Data", "Pair", "Mean log10 BF", f"SD over {seeds} seeds", "Stated error (RMS)"
    for name in ("Normal, 14 sources x 3 features", "Zadora glass"):
        background, controls, recovered = SPLITS[name]()
        pairs = [(controls.take_sources([0]), recovered.take_sources([index])) for index in (0, 1)]
        fits = (RobustModel(background, None, "common", np.random.default_rng(seed)) for seed in range(seeds))
        values = np.array(
            [[bayes_factor(fit, *pair, seed) for pair in pairs] for seed, fit in enumerate(fits)]
        )
        for kind, (value, error) in zip(("same", "different"), values.transpose(1, 2, 0), strict=True):
            yield name, kind, value.mean(), value.std(ddof=1), np.sqrt((error**2).mean())


def longer(factor: int = 8) -> Rows:
    """Show what the short warm-up leaves in the values, on 1,600 pairs."""
    yield (
        "Data",
        "Pairs",
        f"Mean change after {factor} times the warm-up",
        "RMS change",
        "Stated error of it (RMS)",
    )
    for name in ("NFI glass", "Zadora glass", "NFI tablets"):
        background, *items = SPLITS[name]()
        controls, recovered = (part.take_sources(range(40)) for part in items)
        short = RobustModel(background, None, "common", np.random.default_rng(1)).pairs(controls, recovered)
        with patch.object(model, "WARM_UP_SWEEPS", factor * model.WARM_UP_SWEEPS):
            long = RobustModel(background, None, "common", np.random.default_rng(2)).pairs(
                controls, recovered
            )
        changes, variances = long.log10_lr - short.log10_lr, long.log10_mcse**2 + short.log10_mcse**2
        for kind, which in (("same", np.eye(40, dtype=bool)), ("different", ~np.eye(40, dtype=bool))):
            change = changes[which]
            yield name, kind, change.mean(), np.sqrt((change**2).mean()), np.sqrt(variances[which].mean())


def pairs(count: int = 2) -> Rows:
    """Compare the all-pairs values with single comparisons on the same fit."""
    yield "Data", "Pairs", "Within max(0.05, 2%)", "Median difference", "Largest, in stated errors"
    for name in ("Normal, 200 sources x 5 features", "NFI tablets", "NFI glass", "Zadora glass"):
        background, *items = SPLITS[name]()
        controls, recovered = (part.take_sources(range(40)) for part in items)
        fitted = RobustModel(background, None, "common", np.random.default_rng(1))
        grid, at = fitted.pairs(controls, recovered), (np.tile(range(count), 2), np.arange(2 * count))
        chosen = [(controls.take_sources([i]), recovered.take_sources([j])) for i, j in zip(*at, strict=True)]
        value, error = np.transpose([bayes_factor(fitted, *pair, 1) for pair in chosen])
        gaps = np.abs(grid.log10_lr[at] - value)
        scores = gaps / np.hypot(error, grid.log10_mcse[at])
        yield name, len(gaps), (gaps <= pair_tolerance(value)).sum(), np.median(gaps), scores.max()


def main() -> None:
    checks = {check.__name__: check for check in (calibration, independent, errors, longer, pairs)}
    for name in sys.argv[1:] or checks:
        print()
        for index, row in enumerate(checks[name]()):  # type: ignore[operator]
            print(
                "|",
                " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row),
                "|",
                flush=True,
            )
            if index == 0:
                print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
