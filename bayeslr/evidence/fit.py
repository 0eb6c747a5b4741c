"""Fit the normal model to one data set."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import xarray as xr

from bayeslr.data.limits import check_draws
from bayeslr.data.measurements import Measurements
from bayeslr.data.reading import Data, ReadOptions, Source, read_measurements
from bayeslr.display import Displayed, Section, warning_sections
from bayeslr.evidence import wording
from bayeslr.evidence.checks import Checks, run_checks
from bayeslr.evidence.diagnostics import Diagnostics, diagnose
from bayeslr.evidence.stored import Stored
from bayeslr.evidence.weigh import LEAST_DRAWS
from bayeslr.models.normal.model import NormalModel
from bayeslr.models.prior import Prior, as_prior
from bayeslr.models.prior_display import beside_sd
from bayeslr.models.protocol import Effort
from bayeslr.numerics.seeds import recordable_seed
from bayeslr.types import Array, PathLike, Seed

DRAWS = 8192
QUANTILES = {"median": 0.5, "lower": 0.025, "upper": 0.975}
MOST_FEATURES_IN_GRID = 12


def _quantiles(draws: Array) -> Array:
    return np.quantile(draws.reshape(-1, *draws.shape[2:]), list(QUANTILES.values()), axis=0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Displayed, Stored):
    """The posterior of the population's parameters. Summaries and checks are worked out on first use.

    Attributes
    ----------
    posterior : xarray.Dataset
        `mu`, `B` and `W`, over `chain` and `draw`.
    data : Measurements
    prior : Prior
    default_prior : bool
        Whether the prior was made from these data.
    seed, draws
        The settings that repeat this result.
    model_warnings : tuple of str
    """

    posterior: xr.Dataset
    data: Measurements
    prior: Prior
    default_prior: bool
    seed: int
    draws: int
    model_warnings: tuple[str, ...]

    @property
    def features(self) -> tuple[str, ...]:
        return self.data.features

    @property
    def prior_note(self) -> str:
        return wording.prior_note(None if self.default_prior else self.prior)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """ArviZ's R-hat and ESS."""
        return diagnose(self.posterior)

    @cached_property
    def checks(self) -> Checks:
        """Prior-data conflict and the model checks."""
        return run_checks(self.data, None if self.default_prior else self.prior)

    @property
    def warnings(self) -> list[str]:
        return [
            *self.diagnostics.warnings(Effort()),
            *self.data.warnings,
            *self.model_warnings,
            *self.checks.warnings,
        ]

    @cached_property
    def summary(self) -> xr.Dataset:
        """Medians and 95% intervals of the means, and of each level's SDs and correlations."""
        dims = ("statistic", "feature", "feature2")
        values = {"mean": _quantiles(self.posterior["mu"].values)}
        for level, name in (("between", "B"), ("within", "W")):
            covariances = self.posterior[name].values
            sds = np.sqrt(np.einsum("...ii->...i", covariances))
            values[f"{level}_sd"] = _quantiles(sds)
            values[f"{level}_correlation"] = _quantiles(covariances / sds[..., None] / sds[..., None, :])
        labels = dict(zip(dims, (list(QUANTILES), list(self.features), list(self.features)), strict=True))
        return xr.Dataset({name: (dims[: array.ndim], array) for name, array in values.items()}, labels)

    def _estimates_section(self) -> Section:
        def cell(name: str, index: int) -> str:
            median, lower, upper = self.summary[name].values[:, index]
            numbers = [beside_sd(value, (upper - lower) / 4) for value in (median, lower, upper)]
            return "{} ({} to {})".format(*numbers)

        rows = [
            (feature, *(cell(name, index) for name in ("mean", "between_sd", "within_sd")))
            for index, feature in enumerate(self.features)
        ]
        header = ("", "mean", "between-source SD", "within-source SD")
        return Section("Posterior medians and 95% intervals", rows, header)

    def _correlation_sections(self) -> list[Section]:
        """Show both levels in one grid, in as many strips as the page's width needs."""
        between, within = (self.summary[f"{level}_correlation"].values[0] for level in ("between", "within"))
        grid = np.char.mod("%+.2f", np.tril(between) + np.triu(within, 1))
        np.fill_diagonal(grid, "")
        title = "Correlations: between sources below the diagonal, within sources above it"
        strips = np.array_split(np.arange(len(grid)), -(-len(grid) // MOST_FEATURES_IN_GRID))
        return [
            Section(
                title,
                [(name, *row[strip].tolist()) for name, row in zip(self.features, grid, strict=True)],
                ("", *(self.features[index] for index in strip)),
            )
            for strip in strips
            if len(grid) > 1
        ]

    def sections(self) -> list[Section]:
        about = [
            wording.data_row("Data", self.data),
            wording.features_row(self.data),
            ("Prior", self.prior_note),
            ("Checks", self.checks.summary),
            ("Chains", f"{self.diagnostics.summary}; seed {self.seed}"),
        ]
        return [
            Section("Two-level normal model", about),
            self._estimates_section(),
            *self._correlation_sections(),
            *warning_sections(self.warnings),
        ]

    def to_dict(self) -> dict[str, Any]:
        """Give what `--json` prints."""
        return {
            **{
                str(name): dict(zip(QUANTILES, array.values, strict=True))
                for name, array in self.summary.items()
            },
            "max_rhat": self.diagnostics.max_rhat,
            "min_ess": self.diagnostics.min_ess,
            "prior": self.prior_note,
            "checks": self.checks.to_dict(),
            "seed": self.seed,
            "draws": self.draws,
            "warnings": self.warnings,
            **wording.inputs({"data": self.data}),
        }


def fit(
    background: Data,
    *,
    source: Source = None,
    prior: Prior | PathLike | None = None,
    draws: int = DRAWS,
    rng: Seed = None,
    **reading: Unpack[ReadOptions],
) -> Fit:
    """Estimate a population's means, and its between- and within-source SDs and correlations.

    The parameters are those of `compare`.

    Examples
    --------
    >>> from bayeslr.datasets import synthetic_glass
    >>> fitted = fit(synthetic_glass().background, source="source", rng=1)
    >>> fitted.posterior["B"].dims
    ('chain', 'draw', 'feature', 'feature2')
    """
    check_draws(draws)
    given, seed = as_prior(prior), recordable_seed(rng)
    features = None if given is None else given.features
    data = read_measurements(
        background, source=source, role="background", default_features=features, **reading
    )
    model = NormalModel(data, given)
    return Fit(
        posterior=model.posterior(max(draws, LEAST_DRAWS), np.random.default_rng(seed)),
        data=data,
        prior=model.prior,
        default_prior=given is None,
        seed=seed,
        draws=int(draws),
        model_warnings=model.warnings,
    )
