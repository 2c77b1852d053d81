"""The interface to a store's files, in a folder or a bucket. A key is a path from its root."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from rigd.errors import RigdError

PART_BYTES = 8 << 20

Progress = Callable[[Sequence[str], str], Iterable[str]]  # Passes the steps on, under a title.


class UnreachableError(RigdError):
    """A whole store failed, and not just one file in it."""


class VersionsRemainError(RigdError):
    """A server keeps earlier versions of a file, and gives no way to delete them."""


@dataclass(frozen=True)
class Access:
    """A bucket's server and credentials file, beside the AWS variables. It never holds a key."""

    endpoint: str | None = None
    credentials_file: Path | None = None


@dataclass(frozen=True)
class Pace:
    """Callbacks that slow a transfer down, or pause it."""

    spend: Callable[[int], None] = lambda size_bytes: None  # Waits briefly, to keep a rate.
    give_way: Callable[[], None] = lambda: None  # May wait long, so no request is open then.


class StoreBackend(Protocol):
    """The files of a store, by key. A missing key raises FileNotFoundError."""

    @property
    def endpoint(self) -> str | None:
        """The URL of its server, where the address does not say."""

    def address(self, key: str = "") -> str: ...

    def names(self, folder: str) -> list[str]:
        """The names directly in a folder, sorted, without hidden ones."""

    def versions(self, folder: str) -> dict[str, str]:
        """Every key below a folder, with a text that changes when the content does."""

    def exists(self, key: str) -> bool: ...

    def read(self, key: str) -> bytes: ...

    def open(self, key: str) -> BinaryIO:
        """Open a file as a seekable stream."""

    def write(self, key: str, content: bytes) -> None:
        """Write a file, whole or not at all."""

    def append_to_log(self, folder: str, lines: str) -> None:
        """Add lines to a log in the folder, to which no other machine writes."""

    def rewrite(self, key: str, change: Callable[[bytes], bytes]) -> None:
        """Change a log's content, though another process may be adding to it."""

    def erase_old_versions(self, folder: str) -> None:
        """Delete the earlier versions below a folder, and what cut-off writes have left."""

    def erase(self, key: str) -> None:
        """Delete a file, with its earlier versions and unfinished uploads."""

    def upload(self, path: Path, key: str, pace: Pace) -> None:
        """Copy a local file in, going on where an earlier call was cut off."""

    def holds(self, path: Path, key: str, pace: Pace) -> bool:
        """Whether the key has this file's content."""


def parts_of(path: Path, pace: Pace, start: int = 0) -> Iterator[bytes]:
    """A large file in parts, with a pause before each while a take is recorded."""
    with path.open("rb") as file:
        file.seek(start)
        while part := file.read(PART_BYTES):
            pace.give_way()
            yield part
        drop_from_memory(file)


def drop_from_memory(file: BinaryIO) -> None:
    """Drop a file from the page cache, so that the next read comes from the disk."""
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def same_content(path: Path, copy: BinaryIO, pace: Pace) -> bool:
    for part in parts_of(path, pace):
        if copy.read(len(part)) != part:
            return False
        pace.spend(len(part))
    return not copy.read(1)


def quietly(steps: Sequence[str], title: str) -> Iterable[str]:
    return steps
