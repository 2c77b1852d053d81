"""The lock that gives a store's journals to one process: its daemon, or an erasure."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rigd.errors import RigdError

HOLDER_FILE = ".lock"


class StoreInUse(RigdError):
    """Another process holds the store."""


@contextmanager
def hold_store(root: Path) -> Iterator[None]:
    """Lock a store's folder, which nobody deletes, and a file, whose lock NFS shares."""
    holder = root / HOLDER_FILE
    with _opened(root) as folder, holder.open("a+b", buffering=0) as file:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            pid = holder.read_text(errors="replace").strip()
            raise StoreInUse(
                f"A daemon already runs on {root}{f' (process {pid})' if pid else ''}. "
                "Stop it first, or give this station a store of its own."
            ) from None
        with suppress(OSError):  # An erasure has to work on a full disk.
            file.truncate(0)
            file.write(b"%d\n" % os.getpid())
        yield


def is_held(root: Path) -> bool:
    try:
        with _opened(root) as folder:
            fcntl.flock(folder, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
