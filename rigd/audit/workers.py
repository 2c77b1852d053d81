"""Spreads an audit's work over processes or a cluster. A crash costs only its own episode."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rigd.audit.jobs import Job
from rigd.audit.order import audit_in_order, crashed
from rigd.audit.results import EpisodeAudit
from rigd.jobs import runner

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def run_jobs(
    jobs: Sequence[Job], cores: int | None = None, cluster: str | None = None
) -> Iterator[EpisodeAudit]:
    """The results, in the jobs' order. By default every core is used."""
    os.environ.update(ONE_THREAD)  # The workers read it when they import numpy.
    cores = cores or _usable_cores()
    if not cluster and cores > len(jobs):
        jobs = [replace(job, threads=cores // len(jobs)) for job in jobs]
    with runner(min(cores, len(jobs)), cluster, crashed) as run:
        yield from audit_in_order(jobs, run)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
