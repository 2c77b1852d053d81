"""The supervisor's own writing: each take's metadata, the logs, and corrected labels."""

import logging
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from rigd.cards.tally import Note, log_of
from rigd.daemon.logs import one_line
from rigd.episode.durable import append_line, disk_trouble, write_whole
from rigd.episode.journal import encode
from rigd.episode.labels import Labels, add_labels
from rigd.episode.meta import Meta
from rigd.episode.store import TAKE_JOURNAL, Store
from rigd.shift.ledger import Entry
from rigd_calib.model import Calibration

log = logging.getLogger(__name__)


@dataclass
class _Take:
    """Its journal is small, and is replaced whole, so a write that failed can be repeated."""

    begin: bytes
    changes: dict[str, object] = field(default_factory=dict)
    is_ended: bool = False
    journal: bytes = b""
    written: bytes = b""  # The only field that the writing thread sets.

    def revise(self) -> None:
        end = encode({"type": "end", "counters": {}}) if self.is_ended else b""
        self.journal = self.begin + encode({"type": "amend", "changes": self.changes}) + end


class StoreScribe:
    """No call waits for the disk. What the disk refuses is kept, and written when it can be."""

    def __init__(self, store: Store) -> None:
        self.problem: str | None = None
        self._store = store
        self._takes: dict[str, _Take] = {}
        self._unwritten: deque[partial[None]] = deque()
        self._background = ThreadPoolExecutor(1, "scribe")
        self._writing: Future[None] | None = None

    def begin_take(self, meta: Meta, calibration: Calibration | None) -> None:
        begin = {
            "type": "begin",
            "meta": meta.model_dump_json(),
            "calibration": calibration.model_dump_json() if calibration else None,
        }
        self._takes[meta.id] = _Take(encode(begin))
        self._takes[meta.id].revise()

    def amend_take(self, take_id: str, changes: Mapping[str, object]) -> None:
        self._takes[take_id].changes |= changes
        self._takes[take_id].revise()

    def end_take(self, take_id: str) -> None:
        self._takes[take_id].is_ended = True
        self._takes[take_id].revise()

    def is_writing(self, take_id: str) -> bool:
        take = self._takes.get(take_id)
        return take is not None and not (take.is_ended and take.written is take.journal)

    def label(self, episode_id: str, labels: Labels, by: str) -> None:
        self._unwritten.append(partial(add_labels, self._store, episode_id, labels, by=by))

    def log(self, shift_id: str, entry: Entry) -> None:
        path = self._store.shifts / f"{shift_id}.jsonl"
        self._unwritten.append(partial(append_line, path, entry.model_dump_json()))

    def note(self, note: Note) -> None:
        self._unwritten.append(partial(append_line, log_of(self._store), note.model_dump_json()))

    def flush(self) -> None:
        self._takes = {key: take for key, take in self._takes.items() if self.is_writing(key)}
        is_behind = self._unwritten or any(t.written is not t.journal for t in self._takes.values())
        if is_behind and (self._writing is None or self._writing.done()):
            self._writing = self._background.submit(self._write)

    def close(self) -> None:
        self._background.submit(self._write)
        self._background.shutdown()
        for write in self._unwritten:
            log.error("Not written: %s. %s", one_line(repr(write.args[1:])), self.problem)

    def _write(self) -> None:
        try:
            for take_id, take in self._takes.copy().items():
                if (journal := take.journal) is not take.written:
                    write_whole(self._store.journals / take_id / TAKE_JOURNAL, journal)
                    take.written = journal
            while self._unwritten:
                self._unwritten[0]()
                self._unwritten.popleft()
            self.problem = None
        except OSError as error:
            self.problem = disk_trouble(error)
