"""False alarms and power of the checks: python studies/check_error_rates.py [--runs N] [--each]"""

import argparse
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import invwishart

from bayeslr.data.measurements import Case, Measurements
from bayeslr.evidence.checks import Checks, run_checks
from bayeslr.models.prior import Prior, SourcePrior
from bayeslr.types import Array, Problem


@dataclass(frozen=True)
class Design:
    sources: int
    replicates: tuple[int, ...]
    features: int
    strength: float = 1  # df - p - 1 of both inverse-Wisharts
    within: float = 0.05  # as a share of the between-source variance
    conjugate: bool = False

    def prior(self) -> Prior:
        size, unit = self.features, np.eye(self.features)
        weight, df = max(self.strength, 1), size + 1 + self.strength
        kappa, mean_cov = (0.5, None) if self.conjugate else (None, unit / weight)
        source = SourcePrior(
            mean=np.zeros(size),
            kappa=kappa and 0.05,
            mean_cov=None if self.conjugate else unit,
            within_df=size + 10,
            within_scale=9 * self.within * unit,
        )
        return Prior(
            features=tuple(f"x{index + 1}" for index in range(size)),
            mean=np.zeros(size),
            kappa=kappa,
            mean_cov=mean_cov,
            between_df=df,
            between_scale=weight * unit,
            within_df=df,
            within_scale=weight * self.within * unit,
            source=source,
        )


@dataclass
class Latent:
    """Source effects and replicate errors in standard units, which a departure from the model changes."""

    effects: Array
    errors: Array
    codes: np.ndarray
    item_effect: Array
    item_errors: Array


Departure = Callable[[Latent, np.random.Generator], None]


def simulate(
    design: Design, problem: Problem, rng: np.random.Generator, depart: Departure | None = None
) -> Case:
    """Draw a case from the design's prior. Its items share a source half of the time."""
    prior, size = design.prior(), design.features

    def root(df: float, scale: Array) -> Array:
        return np.linalg.cholesky(np.atleast_2d(invwishart.rvs(df, scale, random_state=rng))).T

    def mean_of(part: Prior | SourcePrior, spread: Array) -> Array:
        factor = spread / np.sqrt(part.kappa or 1) if part.mean_cov is None else np.sqrt(part.mean_cov)
        return rng.normal(size=size) @ factor

    between, within = root(prior.between_df, prior.between_scale), root(prior.within_df, prior.within_scale)
    mean = mean_of(prior, between)
    codes = np.repeat(np.arange(design.sources), np.resize(design.replicates, design.sources))
    effects, errors, effect, rows = (rng.normal(size=(n, size)) for n in (design.sources, len(codes), 1, 2))
    latent = Latent(effects, errors, codes, effect, rows)
    if depart:
        depart(latent, rng)
    own_mean, own_within = mean + rng.normal(size=size) @ between, within
    if problem == "specific" and prior.source:
        own_within = root(prior.source.within_df, prior.source.within_scale)
        own_mean = mean_of(prior.source, own_within)
    recovered = mean + latent.item_effect @ between + latent.item_errors @ within
    if not depart and rng.random() < 0.5:
        recovered = own_mean + latent.item_errors @ own_within
    return Case(
        Measurements.from_rows(mean + latent.effects[codes] @ between + latent.errors @ within, codes),
        Measurements.from_rows(own_mean + rng.normal(size=(3, size)) @ own_within),
        Measurements.from_rows(recovered),
    )


SMALL, MEDIUM = Design(14, (5,), 3), Design(100, (3,), 3)
NULLS = {
    "14 x 5, 3 features": SMALL,
    "the same, conjugate": replace(SMALL, conjugate=True),
    "the same, strong prior": replace(SMALL, strength=100),
    "the same, df = p": replace(SMALL, strength=-1),
    "the same, W = 25 B": replace(SMALL, within=25, strength=10),
    "3 x 2, 1 feature": Design(3, (2,), 1),
    "20 x 2, 1 feature": Design(20, (2,), 1, 20),
    "5 x 4, 6 features": Design(5, (4,), 6, 10),
    "30 x 1, 2 features": Design(30, (1,), 2, 10, 1),
    "12 x 1 to 3, 2 features": Design(12, (1, 2, 3, 1), 2, 10, 1, conjugate=True),
    "60 x 1 to 20, 4 features, W = 25 B": Design(60, (1, 2, 20, 5, 10), 4, 200, 25),
    "30 x 3, 18 features": Design(30, (3,), 18, 30),
    "659 x 3, 10 features": Design(659, (3,), 10, 50),
}


def heavy_tails(latent: Latent, rng: np.random.Generator) -> None:
    latent.errors /= np.sqrt(rng.chisquare(4, (len(latent.errors), 1)) / 2)


def wild_replicate(latent: Latent, rng: np.random.Generator) -> None:
    latent.errors[0, 0] += 8


def unequal_spread(latent: Latent, rng: np.random.Generator) -> None:
    latent.errors *= rng.lognormal(0, 0.5, (len(latent.effects), 1))[latent.codes]


def two_clusters(latent: Latent, rng: np.random.Generator) -> None:
    latent.effects[:, 0] += rng.choice([-3, 3], len(latent.effects))


def skewed_population(latent: Latent, rng: np.random.Generator) -> None:
    latent.effects = np.exp(latent.effects)


def far_item(latent: Latent, rng: np.random.Generator) -> None:
    latent.item_effect[0, 0] += 8


def wild_item_row(latent: Latent, rng: np.random.Generator) -> None:
    latent.item_errors[0, 0] += 8


def shifted_mean(latent: Latent, rng: np.random.Generator) -> None:
    latent.effects[:, 0] += 2


def wide_population(latent: Latent, rng: np.random.Generator) -> None:
    latent.effects *= 2


def steady_sources(latent: Latent, rng: np.random.Generator) -> None:
    latent.errors /= 2


DEPARTURES: dict[str, tuple[Departure, str]] = {
    "replicates are t with 4 df": (heavy_tails, "heavy tails"),
    "one replicate is off by 8 SDs": (wild_replicate, "outlying replicate"),
    "log SD varies by 0.5 between sources": (unequal_spread, "unequal spread"),
    "two clusters, 6 SDs apart": (two_clusters, "non-normal population"),
    "lognormal source means": (skewed_population, "non-normal population"),
    "an item is off by 8 between-source SDs": (far_item, "item outside the background"),
    "an item's row is off by 8 SDs": (wild_item_row, "item's spread"),
    "the mean is off by 2 between-source SDs": (shifted_mean, "population mean"),
    "between-source SDs are twice the prior's": (wide_population, "between-source covariance"),
    "within-source SDs are half the prior's": (steady_sources, "within-source covariance"),
}


def repeat(
    name: str, design: Design, problem: Problem, runs: int, depart: Departure | None = None
) -> list[Checks]:
    rng, prior = np.random.default_rng(zlib.crc32((name + problem).encode())), design.prior()
    return [run_checks(simulate(design, problem, rng, depart), prior, problem) for _ in range(runs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="cases for each false-alarm rate")
    parser.add_argument("--each", action="store_true", help="also count each check's false alarms")
    options = parser.parse_args()
    print("| Sources x replicates | Common source | Specific source |\n|---|---|---|")
    for name, design in NULLS.items():
        results = [repeat(name, design, problem, options.runs) for problem in ("common", "specific")]
        rates = " | ".join(f"{np.mean([bool(checks.failed) for checks in runs]):.1%}" for runs in results)
        each = Counter(check.name for runs in results for checks in runs for check in checks.failed)
        print(f"| {name} | {rates} |", dict(each) if options.each else "", flush=True)
    print("\n| Departure | Check | 14 x 5 | 100 x 3 |\n|---|---|---|---|")
    for name, (depart, check) in DEPARTURES.items():
        designs = (replace(design, strength=20) for design in (SMALL, MEDIUM))
        results = [repeat(name, design, "common", options.runs // 5, depart) for design in designs]
        rates = " | ".join(f"{np.mean([checks[check].failed for checks in runs]):.0%}" for runs in results)
        print(f"| {name} | {check} | {rates} |", flush=True)


if __name__ == "__main__":
    main()
