"""Writes a journal from a thread of its own, so that a stalled disk holds nobody up."""

import errno
import queue
import threading
from collections.abc import Callable, Mapping

from rigd.episode.durable import disk_trouble
from rigd.episode.journal import Journal, encode
from rigd.episode.records import Record

MAX_BACKLOG_BYTES = 64 << 20


class Spool:
    """Writes a journal from a thread of its own, so that no call waits for the disk, or raises."""

    def __init__(self, open_journal: Callable[[], Journal]) -> None:
        self.problem: str | None = None  # What ended it early. Earlier records stay readable.
        self._queue: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._is_closed = False
        self._bytes_in = self._bytes_out = 0  # Each is written by one thread.
        self._thread = threading.Thread(
            target=self._write_all, args=[open_journal], name="spool", daemon=True
        )
        self._thread.start()

    @property
    def is_done(self) -> bool:
        """Whether it was closed and all is written, or it has a problem."""
        return not self._thread.is_alive() or self.problem is not None

    def append(self, record: Record) -> None:
        if self._bytes_in - self._bytes_out > MAX_BACKLOG_BYTES:
            self.problem = disk_trouble(OSError(errno.ETIME, "it is too slow"))
        if not (self.problem or self._is_closed):
            data = encode(record)
            self._bytes_in += len(data)
            self._queue.put(data)

    def end(self, counters: Mapping[str, int]) -> None:
        """Close the journal as complete."""
        self.append({"type": "end", "counters": dict(counters)})
        self.close()

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._queue.put(None)

    def _write_all(self, open_journal: Callable[[], Journal]) -> None:
        try:
            journal = open_journal()
            try:
                while data := self._queue.get():
                    journal.write(data)
                    self._bytes_out += len(data)
            finally:
                journal.close()
        except OSError as error:
            self.problem = disk_trouble(error)
