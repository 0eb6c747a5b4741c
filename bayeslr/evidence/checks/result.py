"""What the checks found."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from bayeslr.display import Displayed, Section, warning_sections

# At most 11 checks run on a comparison, so together they raise a false alarm in about 3% or fewer.
LEVEL = 0.003
SMALLEST_SHOWN = 1e-6


@dataclass(frozen=True)
class Check:
    """One test, which fails if its p-value is below `LEVEL`.

    Attributes
    ----------
    name : str
        The part of the prior, or the departure from the model, that is tested.
    kind : {"prior", "model"}
    p_value : float or None
        None where the data are too few for the test.
    finding : str
        What was seen, as a clause.
    meaning : str
        What a failure means for the Bayes factor.
    """

    name: str
    kind: Literal["prior", "model"]
    p_value: float | None = None
    finding: str = ""
    meaning: str = ""

    @property
    def failed(self) -> bool:
        return self.p_value is not None and bool(self.p_value < LEVEL)

    @property
    def label(self) -> str:
        return f"prior of the {self.name}" if self.kind == "prior" else self.name

    def row(self) -> tuple[str, str, str, str]:
        if self.p_value is None:
            return self.label, "not tested", "", "too few data"
        p_value = f"{self.p_value:.2g}" if self.p_value >= SMALLEST_SHOWN else f"<{SMALLEST_SHOWN:f}"
        return self.label, "FAILED" if self.failed else "passed", p_value, self.finding


@dataclass(frozen=True, repr=False)
class Checks(Displayed):
    """The checks of one comparison or fit. `checks["heavy tails"]` gives one by its name."""

    checks: tuple[Check, ...]
    notices: tuple[str, ...] = ()  # Warnings that need no test.

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]

    def __iter__(self) -> Iterator[Check]:
        return iter(self.checks)

    @property
    def failed(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if check.failed)

    @property
    def conflicts(self) -> tuple[str, ...]:
        """The parts of the prior that the data contradict."""
        return tuple(check.name for check in self.failed if check.kind == "prior")

    @property
    def warnings(self) -> tuple[str, ...]:
        """One message for each set of failures that mean the same for the result."""
        findings: dict[tuple[str, str], list[str]] = {}
        for check in self.failed:
            findings.setdefault((check.kind, check.meaning), []).append(f"{check.name} ({check.finding})")
        return self.notices + tuple(
            f"Prior-data conflict in the {' and the '.join(found)}. {meaning}"
            if kind == "prior"
            else f"Model check{'s' * (len(found) > 1)} failed: {'; '.join(found)}. {meaning}"
            for (kind, meaning), found in findings.items()
        )

    @property
    def summary(self) -> str:
        """One line: how many checks passed, and which failed."""
        tested = sum(check.p_value is not None for check in self.checks)
        words = f"{tested - len(self.failed)} of {tested} passed"
        if self.failed:
            words += "; failed: " + ", ".join(check.label for check in self.failed)
        if tested < len(self.checks):
            words += f"; too few data for {len(self.checks) - tested} more"
        return words

    def table(self) -> Section:
        rule = f"A check fails at p < {LEVEL}. With few sources, a pass is little assurance."
        header = ("check", "result", "p", "what was seen")
        return Section("Checks", [check.row() for check in self.checks], header, [rule])

    def sections(self) -> list[Section]:
        return [self.table(), *warning_sections(self.warnings)]

    def to_dict(self) -> dict[str, Any]:
        tests = [asdict(check) | {"failed": check.failed} for check in self.checks]
        return {"level": LEVEL, "tests": tests, "notices": list(self.notices)}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Checks:
        fields = ({key: item for key, item in test.items() if key != "failed"} for test in content["tests"])
        return cls(tuple(Check(**test) for test in fields), tuple(content["notices"]))
