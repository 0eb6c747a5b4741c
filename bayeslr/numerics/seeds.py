"""Seeds that a result can record."""

from numbers import Integral

import numpy as np

from bayeslr.errors import InputError
from bayeslr.types import Seed


def recordable_seed(rng: Seed) -> int:
    """Give a whole-number seed as it is, and otherwise draw one, so that any run can be repeated."""
    try:
        generator = np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(f"rng must be a whole number from 0, or a NumPy Generator; got {rng!r}.") from error
    return int(rng) if isinstance(rng, Integral) else int(generator.integers(2**31))
