"""A study's settings, turned into the data, parameters and priors that they name."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslr.data.measurements import Measurements, Origin, Transform
from bayeslr.data.reading import ReadOptions, read_matched
from bayeslr.datasets.synthetic import GLASS
from bayeslr.errors import InputError
from bayeslr.evidence.wording import data_row
from bayeslr.models import prior_fields
from bayeslr.models.anova import anova_estimates
from bayeslr.models.prior import Prior
from bayeslr.simulation.normal import Normal
from bayeslr.simulation.settings import PopulationSettings, Settings
from bayeslr.types import Array

ROLES = ("background", "control", "recovered")
# These are recorded by what they give, so that a study resumes from another working folder.
_NAMING = {*ROLES, *ReadOptions.__optional_keys__, "source", "prior", "priors", "seed"}


@dataclass(frozen=True, eq=False)
class Inputs:
    """What the settings name.

    Attributes
    ----------
    data : dict of Measurements
        By role: none, a background alone, or a background and both items.
    priors : tuple of Prior
        With their features in the order of `features`.
    """

    features: tuple[str, ...]
    data: dict[str, Measurements]
    priors: tuple[Prior, ...]
    stated: PopulationSettings | None

    @classmethod
    def read(cls, settings: Settings) -> Inputs:
        named = getattr(settings, "priors", None) or [getattr(settings, "prior", None)]
        priors = [_prior(prior) for prior in named if prior is not None]
        stated: PopulationSettings | None = getattr(settings, "population", None)
        features = stated and (stated.features or tuple(f"x{i + 1}" for i in range(len(stated.mean))))
        data = _read_data(settings, stated.features if stated else priors[0].features if priors else None)
        if data:
            like = data["background"]
        else:
            features = features or GLASS.features
            like = Measurements.from_rows(np.zeros((1, len(features))), None, features)
        aligned = tuple(_aligned(prior, like, simulated=not data) for prior in priors)
        return cls(like.features, data, aligned, stated)

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(warning for data in self.data.values() for warning in data.warnings))

    def rows(self) -> list[tuple[str, str]]:
        described = [data_row(role.title(), data) for role, data in self.data.items()]
        return [*described, ("Features", ", ".join(self.features))]

    def identity(self, settings: Settings) -> dict[str, Any]:
        """Give everything but the seed on which a study's result depends."""
        named = {role: _digest(data) for role, data in self.data.items()}
        priors = [prior.to_dict() for prior in self.priors]
        return settings.model_dump(exclude=_NAMING) | named | {"features": self.features, "priors": priors}

    def population(self) -> tuple[Normal, str, tuple[str, ...]]:
        """Give the true parameters, where they come from, and any warnings."""
        if self.stated:
            mean = self.stated_array("mean")
            return Normal(mean, self._covariance("between"), self._covariance("within")), "as stated", ()
        if not self.data:
            return Normal(GLASS.mean, GLASS.between, GLASS.within), "invented, and like float glass", ()
        mean, between, within, warnings = anova_estimates(self.data["background"].summary)
        return Normal(mean, between, within), "normal, at the background's ANOVA estimates", warnings

    def stated_array(self, name: str) -> Any:
        """Check one of the population's vectors or covariances. It is None if it was left out."""
        value, size = getattr(self.stated, name, None), len(self.features)
        if value is None:
            return None
        try:
            if name.endswith(("between", "within")):
                return prior_fields.covariance(value, size, name)
            return prior_fields.numbers(value, (size,), name)
        except InputError as error:
            raise InputError(str(error).replace("prior field ", "the setting population.")) from error

    def _covariance(self, name: str) -> Array:
        matrix, sds = self.stated_array(name), self.stated_array(f"{name}_sd")
        if (matrix is None) == (sds is None):
            raise InputError(f"The population needs exactly one of {name} and {name}_sd.")
        return np.diag(sds**2) if matrix is None else matrix


def _prior(given: Any) -> Prior:
    if isinstance(given, Mapping):
        return Prior.from_dict(given)
    if not isinstance(given, Prior | str | os.PathLike):
        raise InputError(f"A prior must be a Prior, a file's name or a table of its fields; got {given!r}.")
    return given if isinstance(given, Prior) else Prior.load(given)


def _aligned(prior: Prior, like: Measurements, *, simulated: bool) -> Prior:
    """Simulated data are on whatever scale the prior describes."""
    if simulated:
        like = replace(like, origin=Origin("the population", transform=prior.transform or Transform()))
    return prior.aligned_with(like)


def _read_data(settings: Settings, default_features: tuple[str, ...] | None) -> dict[str, Measurements]:
    given = {role: getattr(settings, role) for role in ROLES if getattr(settings, role) is not None}
    reading = {name: getattr(settings, name) for name in sorted(ReadOptions.__optional_keys__)}
    if not given:
        if unused := [name for name, value in reading.items() if value is not None and value is not False]:
            raise InputError(f"The setting {unused[0]} says how to read data, but no background is given.")
        return {}
    if tuple(given) not in (ROLES[:1], ROLES):
        raise InputError(f"Give a background, with both items or neither; got only {' and '.join(given)}.")
    background, items = read_matched(
        given.pop("background"),
        given,
        source=settings.source,
        items=True,
        default_features=default_features,
        **reading,
    )
    return dict(zip(ROLES, [background, *items], strict=False))


def _digest(data: Measurements) -> str:
    content = data.values.astype("<f8").tobytes() + data.codes.astype("<i8").tobytes()
    return f"SHA-256 {hashlib.sha256(content).hexdigest()}"
