"""Whether experts agree, and which part of their priors makes them differ."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslr.evidence.intervals import Interval
from bayeslr.evidence.lr_posterior import LrPosterior
from bayeslr.evidence.result import Evidence
from bayeslr.models.prior_parts import Adjustable
from bayeslr.models.protocol import Likelihood
from bayeslr.types import LN10

# A gap, or a part's lead over the next, counts once it is this many standard errors.
CLEAR = 3
# Shares of a wide gap need no more precision than this fraction of it.
SHARE_PRECISION = 0.01
THEOREM_3, EQUAL_TAILED = "Theorem 3", "equal-tailed"
INTERVALS: dict[str, Callable[[LrPosterior], Interval]] = {
    THEOREM_3: LrPosterior.interval,
    EQUAL_TAILED: LrPosterior.equal_tailed_interval,
}


@dataclass(frozen=True)
class Agreement:
    """How the experts' results for one control compare.

    Attributes
    ----------
    interval : {"Theorem 3", "equal-tailed"}
        The 95% interval that is judged: Theorem 3's, unless an infinite SD leaves it saying nothing.
    intervals_overlap : bool
        Whether some value of the LR lies in every expert's interval.
    holding_one : tuple of str
        The experts whose interval holds the neutral value 1.
    supports : dict
        "M1", "M2" or "neither" for each expert, by the Bayes factor.
    highest, lowest : str
        The experts with the largest and smallest Bayes factors.
    log10_gap, log10_gap_mcse : float
        How far apart those two are.
    log10_gap_by_part : dict
        What each part of the prior adds to the gap. It is empty if there is no clear gap, or no priors.
    """

    interval: str
    intervals_overlap: bool
    holding_one: tuple[str, ...]
    supports: dict[str, str]
    highest: str
    lowest: str
    log10_gap: float
    log10_gap_mcse: float
    log10_gap_by_part: dict[str, float]

    @classmethod
    def among(cls, results: Mapping[str, Evidence]) -> Agreement:
        kind = EQUAL_TAILED if any(math.isinf(one.log10_lr_sd) for one in results.values()) else THEOREM_3
        ends = {name: INTERVALS[kind](result).log10_ends for name, result in results.items()}
        lowers, uppers = zip(*ends.values(), strict=True)
        lowest, *_, highest = sorted(results, key=lambda name: results[name].log10_bf)
        return cls(
            interval=kind,
            intervals_overlap=max(lowers) <= min(uppers),
            holding_one=tuple(name for name, (lower, upper) in ends.items() if lower <= 0 <= upper),
            supports={name: _supported(result) for name, result in results.items()},
            highest=highest,
            lowest=lowest,
            log10_gap=results[highest].log10_bf - results[lowest].log10_bf,
            log10_gap_mcse=math.hypot(results[highest].log10_bf_mcse, results[lowest].log10_bf_mcse),
            log10_gap_by_part={},
        )

    @property
    def same_proposition(self) -> bool:
        return set(self.supports.values()) in ({"M1"}, {"M2"})

    @property
    def has_gap(self) -> bool:
        return self.log10_gap > CLEAR * self.log10_gap_mcse + 1e-9

    @property
    def main_part(self) -> str | None:
        """The part of the priors that explains most of the gap."""
        shares = self.log10_gap_by_part
        return max(shares, key=shares.__getitem__) if shares else None

    def sentences(self) -> list[str]:
        """Say all this in words."""
        sides = {
            side: [name for name in self.supports if self.supports[name] == side]
            for side in ("M1", "M2", "neither")
        }
        support = "; ".join(f"{side} for {', '.join(names)}" for side, names in sides.items() if names)
        holders = (
            f"Those that hold 1: {', '.join(self.holding_one)}." if self.holding_one else "None holds 1."
        )
        overlap = (
            "overlap" if self.intervals_overlap else f"do not {'all ' * (len(self.supports) > 2)}overlap"
        )
        gap = "The Bayes factors differ by no more than Monte Carlo error."
        if self.has_gap:
            gap = f"log10 BF is {self.log10_gap:.3f} higher for {self.highest} than for {self.lowest}."
        if self.main_part:
            gap += f" The prior of the {self.main_part} explains the most of that."
        return [
            f"The experts support the same proposition, {self.supports[self.highest]}."
            if self.same_proposition
            else f"The experts do not support the same proposition: it is {support}.",
            f"Their {self.interval} intervals {overlap}. {holders}",
            gap,
        ]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"same_proposition": self.same_proposition, "main_part": self.main_part}


def _supported(result: Evidence) -> str:
    if abs(result.log10_bf) <= CLEAR * result.log10_bf_mcse:
        return "neither"
    return "M1" if result.log10_bf > 0 else "M2"


def share_gap[AnyPrior: Adjustable](
    lowest: tuple[AnyPrior, Evidence],
    highest: tuple[AnyPrior, Evidence],
    likelihood_of: Callable[[AnyPrior], Likelihood],
) -> tuple[dict[str, float], list[str]]:
    """Give what each part adds to the gap in log10 BF between two priors, and any warnings.

    A share is the mean of two changes: the lowest prior's on taking that part of the highest, and the
    reverse. That is the Shapley value, and the shares sum to the gap, if parts interact only in pairs.
    """
    (low, below), (high, above) = lowest, highest
    gap, rng = above.log10_bf - below.log10_bf, np.random.default_rng(below.seed)
    precision = max(below.precision, SHARE_PRECISION * gap) * LN10
    shares, errors, warnings = {}, {}, []
    for part in low.parts(below.problem):
        mixed = (low.with_part(part, high), high.with_part(part, low))
        raised, lowered = (likelihood_of(prior).log_moment(1, precision, rng) for prior in mixed)
        shares[part] = float(gap + (raised.value - lowered.value) / LN10) / 2
        errors[part] = math.hypot(raised.error, lowered.error) / LN10 / 2
        if raised.doubts or lowered.doubts or not max(raised.error, lowered.error) <= precision:
            warnings.append(f"The share of the gap that is put down to the {part} has not converged.")
    first, *others = sorted(shares, key=shares.__getitem__, reverse=True)
    for rival in others[:1]:
        if shares[first] - shares[rival] < CLEAR * math.hypot(errors[first], errors[rival]):
            warnings.append(
                f"Within Monte Carlo error, the {rival} explains as much of the gap as the {first}."
            )
    return shares, warnings
