"""Score every pair of some trials, in blocks, on all cores."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from bayeslr.data import limits
from bayeslr.data.measurements import Measurements
from bayeslr.errors import InputError
from bayeslr.models.prior import Prior
from bayeslr.models.protocol import PairScorer, pair_tolerance
from bayeslr.models.registry import PLUG_IN, build_scorer
from bayeslr.numerics.cores import available_cores
from bayeslr.types import Array, Indices, Problem
from bayeslr.validation.trials import Trial

Progress = Callable[[int, int], None]

# A value should be within its tolerance by this many standard errors.
_ERRORS = 2.5
# The fewest and most pairs in a block. Blocks never depend on the number of threads, so nor do the results.
_PLUG_IN_BLOCK = (2**17, 2**19)
_BAYESIAN_BLOCK = (2**6, 2**16)
_BLOCKS = 16


@dataclass(frozen=True, eq=False)
class Grid:
    """A trial's values, with shape (controls, recovered). Exact ones have no standard errors."""

    controls: tuple[str, ...]
    recovered: tuple[str, ...]
    log10_lr: Array
    log10_mcse: Array | None = None

    @property
    def errors(self) -> Array:
        return np.zeros(self.log10_lr.shape) if self.log10_mcse is None else self.log10_mcse


def score(
    trials: Sequence[Trial],
    model: str,
    prior: Prior | None,
    problem: Problem,
    rng: np.random.Generator,
    threads: int | None = None,
    progress: Progress | None = None,
) -> tuple[list[Grid], list[str]]:
    """Fit the model once for each trial, and give the trials' values and any warnings."""
    total = sum(trial.n_pairs for trial in trials)
    limits.check_pairs(total)
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}.")
    exact = model in PLUG_IN
    area = int(np.clip(total // _BLOCKS, *(_PLUG_IN_BLOCK if exact else _BAYESIAN_BLOCK)))
    grids = [_empty_grid(trial, exact) for trial in trials]
    blocks = [(index, *block) for index, trial in enumerate(trials) for block in _blocks(trial, area)]

    def fit(trial: Trial, stream: np.random.Generator) -> PairScorer:
        return build_scorer(model, trial.background, prior, problem, stream)

    def fill(block: tuple, stream: np.random.Generator) -> int:
        index, (rows, controls), (columns, recovered) = block
        values, grid = scorers[index].pairs(controls, recovered, stream), grids[index]
        grid.log10_lr[np.ix_(rows, columns)] = values.log10_lr
        if grid.log10_mcse is not None:
            grid.log10_mcse[np.ix_(rows, columns)] = values.log10_mcse
        return values.log10_lr.size

    report = progress or (lambda done, total: None)
    done = 0
    report(done, total)
    with threadpool_limits(1), ThreadPoolExecutor(threads or available_cores()) as pool:
        scorers = list(pool.map(fit, trials, rng.spawn(len(trials))))
        for size in pool.map(fill, blocks, rng.spawn(len(blocks))):
            done += size
            report(done, total)

    warnings: list[str] = []
    for scorer, trial in zip(scorers, trials, strict=True):
        warnings += getattr(scorer, "warnings", ())
        warnings += scorer.notes(trial.controls) if hasattr(scorer, "notes") else ()
    return grids, [*dict.fromkeys(warnings), *_imprecision(grids, total)]


def _empty_grid(trial: Trial, exact: bool) -> Grid:
    labels = trial.controls.labels, trial.recovered.labels
    shape = tuple(map(len, labels))
    return Grid(*labels, np.empty(shape), None if exact else np.empty(shape))


def _blocks(trial: Trial, area: int) -> list[tuple[tuple[Indices, Measurements], ...]]:
    """Cut a trial into near-square blocks of about `area` pairs, none so long that its items fill memory."""
    side = math.isqrt(area)
    sizes = len(trial.controls.labels), len(trial.recovered.labels)
    height, width = (min(max(side, area // other), 4 * side) for other in reversed(sizes))
    return list(product(_parts(trial.controls, height), _parts(trial.recovered, width)))


def _parts(items: Measurements, most: int) -> list[tuple[Indices, Measurements]]:
    """Keep sources with equal replicate counts together, since models share work among those."""
    groups = np.array_split(np.argsort(items.counts, kind="stable"), -(-len(items.labels) // most))
    return [(np.sort(group), items.take_sources(group)) for group in groups]


def _imprecision(grids: Sequence[Grid], total: int) -> list[str]:
    count, worst, example = 0, 1.0, ""
    for grid in grids:
        if grid.log10_mcse is None:
            continue
        excess = _ERRORS * grid.log10_mcse / pair_tolerance(grid.log10_lr)
        excess[np.isnan(excess)] = np.inf
        count += int((excess > 1).sum())
        row, column = at = np.unravel_index(excess.argmax(), excess.shape)
        if excess[at] > worst:
            worst = excess[at]
            example = (
                f"control {grid.controls[row]!r} against recovered {grid.recovered[column]!r}, at "
                f"{grid.log10_lr[at]:.2f} with a standard error of {grid.log10_mcse[at]:.2g}"
            )
    warning = (
        f"{count:,} of the {total:,} log10 Bayes factors may be off by more than 0.05 and by more than "
        f"2%. The worst is {example}. Use compare for any pair that matters."
    )
    return [warning] * bool(count)
