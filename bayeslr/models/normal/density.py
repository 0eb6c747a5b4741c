"""The posterior density of B and W, with the source means and the population mean integrated out.

The prior and the likelihood are both products of terms of one form,

    det(C) ** (-count / 2) * exp(-trace(inv(C) @ (scatter + weight * outer(mean - mu))) / 2),

where C = between * B + within * W. The density is taken against the measure
det(B) ** (-(p + 1) / 2) dB, and likewise for W. A map B -> A B A' leaves that measure unchanged, so
moving draws from one posterior onto another needs no Jacobian.
"""

from typing import Any, NamedTuple

from bayeslr.numerics import lanes
from bayeslr.numerics.compiling import kernel, step
from bayeslr.numerics.lanes import Lanes, View, filled, view
from bayeslr.numerics.matrices import dot, invert, sandwich
from bayeslr.types import Array

BETWEEN, WITHIN, COUNT, WEIGHT = range(4)


class Terms(NamedTuple):
    """Densities in lanes. The shapes below leave out the last axis, of lanes."""

    numbers: Any  # (blocks, terms, 4): BETWEEN, WITHIN, COUNT, WEIGHT
    means: Any  # (blocks, terms, p)
    scatters: Any  # (blocks, terms, p, p)
    prior_mean: Any  # (p,)
    prior_precision: Any  # (p, p): of the population mean; zero under the conjugate prior


class Work(NamedTuple):
    """What `log_density` finds on its way, and scratch space."""

    precisions: Any  # (terms, p, p): each inv(C)
    mean: Any  # (p,): the mean of mu given B and W
    mean_cov: Any  # (p, p): its covariance
    factor: Any  # (p, p): after log_density, mean_cov = factor.T @ factor
    matrices: Any  # (2, p, p)
    vector: Any  # (p,)


def work_for(terms: Terms) -> Work:
    _, count, size, _ = terms.means.shape
    square = (size, size)
    return Work(
        *(lanes.zeros(*shape) for shape in ((count, *square), (size,), square, square, (2, *square), (size,)))
    )


@step
def view_terms(terms: Terms, block: int) -> Terms:
    return Terms(
        view(terms.numbers)[block],
        view(terms.means)[block],
        view(terms.scatters)[block],
        view(terms.prior_mean),
        view(terms.prior_precision),
    )


@step
def view_work(work: Work) -> Work:
    return Work(view(work[0]), view(work[1]), view(work[2]), view(work[3]), view(work[4]), view(work[5]))


@step
def _invert_covariances(covariances: View, terms: Terms, work: Work) -> Lanes:
    """Find each term's inv(C), and give the sum of count * log det(C)."""
    total = filled(0.0)
    for term in range(len(terms.numbers)):
        numbers, matrix = terms.numbers[term], work.precisions[term]
        between, within = numbers[BETWEEN], numbers[WITHIN]
        for i in range(len(matrix)):
            for j in range(i + 1):
                matrix[i, j] = between * covariances[0, i, j] + within * covariances[1, i, j]
        total += numbers[COUNT] * invert(matrix, work.factor)
    return total


@step
def _condition_mean(terms: Terms, work: Work) -> Lanes:
    """Find the normal distribution of mu, and give the log determinant of its precision."""
    size = len(work.mean)
    for i in range(size):
        pull = dot(terms.prior_precision[i], terms.prior_mean, size)
        for j in range(i + 1):
            work.mean_cov[i, j] = terms.prior_precision[i, j]
        for term in range(len(terms.numbers)):
            weight, row = terms.numbers[term, WEIGHT], work.precisions[term, i]
            pull += weight * dot(row, terms.means[term], size)
            for j in range(i + 1):
                work.mean_cov[i, j] += weight * row[j]
        work.vector[i] = pull
    result = invert(work.mean_cov, work.factor)
    for i in range(size):
        work.mean[i] = dot(work.mean_cov[i], work.vector, size)
    return result


@step
def _distance_from_mean(point: View, precision: View, work: Work) -> Lanes:
    size, total = len(point), filled(0.0)
    for i in range(size):
        work.vector[i] = point[i] - work.mean[i]
    for i in range(size):
        total += work.vector[i] * dot(precision[i], work.vector, size)
    return total


@step
def log_density(covariances: View, terms: Terms, work: Work) -> Lanes:
    """Evaluate the density at `covariances`, which holds B and W. It is NaN if either is indefinite."""
    total = _invert_covariances(covariances, terms, work) + _condition_mean(terms, work)
    total += _distance_from_mean(terms.prior_mean, terms.prior_precision, work)
    for term in range(len(terms.numbers)):
        precision = work.precisions[term]
        total += terms.numbers[term, WEIGHT] * _distance_from_mean(terms.means[term], precision, work)
        for i in range(len(precision)):
            total += dot(precision[i], terms.scatters[term, i], len(precision))
    return -0.5 * total


@step
def _expected_scatter(term: int, terms: Terms, work: Work, out: View) -> None:
    """Average a term's scatter about mu over the distribution of mu."""
    weight, mean = terms.numbers[term, WEIGHT], terms.means[term]
    for i in range(len(out)):
        for j in range(i + 1):
            about_mean = (mean[i] - work.mean[i]) * (mean[j] - work.mean[j]) + work.mean_cov[i, j]
            out[i, j] = out[j, i] = terms.scatters[term, i, j] + weight * about_mean


@step
def gradient(terms: Terms, work: Work, out: View) -> None:
    """Give twice the log density's gradients in B and in W, at the point of the last `log_density`."""
    size, scatter, product = len(work.mean), work.matrices[0], work.matrices[1]
    for i in range(size):
        for j in range(size):
            out[0, i, j] = out[1, i, j] = 0.0
    for term in range(len(terms.numbers)):
        numbers, precision = terms.numbers[term], work.precisions[term]
        _expected_scatter(term, terms, work, scatter)
        sandwich(precision, scatter, product, work.vector)
        between, within, count = numbers[BETWEEN], numbers[WITHIN], numbers[COUNT]
        for i in range(size):
            for j in range(i + 1):
                slope = product[i, j] - count * precision[i, j]
                out[0, i, j] = out[0, j, i] = out[0, i, j] + between * slope
                out[1, i, j] = out[1, j, i] = out[1, i, j] + within * slope


@kernel
def _evaluate(
    draws: Array, maps: Array, all_terms: Terms, space: Work, moved: Array, out: Array, noise: Array
) -> None:
    work, point = view_work(space), view(moved)
    for block in range(len(maps)):
        terms = view_terms(all_terms, block)
        for draw in range(len(draws)):
            for level in range(2):
                sandwich(view(maps)[block, level], view(draws)[draw, level], point[level], work.vector)
            view(out)[block, draw] = log_density(point, terms, work)
            if len(noise):
                mean = view(noise)[draw]
                for i in range(len(mean)):
                    total = work.mean[i]
                    for k in range(i, len(mean)):
                        total += work.factor[k, i] * mean[k]
                    mean[i] = total


def moved_log_density(draws: Array, maps: Array, terms: Terms, noise: Array | None = None) -> Array:
    """Evaluate each block's density at every draw, after moving B and W by that block's two maps.

    If standard normal `noise` is given, it is turned into draws of mu given each B and W.
    """
    out = lanes.zeros(len(maps), len(draws))
    noise = lanes.zeros(0, 0) if noise is None else noise
    _evaluate(draws, maps, terms, work_for(terms), lanes.zeros(*draws.shape[1:-1]), out, noise)
    return out
