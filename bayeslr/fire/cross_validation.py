"""Repeated cross-validation within and across distributions: the paper's Table 4, and an honest one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayeslr.errors import InputError
from bayeslr.fire.calibration import bounded_calibrator
from bayeslr.fire.distributions import DISTRIBUTIONS, Distribution, DistributionLike, as_distribution
from bayeslr.fire.folds import FoldedFits, raw_values
from bayeslr.fire.library import Library, LibraryLike, read_library
from bayeslr.fire.mixing import Mixtures, deal_products, mix_in_folds
from bayeslr.fire.preparation import (
    FEWEST_PRODUCTS,
    Progress,
    check_repeats,
    in_threads,
    suited_to,
    working_bytes,
)
from bayeslr.fire.ratios import Method, checked_method, method_name
from bayeslr.fire.settings import Settings
from bayeslr.fire.validation_result import HELD_OUT, PAPER, SCHEMES, FireValidation, Performance
from bayeslr.numerics.seeds import recordable_seed
from bayeslr.types import Array, Seed
from bayeslr.validation.curves import fit_pav
from bayeslr.validation.scores import Scores

MAX_DISTRIBUTIONS = 12
MAX_REPEAT_BYTES = 2_000_000_000


@dataclass(frozen=True, eq=False)
class _Protocol:
    library: Library
    distributions: Sequence[Distribution]
    methods: Sequence[Method]
    settings: Settings

    def repeat(self, scheme: str, rng: np.random.Generator) -> tuple[Array, Array, NDArray[np.bool_]]:
        """Give the AUCs by method, model and test, and the first distribution's own values and truth."""
        folds = deal_products(self.library, self.settings.folds, rng) if scheme == HELD_OUT else None
        data_sets = [
            mix_in_folds(self.library, each, self.settings, rng, folds) for each in self.distributions
        ]
        aucs = np.empty((len(self.methods), len(data_sets), len(data_sets)))
        for model in reversed(range(len(data_sets))):
            tested = self._cross_validate(scheme, model, data_sets)
            for test, (values, mixtures) in enumerate(zip(tested, data_sets, strict=True)):
                aucs[:, model, test] = [Scores.of(row, mixtures.has_liquid).auc() for row in values]
        return aucs, tested[0], data_sets[0].has_liquid

    def _cross_validate(self, scheme: str, model: int, data_sets: Sequence[Mixtures]) -> list[Array]:
        """Score each fold of every data set, by a model fitted and calibrated on one set's other folds."""
        fits = FoldedFits(data_sets[model], self.methods, self.settings.variance)
        products = self.distributions[model].effective_products(self.library)
        tested = [np.empty((len(self.methods), len(mixtures.spectra))) for mixtures in data_sets]
        for fold in range(self.settings.folds):
            curves = (
                _held_out_curves(fits, fold, products) if scheme == HELD_OUT else _paper_curves(fits, fold)
            )
            parts = [mixtures.of(fold) for mixtures in data_sets]
            raw = raw_values(fits.without(fold), *parts)
            calibrated = np.array([curve(row) for curve, row in zip(curves, raw, strict=True)])
            pieces = np.split(calibrated, np.cumsum(list(map(len, parts)))[:-1], axis=1)
            for values, mixtures, piece in zip(tested, data_sets, pieces, strict=True):
                values[:, mixtures.rows(fold)] = piece
        return tested


def _paper_curves(fits: FoldedFits, fold: int) -> list[Callable[[Array], Array]]:
    """Calibrate on the very mixtures that the model was fitted to."""
    spectra, rows = fits.mixtures.spectra, fits.mixtures.rows(fold)
    values = raw_values(fits.without(fold), spectra[: rows.start], spectra[rows.stop :])
    has_liquid = np.delete(fits.mixtures.has_liquid, rows)
    return [fit_pav(Scores.of(row, has_liquid)) for row in values]


def _held_out_curves(
    fits: FoldedFits, fold: int, products: tuple[float, float]
) -> list[Callable[[Array], Array]]:
    """Calibrate and bound as training does, by a cross-validation nested inside the training folds."""
    has_liquid = np.delete(fits.mixtures.has_liquid, fits.mixtures.rows(fold))
    share = 1 - 1 / fits.mixtures.folds
    in_training = share * products[0], share * products[1]
    scores = (Scores.of(row, has_liquid, support=in_training) for row in fits.held_out_values(fold))
    return list(map(bounded_calibrator, scores))


def validate(
    library: LibraryLike,
    *,
    distributions: DistributionLike | Sequence[DistributionLike] | None = None,
    methods: Method | Sequence[Method] = ("qda", "lda"),
    schemes: str | Sequence[str] = SCHEMES,
    settings: Settings | None = None,
    repeats: int = 10,
    rng: Seed = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> FireValidation:
    """Cross-validate models of each distribution, and test each on all the distributions.

    Principal components and calibration are fitted inside the folds.

    Parameters
    ----------
    library : Library, path or DataFrame
    distributions : list of str, mapping, path or Distribution, optional
        By default "A" to "F". Cllr and the plots are for the first.
    methods : list of {"qda", "lda", "kernel"} or scikit-learn classifiers
    schemes : list of {"held-out", "paper"}
        "held-out" keeps whole products and substrates out of training. "paper" splits the mixtures, so
        that training and test mixtures share library records.
    settings : Settings, optional
    repeats : int
        How many times it is all done, each time on new mixtures and folds.
    rng : int or Generator, optional
    workers : int, optional
        The number of threads, by default one for each core. The result does not depend on it.
    progress : callable, optional
        Called with the steps done and the steps in all.

    Examples
    --------
    >>> from bayeslr import fire
    >>> result = fire.validate(fire.synthetic_library(), distributions="A", repeats=1, rng=1)
    >>> result.performance("qda", "held-out").auc < result.performance("qda", "paper").auc
    True
    """
    library, seed = read_library(library), recordable_seed(rng)
    generator = np.random.default_rng(seed)
    chosen = [checked_method(method, generator) for method in _as_list(methods, "methods")]
    wanted = _as_list(schemes, "schemes")
    if not all(scheme in SCHEMES for scheme in wanted):
        raise InputError(f"schemes must be {HELD_OUT!r}, {PAPER!r} or both, not {schemes!r}.")
    populations, left_out = _populations(library, distributions)
    populations, settings, warnings = suited_to(library, populations, settings or Settings())
    task_bytes = working_bytes(library, settings, len(populations))
    if len(populations) > MAX_DISTRIBUTIONS or task_bytes > MAX_REPEAT_BYTES:
        raise InputError(
            f"{len(populations)} distributions of {settings.mixtures:,} mixtures are past the limits of "
            f"{MAX_DISTRIBUTIONS} distributions and {MAX_REPEAT_BYTES / 1e9:g} GB. Use fewer of either."
        )
    check_repeats(repeats, settings)

    protocol = _Protocol(library, populations, chosen, settings)
    streams = dict(zip(SCHEMES, generator.spawn(len(SCHEMES)), strict=True))
    used = [scheme for scheme in SCHEMES if scheme in wanted]
    tasks = [
        partial(protocol.repeat, each, stream) for each in used for stream in streams[each].spawn(repeats)
    ]
    results = list(in_threads(tasks, task_bytes, workers, progress))
    performances = []
    for position, scheme in enumerate(used):
        aucs, values, has_liquid = zip(*results[position * repeats :][:repeats], strict=True)
        for index, name in enumerate(_distinct(map(method_name, chosen))):
            scores = Scores.of(np.hstack(values)[index], np.hstack(has_liquid))
            performances.append(Performance(name, scheme, np.array(aucs)[:, index], scores))
    names = _distinct(each.name for each in populations)
    named = tuple(Distribution(name, each.shares) for name, each in zip(names, populations, strict=True))
    notes = (*warnings, *left_out)
    return FireValidation(
        tuple(performances), named, library.origin, library.description, settings, seed, notes
    )


def _as_list(given: Any, name: str) -> list[Any]:
    items = list(given) if isinstance(given, list | tuple) else [given]
    if not items:
        raise InputError(f"{name} must hold at least one item.")
    return items


def _distinct(names: Iterable[str]) -> list[str]:
    seen: list[str] = []
    for name in names:
        seen.append(f"{name} ({len(seen) + 1})" if name in seen else name)
    return seen


def _populations(library: Library, given: Any) -> tuple[list[Distribution], list[str]]:
    """Take the distributions asked for, or else those of Table 1 that the library has the liquids for."""
    if given is not None:
        return list(map(as_distribution, _as_list(given, "distributions"))), []
    first, *others = DISTRIBUTIONS.values()
    kept = [each for each in others if each.products_in(library)[0] >= FEWEST_PRODUCTS]
    notes = [
        f"Distribution {each.name} was left out: {library.origin.name} has too few products of its liquids."
        for each in others
        if each not in kept
    ]
    return [first, *kept], notes
