"""Writes the supervisor's files in the background: takes' metadata, logs and labels."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from rigd.daemon.guarded_jobs import GuardedJobs
from rigd.daemon.logs import one_line
from rigd.episode.durable import append_line, disk_trouble, write_whole
from rigd.episode.ids import day_of
from rigd.episode.journal import encode
from rigd.episode.meta import Labels, Meta
from rigd.episode.records import BeginRecord, MetaChanges
from rigd.errors import RigdError
from rigd.shift.cards.tally import Note, log_of
from rigd.shift.shift_log import ShiftEntry
from rigd.store.store import TAKE_JOURNAL, Store
from rigd_calib.model import Calibration

log = logging.getLogger(__name__)

RETRY_S = 1


@dataclass
class _TakeJournal:
    """The supervisor's journal of one take.

    It is small, and is replaced whole, so a write that failed can be repeated.
    """

    begin: bytes
    changes: MetaChanges = field(default_factory=MetaChanges)
    is_ended: bool = False
    journal: bytes = b""
    written: bytes = b""  # The only field that the writing thread sets.

    def revise(self) -> None:
        end = encode({"type": "end", "counters": {}}) if self.is_ended else b""
        self.journal = self.begin + encode({"type": "amend", "changes": self.changes}) + end


@dataclass
class _PendingLog:
    """The lines that wait for one file, so that a file's trouble holds up no other."""

    lines: deque[partial[None]] = field(default_factory=deque)
    problem: str | None = None
    retry_at_s: float = 0

    def write(self, path: Path) -> None:
        self.retry_at_s = time.monotonic() + RETRY_S
        try:
            while self.lines:
                self.lines[0]()
                self.lines.popleft()
            self.problem, self.retry_at_s = None, 0
        except (OSError, RigdError) as error:
            cause = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
            self.problem = (
                f"Cannot write to {path}: {cause}. Check its owner and the disk. "
                "What belongs there is kept only while the daemon runs."
            )


class BackgroundWriter:
    """The daemon's `ShiftWriter`, whose calls never wait for the disk.

    What the disk refuses is kept, and written when it can be.
    """

    def __init__(self, store: Store, jobs: GuardedJobs | None = None) -> None:
        self.problem: str | None = None  # What keeps a take's journal back.
        self._jobs = jobs or GuardedJobs()
        self._store = store
        self._takes: dict[str, _TakeJournal] = {}
        self._logs: defaultdict[Path, _PendingLog] = defaultdict(_PendingLog)
        self._threads = ThreadPoolExecutor(2, "writer")  # A stuck log holds up no journal.
        self._running: dict[Callable[[], None], Future[None]] = {}

    @property
    def log_problems(self) -> list[str]:
        return [each.problem for each in self._logs.values() if each.problem]

    def begin_take(self, meta: Meta, calibration: Calibration | None) -> None:
        begin: BeginRecord = {
            "type": "begin",
            "meta": meta.model_dump_json(),
            "calibration": calibration.model_dump_json() if calibration else None,
        }
        self._takes[meta.id] = _TakeJournal(encode(begin))
        self._takes[meta.id].revise()

    def amend_take(self, take_id: str, changes: MetaChanges) -> None:
        self._takes[take_id].changes.update(changes)
        self._takes[take_id].revise()

    def end_take(self, take_id: str) -> None:
        self._takes[take_id].is_ended = True
        self._takes[take_id].revise()

    def is_writing(self, take_id: str) -> bool:
        take = self._takes.get(take_id)
        return take is not None and not (take.is_ended and take.written is take.journal)

    def label(self, episode_id: str, labels: Labels, by: str) -> None:
        write = partial(self._store.add_labels, episode_id, labels, by=by)
        self._logs[self._store.labels / day_of(episode_id)].lines.append(write)

    def log(self, shift_id: str, entry: ShiftEntry) -> None:
        self._append(self._store.shifts / f"{shift_id}.jsonl", entry)

    def note(self, note: Note) -> None:
        self._append(log_of(self._store), note)

    def flush(self) -> None:
        """Begin to write what is waiting."""
        self._takes = {key: take for key, take in self._takes.items() if self.is_writing(key)}
        if any(take.written is not take.journal for take in self._takes.values()):
            self._begin(self._write_journals)
        now_s = time.monotonic()
        if any(each.lines and each.retry_at_s <= now_s for each in self._logs.values()):
            self._begin(self._write_logs)

    def close(self) -> None:
        self._threads.shutdown()
        self._write_journals()
        for each in self._logs.values():
            each.retry_at_s = 0
        self._write_logs()
        for each in self._logs.values():
            for write in each.lines:
                log.error("Not written: %s. %s", one_line(repr(write.args)), each.problem)

    def _begin(self, job: Callable[[], None]) -> None:
        if job not in self._running or self._running[job].done():
            self._running[job] = self._threads.submit(job)

    def _append(self, path: Path, line: BaseModel) -> None:
        self._logs[path].lines.append(partial(append_line, path, line.model_dump_json()))

    def _write_journals(self) -> None:
        problem = None
        for take_id, take in self._takes.copy().items():
            if (journal := take.journal) is not take.written:
                with self._jobs.guard("Writing a take's journal"):
                    try:
                        write_whole(self._store.journals / take_id / TAKE_JOURNAL, journal)
                        take.written = journal
                    except OSError as error:
                        problem = disk_trouble(error)
        self.problem = problem

    def _write_logs(self) -> None:
        for path, each in self._logs.copy().items():
            if each.lines and each.retry_at_s <= time.monotonic():
                with self._jobs.guard(f"Writing to {path}"):
                    each.write(path)
