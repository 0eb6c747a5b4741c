import json
from pathlib import Path

import numpy as np
import pytest

from bayeslr.errors import InputError
from bayeslr.validation import Calibrator, evaluate, fit_calibrator

STORED = Path(__file__).parents[1] / "formats" / "calibrator-1.json"
every_method = pytest.mark.parametrize("method", ["logistic", "pav", "kde"])


def true_ratios(n_same, n_different, seed=0):
    """Scores that are their own log10 LRs."""
    same = np.arange(n_same + n_different) < n_same
    return np.random.default_rng(seed).normal(np.where(same, 4.5, -4.5), 3) / np.log(10), same


@every_method
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (40, -300), (1e-6, 1)])
def test_calibrated_values_are_ratios_whatever_the_class_sizes_and_units(method, scale, shift):
    values, same = true_ratios(3000, 300_000)
    calibrator = fit_calibrator(values * scale + shift, same, method=method)
    truth = np.array([-1, 0, 1, 2])
    np.testing.assert_allclose(calibrator(truth * scale + shift), truth, atol=0.2)


@every_method
def test_separated_scores_give_finite_bounded_ratios(method):
    calibrator = fit_calibrator(
        np.r_[np.linspace(-90, -50, 500), np.linspace(5, 9, 20)], np.arange(520) >= 500, method=method
    )
    low, high = calibrator([-np.inf, np.inf])
    assert -np.log10(21) - 0.01 <= low < -1
    assert 2 < high <= np.log10(501) + 0.01
    assert np.isfinite(calibrator.unbounded([-np.inf, np.inf])).all()


@every_method
@pytest.mark.parametrize("wild", [3000, np.inf])
def test_a_few_wild_scores_derail_nothing(method, wild):
    values, same = true_ratios(1000, 5000)
    values[:3], values[-3:] = -wild, wild
    np.testing.assert_allclose(fit_calibrator(values, same, method=method)([-1, 0, 1]), [-1, 0, 1], atol=0.3)
    result = evaluate(values, same, calibration=method, replicates=0, rng=1)
    assert result.cllr_calibrated < result.cllr_min + 0.035


@every_method
@pytest.mark.parametrize("seed", range(25))
def test_any_small_awkward_set_gives_a_finite_saveable_map(method, seed):
    rng = np.random.default_rng(seed)
    kinds = rng.choice([-np.inf, -1e300, -4e3, -1, 0, 1e-200, 0.5, 2, 1e9, np.inf], rng.integers(1, 6))
    same = np.arange(rng.integers(2, 30)) % 2
    calibrator = fit_calibrator(rng.choice(kinds, len(same)), same, method=method)
    values = Calibrator.from_dict(calibrator.to_dict())([-np.inf, -5, 0, 5, np.inf])
    assert np.abs(values).max() <= np.log10(len(same)) + 0.01


@every_method
def test_weights_act_as_repeats(method):
    values, same = true_ratios(150, 150)
    counts = np.random.default_rng(1).integers(0, 3, 300)
    support = counts[same].sum(), counts[~same].sum()
    weighted = fit_calibrator(values, same, method=method, weights=counts / 7, support=support)
    repeated = fit_calibrator(values.repeat(counts), same.repeat(counts), method=method)
    np.testing.assert_allclose(weighted(values), repeated(values), atol=0.03)


def test_a_source_never_informs_its_own_calibration():
    """Each source has a score of its own, which a calibrator that had seen it would recognise."""
    sources = np.arange(10).repeat(200)
    same = sources >= 5
    leaky, honest = (
        evaluate(sources, same, control=labels, calibration="pav", replicates=0, rng=0).cllr_calibrated
        for labels in (None, sources)
    )
    assert leaky < 0.01 < 0.05 < honest


@every_method
def test_a_saved_calibrator_loads_whole(method, tmp_path):
    values, same = true_ratios(50, 200)
    calibrator = fit_calibrator(values, same, method=method)
    calibrator.save(tmp_path / "c.json")
    loaded = Calibrator.load(tmp_path / "c.json")
    np.testing.assert_array_equal(loaded(values), calibrator(values))
    assert repr(loaded) == repr(calibrator)


def test_version_1_loads():
    assert Calibrator.load(STORED)([-9, 1, 9]) == pytest.approx([-1.5, 0.25 + 2 * np.arcsinh(0.5), 2.5])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "Upgrade"),
        ({"curve": {"slope": 1}}, "damaged"),
        ({"method": "pav", "curve": {"scores": [1, 0], "log10_lr": [0, 1]}}, "damaged"),
        ({"curve": {"intercept": None, "slope": 1, "centre": 0, "width": 1}}, "damaged"),
        ({"log10_bounds": [2, 1]}, "log10_bounds"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(change, message, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(json.loads(STORED.read_text()) | change))
    with pytest.raises(InputError, match=message):
        Calibrator.load(tmp_path / "c.json")
