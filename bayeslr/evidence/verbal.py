"""Words for the strength of evidence."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bayeslr import storage
from bayeslr.display import power_of_ten
from bayeslr.errors import InputError
from bayeslr.types import PathLike, Problem

FORMAT_VERSION = 1

# M1 and M2, as clauses that can follow "if" or "that".
PROPOSITIONS: dict[Problem, tuple[str, str]] = {
    "common": ("the two items come from the same source", "they come from different sources"),
    "specific": (
        "the recovered item comes from the control's source",
        "it comes from another source in the population",
    ),
}


@dataclass(frozen=True)
class VerbalScale:
    """Words for bands of |log10 LR|. A value on a boundary takes the stronger word, and 0 is neutral.

    Attributes
    ----------
    words : sequence of str
        From weakest to strongest. Each is followed by "support".
    log10_boundaries : sequence of float
        Where the words change: positive, increasing, and one fewer than the words.
    name : str

    Examples
    --------
    >>> EVETT.strength(-2.5)
    'moderately strong'
    >>> VerbalScale(["weak", "strong"], [2]).strength(2)
    'strong'
    """

    words: Sequence[str]
    log10_boundaries: Sequence[float]
    name: str = "the given scale"

    def __post_init__(self) -> None:
        words = tuple(self.words) if np.iterable(self.words) and not isinstance(self.words, str) else ()
        if not words or not all(isinstance(word, str) and word.strip() for word in words):
            raise InputError("verbal scale field words must be a list of words, from weakest to strongest.")
        try:
            boundaries = np.array(self.log10_boundaries, dtype=float, ndmin=1)
        except (TypeError, ValueError) as error:
            raise InputError("verbal scale field log10_boundaries must be a list of numbers.") from error
        if boundaries.shape != (len(words) - 1,):
            raise InputError(
                f"verbal scale field log10_boundaries must list {len(words) - 1} numbers, one fewer than "
                f"the words; it has {boundaries.size}."
            )
        if not (np.isfinite(boundaries).all() and (np.diff(boundaries, prepend=0) > 0).all()):
            raise InputError("verbal scale field log10_boundaries must be above zero and increasing.")
        vars(self).update(words=words, log10_boundaries=tuple(boundaries.tolist()))

    def strength(self, log10_lr: float) -> str:
        """Give the word for a value, whichever proposition it supports."""
        if math.isnan(log10_lr):
            raise InputError("A verbal scale has no word for a value that is not a number.")
        return self.words[bisect_right(self.log10_boundaries, abs(log10_lr))] if log10_lr else "neutral"

    def sentence(self, log10_lr: float, propositions: tuple[str, str] = PROPOSITIONS["common"]) -> str:
        """Say how probable the findings are given each proposition, and what the scale calls that.

        `propositions` are the numerator's and the denominator's, as clauses that can follow "if".

        Examples
        --------
        >>> print(EVETT.sentence(-1.3, ("a liquid is present", "none is")).replace(". ", ".\\n"))
        The findings are about 20 times less probable if a liquid is present than if none is.
        On Evett's scale, that is moderate support for the second of these propositions.
        """
        first, second = propositions
        strength = self.strength(log10_lr)
        if not log10_lr:
            return f"The findings are as probable if {first} as if {second}. They are neutral."
        size = "infinitely" if math.isinf(log10_lr) else f"about {power_of_ten(abs(log10_lr))} times"
        size = size.replace("about 1 times", "very slightly")
        direction, favoured = ("more", "first") if log10_lr > 0 else ("less", "second")
        return (
            f"The findings are {size} {direction} probable if {first} than if {second}. "
            f"On {self.name}, that is {strength} support for the {favoured} of these propositions."
        )

    def to_dict(self) -> dict[str, Any]:
        """Give the fields of the JSON file."""
        return asdict(self)

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> VerbalScale:
        """Build a scale from the fields of its JSON file."""
        if not {"words", "log10_boundaries"} <= content.keys() <= {"words", "log10_boundaries", "name"}:
            raise InputError(
                "a verbal scale has the fields words, log10_boundaries and, if wished, name; "
                f"this one has {', '.join(content)}."
            )
        return cls(**content)

    @classmethod
    def load(cls, path: PathLike) -> VerbalScale:
        """Read a scale from a JSON file with the fields `words`, `log10_boundaries` and perhaps `name`."""
        with storage.loading(path, "verbal scale"):
            content = storage.load_json(path, "verbal scale", FORMAT_VERSION)
            return cls.from_dict({"name": f"the scale in {Path(path).name}"} | content)

    def save(self, path: PathLike) -> None:
        """Write the scale to a JSON file."""
        storage.save_json(path, "verbal scale", FORMAT_VERSION, self.to_dict())


EVETT = VerbalScale(
    ("limited", "moderate", "moderately strong", "strong", "very strong"), (1, 2, 3, 4), "Evett's scale"
)


def as_scale(verbal: VerbalScale | PathLike | None) -> VerbalScale:
    """Accept a scale, the path of its file, or None for Evett's."""
    if verbal is None:
        return EVETT
    return verbal if isinstance(verbal, VerbalScale) else VerbalScale.load(verbal)
