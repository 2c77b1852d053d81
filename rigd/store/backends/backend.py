"""What a folder and a bucket both can do. A key is a path from the store's root."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from rigd.errors import RigdError


class UnreachableError(RigdError):
    """The whole place failed, not one file in it."""


class VersionsRemainError(RigdError):
    """A server keeps earlier versions of a file, and gives no way to delete them."""


@dataclass(frozen=True)
class Access:
    """How to reach a bucket, beside the usual AWS variables. It never holds a key."""

    endpoint: str | None = None
    credentials_file: Path | None = None


@dataclass(frozen=True)
class Pace:
    """Holds a transfer back."""

    spend: Callable[[int], None] = lambda size_bytes: None  # Waits briefly, to keep a rate.
    give_way: Callable[[], None] = lambda: None  # May wait long, so no request is open then.


class StoreBackend(Protocol):
    """It can be sent to another process. A missing key raises FileNotFoundError."""

    @property
    def endpoint(self) -> str | None:
        """Its server, where the address does not say."""

    def address(self, key: str = "") -> str: ...

    def names(self, folder: str) -> list[str]:
        """The files and folders directly in it, without hidden ones."""

    def versions(self, folder: str) -> dict[str, str]:
        """Every key below it, with a text that changes when the content does."""

    def exists(self, key: str) -> bool: ...

    def read(self, key: str) -> bytes: ...

    def open(self, key: str) -> BinaryIO:
        """Seekable."""

    def write(self, key: str, content: bytes) -> None:
        """Whole or not at all."""

    def append_to_log(self, folder: str, lines: str) -> None:
        """Add lines to a log in the folder, to which no other machine writes."""

    def rewrite(self, key: str, change: Callable[[bytes], bytes]) -> None:
        """Of a log, which another process may be adding to."""

    def erase_old_versions(self, folder: str) -> None:
        """Of every key below it, and what a write that was cut off has left."""

    def erase(self, key: str) -> None:
        """With its earlier versions and unfinished uploads."""

    def upload(self, path: Path, key: str, pace: Pace) -> None:
        """Goes on where an earlier call was cut off."""

    def holds(self, path: Path, key: str, pace: Pace) -> bool:
        """Whether the key has this file's content, by checksum."""
