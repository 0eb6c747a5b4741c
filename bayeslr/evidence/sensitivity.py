"""The Bayes factor and interval as each part of the prior is strengthened or weakened."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import xarray as xr

from bayeslr.data.reading import Data, Item, ReadOptions, Source, read_case
from bayeslr.display import Displayed, Section, warning_sections
from bayeslr.errors import InputError
from bayeslr.evidence.compare import compare_case
from bayeslr.evidence.experts import Progress, likelihood_in
from bayeslr.evidence.experts_result import statistics_of
from bayeslr.evidence.lr_posterior import LrPosterior
from bayeslr.evidence.result import Evidence
from bayeslr.evidence.stored import Stored
from bayeslr.evidence.weigh import weigh, weigh_briefly
from bayeslr.models.prior import Prior, as_prior
from bayeslr.models.prior_fields import positive
from bayeslr.models.prior_parts import Adjustable
from bayeslr.models.protocol import Likelihood
from bayeslr.types import PathLike, Problem, Seed

if TYPE_CHECKING:
    import pandas as pd

FACTORS = (0.1, 0.3, 1, 3, 10)
# A much weakened prior can be slow to weigh, and a curve needs less precision than a headline.
VARIED_PRECISION = 0.02
MOST_FACTORS = 200


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Displayed, Stored):
    """How the evidence moves when one part of the prior is worth `factor` times as many observations.

    Attributes
    ----------
    array : xarray.DataArray
        Over `part`, `factor` and `statistic`. `log10_lower` and `log10_upper` are Theorem 3's 95% ends.
    base : Comparison or Evidence
        The result under the prior as it is.
    warnings : list of str
    """

    array: xr.DataArray
    base: Evidence
    warnings: list[str]

    @property
    def log10_bf(self) -> xr.DataArray:
        """Over `part` and `factor`."""
        return self.array.sel(statistic="log10_bf", drop=True).rename("log10_bf")

    @property
    def main_part(self) -> str:
        """The part whose strength moves the Bayes factor most."""
        return str(self.array["part"].values[np.ptp(self.log10_bf.values, axis=1).argmax()])

    def _table(self, title: str, statistics: Sequence[str], text: Sequence[str] = ()) -> Section:
        """Give a row for each factor, since there may be many, and a column for each part."""
        values = self.array.sel(statistic=list(statistics)).transpose("factor", "part", "statistic").values
        rows = [
            (f"x {factor:.3g}", *(" to ".join(f"{number:.2f}" for number in cell) for cell in row))
            for factor, row in zip(self.array["factor"].values, values, strict=True)
        ]
        return Section(title, rows, ("strength", *self.array["part"].values.tolist()), text)

    def table_sections(self) -> list[Section]:
        low, high = float(self.log10_bf.min()), float(self.log10_bf.max())
        side = "support for M1" if low > 0 else "support for M2" if high < 0 else "which includes neutral"
        verdict = (
            f"log10 BF runs from {low:.2f} to {high:.2f}, {side}. It moves most with the {self.main_part}."
        )
        return [
            self._table(
                "log10 BF as each part of the prior is weakened or strengthened", ["log10_bf"], [verdict]
            ),
            self._table("Theorem 3's 95% interval, in log10", ["log10_lower", "log10_upper"]),
            self._table(
                "The equal-tailed 95% interval, in log10",
                ["log10_equal_tailed_lower", "log10_equal_tailed_upper"],
            ),
        ]

    def sections(self) -> list[Section]:
        return [self.base.case_section(), *self.table_sections(), *warning_sections(self.warnings)]

    def to_dataframe(self) -> pd.DataFrame:
        """Give a row for each part and factor."""
        return self.array.to_dataset("statistic").to_dataframe().reset_index()

    def to_dict(self) -> dict[str, Any]:
        """Give what `--json` prints."""
        return {
            "sensitivity": self.to_dataframe().to_dict("records"),
            "main_part": self.main_part,
            "base": self.base.to_dict(),
            "warnings": self.warnings,
        }


def _checked(factors: Sequence[float]) -> list[float]:
    steps = sorted({1.0, *(positive(factor, "each of the factors") for factor in np.ravel(factors).tolist())})
    if len(steps) > MOST_FACTORS:
        raise InputError(f"At most {MOST_FACTORS} factors can be tried; got {len(steps)}.")
    return steps


def _varied[AnyPrior: Adjustable](
    base: Evidence,
    prior: AnyPrior,
    likelihood_of: Callable[[AnyPrior], Likelihood],
    factors: list[float],
    precision: float | None,
    progress: Progress,
) -> Sensitivity:
    precision = precision or max(base.precision, VARIED_PRECISION)
    parts, statistics = prior.parts(base.problem), list(statistics_of(base))
    values, warnings = np.empty((len(parts), len(factors), len(statistics))), list(base.warnings)
    for done, (row, column) in enumerate(np.ndindex(values.shape[:2]), 1):
        part, factor = parts[row], factors[column]
        result: LrPosterior = base
        if factor != 1:
            likelihood = likelihood_of(prior.strengthened(part, factor))
            result = weigh_briefly(likelihood, precision=precision, draws=base.draws, rng=base.seed)
            warnings += [f"[{part} x {factor:g}] {warning}" for warning in result.warnings]
        values[row, column] = list(statistics_of(result).values())
        if progress:
            progress(done, len(parts) * len(factors))
    labels = {"part": list(parts), "factor": factors, "statistic": statistics}
    return Sensitivity(xr.DataArray(values, labels, tuple(labels), name="sensitivity"), base, warnings)


def weigh_sensitivity[AnyPrior: Adjustable](
    prior: AnyPrior,
    likelihood_of: Callable[[AnyPrior], Likelihood],
    *,
    factors: Sequence[float] = FACTORS,
    precision: float | None = None,
    draws: int | None = None,
    rng: Seed = None,
    progress: Progress = None,
) -> Sensitivity:
    """Vary the prior of any model.

    Parameters
    ----------
    prior
        An object with `parts(problem)` and `strengthened(part, factor)`, as `Prior` has.
    likelihood_of : callable
        Gives the `Likelihood` under a prior.
    factors, precision, draws, rng, progress
        As in `sensitivity`.
    """
    steps = _checked(factors)
    base = weigh(likelihood_of(prior), precision=precision, draws=draws, rng=rng)
    return _varied(base, prior, likelihood_of, steps, precision, progress)


def sensitivity(
    background: Data,
    control: Item,
    recovered: Item,
    *,
    source: Source = None,
    prior: Prior | PathLike | None = None,
    factors: Sequence[float] = FACTORS,
    problem: Problem = "common",
    model: str = "normal",
    precision: float | None = None,
    draws: int | None = None,
    rng: Seed = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> Sensitivity:
    """Give the Bayes factor and intervals as each part of the prior is weakened or strengthened in turn.

    Parameters
    ----------
    factors : sequence of float
        Multiples of the number of observations that a part is worth. Its centre stays. 1 is always included.
    progress : callable, optional
        Called with the steps done and their total.
    precision : float, optional
        As in `compare`, but by default the varied priors' values need only reach 0.02.
    background, control, recovered, source, prior, problem, model, draws, rng, **reading
        As in `compare`.

    Examples
    --------
    >>> from bayeslr.datasets import synthetic_glass
    >>> sensitivity(*synthetic_glass(), source="source", factors=[0.1, 10], rng=1).log10_bf.shape
    (3, 3)
    """
    steps, given = _checked(factors), as_prior(prior)
    features = given.features if given else None
    case = read_case(background, control, recovered, source=source, default_features=features, **reading)
    base = compare_case(case, given, problem, model, precision=precision, draws=draws, rng=rng)
    return _varied(
        base, base.prior, partial(likelihood_in, case, problem, model, base.seed), steps, precision, progress
    )
