"""Simulation studies of the Bayes factor and its intervals, and the asymptotic check of one case.

Each study takes its settings as keywords, or from a TOML file, and returns a `Study`. Given a folder, it
keeps its work there as it goes, resumes from it, and ends by writing a netCDF file, a CSV summary, plots
and a report.
"""

from typing import Any

from bayeslr.simulation import asymptotics as subsampling
from bayeslr.simulation import consistency as theorems_1_2
from bayeslr.simulation import coverage as theorem_3
from bayeslr.simulation import onward
from bayeslr.simulation import settings as schemas
from bayeslr.simulation.agreement import AgreementStudy
from bayeslr.simulation.asymptotics import AsymptoticCheck
from bayeslr.simulation.consistency import ConsistencyStudy
from bayeslr.simulation.coverage import CoverageStudy
from bayeslr.simulation.result import Study
from bayeslr.simulation.runner import Progress, Where, run_study
from bayeslr.types import PathLike, Seed

__all__ = [
    "AgreementStudy",
    "AsymptoticCheck",
    "ConsistencyStudy",
    "CoverageStudy",
    "Study",
    "agreement",
    "asymptotics",
    "consistency",
    "coverage",
    "load",
]


def _illustrated[AnyStudy: Study](study: AnyStudy, output: PathLike | None) -> AnyStudy:
    if output is not None:
        from bayeslr.report.studies import write_folder

        write_folder(study, output)
    return study


def consistency(
    output: PathLike | None = None,
    *,
    settings: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    rng: Seed = None,
    progress: Progress | None = None,
    **options: Any,
) -> ConsistencyStudy:
    """Follow the Bayes factor and the plug-in ratio to the true LR as the background grows (Theorems 1, 2).

    Parameters
    ----------
    output : path, optional
        The study's folder. The same call resumes it, and one with other settings is refused.
    settings : path, optional
        A TOML file of the options below. Keywords take precedence.
    workers : int, optional
        The processes of a local Dask cluster: by default one a core. With 0, all is done in this process.
    scheduler : str, optional
        The address of an existing Dask scheduler, in place of `workers`.
    rng : int or Generator, optional
        By default, the folder's seed if it has one, and otherwise a new one.
    progress : callable, optional
        It is called with the replicates done and their total.
    **options
        `problem`, `model`, `prior`, `precision` and `draws` are as in `compare`. `replicates` counts the
        simulations of each cell, and `sizes` are the numbers of sources. `scenarios` are some of "normal",
        "small_control" and "clustered". The truth is `population`, a dict of `mean`, `between` and `within`,
        or else is estimated from `background`, which is read as in `compare`. The items are `control` and
        `recovered`, or else are drawn from `item_seed`. Simulated data have `source_rows`, `control_rows`
        and `recovered_rows` rows.

    Examples
    --------
    >>> study = consistency(sizes=[100, 10_000], scenarios="normal", replicates=5, workers=0, rng=1)
    >>> bool((study.rates["bf_rate"] < -0.25).all())
    True
    """
    chosen, where = schemas.ConsistencySettings.gather(settings, options), Where(workers, scheduler, progress)
    return _illustrated(run_study(ConsistencyStudy, theorems_1_2.design, chosen, output, rng, where), output)


def coverage(
    output: PathLike | None = None,
    *,
    settings: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    rng: Seed = None,
    progress: Progress | None = None,
    **options: Any,
) -> CoverageStudy:
    """Measure what the intervals hold, and how near to normal the LR's posterior is (Theorem 3, its lemmas).

    The parameters are those of `consistency`, with the intervals' `level`. Unless the items are given,
    each replicate draws its own.

    Examples
    --------
    >>> study = coverage(sizes=[1000], replicates=3, workers=0, rng=1)
    >>> study.summary["theorem_3_mass"].round(1).between(0.9, 1).tolist()
    [True, True]
    """
    chosen, where = schemas.CoverageSettings.gather(settings, options), Where(workers, scheduler, progress)
    return _illustrated(run_study(CoverageStudy, theorem_3.design, chosen, output, rng, where), output)


def agreement(
    output: PathLike | None = None,
    *,
    settings: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    rng: Seed = None,
    progress: Progress | None = None,
    **options: Any,
) -> AgreementStudy:
    """Find how much more data two experts need to agree, by simulating onward from the data in hand.

    Parameters
    ----------
    output, settings, workers, scheduler, rng, progress
        As in `consistency`.
    **options
        The case is `background`, `control` and `recovered`, read as in `compare`, and `priors` lists the two
        priors. Without them, a case of `sources` sources and two experts are invented. The experts agree
        when their Bayes factors are within `factor`, or their intervals of some `level` overlap, and
        `probability` is the chance wanted. `grow` lists what is added, of "sources", "replicates", "control"
        and "both", and `sizes` lists how many. The rest are as in `consistency`.

    Examples
    --------
    >>> study = agreement(grow="sources", sizes=[1000], replicates=3, workers=0, rng=1)
    >>> study.agree_now["within_factor"], study.answers()[0]["verdict"]
    (False, 'reached')
    """
    chosen, where = schemas.AgreementSettings.gather(settings, options), Where(workers, scheduler, progress)
    return _illustrated(run_study(AgreementStudy, onward.design, chosen, output, rng, where), output)


def asymptotics(
    background: Any,
    control: Any,
    recovered: Any,
    *,
    output: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    rng: Seed = None,
    progress: Progress | None = None,
    **options: Any,
) -> AsymptoticCheck:
    """Set one case's delta-method SD beside its posterior SD, and subsample its background.

    Parameters
    ----------
    background, control, recovered
        As in `compare`.
    output, workers, scheduler, rng, progress
        As in `consistency`, but by default all is done in this process.
    **options
        `source`, `problem`, `model`, `prior`, `precision`, `draws` and the options for reading are as in
        `compare`. There are `replicates` subsamples of each of `sizes` sources.

    Examples
    --------
    >>> from bayeslr.datasets import synthetic_glass
    >>> check = asymptotics(*synthetic_glass(sources=500), source="source", replicates=2, rng=1)
    >>> found = check.findings()
    >>> check.near_normal, abs(found["log10_delta_sd"] - found["log10_lr_sd"]) < 0.05
    (True, True)
    """
    case = {"background": background, "control": control, "recovered": recovered}
    chosen = schemas.AsymptoticsSettings.gather(None, options | case)
    where = Where(workers if scheduler else workers or 0, scheduler, progress)
    return _illustrated(run_study(AsymptoticCheck, subsampling.design, chosen, output, rng, where), output)


def load(path: PathLike) -> Study:
    """Read a finished study from its folder, or from the netCDF file that `Study.save` wrote."""
    return Study.load(path)
