"""The supervisor's own writing: each take's metadata, the logs, and corrected labels."""

import logging
import shutil
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from rigd.capture.recorder import disk_trouble
from rigd.cards.tally import Note, log_of
from rigd.daemon.logs import one_line
from rigd.episode.assembly import TAKE_JOURNAL
from rigd.episode.durable import append_line
from rigd.episode.journal import Journal
from rigd.episode.labels import Labels, add_labels
from rigd.episode.meta import Meta
from rigd.episode.store import Store
from rigd.errors import RigdError
from rigd.shift.ledger import Entry
from rigd_calib.model import Calibration

log = logging.getLogger(__name__)


class StoreScribe:
    def __init__(self, store: Store) -> None:
        self.problem: str | None = None
        self._store = store
        self._journals: dict[str, Journal] = {}
        # Logs are synced, which can be slow, and are written in order even if the disk fails.
        self._unwritten: deque[partial[None]] = deque()
        self._background = ThreadPoolExecutor(1, "scribe")
        self._writing: Future[None] | None = None

    def begin_take(self, meta: Meta, calibration: Calibration | None) -> None:
        folder = self._store.journals / meta.id
        try:
            folder.mkdir(parents=True)
            journal = self._journals[meta.id] = Journal(folder / TAKE_JOURNAL)
            journal.append(
                {
                    "type": "begin",
                    "meta": meta.model_dump_json(),
                    "calibration": calibration.model_dump_json() if calibration else None,
                }
            )
        except OSError as error:
            self.end_take(meta.id)
            shutil.rmtree(folder, ignore_errors=True)
            raise RigdError(f"The take cannot start. {disk_trouble(error)}") from error

    def amend_take(self, take_id: str, changes: Mapping[str, object]) -> None:
        try:
            self._journals[take_id].append({"type": "amend", "changes": dict(changes)})
        except OSError as error:
            log.error(disk_trouble(error))

    def end_take(self, take_id: str) -> None:
        if journal := self._journals.pop(take_id, None):
            journal.close()

    def label(self, episode_id: str, labels: Labels, by: str) -> None:
        self._unwritten.append(partial(add_labels, self._store, episode_id, labels, by=by))

    def log(self, shift_id: str, entry: Entry) -> None:
        path = self._store.shifts / f"{shift_id}.jsonl"
        self._unwritten.append(partial(append_line, path, entry.model_dump_json()))

    def note(self, note: Note) -> None:
        self._unwritten.append(partial(append_line, log_of(self._store), note.model_dump_json()))

    def flush(self) -> None:
        """Returns at once. What the disk refuses is tried again at the next call."""
        if self._unwritten and (self._writing is None or self._writing.done()):
            self._writing = self._background.submit(self._write)

    def close(self) -> None:
        self._background.submit(self._write)
        self._background.shutdown()
        for write in self._unwritten:
            log.error("Not written: %s. %s", one_line(repr(write.args[1:])), self.problem)

    def _write(self) -> None:
        try:
            while self._unwritten:
                self._unwritten[0]()
                self._unwritten.popleft()
            self.problem = None
        except OSError as error:
            self.problem = disk_trouble(error)
