"""The half of a Gibbs sweep that draws the classes, and what they have in common, for all chains at once.

Where a quantity has a value for W and one for B, they are stacked in that order.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from bayeslr.models.robust import scales
from bayeslr.models.robust.axes import find_axes
from bayeslr.models.robust.population import Mask, Population
from bayeslr.models.robust.settings import Settings, inverse
from bayeslr.models.robust.sources import Tally
from bayeslr.numerics import lanes
from bayeslr.numerics.wishart import inverse_wishart
from bayeslr.types import Array

CONCENTRATION = 3.0
# A class's covariance has `likeness + features - 1` degrees of freedom, with likeness log-uniform on this.
LIKENESS = (2.0, 200.0)
LIKENESS_STEPS = (0.3, 2.0)

_SPREAD_TABLE = scales.log_spread_probabilities(scales.WIDTHS).T
_OFFSET_TABLE = scales.log_offset_probabilities(scales.WIDTHS).T
_REACH_TABLE = scales.log_reach_probabilities(scales.WIDTHS).T
_WILD_TABLE = np.log([1 - scales.WILD_RATES, scales.WILD_RATES])


@dataclass(frozen=True, eq=False)
class State:
    """Every chain's parameters.

    Attributes
    ----------
    population : Population
    covariances : ndarray, shape (chains, classes, 2, features, features)
    from_axes : ndarray, shape (chains, classes, features, features)
    likeness : ndarray, shape (chains, 2)
    centre : ndarray, shape (chains, features)
        The mean of the distribution of class means.
    """

    population: Population
    covariances: Array
    from_axes: Array
    likeness: Array
    centre: Array


def initial_state(settings: Settings, source_means: Array, chains: int, rng: np.random.Generator) -> State:
    """Start each chain with its classes on different sources, chosen at random."""
    count, size = settings.classes, settings.size
    picks = [rng.choice(len(source_means), count, replace=count > len(source_means)) for _ in range(chains)]
    covariances = np.tile([np.eye(size), np.diag(settings.ratios / 2)], (chains, count, 1, 1, 1))
    axes, from_axes, ratios, determinants = find_axes(covariances)
    shares, widths = np.full((chains, count), 1 / count), np.full(chains, 0.45)
    population = Population(
        shares, source_means[picks], axes, ratios, determinants, widths, widths, np.full(chains, 0.003)
    )
    return State(population, covariances, from_axes, np.full((chains, 2), 10.0), np.zeros((chains, size)))


def _inverse_wisharts(dfs: Array, scale_matrices: Array, rng: np.random.Generator) -> Array:
    stack = scale_matrices.reshape(-1, *scale_matrices.shape[-2:])
    return inverse_wishart(lanes.pack(dfs.ravel()), stack, rng).reshape(scale_matrices.shape)


def _outer(first: Array, second: Array) -> Array:
    return first[..., :, None] * second[..., None, :]


def _times(matrices: Array, vectors: Array) -> Array:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def _choose(values: Array, log_weights: Array, rng: np.random.Generator) -> Array:
    cumulative = np.exp(log_weights - log_weights.max(axis=1, keepdims=True)).cumsum(axis=1)
    return values[(cumulative < rng.random((len(cumulative), 1)) * cumulative[:, -1:]).sum(axis=1)]


def _draw_typical(state: State, settings: Settings, used: Array, rng: np.random.Generator) -> Array:
    """Draw the covariances around which the classes' own are spread, given the `used` classes'."""
    axes, ratios = state.population.axes, state.population.ratios
    weights = used[..., None] / np.stack([np.ones_like(ratios), ratios], axis=2)
    stacked = axes.reshape(len(axes), 1, -1, settings.size)
    precisions = (stacked * weights.swapaxes(1, 2).reshape(len(axes), 2, -1, 1)).mT @ stacked
    dfs = state.likeness + settings.size - 1
    rates = settings.dfs[:, None, None] * inverse(settings.typical) + dfs[..., None, None] * precisions
    return inverse(_inverse_wisharts(settings.dfs + dfs * used.sum(axis=1), rates, rng))


def _draw_likeness(
    likeness: Array, typical: Array, counts: Array, scatters: Array, rng: np.random.Generator
) -> Array:
    """Make a Metropolis step, with the classes' covariances integrated out."""
    size = typical.shape[-1]
    # Along the eigenvectors of each scatter relative to the typical covariance, all terms are scalars.
    ratios = (
        find_axes(np.stack(np.broadcast_arrays(typical[:, None], typical[:, None] + scatters), axis=-3))[2]
        - 1
    )

    def log_likelihood(values: Array) -> Array:
        dfs, rows = values[:, None, :, None] + size - 1, counts[..., None]
        halves = (dfs - np.arange(size)) / 2
        gammas = gammaln(halves + rows / 2) - gammaln(halves)
        return (gammas - rows / 2 * np.log(dfs) - (dfs + rows) / 2 * np.log1p(ratios / dfs)).sum(axis=(1, 3))

    proposed = likeness * np.exp(rng.normal(0, rng.choice(LIKENESS_STEPS, likeness.shape)))
    gain = log_likelihood(proposed) - log_likelihood(likeness) + rng.standard_exponential(likeness.shape)
    return np.where((gain > 0) & (proposed > LIKENESS[0]) & (proposed < LIKENESS[1]), proposed, likeness)


def _draw_top(
    state: State, settings: Settings, occupied: Mask, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draw the centre and precision of the class means, which have the prior's own mu and B."""
    means, count = state.population.means, occupied.sum(axis=1)
    offsets, gap = (means - state.centre[:, None]) * occupied[..., None], state.centre - settings.mean
    scatter = settings.between_scale + offsets.mT @ offsets + settings.kappa * _outer(gap, gap)
    precision = inverse(_inverse_wisharts(settings.between_df + count + bool(settings.kappa), scatter, rng))
    combined = settings.mean_precision + (settings.kappa + count)[:, None, None] * precision
    pull = _times(precision, ((means - settings.mean) * occupied[..., None]).sum(axis=1))
    pull += _times(np.linalg.cholesky(combined), rng.standard_normal(gap.shape))
    return settings.mean + np.linalg.solve(combined, pull[..., None])[..., 0], precision


def _draw_means(
    population: Population,
    weights: Array,
    sums: Array,
    centre: Array,
    precision: Array,
    rng: np.random.Generator,
) -> Array:
    """Draw the class means, given each class's weighted sum of source means about its present mean."""
    root = population.axes / np.sqrt(population.ratios)[..., None]
    noise = rng.standard_normal((2, *sums.shape))
    pull = _times(root.mT, _times(root, sums) + np.sqrt(weights)[..., None] * noise[0])
    pull += (centre[:, None] - population.means) @ precision + noise[1] @ np.linalg.cholesky(precision).mT
    combined = weights[..., None, None] * (root.mT @ root) + precision[:, None]
    return population.means + np.linalg.solve(combined, pull[..., None])[..., 0]


def _draw_frequencies(
    population: Population, tally: Tally, rows: int, rng: np.random.Generator
) -> Population:
    """Draw the classes' shares, the widths of the scales' distributions, and the rate of wild rows."""
    count, clean = population.shares.shape[1], tally.rows.sum(axis=1)
    members, offsets, spreads, reaches = tally.labels.swapaxes(0, 1)
    shares = rng.standard_gamma(members[:, :count] + CONCENTRATION / count) + 1e-200
    unevenness = spreads @ _SPREAD_TABLE + offsets[:, : len(_OFFSET_TABLE)] @ _OFFSET_TABLE
    return population._replace(
        shares=shares / shares.sum(axis=1, keepdims=True),
        unevenness=_choose(scales.WIDTHS, unevenness, rng),
        tail_width=_choose(scales.WIDTHS, reaches @ _REACH_TABLE, rng),
        wild_rate=_choose(scales.WILD_RATES, np.column_stack([clean, rows - clean]) @ _WILD_TABLE, rng),
    )


def next_state(
    state: State, settings: Settings, tally: Tally, rows: int, fully: bool, rng: np.random.Generator
) -> State:
    """Draw every parameter given a tally of `rows` rows. The likeness moves only if `fully`."""
    members = tally.labels[:, 0, : settings.classes]
    counts, back = np.stack([tally.rows, members], axis=-1), state.from_axes[:, :, None]
    scatters = back @ (tally.scatters + np.tril(tally.scatters, -1).mT) @ back.mT + settings.floors
    # Empty classes are integrated out where they can be, which the floor on W prevents.
    used = np.stack([np.ones_like(members), members > 0], axis=-1)
    typical = _draw_typical(state, settings, used, rng)
    centre, precision = _draw_top(state, settings, members > 0, rng)
    likeness = _draw_likeness(state.likeness, typical, counts, scatters, rng) if fully else state.likeness

    dfs = likeness[:, None] + settings.size - 1
    covariances = _inverse_wisharts(dfs + counts, dfs[..., None, None] * typical[:, None] + scatters, rng)
    axes, from_axes, ratios, determinants = find_axes(covariances)
    population = state.population._replace(axes=axes, ratios=ratios, log_determinants=determinants)
    means = _draw_means(
        population, tally.weights, _times(state.from_axes, tally.sums), centre, precision, rng
    )
    population = _draw_frequencies(population._replace(means=means), tally, rows, rng)
    return State(population, covariances, from_axes, likeness, centre)
