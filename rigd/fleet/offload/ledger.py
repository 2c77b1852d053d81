"""STORE/offload/log.jsonl: each verified copy, deletion and erasure."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from rigd.episode.durable import append_line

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


def _entries(store: Path) -> Iterator[tuple[str, str, str]]:
    for line in (store / LOG).read_bytes().splitlines() if (store / LOG).exists() else ():
        with suppress(ValueError, KeyError, TypeError):  # Torn by a crash.
            entry = json.loads(line)
            yield entry["to"], entry["event"], entry["key"]
