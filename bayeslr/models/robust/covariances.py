"""The part of a Gibbs sweep that draws each class's W or B. The lanes are classes.

Each is inverse-Wishart with `likeness + features - 1` degrees of freedom, around the typical one: for B,
times the class's *bulk*. Bulks and likeness take Metropolis steps with the covariances integrated out.
"""

import math

import numpy as np

from bayeslr.models.robust.population import BETWEEN, BULK, CLASS, WITHIN
from bayeslr.models.robust.room import Room
from bayeslr.models.robust.scales import GRIDS, PLACES
from bayeslr.models.robust.state import LIKENESS, State
from bayeslr.models.robust.tally import ROWS, Tally
from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import exp, lane, log_gamma, total
from bayeslr.numerics.lanes import WIDTH, Lanes, View, choose, filled, view
from bayeslr.numerics.matrices import cholesky, copy_where, log_determinant
from bayeslr.numerics.noise import fill_normal, uniform
from bayeslr.numerics.wishart import draw_factor

# The likeness is log-uniform, with a limit for W and one for B. The log of the bulk is normal.
LEAST_LIKENESS, MOST_LIKENESS, BULK_SD = 2.0, (200.0, 12.0), 1.5
SHORT_STEP, LONG_STEP = 0.2, 1.2
LEAST_PIVOT = 1e-15
# The room's matrices that outlast a step: those that the classes share, and the factors of W and B.
SHARED, FACTORS = 0, 3
# The shared matrices have a lane each: the typical W and B, and the precision of class means.
OF_MEANS = 2


@step
def _log_evidence(
    kind: int, df: float, bulk: Lanes, shared: View, log_typical: float, tally: Tally, factor: View
) -> Lanes:
    """Give each class's likelihood but for `log_gammas`, and factor its covariance's posterior scale."""
    size, weight, scatter = len(factor), df * exp(bulk), view(tally.scatters)[kind]
    for i in range(size):
        for j in range(i + 1):
            factor[i, j] = weight * lane(shared[i, j], kind) + scatter[i, j]
    cholesky(factor, factor, LEAST_PIVOT)
    posterior_df = view(tally.counts)[ROWS if kind == WITHIN else CLASS] + df
    return 0.5 * (df * (size * (math.log(df) + bulk) + log_typical) - posterior_df * log_determinant(factor))


@step
def log_gammas(df: Lanes, size: int) -> Lanes:
    """Give the log of a Wishart's multivariate gamma function, but for a constant."""
    value = filled(0.0)
    for i in range(0, size - 1, 2):  # Two neighbours make one, by the duplication formula.
        value += log_gamma(df - (i + 1)) - math.log(2) * df
    return value + log_gamma(0.5 * (df - (size - 1))) if size % 2 else value


@step
def draw_covariance(
    kind: int,
    state: State,
    classes: int,
    log_typical: float,
    tally: Tally,
    out: View,
    room: Room,
    rng: np.random.Generator,
) -> None:
    """Draw each class's W or B as a Cholesky factor, given the typical one in `room.matrices[SHARED]`."""
    shared, other = view(room.matrices)[SHARED], view(room.matrices)[1]
    spare, size = view(room.vectors)[0], len(out)
    counts = view(tally.counts)[ROWS if kind == WITHIN else CLASS]
    bulk = view(state.logs)[BULK] if kind == BETWEEN else filled(0.0)
    likeness, stride = state.shared[LIKENESS + kind], SHORT_STEP if rng.random() < 0.5 else LONG_STEP
    df, proposed = likeness + size - 1, likeness * math.exp(stride * rng.standard_normal())
    present = _log_evidence(kind, df, bulk, shared, log_typical, tally, out)
    if kind == BETWEEN and rng.random() < 0.5:
        fill_normal(spare, 1, WIDTH, rng)
        moved = bulk + spare[0] * (stride * BULK_SD)
        gains = _log_evidence(kind, df, moved, shared, log_typical, tally, other) - present
        taken = exp(gains + (bulk * bulk - moved * moved) * (0.5 / BULK_SD**2)) > uniform(spare, rng)
        view(state.logs)[BULK] = choose(taken, moved, bulk)
        copy_where(taken, other, out)
    elif LEAST_LIKENESS < proposed < MOST_LIKENESS[kind]:
        new_df = proposed + size - 1
        gains = _log_evidence(kind, new_df, bulk, shared, log_typical, tally, other) - present
        gains += log_gammas(counts + new_df, size) - log_gammas(filled(new_df), size)
        gains -= log_gammas(counts + df, size) - log_gammas(filled(df), size)
        if total(choose(view(GRIDS)[PLACES] < classes, gains, 0.0)) > math.log(rng.random()):
            state.shared[LIKENESS + kind], df = proposed, new_df
            copy_where(filled(1.0), other, out)
    draw_factor(counts + df, out, other, WIDTH, rng)
