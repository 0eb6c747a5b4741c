"""Hamiltonian Monte Carlo on B and W, one chain a lane.

B is inv(K.T @ K) for a lower triangular K, whose entries are independent under an inverse-Wishart
(Bartlett), and so is W. A chart centres and scales those entries, with the diagonal in logs, until the
posterior is nearly standard normal. Trajectories follow that normal exactly, and are kicked only by
the remainder, so one or two gradients give an almost independent draw.
"""

import math
from typing import Any, NamedTuple

from bayeslr.models.normal.density import Terms, Work, gradient, log_density, view_terms, view_work
from bayeslr.numerics.compiling import kernel, step
from bayeslr.numerics.lane_math import exp
from bayeslr.numerics.lanes import Lanes, View, choose, filled, view
from bayeslr.numerics.matrices import copy_where, dot, from_factor, invert_lower
from bayeslr.types import Array

POSITION, FORCE = range(2)


class Chart(NamedTuple):
    """The map from a position, with shape (2, entries), to the lower triangles of K for B and W."""

    centre: Array  # (2, entries)
    scale: Array  # (2, entries)
    shear: Array  # (entries,): how far B's entry follows W's
    units: Array  # (2, p): the scale of each column of K


class State(NamedTuple):
    """A point on a trajectory, in lanes."""

    phase: Any  # (2, 2, entries): POSITION, and the FORCE that the standard normal leaves over
    covariances: Any  # (2, p, p)
    heights: Any  # (2,): the log density as in `density`, and its excess over the standard normal


class Tally(NamedTuple):
    """Sums over iterations, in lanes, from which the chart and the step are tuned."""

    moments: Any  # (5, 2, entries): position, its square, gradient, its square, and the squared jump
    accepted: Any  # (1,)


@step
def _view_state(state: State) -> State:
    return State(view(state.phase), view(state.covariances), view(state.heights))


@step
def _unfold(position: View, chart: Chart, factors: View) -> Lanes:
    """Find the Cholesky factors of B and W, and give the log Jacobian of the chart."""
    size, entry, log_jacobian = len(factors[0]), 0, filled(0.0)
    for i in range(size):
        for j in range(i + 1):
            within = chart.scale[1, entry] * position[1, entry] + chart.centre[1, entry]
            between = chart.scale[0, entry] * position[0, entry] + chart.centre[0, entry]
            between += chart.shear[entry] * within
            if i == j:
                log_jacobian -= (size - 1 - i) * (between + within)
                between, within = exp(between), exp(within)
            factors[0, i, j], factors[1, i, j] = between * chart.units[0, j], within * chart.units[1, j]
            entry += 1
    invert_lower(factors[0])
    invert_lower(factors[1])
    return log_jacobian


@step
def _pull_back(slope: View, covariance: View, factor: View, units: Array, product: View, out: View) -> None:
    """Turn a slope in a covariance into one in the entries of its K."""
    size, entry = len(factor), 0
    for i in range(size):
        for j in range(i + 1):
            product[i, j] = dot(slope[i], covariance[j], size)
    for i in range(size):
        for j in range(i + 1):
            total = filled(0.0)
            for k in range(i, size):
                total -= factor[k, i] * product[k, j]
            out[entry] = total * units[j] if j < i else total / factor[i, i] - (size - 1 - i)
            entry += 1


@step
def _update(state: State, chart: Chart, terms: Terms, work: Work, spare: View) -> None:
    """Fill in a state from its position."""
    position, force, factors, slopes = state.phase[POSITION], state.phase[FORCE], spare[0], spare[1]
    excess = _unfold(position, chart, factors)
    for level in range(2):
        from_factor(factors[level], state.covariances[level])
    state.heights[0] = log_density(state.covariances, terms, work)
    gradient(terms, work, slopes)
    for level in range(2):
        covariance, units = state.covariances[level], chart.units[level]
        _pull_back(slopes[level], covariance, factors[level], units, work.factor, force[level])
        excess += 0.5 * dot(position[level], position[level], len(chart.shear))
    for entry in range(len(chart.shear)):
        force[1, entry] += chart.shear[entry] * force[0, entry]
        for level in range(2):
            force[level, entry] = chart.scale[level, entry] * force[level, entry] + position[level, entry]
    state.heights[1] = state.heights[0] + excess


@step
def _kick(momentum: View, force: View, size: float) -> Lanes:
    """Push the momentum, and give the kinetic energy that this adds."""
    energy = filled(0.0)
    for level in range(2):
        for entry in range(len(force[0])):
            push = size * force[level, entry]
            energy += push * (momentum[level, entry] + 0.5 * push)
            momentum[level, entry] += push
    return energy


@step
def _rotate(start: View, momentum: View, angle: float, out: View) -> None:
    cosine, sine = math.cos(angle), math.sin(angle)
    for level in range(2):
        for entry in range(len(start[0])):
            position, velocity = start[level, entry], momentum[level, entry]
            out[level, entry] = cosine * position + sine * velocity
            momentum[level, entry] = cosine * velocity - sine * position


@step
def _accept(accepted: Lanes, trial: State, state: State, tally: Tally) -> None:
    for level in range(2):
        for entry in range(len(state.phase[0, 0])):
            jump = trial.phase[POSITION, level, entry] - state.phase[POSITION, level, entry]
            tally.moments[4, level, entry] += choose(accepted, jump * jump, 0.0)
    for index in range(2):
        copy_where(accepted, trial.phase[index], state.phase[index])
        copy_where(accepted, trial.covariances[index], state.covariances[index])
        state.heights[index] = choose(accepted, trial.heights[index], state.heights[index])
    tally.accepted[0] += accepted


@step
def _add_moments(state: State, moments: View) -> None:
    for level in range(2):
        for entry in range(len(moments[0, 0])):
            position = state.phase[POSITION, level, entry]
            slope = state.phase[FORCE, level, entry] - position
            moments[0, level, entry] += position
            moments[1, level, entry] += position * position
            moments[2, level, entry] += slope
            moments[3, level, entry] += slope * slope


@kernel
def iterate(
    states: tuple[State, State],
    chart: Chart,
    all_terms: Terms,
    space: tuple[Work, Array, Tally],
    randomness: tuple[Array, Array, Array, Array],
    draws: Array,
    heights: Array,
) -> None:
    """Advance the first state, recording evenly spaced draws. The second state is scratch.

    `randomness` holds each iteration's momentum, exponential acceptance threshold, angle and steps.
    """
    state, trial = _view_state(states[0]), _view_state(states[1])
    terms, work, spare = view_terms(all_terms, 0), view_work(space[0]), view(space[1])
    tally = Tally(view(space[2].moments), view(space[2].accepted))
    momenta, thresholds, angles, steps = randomness
    thinning = len(angles) // len(draws)
    _update(state, chart, terms, work, spare)
    for iteration in range(len(angles)):
        momentum, angle = view(momenta)[iteration], angles[iteration] / steps[iteration]
        energy, start = filled(0.0), state
        for _ in range(int(steps[iteration])):
            energy += _kick(momentum, start.phase[FORCE], math.tan(angle / 2))
            _rotate(start.phase[POSITION], momentum, angle, trial.phase[POSITION])
            _update(trial, chart, terms, work, spare)
            energy += _kick(momentum, trial.phase[FORCE], math.tan(angle / 2))
            start = trial
        # The rotations conserve the standard normal's energy, so only the kicks and the excess count.
        _accept(
            view(thresholds)[iteration] > energy + state.heights[1] - trial.heights[1], trial, state, tally
        )
        _add_moments(state, tally.moments)
        if (iteration + 1) % thinning == 0:
            view(heights)[iteration // thinning] = state.heights[0]
            for level in range(2):
                copy_where(filled(1.0), state.covariances[level], view(draws)[iteration // thinning, level])
