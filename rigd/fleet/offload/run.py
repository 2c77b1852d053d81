"""Copying a station's store to its destination. That may be killed at any point, and run again."""

import fcntl
import hashlib
import os
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rigd.config.station import Station
from rigd.episode.durable import disk_trouble, if_there_is_room, make_folder
from rigd.episode.layout import is_intact
from rigd.errors import RigdError
from rigd.fleet.heartbeat import Heartbeat, heartbeats_in
from rigd.fleet.offload import metadata_sync
from rigd.fleet.offload.destination import check_mounted
from rigd.fleet.offload.recall_sync import RecallSync
from rigd.store.backends.backend import Pace, Progress, VersionsRemainError, quietly
from rigd.store.erasure.traces import Traces
from rigd.store.index import manifest
from rigd.store.index.days import Index
from rigd.store.index.rows import covered
from rigd.store.offload_log import OffloadLog, bytes_of
from rigd.store.recalls import QUARANTINE, Recall
from rigd.store.store import SHELVES, Store

DAY_S = 86_400
BURST_S = 0.1
ATTEMPTS = 2  # A resumed copy may rest on a damaged beginning.
Row = dict[str, Any]


@dataclass
class OffloadResult:
    copied: int = 0
    copied_bytes: int = 0
    deleted: int = 0
    erased: int = 0  # Here, under a recall.
    problems: list[str] = field(default_factory=list)


class Offload:
    """Copies a station's store to a destination, and deletes what retention allows."""

    def __init__(
        self,
        station: Station,
        destination: Store,
        pace: Pace,
        progress: Progress = quietly,
        *,
        deletes: bool = True,
    ) -> None:
        self._station, self._destination = station, destination
        self._pace, self._progress = pace, progress
        self._store = Store(station.store_root)
        identity = f"{socket.gethostname()} {station.name} {station.store_root}"
        self._writer = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:12]
        self._log = OffloadLog(self._store.root, destination.address())
        self._keep_days = station.offload.keep_days if deletes else None
        self._recall_sync = RecallSync(self._store, destination, self._log)
        self.result = OffloadResult()

    def run(self) -> OffloadResult:
        store, destination, result = self._store, self._destination, self.result
        recall_sync = self._recall_sync
        with _offload_lock(store.root):
            self._write_heartbeat(store)
            check_mounted(destination)
            # Before any episode is sent, so that an erased one never comes back.
            received = None
            with if_there_is_room():
                received = self._receive()
            self._write_heartbeat(destination)
            # Labels first: an episode must not be seen without the mark of a person in view.
            traces = received or recall_sync.traces()
            metadata_sync.send_logs(store, destination, self._writer, traces)
            result.problems += metadata_sync.send_documents(store, destination, traces)
            index, tombstones = Index(store, self._progress), destination.erased()
            for day in filter(store.keys, index.days):
                self._offload_day(index, day, recall_sync.erasures(), tombstones)
            check_mounted(destination)
            try:
                self._log.flush()
                if not received or recall_sync.erasures() != traces.recalls:  # One was just made.
                    traces = self._receive()
            except OSError as error:
                result.problems.append(f"{store.root} has no record of this. {disk_trouble(error)}")
            # Again, since the copying may take hours.
            metadata_sync.send_logs(store, destination, self._writer, traces)
            result.problems = list(dict.fromkeys(result.problems))
            self._write_heartbeat(store, destination, finished=not result.problems)
        return result

    def _receive(self) -> Traces:
        """Exchange recalls, fetch labels, and erase. Returns what must not be sent."""
        recall_sync = self._recall_sync
        try:
            self.result.problems += recall_sync.exchange()
            with if_there_is_room():  # First, since a label may bring an episode under a recall.
                metadata_sync.fetch_labels(self._store, self._destination, recall_sync.traces())
            self.result.problems += recall_sync.carry_out()
        finally:
            self.result.erased = recall_sync.erased
        return recall_sync.traces()

    def _offload_day(
        self, index: Index, day: str, erasures: list[Recall], tombstones: set[str]
    ) -> None:
        self._pace.give_way()
        facts, problems = index.facts(day)
        self.result.problems += problems
        if erasures:  # Those that wait, were spared, or were filed just now, stay here.
            rows_now, _ = index.current(day, facts)
            is_covered = reduce(pc.or_, (covered(recall, rows_now) for recall in erasures))
            facts = facts.filter(pc.invert(is_covered))
        there = set(self._destination.keys(day))
        rows = {row["key"]: row for row in facts.select(["id", "key", "sha256"]).to_pylist()}
        safe = {key for key in rows.keys() & there if self._log.has("copied", key)}
        for key in self._progress(sorted(rows.keys() - safe), f"Copying {day}"):
            if self._copy(rows[key]):
                safe.add(key)
                if rows[key]["id"] in tombstones:  # Of an erasure that was lifted.
                    self._remove(f"tombstones/{rows[key]['id']}.json")
        self._add_to_manifest(self._destination, day, manifest.among(facts, safe, "key"))
        current = index.rows(day, ["id", "key", "sha256", "started_s", "saved"]).to_pylist()
        if due := {row["key"]: row for row in current if row["key"] in safe and self._is_due(row)}:
            self._delete(day, due.values(), manifest.among(facts, due, "key"))

    def _copy(self, row: Row) -> bool:
        """Copy an episode if need be. Returns whether the destination is known to hold it."""
        with suppress(FileNotFoundError):
            if not self._is_erased(row):
                return self._send(row)
        return not self._is_erased(row) and self._fail(
            f"{row['key']} vanished while it was copied."
        )

    def _is_erased(self, row: Row) -> bool:
        """Whether an episode was erased since this offload began."""
        exists = self._store.backend.exists
        return exists(f"tombstones/{row['id']}.json") and not exists(row["key"])

    def _send(self, row: Row) -> bool:
        key, path, destination = row["key"], self._store.root / row["key"], self._destination
        self._pace.give_way()
        check_mounted(destination)
        try:
            with path.open("rb") as file:
                if not is_intact(file):
                    return self._fail(f"{path} does not match its checksum, so it is left alone.")
        except OSError as error:
            return self._fail(f"{path} cannot be read ({error.strerror}), so it is left alone.")
        verified = destination.backend.holds(path, key, self._pace)
        if not verified and self._has_sound_copy(key):
            return self._fail(f"{destination.address(key)} is another file, or a link. Move it.")
        for _ in range(0 if verified else ATTEMPTS):
            destination.backend.upload(path, key, self._pace)
            if verified := destination.backend.holds(path, key, self._pace):
                self.result.copied += 1
                self.result.copied_bytes += path.stat().st_size
                break
            self._remove(key)
        if not verified:
            return self._fail(f"The copy of {path} arrives damaged. Check the destination's disk.")
        if not self._log.has("copied", key):
            self._log.add("copied", key, sha256=row["sha256"])
        return True

    def _remove(self, key: str) -> None:
        with suppress(VersionsRemainError):  # They do no harm.
            self._destination.backend.erase(key)

    def _has_sound_copy(self, key: str) -> bool:
        """Whether the destination has a sound episode under the key, which is never replaced."""
        with suppress(FileNotFoundError), self._destination.backend.open(key) as copy:
            return is_intact(copy)
        return False

    def _fail(self, problem: str) -> bool:
        self.result.problems.append(problem)
        return False

    def _add_to_manifest(self, store: Store, day: str, facts: pa.Table) -> None:
        """Add rows to this station's manifest, which keeps those of files since deleted."""
        key, earlier = f"manifests/{day}/{self._writer}.parquet", None
        with suppress(FileNotFoundError):
            earlier = manifest.unpack(store.backend.read(key))
        merged = manifest.once_each([facts] if earlier is None else [earlier, facts])
        if len(merged) > (0 if earlier is None else len(earlier)):
            check_mounted(self._destination)
            store.backend.write(key, manifest.pack(merged))

    def _is_due(self, row: Row) -> bool:
        if self._keep_days is None or self._is_erased(row):
            return False
        least_days = 0 if row["saved"] else self._station.offload.keep_refused_days
        keep_days = max(self._keep_days, least_days)
        # The later of two dates, since a station may have started with a wrong clock.
        made_s = max(row["started_s"], (self._store.root / row["key"]).stat().st_mtime)
        return bool(datetime.now(UTC).timestamp() - made_s >= keep_days * DAY_S)

    def _delete(self, day: str, rows: Iterable[Row], facts: pa.Table) -> None:
        """Delete episodes whose copies verify. Their facts stay, for listings and recalls."""
        with if_there_is_room():
            self._add_to_manifest(self._store, day, facts)
        for row in filter(self._copy, rows):
            self._log.add("deleted", row["key"], sha256=row["sha256"], keep_days=self._keep_days)
            self._store.backend.erase(row["key"])
            self.result.deleted += 1
            with if_there_is_room():
                self._log.flush()
        with if_there_is_room():  # There may be some now.
            self._add_to_manifest(self._store, day, facts)

    def _write_heartbeat(self, *stores: Store, finished: bool = False) -> None:
        waiting, now = self._log.waiting(), datetime.now(UTC)
        last = heartbeats_in(self._store).get(self._station.name)
        erasures = {*self._recall_sync.waiting, *(last.erasures_waiting if last else ())}
        erased = {*self._recall_sync.finished, *(last.erasures_finished if last else ())}
        beat = Heartbeat(
            station=self._station.name,
            at=now,
            finished_at=now if finished else last and last.finished_at,
            waiting=len(waiting),
            waiting_bytes=bytes_of(waiting),
            oldest_waiting=min((path.stem for path in waiting), default=None),
            erasures_waiting=tuple(sorted(erasures & {*self._store.backend.names(QUARANTINE)})),
            erasures_finished=tuple(sorted(erased)),
        )
        for backend in (store.backend for store in stores):
            with if_there_is_room():
                backend.write(f"stations/{self._writer}.json", beat.model_dump_json().encode())


@contextmanager
def _offload_lock(store: Path) -> Iterator[None]:
    lock = None
    with if_there_is_room():
        make_folder(store / "offload")
        lock = os.open(store / "offload" / "lock", os.O_WRONLY | os.O_CREAT, 0o666)
    if lock is None:
        lock = os.open(store / SHELVES[0], os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RigdError(f"Another offload of {store} is running. Wait for it.") from None
        yield
    finally:
        os.close(lock)


def throttle(bytes_per_s: float) -> Callable[[int], None]:
    """A function that is told of each piece of a transfer, and sleeps to keep that to a rate."""
    free_s = time.monotonic()

    def spend(size_bytes: int) -> None:
        nonlocal free_s
        now_s = time.monotonic()
        free_s = max(free_s, now_s - BURST_S) + size_bytes / bytes_per_s
        time.sleep(max(0, free_s - now_s))

    return spend


def lower_priority() -> None:
    """Let this process have the processor, and the disk, only when nothing else wants them."""
    if hasattr(os, "SCHED_IDLE"):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
