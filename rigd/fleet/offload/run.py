"""One offload, from beginning to end. It may be killed at any point, and run again."""

import fcntl
import hashlib
import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rigd.config.station import Station
from rigd.episode.durable import disk_trouble, if_there_is_room, make_folder
from rigd.episode.seal import is_intact
from rigd.errors import RigdError
from rigd.fleet.offload import metadata_sync
from rigd.fleet.offload.destination import check_mounted
from rigd.fleet.offload.withdrawals import Withdrawals
from rigd.store.backends import Folder, StoreBackend, tombstones_in
from rigd.store.backends.backend import Pace, VersionsRemainError
from rigd.store.erasure.traces import Traces
from rigd.store.heartbeat import Heartbeat, heartbeats_in
from rigd.store.index import manifest
from rigd.store.index.days import Index
from rigd.store.index.rows import covered
from rigd.store.offload_log import OffloadLog, bytes_of
from rigd.store.progress import Progress, quietly
from rigd.store.recalls import QUARANTINE, Recall
from rigd.store.store import SHELVES

DAY_S = 86_400
ATTEMPTS = 2  # A resumed copy may rest on a damaged beginning.
Row = dict[str, Any]


@dataclass
class Done:
    copied: int = 0
    copied_bytes: int = 0
    deleted: int = 0
    erased: int = 0  # Here, under a recall.
    problems: list[str] = field(default_factory=list)


class Offload:
    def __init__(
        self,
        station: Station,
        destination: StoreBackend,
        pace: Pace,
        progress: Progress = quietly,
        *,
        deletes: bool = True,
    ) -> None:
        self._station, self._destination = station, destination
        self._pace, self._progress = pace, progress
        self._store = Folder(station.store_root)
        identity = f"{socket.gethostname()} {station.name} {station.store_root}"
        self._writer = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:12]
        self._ledger = OffloadLog(self._store.root, destination.address())
        self._keep_days = station.offload.keep_days if deletes else None
        self._withdrawals = Withdrawals(self._store, destination, self._ledger)
        self.done = Done()

    def run(self) -> Done:
        store, destination, done = self._store, self._destination, self.done
        withdrawals = self._withdrawals
        with _alone(store.root):
            self._beat(store)
            check_mounted(destination)
            # Before any episode is sent, so that an erased one never comes back.
            received = None
            with if_there_is_room():
                received = self._receive()
            self._beat(destination)
            # Labels first: an episode must not be seen without the mark of a person in view.
            traces = received or withdrawals.traces()
            metadata_sync.send_logs(store, destination, self._writer, traces)
            done.problems += metadata_sync.send_documents(store, destination, traces)
            index, stones = Index(store, self._progress), tombstones_in(destination)
            for day in filter(index.keys, index.days):
                self._offload_day(index, day, withdrawals.erasures(), stones)
            check_mounted(destination)
            try:
                self._ledger.flush()
                if not received or withdrawals.erasures() != traces.recalls:  # One was just made.
                    traces = self._receive()
            except OSError as error:
                done.problems.append(f"{store.root} has no record of this. {disk_trouble(error)}")
            # Again, since the copying may take hours.
            metadata_sync.send_logs(store, destination, self._writer, traces)
            done.problems = list(dict.fromkeys(done.problems))
            self._beat(store, destination, finished=not done.problems)
        return done

    def _receive(self) -> Traces:
        withdrawals = self._withdrawals
        try:
            self.done.problems += withdrawals.exchange()
            self.done.problems += withdrawals.carry_out()
        finally:
            self.done.erased = withdrawals.erased
        metadata_sync.fetch_labels(self._store, self._destination, traces := withdrawals.traces())
        return traces

    def _offload_day(
        self, index: Index, day: str, erasures: list[Recall], stones: set[str]
    ) -> None:
        self._pace.give_way()
        facts, problems = index.facts(day)
        self.done.problems += problems
        for recall in erasures:  # Those that wait, were spared, or were filed just now, stay here.
            facts = facts.filter(pc.invert(covered(recall, index.current(day, facts)[0])))
        there = set(Index(self._destination).keys(day))
        rows = {row["key"]: row for row in facts.select(["id", "key", "sha256"]).to_pylist()}
        safe = {key for key in rows.keys() & there if self._ledger.has("copied", key)}
        for key in self._progress(sorted(rows.keys() - safe), f"Copying {day}"):
            if self._copy(rows[key]):
                safe.add(key)
                if rows[key]["id"] in stones:  # Of an erasure that was lifted.
                    self._remove(f"tombstones/{rows[key]['id']}.json")
        self._describe(self._destination, day, manifest.among(facts, safe, "key"))
        standing = index.rows(day, ["id", "key", "sha256", "started_s", "saved"]).to_pylist()
        if due := {row["key"]: row for row in standing if row["key"] in safe and self._is_due(row)}:
            self._delete(day, due.values(), manifest.among(facts, due, "key"))

    def _copy(self, row: Row) -> bool:
        """Whether the destination is now known to hold the file."""
        with suppress(FileNotFoundError):
            if not self._is_erased(row):
                return self._send(row)
        return not self._is_erased(row) and self._fail(
            f"{row['key']} vanished while it was copied."
        )

    def _is_erased(self, row: Row) -> bool:
        """Since this offload began."""
        stone, path = (self._store.root / k for k in (f"tombstones/{row['id']}.json", row["key"]))
        return stone.exists() and not path.exists()

    def _send(self, row: Row) -> bool:
        key, path, destination = row["key"], self._store.root / row["key"], self._destination
        self._pace.give_way()
        check_mounted(destination)
        if flaw := _flaw_of(path):
            return self._fail(f"{path} {flaw}, so it is left alone.")
        verified = destination.holds(path, key, self._pace)
        if not verified and self._is_taken(key):
            return self._fail(f"{destination.address(key)} is another file, or a link. Move it.")
        for _ in range(0 if verified else ATTEMPTS):
            destination.upload(path, key, self._pace)
            if verified := destination.holds(path, key, self._pace):
                self.done.copied += 1
                self.done.copied_bytes += path.stat().st_size
                break
            self._remove(key)
        if not verified:
            return self._fail(f"The copy of {path} arrives damaged. Check the destination's disk.")
        if not self._ledger.has("copied", key):
            self._ledger.add("copied", key, sha256=row["sha256"])
        return True

    def _remove(self, key: str) -> None:
        with suppress(VersionsRemainError):  # They do no harm.
            self._destination.erase(key)

    def _is_taken(self, key: str) -> bool:
        """A damaged copy is replaced, but never a sound episode."""
        with suppress(FileNotFoundError), self._destination.open(key) as copy:
            return is_intact(copy)
        return False

    def _fail(self, problem: str) -> bool:
        self.done.problems.append(problem)
        return False

    def _describe(self, place: StoreBackend, day: str, facts: pa.Table) -> None:
        """The manifest keeps the rows of files that have since been deleted here."""
        key, earlier = f"manifests/{day}/{self._writer}.parquet", None
        with suppress(FileNotFoundError):
            earlier = manifest.unpack(place.read(key))
        merged = manifest.once_each([facts] if earlier is None else [earlier, facts])
        if len(merged) > (0 if earlier is None else len(earlier)):
            check_mounted(self._destination)
            place.write(key, manifest.pack(merged))

    def _is_due(self, row: Row) -> bool:
        if self._keep_days is None or self._is_erased(row):
            return False
        least_days = 0 if row["saved"] else self._station.offload.keep_refused_days
        keep_days = max(self._keep_days, least_days)
        # The later of two dates, since a station may have started with a wrong clock.
        made_s = max(row["started_s"], (self._store.root / row["key"]).stat().st_mtime)
        return bool(datetime.now(UTC).timestamp() - made_s >= keep_days * DAY_S)

    def _delete(self, day: str, rows: Iterable[Row], facts: pa.Table) -> None:
        """Their facts stay, so that listings can say what is missing, and recalls can find it."""
        with if_there_is_room():
            self._describe(self._store, day, facts)
        for row in filter(self._copy, rows):
            self._ledger.add("deleted", row["key"], sha256=row["sha256"], keep_days=self._keep_days)
            self._store.erase(row["key"])
            self.done.deleted += 1
            with if_there_is_room():
                self._ledger.flush()
        with if_there_is_room():  # There may be some now.
            self._describe(self._store, day, facts)

    def _beat(self, *places: StoreBackend, finished: bool = False) -> None:
        waiting, now = self._ledger.waiting(), datetime.now(UTC)
        last = heartbeats_in(self._store).get(self._station.name)
        erasures = {*self._withdrawals.waiting, *(last.erasures_waiting if last else ())}
        erased = {*self._withdrawals.finished, *(last.erasures_finished if last else ())}
        beat = Heartbeat(
            station=self._station.name,
            at=now,
            finished_at=now if finished else last and last.finished_at,
            waiting=len(waiting),
            waiting_bytes=bytes_of(waiting),
            oldest_waiting=min((path.stem for path in waiting), default=None),
            erasures_waiting=tuple(sorted(erasures & {*self._store.names(QUARANTINE)})),
            erasures_finished=tuple(sorted(erased)),
        )
        for place in places:
            with if_there_is_room():
                place.write(f"stations/{self._writer}.json", beat.model_dump_json().encode())


def _flaw_of(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return None if is_intact(file) else "does not match its checksum"
    except OSError as error:
        return f"cannot be read ({error.strerror})"


@contextmanager
def _alone(store: Path) -> Iterator[None]:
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
