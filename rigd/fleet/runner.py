"""Maps a function over jobs: in this process, on this machine's cores, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from rigd.errors import RigdError
from rigd.fleet.extra import require

# Like `map`. The function must be importable, and safe to run twice on one job.
Runner = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
AHEAD = 4  # Jobs a worker, so that a long one leaves none idle and results do not pile up.


@contextmanager
def runner(processes: int = 1, cluster: str | None = None) -> Iterator[Runner]:
    if cluster:
        require("distributed", "--cluster")
        from rigd.fleet.cluster import connected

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
