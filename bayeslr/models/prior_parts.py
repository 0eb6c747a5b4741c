"""The parts of a prior, which can be checked, swapped and strengthened one at a time."""

from collections.abc import Mapping
from typing import Any, Protocol, Self

from bayeslr.types import Problem

MEAN, BETWEEN, WITHIN = "population mean", "between-source covariance", "within-source covariance"
SOURCE_MEAN, SOURCE_WITHIN = "specific source's mean", "specific source's covariance"
POPULATION_PARTS, SOURCE_PARTS = (MEAN, BETWEEN, WITHIN), (SOURCE_MEAN, SOURCE_WITHIN)

_MEAN_FIELDS, _WITHIN_FIELDS = ("mean", "mean_cov", "kappa"), ("within_df", "within_scale")
FIELDS = {
    MEAN: _MEAN_FIELDS,
    BETWEEN: ("between_df", "between_scale"),
    WITHIN: _WITHIN_FIELDS,
    SOURCE_MEAN: _MEAN_FIELDS,
    SOURCE_WITHIN: _WITHIN_FIELDS,
}


class Adjustable(Protocol):
    """What expert comparisons and sensitivity need of any model's prior."""

    @property
    def name(self) -> str: ...

    def parts(self, problem: Problem) -> tuple[str, ...]:
        """Name, in plain words, the parts that bear on a problem."""

    def with_part(self, part: str, other: Self) -> Self:
        """Take one part from another prior."""

    def strengthened(self, part: str, factor: float) -> Self:
        """Keep one part's centre, and multiply its weight by `factor`."""


def strengthened_fields(values: Mapping[str, Any], part: str, factor: float) -> dict[str, Any]:
    """Give the fields of a part that is worth `factor` times as many observations."""
    if FIELDS[part] is _MEAN_FIELDS:
        if values["kappa"] is None:
            return {"mean_cov": values["mean_cov"] / factor}
        return {"kappa": values["kappa"] * factor}
    df, scale = FIELDS[part]
    weight = values[df] - len(values[scale]) - 1
    # An inverse-Wishart too vague to have a mean counts as one observation, and has no df to lose.
    added = weight * (factor - 1) if weight > 0 else max(factor - 1, 0)
    return {df: values[df] + added, scale: values[scale] * factor}
