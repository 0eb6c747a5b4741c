"""The robust model run forwards: parameters from the prior, and rows from the parameters, in working axes.

It shares no sampling code with the chains, so that each can check the other.
"""

from typing import NamedTuple

import numpy as np

from bayeslr.models.robust import scales
from bayeslr.models.robust.covariances import BULK_SD, LEAST_LIKENESS, MOST_LIKENESS, OF_MEANS
from bayeslr.models.robust.faults import FAULT_RATES, SPARINGS
from bayeslr.models.robust.frequencies import CONCENTRATION
from bayeslr.models.robust.population import BETWEEN, WITHIN, Population
from bayeslr.models.robust.settings import WILD_DF, Settings, inverse
from bayeslr.types import Array


class Truth(NamedTuple):
    """A stack of draws from the prior. `covariances` holds each class's W and B."""

    population: Population
    covariances: Array
    likeness: Array
    centre: Array


def _wishart(dfs: Array, scale: Array, rng: np.random.Generator) -> Array:
    size = scale.shape[-1]
    bartlett = np.tril(rng.standard_normal((*dfs.shape, size, size)), -1)
    bartlett += np.sqrt(rng.chisquare(dfs[..., None] - np.arange(size)))[..., None] * np.eye(size)
    root = np.linalg.cholesky(scale) @ bartlett
    return root @ root.mT


def _normal(covariance: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    noise = rng.standard_normal((*shape, covariance.shape[-1], 1))
    return (np.linalg.cholesky(covariance) @ noise)[..., 0]


def _log_uniform(least: float, most: float, count: int, rng: np.random.Generator) -> Array:
    return least * (most / least) ** rng.random(count)


def _axes(covariances: Array) -> tuple[Array, Array, Array]:
    whiten = np.linalg.inv(np.linalg.cholesky(covariances[..., WITHIN, :, :]))
    ratios, rotation = np.linalg.eigh(whiten @ covariances[..., BETWEEN, :, :] @ whiten.mT)
    return rotation.mT @ whiten, ratios, np.linalg.slogdet(whiten)[1]


def prior_draws(settings: Settings, tries: int, rng: np.random.Generator) -> Truth:
    """Draw from the prior. The floor on W is imposed by rejection, so there are fewer draws than `tries`."""
    prior = settings.hyperprior
    likeness = np.column_stack([_log_uniform(LEAST_LIKENESS, most, tries, rng) for most in MOST_LIKENESS])
    shared = _wishart(np.tile(prior.dfs, (tries, 1)), inverse(prior.rates), rng)
    dfs = (likeness[:, None] + settings.size - 1).repeat(prior.classes, axis=1)
    weights = dfs * np.exp(rng.normal(0, (0, BULK_SD), dfs.shape))
    precisions = _wishart(dfs, inverse(shared[:, None, :OF_MEANS]) / weights[..., None, None], rng)
    kept = (precisions[:, :, WITHIN] * prior.floor).sum(axis=(1, 2, 3)) / 2 < rng.standard_exponential(tries)
    covariances, of_means, count = inverse(precisions[kept]), inverse(shared[kept, OF_MEANS]), int(kept.sum())
    mean_cov = of_means / prior.kappa if prior.kappa else inverse(prior.mean_precision)
    centre = prior.mean + _normal(mean_cov, (count,), rng)
    population = Population(
        rng.dirichlet(np.full(prior.classes, CONCENTRATION / prior.classes), count) + 1e-200,
        centre[:, None] + _normal(of_means[:, None], (count, prior.classes), rng),
        *_axes(covariances),
        rng.choice(scales.WIDTHS, count),
        rng.choice(scales.WIDTHS, count),
        rng.choice(scales.WILD_RATES, count),
        _log_uniform(*FAULT_RATES, count, rng),
        _log_uniform(*SPARINGS, count, rng),
    )
    return Truth(population, covariances, likeness[kept], centre)


def _spoiled(rows: Array, population: Population, settings: Settings, rng: np.random.Generator) -> Array:
    """Let one feature of an item slip in some rows, and then some rows go wild."""
    count, feature = len(rows), rng.integers(settings.size)
    faulty = rng.random() < population.fault_rate[0]
    slipped = rng.random(count) < faulty * rng.beta(1, population.sparing[0])
    values = np.sqrt(settings.slip_variances[feature]) * rng.standard_t(WILD_DF, count)
    rows = rows + np.outer(
        slipped * (values - settings.cells(rows)[:, feature]), settings.directions[feature]
    )
    wild = _normal(np.diag(settings.wild_variances), (count,), rng)
    wild *= np.sqrt(WILD_DF / rng.chisquare(WILD_DF, (count, 1)))
    return np.where(rng.random((count, 1)) < population.wild_rate[0], wild, rows)


def source_rows(
    truth: Truth, settings: Settings, counts: tuple[int, ...], rng: np.random.Generator
) -> list[Array]:
    """Draw a source from the first draw of `truth`, and from that source an item for each of `counts`."""
    population = truth.population
    group = rng.choice(settings.classes, p=population.shares[0])
    s = rng.choice(scales.SPREADS, p=np.exp(scales.log_spread_probabilities(population.unevenness)[0]))
    r = rng.choice(scales.OFFSETS, p=np.exp(scales.log_offset_probabilities(population.unevenness)[0]))
    t = rng.choice(scales.REACHES, p=np.exp(scales.log_reach_probabilities(population.tail_width)[0]))
    within, between = truth.covariances[0, group]
    mean = population.means[0, group] + _normal(t * between, (), rng)
    levels = mean + np.sqrt(r) * _normal(s * within, (len(counts),), rng)
    clean = [level + _normal(s * within, (count,), rng) for level, count in zip(levels, counts, strict=True)]
    return [_spoiled(rows, population, settings, rng) for rows in clean]


def as_features(rows: Array, settings: Settings) -> Array:
    return settings.centre + np.linalg.solve(settings.matrix, rows.T).T
