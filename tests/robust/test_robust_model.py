"""What users rely on: the right side of 1 on awkward data, both problems, priors and equivariance."""

from dataclasses import replace

import numpy as np
import pytest

import bayeslr
from bayeslr.data.measurements import Measurements
from bayeslr.errors import InputError
from bayeslr.models.default_prior import default_prior
from bayeslr.models.normal.model import NormalModel
from bayeslr.models.robust.model import RobustModel
from bayeslr.models.robust.settings import without_blunders
from bayeslr.validation.metrics import evaluate


def sources(rows):
    rows = list(rows)
    return Measurements.from_rows(np.vstack(rows), np.repeat(range(len(rows)), [len(item) for item in rows]))


def simulate(count, replicates, size, seed):
    rng = np.random.default_rng(seed)
    return 10 * rng.normal(size=(count, 1, size)) + rng.normal(size=(count, replicates, size))


def fit(rows, prior=None, problem="common"):
    return RobustModel(sources(rows), prior, problem, np.random.default_rng(1))


def values(model, controls, recovered):
    return model.pairs(sources(controls), sources(recovered), np.random.default_rng(2)).log10_lr


BACKGROUND, ITEMS = simulate(40, 3, 3, 0), simulate(40, 6, 3, 1)


@pytest.fixture(scope="module")
def model():
    return fit(BACKGROUND)


def test_little_is_lost_on_normal_data(model):
    normal = NormalModel(sources(BACKGROUND), None, "common", np.random.default_rng(1))
    robust_values, normal_values = (values(each, ITEMS[:, :3], ITEMS[:, 3:]) for each in (model, normal))
    assert np.median(np.abs(np.diag(robust_values - normal_values))) < 0.3
    same = np.eye(40, dtype=bool).ravel()
    costs = [evaluate(each.ravel(), same, replicates=0).cllr for each in (robust_values, normal_values)]
    assert costs[0] < costs[1] + 0.01


@pytest.mark.parametrize("distance", [40, 1e4, 1e60])
def test_a_wild_replicate_counts_as_a_missing_one(model, distance):
    control, recovered = ITEMS[0, :3], ITEMS[0, 3:]
    spoiled = recovered + np.outer([0, 0, 1], [distance, -distance, distance])
    with_wild, without = values(model, [control], [spoiled, recovered[:2]])[0]
    assert without > 1
    assert with_wild == pytest.approx(without, abs=0.1)


def test_a_mistyped_cell_costs_less_than_its_row_however_far_off(model):
    control, recovered = ITEMS[0, :3], ITEMS[0, 3:]
    spoiled = [recovered + np.outer([0, 0, 1], [0, distance, 0]) for distance in (40, 1e4)]
    near, far, without, whole = values(model, [control], [*spoiled, recovered[:2], recovered])[0]
    assert far == pytest.approx(near, abs=0.01)
    assert without < near < whole + np.log10(2)


def test_a_feature_that_is_off_in_a_whole_item_leaves_the_others_to_decide():
    background, items = simulate(40, 3, 6, 0), simulate(2, 2, 6, 1)
    background[:4, 0, 2] += 50
    off = items[:, 1:] + np.eye(6)[4] * 500
    alike, different = values(fit(background), items[:1, :1], off)[0]
    assert alike > 2
    assert different < -1


@pytest.mark.parametrize("distance", [100, 1000])
def test_far_items_that_differ_are_no_match(model, distance):
    control, recovered = ITEMS[0, :3] + distance, ITEMS[0, 3:] + distance
    alike, different = values(model, [control], [recovered, recovered + np.array([25, -25, 0])])[0]
    assert alike > 2
    assert different < 0.5


@pytest.mark.parametrize("twins", [2, 4])
def test_items_that_match_background_sources_are_no_rarer_than_those(twins):
    background, items = simulate(40, 3, 6, 0), simulate(2, 6, 6, 1)
    background[:twins] += items[0].mean(axis=0) - background[:twins].mean(axis=1, keepdims=True)
    background[:twins] += np.random.default_rng(3).normal(size=(twins, 1, 6)) / np.sqrt(3)
    case = sources(background), items[0, :3], items[0, 3:]
    assert bayeslr.compare(*case, model="robust", rng=1).log10_bf == pytest.approx(
        np.log10(40 / twins), abs=0.6
    )
    assert values(fit(background), items[1:, :3], items[1:, 3:]) > 4


def test_blunders_in_the_background_change_little(model):
    spoiled = BACKGROUND.copy()
    spoiled[0, 0, 0] += 1e5
    spoiled[1] += 1e4
    assert len(without_blunders(sources(spoiled)).labels) == 38
    assert len(without_blunders(sources(BACKGROUND)).labels) == 40
    before, after = (np.diag(values(each, ITEMS[:8, :3], ITEMS[:8, 3:])) for each in (model, fit(spoiled)))
    assert after == pytest.approx(before, abs=0.3)


def test_units_and_the_order_of_rows_change_nothing(model):
    units, origins = np.array([1e-9, 4e-5, 5e4]), np.array([0, 1.518, 0])
    background, items = BACKGROUND[:, ::-1] * units + origins, ITEMS[:4] * units + origins
    expected = values(model, ITEMS[:4, :3], ITEMS[:4, 3:])
    assert values(fit(background), items[:, :3], items[:, 3:]) == pytest.approx(expected, abs=1e-3)


def test_rounded_features_and_single_replicates():
    rows = np.round(simulate(30, 2, 1, 2) / 4)
    model = fit([item[: 1 + (index > 5)] for index, item in enumerate(rows)])
    tied, one_step, far = values(model, [[[1.0]]], [[[1.0]], [[2.0]], [[-4.0]]])[0]
    assert 0.3 < tied < 1.5  # The same value comes up in about one source in seven.
    assert far < -1 < one_step < tied


def test_a_prior_supplies_what_single_replicates_cannot():
    with pytest.raises(InputError, match="one replicate"):
        fit(BACKGROUND[:, :1])
    prior = replace(default_prior(sources(BACKGROUND)), within_df=104, within_scale=100 * np.eye(3))
    wide = replace(prior, within_scale=1600 * np.eye(3))
    narrow_value, wide_value = (
        values(fit(BACKGROUND[:14, :1], each), [np.zeros((1, 3))], [np.zeros((1, 3))])
        for each in (prior, wide)
    )
    assert narrow_value > wide_value + 0.8


def test_compare_on_both_problems():
    case = sources(BACKGROUND[:14]), ITEMS[0, :3], ITEMS[0, 3:]
    common = bayeslr.compare(*case, model="robust", rng=1)
    specific = bayeslr.compare(*case, model="robust", problem="specific", rng=1)
    assert common.converged
    assert specific.log10_bf == pytest.approx(common.log10_bf, abs=1e-9)
    assert common.log10_lr_sd < specific.log10_lr_sd < np.inf
    for result in (common, specific):
        eq_13_or_14 = np.log10((10**result.log10_lr_draws).mean())
        assert eq_13_or_14 == pytest.approx(result.log10_bf, abs=0.2)
    assert len(np.unique(common.posterior_m1["mu"][..., 0])) == common.draws
    assert common.posterior["W"].median(("chain", "draw")).values == pytest.approx(np.eye(3), abs=0.7)
    assert specific.posterior_m1["mu_s"].median(("chain", "draw")).values == pytest.approx(
        ITEMS[0].mean(axis=0), abs=0.2
    )


@pytest.mark.parametrize("problem", ["common", "specific"])
def test_the_lr_is_a_function_of_the_named_parameters(problem):
    model, items = fit(BACKGROUND[:8], problem=problem), (sources(ITEMS[:1, :3]), sources(ITEMS[1:2, 3:]))
    drawing, fresh = model.likelihood(*items), model.likelihood(*items)
    rng = np.random.default_rng(1)
    drawing.log_moment(1, 10.0, rng)  # A rough Bayes factor is enough here.
    posterior = drawing.posterior("M1", 160, rng)
    log_lrs = drawing.log_lr(posterior)
    assert fresh.log_lr(posterior) == pytest.approx(log_lrs, abs=1e-5)
    assert drawing.log_lr(posterior.isel(chain=[5, 2], draw=[4])) == pytest.approx(log_lrs[[5, 2], 4:])
    posterior["wild_rate"].values[:] = 0.5
    assert drawing.log_lr(posterior) == pytest.approx(fresh.log_lr(posterior))
    assert drawing.log_lr(posterior) != pytest.approx(log_lrs, abs=0.01)


def test_an_unused_source_prior_is_reported():
    model = fit(BACKGROUND[:5], default_prior(sources(BACKGROUND)), "specific")
    assert model.prior.source is None
    assert "field source is not used" in model.warnings[0]


def test_too_many_features_are_refused():
    with pytest.raises(InputError, match="51 features in the robust model"):
        fit(simulate(3, 2, 51, 0))
