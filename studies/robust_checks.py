"""Checks that the robust model's Bayes factor is the one its definition implies, with an honest error.

Usage: python studies/robust_checks.py [calibration] [independent] [errors] [pooled] [misleading] [longer]
[settled] [pairs] [skipped] [exact_ratios]
"""

import sys
from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import numpy as np
from robust_accuracy import SPLITS
from scipy.special import logsumexp
from scipy.stats import chisquare, norm

from bayeslr.data.measurements import Measurements
from bayeslr.models.prior import Prior
from bayeslr.models.protocol import pair_tolerance
from bayeslr.models.robust import ensemble, generating
from bayeslr.models.robust import likelihood as one_pair
from bayeslr.models.robust import pairs as many_pairs
from bayeslr.models.robust.case import CASE_SOURCES, DEPTH, Case, common_log_lr
from bayeslr.models.robust.ensemble import Ensemble, on_all_cores
from bayeslr.models.robust.model import RobustModel
from bayeslr.models.robust.population import Population
from bayeslr.models.robust.readings import densities, pair_densities, read_items
from bayeslr.models.robust.settings import Settings, robust_default_prior, without_blunders
from bayeslr.models.robust.state import CENTRE, LIKENESS, State
from bayeslr.models.robust.summaries import Items
from bayeslr.numerics.ratios import ratio_of_means
from bayeslr.types import LN10, Array, Proposition
from bayeslr.validation.metrics import evaluate

PRIOR = Prior(
    features=("x1", "x2"),
    mean=np.zeros(2),
    mean_cov=np.eye(2),
    between_df=8,
    between_scale=5 * np.array([[4, 1], [1, 2]]),
    within_df=10,
    within_scale=7 * np.array([[0.5, -0.1], [-0.1, 0.3]]),
)
REAL = ("NFI tablets", "NFI glass", "Zadora glass")
Rows = Iterator[tuple[object, ...]]


def small_background(sources: int) -> Measurements:
    rng = np.random.default_rng(3)
    rows = 1.7 * rng.standard_normal((sources, 1, 2)) + 0.6 * rng.standard_normal((sources, 2, 2))
    return Measurements.from_rows(rows.reshape(-1, 2), np.arange(2 * sources) // 2)


def bayes_factor(
    fitted: RobustModel, control: Measurements, recovered: Measurements, seed: int, precision: float = 0
) -> Array:
    """Give log10 BF and its error, at the default effort unless a `precision` is given."""
    likelihood = fitted.likelihood(control, recovered)
    estimate = likelihood.log_moment(
        1, (precision or likelihood.effort.precision) * LN10, np.random.default_rng([seed, 1])
    )
    return np.array([estimate.value, estimate.error]) / LN10


def _quantities(population: Population, likeness: Array, items: Items) -> dict[str, Array]:
    values = densities(population.packed(), items, CASE_SOURCES, 8.0)
    return {
        "log LR": common_log_lr(values),
        "density of the control": values[:, 0],
        "mean": (population.shares * population.means[..., 0]).sum(axis=1),
        "size of W": (population.shares * population.log_determinants).sum(axis=1),
        "B over W": (population.shares * np.log(population.ratios).sum(axis=2)).sum(axis=1),
        "likeness of W": likeness[:, 0],
        "likeness of B": likeness[:, 1],
        "unevenness": population.unevenness,
        "tail width": population.tail_width,
        "wild rate": population.wild_rate,
        "fault rate": population.fault_rate,
        "sparing": population.sparing,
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
    chains = Ensemble(Measurements.from_rows(rows, np.repeat(range(12), counts)), settings, rng)
    pair = draw(3, 2) if proposition == "M1" else draw(3) + draw(2)
    warmed = [chains.chain(number) for number in range(15)]
    draws = State.stacked([chain.state for chain in warmed]).packed
    items = read_items([Measurements.from_rows(item) for item in pair], settings, draws, 14.0)
    for chain in warmed:
        chain.visit(Case.of(items, settings), proposition, 32, rng)
    last = State.stacked([chain.state for chain in warmed])
    true = _quantities(truth.population, truth.likeness, items)
    drawn = _quantities(last.population(settings.classes), last.shared[:, LIKENESS:CENTRE], items)
    return {name: int((drawn[name] + 1e-12 * rng.normal(size=15) < true[name][0]).sum()) for name in true}


def calibration(replicates: int = 400) -> Rows:
    rng, settings = np.random.default_rng(1), Settings(small_background(12), PRIOR)
    propositions: list[Proposition] = ["M1", "M2"]
    ranks = on_all_cores(
        lambda index, own: _ranks(settings, propositions[index % 2], own), range(replicates), rng
    )
    yield f"Quantity ({replicates} data sets)", "Ranks in eight bins", "p for uniformity"
    for name in ranks[0]:
        counts = np.bincount([rank[name] // 2 for rank in ranks], minlength=8)
        yield name, " ".join(map(str, counts)), chisquare(counts).pvalue


def independent(batches: int = 1024) -> Rows:
    """Weigh draws from the prior by the likelihood, which needs no Markov chain and no bridge.

    Few draws suit the background. The others are thinned at random, and those kept weigh that much more.
    The chance of a twin is the fitted model's. The tests check that against a sum over partitions.
    """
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
    cases["one wild row"] = [[0.9, 1.2], [30, -20]]
    cases["one feature off"] = [[30, 1.2], [30.5, 0.8]]
    recovered = [Measurements.from_rows(rows) for rows in cases.values()]
    others = range(5, 5 + len(cases))
    sources = np.array([(item, -1) for item in range(others.stop)] + [(4, item) for item in others])
    items = read_items(
        [background, control, *recovered],
        settings,
        generating.prior_draws(settings, 200, rng).population.packed(),
        14.0,
    )
    fitted = RobustModel(background, PRIOR, "common", rng)
    likelihoods = [fitted.likelihood(control, item) for item in recovered]
    chances = np.array([each.posterior("M1", 2**14, rng)["twin_chance"].mean() for each in likelihoods])

    def weighed(_: int, stream: np.random.Generator) -> Array:
        draws = generating.prior_draws(settings, 10_000, stream).population.packed()
        weights = np.exp(densities(draws, items, sources[:4], 5.0).sum(axis=1))
        least = np.quantile(weights, 0.98)
        kept = np.flatnonzero(least * stream.random(len(weights)) < weights)
        draws = draws.take(kept)
        values = np.exp(densities(draws, items, sources[4:], 5.0))
        as_twins = np.exp(densities(draws.of_twins(), items, sources[4:], 5.0))[:, -len(cases) :]
        apart = (1 - chances) * values[:, :1] * values[:, 1 : -len(cases)] + chances * as_twins
        return np.maximum(weights[kept], least) @ [values[:, -len(cases) :], apart]

    sums = np.array(on_all_cores(weighed, range(batches), rng))
    exact = np.log10(np.divide(*sums.sum(axis=0)))
    errors = (
        np.subtract(*(sums / sums.mean(axis=0)).swapaxes(0, 1)).std(axis=0, ddof=1) / np.sqrt(batches) / LN10
    )
    yield "Recovered item", "Importance sampling", "Its error", "bayeslr", "Its error"
    for name, item, value, error in zip(cases, recovered, exact, errors, strict=True):
        yield name, value, error, *bayes_factor(fitted, control, item, 1, 0.1 if "feature" in name else 0.02)


def _some_pairs(name: str) -> tuple[Measurements, dict[str, tuple[Measurements, Measurements]]]:
    """Give a background, and its first two same-source pairs and first different-source pair."""
    background, controls, recovered = SPLITS[name]()
    places = {"same, first": (0, 0), "same, second": (1, 1), "different": (0, 1)}
    return background, {
        kind: (controls.take_sources([i]), recovered.take_sources([j])) for kind, (i, j) in places.items()
    }


def errors(seeds: int = 12) -> Rows:
    yield "Data", "Pair", "Mean log10 BF", f"SD over {seeds} seeds", "Stated error (RMS)"
    for name in REAL:
        background, pairs = _some_pairs(name)
        fits = (RobustModel(background, None, "common", np.random.default_rng(seed)) for seed in range(seeds))
        values = np.array(
            [[bayes_factor(fit, *pair, seed) for pair in pairs.values()] for seed, fit in enumerate(fits)]
        )
        for kind, (value, error) in zip(pairs, values.transpose(1, 2, 0), strict=True):
            yield name, kind, value.mean(), value.std(ddof=1), np.sqrt((error**2).mean())


def _default_ensemble(background: Measurements, rng: np.random.Generator) -> Ensemble:
    regular = without_blunders(background)
    return Ensemble(background, Settings(regular, robust_default_prior(regular)), rng)


def _log_sums(fitted: Ensemble, items: Items, each: int, number: int, rng: np.random.Generator) -> Array:
    """Add up the densities of successive pairs of items, under M1 and under M2, over one chain's draws."""
    pairs, twins = np.arange(len(items.row_starts) - 1).reshape(-1, 2), fitted.twins
    draws = fitted.chain(number).advance(2 * each, rng, each).packed
    last = draws.take(slice(-1, None))
    chances = twins.chances(twins.neighbours(items.split_rows()), last, twins.log_rates(last))
    chance = chances.means[0, pairs].mean(axis=1)
    together, apart = pair_densities(draws, items, pairs, 5.0)
    as_twins = pair_densities(draws.of_twins(), items, pairs, 5.0)[0]
    return logsumexp([together, np.logaddexp(np.log1p(-chance) + apart, np.log(chance) + as_twins)], axis=1)


def pooled(chains: int = 1024, each: int = 16) -> Rows:
    """Average the items' densities over very many chains on the background alone, which needs no bridge."""
    yield "Data", "Pair", f"log10 BF from {chains * each:,} draws", "Its error"
    for name in REAL:
        background, pairs = _some_pairs(name)
        rng = np.random.default_rng(0)
        fitted = _default_ensemble(background, rng)
        items = read_items(
            [item for pair in pairs.values() for item in pair], fitted.settings, fitted.sample, 13.0
        )
        by_chain = on_all_cores(partial(_log_sums, fitted, items, each), range(chains), rng)
        estimates = np.array(ratio_of_means(np.stack(by_chain, axis=1))) / LN10
        yield from ((name, *row) for row in zip(pairs, *estimates, strict=True))


def misleading(folds: int = 4) -> Rows:
    """Compare different sources of the NFI background, by cross-validation. At most 1 / k should pass k."""
    background, rng = SPLITS["NFI glass"]()[0], np.random.default_rng(1)
    places, values = rng.permutation(len(background.labels)) % folds, []
    for fold in range(folds):
        held = background.take_sources(places == fold)
        fitted = RobustModel(background.take_sources(places != fold), None, "common", rng)
        values.append(fitted.pairs(held, held, rng).log10_lr[np.triu_indices(len(held.labels), 1)])
    every = np.concatenate(values)
    yield "Pairs", "Above 10^2", "Above 10^3", "Above 10^4", "Above 10^5", "Largest log10 BF"
    yield len(every), *((every > power).sum() for power in range(2, 6)), every.max()


def longer(factor: int = 8, count: int = 16) -> Rows:
    """Show what the short warm-up leaves in the values."""
    yield (
        "Data",
        "Pairs",
        f"Mean change after {factor} times the warm-up",
        "RMS change",
        "Its stated error (RMS)",
    )
    for name in REAL:
        background, *items = SPLITS[name]()
        controls, recovered = (part.take_sources(range(count)) for part in items)
        rng = np.random.default_rng(1)
        short = RobustModel(background, None, "common", rng).pairs(controls, recovered, rng)
        names = "WARM_UP_COST", "LEAST_WARM_UP", "MOST_WARM_UP", "SHARED_COST"
        with patch.multiple(ensemble, **{name: factor * getattr(ensemble, name) for name in names}):
            long = RobustModel(background, None, "common", rng).pairs(controls, recovered, rng)
        changes, variances = long.log10_lr - short.log10_lr, long.log10_mcse**2 + short.log10_mcse**2
        for kind, which in (("same", np.eye(count, dtype=bool)), ("different", ~np.eye(count, dtype=bool))):
            change = changes[which]
            yield name, kind, change.mean(), np.sqrt((change**2).mean()), np.sqrt(variances[which].mean())


def settled(seeds: int = 8, sweeps: int = 512, chains: int = 128) -> Rows:
    """Compare the default with far longer runs, since chains drift once they are given the items."""
    yield "Data", "Pair", "Long runs", "Their error", f"Mean of {seeds} seeds", "SD", "Stated error (RMS)"
    for name in ("NFI tablets", "CSAFE glass, 3 against 3", "CSAFE glass, half against half"):
        background, pairs = _some_pairs(name)
        fits = [
            RobustModel(background, None, "common", np.random.default_rng(seed)) for seed in range(seeds + 1)
        ]
        for kind in ("same, second", "different"):
            with patch.multiple(one_pair, LEAST_SWEEPS=sweeps, MOST_SWEEPS=sweeps, LEAST_CHAINS=chains):
                long = bayes_factor(fits[seeds], *pairs[kind], seeds)
            value, error = np.transpose(
                [bayes_factor(fits[seed], *pairs[kind], seed) for seed in range(seeds)]
            )
            yield name, kind, *long, value.mean(), value.std(ddof=1), np.sqrt((error**2).mean())


def pairs(count: int = 4) -> Rows:
    """Compare the all-pairs values with single comparisons on the same fit."""
    yield "Data", "Pairs", "Within max(0.05, 2%)", "Median difference", "Largest, in stated errors"
    for name in ("Normal, 200 sources x 5 features", *REAL):
        background, *items = SPLITS[name]()
        controls, recovered = (part.take_sources(range(20)) for part in items)
        rng = np.random.default_rng(1)
        fitted = RobustModel(background, None, "common", rng)
        grid, at = fitted.pairs(controls, recovered, rng), (np.tile(range(count), 2), np.arange(2 * count))
        chosen = [(controls.take_sources([i]), recovered.take_sources([j])) for i, j in zip(*at, strict=True)]
        value, error = np.transpose([bayes_factor(fitted, *pair, 1) for pair in chosen])
        gaps = np.abs(grid.log10_lr[at] - value)
        scores = gaps / np.hypot(error, grid.log10_mcse[at])
        yield name, len(gaps), (gaps <= pair_tolerance(value)).sum(), np.median(gaps), scores.max()


def skipped(count: int = 20, draws: int = 64) -> Rows:
    """Show what skipped readings and terms do to an average over draws, against far deeper sums."""
    depths = {
        "deep": (40.0, 16.0),
        "validate": (many_pairs.READING_DEPTH, many_pairs.TERM_DEPTH),
        "compare": (one_pair.READING_DEPTH, DEPTH),
    }
    yield "Data", "Pairs", "Depths of", "Mean change in log10", "Largest, where above -6", "Largest"
    for name in (*REAL, "CSAFE glass, 3 against 3"):
        background, *parts = SPLITS[name]()
        fitted = _default_ensemble(background, np.random.default_rng(1))
        parts, drawn = [part.take_sources(range(count)) for part in parts], fitted.draws(draws)
        listed, values = np.argwhere(np.ones((count, count))) + np.array([0, count]), {}
        for job, (reading_depth, depth) in depths.items():
            items = read_items(parts, fitted.settings, fitted.sample, reading_depth)
            values[job] = (
                ratio_of_means(pair_densities(drawn.take(slice(draws)), items, listed, depth))[0] / LN10
            )
        deep = values.pop("deep")
        for job, value in values.items():
            sizes = np.abs(value - deep)
            yield name, len(deep), job, (value - deep).mean(), sizes[deep > -6].max(), sizes.max()


def exact_ratios(sources: int = 80, sets: int = 300) -> Rows:
    """Show how far raw Cllr lies above its minimum for the true LR, with as many sources as the tablets."""
    rng, variance, costs = np.random.default_rng(1), 25.0, []
    for _ in range(sets):
        x, y = rng.normal(0, np.sqrt(variance), (sources, 4)) + rng.standard_normal((2, sources, 4))
        shrinkage = variance / (variance + 1)
        given_x = norm.logpdf(y, shrinkage * x[:, None], np.sqrt(1 + shrinkage))
        log10_lr = (given_x - norm.logpdf(y, 0, np.sqrt(variance + 1))).sum(axis=2) / LN10
        metrics = evaluate(log10_lr.ravel(), np.eye(sources, dtype=bool).ravel(), replicates=0)
        costs.append((metrics.cllr, metrics.cllr_min))
    raw, least = np.transpose(costs)
    yield "Mean raw Cllr", "Median raw / minimum", "Share above 1.2"
    yield raw.mean(), np.median(raw / least), (raw > 1.2 * least).mean()


def main() -> None:
    one_case = calibration, independent, errors, pooled, settled
    many = misleading, longer, pairs, skipped, exact_ratios
    checks = {check.__name__: check for check in (*one_case, *many)}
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
