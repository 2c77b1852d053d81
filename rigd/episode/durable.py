"""Writes that a kill or a power cut cannot leave half-made."""

import errno
import fcntl
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

FULL = (errno.ENOSPC, errno.EDQUOT)


def disk_trouble(error: OSError) -> str:
    fix = "Free some space" if error.errno in FULL else "Check the disk"
    return f"The disk refused a write ({error.strerror or error}). {fix}."


@contextmanager
def if_there_is_room() -> Iterator[None]:
    """End the block quietly if the disk is full."""
    try:
        yield
    except OSError as error:
        if error.errno not in FULL:
            raise


def sync_folder(folder: Path) -> None:
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def publish(finished: Path, path: Path) -> None:
    """Give a finished file its name. Both must be on one file system."""
    with finished.open("rb") as file:
        os.fsync(file.fileno())
    make_folder(path.parent)
    finished.replace(path)
    sync_folder(path.parent)


def write_whole(path: Path, content: bytes, *, like: os.stat_result | None = None) -> None:
    """Replace a file in one step.

    With `like`, it gets that file's mode, and its owners as far as this user may give them.
    """
    make_folder(path.parent)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        partial.write_bytes(content)
        if like:
            with suppress(PermissionError):
                partial.chmod(like.st_mode)
                os.chown(partial, -1, like.st_gid)
                os.chown(partial, like.st_uid, -1)
        publish(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def append_line(path: Path, line: str) -> None:
    make_folder(path.parent)
    with _locked(path) as file:
        # A line that a crash tore must not swallow this one.
        size = file.seek(0, os.SEEK_END)
        torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
        file.write((b"\n" if torn else b"") + line.encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())
    sync_folder(path.parent)


def rewrite(path: Path, change: Callable[[bytes], bytes]) -> None:
    """Replace a log with `change` of its content, losing no line that is appended meanwhile.

    It keeps its mode and owners, so whoever could append still can.
    """
    with _locked(path) as file:
        write_whole(path, change(path.read_bytes()), like=os.fstat(file.fileno()))


@contextmanager
def _locked(path: Path) -> Iterator[BinaryIO]:
    while True:
        with path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if os.fstat(file.fileno()).st_ino == path.stat().st_ino:  # Or it was just rewritten.
                yield file
                return
