"""Computing a job's batches on Dask workers."""

import logging
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from unittest.mock import patch

import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster, wait
from distributed.client import ClosedClientError
from threadpoolctl import threadpool_limits

from bayeslr import __version__
from bayeslr.errors import InputError
from bayeslr.simulation.plan import Job, Part
from bayeslr.types import Indices

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 10
PATIENCE_SECONDS = 5
BATCHES_A_THREAD = 3
# Ctrl-C reaches a terminal's every process, and it is for the client to stop the workers.
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"
_LOCAL_CONFIG = {
    # Profiling costs the workers time, and these logs would grow with the replicates.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.low-level-log-length": 100,
    "distributed.admin.tick.interval": "500ms",
    # On a busy machine a killed worker can be slow to restart, and must not be given up for lost.
    "distributed.deploy.lost-worker-timeout": "1h",
}


@cache
def _use_one_thread() -> None:
    threadpool_limits(1)


def _compute(version: str, pickled_job: bytes, units: Indices) -> Part:
    if version != __version__:
        raise ImportError(f"it has bayeslr {__version__}, and the client has {version}")
    _use_one_thread()
    return pickle.loads(pickled_job).compute(units)


@contextmanager
def _local_cluster(workers: int) -> Iterator[LocalCluster]:
    with ExitStack() as stack:
        # Workers need nothing from the caller's script, so they are kept from running it again.
        for name in ("__file__", "__spec__"):
            stack.enter_context(patch.object(sys.modules["__main__"], name, None, create=True))
        stack.enter_context(dask.config.set(_LOCAL_CONFIG))
        yield stack.enter_context(
            LocalCluster(
                host=LOOPBACK,
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=0,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
                preload=_IGNORE_CTRL_C,
                silence_logs=logging.CRITICAL,
            )
        )


@contextmanager
def _client(workers: int | None, scheduler: str | None, batches: int) -> Iterator[Client]:
    with ExitStack() as stack:
        address = scheduler or stack.enter_context(_local_cluster(min(workers or CPU_COUNT, batches)))
        try:
            client = Client(address, timeout=CONNECT_SECONDS if scheduler else "120s", set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler}: {error}.") from error
        stack.callback(client.close)
        yield client


def _finished(client: Client, running: Iterable[Future], idle: Callable[[], None]) -> set[Future]:
    try:
        with client.as_current():
            return wait(list(running), PATIENCE_SECONDS, "FIRST_COMPLETED").done
    except TimeoutError:
        if not client.nthreads():
            idle()
        return set()


def _outcomes(client: Client, job: Job, batches: Iterator[Indices]) -> Iterator[tuple[Indices, Part | None]]:
    """Yield each batch with its result, or with None if Dask gave it up after its workers kept dying.

    Only a few are in flight, so that neither the client nor the scheduler grows with the job.
    """
    pickled, running = pickle.dumps(job), dict[Future, Indices]()
    idle = cache(lambda: print("bayeslr is waiting for the scheduler to have a worker.", file=sys.stderr))
    while True:
        room = BATCHES_A_THREAD * max(sum(client.nthreads().values()), 1) - len(running)
        for units in islice(batches, max(room, 0)):
            running[client.submit(_compute, __version__, pickled, units, pure=False)] = units
        if not running:
            return
        for future in _finished(client, running, idle):
            try:
                part = future.result()
            except KilledWorker:
                part = None
            future.release()
            yield running.pop(future), part


def _parts(client: Client, job: Job, batches: list[Indices]) -> Iterator[Part]:
    """Dask blames all that a dead worker held, so a replicate fails only if it kills workers when alone."""
    suspects: list[Indices] = []
    for units, part in _outcomes(client, job, iter(batches)):
        if part is None:
            suspects.extend(units[:, None])
        else:
            yield part
    for suspect in suspects:
        for units, part in _outcomes(client, job, iter([suspect])):
            yield part or job.failed(units, "KilledWorker: every worker that tried this replicate died")


def compute_on_cluster(
    job: Job, batches: list[Indices], workers: int | None, scheduler: str | None, keep: Callable[[Part], None]
) -> None:
    """Hand each batch's result to `keep` as it arrives."""
    with _client(workers, scheduler, len(batches)) as client:
        try:
            for part in _parts(client, job, batches):
                keep(part)
        except ImportError as error:
            raise InputError(
                f"A worker cannot run this study: {error}. Install the same bayeslr on each."
            ) from error
        except (CancelledError, ClosedClientError, MemoryError, OSError, RuntimeError) as error:
            raise InputError(
                f"The cluster failed ({type(error).__name__}: {error}). Work that a folder holds is kept: "
                "run the same command to resume."
            ) from error
