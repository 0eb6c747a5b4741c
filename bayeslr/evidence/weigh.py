"""The evidence that any likelihood gives."""

from __future__ import annotations

import math
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from bayeslr.data.limits import check_draws
from bayeslr.errors import InputError
from bayeslr.evidence.averages import average
from bayeslr.evidence.diagnostics import Diagnostics, diagnose
from bayeslr.evidence.lr_posterior import DRAWS, PRECISION, LrPosterior, check_precision, lr_posterior
from bayeslr.evidence.result import Evidence
from bayeslr.evidence.verbal import PROPOSITIONS, VerbalScale, as_scale
from bayeslr.models.protocol import Likelihood
from bayeslr.numerics.seeds import recordable_seed
from bayeslr.types import LN10, Array, PathLike, Seed

if TYPE_CHECKING:
    import xarray as xr

LEAST_DRAWS = 512
DOUBLINGS = 2


def check_prior_odds(prior_odds: float | None) -> None:
    if prior_odds is not None and not (isinstance(prior_odds, Real) and 0 < prior_odds < math.inf):
        raise InputError(f"prior_odds must be a number above zero; got {prior_odds!r}.")


def _mixed_posterior(
    likelihood: Likelihood, draws: int, rng: np.random.Generator
) -> tuple[xr.Dataset, Array, Diagnostics]:
    """Draw under M2, again and for longer while the chains have not mixed."""
    for doubling in range(DOUBLINGS + 1):
        posterior = likelihood.posterior("M2", draws * 2**doubling, rng)
        log_lr = likelihood.log_lr(posterior)
        diagnostics = diagnose(posterior, log_lr / LN10)
        if diagnostics.mixed:
            break
    return posterior, log_lr, diagnostics


def weigh_briefly(
    likelihood: Likelihood, *, precision: float = PRECISION, draws: int = DRAWS, rng: Seed = None
) -> LrPosterior:
    """Give only the Bayes factor, the LR's SD and the intervals, for jobs that need many of them."""
    check_precision(precision)
    check_draws(draws)
    generator = np.random.default_rng(rng)
    log_lr = likelihood.log_lr(likelihood.posterior("M2", draws, generator))
    return lr_posterior(likelihood, log_lr, precision, generator)


def weigh(
    likelihood: Likelihood,
    *,
    precision: float = PRECISION,
    draws: int = DRAWS,
    verbal: VerbalScale | PathLike | None = None,
    prior_odds: float | None = None,
    rng: Seed = None,
) -> Evidence:
    """Give the Bayes factor, Eq 13-16 and the intervals of any likelihood.

    Parameters
    ----------
    likelihood : Likelihood
        A model bound to its data and items. If it has `propositions`, two clauses that can follow "if",
        the result is worded with them.
    precision, draws, verbal, prior_odds, rng
        As in `compare`.

    Examples
    --------
    >>> from bayeslr.data.reading import read_case
    >>> from bayeslr.datasets import synthetic_glass
    >>> from bayeslr.models.normal.model import NormalModel
    >>> case = read_case(*synthetic_glass(), source="source")
    >>> likelihood = NormalModel(case.background).likelihood(case.control, case.recovered)
    >>> weigh(likelihood, rng=1).log10_bf > 0
    True
    """
    check_precision(precision)
    check_draws(draws)
    check_prior_odds(prior_odds)
    scale, seed = as_scale(verbal), recordable_seed(rng)
    generator, problem = np.random.default_rng(seed), likelihood.problem
    posterior, log_lr, diagnostics = _mixed_posterior(likelihood, max(draws, LEAST_DRAWS), generator)
    headline = lr_posterior(likelihood, log_lr, precision, generator)
    posterior_m1 = likelihood.posterior("M1", max(draws, LEAST_DRAWS), generator)
    log10_lr_m1 = likelihood.log_lr(posterior_m1) / LN10
    doubts = [
        line for drawn in (posterior, posterior_m1) for line in drawn.attrs.get("doubts", "").splitlines()
    ]
    warnings = [*headline.warnings, *diagnostics.warnings, *dict.fromkeys(doubts)]
    return Evidence(
        **vars(headline) | {"warnings": warnings},
        problem=problem,
        propositions=getattr(likelihood, "propositions", PROPOSITIONS[problem]),
        posterior=posterior,
        posterior_m1=posterior_m1,
        log10_lr_draws_m1=log10_lr_m1,
        averages=(
            average(headline.log10_lr_draws, "M2", problem, headline),
            average(log10_lr_m1, "M1", problem, headline),
        ),
        diagnostics=diagnostics,
        seed=seed,
        precision=float(precision),
        draws=int(draws),
        verbal=scale,
        prior_odds=prior_odds,
    )
