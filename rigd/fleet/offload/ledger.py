"""STORE/offload/log.jsonl: each verified copy, deletion and erasure."""

import json
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from rigd.episode.durable import append_line

Event = Literal["copied", "deleted", "erased"]


class Ledger:
    """For one destination."""

    def __init__(self, store: Path, destination: str) -> None:
        self._path, self._destination = store / "offload" / "log.jsonl", destination
        self._keys: dict[str, set[str]] = defaultdict(set)
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError, KeyError, TypeError):  # Torn by a crash.
                entry = json.loads(line)
                if entry["to"] == destination:
                    self._keys[entry["event"]].add(entry["key"])

    def has(self, event: Event, key: str) -> bool:
        return key in self._keys[event]

    def add(self, event: Event, key: str, **details: object) -> None:
        at = datetime.now(UTC).isoformat(timespec="seconds")
        entry = {"at": at, "event": event, "key": key, "to": self._destination, **details}
        append_line(self._path, json.dumps(entry))
        self._keys[event].add(key)
