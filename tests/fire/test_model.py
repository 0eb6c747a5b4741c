from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.tree import ExtraTreeClassifier

from bayeslr import InputError, fire
from bayeslr.validation.scores import Scores

STORED = Path(__file__).parents[1] / "formats" / "fire-model-1.nc"


def wide(spectra, mz):
    return pd.DataFrame(spectra, columns=mz)


def values(result, name="log10_lr"):
    return np.array([getattr(sample, name) for sample in result.samples])


def test_values_are_calibrated_on_products_from_outside_the_library(model, quick):
    debris = fire.mix(fire.synthetic_library(rng=7), settings=quick, rng=7)
    result = model.score(wide(debris.spectra, model.mz))
    reported, raw = (Scores.of(values(result, name), debris.has_liquid) for name in ("log10_lr", "log10_bf"))
    assert reported.cllr() < reported.cllr_min() + 0.06 < raw.cllr()
    assert reported.auc() == pytest.approx(model.training.auc, abs=0.05)
    assert values(result, "unlike_library").mean() < 0.02


def test_the_bayes_factor_is_a_ratio_of_student_t_densities(model, samples):
    space = model.ratio.space
    scores = space.project(np.array([each.at(model.mz) for each in fire.read_spectra(samples)]))
    pooled = (space.counts - 1) @ space.variances / (space.counts.sum() - 2)
    densities = []
    for n, mean, variances in zip(space.counts, space.means, space.variances, strict=True):
        kappa, offset = n + 0.01, mean - space.means.mean(axis=0)
        scale = np.diag(pooled + (n - 1) * variances) + 0.01 * n / kappa * np.outer(offset, offset)
        predictive = stats.multivariate_t(
            mean - 0.01 / kappa * offset, scale * (1 + 1 / kappa) / (n + 3), n + 3
        )
        densities.append(predictive.logpdf(scores) / np.log(10))
    np.testing.assert_allclose(
        values(model.score(samples), "log10_bf"), densities[0] - densities[1], atol=1e-8
    )


def test_the_headline_is_bounded_and_the_interval_is_not(model, library):
    result = model.score(library.to_frame())
    lower, upper = model.calibrator.log10_bounds
    assert -np.log10(121) < lower < 0 < upper < np.log10(81)
    np.testing.assert_array_equal(values(result), values(result, "log10_lr_unbounded").clip(lower, upper))
    assert values(result, "interval_log10").max() > upper


def test_the_scale_of_a_spectrum_does_not_matter(model, samples):
    scaled = samples.set_index("sample") * 1e7
    np.testing.assert_allclose(
        values(model.score(scaled), "log10_bf"), values(model.score(samples), "log10_bf")
    )


@pytest.mark.parametrize("spectrum", [np.ones(171), np.eye(171)[160], np.linspace(0, 1, 171)])
def test_a_sample_unlike_the_library_is_flagged_and_given_no_words(model, spectrum):
    result = model.score(wide([spectrum], model.mz))
    assert "unlike anything in the library" in result.warnings[0]
    assert result.to_dict()["samples"][0]["unlike_library"] is True
    assert "support for" not in " ".join(str(result).split())


def test_the_interval_follows_the_library_and_not_the_number_of_mixtures(narrow_library):
    debris = fire.mix(fire.read_library(fire.synthetic_library(rng=3), mz=(40, 110)), rng=3)
    samples = wide(debris.spectra[::100], narrow_library.mz)

    def trained(library, mixtures):
        settings = fire.Settings(mixtures=mixtures, folds=4)
        model = fire.train(library, settings=settings, repeats=1, bootstrap=60, rng=4)
        return np.diff(values(model.score(samples), "interval_log10")).mean(), model.calibrator.log10_bounds

    (width, bounds), (more, more_bounds) = trained(narrow_library, 4000), trained(narrow_library, 40_000)
    assert more == pytest.approx(width, rel=0.15)
    assert more_bounds == pytest.approx(bounds, abs=0.2)
    assert trained(narrow_library.take(narrow_library.product_codes % 4 == 0), 4000)[0] > 1.1 * width


def test_the_seed_alone_decides_the_result(narrow_library, quick, samples):
    method = ExtraTreeClassifier(min_samples_leaf=20)
    first = fire.train(narrow_library, method=method, settings=quick, repeats=2, bootstrap=0, workers=2)
    again = fire.train(
        narrow_library,
        method=method,
        settings=quick,
        repeats=2,
        bootstrap=0,
        workers=1,
        rng=first.training.seed,
    )
    assert first.score(samples).to_dict() == again.score(samples).to_dict()
    assert first.score(samples).samples[0].interval_log10 is None
    assert method.random_state is None


@pytest.mark.parametrize(("method", "bootstrap"), [("qda", 40), ("lda", 0), ("kernel", 40)])
def test_a_saved_model_gives_the_same_values(narrow_library, samples, tmp_path, method, bootstrap):
    settings = fire.Settings(mixtures=400, folds=3)
    model = fire.train(
        narrow_library, method=method, settings=settings, repeats=1, bootstrap=bootstrap, rng=5
    )
    model.save(tmp_path / "model")
    before, after = model.score(samples), fire.FireModel.load(tmp_path / "model").score(samples)
    assert before.model.to_dict() == after.model.to_dict()
    for name in ("log10_lr", "log10_bf", "log10_lr_replicates", "novelty"):
        np.testing.assert_allclose(values(after, name), values(before, name), atol=1e-9)


def test_version_1_still_loads():
    [sample] = (
        fire.FireModel.load(STORED).score({"mz": range(55, 61), "intensity": [2, 3, 9, 1, 0, 0]}).samples
    )
    when_saved = (1.12, 2.5964, 0.24, 2.1221)
    assert (sample.log10_lr, sample.log10_bf, *sample.interval_log10) == pytest.approx(when_saved, abs=1e-4)


def test_a_newer_model_is_refused(tmp_path):
    (tmp_path / "model").write_bytes(STORED.read_bytes())
    with h5py.File(tmp_path / "model", "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(InputError, match="Upgrade bayeslr"):
        fire.FireModel.load(tmp_path / "model")


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: b"\x80\x04not a model",
        lambda content: content.replace(b'"n_same": ', b'"n_same":1'),
        lambda content: content.replace(fire.FireModel.load(STORED).ratio.space.centre.tobytes(), bytes(48)),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, damage):
    (tmp_path / "model").write_bytes(damage(STORED.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        fire.FireModel.load(tmp_path / "model")


def test_a_classifier_is_never_pickled(model, tmp_path):
    with pytest.raises(InputError, match="pickle"):
        replace(model, ratio=replace(model.ratio, method=ExtraTreeClassifier())).save(tmp_path / "model")


def test_a_small_library_with_missing_classes_trains_with_warnings(narrow_library):
    classes = np.take(fire.CLASSES, narrow_library.class_codes)
    small = narrow_library.take(
        (classes == "GAS") | (classes == "SUB") & (narrow_library.product_codes % 4 == 0)
    )
    model = fire.train(small, settings=fire.Settings(mixtures=1000), repeats=1, bootstrap=0, rng=6)
    assert model.training.distribution.to_dict() == pytest.approx({"GAS": 0.504, "SUB": 0.5})
    assert "no records of AR, ISO" in model.warnings[0]
    assert "so 4 were used" in model.warnings[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "svm"}, "method must be"),
        ({"method": LinearRegression()}, "not a classifier"),
        ({"bootstrap": 5}, "bootstrap"),
        ({"repeats": 0}, "repeats"),
        ({"method": "kernel", "bootstrap": 5000}, "past the limit"),
    ],
)
def test_bad_training_options_are_refused(library, options, message):
    with pytest.raises(InputError, match=message):
        fire.train(library, **options)


def test_too_small_a_library_is_refused(library):
    with pytest.raises(InputError, match="3 substrates"):
        fire.train(library.take(np.arange(len(library.records) - 77)))
    with pytest.raises(InputError, match="SUB"):
        fire.train(library.take(np.arange(100)))


def test_real_gasoline_supports_a_liquid(standin, data_dir):
    model = fire.train(standin, repeats=3, bootstrap=40, rng=1)
    result = model.score(data_dir / "gcms" / "gasoline.cdf", minutes=(2.2, 25))
    assert result.samples[0].log10_lr > 0.5
    assert result.samples[0].interval_log10[0] > 0
    assert not result.warnings
    assert model.score(wide(np.eye(171)[[150]], model.mz)).samples[0].unlike_library
