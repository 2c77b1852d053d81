"""A store on a local or a mounted disk."""

import hashlib
import os
import socket
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from rigd.episode.durable import (
    append_line,
    make_folder,
    publish,
    rewrite,
    sync_folder,
    write_whole,
)
from rigd.store.backends.backend import Pace, drop_from_memory, parts_of, same_content

LONGEST_WRITE_S = 10
STEP_BYTES = 256 << 10  # A copy is paced in steps of this size.


@dataclass(frozen=True)
class Folder:
    root: Path
    endpoint = None

    def address(self, key: str = "") -> str:
        return str(self.root / key)

    def names(self, folder: str) -> list[str]:
        # A glob would take a folder that may not be read for an empty one.
        try:
            found = os.listdir(self.root / folder)  # noqa: PTH208 (Path is slow)
        except (FileNotFoundError, NotADirectoryError):
            return []
        return sorted(name for name in found if name[0] != ".")

    def exists(self, key: str) -> bool:
        return (self.root / key).exists()

    def listing(self, folder: str) -> bytes:
        """Bytes that change when a folder's names do. It takes half the time of `names`."""
        try:
            return b"/".join(os.listdir(bytes(self.root / folder)))  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            return b""

    def versions(self, folder: str) -> dict[str, str]:
        found: dict[str, str] = {}
        for name in self.names(folder):
            key = f"{folder}/{name}"
            with suppress(FileNotFoundError):
                status = os.stat(f"{self.root}/{key}")  # noqa: PTH116 (Path is slow)
                if stat.S_ISDIR(status.st_mode):
                    found |= self.versions(key)
                else:
                    found[key] = f"{status.st_size}-{status.st_mtime_ns}"
        return found

    def read(self, key: str) -> bytes:
        return (self.root / key).read_bytes()

    def open(self, key: str) -> BinaryIO:
        return (self.root / key).open("rb")

    def write(self, key: str, content: bytes) -> None:
        write_whole(self.root / key, content)

    def append_to_log(self, folder: str, lines: str) -> None:
        append_line(self.root / folder / f"{_machine_name()}.jsonl", lines)

    def rewrite(self, key: str, change: Callable[[bytes], bytes]) -> None:
        rewrite(self.root / key, change)

    def erase_old_versions(self, folder: str) -> None:
        for partial in (self.root / folder).rglob(".*.partial"):
            with suppress(FileNotFoundError):
                if datetime.now(UTC).timestamp() - partial.stat().st_mtime > LONGEST_WRITE_S:
                    partial.unlink()

    def erase(self, key: str) -> None:
        for path in (self.root / key, self._partial(key)):
            with suppress(FileNotFoundError):
                path.unlink()
                sync_folder(path.parent)

    def upload(self, path: Path, key: str, pace: Pace) -> None:
        partial = self._partial(key)
        make_folder(partial.parent)
        with partial.open("ab") as copy:
            for part in parts_of(path, pace, start=copy.tell()):
                for at in range(0, len(part), STEP_BYTES):
                    pace.spend(copy.write(part[at : at + STEP_BYTES]))
                copy.flush()
                os.fsync(copy.fileno())
        publish(partial, self.root / key)

    def holds(self, path: Path, key: str, pace: Pace) -> bool:
        try:
            with self.open(key) as copy:
                drop_from_memory(copy)
                # A link to the original is no copy of it.
                return not path.samefile(self.root / key) and same_content(path, copy, pace)
        except FileNotFoundError:
            return False

    def _partial(self, key: str) -> Path:
        path = self.root / key
        return path.with_name(f".{path.name}.partial")


def _machine_name() -> str:
    machine_id = Path("/etc/machine-id")
    identity = socket.gethostname() + (machine_id.read_text() if machine_id.exists() else "")
    return hashlib.sha256(identity.encode()).hexdigest()[:12]
