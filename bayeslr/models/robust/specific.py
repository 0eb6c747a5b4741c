"""What the specific-source problem adds: the recovered item's density given that source's parameters."""

from functools import cache

import numpy as np
from scipy.special import logsumexp

from bayeslr.models.robust import scales
from bayeslr.models.robust.faults import log_pattern
from bayeslr.models.robust.settings import Settings
from bayeslr.models.robust.summaries import Items
from bayeslr.types import Array

RECOVERED = 1


def _log_clean(residuals: Array, slips: int, direction: Array, offset: Array) -> Array:
    """Give the density of whitened rows, the last `slips` of them with their level along `direction` free."""
    size, count = residuals.shape[1:]
    stretch, length = 1 + offset * count, np.linalg.norm(direction, axis=1)

    def squares(values: Array, stretch: Array) -> Array:
        mean = values.sum(axis=2) / max(values.shape[2], 1)
        scatter = ((values - mean[..., None]) ** 2).sum(axis=(1, 2))
        return scatter + values.shape[2] * (mean**2).sum(axis=1) / stretch

    if not slips:
        return -(squares(residuals, stretch) + size * np.log(stretch)) / 2
    unit = (direction / length[:, None])[..., None]
    along, shorter = unit.mT @ residuals, 1 + offset * (count - slips)
    distance = squares(residuals - unit * along, stretch) + squares(along[..., : count - slips], shorter)
    return -(distance + (size - 1) * np.log(stretch) + np.log(shorter)) / 2 - slips * np.log(length)


def favours_given_source(named: dict[str, Array]) -> Array:
    """Give how many times likelier each draw's `offset_s` is for twins than for the items of one source."""
    own = scales.log_offset_probabilities(named["unevenness"])
    places = scales.OFFSETS.searchsorted(named["offset_s"])
    return np.exp(scales.log_twin_probabilities(own) - own)[np.arange(len(own)), places]


def log_given_source(named: dict[str, Array], items: Items, settings: Settings) -> Array:
    """Give the numerator of Eq 6 at a stack of draws of `mu_s`, `W_s`, `offset_s` and the two rates."""
    rows = items.rows[items.row_starts[RECOVERED] : items.row_starts[RECOVERED + 1]]
    whiten = np.linalg.inv(np.linalg.cholesky(settings.matrix @ named["W_s"] @ settings.matrix.T))
    residuals = whiten @ (rows - settings.working(named["mu_s"])[:, None]).mT
    wild, terms = named["wild_rate"], []
    faults = np.column_stack([named["fault_rate"], named["sparing"]]).tolist()
    log_row = np.log1p(-wild) + np.log(whiten.diagonal(0, 1, 2)).sum(axis=1)

    @cache
    def log_fault(count: int, slips: int) -> Array:
        return np.array([log_pattern(count, slips, rate, sparing, settings.size) for rate, sparing in faults])

    for reading in range(*items.reading_starts[RECOVERED : RECOVERED + 2]):
        clean = items.clean[slice(*items.clean_starts[reading : reading + 2])]
        slips, feature = items.slips[reading]
        count, direction = len(clean), whiten @ items.directions[feature]
        states = count * log_row + (len(rows) - count) * np.log(wild) + log_fault(count, slips)
        states += items.log_outliers[reading]
        terms.append(states + _log_clean(residuals[..., clean], slips, direction, named["offset_s"]))
    return logsumexp(terms, axis=0)
