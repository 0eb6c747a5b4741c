"""What twins do to the Bayes factors of many pairs."""

import numpy as np

from bayeslr.models.robust.population import Packed
from bayeslr.models.robust.readings import pair_densities
from bayeslr.models.robust.scales import MOST_FAVOUR
from bayeslr.models.robust.summaries import Items
from bayeslr.models.robust.twins import DEPTH, Twins
from bayeslr.models.robust.urn import limited
from bayeslr.numerics.memo import Memo
from bayeslr.numerics.ratios import ratio_of_means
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
        """Give the chance of a twin at each draw, for each item."""
        rows = items.split_rows()

        def find(places: list[int]) -> Array:
            neighbours = self._twins.neighbours([rows[place] for place in places])
            return self._twins.chances(neighbours, self._draws, self._log_rates).means.T

        return np.transpose(self._known.get(rows, find))

    def applied(
        self, values: Array, errors: Array, chances: Array, by_item: Array, items: Items, pairs: Indices
    ) -> Array:
        """Give log10 values and errors with twins, given each pair's mean chance and each item's by draw."""
        log_favours, favour_errors = np.zeros((2, len(pairs)))
        near = values + np.log10(MOST_FAVOUR * chances / LEAST_ODDS) > 0
        as_twins, together = (
            pair_densities(each, items, pairs[near], DEPTH)[0]
            for each in (self._draws.of_twins(), self._draws)
        )
        # The draws that suit a pair best tend to be those in which twins are likeliest.
        as_twins += np.log(by_item[:, pairs[near]].mean(axis=2) / chances[near])
        log_favours[near], favour_errors[near] = ratio_of_means(np.array([as_twins, together]))
        return limited_log10(values, errors, chances, np.exp(log_favours), favour_errors)
