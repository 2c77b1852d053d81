"""Append-only files of checked records. docs/faults.md says what they survive.

A record is its length (u32), its CRC32 (u32) and a msgpack map. A zero length ends the journal,
because reserved space reads as zeros, and zeros would pass as an empty record.
"""

import errno
import os
import queue
import struct
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import cast

import msgpack

from rigd.episode.durable import disk_trouble, sync_folder
from rigd.episode.records import JournalRecord

HEADER = struct.Struct("<II")
MAX_RECORD_BYTES = 64 << 20
RESERVE_BYTES = 4 << 20
SYNC_PERIOD_S = 0.15
MAX_BACKLOG_BYTES = 64 << 20


def encode(record: JournalRecord) -> bytes:
    body: bytes = msgpack.packb(record)
    return HEADER.pack(len(body), zlib.crc32(body)) + body


class Journal:
    """A journal file that is open for writing.

    Writes are unbuffered, so a killed process loses nothing that `write` accepted.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o660)
        self._size = 0
        self._reserved = 0
        self._sync_error: OSError | None = None
        self._closing = threading.Event()
        threading.Thread(target=self._sync_until_closed, name="journal", daemon=True).start()

    def write(self, data: bytes) -> None:
        """Append encoded records. Raises OSError if the disk fails, and earlier ones stay whole."""
        if self._sync_error:
            raise self._sync_error
        end = self._size + len(data)
        if end > self._reserved:
            os.posix_fallocate(self._fd, self._size, len(data) + RESERVE_BYTES)
            self._reserved = end + RESERVE_BYTES
        written = 0
        while written < len(data):
            written += os.pwrite(self._fd, data[written:], self._size + written)
        self._size = end

    def close(self) -> None:
        """Close the file without waiting. The last sync happens in the background."""
        self._closing.set()

    def _sync_until_closed(self) -> None:
        synced = 0
        try:
            sync_folder(self._path.parent)
            sync_folder(self._path.parent.parent)
            closing = False
            while not closing:
                closing = self._closing.wait(SYNC_PERIOD_S)
                if synced < (size := self._size):
                    os.fdatasync(self._fd)
                    synced = size
        except OSError as error:
            self._sync_error = error
            self._closing.wait()
        finally:
            os.close(self._fd)


def read_journal(path: Path) -> Iterator[JournalRecord]:
    """Every record up to the first one that is torn or damaged."""
    with path.open("rb") as file:
        while len(header := file.read(HEADER.size)) == HEADER.size:
            length, crc = HEADER.unpack(header)
            if not 0 < length <= MAX_RECORD_BYTES:
                return
            body = file.read(length)
            if len(body) < length or zlib.crc32(body) != crc:
                return
            try:
                record = msgpack.unpackb(body)
            except ValueError:
                return
            if not isinstance(record, dict):
                return
            yield cast(JournalRecord, record)


class BackgroundJournal:
    """Writes a journal from a thread of its own, so that no call waits for the disk, or raises."""

    def __init__(self, open_journal: Callable[[], Journal]) -> None:
        self.problem: str | None = None  # What ended it early. Earlier records stay readable.
        self._queue: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._is_closed = False
        self._bytes_in = self._bytes_out = 0  # Each is written by one thread.
        self._thread = threading.Thread(
            target=self._write_all, args=[open_journal], name="journal writer", daemon=True
        )
        self._thread.start()

    @property
    def is_done(self) -> bool:
        """Whether it was closed and all is written, or it has a problem."""
        return not self._thread.is_alive() or self.problem is not None

    def append(self, record: JournalRecord) -> None:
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
