"""The normal model with its background and prior."""

from __future__ import annotations

from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.models.default_prior import default_prior, prior_warnings
from bayeslr.models.normal.likelihood import NormalLikelihood, labelled, whitening
from bayeslr.models.normal.posterior import Posterior
from bayeslr.models.normal.terms import Density
from bayeslr.models.prior import Prior
from bayeslr.models.prior_source import with_source
from bayeslr.models.protocol import PairValues
from bayeslr.types import Problem, Seed

if TYPE_CHECKING:
    import xarray as xr

    from bayeslr.models.normal.pairs import PairScorer


class NormalModel:
    """Implements `protocol.Model`."""

    def __init__(
        self,
        background: Measurements,
        prior: Prior | None = None,
        problem: Problem = "common",
        rng: Seed = None,
    ) -> None:
        self.summary, self.problem, self._rng = background.summary, problem, rng
        if prior is None:
            self.prior = default_prior(background)
        else:
            self.prior = (
                with_source(prior, background) if problem == "specific" else prior.aligned_with(background)
            )
        self.warnings = prior_warnings(prior, background)
        self._scorer: PairScorer | None = None
        self._fitting = Lock()

    def likelihood(self, control: Measurements, recovered: Measurements) -> NormalLikelihood:
        return NormalLikelihood(self.summary, control.summary, recovered.summary, self.prior, self.problem)

    def posterior(self, draws: int, rng: np.random.Generator) -> xr.Dataset:
        """Draw the population's parameters given the background alone."""
        centre, matrix = self.summary.mean, whitening(self.summary, self.prior)
        posterior = Posterior(Density.of_background(self.summary, self.prior, centre, matrix))
        return labelled(
            posterior.parameters(draws, centre, np.linalg.inv(matrix).astype(float), rng), self.prior.features
        )

    def pairs(self, controls: Measurements, recovered: Measurements, rng: np.random.Generator) -> PairValues:
        from bayeslr.models.normal.pairs import PairScorer

        with self._fitting:
            if self._scorer is None:
                self._scorer = PairScorer(
                    self.summary, self.prior, self.problem, np.random.default_rng(self._rng)
                )
        return self._scorer.pairs(controls, recovered, rng)
