"""Reads the store, its labels and the task cards in the background, so no disk stalls a take."""

import contextlib
import os
import shutil
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace

from rigd.config.station import Station
from rigd.daemon.guarded_jobs import GuardedJobs
from rigd.episode.durable import disk_trouble
from rigd.errors import RigdError
from rigd.shift.cards.deck import Deck, DeckReader, cards_folder
from rigd.shift.cards.tally import Tally, TallyReader
from rigd.store.calibrations import CurrentCalibration
from rigd.store.log import Entry
from rigd.store.recalls import Recall
from rigd.store.store import Store
from rigd_calib.model import Calibration

PERIOD_S = 0.25
STALLED_S = 3
STALLED = "The disk does not answer. If this lasts, check it and what else is using it."
UNSEEN = "The store cannot be checked. See the daemon's log."
CARDS_PERIOD_S = 0.5


@dataclass
class DiskReport:
    """What the latest look at the store found."""

    free_bytes: int = 0
    take_id: str | None = None  # That was in progress.
    journal_bytes: dict[str, int] = field(default_factory=dict)  # Of that take, by process.
    recalls: tuple[Recall, ...] = ()
    recalls_problem: str | None = None
    calibration: Calibration | None = None
    problem: str | None = None


class DiskWatch:
    """Looks at the store's free space, calibration and recalls, and notices when it stalls."""

    def __init__(self, store: Store, jobs: GuardedJobs) -> None:
        self._jobs = jobs
        self._store = store
        self._calibration = CurrentCalibration(store)
        self._thread = ThreadPoolExecutor(1, "disk")
        self._looking: Future[None] = self._thread.submit(lambda: None)
        self._looked_s = 0.0  # How long ago the latest look began.
        self._latest = DiskReport()
        self._look(None)

    @property
    def report(self) -> DiskReport:
        return replace(self._latest, problem=STALLED) if self._is_stalled else self._latest

    def tick(self, take_id: str | None, elapsed_s: float) -> None:
        self._looked_s += elapsed_s
        if self._looked_s >= PERIOD_S and self._looking.done():
            self._begin(take_id)

    def refresh(self) -> None:
        """Look at the store now, so that a command sees what was done just before it."""
        if not self._is_stalled:
            self._begin(None)
            wait([self._looking], PERIOD_S)

    @property
    def _is_stalled(self) -> bool:
        return self._looked_s > STALLED_S and not self._looking.done()

    def _begin(self, take_id: str | None) -> None:
        if self._looking.done():
            self._looked_s = 0
        self._looking = self._thread.submit(self._look, take_id)

    def _look(self, take_id: str | None) -> None:
        # Until a look succeeds, nothing may be recorded on the word of an earlier one.
        found = replace(self._latest, take_id=take_id, journal_bytes={}, problem=UNSEEN)
        with self._jobs.guard("Looking at the store"):
            found.recalls_problem = self._read_recalls(found)
            found.problem = self._read_disk(found)
        self._latest = found

    def _read_disk(self, found: DiskReport) -> str | None:
        """Fill in the sizes and the calibration, and return what is wrong, if anything."""
        try:
            found.free_bytes = shutil.disk_usage(self._store.root).free
            found.journal_bytes = self._journal_bytes(found.take_id) if found.take_id else {}
            found.calibration = self._calibration.get()
            self._store.journals.mkdir(exist_ok=True)
            os.utime(self._store.journals)  # Only a write shows a read-only or frozen disk.
        except (OSError, RigdError) as error:
            return disk_trouble(error) if isinstance(error, OSError) else str(error)
        return None

    def _read_recalls(self, found: DiskReport) -> str | None:
        try:
            found.recalls = tuple(self._store.recalls())
        except OSError as error:
            return f"Cannot read {error.filename}: {error.strerror}."
        except RigdError as error:
            return str(error)
        return None

    def _journal_bytes(self, take_id: str) -> dict[str, int]:
        sizes: Counter[str] = Counter()
        for journal in (self._store.journals / take_id).glob("*.journal"):
            with contextlib.suppress(FileNotFoundError):  # Already filed.
                sizes[journal.name.partition(".")[0]] += journal.stat().st_size
        return sizes


class LabelPoller:
    """Keeps the latest reading of the label logs of `days`, by episode."""

    def __init__(self, store: Store, jobs: GuardedJobs) -> None:
        self.days: set[str] = set()
        self.latest: dict[str, list[Entry]] = {}
        self._store = store
        self._versions: dict[str, dict[str, str]] = {}
        jobs.repeat("Reading the labels", self._read, PERIOD_S)

    def _read(self) -> None:
        with contextlib.suppress(OSError):  # The last reading stands, and the disk watch warns.
            versions = {day: self._store.backend.versions(f"labels/{day}") for day in self.days}
            if versions != self._versions:
                days = map(self._store.histories, versions)
                self.latest = {key: history for day in days for key, history in day.items()}
                self._versions = versions


class CardPoller:
    """Keeps the latest reading of the task cards and their counts."""

    def __init__(self, station: Station, jobs: GuardedJobs) -> None:
        self.latest: tuple[Deck, Tally] | None = None
        if station.cards is not None:
            self._decks = DeckReader(cards_folder(station), station.plugin_set)
            self._tallies = TallyReader(Store(station.store_root))
            # A folder that stations share is on a network, where a read can hang.
            jobs.repeat("Reading the task cards", self._read, CARDS_PERIOD_S)

    def _read(self) -> None:
        deck, tally = self._decks.read(), self.latest[1] if self.latest else Tally()
        try:
            tally = self._tallies.read()
        except (OSError, RigdError) as error:
            deck = replace(deck, problems=(*deck.problems, f"Cannot count takes: {error}"))
        finally:
            self.latest = (deck, tally)
