"""The two-class model bound to one sample."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayeslr.models.two_class.conjugate import Moments, NormalInverseWishart, log_normal_density
from bayeslr.numerics.estimate import Estimate
from bayeslr.types import LN10, Array, Problem, Proposition

if TYPE_CHECKING:
    import xarray as xr

CHAINS = 4


@dataclass(frozen=True, eq=False)
class TwoClassLikelihood:
    """A `Likelihood` in which the sample joins the first class's data under M1, and the second's under M2.

    Attributes
    ----------
    first, second : NormalInverseWishart
        Each class's posterior, given its own data alone.
    sample : Moments
    features : tuple of str
    propositions : (str, str)
        M1 and M2 in words.
    warnings : tuple of str
        What the reader noticed.
    """

    first: NormalInverseWishart
    second: NormalInverseWishart
    sample: Moments
    features: tuple[str, ...] = ()
    propositions: tuple[str, str] = ("the sample is from the first class", "it is from the second")
    warnings: tuple[str, ...] = ()

    @property
    def problem(self) -> Problem:
        return "specific"

    @property
    def log10_bf(self) -> float:
        """The exact Bayes factor: for a sample of one row, a ratio of Student-t densities."""
        return (self.first.log_predictive(self.sample) - self.second.log_predictive(self.sample)) / LN10

    def _given_sample(self, proposition: Proposition) -> tuple[NormalInverseWishart, NormalInverseWishart]:
        if proposition == "M1":
            return self.first.given(self.sample), self.second
        return self.first, self.second.given(self.sample)

    def posterior(self, proposition: Proposition, draws: int, rng: np.random.Generator) -> xr.Dataset:
        """Draw `first_mean`, `first_cov`, `second_mean` and `second_cov`, exactly and independently."""
        import xarray as xr

        shape = CHAINS, -(-draws // CHAINS)
        variables: dict[str, tuple] = {}
        for name, part in zip(("first", "second"), self._given_sample(proposition), strict=True):
            mean, covariance = (
                drawn.reshape(*shape, *drawn.shape[1:]) for drawn in part.draw(CHAINS * shape[1], rng)
            )
            variables[f"{name}_mean"] = (("chain", "draw", "feature"), mean)
            variables[f"{name}_cov"] = (("chain", "draw", "feature", "feature2"), covariance)
        features = list(self.features or range(len(self.sample.mean)))
        labels = {
            "chain": range(shape[0]),
            "draw": range(shape[1]),
            "feature": features,
            "feature2": features,
        }
        return xr.Dataset(variables, labels, {"doubts": "\n".join(self.warnings)})

    def log_lr(self, parameters: xr.Dataset) -> Array:
        """Evaluate the LR function, which is Eq 1 of the fire debris paper, at each draw."""
        first, second = (
            log_normal_density(
                self.sample, parameters[f"{name}_mean"].values, parameters[f"{name}_cov"].values
            )
            for name in ("first", "second")
        )
        return first - second

    def log_moment(self, power: int, precision: float, rng: np.random.Generator) -> Estimate:
        """Give the log of the mean of `LR ** power` under M2, in closed form.

        The classes are independent, and the sample counts `power` times for the first and `1 - power`
        times for the second. The moment is infinite if that leaves an improper posterior.
        """
        counted = self.first.log_predictive(self.sample.times(power))
        counted += self.second.log_predictive(self.sample.times(1 - power))
        return Estimate(counted - self.second.log_predictive(self.sample))
