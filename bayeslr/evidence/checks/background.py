"""Checks of the normal model on the background."""

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.evidence.checks.predictive import Belief
from bayeslr.evidence.checks.result import Check
from bayeslr.evidence.checks.shape import Leverages, anderson_darling, has_full_rank
from bayeslr.types import Array

TAILS, OUTLIER, SPREAD, POPULATION = (
    "heavy tails",
    "outlying replicate",
    "unequal spread",
    "non-normal population",
)
WITHIN_MEANING = (
    "The normal model takes all sources to vary alike and never wildly. So it can give strong support for "
    "different sources to two items from one variable source, and too little to two from steady ones. "
    "Look for errors in the data, and compare with --model robust."
)
POPULATION_MEANING = (
    "The normal model then misjudges how rare an item is, and overstates a match that lies in a cluster or "
    "a long tail. Consider logs of the features, and compare with --model robust."
)
_FEWEST_SOURCES = 8
_SCORING_STEPS = 4


def replicate_checks(background: Measurements) -> list[Check]:
    """Look for heavy tails, an outlying replicate and unequal spread."""
    leverages = Leverages.within(background)
    if leverages is None:
        return [Check(name, "model") for name in (TAILS, OUTLIER, SPREAD)]
    ratio, p_tails = leverages.kurtosis()
    row, distance, p_outlier = leverages.worst()
    code = background.codes[row]
    sources, spreads, p_spread = leverages.spreads()
    tests = {
        TAILS: (p_tails, f"the replicates' kurtosis is {ratio:.2f} times the normal value"),
        OUTLIER: (
            p_outlier,
            f"replicate {(background.codes[: row + 1] == code).sum()} of source {background.labels[code]} "
            f"is {distance:.1f} SDs from the others",
        ),
        SPREAD: (
            p_spread,
            f"the sources' SDs are {spreads.min():.2g} to {spreads.max():.2g} times the pooled one, "
            f"the largest in {background.labels[sources[spreads.argmax()]]}",
        ),
    }
    return [Check(name, "model", *test, WITHIN_MEANING) for name, test in tests.items()]


def canonical_means(background: Measurements) -> Array | None:
    """Give the source means on the axes that best tell sources apart, rescaled to a common variance.

    The axes depend only on the two scatter matrices. So with equal replicate counts, each column is
    distributed exactly as a standardised normal sample.
    """
    summary, size = background.summary, len(background.features)
    means, counts = background.means, background.counts
    knows_within = summary.within_df >= size + 3 and has_full_rank(summary.within_scatter)
    if not knows_within:  # Then only sources with equal replicate counts are comparable.
        means = means[counts == summary.replicates[summary.sources.argmax()]]
    offsets = means - means.mean(axis=0)
    scatter = offsets.T @ offsets
    if len(means) < max(_FEWEST_SOURCES, size + 4) or not has_full_rank(scatter):
        return None
    white = Belief(len(means) - 1, scatter / (len(means) - 1)).whitener
    if not knows_within:
        return offsets @ white.T
    within, axes = np.linalg.eigh(white @ summary.within_scatter @ white.T / summary.within_df)
    scores = offsets @ (white.T @ axes)
    if len(summary.replicates) > 1:
        for column, variance in zip(scores.T, within, strict=True):
            column[:] = _equalised(column, variance / counts)
    return scores


def _equalised(scores: Array, noise: Array) -> Array:
    """Standardise scores of unit variance overall, each of which has variance `B + noise`."""
    between = max(1 - float(noise.mean()), 0)
    for _ in range(_SCORING_STEPS):  # Fisher scoring gives well-replicated sources their due weight in B.
        precisions = 1 / (between + noise)
        scores = scores - precisions @ scores / precisions.sum()
        between = max(float(precisions**2 @ (scores**2 - noise) / (precisions @ precisions)), 0)
    return scores / np.sqrt(between + noise)


def population_leverages(scores: Array) -> Leverages | None:
    """Give the leverages of the source means, taken as one sample."""
    return Leverages.within(Measurements.from_rows(scores))


def population_check(background: Measurements) -> Check:
    """Look for clusters, skew or long tails among the source means."""
    scores = canonical_means(background)
    leverages = None if scores is None else population_leverages(scores)
    if scores is None or leverages is None:
        return Check(POPULATION, "model")
    ratio, p_tails = leverages.kurtosis()
    p_axes = np.array([anderson_darling(column) for column in scores.T])
    p_shape = float(p_axes.min()) * len(p_axes)
    finding = f"the source means' kurtosis is {ratio:.2f} times the normal value"
    if p_shape < min(p_tails, 0.01):
        worst = scores[:, p_axes.argmin()]
        offsets = background.means - background.means.mean(axis=0)
        finding = "the source means are clustered, skewed or long-tailed"
        if len(worst) == len(offsets):
            closest = np.abs(worst @ offsets / offsets.std(axis=0)).argmax()
            finding += f", in a direction close to {background.features[closest]}"
    return Check(POPULATION, "model", min(2 * p_tails, 2 * p_shape, 1), finding, POPULATION_MEANING)
