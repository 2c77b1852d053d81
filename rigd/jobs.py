"""Runs work elsewhere: on this machine's cores, on a Dask cluster, or on a plugin's own thread."""

import faulthandler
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
from queue import Empty, SimpleQueue
from typing import Any, Protocol, TypeVar

from rigd.errors import RigdError, require

J = TypeVar("J")
R = TypeVar("R")
Function = Callable[[Any], Any]

JOBS_AHEAD = 4  # For each worker, so that a long job leaves none idle and results do not pile up.
CONNECT_S = 10
POLL_S = 5
NO_WORKERS_S = 120
CRASH = "the process crashed, froze or ran out of memory"
LONGEST_LIMIT_S = 1e6  # A plugin may ask for infinity, which no timer takes.
FROZEN_GRACE_S = 10  # Beyond a plugin's limit, so that even a busy machine reports a plain hang.

_limits_s: list[float] = []  # Of the plugin calls that this process's threads are waiting for.
_limits_lock = threading.Lock()


class Runner(Protocol):
    """A `map` that may run elsewhere. The function must be importable, and safe to run twice."""

    def __call__(self, function: Callable[[J], R], jobs: Sequence[J], /) -> Iterable[R]: ...


@contextmanager
def runner(
    processes: int = 1, cluster: str | None = None, crashed: Function | None = None
) -> Iterator[Runner]:
    """Starts the workers, or connects to them, and gives a `map` that runs on them.

    `crashed` gives the result of a job that kills its worker. Without it, that is an error.
    """
    if cluster:
        with _connected(cluster) as client:
            yield partial(_map_on_cluster, client, crashed)
    elif processes == 1 and crashed is None:
        yield map
    else:
        others, pool = set(multiprocessing.active_children()), _Pool(processes, crashed)
        try:
            yield pool.map
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()  # Or Ctrl-C would wait for every queued job.
            raise
        finally:
            pool.executor.shutdown()


def _futures(
    submit: Function, function: Function, jobs: Sequence[Any], workers: int
) -> Iterator[Any]:
    """Each job's future, in order, with only a few submitted beyond it."""
    # As one call, or Dask would look for tasks in the job and rebuild its parts.
    waiting = (partial(function, job) for job in jobs)
    running = deque(map(submit, islice(waiting, JOBS_AHEAD * workers)))
    while running:
        yield running.popleft()
        running.extend(map(submit, islice(waiting, 1)))


class _Pool:
    """Worker processes on this machine, which are started again after a crash."""

    def __init__(self, processes: int, crashed: Function | None) -> None:
        self._processes, self._crashed = processes, crashed
        self.executor = self._new_executor()

    def map(self, function: Callable[[J], R], jobs: Sequence[J]) -> Iterator[R]:
        done = 0
        while done < len(jobs):
            try:
                for future in _futures(
                    self.executor.submit, function, jobs[done:], self._processes
                ):
                    yield future.result()
                    done += 1
            except BrokenProcessPool:
                yield self._after_crash(function, jobs[done])
                done += 1

    def _after_crash(self, function: Function, job: Any) -> Any:
        """Any of the running jobs may have caused it, so this one is tried alone."""
        if self._crashed is None:
            raise RigdError("A worker crashed, or ran out of memory. Try fewer --jobs.") from None
        self._restart()
        with suppress(BrokenProcessPool):
            return self.executor.submit(function, job).result()
        self._restart()
        return self._crashed(job)

    def _restart(self) -> None:
        self.executor.shutdown()
        self.executor = self._new_executor()

    def _new_executor(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            self._processes, multiprocessing.get_context("spawn"), _start_worker
        )


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # What a plugin prints must not mix with the command's result.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """A Dask client, all of whose workers have this version of rigd."""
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
        try:
            versions = set(client.run(version, "rigd").values())
        except ImportError:
            versions = {"none"}
        if others := versions - {version("rigd")}:
            raise RigdError(
                f"A worker of {address} has rigd {others.pop()}. "
                f"Install {version('rigd')} on all of them."
            )
        try:
            yield client
        except (CancelledError, CommClosedError):
            raise RigdError(f"The scheduler at {address} is gone. Start it again.") from None


def _map_on_cluster(
    client: Any, crashed: Function | None, function: Function, jobs: Sequence[Any]
) -> Iterator[Any]:
    """Dask gives a dead worker's jobs to another, so only a job that kills several has crashed."""
    import distributed

    workers = max(2, sum(client.nthreads().values()))
    futures = _futures(partial(client.submit, pure=False), function, jobs, workers)
    for job, future in zip(jobs, futures, strict=True):
        try:
            yield _cluster_result(client, future)
        except distributed.KilledWorker:
            if crashed is None:
                raise RigdError("A job killed several workers. Give them more memory.") from None
            yield crashed(job)


def _cluster_result(client: Any, future: Any) -> Any:
    """Waits for as long as the cluster has workers."""
    had_workers_s = time.monotonic()
    while True:
        with suppress(TimeoutError):
            future.exception(timeout=POLL_S)  # Waits, but does not raise the job's own.
        if future.done():
            return future.result()
        if client.nthreads():
            had_workers_s = time.monotonic()
        elif time.monotonic() - had_workers_s > NO_WORKERS_S:
            raise RigdError(f"{client.scheduler.address} has no workers. Start some.")


def guarded_items(
    plugin: str,
    step: str,
    produce: Callable[[], Iterable[R]],
    limit_s: float,
    kind: type[Exception],
) -> Iterator[R]:
    """What a plugin produces, each item within the limit. Else it raises `kind`, naming the plugin.

    One thread makes all the items, since some libraries, such as sqlite3, allow no other. It is
    left behind if it hangs. Call this in a worker, whose runner's `crashed` names the plugin too.
    """
    limit_s = min(limit_s, LONGEST_LIMIT_S)
    goes_on: SimpleQueue[bool] = SimpleQueue()
    answers: SimpleQueue[list[R] | BaseException] = SimpleQueue()

    def serve() -> None:
        try:
            goes_on.get()
            for item in produce():
                answers.put([item])
                if not goes_on.get():
                    return
            answers.put([])
        except BaseException as error:
            answers.put(error)

    def ask() -> list[R] | BaseException:
        with _exit_if_frozen(limit_s):
            goes_on.put(True)
            return answers.get(timeout=limit_s)

    threading.Thread(target=serve, daemon=True).start()
    try:
        while isinstance(answer := ask(), list):
            if not answer:
                return
            yield from answer
    except Empty:
        raise kind(
            f"The {plugin} hung in {step}: it took over {limit_s:g} s. "
            "If it is only slow, raise its `time_limit_s`."
        ) from None
    finally:
        goes_on.put(False)
    if isinstance(answer, kind | RigdError):
        raise kind(f"The {plugin} failed in {step}. {answer}") from answer
    raise kind(
        f"The {plugin} failed in {step} ({type(answer).__name__}: {answer}). "
        "If the data is sound, report this to its author."
    ) from answer


@contextmanager
def _exit_if_frozen(limit_s: float) -> Iterator[None]:
    """Ends this process, saying where it hangs, if C code holds the interpreter past the limit."""
    with _limits_lock:  # A process has one such timer.
        _limits_s.append(limit_s)
        faulthandler.dump_traceback_later(max(_limits_s) + FROZEN_GRACE_S, exit=True, file=2)
    try:
        yield
    finally:
        with _limits_lock:
            _limits_s.remove(limit_s)
            if not _limits_s:
                faulthandler.cancel_dump_traceback_later()
