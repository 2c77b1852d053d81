"""Spreads jobs over processes. A decoder that crashes costs only its own episode."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool

from rigd.audit.answers import Answer, damaged
from rigd.audit.elsewhere import audit_anywhere
from rigd.audit.jobs import Job
from rigd.jobs import AHEAD, process_pool

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(jobs: Sequence[Job], workers: int) -> Iterator[Answer]:
    """The answers, in the jobs' order."""
    os.environ.update(ONE_THREAD)  # The workers read it when they import numpy.
    left = deque(jobs)
    while left:
        try:
            yield from _answers(left, min(workers, len(left)), max(1, workers // len(left)))
        except BrokenProcessPool:
            # Any of the running jobs may have done it, so the next one is tried alone.
            suspect = left.popleft()
            try:
                yield from _answers(deque([suspect]), 1, 1)
            except BrokenProcessPool:
                why = "The process that read it crashed, or ran out of memory."
                yield damaged(suspect, why)


def _answers(left: deque[Job], processes: int, threads: int) -> Iterator[Answer]:
    """Takes each job from `left` once it is answered."""
    running: deque[Future[bytes]] = deque()
    with process_pool(processes) as pool:
        while left:
            while len(running) < min(len(left), AHEAD * processes):
                job = left[len(running)]
                options = job.options.model_copy(update={"threads": threads})
                job_json = job.model_copy(update={"options": options}).model_dump_json()
                running.append(pool.submit(audit_anywhere, job_json))
            answer = Answer.unpack(running.popleft().result())
            left.popleft()
            yield answer
