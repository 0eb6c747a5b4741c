import json

import numpy as np
import pandas as pd
import pytest
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_auc_score, roc_curve

from bayeslr.errors import InputError
from bayeslr.storage import to_json
from bayeslr.validation import Scores, elub, evaluate

VALUES = [-2, -1, -0.5, 0.5, -0.3, 0.4, 1, 2]
SAME = [0, 0, 0, 0, 1, 1, 1, 1]


def plain_ece(log10_lr, same, weights, log10_odds=0):
    prior = 1 / (1 + 10.0**-log10_odds)
    bits = np.logaddexp(0, np.where(same, -1, 1) * (log10_lr + log10_odds) * np.log(10)) / np.log(2)
    return sum(
        share * np.average(bits[kind], weights=weights[kind])
        for share, kind in ((prior, same), (1 - prior, ~same))
    )


def plain_metrics(values, same, weights):
    balanced = weights / np.where(same, weights[same].sum(), weights[~same].sum())
    posterior = IsotonicRegression().fit_transform(values, same, sample_weight=balanced)
    with np.errstate(divide="ignore"):
        cllr_min = plain_ece(np.log10(posterior / (1 - posterior)), same, weights)
    false_positives, hits, _ = roc_curve(same, values, sample_weight=weights)
    return {
        "cllr": plain_ece(values, same, weights),
        "cllr_min": cllr_min,
        "auc": roc_auc_score(same, values, sample_weight=weights),
        "eer": np.interp(1, false_positives + hits, false_positives),
    }


def source_scores(sources, seed):
    """All pairs' scores, with an effect of each source, so that pairs are far from independent."""
    rng = np.random.default_rng(seed)
    first, second = np.indices((sources, sources)).reshape(2, -1)
    effects = rng.normal(size=sources)
    values = 3.0 * (first == second) - 2 + effects[first] + effects[second] + rng.normal(size=len(first))
    return values, first == second, first, second


def test_the_published_example():
    result = evaluate(VALUES, SAME)
    assert result.cllr == pytest.approx(0.6029571639, abs=1e-10)
    assert result.cllr_min == pytest.approx(0.3443609378, abs=1e-10)
    assert result.calibration_loss == pytest.approx(0.2585962261)
    assert (result.auc, result.eer, result.misleading_same, result.misleading_different) == (
        0.875,
        *[0.25] * 3,
    )


@pytest.mark.parametrize("seed", range(12))
def test_metrics_agree_with_scikit_learn_under_ties_and_weights(seed):
    rng = np.random.default_rng(seed)
    same = rng.permutation(200) < rng.integers(1, 200)
    values = rng.normal(same * 2.0 - 1, 1.5).round(seed % 3)
    weights = rng.exponential(size=200) if seed % 2 else None
    scores = Scores.of(values, same, weights)
    weights = np.ones(200) if weights is None else weights
    for name, expected in plain_metrics(values, same, weights).items():
        assert getattr(scores, name)() == pytest.approx(expected, abs=1e-9), name
    assert scores.ece(-1.5) == pytest.approx(plain_ece(values, same, weights, -1.5))
    assert scores.after_pav().cllr() == pytest.approx(scores.cllr_min())


def test_metrics_agree_with_lir():
    """The expected values are from lir 1.8.0."""
    same = np.arange(600) % 4 == 0
    scores = Scores.of(3.5 * same - 2 + 1.3 * np.tan(1.3 * np.sin(np.arange(600.0) ** 2)) / 2, same)
    assert (scores.cllr(), scores.cllr_min(), scores.devpav()) == pytest.approx(
        (0.3444166266, 0.2163336187, 0.3665478731), abs=1e-9
    )
    assert elub(scores) == pytest.approx((-1.89, 2.1))


def test_equal_scores_say_nothing():
    result = evaluate([3.0] * 40, [0, 1] * 20)
    assert (result.cllr_min, result.auc, result.eer) == (1, 0.5, 0.5)
    assert result.cllr_calibrated == pytest.approx(1)


def test_neutral_values_mislead_nobody_and_cost_the_priors_entropy():
    result = evaluate([0, 0, 0, 0], [0, 0, 1, 1])
    assert result.misleading_same == result.misleading_different == 0
    assert result.ece[-2] == pytest.approx(0.080, abs=5e-4)


def test_extreme_scores_have_a_finite_cost():
    result = evaluate([-400, 1, 17, -1], [1, 1, 0, 0])
    assert result.cllr == pytest.approx((417 * np.log2(10) + 2 * np.log2(1.1)) / 4)
    assert np.isfinite(list(result.ece.values())).all()


def test_infinite_scores_cost_nothing_when_right_and_everything_when_wrong():
    values = [*VALUES, -np.inf, np.inf]
    assert evaluate(values, [*SAME, 0, 1]).cllr == pytest.approx(0.6029571639 * 4 / 5)
    wrong = evaluate(values, [*SAME, 1, 0])
    content = json.loads(to_json(wrong.to_dict()))
    assert (wrong.cllr, content["cllr"]) == (np.inf, None)
    assert 0 < content["cllr_min"] < 1
    assert "infinite" in wrong.warnings[0]


def test_the_bootstrap_matches_reweighting_every_pair():
    values, same, first, second = source_scores(60, 0)
    result = evaluate(values, same, control=first, recovered=second, rng=1)
    replicates = []
    for weights in np.random.default_rng(2).exponential(size=(600, 60)):
        scores = Scores.of(values, same, weights[first] * np.where(same, 1, weights[second]))
        replicates.append(
            [scores.cllr(), scores.cllr_min(), scores.auc(), scores.eer(), *scores.misleading()]
        )
    names = ("cllr", "cllr_min", "auc", "eer", "misleading_same", "misleading_different")
    expected = dict(zip(names, np.quantile(replicates, [0.025, 0.975], axis=0).T, strict=True))
    expected["cllr_min"] += np.array([2, 3]) * (result.cllr_min - np.mean(replicates, axis=0)[1])
    for name, ends in expected.items():
        assert result.intervals[name] == pytest.approx(tuple(ends), abs=0.12 * np.ptp(ends)), name


def test_intervals_of_many_independent_scores_have_the_binomial_width():
    same = np.arange(200_000) % 2
    result = evaluate(np.random.default_rng(0).normal(2 * same - 1), same, rng=1)
    rate = result.misleading_same
    width = 2 * 1.96 * np.sqrt(rate * (1 - rate) / 100_000)
    assert np.ptp(result.intervals["misleading_same"]) == pytest.approx(width, rel=0.15)


def test_copies_of_a_sources_score_do_not_narrow_the_interval():
    same = np.arange(100) % 2
    values = np.random.default_rng(0).normal(2 * same - 1)
    once = evaluate(values, same, rng=1).intervals["cllr"]
    copied = evaluate(np.tile(values, 30), np.tile(same, 30), control=np.tile(np.arange(100), 30), rng=1)
    assert copied.intervals["cllr"] == pytest.approx(once, rel=0.02)


def test_an_unseen_error_still_gets_an_upper_bound():
    result = evaluate([-5] * 100 + [5] * 10, [0] * 100 + [1] * 10)
    assert result.intervals["misleading_same"] == pytest.approx((0, 0.3085), abs=1e-4)
    assert "auc" not in result.intervals
    assert "do not overlap" in result.warnings[0]


def test_labels_of_items_are_joined_into_sources():
    values, same, first, second = source_scores(8, 0)
    assert evaluate(values, same, control=first, recovered=second + 100).n_sources == 8


def test_a_seed_repeats_and_the_inputs_are_unchanged():
    arrays = source_scores(20, 0)
    frame = pd.DataFrame(dict(zip(("log10_lr", "same", "control", "recovered"), arrays, strict=True)))
    for array in arrays:
        array.setflags(write=False)
    result = evaluate(*arrays[:2], control=arrays[2], recovered=arrays[3])
    assert evaluate(frame, rng=result.seed).intervals == result.intervals


@pytest.mark.parametrize(
    ("values", "same", "message"),
    [
        ([1, 2], [1, 1], "Both classes"),
        ([], [], "Both classes"),
        ([1, 2], [1, 2], "1 or 0"),
        ([1, 2], ["yes", "no"], "1 or 0"),
        ([1, np.nan], [1, 0], "position 1"),
        ([1, 2, 3], [1, 0], "shape"),
    ],
)
def test_unusable_scores_are_refused(values, same, message):
    with pytest.raises(InputError, match=message):
        evaluate(values, same)
