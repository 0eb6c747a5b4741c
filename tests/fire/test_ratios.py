import numpy as np
import pytest
from scipy import special, stats
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from bayeslr import InputError, fire
from bayeslr.fire.folds import FoldedFits, raw_values

LN10 = np.log(10)


@pytest.fixture(scope="module")
def fold(library, quick):
    """Each method's values on one fold, and scikit-learn's principal component scores for the same split."""
    debris = fire.mix(library, "B", settings=quick, rng=1)
    methods = [
        "qda",
        "lda",
        "kernel",
        *(make_pipeline(PCA(0.9), each) for each in (LinearDiscriminantAnalysis(), GaussianNB())),
    ]
    values = raw_values(FoldedFits(debris, methods, 0.9).without(2), debris.of(2)[::10])
    training, has_liquid = (
        debris.spectra[debris.outside(2)].astype(float),
        debris.has_liquid[debris.outside(2)],
    )
    pca = PCA(0.9).fit(training)
    scores = pca.transform(training)
    return values * LN10, (scores[has_liquid], scores[~has_liquid]), pca.transform(debris.of(2)[::10])


def test_qda_is_eq_1_on_the_training_folds_components(fold):
    values, classes, tests = fold
    liquid, substrate = (
        stats.multivariate_normal(x.mean(axis=0), np.cov(x.T)).logpdf(tests) for x in classes
    )
    np.testing.assert_allclose(values[0], liquid - substrate, rtol=1e-3, atol=1e-3)


def test_lda_is_eq_1_with_the_pooled_covariance(fold):
    values, classes, tests = fold
    pooled = sum((len(x) - 1) * np.cov(x.T) for x in classes) / (sum(map(len, classes)) - 2)
    liquid, substrate = (stats.multivariate_normal(x.mean(axis=0), pooled).logpdf(tests) for x in classes)
    np.testing.assert_allclose(values[1], liquid - substrate, atol=1e-3)


def test_kernel_ratio_is_eq_2_and_3(fold):
    values, classes, tests = fold
    densities = []
    for points in classes:
        m, p = points.shape
        kernel = stats.multivariate_normal(cov=(4 / (m * (2 * p + 1))) ** (2 / (p + 4)) * np.cov(points.T))
        densities.append(special.logsumexp(kernel.logpdf(tests[:, None] - points), axis=1) - np.log(m))
    np.testing.assert_allclose(values[2], densities[0] - densities[1], rtol=1e-3, atol=1e-3)


def test_a_classifier_gives_a_likelihood_ratio_and_not_posterior_odds(fold):
    values, *_ = fold
    np.testing.assert_allclose(values[3], values[1], rtol=3e-3, atol=3e-3)


def test_a_classifier_may_give_only_probabilities(fold):
    values, classes, tests = fold
    liquid, substrate = (stats.norm(x.mean(axis=0), x.std(axis=0)).logpdf(tests).sum(axis=1) for x in classes)
    np.testing.assert_allclose(values[4], liquid - substrate, rtol=1e-3, atol=1e-3)


def test_a_left_out_fold_has_no_say_in_the_fits_or_in_their_calibration(library, quick):
    debris = fire.mix(library, settings=quick, rng=2)
    before = FoldedFits(debris, ["qda"], 0.9).held_out_values(1)
    debris.of(1)[:] = np.random.default_rng(0).random(debris.of(1).shape)
    np.testing.assert_allclose(
        FoldedFits(debris, ["qda"], 0.9).held_out_values(1), before, rtol=1e-3, atol=1e-3
    )


def test_a_rank_deficient_class_is_named(library):
    few = library.take(np.arange(len(library.records)) < len(library.records) - 78)
    debris = fire.mix(few, settings=fire.Settings(mixtures=1000, noise=0), rng=3)
    with pytest.raises(InputError, match="mixtures without a liquid do not vary"):
        FoldedFits(debris, ["qda"], 0.9).without()
