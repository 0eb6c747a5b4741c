"""Running a study: from its settings to its result, resuming whatever a folder already holds."""

import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from bayeslr import __version__, storage
from bayeslr.data import limits
from bayeslr.errors import InputError
from bayeslr.numerics.seeds import recordable_seed
from bayeslr.simulation.folder import RESULTS, SUMMARY, Folder
from bayeslr.simulation.inputs import Inputs
from bayeslr.simulation.plan import Job, Part, Plan
from bayeslr.simulation.result import Study
from bayeslr.simulation.settings import Settings
from bayeslr.types import Array, PathLike, Seed

MAX_VALUES = 100_000_000
MAX_WORKERS = 1024
# A normal model's batch takes under a second, which is the most that a kill loses on each worker.
BATCH = {"normal": 32, "robust": 1}
LEAST_BATCHES = 16

Progress = Callable[[int, int], None]


class Where(NamedTuple):
    """How a study is run. None of it bears on the result."""

    workers: int | None = None
    scheduler: str | None = None
    progress: Progress | None = None

    def check(self) -> None:
        if self.workers is not None and self.scheduler is not None:
            raise InputError(
                "Give workers or a scheduler, not both: an existing cluster has its own workers."
            )
        if self.workers is not None:
            if not isinstance(self.workers, Integral) or self.workers < 0:
                raise InputError(f"workers must be a whole number from 0; got {self.workers!r}.")
            limits.check(self.workers, MAX_WORKERS, "local workers")


def run_job(job: Job, folder: Folder | None, where: Where) -> tuple[xr.Dataset, list[dict[str, Any]]]:
    """Give every replicate's values, and each cause of failure with its count and first place."""
    values = np.full((job.size, len(job.plan.variables)), np.nan)
    done, failures = np.zeros(job.size, bool), dict[int, str]()

    def record(part: Part) -> None:
        values[part.units], done[part.units] = part.values, True
        failures.update(
            (unit, why) for unit, why in zip(part.units.tolist(), part.failures, strict=True) if why
        )

    def report() -> None:
        if where.progress:
            where.progress(int(np.count_nonzero(done)), job.size)

    def keep(part: Part) -> None:
        if folder:
            folder.keep(part)
        record(part)
        report()

    for part in folder.parts() if folder else ():
        record(part)
    report()
    left, length = np.flatnonzero(~done), min(job.batch, -(-job.size // LEAST_BATCHES))
    batches = [left[start : start + length] for start in range(0, len(left), length)]
    if where.workers == 0 or not batches:
        for units in batches:
            keep(job.compute(units))
    else:
        from bayeslr.simulation.cluster import compute_on_cluster

        compute_on_cluster(job, batches, where.workers, where.scheduler, keep)
    return _labelled(job, values, list(failures)), _causes(job, failures)


def _labelled(job: Job, values: Array, failed_units: list[int]) -> xr.Dataset:
    failed = np.zeros(job.size, bool)
    failed[failed_units] = True
    columns = zip(
        [*values.T, failed], {**job.plan.variables, "failed": "the replicate failed"}.items(), strict=True
    )
    dims = (*job.plan.coords, "replicate")
    variables = {
        name: (dims, np.moveaxis(column.reshape(job.shape), 0, -1), {"long_name": meaning})
        for column, (name, meaning) in columns
    }
    coords = {name: list(labels) for name, labels in job.plan.coords.items()}
    return xr.Dataset(variables, coords | {"replicate": np.arange(job.replicates)})


def _causes(job: Job, failures: Mapping[int, str]) -> list[dict[str, Any]]:
    causes: dict[str, dict[str, Any]] = {}
    for unit, why in sorted(failures.items()):
        replicate, cell = job.place(unit)
        first = ", ".join(f"{name} {label}" for name, label in {**cell, "replicate": replicate}.items())
        causes.setdefault(why, {"cause": why, "count": 0, "first": first})["count"] += 1
    return sorted(causes.values(), key=lambda cause: -cause["count"])


def _seed(rng: Seed, settings: Settings, folder: Folder | None) -> int:
    """With no seed given, a study that resumes keeps the one that it drew."""
    if rng is None and settings.seed is None and folder and (held := folder.settings()):
        return held["seed"]
    return recordable_seed(settings.seed if rng is None else rng)


def run_study[AnyStudy: Study, AnySettings: Settings](
    kind: type[AnyStudy],
    design: Callable[[AnySettings, Inputs, int], tuple[Plan, dict[str, Any]]],
    settings: AnySettings,
    output: PathLike | None,
    rng: Seed,
    where: Where,
) -> AnyStudy:
    """Run a study whose `design` gives its plan, and the notes that its result keeps."""
    where.check()
    folder = None if output is None else Folder(output)
    seed, inputs = _seed(rng, settings, folder), Inputs.read(settings)
    identity = {"study": kind.NAME, **inputs.identity(settings), "seed": seed, "bayeslr": __version__}
    identity = json.loads(storage.to_json(identity))
    # Sums must not depend on how many threads the linear algebra library happens to have.
    with threadpool_limits(1), ExitStack() as stack:
        plan, notes = design(settings, inputs, seed)
        job = Job(plan, settings.replicates, seed, BATCH[settings.model])
        limits.check(job.size * len(plan.variables), MAX_VALUES, "results", remedy="Use fewer replicates.")
        if folder:
            stack.enter_context(folder.claimed(identity))
        if folder and (folder.path / RESULTS).exists():
            study = kind.load(folder.path / RESULTS)
            if study.settings != identity:
                raise InputError(f"{folder.path}: its {RESULTS} is another study's. Choose another folder.")
            if where.progress:
                where.progress(job.size, job.size)
        else:
            data, failures = run_job(job, folder, where)
            study = kind(data, identity, json.loads(json.dumps(notes)), failures)
            if folder:
                study.save(folder.path / RESULTS)
        if folder:
            folder.drop_parts()
            storage.write_csv(folder.path / SUMMARY, study.summary)
    return study
