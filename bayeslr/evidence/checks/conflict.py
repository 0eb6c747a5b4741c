"""Prior-data conflict, part by part, after Evans and Moshonov (2006).

Each mean is checked given its covariance's data, so that one part at fault does not implicate another.
"""

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.data.summary import Summary
from bayeslr.evidence.checks.predictive import Belief, mean_p_value, scatter_p_value
from bayeslr.evidence.checks.result import LEVEL, Check
from bayeslr.models import prior_parts as parts
from bayeslr.models.prior import Prior, SourcePrior, typical_covariance
from bayeslr.models.prior_display import beside_sd
from bayeslr.types import Array

POPULATION_MEANING = (
    "The prior seems to describe another population, and it may move the Bayes factor either way. "
    "Revise it, or set it beside another with the experts command."
)
SOURCE_MEANING = (
    "The control is not the kind of source that the prior expects. The Bayes factor can "
    "then point the wrong way, even for two items from one source: revise that part before reporting it."
)


def population_conflicts(background: Measurements, prior: Prior) -> list[Check]:
    """Check the priors of the population mean, `B` and `W`."""
    summary, features = background.summary, background.features
    within = Belief(prior.within_df, prior.within_scale)
    of_means, expected = _source_means_belief(
        summary, prior, within.given(summary.within_scatter, summary.within_df)
    )
    scatter, df = summary.between_scatter, summary.n_sources - 1
    mean = _mean_test(summary.mean, summary.n_sources, of_means.given(scatter, df), prior, features)
    tests = {
        parts.MEAN: mean,
        parts.BETWEEN: _scatter_test(of_means, scatter, df, features, expected),
        parts.WITHIN: _scatter_test(within, summary.within_scatter, summary.within_df, features),
    }
    return [Check(name, "prior", *test, POPULATION_MEANING) for name, test in tests.items()]


def source_conflicts(control: Measurements, source: SourcePrior) -> list[Check]:
    """Check the priors of the specific source's mean and `W_s`."""
    summary, within = control.summary, Belief(source.within_df, source.within_scale)
    tests = {
        parts.SOURCE_MEAN: source_mean_test(control, source),
        parts.SOURCE_WITHIN: _scatter_test(
            within, summary.within_scatter, summary.within_df, control.features
        ),
    }
    return [Check(name, "prior", *test, SOURCE_MEANING) for name, test in tests.items()]


def source_mean_test(item: Measurements, source: SourcePrior) -> tuple[float, str]:
    summary = item.summary
    within = Belief(source.within_df, source.within_scale).given(summary.within_scatter, summary.within_df)
    return _mean_test(summary.mean, summary.n_rows, within, source, item.features)


def _source_means_belief(summary: Summary, prior: Prior, within: Belief) -> tuple[Belief, Array]:
    """Cover the source means' covariance, `B + W / n`, by an inverse-Wishart as vague as its vaguer term.

    That is exact where `W / n` is negligible, and errs towards silence elsewhere. The covariance
    that the prior expects comes second.
    """
    size, shares = len(prior.features), summary.sources / summary.n_sources
    noise = shares @ (1 / summary.replicates)
    # Unequal replicate counts make the scatter of the means more variable, as a vaguer W would.
    unevenness = shares @ (1 / summary.replicates / noise - 1) ** 2 / summary.n_sources
    noise_df = size - 1 + 1 / (1 / (within.df - size + 1) + unevenness)
    df = min(prior.between_df, float(noise_df))
    expected = typical_covariance(prior.between_df, prior.between_scale) + noise * within.centre
    return Belief(df, df * (prior.between_scale / prior.between_df + noise * within.centre)), expected


def _mean_test(
    mean: Array, count: int, belief: Belief, prior: Prior | SourcePrior, features: tuple[str, ...]
) -> tuple[float, str]:
    share = 1 / count + (1 / prior.kappa if prior.kappa else 0)
    known = 0 if prior.mean_cov is None else np.diag(prior.mean_cov)
    sds = np.sqrt(known + share * np.diag(belief.scale) / (belief.df - len(mean) + 1))
    p_value = mean_p_value(mean - prior.mean, belief, share, prior.mean_cov)
    worst = np.abs((mean - prior.mean) / sds).argmax()
    gap = abs(mean[worst] - prior.mean[worst])
    seen, expected = (beside_sd(value[worst], sds[worst]) for value in (mean, prior.mean))
    finding = (
        f"{features[worst]} averages {seen}, where the prior expects {expected} with SD {sds[worst]:.2g}"
    )
    if p_value < LEVEL and gap < 2.5 * sds[worst]:
        finding += "; it is the features' combination that is unexpected"
    return p_value, finding


def _scatter_test(
    belief: Belief, scatter: Array, df: int, features: tuple[str, ...], expected: Array | None = None
) -> tuple[float | None, str]:
    p_value = scatter_p_value(belief, scatter, df)
    if p_value is None:
        return None, ""
    expected = typical_covariance(belief.df, belief.scale) if expected is None else expected
    ratios = np.sqrt(np.diag(scatter) / df / np.diag(expected))
    worst = np.abs(np.log(ratios.clip(1e-150))).argmax()
    finding = f"the SD of {features[worst]} is {ratios[worst]:.3g} times what the prior expects"
    if p_value < LEVEL and 1 < len(features) <= df:
        least, most = np.sqrt(Belief(1, expected).roots(scatter / df, df)[[-1, 0]])
        finding += f", and those of the features' combinations {least:.2g} to {most:.3g} times"
    return p_value, finding
