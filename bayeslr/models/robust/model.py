"""The robust model, fitted to a background."""

from dataclasses import replace
from threading import Lock

import numpy as np

from bayeslr.data import limits
from bayeslr.data.measurements import Measurements
from bayeslr.models.prior import Prior
from bayeslr.models.protocol import PairValues
from bayeslr.models.robust.ensemble import Ensemble
from bayeslr.models.robust.likelihood import RobustLikelihood
from bayeslr.models.robust.pairs import RobustScorer
from bayeslr.models.robust.settings import Settings, robust_default_prior, without_blunders
from bayeslr.types import Problem

MAX_FEATURES, MAX_ROWS = 50, 500_000


class RobustModel:
    """A mixture of two-level models with heavy tails at every level. Implements `protocol.Model`.

    Parameters
    ----------
    background : Measurements
    prior : Prior or None
        Its mean and between-source parts are the prior of the class means' distribution. The classes' own
        B and W are spread around typical values, whose priors have its centres and degrees of freedom.
        With None, it is the default prior of the background without its gross outliers.
    problem : {"common", "specific"}
    rng : numpy.random.Generator

    Attributes
    ----------
    prior : Prior
        The prior in use, with its features in the background's order.
    warnings : tuple of str

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> rows = rng.normal(size=(40, 1, 2)) + 0.1 * rng.normal(size=(40, 3, 2))
    >>> data = Measurements.from_rows(rows.reshape(-1, 2), np.arange(120) // 3)
    >>> model = RobustModel(data.take_sources(range(38)), None, "common", rng)
    >>> items = data.take_sources([38, 39])
    >>> (model.pairs(items, items, rng).log10_lr > 0).tolist()
    [[True, False], [False, True]]
    """

    def __init__(
        self, background: Measurements, prior: Prior | None, problem: Problem, rng: np.random.Generator
    ) -> None:
        name, remedy = background.origin.name, "The normal model takes more."
        limits.check(
            len(background.features), MAX_FEATURES, "features in the robust model", name=name, remedy=remedy
        )
        limits.check(len(background.values), MAX_ROWS, "rows in the robust model", name=name, remedy=remedy)
        self.problem = problem
        self.warnings: tuple[str, ...] = ()
        if problem == "specific" and prior is not None and prior.source is not None:
            self.warnings = (
                f"{prior.name}: its field source is not used. The robust model takes the specific source "
                "to be a member of the population.",
            )
        regular = without_blunders(background)
        self.prior = replace(
            robust_default_prior(regular) if prior is None else prior.aligned_with(background), source=None
        )
        self._ensemble = Ensemble(background, Settings(regular, self.prior), rng)
        self._scorer: RobustScorer | None = None
        self._lock = Lock()

    def likelihood(self, control: Measurements, recovered: Measurements) -> RobustLikelihood:
        """Bind the model to two items."""
        return RobustLikelihood(self._ensemble, control, recovered, self.problem)

    def pairs(self, controls: Measurements, recovered: Measurements, rng: np.random.Generator) -> PairValues:
        """Score every source of `controls` against every source of `recovered`. Calls share their draws."""
        with self._lock:
            self._scorer = self._scorer or RobustScorer(self._ensemble)
        return self._scorer.pairs(controls, recovered, rng)
