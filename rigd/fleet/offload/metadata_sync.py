"""The small files of a store: logs, calibrations and snapshots."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from rigd.episode.durable import append_line, if_there_is_room
from rigd.errors import RigdError
from rigd.store.backends import Folder, StoreBackend, documents_in
from rigd.store.backends.backend import UnreachableError
from rigd.store.erasure.traces import AUTHOR, Traces
from rigd.store.index.days import Index
from rigd.store.log import episode_of
from rigd.store.offload_log import deletions_in

SENT = "offload/sent.json"
FETCHED = "offload/fetched.json"

Versions = dict[str, list[str | None]]


def send_logs(store: Folder, destination: StoreBackend, writer: str, traces: Traces) -> None:
    """A log's copy loses no line but by an erasure, and no other store adds to it."""
    sent, erasures = _remembered(store, SENT), [recall.id for recall in traces.recalls]
    for folder in ("labels", "shifts"):
        copies = destination.versions(folder)
        logs = {
            key: version
            for key, version in store.versions(folder).items()
            if key.endswith(".jsonl") and not key.endswith(_fetched_name(destination))
        }
        keys = {key: _own_name(key, writer) if folder == "labels" else key for key in logs}
        stale = [k for k in logs if sent.get(k) != [logs[k], copies.get(keys[k]), *erasures]]
        for key in stale:
            copied = destination.read(keys[key]) if keys[key] in copies else b""
            if (merged := _merged(folder, copied, store.read(key), traces)) != copied:
                destination.write(keys[key], merged)
        if stale:
            copies = destination.versions(folder)
            sent |= {key: [logs[key], copies.get(keys[key]), *erasures] for key in stale}
            _remember(store, SENT, sent)


def fetch_labels(store: Folder, destination: StoreBackend, traces: Traces) -> None:
    """What was said at the destination of this store's own episodes."""
    earlier, index, deleted = _remembered(store, FETCHED), Index(store), deletions_in(store.root)
    erasures = [recall.id for recall in traces.recalls]  # One that is lifted held lines back.
    logs: Versions = {
        key: [destination.address(), version, *erasures]
        for key, version in destination.versions("labels").items()
        if key.endswith(".jsonl")
    }
    changed = [key for key in logs if earlier.get(key) != logs[key]]
    for day in sorted({key.split("/")[1] for key in changed} & {*index.days, *deleted}):
        own = {PurePosixPath(key).stem for key in index.keys(day)} | deleted[day].keys()
        folder = f"labels/{day}"
        known = {
            _said(line) for key in store.versions(folder) for line in store.read(key).splitlines()
        }
        for key in (key for key in changed if key.startswith(f"{folder}/")):
            lines = traces.without_in_labels(destination.read(key)).splitlines()
            new = {_said(line): line for line in lines if episode_of(line) in own}
            if text := b"\n".join(line for said, line in new.items() if said not in known):
                log = store.root / folder / _fetched_name(destination)
                append_line(log, text.decode(errors="replace"))
            known |= new.keys()
    if changed:
        _remember(store, FETCHED, logs)


def send_documents(store: Folder, destination: StoreBackend, traces: Traces) -> Iterator[str]:
    """Once they have their names, only an erasure, or its lift, changes them. Yields problems."""
    there = documents_in(destination, "calibrations")
    for key in documents_in(store, "calibrations"):
        if key not in there:
            destination.write(key, store.read(key))
    there = documents_in(destination, "snapshots")
    for key in documents_in(store, "snapshots"):
        try:
            content = traces.without_in_snapshot(store.read(key), store.address(key))
            copy = destination.read(key) if key in there else None
            if copy not in (None, content) and _hash(copy) != _hash(content):
                yield f"{destination.address(key)} is another snapshot. Rename this store's file."
            elif copy != content:
                destination.write(key, content)
        except UnreachableError:
            raise
        except RigdError as error:
            yield str(error)


def _hash(snapshot: bytes | None) -> object:
    with suppress(ValueError, KeyError, TypeError):
        return json.loads(snapshot or b"")["sha256"]
    return snapshot


def _merged(folder: str, copied: bytes, own: bytes, traces: Traces) -> bytes:
    if folder == "shifts":  # Its order matters, and it has had only this writer.
        log = max(own, copied, key=lambda log: log.count(b"\n"))
        return traces.without_in_shift(log) if traces.recalls else log
    lines = traces.without_in_labels(b"\n".join([copied, own])).splitlines()
    return b"".join(line + b"\n" for line in {_said(ln): ln for ln in lines if ln}.values())


def _said(line: bytes) -> bytes:
    """It tells one entry from another, even where an erasure took its author's name."""
    return hashlib.sha256(AUTHOR.sub(b"", line.strip(), 1)).digest()


def _remembered(store: Folder, key: str) -> Versions:
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads(store.read(key)))
    return {}


def _remember(store: Folder, key: str, versions: Versions) -> None:
    with if_there_is_room():
        store.write(key, json.dumps(versions).encode())


def _fetched_name(destination: StoreBackend) -> str:
    digest = hashlib.sha256(destination.address().encode(errors="replace")).hexdigest()
    return f"fetched-{digest[:12]}.jsonl"


def _own_name(key: str, writer: str) -> str:
    """Logs are named after a machine, and cloned machines would overwrite each other's."""
    path = PurePosixPath(key)
    return str(path.with_stem(f"{path.stem}-{writer}"))
