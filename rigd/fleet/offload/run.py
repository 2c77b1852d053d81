"""One offload, from beginning to end. It may be killed at any point, and run again."""

import fcntl
import hashlib
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rigd.config.station import Station
from rigd.episode.durable import make_folder
from rigd.episode.seal import is_intact
from rigd.episode.store import ID_PATTERN
from rigd.errors import RigdError
from rigd.fleet.heartbeat import Heartbeat, heartbeats_in
from rigd.fleet.index import manifest
from rigd.fleet.index.days import Index
from rigd.fleet.offload import papers
from rigd.fleet.offload.destination import check_mounted
from rigd.fleet.offload.ledger import Ledger
from rigd.fleet.places import Folder, Place
from rigd.fleet.places.place import Pace
from rigd.fleet.progress import Progress, quietly
from rigd.fleet.records import Recall, recalls_in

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
        destination: Place,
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
        self._ledger = Ledger(self._store.root, destination.address())
        self._keep_days = station.offload.keep_days if deletes else None
        self.done = Done()

    def run(self) -> Done:
        store, destination, done = self._store, self._destination, self.done
        with _alone(store.root):
            self._beat(store)
            check_mounted(destination)
            # Before any episode is sent, so that an erased one never comes back.
            done.problems += papers.exchange_recalls(store, destination)
            erasures = [recall for recall in recalls_in(store) if recall.erase]
            done.erased, remaining = papers.erase_here(erasures, store)
            done.problems += remaining
            done.problems += papers.finish_erasures(erasures, store, destination, self._ledger)
            self._beat(destination)
            # Labels first: an episode must not be seen without the mark of a person in view.
            papers.send_logs(store, destination, self._writer)
            done.problems += papers.send_documents(store, destination)
            index = Index(store, self._progress)
            for day in filter(index.keys, index.days):
                self._offload_day(index, day, erasures)
            check_mounted(destination)
            papers.send_logs(store, destination, self._writer)  # The copying may take hours.
            self._beat(store, destination, finished=True)
        return done

    def _offload_day(self, index: Index, day: str, erasures: list[Recall]) -> None:
        self._pace.give_way()
        facts, problems = index.facts(day)
        self.done.problems += problems
        for recall in erasures:  # Those that were spared, or filed just now, stay here.
            facts = facts.filter(pc.invert(recall.covers(facts)))
        there = set(Index(self._destination).keys(day))
        rows = {row["key"]: row for row in facts.select(["id", "key", "sha256"]).to_pylist()}
        safe = {key for key in rows.keys() & there if self._ledger.has("copied", key)}
        for key in self._progress(sorted(rows.keys() - safe), f"Copying {day}"):
            if self._copy(rows[key]):
                safe.add(key)
        self._describe(day, facts.filter(pc.is_in(facts["key"], pa.array(safe, pa.string()))))
        for row in index.rows(day, ["id", "key", "sha256", "started_s", "saved"]).to_pylist():
            if row["key"] in safe and self._is_due(row) and self._copy(row):
                self._delete(row)

    def _copy(self, row: Row) -> bool:
        """Whether the destination is now known to hold the file."""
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
            destination.erase(key)
        if not verified:
            return self._fail(f"The copy of {path} arrives damaged. Check the destination's disk.")
        if not self._ledger.has("copied", key):
            self._ledger.add("copied", key, sha256=row["sha256"])
        return True

    def _is_taken(self, key: str) -> bool:
        """A damaged copy is replaced, but never a sound episode."""
        with suppress(FileNotFoundError), self._destination.open(key) as copy:
            return is_intact(copy)
        return False

    def _fail(self, problem: str) -> bool:
        self.done.problems.append(problem)
        return False

    def _describe(self, day: str, facts: pa.Table) -> None:
        """The manifest keeps the rows of files that have since been deleted here."""
        key, earlier = f"manifests/{day}/{self._writer}.parquet", None
        with suppress(FileNotFoundError):
            earlier = manifest.unpack(self._destination.read(key))
        merged = manifest.once_each([facts] if earlier is None else [earlier, facts])
        if len(merged) > (0 if earlier is None else len(earlier)):
            check_mounted(self._destination)
            self._destination.write(key, manifest.pack(merged))

    def _is_due(self, row: Row) -> bool:
        if self._keep_days is None:
            return False
        least_days = 0 if row["saved"] else self._station.offload.keep_refused_days
        keep_days = max(self._keep_days, least_days)
        # The later of two dates, since a station may have started with a wrong clock.
        made_s = max(row["started_s"], (self._store.root / row["key"]).stat().st_mtime)
        return bool(datetime.now(UTC).timestamp() - made_s >= keep_days * DAY_S)

    def _delete(self, row: Row) -> None:
        self._ledger.add("deleted", row["key"], sha256=row["sha256"], keep_days=self._keep_days)
        self._store.erase(row["key"])
        self.done.deleted += 1

    def _beat(self, *places: Place, finished: bool = False) -> None:
        index, now = Index(self._store), datetime.now(UTC)
        keys = (key for day in index.days for key in index.keys(day))
        paths = (self._store.root / key for key in keys if not self._ledger.has("copied", key))
        waiting = [path for path in paths if ID_PATTERN.fullmatch(path.stem)]
        last = heartbeats_in(self._store).get(self._station.name)
        beat = Heartbeat(
            station=self._station.name,
            at=now,
            finished_at=now if finished else last and last.finished_at,
            waiting=len(waiting),
            waiting_bytes=sum(path.lstat().st_size for path in waiting),
            oldest_waiting=min((path.stem for path in waiting), default=None),
        )
        for place in places:
            place.write(f"stations/{self._writer}.json", beat.model_dump_json().encode())


def _flaw_of(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return None if is_intact(file) else "does not match its checksum"
    except OSError as error:
        return f"cannot be read ({error.strerror})"


@contextmanager
def _alone(store: Path) -> Iterator[None]:
    make_folder(store / "offload")
    with (store / "offload" / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RigdError(f"Another offload of {store} is running. Wait for it.") from None
        yield
