"""What the runner needs of a study, and how one batch of its replicates is computed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from bayeslr.models.protocol import Likelihood
from bayeslr.types import LN10, Array, Indices

BF_VARIABLES = {
    "log10_bf": "log10 of the Bayes factor",
    "log10_bf_mcse": "Monte Carlo standard error of log10_bf",
    "unconverged": "1 where an estimate fell short of its precision",
}


class Plan(Protocol):
    """A grid of cells, each of which is simulated many times."""

    @property
    def coords(self) -> Mapping[str, Sequence[Any]]:
        """The grid's dimensions, each with its labels."""

    @property
    def variables(self) -> Mapping[str, str]:
        """The numbers that a replicate gives, each with its description."""

    def replicate(
        self, cell: Mapping[str, Any], rng: np.random.Generator, shared: np.random.Generator
    ) -> Mapping[str, float]:
        """Simulate once. `shared` gives the same numbers to this replicate in every cell."""


class Part(NamedTuple):
    """Finished replicates: their numbers in the job, their values, and why each failed or ""."""

    units: Indices
    values: Array
    failures: list[str]


@dataclass(frozen=True, eq=False)
class Job:
    """A plan with its seed. A replicate's random numbers depend only on these and on its own place."""

    plan: Plan
    replicates: int
    seed: int
    batch: int = 1

    @property
    def shape(self) -> tuple[int, ...]:
        """Units run through the cells fastest, so that all batches take about as long."""
        return self.replicates, *map(len, self.plan.coords.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def place(self, unit: int) -> tuple[int, dict[str, Any]]:
        """Give a unit's replicate and cell."""
        replicate, *positions = map(int, np.unravel_index(unit, self.shape))
        labels = zip(self.plan.coords.items(), positions, strict=True)
        return replicate, {name: values[position] for (name, values), position in labels}

    def _generator(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

    def failed(self, units: Indices, cause: str) -> Part:
        return Part(units, np.full((len(units), len(self.plan.variables)), np.nan), [cause] * len(units))

    def compute(self, units: Indices) -> Part:
        part = self.failed(units, "")
        for row, unit in enumerate(units.tolist()):
            replicate, cell = self.place(unit)
            try:
                values = self.plan.replicate(cell, self._generator(1, unit), self._generator(2, replicate))
                part.values[row] = [values[name] for name in self.plan.variables]
            except MemoryError, ImportError, OSError:
                raise  # These are the machine's faults, and a later run need not meet them.
            except Exception as error:
                part.failures[row] = f"{type(error).__name__}: {error}"
        return part


def bayes_factor(likelihood: Likelihood, precision: float, rng: np.random.Generator) -> dict[str, float]:
    """Give `BF_VARIABLES`, at less cost than the intervals have."""
    estimate = likelihood.log_moment(1, precision * LN10, rng)
    if not math.isfinite(estimate.value):
        raise FloatingPointError("the Bayes factor is not a finite number")
    return {
        "log10_bf": estimate.value / LN10,
        "log10_bf_mcse": estimate.error / LN10,
        "unconverged": bool(estimate.doubts) or not estimate.error <= precision * LN10,
    }
