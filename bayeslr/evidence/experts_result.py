"""Several experts' results, side by side."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any

from bayeslr.display import Displayed, Section, power_of_ten, warning_sections
from bayeslr.errors import InputError
from bayeslr.evidence import wording
from bayeslr.evidence.agreement import INTERVALS, Agreement
from bayeslr.evidence.intervals import HOW_TO_READ
from bayeslr.evidence.lr_posterior import LrPosterior
from bayeslr.evidence.result import Comparison, Evidence
from bayeslr.evidence.stored import Stored
from bayeslr.evidence.weigh import weigh
from bayeslr.models.protocol import Likelihood
from bayeslr.types import Seed

if TYPE_CHECKING:
    import pandas as pd

ONLY_CONTROL = "control"
EXPERTS_PER_TABLE = 3


def check_count(experts: int) -> None:
    if experts < 2:
        raise InputError(f"Comparing experts takes two or more priors; got {experts}.")


def statistics_of(result: LrPosterior) -> dict[str, float]:
    """Give the numbers that tables of results list."""
    theorem, central = result.interval(), result.equal_tailed_interval()
    return {
        "log10_bf": result.log10_bf,
        "log10_bf_mcse": result.log10_bf_mcse,
        "log10_lr_sd": result.log10_lr_sd,
        "log10_lower": theorem.log10_lower,
        "log10_upper": theorem.log10_upper,
        "log10_equal_tailed_lower": central.log10_lower,
        "log10_equal_tailed_upper": central.log10_upper,
    }


def merged_rows(tables: Iterable[Sequence[Sequence[str]]]) -> list[tuple[str, str]]:
    """Join tables of (label, value), keeping each distinct value once, beside the others of its label."""
    values: dict[str, dict[str, None]] = {}
    for label, value in chain(*tables):
        values.setdefault(label, {})[value] = None
    return [(label, value) for label, found in values.items() for value in found]


def _column(result: Evidence) -> dict[str, str]:
    error = f" +/- {result.log10_bf_mcse:.1g}" if result.log10_bf_mcse else ""
    side = ", for M1" if result.log10_bf > 0 else ", for M2"
    column = {
        "Bayes factor": power_of_ten(result.log10_bf) + " NOT CONVERGED" * (not result.converged),
        "log10 BF": f"{result.log10_bf:.3f}{error}",
        "Posterior SD": power_of_ten(result.log10_lr_sd),
        **{
            f"95% {kind}": " to ".join(map(power_of_ten, of(result).log10_ends))
            for kind, of in INTERVALS.items()
        },
        "Support": result.verbal.strength(result.log10_bf) + side * bool(result.log10_bf),
    }
    if isinstance(result, Comparison) and any(check.kind == "prior" for check in result.checks):
        column["Prior-data conflict"] = "; ".join(result.checks.conflicts) or "none found"
    return column


@dataclass(frozen=True, eq=False, repr=False)
class Experts(Displayed, Stored):
    """Each expert's evidence for each control: the paper's Tables 1 and 2.

    `experts["name"]` or `experts[0]` gives one expert's result, and `experts["name", "control"]` does so
    where there are several controls.

    Attributes
    ----------
    results : dict
        `results[control][expert]` is a `Comparison`, or an `Evidence` for a model of your own.
    agreements : dict
        An `Agreement` for each control.
    doubts : tuple of str
        Warnings about the shares of a gap.
    """

    results: dict[str, dict[str, Evidence]]
    agreements: dict[str, Agreement]
    doubts: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, named: Mapping[str, Likelihood | Evidence], *, precision: float | None = None, rng: Seed = None
    ) -> Experts:
        """Set any named results or likelihoods side by side, such as those of different models.

        Examples
        --------
        >>> import bayeslr
        >>> case = bayeslr.datasets.synthetic_glass()
        >>> few, many = (bayeslr.compare(case.background[:n], *case[1:], source="source") for n in (50, 300))
        >>> Experts.of({"10 panes": few, "60 panes": many}).agreement.same_proposition
        True
        """
        check_count(len(named))
        results = {
            str(name): one if isinstance(one, Evidence) else weigh(one, precision=precision, rng=rng)
            for name, one in named.items()
        }
        if len({one.propositions for one in results.values()}) > 1:
            raise InputError("These results weigh different propositions, so they cannot be compared.")
        return cls({ONLY_CONTROL: results}, {ONLY_CONTROL: Agreement.among(results)})

    @property
    def controls(self) -> tuple[str, ...]:
        return tuple(self.results)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.results[self.controls[0]])

    def _only_control(self, remedy: str) -> str:
        if len(self.controls) > 1:
            raise InputError(f"There are several controls ({', '.join(self.controls)}): use {remedy}.")
        return self.controls[0]

    @property
    def agreement(self) -> Agreement:
        """How the experts compare, where there is one control."""
        return self.agreements[self._only_control("agreements[control]")]

    def __getitem__(self, key: str | int | tuple[str | int, str]) -> Evidence:
        name, control = key if isinstance(key, tuple) else (key, self._only_control("[expert, control]"))
        return self.results[control][self.names[name] if isinstance(name, int) else name]

    def cells(self) -> Iterator[tuple[str, str, Evidence]]:
        """Yield each control, expert and result."""
        return ((control, name, one) for control, row in self.results.items() for name, one in row.items())

    @property
    def warnings(self) -> list[str]:
        """Every result's warnings, each once, and labelled with the experts and controls that it is for."""
        places: dict[str, list[tuple[str, str]]] = {}
        for control, name, result in self.cells():
            for warning in result.warnings:
                places.setdefault(warning, []).append((name, control))
        labelled = []
        for warning, found in places.items():
            names, controls = (dict.fromkeys(column) for column in zip(*found, strict=True))
            where = [*names] * (len(names) < len(self.names))
            where += [f"control {control}" for control in controls] * (len(controls) < len(self.controls))
            labelled.append(f"[{', '.join(where)}] {warning}" if where else warning)
        return [*labelled, *self.doubts]

    def case_section(self) -> Section:
        first, results = self[0, self.controls[0]], [result for *_, result in self.cells()]
        tables = [
            [*wording.case_rows(one.case), ("Model", one.model)]
            for one in results
            if isinstance(one, Comparison)
        ]
        rows = merged_rows([*tables, [("Seed", str(one.seed)) for one in results]])
        return wording.case_section(first.problem, first.propositions, rows)

    def control_sections(self, control: str) -> list[Section]:
        """Give one control's table, with the verdict and the shares of the gap."""
        agreement, sections = self.agreements[control], []
        title = "The experts' results" + f" for {control}" * (len(self.controls) > 1)
        for start in range(0, len(self.names), EXPERTS_PER_TABLE):
            names = self.names[start : start + EXPERTS_PER_TABLE]
            columns = [_column(self[name, control]) for name in names]
            labels = dict.fromkeys(label for column in columns for label in column)
            rows = [(label, *(column.get(label, "") for column in columns)) for label in labels]
            sections.append(Section("" if start else title, rows, ("", *names)))
        sections.append(Section(text=agreement.sentences()))
        if shares := agreement.log10_gap_by_part:
            shares = shares | {"the parts acting together": agreement.log10_gap - sum(shares.values())}
            rows = [(part, f"{share:+.3f}") for part, share in shares.items()]
            sections.append(Section(rows=rows, header=("part of the prior", "share of the gap in log10 BF")))
        return sections

    def sections(self) -> list[Section]:
        tables = [section for control in self.controls for section in self.control_sections(control)]
        return [self.case_section(), *tables, Section(text=[HOW_TO_READ]), *warning_sections(self.warnings)]

    def to_dataframe(self) -> pd.DataFrame:
        """Give a row for each control and expert. `log10_lower` and `log10_upper` are Theorem 3's ends."""
        import pandas as pd

        return pd.DataFrame(
            {"control": control, "expert": name, **statistics_of(result), "converged": result.converged}
            | {"supports": self.agreements[control].supports[name]}
            | ({"conflicts": "; ".join(result.checks.conflicts)} if isinstance(result, Comparison) else {})
            for control, name, result in self.cells()
        )

    def to_dict(self) -> dict[str, Any]:
        """Give what `--json` prints. `experts` is in the priors' order, one control after another."""
        return {
            "experts": [
                {"expert": name, "control": control} | one.to_dict() for control, name, one in self.cells()
            ],
            "agreement": [{"control": control} | one.to_dict() for control, one in self.agreements.items()],
            "warnings": self.warnings,
        }
