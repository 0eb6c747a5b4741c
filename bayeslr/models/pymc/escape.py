"""Whether the LR's second moment diverges. No sample shows that, since the cause lies where no chain goes.

That moment is the Bayes factor times the LR's mean under M1. So it diverges if, on some way out, the log LR
grows by ever more than the log posterior under M1 falls.
"""

import numpy as np

from bayeslr.models.pymc.chain import GRADIENT, HEIGHT, LOG_RATIO
from bayeslr.models.pymc.tempered import Tempered, climb
from bayeslr.types import Array

# In natural logs. A rise past the first is taken to go on for ever, as is one past the second that only
# overflow ends.
RUNAWAY, CLEAR_RISE = 1e5, 50.0
RADII = (1, 3, 10, 30)
STARTS_EACH = 6
RAY = 1.5 ** np.arange(20)


class _Search:
    """Places are in the frame of the posterior under M1."""

    def __init__(self, under_m1: Tempered) -> None:
        self.target, self.frame = under_m1, under_m1.frame
        self.typical = under_m1.pilot.values.mean(axis=(0, 1))
        # An LR that varies much under M1 lifts its own mean by about half that variance, yet stays finite.
        self.runaway = RUNAWAY + 100 * under_m1.pilot.values[..., LOG_RATIO].var()

    def _changes(self, values: Array) -> tuple[float, float]:
        return values[LOG_RATIO] - self.typical[LOG_RATIO], self.typical[HEIGHT] - values[HEIGHT]

    def growth_over_fall(self, place: Array) -> Array:
        """Give a density to climb. The integrand itself would lead only to its nearest mode."""
        point = self.frame.points(place)
        first, second = self.target.density(point), self.target.model.evaluate(point, np.array(2.0))
        growth, fall = self._changes(first)
        cost = self.runaway + abs(fall)
        slope = second[GRADIENT] - first[GRADIENT] + growth / cost * np.sign(fall) * first[GRADIENT]
        return self.runaway / cost * np.concatenate([[growth, 0.0], slope @ self.frame.root])

    def rise(self, place: Array) -> float:
        """Give how far the log integrand has risen. A funnel's own spike, where nothing falls, is no rise."""
        growth, fall = self._changes(self.target.density(self.frame.points(place)))
        return growth - abs(fall)

    def escapes(self, place: Array, rng: np.random.Generator) -> bool:
        rise = self.rise(place)
        # Rounding far out can mimic a rise, but does not survive a nudge.
        nudged = [self.rise(place * (1 + 1e-9 * noise)) for noise in rng.standard_normal((8, len(place)))]
        if not (rise > CLEAR_RISE and np.allclose(nudged, rise, rtol=1e-4)):
            return False
        onwards = np.array([self.rise(place * stretch) for stretch in RAY])
        return bool(rise > self.runaway or np.all(np.diff(onwards[np.isfinite(onwards)]) > 0))


def second_moment_diverges(under_m1: Tempered) -> bool:
    """Search for such a way out, from starts near and far."""
    search, rng = _Search(under_m1), np.random.default_rng(0)
    for radius in np.repeat(RADII, STARTS_EACH):
        start = radius * rng.standard_normal(len(under_m1.frame.centre))
        usable = np.isfinite(search.growth_over_fall(start)).all()
        if usable and search.escapes(climb(search.growth_over_fall, start).point, rng):
            return True
    return False
