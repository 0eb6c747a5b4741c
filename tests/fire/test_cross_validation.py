import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from bayeslr import InputError, evaluate, fire
from bayeslr.evidence.verbal import EVETT


def test_the_matrix_agrees_with_scikit_learn(narrow_library):
    # Seven components hold almost exactly 90% here, so at that share chance would decide their number.
    settings = fire.Settings(variance=0.92)
    result = fire.validate(
        narrow_library,
        distributions=["A", "F"],
        methods="lda",
        schemes="paper",
        settings=settings,
        repeats=1,
        rng=1,
    )
    training, tests = ([fire.mix(narrow_library, name, rng=seed) for name in "AF"] for seed in (2, 3))
    fits = [
        make_pipeline(PCA(0.92), LinearDiscriminantAnalysis()).fit(x.spectra, x.has_liquid) for x in training
    ]
    expected = [
        [roc_auc_score(x.has_liquid, fit.decision_function(x.spectra)) for x in tests] for fit in fits
    ]
    np.testing.assert_allclose(result.performance("lda", "paper").aucs[0], expected, atol=0.025)
    assert expected[1][0] < expected[1][1] - 0.1


def test_holding_products_out_finds_nothing_where_the_papers_folds_find_much():
    """Liquids and substrates are alike here, so all there is to learn is which record is which."""
    rng = np.random.default_rng(4)
    labels = {"product": np.arange(160) // 2, "class": np.repeat(["GAS", "SUB"], 80)}
    noise = pd.DataFrame(rng.exponential(size=(80, 60)).repeat(2, axis=0) ** 2, columns=range(30, 90))
    settings = fire.Settings(mixtures=3000, folds=4, max_substrates=1, liquid_fraction=(1, 1))
    result = fire.validate(noise.assign(**labels), distributions="F", settings=settings, repeats=3, rng=5)
    assert result.performance("qda", "paper").auc > 0.95
    honest = result.performance("qda").metrics()
    assert honest["auc"] == pytest.approx(0.5, abs=0.1)
    assert honest["cllr"] == pytest.approx(1, abs=0.1)
    assert result.to_dict()["auc"] == honest["auc"]


def test_any_classifier_goes_through_the_same_validation(narrow_library, quick):
    methods = [
        "lda",
        make_pipeline(PCA(0.9), LinearDiscriminantAnalysis()),
        RidgeClassifier(),
        RidgeClassifier(9),
    ]
    result = fire.validate(
        narrow_library, distributions="A", methods=methods, settings=quick, repeats=1, rng=6
    )
    for scheme in ("held-out", "paper"):
        built_in, theirs = (result.performance(name, scheme) for name in ("lda", "Pipeline"))
        assert theirs.metrics() == pytest.approx(built_in.metrics(), abs=2e-3)
    assert result.performance("RidgeClassifier (4)").auc > 0.7


def test_a_scheme_gives_the_same_alone_and_on_any_number_of_threads(narrow_library, quick):
    options = {"distributions": "A", "settings": quick, "repeats": 2, "rng": 7}
    both = fire.validate(narrow_library, workers=2, **options).performance("qda", "paper")
    alone = fire.validate(narrow_library, workers=1, schemes="paper", **options).performance("qda", "paper")
    assert both.metrics() == alone.metrics()


def test_a_library_without_gasoline_leaves_distribution_f_out(narrow_library):
    library = narrow_library.take(narrow_library.class_codes != fire.CLASSES.index("GAS"))
    result = fire.validate(library, settings=fire.Settings(mixtures=600, folds=3), repeats=1, rng=8)
    assert [each.name for each in result.distributions] == list("ABCDE")
    assert "Distribution F was left out" in result.warnings[-1]
    with pytest.raises(InputError, match="needs records of GAS"):
        fire.validate(library, distributions="F")


def test_fewer_products_than_folds_leave_some_folds_without_a_liquid(narrow_library):
    kept = [name for name in narrow_library.products if name < "GAS-07" or name.startswith("SUB")]
    library = narrow_library.take(np.isin(narrow_library.products, kept))
    result = fire.validate(
        library, distributions="F", settings=fire.Settings(mixtures=2000), repeats=1, rng=9
    )
    assert result.performance("lda").auc > 0.7


def test_table_5():
    liquids = [-1.037, 2.577, 2.095, 0.249, 20, 20, 2.577, 0.292]
    substrates = [0.292, -0.508, -0.508, 0, -0.508, -0.348, -1.037, 0.292]
    result = evaluate(liquids + substrates, [1] * 8 + [0] * 8, replicates=0)
    assert (result.auc, result.cllr) == pytest.approx((0.836, 0.675), abs=5e-4)
    words = ["moderate", "moderately strong", "moderately strong", "limited", "very strong"]
    assert list(map(EVETT.strength, liquids[:5])) == words


def test_held_out_aucs_on_the_synthetic_stand_in_library(standin):
    result = fire.validate(standin, distributions="A", repeats=2, rng=1)
    for method, auc in (("qda", 0.80), ("lda", 0.825)):
        metrics = result.performance(method).metrics()
        assert metrics["auc"] == pytest.approx(auc, abs=0.015)
        assert metrics["cllr"] < metrics["cllr_min"] + 0.02
