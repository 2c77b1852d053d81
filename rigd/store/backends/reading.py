"""Reading large files beside a recording."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from rigd.store.backends.backend import Pace

PART_BYTES = 8 << 20
STEP_BYTES = 256 << 10


def parts_of(path: Path, pace: Pace, start: int = 0) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(start)
        while part := file.read(PART_BYTES):
            pace.give_way()
            yield part
        drop_from_memory(file)


def drop_from_memory(file: BinaryIO) -> None:
    """The page cache is left to the recording, and the next read comes from the disk."""
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def same_content(path: Path, copy: BinaryIO, pace: Pace) -> bool:
    ours, theirs = hashlib.sha256(), hashlib.sha256()
    for part in parts_of(path, pace):
        ours.update(part)
        theirs.update(copy.read(len(part)))
        pace.spend(len(part))
    return not copy.read(1) and ours.digest() == theirs.digest()
