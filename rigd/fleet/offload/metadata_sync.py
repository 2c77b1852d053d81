"""Exchanging a store's logs, calibrations and snapshots with its destination."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import PurePosixPath

from rigd.episode.durable import append_line, if_there_is_room
from rigd.episode.ids import day_of
from rigd.errors import RigdError
from rigd.store.erasure.traces import AUTHOR, Traces, anonymous_mend
from rigd.store.log import episode_of
from rigd.store.offload_log import deletions_in
from rigd.store.store import Store

SENT = "offload/sent.json"
FETCHED = "offload/fetched.json"

Versions = dict[str, list[str | None]]


def send_logs(store: Store, destination: Store, writer: str, traces: Traces) -> None:
    """Merge the label and shift logs into their copies, which lose lines only by an erasure."""
    sent, erasures = _remembered(store, SENT), [recall.id for recall in traces.recalls]
    fetched = _fetched_name(destination)
    for folder in ("labels", "shifts"):
        copies = destination.backend.versions(folder)
        logs = {k: v for k, v in store.logs(folder).items() if not k.endswith(fetched)}
        # A label log's copy names the store too, since cloned machines share a name.
        ending = f"-{writer}.jsonl" if folder == "labels" else ".jsonl"
        keys = {key: key.removesuffix(".jsonl") + ending for key in logs}
        stale = [k for k in logs if sent.get(k) != [logs[k], copies.get(keys[k]), *erasures]]
        for key in stale:
            copied = destination.backend.read(keys[key]) if keys[key] in copies else b""
            if (merged := _merged(folder, copied, store.backend.read(key), traces)) != copied:
                destination.backend.write(keys[key], merged)
        if stale:
            copies = destination.backend.versions(folder)
            sent |= {key: [logs[key], copies.get(keys[key]), *erasures] for key in stale}
            _remember(store, SENT, sent)


def send_mends(store: Store, destination: Store, ids: Iterable[str]) -> None:
    """Copy the entries that set these episodes' operator or consent, ahead of the next offload."""
    for day, of_day in groupby(sorted(ids), day_of):
        ours, theirs = store.histories(day), destination.histories(day)
        unsent = [e for key in of_day for e in ours.get(key, ()) if e not in theirs.get(key, ())]
        destination.append(e for e in unsent if e.is_mend and destination.key_of(e.episode))


def fetch_labels(store: Store, destination: Store, traces: Traces) -> None:
    """Bring back the entries that were made at the destination on this store's episodes."""
    earlier, deleted = _remembered(store, FETCHED), deletions_in(store.root)
    erasures = [recall.id for recall in traces.recalls]  # One that is lifted held lines back.
    logs: Versions = {
        key: [destination.address(), version, *erasures]
        for key, version in destination.logs("labels").items()
    }
    changed = [key for key in logs if earlier.get(key) != logs[key]]
    for day in sorted({key.split("/")[1] for key in changed} & {*store.days(), *deleted}):
        own = {PurePosixPath(key).stem for key in store.keys(day)} | deleted[day].keys()
        folder = f"labels/{day}"
        own_logs = map(store.backend.read, store.logs(folder))
        known = {_identity(line) for log in own_logs for line in log.splitlines()}
        for key in (key for key in changed if key.startswith(f"{folder}/")):
            lines = traces.without_in_labels(destination.backend.read(key)).splitlines()
            new = {_identity(line): line for line in lines if episode_of(line) in own}
            if text := b"\n".join(line for identity, line in new.items() if identity not in known):
                log = store.root / folder / _fetched_name(destination)
                append_line(log, text.decode(errors="replace"))
            known |= new.keys()
    if changed:
        _remember(store, FETCHED, logs)


def send_documents(store: Store, destination: Store, traces: Traces) -> Iterator[str]:
    """Copy calibrations and snapshots, and yield problems. Only erasures change a copy."""
    there = destination.documents("calibrations")
    for key in store.documents("calibrations"):
        if key not in there:
            destination.backend.write(key, store.backend.read(key))
    there = destination.documents("snapshots")
    for key in store.documents("snapshots"):
        try:
            content = traces.without_in_snapshot(store.backend.read(key), store.address(key))
        except RigdError as error:
            yield str(error)
            continue
        copy = destination.backend.read(key) if key in there else None
        if copy not in (None, content) and _hash(copy) != _hash(content):
            yield f"{destination.address(key)} is another snapshot. Rename this store's file."
        elif copy != content:
            destination.backend.write(key, content)


def _hash(snapshot: bytes | None) -> object:
    with suppress(ValueError, KeyError, TypeError):
        return json.loads(snapshot or b"")["sha256"]
    return snapshot


def _merged(folder: str, copied: bytes, own: bytes, traces: Traces) -> bytes:
    if folder == "shifts":  # Its order matters, and it has had only this writer.
        log = max(own, copied, key=lambda log: log.count(b"\n"))
        return traces.without_in_shift(log) if traces.recalls else log
    lines = traces.without_in_labels(b"\n".join([copied, own])).splitlines()
    return b"".join(line + b"\n" for line in {_identity(ln): ln for ln in lines if ln}.values())


def _identity(line: bytes) -> bytes:
    """A digest that tells one entry from another, even where an erasure took its names."""
    line = anonymous_mend(line) or line
    return hashlib.sha256(AUTHOR.sub(b"", line.strip(), 1)).digest()


def _remembered(store: Store, key: str) -> Versions:
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads(store.backend.read(key)))
    return {}


def _remember(store: Store, key: str, versions: Versions) -> None:
    with if_there_is_room():
        store.backend.write(key, json.dumps(versions).encode())


def _fetched_name(destination: Store) -> str:
    digest = hashlib.sha256(destination.address().encode(errors="replace")).hexdigest()
    return f"fetched-{digest[:12]}.jsonl"
