"""A seed that results can record."""

import numpy as np

from bayeslr.types import Seed


def whole_seed(rng: Seed) -> int:
    """Give `rng` if it is a whole number, or else one drawn from it."""
    return int(rng if isinstance(rng, int | np.integer) else np.random.default_rng(rng).integers(2**32))
