"""The small files of a store: logs, calibrations, snapshots and recalls."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from rigd.fleet.offload.ledger import Ledger
from rigd.fleet.places import Folder, Place
from rigd.fleet.recalls import erase, erase_covered
from rigd.fleet.records import recalls_in

SENT = "offload/sent.json"


def exchange_recalls(store: Folder, destination: Place, ledger: Ledger) -> Iterator[str]:
    """Before any episode is sent, so that an erased one never comes back. Yields problems."""
    here, there = set(store.names("recalls")), set(destination.names("recalls"))
    for name in there - here:
        store.write(f"recalls/{name}", destination.read(f"recalls/{name}"))
    for recall in (recall for recall in recalls_in(store) if recall.erase):
        erase_covered(store, recall)
        if f"{recall.id}.json" not in there:
            yield from erase_covered(destination, recall)
    for name in here - there:
        destination.write(f"recalls/{name}", store.read(f"recalls/{name}"))
    for key in store.versions("tombstones"):
        if key.endswith(".json") and not ledger.has("erased", key):
            stone = json.loads(store.read(key))
            erase(destination, [stone["episode"]], stone["recall"])
            ledger.add("erased", key)


def send_logs(store: Folder, destination: Place, writer: str) -> None:
    """A log's copy only ever gains lines, and no other store writes to it."""
    sent: dict[str, list[str | None]] = {}
    with suppress(FileNotFoundError, ValueError):
        sent = json.loads(store.read(SENT))
    for folder in ("labels", "shifts"):
        copies = destination.versions(folder)
        logs = {k: v for k, v in store.versions(folder).items() if k.endswith(".jsonl")}
        keys = {key: _own_name(key, writer) if folder == "labels" else key for key in logs}
        stale = [key for key in logs if sent.get(key) != [logs[key], copies.get(keys[key])]]
        for key in stale:
            copied = destination.read(keys[key]) if keys[key] in copies else b""
            lines = dict.fromkeys([*copied.splitlines(), *store.read(key).splitlines()])
            if (merged := b"".join(line + b"\n" for line in lines)) != copied:
                destination.write(keys[key], merged)
        if stale:
            copies = destination.versions(folder)
            sent |= {key: [logs[key], copies.get(keys[key])] for key in stale}
            store.write(SENT, json.dumps(sent).encode())


def send_documents(store: Folder, destination: Place) -> Iterator[str]:
    """They never change once they have their names. Yields problems."""
    for folder in ("calibrations", "snapshots"):
        there = destination.names(folder)
        for name in (name for name in store.names(folder) if name.endswith(".json")):
            key = f"{folder}/{name}"
            if name not in there:
                destination.write(key, store.read(key))
            elif folder == "snapshots" and destination.read(key) != store.read(key):
                yield f"{destination.address(key)} is another snapshot. Rename this store's file."


def _own_name(key: str, writer: str) -> str:
    """Logs are named after a machine, and cloned machines would overwrite each other's."""
    path = PurePosixPath(key)
    return str(path.with_stem(f"{path.stem}-{writer}"))
