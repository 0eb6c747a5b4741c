"""Choose and run the checks that apply."""

from bayeslr.data.measurements import Case, Measurements
from bayeslr.evidence.checks import items
from bayeslr.evidence.checks.background import population_check, replicate_checks
from bayeslr.evidence.checks.conflict import population_conflicts, source_conflicts
from bayeslr.evidence.checks.result import Checks
from bayeslr.models.prior import Prior
from bayeslr.types import Problem

_REUSED = (
    "The prior was made from the same data as the background, which therefore count twice. "
    "Make it from separate data, or use the default prior."
)


def run_checks(
    case: Case | Measurements, prior: Prior | None, problem: Problem = "common", *, model: str = "normal"
) -> Checks:
    """Check the prior against the data, and the data against the model. Nothing here is random.

    Parameters
    ----------
    case : Case or Measurements
        A comparison's data, or a background alone.
    prior : Prior or None
        None stands for the default prior, which is made from the background and cannot conflict with it.
    problem : {"common", "specific"}
    model : str
        Normality, and the specific source's prior, are checked only for "normal".

    Examples
    --------
    >>> import numpy as np
    >>> rows = np.random.default_rng(1).normal(size=(100, 2))
    >>> rows[7] += 12
    >>> checks = run_checks(Measurements.from_rows(rows, np.arange(100) // 5), None)
    >>> checks["outlying replicate"].failed
    True
    """
    background = case.background if isinstance(case, Case) else case
    checks, source = [], None
    if prior is not None:
        prior = prior.aligned_with(background)
        checks += population_conflicts(background, prior)
        source = prior.source if problem == "specific" and model == "normal" else None
    if isinstance(case, Case) and source is not None:
        checks += source_conflicts(case.control, source)
    if model == "normal":
        checks += [*replicate_checks(background), population_check(background)]
    if isinstance(case, Case):
        checks.append(items.outside_check(case, source))
        if model == "normal":
            checks.append(items.spread_check(case, source))
    reused = prior is not None and prior.made_from is not None and prior.made_from == background.origin.sha256
    return Checks(tuple(checks), (_REUSED,) * reused)
