import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayeslr import InputError, fire
from bayeslr.fire.mixing import deal_products, mix_in_folds

TABLE_2 = [
    *(0.790, 0.719, 0.793, 0.771, 0.681),
    *(0.800, 0.780, 0.706, 0.650),
    *(0.717, 0.661, 0.604),
    *(0.846, 0.777, 0.838),
]


def test_similarities_are_table_2():
    values = [fire.similarity(*pair) for pair in itertools.combinations("ABCDEF", 2)]
    assert values == pytest.approx(TABLE_2, abs=1e-3)


def test_distributions_are_table_1(data_dir, tmp_path):
    table = pd.read_csv(data_dir / "fire-paper-tables" / "table1.csv")
    for name, distribution in fire.DISTRIBUTIONS.items():
        table[["Classes", name]].to_csv(tmp_path / "own.csv", index=False)
        assert fire.Distribution.load(tmp_path / "own.csv").to_dict() == distribution.to_dict()


@pytest.mark.parametrize("name", "ABCDEF")
def test_classes_are_mixed_in_their_renormalised_shares(library, name):
    shares = fire.DISTRIBUTIONS[name].shares
    counts = np.bincount(fire.mix(library, name, rng=0).classes, minlength=9)
    assert counts.sum() == 10_000
    assert np.abs(counts - 10_000 * shares / shares.sum()).max() < 1


def recipes(library, debris):
    return np.einsum("ms,msi->mi", debris.shares, library.spectra[debris.records])


def test_without_noise_mixtures_follow_eq_4_and_5(library):
    debris = fire.mix(library, settings=fire.Settings(mixtures=3000, noise=0), rng=1)
    expected = recipes(library, debris)
    np.testing.assert_allclose(debris.spectra, expected / expected.max(axis=1, keepdims=True), rtol=1e-5)
    assert (debris.spectra.max(axis=1) == 1).all()
    np.testing.assert_allclose(debris.shares.sum(axis=1), 1, rtol=1e-5)
    assert ((debris.shares[:, 0] > 0) == debris.has_liquid).all()
    assert (library.class_codes[debris.records[:, 1:]] == fire.CLASSES.index("SUB")).all()


def test_noise_is_clipped_normal_and_independent(library):
    debris = fire.mix(library, rng=2)
    factors = debris.spectra / recipes(library, debris)
    assert (factors.max(axis=1) / factors.min(axis=1)).max() == pytest.approx(1.1 / 0.9, rel=1e-5)
    factors /= factors.mean(axis=1, keepdims=True)
    assert stats.kstest(factors[:, 50], stats.norm(1, 0.1 / 3).cdf).pvalue > 0.001
    assert np.abs(np.corrcoef(factors.T) - np.eye(171)).max() < 0.06


def test_shares_follow_the_settings(library):
    settings = fire.Settings(max_substrates=3, liquid_fraction=(0.2, 0.6), substrate_concentration=4)
    debris = fire.mix(library, settings=settings, rng=3)
    assert stats.kstest(debris.shares[debris.has_liquid, 0], stats.uniform(0.2, 0.4).cdf).pvalue > 0.001
    counts = (debris.shares[:, 1:] > 0).sum(axis=1)
    assert stats.chisquare(np.bincount(counts)[1:]).pvalue > 0.001
    assert (
        stats.kstest(debris.shares[~debris.has_liquid & (counts == 2), 1], stats.beta(4, 4).cdf).pvalue
        > 0.001
    )
    assert all(len(set(row)) == 3 for row in debris.records[counts == 3, 1:].tolist())


def test_records_are_drawn_by_their_weights(library):
    rng = np.random.default_rng(4)
    weights = rng.exponential(size=len(library.records)) + 0.2
    settings = fire.Settings(mixtures=20_000, max_substrates=1)
    debris = mix_in_folds(library, fire.DISTRIBUTIONS["F"], settings, rng, weights=weights)
    for drawn in (debris.records[debris.has_liquid, 0], debris.records[:, 1]):
        members, counts = np.unique(drawn, return_counts=True)
        assert stats.chisquare(counts, weights[members] * len(drawn) / weights[members].sum()).pvalue > 0.001


def test_held_out_folds_share_no_product(library):
    rng = np.random.default_rng(5)
    debris = mix_in_folds(
        library, fire.DISTRIBUTIONS["A"], fire.Settings(), rng, deal_products(library, 10, rng)
    )
    used = [debris.records[rows][debris.shares[rows] > 0] for rows in map(debris.rows, range(10))]
    products = [{library.products[record] for record in records} for records in used]
    assert sum(map(len, products)) == len(set().union(*products)) == 200


def test_the_papers_folds_are_stratified(library):
    debris = fire.mix(library, "C", rng=6)
    counts = np.array([np.bincount(debris.classes[debris.rows(fold)]) for fold in range(10)])
    assert np.ptp(counts, axis=0).max() <= 1


@pytest.mark.parametrize(
    "setting",
    [
        {"mixtures": 10},
        {"mixtures": 10**9},
        {"mixtures": 1000.5},
        {"max_substrates": 0},
        {"liquid_fraction": (0, 1)},
        {"noise": 10},
        {"noise_sd": float("nan")},
        {"variance": 90},
        {"folds": 2},
    ],
    ids=str,
)
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=f"^{next(iter(setting))} must"):
        fire.Settings(**setting)


@pytest.mark.parametrize(
    ("distribution", "message"),
    [
        ("G", "one of A, B"),
        ({"GAS": 1}, "share for SUB"),
        ({"petrol": 1, "SUB": 1}, "'petrol' is not a class"),
        ({"GAS": -1, "SUB": 3}, "not below zero"),
    ],
)
def test_bad_distributions_are_refused(library, distribution, message):
    with pytest.raises(InputError, match=message):
        fire.mix(library, distribution)
