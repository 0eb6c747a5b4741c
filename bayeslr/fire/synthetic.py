"""A small invented library, for demonstrations and tests. It is worthless for casework."""

import numpy as np
import pandas as pd

from bayeslr.data.measurements import Origin
from bayeslr.fire.library import CLASSES, Library, read_library
from bayeslr.types import Array, Seed

MZ = np.arange(30, 201)
COMPOUNDS_IN_A_FAMILY = 12
WEATHERED_SHARE = 0.4

# Ions that are typical of each family of compounds, strongest first.
_IONS = {
    "alkanes": (57, 43, 71, 41, 85, 55, 56, 99, 113),
    "isoalkanes": (43, 57, 56, 71, 41, 70, 85, 98, 112),
    "cycloalkanes": (55, 83, 41, 69, 82, 97, 67, 111, 125),
    "aromatics": (91, 105, 106, 119, 120, 77, 92, 134, 51),
    "naphthalenes": (128, 142, 141, 115, 117, 156, 132, 63, 170),
    "oxygenates": (43, 45, 31, 58, 59, 72, 46, 61, 87),
    "terpenes": (93, 68, 91, 79, 121, 136, 77, 41, 107),
    "alkenes": (41, 55, 43, 56, 70, 69, 83, 39, 126),
    "styrenes": (104, 103, 78, 118, 51, 117, 77, 91, 154),
    "wood smoke": (96, 109, 39, 95, 124, 94, 137, 60, 180),
}
# Each class's number of products, and its families' weights.
_RECIPES: dict[str, tuple[int, dict[str, float]]] = {
    "AR": (12, {"aromatics": 12, "naphthalenes": 1}),
    "GAS": (14, {"aromatics": 20, "isoalkanes": 6, "alkanes": 3, "naphthalenes": 2}),
    "ISO": (12, {"isoalkanes": 10}),
    "MISC": (20, {"terpenes": 0.7, "aromatics": 0.7, "alkanes": 0.7, "oxygenates": 0.4}),
    "NP": (12, {"cycloalkanes": 10, "isoalkanes": 6}),
    "NA": (12, {"alkanes": 10}),
    "OXY": (16, {"oxygenates": 5, "aromatics": 0.5, "alkanes": 0.5}),
    "PD": (22, {"alkanes": 10, "cycloalkanes": 5, "isoalkanes": 4, "aromatics": 1}),
    "SUB": (80, dict.fromkeys(_IONS, 0.15) | {"alkenes": 1.5, "styrenes": 1.5, "wood smoke": 1.5}),
}


def _compounds(ions: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Invent the spectra of one family, from its most volatile member to its least."""
    shape = (COMPOUNDS_IN_A_FAMILY, len(ions))
    spectra = rng.exponential(0.004, (shape[0], len(MZ))) * np.exp((MZ[0] - MZ) / 80)
    spectra[:, np.array(ions) - MZ[0]] += 0.72 ** np.arange(len(ions)) * rng.lognormal(0, 0.8, shape)
    spectra[:, 1:] += 0.07 * spectra[:, :-1]  # Carbon 13.
    return spectra / spectra.sum(axis=1, keepdims=True)


def synthetic_library(rng: Seed = 0) -> Library:
    """Invent a library of 120 liquid products in the eight classes, some also weathered, and 80 substrates.

    Parameters
    ----------
    rng : int or Generator
        Seeds the products. All libraries are made of the same invented compounds.

    Examples
    --------
    >>> synthetic_library().product_counts
    (120, 80)
    """
    chemistry, rng = np.random.default_rng(1618), np.random.default_rng(rng)
    compounds = {family: _compounds(ions, chemistry) for family, ions in _IONS.items()}
    survival = np.linspace(0.05, 1, COMPOUNDS_IN_A_FAMILY) ** 2
    rows = []
    for name, (products, weights) in _RECIPES.items():
        members = np.array([compounds[family] for family in weights])
        for number in range(1, products + 1):
            product = f"{name}-{number:02}"
            amounts = rng.dirichlet(np.full(COMPOUNDS_IN_A_FAMILY, 0.3), len(weights))
            amounts *= rng.dirichlet(list(weights.values()))[:, None]
            rows.append((product, product, name, np.tensordot(amounts, members)))
            if name != "SUB" and rng.random() < WEATHERED_SHARE:
                rows.append(
                    (f"{product}-weathered", product, name, np.tensordot(amounts * survival, members))
                )
    records, product_names, classes, spectra = zip(*rows, strict=True)
    codes, origin = np.array(list(map(CLASSES.index, classes))), Origin("the synthetic library")
    return read_library(Library(np.array(spectra), MZ.copy(), codes, records, product_names, origin))


def synthetic_samples() -> pd.DataFrame:
    """Invent four samples of debris, as a wide table, from products that are not in the default library.

    Examples
    --------
    >>> synthetic_samples()["sample"].tolist()
    ['70% gasoline', '50% distillate', '10% gasoline', 'substrates alone']
    """
    others = synthetic_library(rng=1).to_frame().set_index("record").drop(columns=["product", "class"])
    recipes = {
        "70% gasoline": {"GAS-01": 0.7, "SUB-01": 0.2, "SUB-02": 0.1},
        "50% distillate": {"PD-01": 0.5, "SUB-03": 0.3, "SUB-04": 0.2},
        "10% gasoline": {"GAS-02": 0.1, "SUB-05": 0.5, "SUB-06": 0.4},
        "substrates alone": {"SUB-07": 0.6, "SUB-08": 0.4},
    }
    spectra = {name: list(parts.values()) @ others.loc[list(parts)] for name, parts in recipes.items()}
    return pd.DataFrame(spectra).T.round(5).rename_axis("sample").reset_index()
