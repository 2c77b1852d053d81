"""The small files of a store: logs, calibrations, snapshots and recalls."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from rigd.episode.store import Store
from rigd.errors import RigdError
from rigd.fleet.offload.ledger import Ledger
from rigd.fleet.places import Folder, Place, documents_in
from rigd.fleet.places.place import UnreachableError
from rigd.fleet.recalls import erase, erase_covered, unfinished_under
from rigd.fleet.records import Recall, read_recall

SENT = "offload/sent.json"


def exchange_recalls(store: Folder, destination: Place) -> Iterator[str]:
    """Yields problems. One that cannot be read stays where it is, or it would stop every store."""
    for source, sink in ((destination, store), (store, destination)):
        for key in sorted({*documents_in(source, "recalls")} - {*documents_in(sink, "recalls")}):
            try:
                read_recall(source, key)
            except UnreachableError:
                raise
            except RigdError as error:
                yield str(error)
            else:
                sink.write(key, source.read(key))


def erase_here(recalls: list[Recall], store: Folder) -> tuple[int, list[str]]:
    """How many episodes were erased, and sentences on those that are covered and remain."""
    problems = [text for recall in recalls for text in unfinished_under(Store(store.root), recall)]
    erasures = [erase_covered(store, recall, spare_later=True) for recall in recalls]
    erased = {episode for erasure in erasures for episode in erasure.erased}
    for recall, erasure in zip(recalls, erasures, strict=True):
        problems += _spared(store, recall, erasure.spared - erased)
    return len(erased), problems


def _spared(place: Place, recall: Recall, episodes: set[str]) -> Iterator[str]:
    if episodes:
        yield (
            f"Episodes in {place.address()} that began after the consent '{recall.consent}' was "
            f"withdrawn: {len(episodes)}, such as {min(episodes)}. They are neither copied nor "
            "exported. Move them away, or erase them: repeat `rigd recall --erase` there."
        )


def finish_erasures(
    recalls: list[Recall], store: Folder, destination: Place, ledger: Ledger
) -> Iterator[str]:
    """Yields problems. A destination that forbids deleting must still get the new episodes."""
    try:
        # Whoever issued it may have been cut off, or have missed what was being sent from here.
        for recall in (recall for recall in recalls if not ledger.has("erased", recall.key)):
            erasure = erase_covered(destination, recall, spare_later=True)
            yield from (*erasure.problems, *_spared(destination, recall, erasure.spared))
            ledger.add("erased", recall.key)
        _send_tombstones(store, destination, ledger)
    except (UnreachableError, OSError) as error:
        yield f"An erasure in {destination.address()} is not finished: {error}"


def _send_tombstones(store: Folder, destination: Place, ledger: Ledger) -> None:
    waiting: dict[str, dict[str, str]] = defaultdict(dict)
    for key in documents_in(store, "tombstones"):
        if not ledger.has("erased", key):
            stone = json.loads(store.read(key))
            waiting[stone["recall"]][key] = stone["episode"]
    for recall_id, episodes in waiting.items():
        erase(destination, episodes.values(), recall_id)
        for key in episodes:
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
        there = documents_in(destination, folder)
        for key in documents_in(store, folder):
            if key not in there:
                destination.write(key, store.read(key))
            elif folder == "snapshots" and destination.read(key) != store.read(key):
                yield f"{destination.address(key)} is another snapshot. Rename this store's file."


def _own_name(key: str, writer: str) -> str:
    """Logs are named after a machine, and cloned machines would overwrite each other's."""
    path = PurePosixPath(key)
    return str(path.with_stem(f"{path.stem}-{writer}"))
