"""The normal model bound to two items, from sufficient statistics alone."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayeslr.data.summary import Summary
from bayeslr.models.normal import lr_function
from bayeslr.models.normal.divergence import diverges
from bayeslr.models.normal.posterior import Posterior
from bayeslr.models.normal.source import SourceModel
from bayeslr.models.normal.terms import Density, Item, log_constant, tempered_sources
from bayeslr.models.prior import Prior
from bayeslr.numerics.bridge import log_ratio_along
from bayeslr.numerics.estimate import Estimate
from bayeslr.types import Array, Problem, Proposition

if TYPE_CHECKING:
    import xarray as xr

BATCH = 1024
# The most draws that one moment may spend, times the cost of a draw in matrix entries and terms.
WORK_LIMIT = 2e9
MOST_DRAWS = 2**23


def whitening(background: Summary, prior: Prior) -> Array:
    """Give a map of the features under which W is near the identity."""
    within = (prior.within_scale + background.within_scatter) / (prior.within_df + background.within_df)
    return np.linalg.inv(np.linalg.cholesky(within))


def labelled(draws: dict[str, Array], features: tuple[str, ...]) -> xr.Dataset:
    import xarray as xr

    dims = ("chain", "draw", "feature", "feature2")
    chains, length = draws["mu"].shape[:2]
    labels = (np.arange(chains), np.arange(length), list(features), list(features))
    variables = {name: (dims[: values.ndim], values) for name, values in draws.items()}
    return xr.Dataset(variables, dict(zip(dims, labels, strict=True)))


class NormalLikelihood:
    """Implements `protocol.Likelihood`.

    The prior's features are in the summaries' order, and for the specific source it has a `source`.
    """

    def __init__(
        self, background: Summary, control: Summary, recovered: Summary, prior: Prior, problem: Problem
    ) -> None:
        self.problem, self.features = problem, prior.features
        self.control, self.recovered = Item.of(control), Item.of(recovered)
        self._centre, matrix = background.mean, whitening(background, prior)
        # With the items' offsets on the first axes, a huge one cannot swamp the other axes in rounding.
        offsets = np.array([recovered.mean - control.mean, recovered.mean - self._centre]) @ matrix.T
        largest_first = offsets[np.argsort(-np.linalg.norm(offsets, axis=1))]
        matrix = np.linalg.qr(largest_first.T, mode="complete")[0].T @ matrix
        self._to_units = np.linalg.inv(matrix)
        self._items = [Item.of(item.mapped(self._centre, matrix)) for item in (control, recovered)]
        self._background = Density.of_background(background, prior, self._centre, matrix)
        if problem == "specific":
            assert prior.source is not None
            self._source = SourceModel(prior.source, self._centre, matrix)
        self._rungs: dict[tuple[float, ...], Posterior] = {}

    def _sources(self, power: float) -> list[tuple[float, Item]]:
        return tempered_sources(self.problem, self._items[0], self._items[1], power)

    def _rung(self, power: int, weight: float = 1.0) -> Posterior:
        """Give the population's part of the posterior under M2 times `LR ** power`.

        The items' share of it is raised to `weight`.
        """
        sources = [(weight * own, item) for own, item in self._sources(power) if weight]
        key = tuple(own for own, _ in sources)
        if key not in self._rungs:
            self._rungs[key] = Posterior(self._background.with_sources(sources))
        return self._rungs[key]

    def _path(self, power: int, place: float) -> Posterior:
        """Fade the items out of M2 as `place` goes from -1 to 0, and in again as it goes on to 1.

        On the direct path B and W compete to explain a far item, and the posterior jumps between them.
        A far item still counts at a tiny weight, hence the fourth power.
        """
        return self._rung(power if place > 0 else 0, place**4)

    def posterior(self, proposition: Proposition, draws: int, rng: np.random.Generator) -> xr.Dataset:
        power = int(proposition == "M1")
        drawn = self._rung(power).parameters(draws, self._centre, self._to_units, rng)
        if self.problem == "specific":
            rows = self._items[0].joined(self._items[1], power)
            means, within = self._source.draw(rows, math.prod(drawn["mu"].shape[:2]), rng)
            drawn["mu_s"] = (self._centre + means @ self._to_units.T).reshape(drawn["mu"].shape)
            drawn["W_s"] = (self._to_units @ within @ self._to_units.T).reshape(drawn["W"].shape)
        # The source's own draws are independent, and need no diagnosis.
        return labelled(drawn, self.features).assign_attrs(diagnosed="mu B W")

    def log_lr(self, parameters: xr.Dataset) -> Array:
        arrays = {str(name): variable.values for name, variable in parameters.data_vars.variables.items()}
        stacks = {name: array.reshape(-1, *array.shape[2:]) for name, array in arrays.items()}
        values = lr_function.log_lr(stacks, self.control, self.recovered, self.problem)
        return values.reshape(arrays["mu"].shape[:2])

    def log_moment(self, power: int, precision: float, rng: np.random.Generator) -> Estimate:
        exact = log_constant(self._sources(power)) - log_constant(self._sources(0))
        if self.problem == "specific":
            if power > 1 and diverges(self._background.with_sources(self._sources(power))):
                return Estimate(math.inf)
            control, recovered = self._items
            exact += self._source.log_marginal(control.joined(recovered, power))
            exact -= self._source.log_marginal(control)
        budget = min(int(WORK_LIMIT / self._background.scatters.size), MOST_DRAWS)
        end = 1.0 if self._sources(power) else 0.0
        path, align = partial(self._path, power), partial(Posterior.align, precision=precision, rng=rng)
        ratio = log_ratio_along(path, -1.0, end, precision, rng, batch=BATCH, budget=budget, align=align)
        return ratio + Estimate(float(exact))
