"""Run a model on every same-source and different-source pair of known data."""

from typing import Unpack

import numpy as np

from bayeslr.data.reading import Data, ReadOptions, Source, read_matched
from bayeslr.errors import InputError
from bayeslr.models.prior import Prior, as_prior
from bayeslr.models.registry import PLUG_IN
from bayeslr.numerics.seeds import recordable_seed
from bayeslr.types import PathLike, Problem, Seed
from bayeslr.validation.method import Method
from bayeslr.validation.metrics import check_settings, measure
from bayeslr.validation.result import Validation, as_pairs
from bayeslr.validation.scoring import Progress, score
from bayeslr.validation.trials import check_folds, cross_validation, given_items


def validate(
    background: Data,
    controls: Data | None = None,
    recovered: Data | None = None,
    *,
    source: Source = None,
    model: str = "normal",
    problem: Problem = "common",
    prior: Prior | PathLike | None = None,
    folds: int = 5,
    calibration: str = "logistic",
    replicates: int = 1000,
    rng: Seed = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[ReadOptions],
) -> Validation:
    """Score every control against every recovered item, and judge the values.

    Parameters
    ----------
    background : path, DataFrame, xarray object or array
        Measurements of labelled sources. Given alone, it is cross-validated by source: each fold's sources
        meet each other, the first half of a source's rows as control and the rest as recovered.
    controls, recovered : path, DataFrame, xarray object or array, optional
        Other labelled sources. Equal labels in these two mean the same source.
    source : str
        The column of source labels.
    model : {"normal", "robust", "normal-plugin", "kernel-plugin"}
    problem : {"common", "specific"}
    prior : Prior or path, optional
        It must not be made from the sources under test. By default each background gives its own.
    folds : int
        The folds of the cross-validation. There are fewer if a fold would not get two sources.
    calibration, replicates
        As in `evaluate`.
    rng : int or Generator, optional
    threads : int, optional
        By default one for each core. The results do not depend on it.
    progress : callable, optional
        Called with the pairs done and their total.
    **options
        How to read the tables: `features`, `fragment`, `log10`, `ratio_to`, `sheet` and `decimal`.

    Examples
    --------
    >>> from bayeslr.datasets import synthetic_glass
    >>> result = validate(synthetic_glass()[0], source="source", model="normal-plugin", rng=1)
    >>> result.n_same, result.n_different, result.log10_lr.dims
    (60, 660, ('control', 'recovered'))
    """
    if (controls is None) != (recovered is None):
        raise InputError("Give both the controls and the recovered items, or neither to cross-validate.")
    check_settings(calibration, replicates)
    check_folds(folds)
    prior, seed = as_prior(prior), recordable_seed(rng)
    for_folds, for_model = np.random.default_rng([seed, 1]).spawn(2)
    others = {} if controls is None or recovered is None else {"controls": controls, "recovered": recovered}
    population, items = read_matched(
        background, others, source=source, default_features=prior.features if prior else None, **options
    )
    prior = prior and prior.aligned_with(population)
    trials, warnings = (
        given_items(population, *items) if items else cross_validation(population, folds, for_folds)
    )
    if (
        prior
        and prior.made_from
        and prior.made_from in [data.origin.sha256 for data in items or [population]]
    ):
        warnings.append(f"{prior.name} was made from the sources under test, so this is no fair test of it.")
    grids, doubts = score(trials, model, prior, problem, for_model, threads, progress)
    try:
        plugin = (
            [] if model in PLUG_IN else score(trials, "normal-plugin", None, problem, for_model, threads)[0]
        )
    except InputError:
        plugin = []  # A prior can make a Bayes factor possible where the background gives no ANOVA estimates.
    origins = (data.origin for data in (population, *items))
    return Validation(
        **measure(as_pairs(grids), calibration, replicates, seed, (*population.warnings, *warnings, *doubts)),
        inputs=dict(zip(("background", *others), origins, strict=True)),
        method=Method.of(model, problem, prior, population, None if items else len(trials)),
        grids=tuple(grids),
        plugin_grids=tuple(plugin),
    )
