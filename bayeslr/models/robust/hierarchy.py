"""The part of a Gibbs sweep that draws the classes, and what they have in common. The lanes are classes."""

import numpy as np

from bayeslr.models.robust.covariances import FACTORS, LEAST_PIVOT, OF_MEANS, SHARED, draw_covariance
from bayeslr.models.robust.population import BETWEEN, BULK, CLASS, DETERMINANT, WITHIN
from bayeslr.models.robust.room import SPARES, Room
from bayeslr.models.robust.scales import GRIDS, PLACES
from bayeslr.models.robust.settings import Hyperprior
from bayeslr.models.robust.state import CENTRE, LIKENESS, State
from bayeslr.models.robust.tally import WEIGHT, Tally
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import exp, lane, larger, total
from bayeslr.numerics.lanes import WIDTH, Lanes, View, choose, filled, view
from bayeslr.numerics.matrices import (
    cholesky,
    copy_where,
    diagonalise,
    dot,
    from_factor,
    inverse_from_factor,
    log_determinant,
    multiply,
    solve_lower,
    solve_transposed,
)
from bayeslr.numerics.noise import fill_normal
from bayeslr.numerics.wishart import draw_factor

LEAST_RATIO = 1e-12


@step
def _three(within: float, between: float, of_means: float) -> Lanes:
    places = view(GRIDS)[PLACES]
    return choose(places < BETWEEN, within, choose(places < OF_MEANS, between, of_means))


@step
def _draw_shared(
    state: State, precisions: View, prior: Hyperprior, occupied: Lanes, room: Room, rng: np.random.Generator
) -> Lanes:
    """Draw the three shared matrices into `room.matrices[SHARED]`, and give their log determinants.

    Empty classes are integrated out where they can be, which the floor on W prevents.
    """
    shared, factor, bartlett = view(room.matrices)[SHARED], view(room.matrices)[1], view(room.matrices)[2]
    offsets, size = view(room.vectors)[0], len(shared)
    within_df = state.shared[LIKENESS + WITHIN] + size - 1
    between_df = state.shared[LIKENESS + BETWEEN] + size - 1
    within_weights = (view(GRIDS)[PLACES] < prior.classes) * within_df
    between_weights = occupied * exp(view(state.logs)[BULK]) * between_df
    for i in range(size):
        offsets[i] = occupied * (view(state.from_axes)[size, i] - state.shared[CENTRE + i])
        for j in range(i + 1):
            gaps = (state.shared[CENTRE + i] - prior.mean[i]) * (state.shared[CENTRE + j] - prior.mean[j])
            shared[i, j] = _three(
                prior.rates[WITHIN, i, j] + total(within_weights * precisions[WITHIN, i, j]),
                prior.rates[BETWEEN, i, j] + total(between_weights * precisions[BETWEEN, i, j]),
                prior.rates[OF_MEANS, i, j] + total(offsets[i] * offsets[j]) + prior.kappa * gaps,
            )
    dfs = _three(
        prior.dfs[WITHIN] + within_df * prior.classes,
        prior.dfs[BETWEEN] + between_df * total(occupied),
        prior.dfs[OF_MEANS] + total(occupied) + (prior.kappa > 0),
    )
    cholesky(shared, factor, LEAST_PIVOT)
    draw_factor(dfs, factor, bartlett, OF_MEANS + 1, rng)
    log_determinants = 0.0 - log_determinant(factor)
    inverse_from_factor(factor, shared)
    return log_determinants


@step
def _draw_normal(precision: View, pull: View, noise: View, used: int, rng: np.random.Generator) -> None:
    """Replace `pull` by a draw whose mean is `inv(precision) @ pull`."""
    cholesky(precision, precision, LEAST_PIVOT)
    solve_lower(precision, pull)
    fill_normal(noise, len(pull), used, rng)
    for i in range(len(pull)):
        pull[i] += noise[i]
    solve_transposed(precision, pull)


@step
def _draw_centre(
    state: State, prior: Hyperprior, occupied: Lanes, room: Room, rng: np.random.Generator
) -> None:
    shared, combined, size = view(room.matrices)[SHARED], view(room.matrices)[1], len(prior.mean)
    pull, sums = view(room.vectors)[0], view(room.vectors)[1]
    for i in range(size):
        sums[i] = total(occupied * (view(state.from_axes)[size, i] - prior.mean[i]))
        for j in range(i + 1):
            combined[i, j] = prior.mean_precision[i, j] + (prior.kappa + total(occupied)) * shared[i, j]
    multiply(shared, sums, size, pull)
    _draw_normal(combined, pull, sums, OF_MEANS + 1, rng)
    for i in range(size):
        state.shared[CENTRE + i] = prior.mean[i] + lane(pull[i], OF_MEANS)


@step
def _find_axes(state: State, within: View, between: View, precision: View, room: Room) -> None:
    """Find axes along which W and B are both diagonal, from their factors, and invert W."""
    classes, from_axes, size = view(state.classes), view(state.from_axes), len(within)
    covariance, ratios, axes = view(room.matrices)[1], view(room.matrices)[2], view(room.matrices)[SPARES - 1]
    view(state.logs)[DETERMINANT] = -0.5 * log_determinant(within)
    from_factor(within, covariance)
    inverse_from_factor(within, precision)
    for i in range(size):
        for j in range(i + 1):
            value = filled(0.0)
            for k in range(j, i + 1):
                value += within[i, k] * between[k, j]
            axes[i, j] = value
    from_factor(axes, ratios)
    for i in range(size):
        for j in range(size):
            axes[i, j] = within[i, j] if j <= i else filled(0.0)
    diagonalise(ratios, axes)
    for i in range(size):
        classes[size + 1, i] = larger(ratios[i, i], LEAST_RATIO)
        multiply(axes, covariance[i], size, from_axes[i])
        for j in range(size):
            classes[i, j] = axes[i, j]


@step
def _draw_class_means(
    state: State, precision: View, tally: Tally, room: Room, rng: np.random.Generator
) -> None:
    shared, combined, size = view(room.matrices)[SHARED], view(room.matrices)[1], len(precision)
    means, pull, weight = view(state.from_axes)[size], view(room.vectors)[0], view(tally.counts)[WEIGHT]
    for i in range(size):
        pull[i] = dot(precision[i], view(tally.sums), size)
        for j in range(size):
            of_means = lane(shared[i, j], OF_MEANS)
            pull[i] += of_means * (state.shared[CENTRE + j] - means[j])
            combined[i, j] = weight * precision[i, j] + of_means
    _draw_normal(combined, pull, view(room.vectors)[1], WIDTH, rng)
    for i in range(size):
        means[i] += pull[i]
    multiply(view(state.classes), means, size, view(state.classes)[size])


@step
def draw_between(
    state: State, precisions: View, prior: Hyperprior, tally: Tally, room: Room, rng: np.random.Generator
) -> float:
    """Draw what the classes have in common, and each one's B. Gives the typical W's log determinant."""
    occupied, matrices = view(tally.counts)[CLASS] > 0.5, view(room.matrices)
    log_typical = _draw_shared(state, precisions, prior, occupied, room, rng)
    _draw_centre(state, prior, occupied, room, rng)
    between = matrices[FACTORS + BETWEEN]
    draw_covariance(BETWEEN, state, prior.classes, lane(log_typical, BETWEEN), tally, between, room, rng)
    copy_where(filled(1.0), between, matrices[1])
    inverse_from_factor(matrices[1], precisions[BETWEEN])
    return lane(log_typical, WITHIN)


@step
def draw_within(
    state: State,
    precisions: View,
    count: int,
    log_typical: float,
    tally: Tally,
    room: Room,
    rng: np.random.Generator,
) -> None:
    """Draw each class's W and mean, after `draw_between`. `precisions` stays the inverses of W and B."""
    within, between = view(room.matrices)[FACTORS + WITHIN], view(room.matrices)[FACTORS + BETWEEN]
    draw_covariance(WITHIN, state, count, log_typical, tally, within, room, rng)
    _find_axes(state, within, between, precisions[WITHIN], room)
    _draw_class_means(state, precisions[BETWEEN], tally, room, rng)
