"""PAV and ELUB for simulated mixtures, whose number is arbitrary and so must limit neither."""

import numpy as np

from bayeslr.validation.bounds import elub
from bayeslr.validation.calibration import Calibrator
from bayeslr.validation.curves import Knots, fit_pav
from bayeslr.validation.scores import Sample, Scores

# The weight, in products, of the misleading score that keeps PAV finite. A whole product would act as a
# bound, and give a small library's strongest values narrow intervals.
KEEPS_FINITE = 0.2


def pav_curve(scores: Scores) -> Knots:
    """Calibrate scores whose classes weigh as much as the library's products in them."""
    parts = (Sample(part.values, part.each_weight / KEEPS_FINITE) for part in (scores.same, scores.different))
    return fit_pav(Scores(*parts))


def bounded_calibrator(scores: Scores) -> Calibrator:
    """Add the bounds that leave room for one more product of each class to mislead."""
    curve, parts = pav_curve(scores), (scores.same, scores.different)
    bounds = elub(
        Scores(*(Sample(np.maximum.accumulate(curve(part.values)), part.weights) for part in parts))
    )
    liquids, substrates = (round(part.total) for part in parts)
    return Calibrator("pav", curve, bounds, liquids, substrates, "mixtures of held-out products")
