"""What twins do to the Bayes factors of many pairs."""

import numpy as np

from bayeslr.models.robust.population import Packed
from bayeslr.models.robust.readings import pair_densities
from bayeslr.models.robust.scales import MOST_FAVOUR
from bayeslr.models.robust.summaries import Items
from bayeslr.models.robust.twins import DEPTH, Twins
from bayeslr.models.robust.urn import limited
from bayeslr.numerics.memo import Memo
from bayeslr.numerics.ratios import ratio_of_means, relative_error_of_mean
from bayeslr.types import LN10, Array, Indices

# A favour is worked out only if the largest possible one would give twins these odds under M2.
LEAST_ODDS = 0.1


def limited_log10(
    values: Array,
    errors: Array,
    chances: Array,
    favours: Array | float = 1.0,
    relative_errors: Array | float = 0.0,
) -> Array:
    """Give log10 values and errors with twins, given the relative errors of the chances times the favours.

    The values flatten out towards the ceiling, so their own errors are judged two errors lower down.
    """
    value, lower = (limited(each * LN10, chances, favours) for each in (values, values - 2 * errors))
    shares = chances * favours * np.exp(value)
    return np.array([value, np.hypot((value - lower) / 2, shares * relative_errors)]) / LN10


class Ceilings:
    """Works with one draw from each of some chains."""

    def __init__(self, twins: Twins, draws: Packed) -> None:
        self._twins, self._draws, self._log_rates = twins, draws, twins.log_rates(draws)
        self._known: Memo[Array] = Memo()

    def chances(self, items: Items) -> Array:
        """Give each item's chance of a twin, and then the errors of those."""
        rows = items.split_rows()

        def find(places: list[int]) -> Array:
            neighbours = self._twins.neighbours([rows[place] for place in places])
            by_chain = self._twins.chances(neighbours, self._draws, self._log_rates).means
            means = by_chain.mean(axis=0)
            return np.column_stack([means, means * relative_error_of_mean(by_chain)])

        return np.transpose(self._known.get(rows, find))

    def applied(self, values: Array, errors: Array, chances: Array, items: Items, pairs: Indices) -> Array:
        """Give log10 values and errors with twins, from those without, and the chances with their errors."""
        log_favours, favour_errors = np.zeros((2, len(pairs)))
        near = values + np.log10(MOST_FAVOUR * chances[0] / LEAST_ODDS) > 0
        both = (
            pair_densities(each, items, pairs[near], DEPTH)[0]
            for each in (self._draws.of_twins(), self._draws)
        )
        log_favours[near], favour_errors[near] = ratio_of_means(np.array(list(both)))
        twins = chances[0], np.exp(log_favours), np.hypot(chances[1] / chances[0], favour_errors)
        return limited_log10(values, errors, *twins)
