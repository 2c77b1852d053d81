"""Append-only files of checked records. docs/faults.md says what they survive.

A record is its length (u32), its CRC32 (u32) and a msgpack map. A zero length ends the journal,
because reserved space reads as zeros, and zeros would pass as an empty record.
"""

import os
import struct
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import msgpack

from rigd.episode.durable import sync_folder
from rigd.episode.records import Record

HEADER = struct.Struct("<II")
MAX_RECORD_BYTES = 64 << 20
RESERVE_BYTES = 4 << 20
SYNC_PERIOD_S = 0.15


def encode(record: Record) -> bytes:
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


def read_journal(path: Path) -> Iterator[Record]:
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
            yield cast(Record, record)
