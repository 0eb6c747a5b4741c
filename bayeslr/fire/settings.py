"""The choices that the method leaves open."""

import operator
from dataclasses import dataclass

from bayeslr.errors import InputError

MAX_MIXTURES = 1_000_000
MAX_SUBSTRATES = 20
MAX_FOLDS = 20


def whole_number(value: object, name: str, least: int, most: int) -> int:
    """Check a setting that counts something."""
    if not hasattr(value, "__index__") or not least <= operator.index(value) <= most:
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value}.")
    return operator.index(value)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How debris is mixed (Eq 4, 5), reduced and cross-validated.

    Attributes
    ----------
    mixtures : int
        The number of simulated samples in one data set.
    max_substrates : int
        A mixture holds from one to this many different substrates, each number being equally likely.
    liquid_fraction : (float, float)
        The liquid's share, 1 - phi in Eq 4, is uniform on this range.
    substrate_concentration : float
        The substrates' shares, psi, are Dirichlet with this concentration. At 1 all splits are as likely.
    noise, noise_sd : float
        Each ion is multiplied by a normal factor with mean 1 and SD `noise_sd`, clipped to 1 +/- `noise`.
        By default the SD is a third of `noise`.
    variance : float
        The share of the variance that the principal components keep.
    folds : int

    Examples
    --------
    >>> Settings(noise=0.3).noise_sd
    0.1
    """

    mixtures: int = 10_000
    max_substrates: int = 5
    liquid_fraction: tuple[float, float] = (0.01, 1.0)
    substrate_concentration: float = 1.0
    noise: float = 0.1
    noise_sd: float | None = None
    variance: float = 0.9
    folds: int = 10

    def __post_init__(self) -> None:
        fraction = tuple(map(float, self.liquid_fraction))
        noise_sd = round(self.noise / 3, 12) if self.noise_sd is None else self.noise_sd
        rules = {
            "liquid_fraction must be two shares, with 0 < first <= second <= 1": (
                len(fraction) == 2 and 0 < fraction[0] <= fraction[1] <= 1
            ),
            "substrate_concentration must be from 0.05 to 1000": 0.05 <= self.substrate_concentration <= 1000,
            "noise must be at least 0 and below 1": 0 <= self.noise < 1,
            "noise_sd must be from 0 to 1": 0 <= noise_sd <= 1,
            "variance must be above 0 and at most 0.9999": 0 < self.variance <= 0.9999,
        }
        for rule, holds in rules.items():
            if not holds:
                raise InputError(f"{rule}; got {getattr(self, rule.split()[0])}.")
        vars(self).update(
            mixtures=whole_number(self.mixtures, "mixtures", 200, MAX_MIXTURES),
            max_substrates=whole_number(self.max_substrates, "max_substrates", 1, MAX_SUBSTRATES),
            folds=whole_number(self.folds, "folds", 3, MAX_FOLDS),
            liquid_fraction=fraction,
            noise_sd=noise_sd,
        )
