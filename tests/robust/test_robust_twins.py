"""Twins: the urn against a sum over all partitions, and the ceiling that it gives the Bayes factor."""

from functools import cache

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp, softmax
from scipy.stats import multivariate_normal

import bayeslr
from bayeslr.data.measurements import Measurements
from bayeslr.models.robust import twins, urn
from bayeslr.models.robust.bridging import Run
from bayeslr.models.robust.chains import Kept
from bayeslr.models.robust.ensemble import Ensemble
from bayeslr.models.robust.factor import Factor
from bayeslr.models.robust.model import RobustModel
from bayeslr.models.robust.settings import Settings, robust_default_prior

SPREAD = 100.0


def simulate(count, size, seed, twin_pairs=0):
    """Give sources of six rows. Each of the first few is the twin of one of the last."""
    rng = np.random.default_rng(seed)
    means = 10 * rng.normal(size=(count, 1, size))
    means[:twin_pairs] = means[count - twin_pairs :]
    return means + rng.normal(size=(count, 6, size))


def sources(rows):
    return Measurements.from_rows(np.vstack(rows), np.arange(len(rows)).repeat(rows.shape[1]))


def partitions(members):
    if not members:
        yield []
        return
    for rest in partitions(members[1:]):
        yield [members[0], *rest]
        for place, group in enumerate(rest):
            yield [*rest[:place], members[0] + group, *rest[place + 1 :]]


@pytest.mark.parametrize("repeats", [{}, {1: 0}, {6: 0, 7: 0}, {1: 0, 6: 2, 7: 2}, {7: 5}])
def test_the_urn_matches_a_sum_over_all_partitions(repeats):
    """Points 0 to 5 are the background, and 6 and 7 the items. The population is known and normal."""
    rng = np.random.default_rng(0)
    means = SPREAD * rng.normal(size=(8, 4))
    means[7] = means[6]
    means[list(repeats)] = means[list(repeats.values())]
    points = means + rng.normal(size=means.shape)

    @cache
    def log_density(*group):
        return multivariate_normal(cov=np.eye(len(group)) + SPREAD**2).logpdf(points[list(group)].T).sum()

    def log_evidence(members):
        terms = []
        for groups in partitions(members):
            sizes = [len(group) - (members[-1] == (6, 7) and 7 in group) for group in groups]
            known = sum(log_density(*group) for group in groups) + gammaln(sizes).sum()
            terms.append(known + (len(members) - len(groups)) * np.log(urn.RATES))
        return logsumexp(terms - np.log1p(np.outer(range(len(members)), urn.RATES)).sum(axis=0))

    def lr(i, j):
        return np.exp(log_density(i, j) - log_density(i) - log_density(j))

    background = [(i,) for i in range(6)]
    exact = log_evidence([*background, (6, 7)]) - log_evidence([*background, (6,), (7,)])
    sums = np.array([sum(lr(i, j) for j in range(i)) for i in range(6)])
    log_rates = urn.log_likelihoods(sums, np.arange(6)).sum(axis=0, keepdims=True)
    chances = urn.item_chances(log_rates, np.array([[[lr(i, j) for j in range(6)] for i in (6, 7)]]), 6)
    together = log_density(6, 7) - log_density(6) - log_density(7)
    value = urn.limited(together, chances.means.mean(), 1.0)
    if 6 in repeats or 7 not in repeats:
        assert value == pytest.approx(exact, abs=0.15)
    else:  # The recovered item is another source's twin, and the control is not.
        assert max(value, exact) < -100


@pytest.mark.parametrize(("pairs", "most_sources"), [(0, 1000), (12, 1000), (60, 100)])
def test_the_rate_predicts_the_number_of_twins(pairs, most_sources, monkeypatch):
    monkeypatch.setattr(twins, "MOST_SOURCES", most_sources)
    background = sources(simulate(200, 6, 0, pairs)[:, :3])
    settings = Settings(background, robust_default_prior(background))
    draws = Ensemble(background, settings, np.random.default_rng(1)).sample
    rate = softmax(twins.Twins(background, settings, draws).log_rates(draws), axis=1).mean(axis=0) @ urn.RATES
    odds = rate * np.arange(200)
    assert (odds / (1 + odds)).sum() == pytest.approx(pairs, rel=0.3, abs=0.2)


@pytest.mark.parametrize("problem", ["common", "specific"])
def test_a_strong_match_stops_at_a_ceiling_that_is_known_well(problem):
    rows = simulate(41, 10, 1)
    background, control, recovered = sources(rows[1:, :3]), rows[0, :3], rows[0, 3:]
    result = bayeslr.compare(background, control, recovered, model="robust", problem=problem, rng=1)
    # No twins among 780 pairs leave a mean rate of 1 / 780 over the log of the prior's range below that.
    assert result.log10_bf == pytest.approx(np.log10(780 * np.log(1e12 / 780)), abs=0.4)
    assert result.converged
    assert sum("ceiling" in warning for warning in result.warnings) == 1
    # Under M2 the items are themselves a pair of twins, so the rate is about one in 780.
    assert np.median(result.log10_lr_draws) == pytest.approx(np.log10(780), abs=0.6)


def test_items_that_match_one_background_source_show_that_twins_occur():
    rows = simulate(41, 10, 2, twin_pairs=1)
    background, control, recovered = sources(rows[1:, :3]), rows[:1, :3], rows[:1, 3:]
    rng, items = np.random.default_rng(1), sources(np.vstack([control, recovered]))
    values = RobustModel(background, None, "common", rng).pairs(items, items, rng).log10_lr
    assert values[0, 1] == pytest.approx(np.log10(820 / 2), abs=0.4)
    assert values[1, 0] == pytest.approx(values[0, 1], abs=0.01)


def test_the_ceiling_comes_from_the_groupings_that_predict_the_items():
    """Half the chains predict the items three times as well, and find twins ten times as likely."""
    evidences, chances = np.tile([1.0, 3.0], 16), np.tile([1e-4, 1e-3], 16)
    kept = Kept(None, None, np.ones(2))
    runs = [Run(None, np.full(4, 50.0), np.log([each, each]), 0.0, kept) for each in evidences]
    by_chain = [urn.Chances(np.full((1, 2, 1), each), np.ones((1, 2, 1))) for each in chances]
    factor = Factor.of([{"M1": run, "M2": run} for run in runs], by_chain)
    expected = (1e-4 + 3e-3) / 4
    assert np.exp(-factor.estimate.value) == pytest.approx(expected)
    assert factor.chances.drawn((10_000,), np.random.default_rng(0)).mean() == pytest.approx(
        expected, rel=0.03
    )


def test_an_exclusion_has_no_ceiling():
    rows = simulate(16, 3, 3)
    result = bayeslr.compare(sources(rows[2:]), rows[0], rows[1], model="robust", rng=1)
    assert result.log10_bf < -2
    assert not any("ceiling" in warning for warning in result.warnings)
