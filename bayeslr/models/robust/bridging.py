"""One case's Bayes factor, from chains that are each run on under both propositions.

A chain seldom leaves its grouping of the sources. The items make some groupings likelier than others, so each
chain is weighted by how well it predicts them. Without that, the Bayes factor comes out too high.

That weight can be judged early or late in a run. Early, it misses what the chain has yet to find. Late, it
counts twice what the chain has found, which shows in its draws as well. So the two are averaged.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from bayeslr.models.robust.case import CASE_SOURCES, TOGETHER, Case, common_log_lr
from bayeslr.models.robust.chains import Chain, Kept
from bayeslr.models.robust.readings import densities
from bayeslr.numerics.bridge import LEAST_SHARED_DRAWS, bennett
from bayeslr.numerics.estimate import Estimate
from bayeslr.numerics.ratios import jackknife_error
from bayeslr.types import Array, Proposition

PROPOSITIONS: tuple[Proposition, ...] = ("M2", "M1")
# Weights are noisy, so they are flattened until this many times the root of the number of chains count.
EFFECTIVE_CHAINS = 0.45
POWERS = np.linspace(1, 0, 41)
MOST_GROUPS = 64
SWEEPS_PER_GAIN, MOST_TO_SETTLE = 2.5, 160


class Run(NamedTuple):
    """One chain under one proposition, its draws of Eq 5 without twins, and how it predicted the items."""

    chain: Chain | None
    log_lrs: Array
    log_evidences: Array  # Judged early and late.
    gain: float  # How far the items' mean log density rose once the chain had them.
    kept: Kept


class Bridge(NamedTuple):
    """The log Bayes factor without twins, and each chain's weights.

    One rare grouping may suit the items far better than all others. `unflattened` is the value if it counts.
    """

    estimate: Estimate
    without_groups: Array  # The value without each group of chains in turn.
    unflattened: float
    early_and_late: Array  # The value by each of the two ways to judge the weights.
    weights: dict[Proposition, Array]


def _log_likelihood(log_densities: Array, proposition: Proposition) -> Array:
    return log_densities[:, TOGETHER] if proposition == "M1" else log_densities[:, :TOGETHER].sum(axis=1)


def run_both(
    chain: Chain, case: Case, sweeps: int, rng: np.random.Generator, keep: Mapping[Proposition, int] = {}
) -> dict[Proposition, Run]:
    """Run a chain on under each proposition: for half of `sweeps` to settle, and then for `sweeps`."""
    draws = chain.advance(sweeps // 2, rng, sweeps // 2, chain.background.period).packed
    before = densities(draws, case.items, CASE_SOURCES, case.depth)
    runs = {}
    for proposition in PROPOSITIONS:
        branch = chain.branch()
        # The first visit is to a state that has not seen the items.
        settling = branch.visit(case, proposition, sweeps // 2, rng)[0][1:]
        settled, kept = branch.visit(case, proposition, sweeps, rng, keep.get(proposition, 0))
        without, early, late = (_log_likelihood(each, proposition) for each in (before, settling, settled))
        log_evidences = np.array([bennett(without, -each)[0] for each in (early, late)])
        gain = late.mean() - without.mean()
        runs[proposition] = Run(branch, common_log_lr(settled), log_evidences, gain, kept)
    return runs


def sweeps_to_settle(runs: Sequence[dict[Proposition, Run]]) -> int:
    """Give the sweeps that a case needs. The further it moves the posterior, the longer chains drift."""
    gain = max(np.median([run[name].gain for run in runs]) for name in PROPOSITIONS)
    return round(min(SWEEPS_PER_GAIN * float(gain), MOST_TO_SETTLE))


def _weights(log_evidences: Array, effective: float) -> Array:
    """Give each proposition's weights, with a mean of 1, flattened until `effective` chains count."""
    weights = softmax(POWERS[:, None, None] * log_evidences, axis=2)
    enough = 1 / (weights**2).sum(axis=2).max(axis=1) >= effective
    return log_evidences.shape[1] * weights[enough.argmax()]


def join(runs: Sequence[dict[Proposition, Run]], effective: float | None = None) -> Bridge:
    """Bridge the weighted chains under M2 to those under M1, of which `effective` or more count.

    The error is the jackknife's over groups of chains. Where the posteriors barely overlap a few draws decide
    the value, and a linear approximation would give a third of its spread.
    """
    apart, together = (np.array([run[name].log_lrs for run in runs]) for name in PROPOSITIONS)
    timed = np.array([[run[name].log_evidences for run in runs] for name in PROPOSITIONS]).transpose(2, 0, 1)
    log_evidences, effective = timed.mean(axis=0), effective or EFFECTIVE_CHAINS * math.sqrt(len(runs))

    def solve(weights: Array) -> tuple[float, Array, Array]:
        scaled = (weights / weights.mean(axis=1, keepdims=True))[..., None]
        return bennett(apart, -together, weights=(scaled[0], scaled[1]))

    weights = _weights(log_evidences, effective)
    value, up, _ = solve(weights)
    groups = np.arange(len(runs)) % MOST_GROUPS
    without = np.array([solve(weights * (groups != group))[0] for group in np.unique(groups)])
    few = 2 * up.sum() < LEAST_SHARED_DRAWS
    doubts = ("the posteriors under the two propositions barely overlap",) * bool(few)
    estimate = Estimate(value, float(jackknife_error(without)), doubts)
    unflattened = solve(_weights(log_evidences, 0))[0]
    early_and_late = np.array([solve(_weights(each, effective))[0] for each in timed])
    named = dict(zip(PROPOSITIONS, weights, strict=True))
    return Bridge(estimate, without, unflattened, early_and_late, named)
