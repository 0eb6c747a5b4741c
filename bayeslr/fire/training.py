"""Training a model, with its calibration and its bootstrap over the library's products."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeslr.fire.calibration import bounded_calibrator, pav_curve
from bayeslr.fire.distributions import Distribution, DistributionLike, as_distribution
from bayeslr.fire.folds import FoldedFits
from bayeslr.fire.library import Library, LibraryLike, read_library
from bayeslr.fire.mixing import deal_products, mix_in_folds
from bayeslr.fire.model import FireModel, Replicate, Training
from bayeslr.fire.preparation import (
    Progress,
    check_repeats,
    in_threads,
    suited_to,
    working_bytes,
)
from bayeslr.fire.ratios import Method, Ratio, checked_method, method_name, needs_points
from bayeslr.fire.reduction import fit_space
from bayeslr.fire.settings import Settings, whole_number
from bayeslr.numerics.seeds import recordable_seed
from bayeslr.types import Array, Seed
from bayeslr.validation.scores import Scores

FEWEST_REPLICATES, MAX_REPLICATES = 40, 5000
# A sample is unlike the library if it is further out than this share of held-out mixtures.
USUAL_SHARE = 0.998


class _Repeat(NamedTuple):
    """A fit to one data set, that set's sums, and what became of each mixture when it was held out."""

    ratio: Ratio
    totals: Sequence[Array]
    values: Array
    has_liquid: NDArray[np.bool_]
    distances: Array


@dataclass(frozen=True, eq=False)
class _Trainer:
    library: Library
    distribution: Distribution
    method: Method
    settings: Settings
    products: tuple[float, float]

    def _fits(self, rng: np.random.Generator, weights: Array | None = None) -> FoldedFits:
        record_folds = deal_products(self.library, self.settings.folds, rng)
        mixtures = mix_in_folds(self.library, self.distribution, self.settings, rng, record_folds, weights)
        return FoldedFits(mixtures, [self.method], self.settings.variance)

    def repeat(self, rng: np.random.Generator) -> _Repeat:
        fits = self._fits(rng)
        mixtures = fits.mixtures
        distances = [
            fits.without(fold)[0].space.distances(mixtures.of(fold)) for fold in mixtures.filled_folds
        ]
        values = fits.held_out_values()[0]
        return _Repeat(fits.without()[0], fits.totals, values, mixtures.has_liquid, np.vstack(distances))

    def final_fit(self, repeats: Sequence[_Repeat]) -> Ratio:
        """Fit a normal ratio to all the repeats' mixtures. Other methods change with their number."""
        if needs_points(self.method):
            return repeats[0].ratio
        counts, sums, products = (
            np.sum(parts, axis=0) for parts in zip(*(each.totals for each in repeats), strict=True)
        )
        return Ratio(fit_space(counts, sums, products, self.settings.variance), self.method)

    def replicate(self, rng: np.random.Generator) -> Replicate:
        """Mix, reduce, fit and calibrate again, with a Bayesian bootstrap weight on each product."""
        weights = rng.standard_exponential(len(self.library.product_classes))
        fits = self._fits(rng, weights[self.library.product_codes])
        scores = Scores.of(fits.held_out_values()[0], fits.mixtures.has_liquid, support=self.products)
        return Replicate(fits.without()[0], pav_curve(scores))


def train(
    library: LibraryLike,
    *,
    distribution: DistributionLike = "A",
    method: Method = "qda",
    settings: Settings | None = None,
    repeats: int = 10,
    bootstrap: int = 200,
    rng: Seed = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> FireModel:
    """Train a model on debris mixed from a library, and calibrate it on products that it has not seen.

    Parameters
    ----------
    library : Library, path or DataFrame
    distribution : str, mapping, path or Distribution
        The population of debris: "A" to "F" of the paper's Table 1, or each class's share.
    method : {"qda", "lda", "kernel"} or a scikit-learn classifier
        What gives the raw value. A classifier gets whole spectra: put `PCA` in a pipeline to reduce them.
    settings : Settings, optional
    repeats : int
        How many cross-validations, each on new mixtures and folds, give the scores for calibration.
    bootstrap : int
        How many times all is done again on a reweighted library, for the interval. With 0 there is none.
    rng : int or Generator, optional
    workers : int, optional
        The number of threads, by default one for each core. The result does not depend on it.
    progress : callable, optional
        Called with the steps done and the steps in all.

    Examples
    --------
    >>> from bayeslr import fire
    >>> model = fire.train(fire.synthetic_library(), repeats=1, bootstrap=0, rng=1)
    >>> gasoline, *_, substrates = model.score(fire.synthetic_samples()).samples
    >>> gasoline.log10_lr > 0 > substrates.log10_lr
    True
    """
    library, seed = read_library(library), recordable_seed(rng)
    generator = np.random.default_rng(seed)
    method = checked_method(method, generator)
    [population], settings, warnings = suited_to(
        library, [as_distribution(distribution)], settings or Settings()
    )
    if bootstrap != 0:
        whole_number(bootstrap, "bootstrap, unless it is 0,", FEWEST_REPLICATES, MAX_REPLICATES)
    check_repeats(repeats, settings, bootstrap * (method_name(method) == "kernel"))
    trainer = _Trainer(library, population, method, settings, population.effective_products(library))

    steps = [trainer.repeat] * repeats + [trainer.replicate] * bootstrap
    tasks = [partial(step, stream) for step, stream in zip(steps, generator.spawn(len(steps)), strict=True)]
    results: list = list(in_threads(tasks, working_bytes(library, settings, 1), workers, progress))
    *_, values, has_liquid, distances = zip(*results[:repeats], strict=True)
    scores = Scores.of(np.concatenate(values), np.concatenate(has_liquid), support=trainer.products)
    training = Training(
        library=library.origin,
        contents=library.description,
        distribution=population,
        method=method_name(method),
        settings=settings,
        repeats=repeats,
        seed=seed,
        auc=float(scores.auc()),
        cllr_min=float(scores.cllr_min()),
        warnings=tuple(warnings),
    )
    calibrator = bounded_calibrator(scores)
    usual = np.quantile(np.vstack(distances), USUAL_SHARE, axis=0)
    ratio = trainer.final_fit(results[:repeats])
    return FireModel(library.mz, ratio, calibrator, tuple(results[repeats:]), usual, training)
