"""What validating on a library gives."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bayeslr.data.measurements import Origin
from bayeslr.display import Displayed, Section, warning_sections
from bayeslr.errors import InputError
from bayeslr.fire.distributions import Distribution, similarity
from bayeslr.fire.settings import Settings
from bayeslr.types import Array
from bayeslr.validation.scores import Scores

HELD_OUT, PAPER = SCHEMES = ("held-out", "paper")
SCHEME_TITLES = {HELD_OUT: "products held out", PAPER: "the paper's folds"}
_EXPLANATIONS = {
    HELD_OUT: "With products held out, no liquid or substrate of a test mixture is used to fit or calibrate "
    "its model. These are the figures to quote.",
    PAPER: "In the paper's folds, training and test mixtures share library records, which flatters a method.",
}


@dataclass(frozen=True, eq=False)
class Performance:
    """How one method did under one scheme of cross-validation.

    Attributes
    ----------
    method, scheme : str
    aucs : ndarray, shape (repeats, model distributions, test distributions)
        Each is over all the folds of one repeat.
    scores : Scores
        The first distribution's calibrated test values from all repeats. `same` are those with a liquid.
    """

    method: str
    scheme: str
    aucs: Array
    scores: Scores

    @property
    def title(self) -> str:
        return f"{self.method}, {SCHEME_TITLES[self.scheme]}"

    @property
    def auc(self) -> float:
        """The mean AUC of the first distribution's model on its own distribution."""
        return float(self.aucs[:, 0, 0].mean())

    @property
    def auc_sd(self) -> Array:
        """The SD of each AUC over the repeats, NaN if there was only one."""
        return self.aucs.std(axis=0, ddof=1) if len(self.aucs) > 1 else np.full(self.aucs.shape[1:], np.nan)

    def metrics(self) -> dict[str, float]:
        """Give the AUC, Cllr, Cllr_min, EER and rates of misleading evidence for the first distribution."""
        scores = self.scores
        with_liquid, without = map(float, scores.misleading())
        costs = {
            "cllr": float(scores.cllr()),
            "cllr_min": float(scores.cllr_min()),
            "eer": float(scores.eer()),
        }
        return {
            "auc": self.auc,
            **costs,
            "misleading_with_liquid": with_liquid,
            "misleading_without_liquid": without,
        }

    def to_dict(self) -> dict[str, Any]:
        matrices = {"auc_matrix": self.aucs.mean(axis=0), "auc_matrix_sd": self.auc_sd}
        return {"method": self.method, "scheme": self.scheme} | self.metrics() | matrices


@dataclass(frozen=True, eq=False, repr=False)
class FireValidation(Displayed):
    """Each method's performance under each scheme, the held-out ones first."""

    performances: tuple[Performance, ...]
    distributions: tuple[Distribution, ...]
    library: Origin
    contents: str
    settings: Settings
    seed: int
    warnings: tuple[str, ...]

    @property
    def repeats(self) -> int:
        return len(self.performances[0].aucs)

    @property
    def similarities(self) -> Array:
        """Eq 6 for each pair of distributions."""
        return np.array(
            [[similarity(one, other) for other in self.distributions] for one in self.distributions]
        )

    def performance(self, method: str, scheme: str = HELD_OUT) -> Performance:
        """Find one result. A classifier goes by the name of its class."""
        found = {(each.method, each.scheme): each for each in self.performances}
        if (method, scheme) not in found:
            raise InputError(f"There is no result for {(method, scheme)}, only for {list(found)}.")
        return found[method, scheme]

    def to_dict(self) -> dict[str, Any]:
        """Give all results, with the first one's metrics also at the top."""
        results = [performance.to_dict() for performance in self.performances]
        return {key: value for key, value in results[0].items() if "matrix" not in key} | {
            "results": results,
            "distributions": {each.name: each.to_dict() for each in self.distributions},
            "similarities": self.similarities,
            "library": {"name": self.library.name, "sha256": self.library.sha256, "contents": self.contents},
            "settings": asdict(self.settings),
            "repeats": self.repeats,
            "seed": self.seed,
            "warnings": list(self.warnings),
        }

    def overview(self) -> Section:
        header = ("Method", "AUC", "Cllr", "Cllr_min", "EER", "Misleading: liquid", "no liquid")
        rows = []
        for performance in self.performances:
            *metrics, with_liquid, without = performance.metrics().values()
            figures = (*(f"{value:.3f}" for value in metrics), f"{with_liquid:.1%}", f"{without:.1%}")
            rows.append((performance.title, *figures))
        design = (
            f"All figures are for simulated mixtures of {self.library.name} ({self.contents}): "
            f"{self.settings.folds} folds of {self.settings.mixtures:,} mixtures, done {self.repeats} "
            f"time{'s' * (self.repeats > 1)}."
        )
        notes = dict.fromkeys(_EXPLANATIONS[each.scheme] for each in self.performances)
        return Section(
            f"Cross-validation on distribution {self.distributions[0].name}", rows, header, [*notes, design]
        )

    def matrices(self) -> list[Section]:
        """Give the tables of AUCs across distributions, and of the distributions' similarities."""
        names = [distribution.name for distribution in self.distributions]
        if len(names) == 1:
            return []
        tables = {
            f"AUC of each model (row) on each distribution (column): {each.title}": np.vectorize(
                _mean_and_sd
            )(each.aucs.mean(axis=0), each.auc_sd)
            for each in self.performances
        }
        tables["Similarity of the distributions"] = np.strings.mod("%.3f", self.similarities)
        return [
            Section(
                title, [(name, *row) for name, row in zip(names, cells.tolist(), strict=True)], ("", *names)
            )
            for title, cells in tables.items()
        ]

    def sections(self) -> list[Section]:
        return [self.overview(), *self.matrices(), *warning_sections(self.warnings)]


def _mean_and_sd(mean: float, sd: float) -> str:
    return f"{mean:.3f}" if np.isnan(sd) else f"{mean:.3f} ({sd:.3f})"
