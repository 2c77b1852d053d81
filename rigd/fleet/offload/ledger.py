"""STORE/offload/log.jsonl: each verified copy, deletion and erasure."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from rigd.episode.durable import append_line
from rigd.episode.store import day_of

LOG = "offload/log.jsonl"
Event = Literal["copied", "deleted", "erased"]


class Ledger:
    """For one destination."""

    def __init__(self, store: Path, destination: str) -> None:
        self._path, self._destination = store / LOG, destination
        self._keys: dict[str, set[str]] = defaultdict(set)
        for to, event, key in _entries(store):
            if to == destination:
                self._keys[event].add(key)

    def has(self, event: Event, key: str) -> bool:
        return key in self._keys[event]

    def add(self, event: Event, key: str, **details: object) -> None:
        at = datetime.now(UTC).isoformat(timespec="seconds")
        entry = {"at": at, "event": event, "key": key, "to": self._destination, **details}
        append_line(self._path, json.dumps(entry))
        self._keys[event].add(key)


def destinations_of(store: Path) -> set[str]:
    """Every place that has had a copy of an episode."""
    return {to for to, event, _ in _entries(store) if event == "copied"}


def deletions_in(store: Path) -> dict[str, dict[str, tuple[str, str]]]:
    """What retention deleted, by day and ID: the key, and the destination that has the file."""
    days: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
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
