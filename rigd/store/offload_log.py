"""A station's log of each verified copy, deletion and erasure, in offload/log.jsonl."""

import json
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from rigd.episode.durable import append_line, if_there_is_room
from rigd.episode.ids import ID_PATTERN, day_of
from rigd.store.store import Store

LOG = "offload/log.jsonl"
Event = Literal["copied", "deleted", "cleared", "uncleared"]
Copies = dict[str, tuple[str, str]]  # By ID: the key, and the destination that has the file.


class OffloadLog:
    """What a store has copied to one destination, and deleted or erased since."""

    def __init__(self, store: Path, destination: str) -> None:
        self._store, self._destination = store, destination
        self._keys: dict[str, set[str]] = defaultdict(set)
        self._unwritten: list[str] = []
        for to, event, key in _entries(store):
            if to == destination:
                self._note(event, key)

    def has(self, event: Event, key: str) -> bool:
        return key in self._keys[event]

    def add(self, event: Event, key: str, **details: object) -> None:
        """Log an event. On a full disk its line waits, since only a deletion can make room."""
        at = datetime.now(UTC).isoformat(timespec="seconds")
        entry = {"at": at, "event": event, "key": key, "to": self._destination, **details}
        self._unwritten.append(json.dumps(entry))
        self._note(event, key)
        with if_there_is_room():
            self.flush()

    def flush(self) -> None:
        if self._unwritten:
            append_line(self._store / LOG, "\n".join(self._unwritten))
            self._unwritten = []

    def waiting(self) -> list[Path]:
        """The store's episodes that have no copy yet, oldest first."""
        paths = (path for path in Store(self._store).episodes() if ID_PATTERN.fullmatch(path.stem))
        return [path for path in paths if not self.has("copied", "/".join(path.parts[-3:]))]

    def _note(self, event: str, key: str) -> None:
        self._keys[event].add(key)
        if event == "uncleared":
            self._keys["cleared"].discard(key)


def bytes_of(paths: Iterable[Path]) -> int:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):  # It has just been erased.
            total += path.lstat().st_size
    return total


def copies_of(store: Path, ids: Collection[str], recalls: Collection[str]) -> set[str]:
    """The destinations that had any of those episodes, since any of the recalls was cleared."""
    found = set()
    for to, event, key in _entries(store):
        if event == "copied" and Path(key).stem in ids:
            found.add(to)
        elif event == "cleared" and key in recalls:
            found.discard(to)
    return found


def deletions_in(store: Path) -> dict[str, Copies]:
    """What retention deleted, by day."""
    days: dict[str, Copies] = defaultdict(dict)
    for to, _, key in _entries(store, b'"event": "deleted"'):
        episode_id = key.rpartition("/")[2].removesuffix(".h5")
        days[day_of(episode_id)][episode_id] = key, sys.intern(to)
    return days


def _entries(store: Path, holding: bytes = b"") -> Iterator[tuple[str, str, str]]:
    with suppress(FileNotFoundError), (store / LOG).open("rb") as log:
        for line in (line for line in log if holding in line):
            with suppress(ValueError, KeyError, TypeError):  # Torn by a crash.
                entry = json.loads(line)
                yield entry["to"], entry["event"], entry["key"]
