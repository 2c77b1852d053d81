"""Jobs on a Dask cluster. When a worker dies, Dask gives its jobs to another."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Any

import distributed
from distributed.comm.core import CommClosedError

from rigd.errors import RigdError
from rigd.fleet.runner import AHEAD, submitted

CONNECT_S = 10
POLL_S = 5
NO_WORKERS_S = 120


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    def map(
        self,
        function: Callable[[Any], Any],
        jobs: Sequence[Any],
        crashed: Callable[[Any], Any] | None = None,
    ) -> Iterator[Any]:
        """`crashed` gives the result of a job that kills every worker that tries it."""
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
