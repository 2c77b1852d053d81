"""Maps a function over jobs: in this process, on this machine's cores, or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from itertools import islice
from typing import Any

from rigd.errors import RigdError, require

# Like `map`. The function must be importable, and safe to run twice on one job.
Runner = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
AHEAD = 4  # Jobs a worker, so that a long one leaves none idle and results do not pile up.
CONNECT_S = 10
POLL_S = 5
NO_WORKERS_S = 120


@contextmanager
def runner(processes: int = 1, cluster: str | None = None) -> Iterator[Runner]:
    if cluster:
        with connected(cluster) as remote:
            yield remote.map
    elif processes == 1:
        yield map
    else:
        with process_pool(processes) as pool:
            yield partial(_on_pool, pool, AHEAD * processes)


def submitted(submit: Callable[[Any], Any], jobs: Sequence[Any], ahead: int) -> Iterator[Any]:
    """Each job's future, in order, with only so many submitted beyond it."""
    waiting = iter(jobs)
    running = deque(map(submit, islice(waiting, ahead)))
    while running:
        yield running.popleft()
        running.extend(map(submit, islice(waiting, 1)))


def _on_pool(
    pool: ProcessPoolExecutor, ahead: int, function: Callable[[Any], Any], jobs: Sequence[Any]
) -> Iterator[Any]:
    try:
        for future in submitted(lambda job: pool.submit(function, job), jobs, ahead):
            yield future.result()
    except BrokenProcessPool:
        raise RigdError("A worker crashed, or ran out of memory. Try fewer --jobs.") from None


@contextmanager
def process_pool(processes: int) -> Iterator[ProcessPoolExecutor]:
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()  # Or Ctrl-C would wait for every queued job.
            raise


def _start() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


class Cluster:
    """A Dask cluster. When a worker dies, Dask gives its jobs to another."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    def map(
        self,
        function: Callable[[Any], Any],
        jobs: Sequence[Any],
        crashed: Callable[[Any], Any] | None = None,
    ) -> Iterator[Any]:
        """`crashed` gives the result of a job that kills every worker that tries it."""
        import distributed

        ahead = AHEAD * max(2, sum(self._client.nthreads().values()))

        def submit(job: Any) -> Any:
            # As one call, or Dask would look for tasks in the job and rebuild its parts.
            return self._client.submit(partial(function, job), pure=False)

        for job, future in zip(jobs, submitted(submit, jobs, ahead), strict=True):
            try:
                yield self._result(future)
            except distributed.KilledWorker:
                if crashed is None:
                    raise RigdError(
                        "A job killed several workers. Give them more memory."
                    ) from None
                yield crashed(job)

    def check_workers(self) -> None:
        try:
            versions = self._client.run(version, "rigd")
        except ImportError:
            versions = {"": "none"}
        if others := set(versions.values()) - {version("rigd")}:
            raise RigdError(
                f"A worker of {self._address} has rigd {others.pop()}. "
                f"Install {version('rigd')} on all of them."
            )

    def _result(self, future: Any) -> Any:
        staffed_s = time.monotonic()
        while True:
            with suppress(TimeoutError):
                future.exception(timeout=POLL_S)  # Waits, but does not raise the job's own.
            if future.done():
                return future.result()
            if self._client.nthreads():
                staffed_s = time.monotonic()
            elif time.monotonic() - staffed_s > NO_WORKERS_S:
                raise RigdError(f"{self._address} has no workers. Start some.")


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    require("distributed", "--cluster")
    import distributed
    from distributed.comm.core import CommClosedError

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError, RuntimeError):
        raise RigdError(
            f"No Dask scheduler answers at {address}. "
            "Start one with `dask scheduler`, and give its address, such as tcp://HOST:8786."
        ) from None
    with client:
        cluster = Cluster(client, address)
        cluster.check_workers()
        try:
            yield cluster
        except (CancelledError, CommClosedError):
            raise RigdError(f"The scheduler at {address} is gone. Start it again.") from None
