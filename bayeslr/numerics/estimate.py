"""A computed number together with its error."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """A natural log, its Monte Carlo standard error (zero if exact), and any cause to distrust both."""

    value: float
    error: float = 0.0
    doubts: tuple[str, ...] = ()

    def __add__(self, other: Estimate) -> Estimate:
        """Add an independent estimate."""
        doubts = tuple(dict.fromkeys(self.doubts + other.doubts))
        return Estimate(self.value + other.value, math.hypot(self.error, other.error), doubts)
