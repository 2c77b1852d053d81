"""Writes that a kill or a power cut cannot leave half-made."""

import errno
import fcntl
import os
import secrets
from pathlib import Path


def disk_trouble(error: OSError) -> str:
    fix = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Check the disk"
    return f"The disk refused a write ({error.strerror or error}). {fix}."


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


def write_whole(path: Path, content: bytes) -> None:
    make_folder(path.parent)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        partial.write_bytes(content)
        publish(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def append_line(path: Path, line: str) -> None:
    make_folder(path.parent)
    with path.open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        # A line that a crash tore must not swallow this one.
        torn = file.tell() > 0 and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
        file.write((b"\n" if torn else b"") + line.encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())
    sync_folder(path.parent)
