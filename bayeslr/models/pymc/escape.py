"""Whether the LR's second moment diverges. No sample shows that, since the cause lies where no chain goes."""

from __future__ import annotations

import numpy as np

from bayeslr.models.pymc.chain import GRADIENT, HEIGHT, LOG_RATIO
from bayeslr.models.pymc.tempered import Tempered, climb
from bayeslr.types import Array

# A rise of the log density this far above the posterior's is taken to go on for ever.
RUNAWAY = 1e5
RADII = (1, 3, 10, 30)
STARTS_EACH = 6


def second_moment_diverges(under_m1: Tempered) -> bool:
    """Search for a place where the LR has grown by more than the posterior under M1 has fallen.

    The second moment is the Bayes factor times the LR's mean under M1. Climbing that integrand would stop
    at its nearest mode, so this climbs the ratio of the growth to the fall, which is above 1 at such places.
    """
    model, frame, rng = under_m1.model, under_m1.frame, np.random.default_rng(0)
    typical, squared = under_m1.pilot.values.mean(axis=(0, 1)), np.array(2.0)

    def log_odds(standard: Array) -> Array:
        point = frame.points(standard)
        first, second = under_m1.density(point), model.evaluate(point, squared)
        growth, fall = first[LOG_RATIO] - typical[LOG_RATIO], typical[HEIGHT] - first[HEIGHT]
        cost = RUNAWAY + abs(fall)
        slope = second[GRADIENT] - first[GRADIENT] + growth / cost * np.sign(fall) * first[GRADIENT]
        return RUNAWAY / cost * np.concatenate([[growth, 0.0], slope @ frame.root])

    for radius in np.repeat(RADII, STARTS_EACH):
        start = radius * rng.standard_normal(len(frame.centre))
        if np.isfinite(log_odds(start)).all():
            end, values = climb(log_odds, start)
            # Rounding far out can mimic a rise, but does not survive a nudge.
            nudged = [log_odds(end * (1 + 1e-9 * rng.standard_normal(len(end))))[HEIGHT] for _ in range(8)]
            if values[HEIGHT] > RUNAWAY and np.allclose(nudged, values[HEIGHT], rtol=1e-4):
                return True
    return False
