"""Reads a small file that a user named, and refuses a huge one, a device or a pipe."""

import errno
import io
import os
import stat
from pathlib import Path

KB = 1 << 10
MB = 1 << 20
MOST_PIXELS = 8192 * 8192  # In a picture. A blank one of any size is a small file.


def read_bytes(path: Path, limit_bytes: int) -> bytes:
    """A file's content. Raises OSError if it is larger, or a device or pipe that may never end."""
    kind = path.stat().st_mode
    if stat.S_ISDIR(kind):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    if not stat.S_ISREG(kind):
        raise OSError(errno.EINVAL, "It is a device, a pipe or a socket, and no file", str(path))
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size <= limit_bytes:
            return file.read(limit_bytes)
    limit = f"{limit_bytes // MB} MiB" if limit_bytes >= MB else f"{limit_bytes // KB} KiB"
    raise OSError(errno.EFBIG, f"It is over {limit}, which is the limit", str(path))


def read_text(path: Path, limit_bytes: int, errors: str = "strict") -> str:
    """A file's UTF-8 text, with or without a byte order mark, and with any system's line ends."""
    return io.TextIOWrapper(io.BytesIO(read_bytes(path, limit_bytes)), "utf-8-sig", errors).read()
