"""Calibrate every score with a calibrator that has seen neither of its sources."""

import numpy as np
from numpy.typing import NDArray

from bayeslr.types import Indices
from bayeslr.validation.calibration import Calibrator
from bayeslr.validation.pairs import Pairs
from bayeslr.validation.scores import Sample, Scores

FOLDS = 5
# A pair's folds, as the bits of one number.
_FOLD_SETS = [folds for folds in range(1, 2**FOLDS) if folds.bit_count() <= 2]


def cross_calibrate(pairs: Pairs, method: str, rng: np.random.Generator) -> Scores | None:
    """Give the calibrated values, or None if holding sources out leaves a class empty.

    A pair is tested with the fold of each of its sources held out. So all pairs are tested, and the
    calibrated Cllr describes the same pairs as the raw one.
    """
    fold_bit = (1 << _deal(pairs, rng)).astype(np.uint8)
    folds_of_pair = fold_bit[pairs.first] | fold_bit[pairs.second]
    same, different = (_by_folds(pairs, folds_of_pair, kind) for kind in (pairs.same, ~pairs.same))

    calibrated: tuple[list[Sample], list[Sample]] = [], []
    for held_out in sorted(same | different):
        training = [
            [part for folds, part in parts.items() if not folds & held_out] for parts in (same, different)
        ]
        if not all(training):
            return None
        calibrator = Calibrator.fit(Scores(*map(Sample.joined, training)), method)
        for parts, results in zip((same, different), calibrated, strict=True):
            if test := parts.get(held_out):
                results.append(Sample(calibrator(test.values), test.weights))
    return Scores(*map(Sample.joined, calibrated))


def _deal(pairs: Pairs, rng: np.random.Generator) -> Indices:
    """Give each source a fold, stratified by its lowest same-source score.

    A few poor scores decide the result, which would depend on the seed if one fold could take them all.
    """
    lowest = np.full(pairs.n_sources, np.nan)
    np.fmin.at(lowest, pairs.first[pairs.same], pairs.log10_lr[pairs.same])
    shuffled = rng.permutation(pairs.n_sources)
    order = shuffled[np.argsort(lowest[shuffled], kind="stable")]
    rounds = rng.permuted(np.tile(np.arange(FOLDS), (len(order) // FOLDS + 1, 1)), axis=1)
    folds = np.empty(len(order), np.intp)
    folds[order] = rounds.ravel()[: len(order)]
    return folds


def _by_folds(pairs: Pairs, folds_of_pair: NDArray[np.uint8], kind: NDArray[np.bool_]) -> dict[int, Sample]:
    """Split one class by its pairs' folds, thinning each part's bulk so that the fits stay quick."""
    parts = (pairs.log10_lr.compress((folds_of_pair == folds) & kind) for folds in _FOLD_SETS)
    return {
        folds: Sample.of(part).thinned(256)
        for folds, part in zip(_FOLD_SETS, parts, strict=True)
        if len(part)
    }
