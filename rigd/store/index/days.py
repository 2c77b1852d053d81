"""The index: a Parquet file for each day, made again when anything behind it has changed."""

import atexit
import hashlib
import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from rigd.episode.durable import write_whole
from rigd.episode.ids import time_of
from rigd.errors import RigdError
from rigd.store.backends import Access, Folder, backend_at
from rigd.store.backends.backend import Progress, quietly
from rigd.store.index import manifest
from rigd.store.store import SHELVES, Store

if TYPE_CHECKING:
    from rigd.store.recalls import Recall

DAY = re.compile(r"\d{4}-\d\d-\d\d")
STATE_VERSION = 7  # Raise it when the current state, or its columns, change.


class Index:
    """A table of each day's episodes in their current state, as of when it was first asked.

    A folder's files are always listed. Listing a million objects takes minutes, so a day of a
    bucket that has manifests is listed again only when they, or its labels, have changed.
    """

    def __init__(self, store: Store, progress: Progress = quietly) -> None:
        self.store, self._progress = store, progress
        self.problems: list[str] = []
        self._label_problems: set[str] = set()  # Those of them that leave labels in doubt.
        self.unreadable: set[str] = set()  # The names of the files that the others are about.
        self._unwritten: dict[str, bytes] = {}  # Days for which the disk had no room.
        self._fingerprint = cache(self._fingerprint_now)

    @cached_property
    def days(self) -> list[str]:
        return list(filter(DAY.fullmatch, self.store.days()))

    @cached_property
    def folder(self) -> Path:
        """Where its files are: in the store, the user's cache, or else a temporary folder."""
        for folder in self._folders:
            with suppress(OSError):
                folder.mkdir(parents=folder.name != "index", exist_ok=True)
                if os.access(folder, os.W_OK):
                    for file in folder.glob("*.parquet"):  # An erasure may have taken a whole day.
                        if file.name.partition(".")[0] not in self.days:
                            file.unlink(missing_ok=True)
                    return folder
        temporary = tempfile.mkdtemp(prefix="rigd-index-")
        atexit.register(shutil.rmtree, temporary, ignore_errors=True)
        return Path(temporary)

    def begin(self, days: Sequence[str]) -> None:
        """Build the days that were never built, which is the long work, and show the progress."""
        begun = {path.stem for path in self.folder.iterdir()} if days else set()
        for day in self._progress([day for day in days if day not in begun], "Indexing"):
            self.file(day)

    def file(self, day: str) -> Path | None:
        """A day's up-to-date Parquet file, or None if it could not be written."""
        self._open(day).close()
        return None if day in self._unwritten else self._path(day)

    def rows(self, day: str, columns: Sequence[str] | None = None) -> pa.Table:
        try:
            with self._open(day) as file:
                return file.read(columns, use_threads=False)
        except (pa.ArrowException, OSError):
            self._path(day).unlink(missing_ok=True)
        with self._open(day) as file:
            return file.read(columns, use_threads=False)

    def list_again(self, day: str) -> None:
        """Notice files of a bucket that came or went with no word in its manifests."""
        if self.store.is_folder or not self._path(day).exists():
            return
        if set(self.rows(day, ["key"])["key"].to_pylist()) != set(self.store.keys(day)):
            self._path(day).unlink(missing_ok=True)

    def facts(self, day: str) -> tuple[pa.Table, list[str]]:
        """A day's rows as the files have them, and a sentence on each unreadable file."""
        from rigd.store.index.building import facts_of_day  # Slow to import, and seldom needed.

        cache_file = self.folder / f"{day}.facts.parquet"
        return facts_of_day(
            self.store, self.described(day), self.store.keys(day), cache_file, self._progress
        )

    def described(self, day: str) -> list[pa.Table]:
        """The facts in a day's manifests, also of files that are gone."""
        read = [manifest.unpack(self.store.backend.read(key)) for key in self._manifests[day]]
        return [table for table in read if table is not None]

    def absent_rows(self, day: str, ids: Collection[str]) -> pa.Table:
        """The rows of episodes whose files are gone. One in no manifest has no `sha256`."""
        if not ids:
            return manifest.ROWS.empty_table()
        path = self.folder / f"{day}.absent.parquet"
        fingerprint = self._with_logs(day, str(self._manifests[day]).encode(errors="replace"))
        with suppress(pa.ArrowException, OSError):
            if file := _if_up_to_date(path, fingerprint):
                with file:
                    kept = manifest.among(file.read(use_threads=False), ids)
                if len(kept) == len(ids):
                    return kept.cast(manifest.ROWS)
        blanks = [
            {"id": key, "started_at": at.isoformat(), "started_s": at.timestamp()}
            | {"saved": True, "flags": []}
            for key, at in ((key, time_of(key)) for key in ids)
        ]
        facts = [*self.described(day), pa.Table.from_pylist(blanks, manifest.FACTS)]
        rows, doubts = self.current(day, manifest.among(manifest.once_each(facts), ids))
        if not doubts:
            with suppress(OSError):
                write_whole(path, manifest.pack(rows, {"fingerprint": fingerprint}))
        return rows

    def check_labels(self) -> None:
        """Raise if a day that was read has a log entry that this release cannot read."""
        if self._label_problems:
            raise RigdError(min(self._label_problems))

    def forget(self, day: str) -> None:
        """Delete all that is cached of a day."""
        for folder in self._folders:
            for path in folder.glob(f"*{day}.*"):
                path.unlink(missing_ok=True)

    @property
    def _folders(self) -> list[Path]:
        """The folders that may hold it. A bucket has one, whichever keys it is read with."""
        backend = self.store.backend
        plain = backend_at(backend.address(), Access(backend.endpoint))
        name = hashlib.sha256(repr(plain).encode(errors="replace")).hexdigest()[:16]
        caches = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
        own = [self.store.root / "index"] if self.store.is_folder else []
        return [*own, caches / "rigd" / "index" / name]

    def _open(self, day: str) -> pq.ParquetFile:
        path, fingerprint = self._path(day), self._fingerprint(day)
        with suppress(pa.ArrowException, OSError):
            if file := _if_up_to_date(path, fingerprint):
                return file
        if (content := self._unwritten.get(day)) is None:
            content = self._build(day, fingerprint)
            try:
                write_whole(path, content)
            except OSError:
                self._unwritten[day] = content
        return pq.ParquetFile(pa.BufferReader(content))

    def _build(self, day: str, fingerprint: str) -> bytes:
        facts, problems = self.facts(day)
        if problems:
            names = {Path(key).stem for key in self.store.keys(day)}
            self.unreadable |= names - {*facts["id"].to_pylist()}
        rows, doubts = self.current(day, facts)
        problems = [*problems, *doubts]
        self.problems += [problem for problem in problems if problem not in self.problems]
        # A day with an unreadable file is never up to date, so that a good copy is noticed.
        return manifest.pack(rows, {} if problems else {"fingerprint": fingerprint})

    def current(self, day: str, facts: pa.Table) -> tuple[pa.Table, list[str]]:
        """Facts in their current state, and a sentence on each episode with unreadable labels."""
        from rigd.store.index.rows import current_rows  # Slow to import, and seldom needed.
        from rigd.store.log import Histories, cannot_read

        histories = self.store.histories(day) if self._labels[day] else Histories()
        doubts = [cannot_read(episode, day) for episode in sorted(histories.unreadable)]
        self._label_problems.update(doubts)
        return current_rows(facts, histories, self._recalls), doubts

    def _path(self, day: str) -> Path:
        return self.folder / f"{day}.parquet"

    def _fingerprint_now(self, day: str) -> str:
        if isinstance(backend := self.store.backend, Folder):
            files = b" ".join(backend.listing(f"{shelf}/{day}") for shelf in SHELVES)
        else:
            files = str(self._manifests[day] or self.store.keys(day)).encode()
        return self._with_logs(day, files)

    def _with_logs(self, day: str, files: bytes) -> str:
        versions = (manifest.VERSION, STATE_VERSION, self._labels[day], self._recall_versions)
        return hashlib.sha256(files + str(versions).encode(errors="replace")).hexdigest()

    @cached_property
    def _manifests(self) -> dict[str, dict[str, str]]:
        return self._by_day("manifests")

    @cached_property
    def _labels(self) -> dict[str, dict[str, str]]:
        return self._by_day("labels")

    @cached_property
    def _recall_versions(self) -> dict[str, str]:
        return self.store.backend.versions("recalls") | self.store.backend.versions("quarantine")

    @cached_property
    def _recalls(self) -> list["Recall"]:
        return self.store.recalls()

    def _by_day(self, folder: str) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = defaultdict(dict)
        for key, version in self.store.backend.versions(folder).items():
            found[key.split("/")[1]][key] = version
        return found


def _if_up_to_date(path: Path, fingerprint: str) -> pq.ParquetFile | None:
    file = pq.ParquetFile(path, page_checksum_verification=True)
    if (file.metadata.metadata or {}).get(b"fingerprint") == fingerprint.encode():
        return file
    file.close()
    return None
