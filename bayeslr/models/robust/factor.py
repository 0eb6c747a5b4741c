"""One case's Bayes factor, from its chains' bridge and the chance of twins."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayeslr.models.robust.bridging import Run, join
from bayeslr.models.robust.urn import Chances, limited
from bayeslr.numerics.estimate import Estimate
from bayeslr.numerics.ratios import jackknife_error, weighted_error
from bayeslr.types import Array, Proposition

# Twins decide the value at the first share of M2's posterior, and beyond doubt at the second.
DECIDING_SHARE, SURE_SHARE = 0.9, 0.99


class Factor(NamedTuple):
    """The log Bayes factor, the chains' weights, and the share of twins in the posterior under M2."""

    estimate: Estimate
    weights: dict[Proposition, Array]
    chances: Chances
    twin_share: float
    surely_at_ceiling: bool  # It would be so if the value without twins were two errors lower.

    @classmethod
    def of(cls, runs: Sequence[dict[Proposition, Run]], by_chain: Sequence[Chances]) -> Factor:
        """Join the chains. What flattening and timing their weights do to the value counts as error."""
        bridge = join(runs)
        apart, weights = bridge.estimate, bridge.weights
        favours = weights["M1"] * [run["M1"].kept.favours.mean() for run in runs]
        favour = favours.mean()
        # The groupings that suit the items best tend to be those in which twins are likeliest.
        values, shares = map(np.concatenate, zip(*by_chain, strict=True))
        chances = Chances(values, shares * (favours / favour)[:, None, None])
        weighted_chances = chances.means.mean(axis=1)
        chance = weighted_chances.mean()
        variants = np.array([apart.value, bridge.unflattened, *bridge.early_and_late])
        value, unflattened, early, late = limited(variants, chance, favour)
        without = limited(bridge.without_groups, chance, favour)
        lowest = limited(variants.min() - 2 * apart.error, chance, favour)
        share = float(chance * favour * math.exp(value))
        error = math.hypot(
            jackknife_error(without),
            value - unflattened,
            (early - late) / 2,
            share * weighted_error(weighted_chances, weights["M1"]),
        )
        doubts = apart.doubts * (share < DECIDING_SHARE)
        sure = float(chance * favour * math.exp(lowest)) >= SURE_SHARE
        return cls(Estimate(float(value), error, doubts), weights, chances, share, sure)

    @property
    def at_ceiling(self) -> bool:
        return self.twin_share >= DECIDING_SHARE
