"""What produced a set of values, for results, reports and saved calibrators."""

from dataclasses import dataclass

from bayeslr.data.measurements import Measurements
from bayeslr.models.prior import Prior
from bayeslr.models.registry import PLUG_IN
from bayeslr.types import Problem


@dataclass(frozen=True)
class Method:
    """The settings behind some values. `folds` is None where the background was apart from the items."""

    model: str
    problem: str
    prior: str | None
    features: tuple[str, ...]
    transform: str
    fragment: str | None
    background_sources: int
    folds: int | None

    @classmethod
    def of(
        cls, model: str, problem: Problem, prior: Prior | None, background: Measurements, folds: int | None
    ) -> Method:
        prior_name = None if model in PLUG_IN else "default, made from the background"
        if prior is not None:
            derived = (model, problem) == ("normal", "specific") and prior.source is None
            prior_name = prior.name + ", with a source prior derived from its population part" * derived
        origin, sources = background.origin, len(background.labels)
        return cls(
            model,
            problem,
            prior_name,
            background.features,
            str(origin.transform),
            origin.fragment,
            sources,
            folds,
        )

    @property
    def quantity(self) -> str:
        return "plug-in LR" if self.model in PLUG_IN else "Bayes factor"

    def rows(self) -> list[tuple[str, str]]:
        averaged = f", averaged by {self.fragment}" if self.fragment else ""
        held_out = f", less the one of {self.folds} folds under test" if self.folds else ""
        return [
            ("Model", f"{self.model} ({self.quantity}), {self.problem} source"),
            *([("Prior", self.prior)] if self.prior else []),
            ("Features", f"{', '.join(self.features)} ({self.transform}{averaged})"),
            ("Background", f"{self.background_sources:,} sources{held_out}"),
        ]
