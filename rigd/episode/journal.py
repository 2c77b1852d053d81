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
from collections.abc import Iterator, Mapping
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
    """Writes a new journal from threads of its own, so that no call waits for the disk, or raises.

    Writes are unbuffered, so a killed process loses only what is still queued.
    """

    def __init__(self, path: Path) -> None:
        self.problem: str | None = None  # What ended it early. Earlier records stay readable.
        self._path = path
        self._queue: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._is_closed = False
        self._queued_bytes = self._written_bytes = 0  # Each is set by one thread.
        self._writing_ended = threading.Event()
        threading.Thread(target=self._write_all, name="journal", daemon=True).start()

    @property
    def is_done(self) -> bool:
        """Whether it was closed and all is written, or it has a problem."""
        return self._writing_ended.is_set() or self.problem is not None

    def append(self, record: JournalRecord) -> None:
        if self._queued_bytes - self._written_bytes > MAX_BACKLOG_BYTES:
            self.problem = disk_trouble(OSError(errno.ETIME, "it is too slow"))
        if not (self.problem or self._is_closed):
            data = encode(record)
            self._queued_bytes += len(data)
            self._queue.put(data)

    def end(self, counters: Mapping[str, int]) -> None:
        """Close the journal as complete."""
        self.append({"type": "end", "counters": dict(counters)})
        self.close()

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._queue.put(None)

    def _write_all(self) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            fd, reserved = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o660), 0
            threading.Thread(target=self._sync, args=[fd], name="journal", daemon=True).start()
            while data := self._queue.get():
                start = self._written_bytes
                if (end := start + len(data)) > reserved:
                    os.posix_fallocate(fd, start, len(data) + RESERVE_BYTES)
                    reserved = end + RESERVE_BYTES
                while (at := self._written_bytes) < end:
                    self._written_bytes += os.pwrite(fd, data[at - start :], at)
        except OSError as error:
            self.problem = disk_trouble(error)
        finally:
            self._writing_ended.set()

    def _sync(self, fd: int) -> None:
        """Sync what has been written, until the writing ends. Then close the file."""
        synced_bytes, is_last = 0, False
        try:
            sync_folder(self._path.parent)
            sync_folder(self._path.parent.parent)
            while not is_last:
                is_last = self._writing_ended.wait(SYNC_PERIOD_S)
                if synced_bytes < (size_bytes := self._written_bytes):
                    os.fdatasync(fd)
                    synced_bytes = size_bytes
        except OSError as error:
            if not self.is_done:  # Or it is whole, and filing syncs the episode itself.
                self.problem = disk_trouble(error)
            self._writing_ended.wait()
        finally:
            os.close(fd)
