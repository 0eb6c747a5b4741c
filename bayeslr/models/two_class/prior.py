"""The two-class model's prior, and its JSON file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bayeslr import storage
from bayeslr.errors import InputError
from bayeslr.models import prior_fields as fields
from bayeslr.models.prior_parts import MEAN, WITHIN, strengthened_fields
from bayeslr.models.two_class.conjugate import Moments, NormalInverseWishart
from bayeslr.types import PathLike, Problem

FORMAT_VERSION = 1
KIND = "two-class prior"
DEFAULT_KAPPA = 0.01
SIDES = ("first", "second")
_PARTS = {
    f"{side} class's {part}": (side, names)
    for side in SIDES
    for part, names in (("mean", ("mean", "kappa")), ("covariance", ("df", "scale")))
}


def weak_prior(first: Moments, second: Moments) -> NormalInverseWishart:
    """Centre both classes on their midpoint and pooled covariance, so that units and axes do not matter."""
    pooled = (first.scatter + second.scatter) / (first.count + second.count - 2)
    midpoint = (first.mean + second.mean) / 2
    return NormalInverseWishart(mean=midpoint, kappa=DEFAULT_KAPPA, df=len(midpoint) + 2, scale=pooled)


def _checked(part: NormalInverseWishart | Mapping[str, Any], size: int, side: str) -> NormalInverseWishart:
    given = vars(part) if isinstance(part, NormalInverseWishart) else part
    given = fields.known(given, NormalInverseWishart, f"{side}.")
    kappa, df = (float(fields.numbers(given[name], (), f"{side}.{name}")) for name in ("kappa", "df"))
    for name, value, limit in (("kappa", kappa, 0), ("df", df, size - 1)):
        if value <= limit:
            raise InputError(f"prior field {side}.{name} must be above {limit}; got {value:g}.")
    mean = fields.numbers(given["mean"], (size,), f"{side}.mean")
    scale = fields.covariance(given["scale"], size, f"{side}.scale")
    return NormalInverseWishart(mean=mean, kappa=kappa, df=df, scale=scale)


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoClassPrior:
    """Independent normal-inverse-Wishart priors for two classes.

    Attributes
    ----------
    features : tuple of str
    first, second : NormalInverseWishart
        Each may be given as a mapping of `mean`, `kappa`, `df` and `scale`.
    name : str
        What results call this prior.

    Examples
    --------
    >>> vague = {"mean": [0], "kappa": 0.1, "df": 3, "scale": [[1]]}
    >>> prior = TwoClassPrior(features=["x"], first=vague, second=vague)
    >>> prior.strengthened("first class's mean", 10).first.kappa
    1.0
    """

    features: tuple[str, ...]
    first: NormalInverseWishart
    second: NormalInverseWishart
    name: str = "given prior"

    def __post_init__(self) -> None:
        features = fields.feature_names(self.features)
        sides = {side: _checked(getattr(self, side), len(features), side) for side in SIDES}
        vars(self).update(sides, features=features)

    @classmethod
    def load(cls, path: PathLike) -> TwoClassPrior:
        """Read a prior from a JSON file. It is named after the file unless it has a name."""
        with storage.loading(path, KIND):
            content = {"name": Path(path).name} | storage.load_json(path, KIND, FORMAT_VERSION)
            return cls(**fields.known(content, cls))

    def to_dict(self) -> dict[str, Any]:
        """Give the fields of the JSON file."""
        return asdict(self)

    def save(self, path: PathLike) -> None:
        """Write the prior to a JSON file."""
        storage.save_json(path, KIND, FORMAT_VERSION, self.to_dict())

    def ordered_as(self, features: Sequence[str], data: str) -> TwoClassPrior:
        """Put the features in the data's order, refusing a prior for others."""
        order = fields.feature_order(self.features, features, self.name, data)
        first, second = (
            replace(part, mean=part.mean[order], scale=part.scale[np.ix_(order, order)])
            for part in (self.first, self.second)
        )
        return replace(self, features=tuple(features), first=first, second=second)

    def parts(self, problem: Problem) -> tuple[str, ...]:
        """Name the parts that expert comparisons swap and sensitivity analyses vary."""
        return tuple(_PARTS)

    def with_part(self, part: str, other: TwoClassPrior) -> TwoClassPrior:
        """Take one part from another prior."""
        side, names = _PARTS[part]
        theirs = getattr(other.ordered_as(self.features, self.name), side)
        return self._changed(side, {name: getattr(theirs, name) for name in names})

    def strengthened(self, part: str, factor: float) -> TwoClassPrior:
        """Multiply one part's weight, and keep its centre."""
        side, names = _PARTS[part]
        mine = getattr(self, side)
        values = {"kappa": mine.kappa, "within_df": mine.df, "within_scale": mine.scale}
        changed = strengthened_fields(values, MEAN if "kappa" in names else WITHIN, factor)
        return self._changed(side, {name.removeprefix("within_"): value for name, value in changed.items()})

    def _changed(self, side: str, values: Mapping[str, Any]) -> TwoClassPrior:
        return replace(self, **{side: replace(getattr(self, side), **values)})
