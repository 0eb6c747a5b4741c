"""Modes of the density, by damped Fisher scoring.

A point is held as axes and ratios: W = axes.T @ axes and B = axes.T @ diag(ratios) @ axes. Along such
axes the Fisher information splits into 2 x 2 blocks, one for each entry of B with its twin in W.
"""

from typing import NamedTuple

import numpy as np

from bayeslr.models.normal.density import (
    BETWEEN,
    COUNT,
    WITHIN,
    Terms,
    Work,
    gradient,
    log_density,
    view_terms,
    view_work,
    work_for,
)
from bayeslr.numerics import lanes
from bayeslr.numerics.compiling import kernel, step
from bayeslr.numerics.lanes import Lanes, View, any_lane, choose, filled, view
from bayeslr.numerics.matrices import cholesky, copy_where, diagonalise, invert_lower, sandwich
from bayeslr.types import Array

MAX_STEPS = 200


class Modes(NamedTuple):
    """In blocks of lanes, like the terms that they come from."""

    covariances: Array  # (2, p, p): B and W
    frames: Array  # (2, p, p): the axes, and the ratios on a diagonal
    information: Array  # (3, p, p): the Fisher blocks' BB, BW and WW entries, along the axes
    heights: Array  # (): the log density


@step
def _information(terms: Terms, ratios: View, work: Work, out: View) -> None:
    size, precision = len(ratios), work.vector
    for i in range(size):
        for j in range(i + 1):
            out[0, i, j] = out[1, i, j] = out[2, i, j] = 0.0
    for term in range(len(terms.numbers)):
        numbers = terms.numbers[term]
        between, within = numbers[BETWEEN], numbers[WITHIN]
        count = choose(numbers[COUNT] > 0.0, numbers[COUNT], 0.0)
        for i in range(size):
            precision[i] = 1.0 / (between * ratios[i, i] + within)
            for j in range(i + 1):
                weight = count * precision[i] * precision[j]
                out[0, i, j] += weight * between * between
                out[1, i, j] += weight * between * within
                out[2, i, j] += weight * within * within


@step
def _scoring_step(
    terms: Terms, ratios: View, slopes: View, information: View, damping: Lanes, out: View
) -> Lanes:
    """Propose B and W along the axes, and give the gain in log density that an undamped step expects.

    Damping adds the information that known source means would bring, so a damped step is like EM's.
    """
    total = filled(0.0)
    for term in range(len(terms.numbers)):
        total += choose(terms.numbers[term, COUNT] > 0.0, terms.numbers[term, COUNT], 0.0)
    gain = filled(0.0)
    for i in range(len(ratios)):
        for j in range(i + 1):
            bb, bw, ww = information[0, i, j], information[1, i, j], information[2, i, j]
            in_b, in_w = slopes[0, i, j], slopes[1, i, j]
            gain += (ww * in_b * in_b - 2.0 * bw * in_b * in_w + bb * in_w * in_w) / (bb * ww - bw * bw)
            bb += damping * total / (ratios[i, i] * ratios[j, j])
            ww += damping * total
            reciprocal = 1.0 / (bb * ww - bw * bw)
            out[0, i, j] = out[0, j, i] = (ww * in_b - bw * in_w) * reciprocal
            out[1, i, j] = out[1, j, i] = (bb * in_w - bw * in_b) * reciprocal
        out[0, i, i] += ratios[i, i]
        out[1, i, i] += 1.0
    return 0.5 * gain


@step
def _reframe(point: View, axes: View, work: Work, out: View) -> None:
    """Find the axes and ratios of a B and W that are given along `axes`."""
    size, factor = len(axes), work.factor
    cholesky(point[1], factor, 0.0)
    for i in range(size):
        for j in range(size):
            total = filled(0.0)
            for k in range(i, size):
                total += factor[k, i] * axes[k, j]
            out[0, i, j] = total
    invert_lower(factor)
    for i in range(size):
        for j in range(i):
            factor[j, i] = 0.0
    sandwich(factor, point[0], out[1], work.vector)
    cholesky(out[1], factor, 0.0)
    valid = factor[size - 1, size - 1] > 0.0
    for i in range(size):
        out[1, i, i] = choose(valid, out[1, i, i], np.nan)
    diagonalise(out[1], out[0])


@step
def _covariances(frame: View, out: View) -> None:
    for i in range(len(out[0])):
        for j in range(i + 1):
            between, within = filled(0.0), filled(0.0)
            for k in range(len(out[0])):
                product = frame[0, k, i] * frame[0, k, j]
                between += frame[1, k, k] * product
                within += product
            out[0, i, j] = out[0, j, i] = between
            out[1, i, j] = out[1, j, i] = within


@step
def _climb(
    terms: Terms, work: Work, point: View, frame: View, information: View, spare: View, tolerance: float
) -> Lanes:
    trial_frame, slopes, trial_slopes = spare[0], spare[1], spare[2]
    height, damping, climbing = filled(-np.inf), filled(0.0), filled(1.0)
    for _ in range(MAX_STEPS):
        _reframe(point, frame[0], work, trial_frame)
        _covariances(trial_frame, point)
        trial_height = log_density(point, terms, work)
        better = climbing * (trial_height > height)
        gradient(terms, work, point)
        for level in range(2):
            sandwich(trial_frame[0], point[level], trial_slopes[level], work.vector)
            copy_where(better, trial_slopes[level], slopes[level])
            copy_where(better, trial_frame[level], frame[level])
        height = choose(better, trial_height, height)
        damping = choose(better, 0.1 * damping, choose(damping > 0.0, 10.0 * damping, 0.01))
        _information(terms, frame[1], work, information)
        gain = _scoring_step(terms, frame[1], slopes, information, damping, point)
        climbing *= (gain > tolerance) * (damping < 1e12)
        if not any_lane(climbing):
            break
    _covariances(frame, point)
    return height


@kernel
def _find(terms: Terms, space: Work, modes: Modes, spare: Array, tolerance: float) -> None:
    for block in range(len(modes.heights)):
        view(modes.heights)[block] = _climb(
            view_terms(terms, block),
            view_work(space),
            view(modes.covariances)[block],
            view(modes.frames)[block],
            view(modes.information)[block],
            view(spare),
            tolerance,
        )


def find_modes(terms: Terms, starts: Array, tolerance: float) -> Modes:
    """Climb from each lane's start until less than `tolerance` of log density seems left to gain."""
    blocks, _, size, _ = terms.means.shape
    square = (size, size)
    modes = Modes(*(lanes.zeros(blocks, *shape) for shape in ((2, *square), (2, *square), (3, *square), ())))
    modes.covariances[:] = starts
    modes.frames[:] = np.eye(size)[..., None]
    _find(terms, work_for(terms), modes, lanes.zeros(3, 2, *square), tolerance)
    return modes
