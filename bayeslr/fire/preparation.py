"""What training and validation share: checks of the library, and threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from threadpoolctl import threadpool_limits

from bayeslr.data import limits
from bayeslr.errors import InputError
from bayeslr.fire.distributions import Distribution
from bayeslr.fire.library import Library
from bayeslr.fire.settings import Settings, whole_number
from bayeslr.numerics.cores import available_cores

FEWEST_PRODUCTS = 6
MAX_REPEATS = 100
MAX_KEPT_MIXTURES = 5_000_000
WORKING_BYTES = 600_000_000

Progress = Callable[[int, int], None]


def suited_to(
    library: Library, distributions: Sequence[Distribution], settings: Settings
) -> tuple[list[Distribution], Settings, list[str]]:
    """Fit the distributions and the folds to what the library holds, and say what had to change."""
    name, warnings = library.origin.name, list(library.warnings)
    suited = [distribution.within(library) for distribution in distributions]
    for distribution in suited:
        liquids, substrates = distribution.products_in(library)
        if min(liquids, substrates) < FEWEST_PRODUCTS:
            raise InputError(
                f"{name}: it has {liquids} liquid products for distribution {distribution.name}, and "
                f"{substrates} substrates. Holding products out needs at least {FEWEST_PRODUCTS} of each."
            )
    if missing := dict.fromkeys(label for each in distributions for label in each.missing_from(library)):
        warnings.append(
            f"{name} has no records of {', '.join(missing)}, whose share went to the other liquids. "
            "A model does badly on classes that it was not trained on."
        )
    folds = max(3, library.product_counts[1] // settings.max_substrates)
    if folds < settings.folds:
        warnings.append(
            f"{name} has too few substrates to mix in {settings.folds} folds, so {folds} were used."
        )
        settings = replace(settings, folds=folds)
    return suited, settings, warnings


def check_repeats(repeats: int, settings: Settings, kept_fits: int = 0) -> None:
    """Refuse a job that would keep the scores of too many mixtures."""
    kept = settings.mixtures * (whole_number(repeats, "repeats", 1, MAX_REPEATS) + kept_fits)
    remedy = "Use fewer mixtures or repeats" + (", or a smaller bootstrap." if kept_fits else ".")
    limits.check(kept, MAX_KEPT_MIXTURES, "mixtures in all", remedy=remedy)


def in_threads[Result](
    tasks: Sequence[Callable[[], Result]], task_bytes: int, workers: int | None, progress: Progress | None
) -> Iterator[Result]:
    """Yield each task's result in order, running as many at once as the workers and the memory allow."""
    workers = whole_number(available_cores() if workers is None else workers, "workers", 1, 4096)
    pool = ThreadPoolExecutor(max(1, min(workers, WORKING_BYTES // task_bytes)))
    try:
        with threadpool_limits(1):
            for done, result in enumerate(pool.map(lambda task: task(), tasks), 1):
                if progress:
                    progress(done, len(tasks))
                yield result
    finally:
        pool.shutdown(cancel_futures=True)


def working_bytes(library: Library, settings: Settings, data_sets: int) -> int:
    """Estimate the memory of some data sets, and of the sums of one."""
    ions = len(library.mz)
    return (data_sets + 1) * settings.mixtures * (4 * ions + 200) + 16 * (settings.folds + 4) * ions**2
