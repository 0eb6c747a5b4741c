"""The evidence that any likelihood gives."""

from __future__ import annotations

import math
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from bayeslr.data.limits import check_draws
from bayeslr.errors import InputError
from bayeslr.evidence.averages import average
from bayeslr.evidence.diagnostics import Diagnostics, diagnose
from bayeslr.evidence.lr_posterior import LrPosterior, check_precision, lr_posterior
from bayeslr.evidence.result import Evidence
from bayeslr.evidence.verbal import PROPOSITIONS, VerbalScale, as_scale
from bayeslr.models.protocol import Effort, Likelihood
from bayeslr.numerics.seeds import recordable_seed
from bayeslr.types import LN10, Array, PathLike, Seed

if TYPE_CHECKING:
    import xarray as xr

LEAST_DRAWS = 512
DOUBLINGS = 2


def check_prior_odds(prior_odds: float | None) -> None:
    if prior_odds is not None and not (isinstance(prior_odds, Real) and 0 < prior_odds < math.inf):
        raise InputError(f"prior_odds must be a number above zero; got {prior_odds!r}.")


def _effort(likelihood: Likelihood, precision: float | None, draws: int | None) -> Effort:
    asked = {name: value for name, value in (("precision", precision), ("draws", draws)) if value is not None}
    effort = replace(getattr(likelihood, "effort", Effort()), **asked)  # type: ignore[arg-type]
    check_precision(effort.precision)
    check_draws(effort.draws)
    return replace(effort, draws=max(effort.draws, LEAST_DRAWS))


def _mixed_posterior(
    likelihood: Likelihood, effort: Effort, rng: np.random.Generator
) -> tuple[xr.Dataset, Array, Diagnostics]:
    """Draw under M2, again and for longer while the chains have not mixed."""
    for doubling in range(DOUBLINGS + 1):
        posterior = likelihood.posterior("M2", effort.draws * 2**doubling, rng)
        log_lr = likelihood.log_lr(posterior)
        diagnostics = diagnose(posterior, log_lr / LN10)
        if not diagnostics.warnings(effort):
            break
    return posterior, log_lr, diagnostics


def weigh_briefly(
    likelihood: Likelihood, *, precision: float | None = None, draws: int | None = None, rng: Seed = None
) -> LrPosterior:
    """Give only the Bayes factor, the LR's SD and the intervals, for jobs that need many of them."""
    effort = _effort(likelihood, precision, draws)
    generator = np.random.default_rng(rng)
    log_lr = likelihood.log_lr(likelihood.posterior("M2", effort.draws, generator))
    return lr_posterior(likelihood, log_lr, effort.precision, generator)


def weigh(
    likelihood: Likelihood,
    *,
    precision: float | None = None,
    draws: int | None = None,
    verbal: VerbalScale | PathLike | None = None,
    prior_odds: float | None = None,
    rng: Seed = None,
) -> Evidence:
    """Give the Bayes factor, Eq 13-16 and the intervals of any likelihood.

    Parameters
    ----------
    likelihood : Likelihood
        A model bound to its data and items.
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
    effort = _effort(likelihood, precision, draws)
    check_prior_odds(prior_odds)
    scale, seed = as_scale(verbal), recordable_seed(rng)
    generator, problem = np.random.default_rng(seed), likelihood.problem
    posterior, log_lr, diagnostics = _mixed_posterior(likelihood, effort, generator)
    headline = lr_posterior(likelihood, log_lr, effort.precision, generator)
    posterior_m1 = likelihood.posterior("M1", effort.draws, generator)
    log10_lr_m1 = likelihood.log_lr(posterior_m1) / LN10
    doubts = [
        line for drawn in (posterior, posterior_m1) for line in drawn.attrs.get("doubts", "").splitlines()
    ]
    warnings = [*headline.warnings, *diagnostics.warnings(effort), *dict.fromkeys(doubts)]
    warnings += getattr(likelihood, "remarks", ())
    if precision is None and headline.converged and headline.log10_bf_mcse > Effort.precision:
        warnings.append(
            "This model is costly, so by default it stopped at a standard error of "
            f"{headline.log10_bf_mcse:.2g} in log10, short of the usual {Effort.precision}. "
            "A smaller --precision makes it work longer."
        )
    return Evidence(
        **vars(replace(headline, warnings=warnings)),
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
        precision=float(effort.precision),
        draws=int(effort.draws),
        verbal=scale,
        prior_odds=prior_odds,
    )
