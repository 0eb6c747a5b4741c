"""The normal-inverse-Wishart prior, and its JSON file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from bayeslr import storage
from bayeslr.data.measurements import Measurements, Transform
from bayeslr.display import Displayed, Section
from bayeslr.errors import InputError
from bayeslr.models import prior_fields as fields
from bayeslr.models import prior_parts
from bayeslr.types import Array, PathLike, Problem

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class SourcePrior:
    """The specific source's prior: `W_s` is inverse-Wishart, and `mu_s` is normal about `mean`.

    The covariance of `mu_s` is `mean_cov`, or `W_s / kappa`. Give one of the two.
    """

    mean: Array
    within_df: float
    within_scale: Array
    mean_cov: Array | None = None
    kappa: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Prior(Displayed):
    """A normal-inverse-Wishart prior. An inverse-Wishart's mean is `scale / (df - p - 1)`, as in SciPy.

    Attributes
    ----------
    features : tuple of str
    mean, mean_cov, kappa
        The population mean is normal about `mean`, with covariance `mean_cov` or `B / kappa`.
    between_df, between_scale, within_df, within_scale
        The inverse-Wishart priors of `B` and `W`.
    source : SourcePrior, optional
        The specific source's prior. Without it, one is derived from the rest.
    transform : Transform, optional
        The logs and ratios that the features are in, where that is recorded.
    name : str
        What results call this prior.
    notes, warnings : tuple of str
        How the prior was made, and what was noticed in its data.
    made_from : str, optional
        The SHA-256 of those data, so that using them again as the background is noticed.
    file_sha256 : str, optional
        That of the file that the prior was loaded from, for reports.

    See Also
    --------
    prior_from_data, prior_from_beliefs, prior_predictive

    Examples
    --------
    >>> prior = Prior(features=["a"], mean=[0], kappa=0.1, between_df=4, between_scale=[[2]],
    ...               within_df=4, within_scale=[[0.02]])
    >>> prior.within_df
    4.0
    """

    features: tuple[str, ...]
    mean: Array
    between_df: float
    between_scale: Array
    within_df: float
    within_scale: Array
    mean_cov: Array | None = None
    kappa: float | None = None
    source: SourcePrior | None = None
    transform: Transform | None = None
    name: str = "given prior"
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    made_from: str | None = None
    file_sha256: str | None = None

    def __post_init__(self) -> None:
        features = fields.feature_names(self.features)
        checked = fields.checked(vars(self), len(features), ("between", "within"))
        if self.source is not None:
            source = fields.checked(vars(self.source), len(features), ("within",), prefix="source.")
            checked["source"] = SourcePrior(**source)
        text = {field: fields.sentences(vars(self)[field], field) for field in ("notes", "warnings")}
        vars(self).update(checked | text, features=features, name=str(self.name))

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Prior:
        """Build a prior from the fields of its JSON file."""
        content = fields.known(content, cls)
        if content.get("source") is not None:
            content["source"] = SourcePrior(**fields.known(content["source"], SourcePrior, "source."))
        if content.get("transform") is not None:
            content["transform"] = Transform(**fields.known(content["transform"], Transform, "transform."))
        return cls(**content)

    def to_dict(self) -> dict[str, Any]:
        """Give the fields of the JSON file."""
        given = asdict(
            self, dict_factory=lambda pairs: {key: item for key, item in pairs if item is not None}
        )
        given.pop("file_sha256", None)
        return {key: item for key, item in given.items() if not isinstance(item, tuple) or item}

    @classmethod
    def load(cls, path: PathLike) -> Prior:
        """Read a prior from a JSON file. It is named after the file unless it has a name."""
        with storage.loading(path, "prior"):
            content = {"name": Path(path).name} | storage.load_json(path, "prior", FORMAT_VERSION)
            return cls.from_dict(content | {"file_sha256": sha256(Path(path).read_bytes()).hexdigest()})

    def save(self, path: PathLike) -> None:
        """Write the prior to a JSON file."""
        content = self.to_dict()
        if self.name == Path(path).name:
            del content["name"]  # A renamed or edited copy then goes by its own name.
        storage.save_json(path, "prior", FORMAT_VERSION, content)

    def sections(self) -> list[Section]:
        from bayeslr.models.prior_display import describe

        return describe(self)

    def parts(self, problem: Problem) -> tuple[str, ...]:
        """Name the parts of this prior that bear on a problem."""
        has_source = problem == "specific" and self.source is not None
        return prior_parts.POPULATION_PARTS + prior_parts.SOURCE_PARTS * has_source

    def with_part(self, part: str, other: Prior) -> Prior:
        """Take one part from another prior for the same features."""
        values = other._in_order(self.features, self.name)._holder(part)
        return self._with_fields(part, {field: getattr(values, field) for field in prior_parts.FIELDS[part]})

    def strengthened(self, part: str, factor: float) -> Prior:
        """Keep one part's centre, and make it worth `factor` times as many observations."""
        factor = fields.positive(factor, "factor")
        return self._with_fields(
            part, prior_parts.strengthened_fields(vars(self._holder(part)), part, factor)
        )

    def _holder(self, part: str) -> Prior | SourcePrior:
        if part not in self.parts("specific"):
            raise InputError(f"{self.name} has no part {part!r}, only: {', '.join(self.parts('specific'))}.")
        return self.source if self.source and part in prior_parts.SOURCE_PARTS else self

    def _with_fields(self, part: str, values: Mapping[str, Any]) -> Prior:
        changed = replace(self._holder(part), **values)
        whole = changed if isinstance(changed, Prior) else replace(self, source=changed)
        return replace(whole, file_sha256=None)

    def aligned_with(self, data: Measurements) -> Prior:
        """Put the features in the data's order, refusing a prior for other features or another scale."""
        if self.transform is not None and self.transform != data.origin.transform:
            raise InputError(
                f"{self.name}: its field transform says that it describes {self.transform}, but "
                f"{data.origin.name} was read as {data.origin.transform}. Use the same logs and ratios."
            )
        return self._in_order(data.features, data.origin.name)

    def _in_order(self, features: tuple[str, ...], owner: str) -> Prior:
        if self.features == features:
            return self
        order = fields.feature_order(self.features, features, self.name, owner)
        source = self.source and replace(self.source, **_reordered(self.source, order))
        return replace(self, **_reordered(self, order), features=features, source=source)


def typical_covariance(df: float, scale: Array) -> Array:
    """Give an inverse-Wishart's mean, or its scale where `df < p + 2` makes the mean huge or infinite."""
    return scale / max(df - len(scale) - 1, 1)


def as_prior(prior: Prior | PathLike | None) -> Prior | None:
    """Accept a prior or the path of its file."""
    return prior if prior is None or isinstance(prior, Prior) else Prior.load(prior)


def _reordered(part: Prior | SourcePrior, order: Sequence[int]) -> dict[str, Any]:
    arrays = {name: value for name, value in vars(part).items() if isinstance(value, np.ndarray)}
    return {name: array[np.ix_(*[order] * array.ndim)] for name, array in arrays.items()}
