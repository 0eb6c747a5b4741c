"""The robust model run forwards: parameters from the prior, and rows from the parameters, in working axes.

It shares no sampling code with the chains, so that each can check the other.
"""

from __future__ import annotations

import numpy as np

from bayeslr.models.robust import scales
from bayeslr.models.robust.axes import find_axes
from bayeslr.models.robust.hierarchy import CONCENTRATION, LIKENESS, State
from bayeslr.models.robust.population import Population
from bayeslr.models.robust.settings import WILD_DF, Settings, inverse
from bayeslr.types import Array


def _wishart(dfs: Array, scale: Array, rng: np.random.Generator) -> Array:
    size = scale.shape[-1]
    bartlett = np.tril(rng.standard_normal((*dfs.shape, size, size)), -1)
    bartlett += np.sqrt(rng.chisquare(dfs[..., None] - np.arange(size)))[..., None] * np.eye(size)
    root = np.linalg.cholesky(scale) @ bartlett
    return root @ root.mT


def _normal(covariance: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    noise = rng.standard_normal((*shape, covariance.shape[-1], 1))
    return (np.linalg.cholesky(covariance) @ noise)[..., 0]


def prior_draws(settings: Settings, tries: int, rng: np.random.Generator) -> State:
    """Draw from the prior. The floor on W is imposed by rejection, so there are fewer draws than `tries`."""
    likeness = LIKENESS[0] * (LIKENESS[1] / LIKENESS[0]) ** rng.random((tries, 2))
    typical = _wishart(np.tile(settings.dfs, (tries, 1)), settings.typical / settings.dfs[:, None, None], rng)
    dfs = likeness[:, None] + settings.size - 1
    class_scales = inverse(dfs[..., None, None] * typical[:, None])
    precisions = _wishart(dfs.repeat(settings.classes, axis=1), class_scales, rng)
    kept = (precisions * settings.floors).sum(axis=(1, 2, 3, 4)) / 2 < rng.standard_exponential(tries)
    covariances, count = inverse(precisions[kept]), int(kept.sum())

    top = inverse(_wishart(np.full(count, settings.between_df), inverse(settings.between_scale), rng))
    mean_cov = top / settings.kappa if settings.kappa else inverse(settings.mean_precision)
    centre = settings.mean + _normal(mean_cov, (count,), rng)
    axes, from_axes, ratios, determinants = find_axes(covariances)
    population = Population(
        rng.dirichlet(np.full(settings.classes, CONCENTRATION / settings.classes), count) + 1e-200,
        centre[:, None] + _normal(top[:, None], (count, settings.classes), rng),
        axes,
        ratios,
        determinants,
        rng.choice(scales.WIDTHS, count),
        rng.choice(scales.WIDTHS, count),
        rng.choice(scales.WILD_RATES, count),
    )
    return State(population, covariances, from_axes, likeness[kept], centre)


def source_rows(
    state: State, settings: Settings, counts: tuple[int, ...], rng: np.random.Generator
) -> list[Array]:
    """Draw a source from the first draw of `state`, and from that source an item for each of `counts`."""
    population = state.population
    group = rng.choice(settings.classes, p=population.shares[0])
    s = rng.choice(scales.SPREADS, p=np.exp(scales.log_spread_probabilities(population.unevenness)[0]))
    r = rng.choice(scales.OFFSETS, p=np.exp(scales.log_offset_probabilities(population.unevenness)[0]))
    t = rng.choice(scales.REACHES, p=np.exp(scales.log_reach_probabilities(population.tail_width)[0]))
    within, between = state.covariances[0, group]
    mean, items = population.means[0, group] + _normal(t * between, (), rng), []
    for count in counts:
        clean = mean + np.sqrt(r) * _normal(s * within, (), rng) + _normal(s * within, (count,), rng)
        wild = _normal(np.diag(settings.wild_variances), (count,), rng)
        wild *= np.sqrt(WILD_DF / rng.chisquare(WILD_DF, (count, 1)))
        items.append(np.where(rng.random((count, 1)) < population.wild_rate[0], wild, clean))
    return items


def as_features(rows: Array, settings: Settings) -> Array:
    return settings.centre + np.linalg.solve(settings.matrix, rows.T).T
