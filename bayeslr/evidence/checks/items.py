"""Checks that each item could belong with the background. The items are never compared with each other."""

import math

import numpy as np

from bayeslr.data.measurements import Case, Measurements
from bayeslr.data.summary import Summary
from bayeslr.evidence.checks.conflict import source_mean_test
from bayeslr.evidence.checks.predictive import Belief, excess_p_value, mean_p_value
from bayeslr.evidence.checks.result import LEVEL, Check
from bayeslr.evidence.checks.shape import has_full_rank
from bayeslr.models.prior import SourcePrior

OUTSIDE, ITEM_SPREAD = "item outside the background", "item's spread"
OUTSIDE_MEANING = (
    "The background says little about how common such an item is, so the size of the Bayes factor rests on "
    "the model's tails. Check the item's units, and that the background is the relevant population."
)
SPREAD_MEANING = (
    "One wild replicate, or fragments from several sources, can give strong support for different sources "
    "to items that share one. Look at the item's rows, and compare with --model robust."
)
_ALLOWED = ", which the specific source's prior allows"


def _tested(case: Case, source: SourcePrior | None) -> dict[str, Measurements]:
    """Leave out a control that has its own prior, which the conflict checks test it against."""
    items = {"the control": case.control, "the recovered item": case.recovered}
    return items if source is None else {"the recovered item": case.recovered}


def _worst(name: str, tests: list[tuple[float, str]], meaning: str) -> Check:
    if not tests:
        return Check(name, "model")
    p_value, finding = min(tests)
    return Check(name, "model", min(len(tests) * p_value, 1), finding, meaning)


def _new_mean_belief(summary: Summary, replicates: int) -> Belief | None:
    """Estimate the covariance of a new item's mean, `B + W / n`, erring on the large side."""
    size, df, scatter = len(summary.mean), summary.n_sources - 1.0, summary.between_scatter
    if df <= size or not has_full_rank(scatter):
        return None
    shares, noises = summary.sources / summary.n_sources, 1 / summary.replicates
    noise = float(shares @ noises)
    extra = max(1 / replicates - noise, 0)
    if not summary.within_df:
        return Belief(df, scatter)
    covariance, within = scatter / df, summary.within_scatter / summary.within_df
    # Satterthwaite's degrees of freedom, in the direction where W matters most.
    noisiest = min(float(Belief(1, covariance).roots(within, size).max(initial=0)), 1 / noise)
    unevenness = noisiest**2 * float(shares @ (noises - noise) ** 2)
    added = noisiest * extra
    effective = (1 + added) ** 2 / ((1 + unevenness) / df + added**2 / summary.within_df)
    df = max(min(df, effective), size)
    return Belief(df, df * (covariance + extra * within))


def outside_check(case: Case, source: SourcePrior | None) -> Check:
    """Look for an item whose mean no source of the population would have, by Hotelling's test."""
    summary, tests = case.background.summary, []
    for role, item in _tested(case, source).items():
        belief = _new_mean_belief(summary, len(item.values))
        if belief is None:
            continue
        offset = item.summary.mean - summary.mean
        p_value = mean_p_value(offset, belief, 1 + 1 / summary.n_sources)
        distance = math.sqrt(belief.df) * np.linalg.norm(belief.whitener @ offset)
        finding = f"{role} is {distance:.1f} SDs from the background's centre"
        if source is not None and p_value < LEVEL:  # Under M1 it follows the source's prior instead.
            p_value = max(p_value, source_mean_test(item, source)[0])
            finding += _ALLOWED * (p_value >= LEVEL)
        tests.append((p_value, finding))
    return _worst(OUTSIDE, tests, OUTSIDE_MEANING)


def spread_check(case: Case, source: SourcePrior | None) -> Check:
    """Look for an item whose rows vary more than a background source's."""
    summary, tests = case.background.summary, []
    size = len(summary.mean)
    if summary.within_df <= size or not has_full_rank(summary.within_scatter):
        return Check(ITEM_SPREAD, "model")
    pooled = Belief(summary.within_df, summary.within_scatter)
    for role, item in _tested(case, source).items():
        scatter, df = item.summary.within_scatter, item.summary.within_df
        if not df:
            continue
        p_value = excess_p_value(pooled, scatter, df)
        ratio = math.sqrt(pooled.roots(scatter, df).sum() * pooled.df / (df * size))
        finding = f"{role}'s rows have {ratio:.2g} times the SD of a background source's"
        if source is not None and p_value < LEVEL:
            p_value = max(p_value, excess_p_value(Belief(source.within_df, source.within_scale), scatter, df))
            finding += _ALLOWED * (p_value >= LEVEL)
        tests.append((p_value, finding))
    return _worst(ITEM_SPREAD, tests, SPREAD_MEANING)
