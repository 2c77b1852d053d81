"""Audits of episodes in a bucket or a snapshot, and audits on a cluster."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from rigd.audit.answers import Answer, damaged
from rigd.audit.jobs import Job, Options, Origin, numbered, refuse_choices
from rigd.episode.ids import day_of
from rigd.errors import RigdError
from rigd.jobs import connected
from rigd.store.backends import Access, is_remote, place_at
from rigd.store.backends.access import access_to

CRASHED = "The processes that read it crashed, or ran out of memory."


def find_stored_jobs(address: str, options: Options, episodes: str | None) -> list[Job]:
    from rigd.store.catalog import open_catalog

    refuse_choices(options)
    catalog = open_catalog(address)
    # Not the index's rows, which leave a damaged file out.
    keys = [Path(key) for day in catalog.days() for key in catalog.index.keys(day)]
    keys = [key for key in keys if not catalog.snapshot or key.stem in catalog.snapshot.members]
    if not keys:
        raise RigdError(f"{address} has no episodes. Check its name.")
    found = [(i, key.stem, key) for i, key in enumerate(sorted(keys, key=lambda key: key.name))]
    origin = Origin(store=catalog.place.address(), endpoint=catalog.place.endpoint)
    jobs = numbered(address, found, options, episodes)
    return [job.model_copy(update={"origin": origin}) for job in jobs]


def audit_anywhere(job_json: str) -> bytes:
    """An episode of another store is fetched first, with its day's labels."""
    from rigd.audit.episode import audit_episode  # Only the workers load numba.

    job = Job.model_validate_json(job_json)
    if job.origin is None:
        return audit_episode(job_json)
    store, key = job.origin.store, str(job.source)
    keys = access_to(store, None).credentials_file if is_remote(store) else None
    place = place_at(store, Access(job.origin.endpoint, keys))
    with tempfile.TemporaryDirectory(prefix="rigd-audit-") as folder:
        for each in (key, *place.versions(f"labels/{day_of(job.id)}")):
            (copy := Path(folder, each)).parent.mkdir(parents=True, exist_ok=True)
            with place.open(each) as source, copy.open("wb") as sink:
                shutil.copyfileobj(source, sink)
        return audit_episode(job.model_copy(update={"source": Path(folder, key)}).model_dump_json())


def run_on_cluster(jobs: Sequence[Job], address: str) -> Iterator[Answer]:
    def crashed(job_json: str) -> bytes:
        return damaged(Job.model_validate_json(job_json), CRASHED).pack()

    with connected(address) as cluster:
        texts = [job.model_dump_json() for job in jobs]
        yield from map(Answer.unpack, cluster.map(audit_anywhere, texts, crashed))
