"""What a model offers, so that estimators, intervals, validation and studies are written once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.models.prior import Prior
from bayeslr.numerics.estimate import Estimate
from bayeslr.types import Array, Problem, Proposition

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Effort:
    """How hard to work on a likelihood, unless the user says otherwise."""

    precision: float = 0.005
    draws: int = 4096
    most_rhat: float = 1.01
    least_ess: float = 400


class Likelihood(Protocol):
    """A model together with its prior, its data and the items in question.

    It may also have `effort`, an `Effort` of its own; `propositions`, two clauses that can follow "if"; and
    `remarks`, sentences on its Bayes factor that join the warnings.
    """

    @property
    def problem(self) -> Problem:
        """Whether Eq 13 and 15 ("common") or Eq 14 and 16 ("specific") apply."""

    def posterior(self, proposition: Proposition, draws: int, rng: np.random.Generator) -> xr.Dataset:
        """Draw the parameters given all the data: at least `draws` in all, over `chain` and `draw`.

        Any cause to distrust the draws goes in `attrs["doubts"]`, one a line.
        """

    def log_lr(self, parameters: xr.Dataset) -> Array:
        """Evaluate the natural log of the LR function (Eq 5, 6), with shape (chain, draw)."""

    def log_moment(self, power: int, precision: float, rng: np.random.Generator) -> Estimate:
        """Give the log of the mean of `LR ** power` over the posterior under M2, infinite if it diverges.

        Power 1 is the Bayes factor, and power 2 gives Theorem 3's SD. The value must be right even
        where the two posteriors do not overlap: a closed form, or `numerics.bridge.log_ratio_along`.
        `precision` is the standard error to aim for, in natural logs.
        """


@dataclass(frozen=True, eq=False)
class PairValues:
    """log10 values and their standard errors, each with shape (controls, recovered)."""

    log10_lr: Array
    log10_mcse: Array


def pair_tolerance(log10_lr: Array) -> Array:
    """Give how far, in log10, a pair's value may be from the Bayes factor that `compare` gives."""
    return np.maximum(0.05, 0.02 * np.abs(log10_lr))


class PairScorer(Protocol):
    """A model fitted to a background once, for use on many pairs."""

    def pairs(self, controls: Measurements, recovered: Measurements, rng: np.random.Generator) -> PairValues:
        """Score every source of `controls` against every source of `recovered`.

        It uses one core, releases the GIL for its heavy work, and may be called from several threads.
        """


class Model(PairScorer, Protocol):
    """A Bayesian model, built as `Model(background, prior, problem, rng)`."""

    @property
    def prior(self) -> Prior:
        """The prior in use, with its features in the background's order."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """What a reader should know about the fit."""

    def likelihood(self, control: Measurements, recovered: Measurements) -> Likelihood:
        """Bind the model to two items."""
