"""A seekable file over a source that is read in ranges."""

import io
from collections.abc import Callable
from functools import lru_cache
from typing import Any

BLOCK_BYTES = 256 << 10
BLOCKS_KEPT = 64
READ_AHEAD_BLOCKS = 16


class RangedFile(io.RawIOBase):
    """HDF5 makes many small reads all over a file, and a checksum or a video one long run."""

    def __init__(self, name: str, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self.name, self._size, self._fetch = name, size, fetch
        self._position = 0
        self._run_start, self._run = 0, b""
        self._block = lru_cache(BLOCKS_KEPT)(self._fetch_block)

    def __str__(self) -> str:
        return self.name

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        view, done = memoryview(buffer).cast("B"), 0
        while done < len(view) and self._position < self._size:
            index, skip = divmod(self._position, BLOCK_BYTES)
            piece = self._block(index)[skip : skip + len(view) - done]
            view[done : done + len(piece)] = piece
            done += len(piece)
            self._position += len(piece)
        return done

    def _fetch_block(self, index: int) -> bytes:
        start, run_stop = index * BLOCK_BYTES, self._run_start + len(self._run)
        if not self._run_start <= start < run_stop:
            length = 2 * len(self._run) if start == run_stop else 0
            length = min(max(length, BLOCK_BYTES), READ_AHEAD_BLOCKS * BLOCK_BYTES)
            self._run_start, self._run = start, self._fetch(start, min(start + length, self._size))
        return self._run[start - self._run_start :][:BLOCK_BYTES]
