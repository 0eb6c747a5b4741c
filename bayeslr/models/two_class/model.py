"""One class against another, or against the rest, on any labelled features."""

from typing import Unpack

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.data.reading import Data, Item, ReadOptions, Source, read_item, read_measurements
from bayeslr.data.table import as_text, find_name, listed
from bayeslr.errors import InputError
from bayeslr.models.two_class.conjugate import Moments, log_normal_density
from bayeslr.models.two_class.likelihood import TwoClassLikelihood
from bayeslr.models.two_class.prior import TwoClassPrior, weak_prior
from bayeslr.types import LN10, PathLike

# An SD this small beside the values is rounding error; so is this eigenvalue of a correlation matrix.
NO_SPREAD, COLLINEAR = 1e-13, 1e-11


class TwoClassModel:
    """Two normal classes, each with its own mean and covariance: QDA with normal-inverse-Wishart priors.

    Parameters
    ----------
    data : path, DataFrame, xarray object or array
        One row for each labelled sample.
    label : str or array
        The column of classes, or the classes themselves.
    first : str
        The class of M1.
    second : str, optional
        The class of M2. By default, all other rows are pooled into one.
    prior : TwoClassPrior or path, optional
        By default a weak one, made from the data.
    **options
        See `ReadOptions`.

    Examples
    --------
    >>> data = {"kind": list("aaaabbbb"), "x": [0.1, -0.4, 0.6, 0.2, 2.9, 3.4, 2.2, 3.0]}
    >>> model = TwoClassModel(data, label="kind", first="a")
    >>> round(model.likelihood({"x": [0.5]}).log10_bf, 2)
    2.82
    """

    def __init__(
        self,
        data: Data,
        *,
        label: Source,
        first: object,
        second: object = None,
        prior: TwoClassPrior | PathLike | None = None,
        **options: Unpack[ReadOptions],
    ) -> None:
        given = _as_prior(prior)
        self._label, self._options = label if isinstance(label, str) else None, options
        self.data = read_measurements(
            data, source=label, default_features=given.features if given else None, **options
        )
        in_first, first_name = _members(self.data, first)
        in_second, second_name = (
            (~in_first, "another class") if second is None else _members(self.data, second)
        )
        if not in_second.any() or (in_first & in_second).any():
            raise InputError(
                f"{self.data.origin.name}: {first_name} needs another class to be compared with."
            )
        self._names = first_name, "the other classes together" if second is None else second_name
        self.propositions = f"the sample is from {first_name}", f"it is from {second_name}"
        self._classes = Moments.of(self.data.values[in_first]), Moments.of(self.data.values[in_second])
        self.prior = self._aligned(given) if given else self._default_prior()

    def __repr__(self) -> str:
        first, second = (
            f"{name} ({rows.count:,} rows)" for name, rows in zip(self._names, self._classes, strict=True)
        )
        return f"<TwoClassModel: {first} against {second}, on {listed(self.data.features)}>"

    def likelihood(self, sample: Item, prior: TwoClassPrior | PathLike | None = None) -> TwoClassLikelihood:
        """Bind the model to a sample, for `bayeslr.weigh`.

        Parameters
        ----------
        sample : path, DataFrame or array
            One row, or several that are independent samples from one and the same class.
        prior : TwoClassPrior or path, optional
            A prior in place of the model's own, as expert comparisons and sensitivity analyses need.
        """
        chosen, rows = self._aligned(_as_prior(prior) or self.prior), self._read(sample)
        first, second = chosen.first.given(self._classes[0]), chosen.second.given(self._classes[1])
        warnings = (*self.data.warnings, *rows.warnings)
        return TwoClassLikelihood(
            first, second, Moments.of(rows.values), rows.features, self.propositions, warnings
        )

    def log10_plugin_lr(self, sample: Item) -> float:
        """Give the QDA ratio (Eq 1): the LR function at each class's sample mean and covariance."""
        self._require_full_rank()
        rows = Moments.of(self._read(sample).values)
        first, second = (log_normal_density(rows, part.mean, part.covariance) for part in self._classes)
        return float(first - second) / LN10

    def _read(self, sample: Item) -> Measurements:
        return read_item(sample, self.data, source=self._label, role="sample", **self._options)

    def _aligned(self, prior: TwoClassPrior) -> TwoClassPrior:
        return prior.ordered_as(self.data.features, self.data.origin.name)

    def _default_prior(self) -> TwoClassPrior:
        self._require_full_rank()
        weak = weak_prior(*self._classes)
        return TwoClassPrior(features=self.data.features, first=weak, second=weak, name="the default prior")

    def _require_full_rank(self) -> None:
        for name, rows in zip(self._names, self._classes, strict=True):
            if cause := _rank_deficiency(rows, self.data.features):
                raise InputError(
                    f"{self.data.origin.name}: the covariance of {name} is rank-deficient, since {cause}. "
                    "Use other features or more rows. A prior of your own still gives a Bayes factor."
                )


def _as_prior(prior: TwoClassPrior | PathLike | None) -> TwoClassPrior | None:
    return prior if prior is None or isinstance(prior, TwoClassPrior) else TwoClassPrior.load(prior)


def _members(data: Measurements, label: object) -> tuple[np.ndarray, str]:
    found = find_name(as_text(label), data.labels)
    if found is None:
        raise InputError(f"{data.origin.name}: it has no class {label!r}, only {listed(data.labels)}.")
    return data.codes == data.labels.index(found), f"class {found!r}"


def _rank_deficiency(rows: Moments, features: tuple[str, ...]) -> str | None:
    """Say why a class has no full-rank covariance, whatever the features' units."""
    if rows.count <= len(features):
        return f"its {rows.count} rows do not outnumber the {len(features)} features"
    sds, names = np.sqrt(np.diag(rows.covariance)), np.array(features, object)
    if (constant := sds <= NO_SPREAD * np.abs(rows.mean)).any():
        return f"it is constant in {listed(names[constant])}"
    values, vectors = np.linalg.eigh(rows.covariance / sds / sds[:, None])
    return (
        f"{listed(names[np.abs(vectors[:, 0]) > 1e-3])} are collinear in it"
        if values[0] < COLLINEAR
        else None
    )
