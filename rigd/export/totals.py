"""Adds up an export's records one at a time, keeping little of each."""

import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby

from pydantic import BaseModel

from rigd.export.privacy import HIDDEN
from rigd.export.records import CameraRecord, EpisodeRecord
from rigd.store.corrections import Correction


class AppliedCorrection(BaseModel, frozen=True):
    """A correction that some of an export's episodes have."""

    camera: str
    correction: Correction
    episodes: int  # Of the export.


@dataclass
class CameraTotals:
    """One camera's counts and worst figures, over all the episodes."""

    is_reference: bool = True
    copied: int = 0
    repeats: int = 0
    offset_ms: float = 0  # The worst, as is the next.
    pairing_error_ms: float = 0
    latencies_ms: set[float | None] = field(default_factory=set)
    corrected: int = 0
    unestimated: int = 0
    skew_ms: float | None = None  # The largest best estimate, without its sign.

    def add(self, camera: CameraRecord, is_reference: bool) -> None:
        offset_ms = camera.worst_offset_ms
        if offset_ms is None:
            offset_ms = max(abs(camera.offset_ms), camera.pairing_error_ms)
        self.is_reference &= is_reference
        self.copied += camera.copied
        self.repeats += camera.repeats
        self.offset_ms = max(self.offset_ms, offset_ms)
        self.pairing_error_ms = max(self.pairing_error_ms, camera.pairing_error_ms)
        self.latencies_ms.add(camera.latency_ms)
        self.corrected += camera.correction is not None
        self.unestimated += camera.best_skew is None
        if camera.best_skew:
            self.skew_ms = max(self.skew_ms or 0, abs(camera.best_skew.skew_ms))


class Totals:
    """The counts and sums over an export's episodes."""

    def __init__(self) -> None:
        self.ids: list[str] = []  # By index, as are the next two.
        self.splits: list[str] = []
        self._shifts: list[str] = []
        self.shifts: dict[str, str] = {}  # Each one's split.
        self.rows, self.duration_s = 0, 0.0
        self.lengths: set[int] = set()
        self.days: set[str] = set()
        self.cameras: dict[str, CameraTotals] = defaultdict(CameraTotals)
        self.operators: dict[str | None, set[str]] = defaultdict(set)  # By their pseudonyms' key.
        self.rejudged = self.with_people = self.with_names = self.with_hidden_names = 0
        self.corrected = self.unestimated = self.skewed = 0  # In at least one camera.
        self.with_learned_geometry = 0
        self._last_shifts: dict[str, tuple[str, str]] = {}  # Each station's, after its last ID.
        self._skewed_shifts: set[str] = set()
        # Each counts episodes, and has its keys in the order of their first use.
        self.tasks = Counter[str]()
        self.robots = Counter[str | None]()
        self.calibrations = Counter[str | None]()
        self.outcomes = Counter[str]()
        self.stations = Counter[str]()
        self.flags = Counter[str]()
        self.loosened = Counter[tuple[str, str | None]]()  # With its reason.
        self._corrections = Counter[tuple[str, Correction]]()  # With its camera.

    def __len__(self) -> int:
        return len(self.ids)

    def add(self, record: EpisodeRecord) -> None:
        recorded = record.recorded
        self.ids.append(record.id)
        self.splits.append(sys.intern(record.split))
        self._shifts.append(sys.intern(record.shift))
        self.shifts[record.shift] = record.split
        self.rows += record.rows
        self.duration_s += record.duration_s
        self.lengths.add(record.rows)
        self.days.add(recorded["started_at"][:10])
        for name, camera in record.cameras.items():
            self.cameras[name].add(camera, record.reference == name)
        self.operators[record.pseudonym_key].add(recorded["operator"])
        self.rejudged += record.revision > 0
        self.with_people += record.labels["person_in_view"]
        self.with_names += record.pseudonym_key is None
        self.with_hidden_names += HIDDEN in record.task
        self.tasks[record.task] += 1
        self.robots[record.robot] += 1
        self.calibrations[record.calibration] += 1
        self.outcomes[record.labels["outcome"]] += 1
        self.stations[recorded["station"]] += 1
        self.flags.update(record.flags)
        self.loosened.update((each, record.rejudged_because) for each in record.loosened)
        self.with_learned_geometry += record.learned_geometry is not None
        self._add_timing(record)

    def _add_timing(self, record: EpisodeRecord) -> None:
        cameras, station = record.timings, record.recorded["station"]
        corrections = [(name, c.correction) for name, c in cameras.items() if c.correction]
        skews = [camera.best_skew for camera in cameras.values()]
        self._corrections.update(corrections)
        self.corrected += bool(corrections)
        self.unestimated += None in skews
        own = record.id, record.shift
        self._last_shifts[station] = max(self._last_shifts.get(station, own), own)
        if any(skew.is_beyond_limit for skew in skews if skew):
            self.skewed += 1
            self._skewed_shifts.add(record.shift)

    @property
    def unsettled(self) -> set[int]:
        """The indices of the episodes whose shift may have gone on, or holds a skewed one."""
        shifts = {shift for _, shift in self._last_shifts.values()} | self._skewed_shifts
        return {index for index, shift in enumerate(self._shifts) if shift in shifts}

    @property
    def corrections(self) -> list[AppliedCorrection]:
        return [
            AppliedCorrection(camera=camera, correction=correction, episodes=count)
            for (camera, correction), count in self._corrections.items()
        ]

    @property
    def counts(self) -> dict[str, int]:
        """The number of episodes in each split."""
        return Counter(self.splits)

    @property
    def ranges(self) -> dict[str, str]:
        """Each split's episodes, as "0:8", or as "0:8+10:12" after an addition."""
        found, start = defaultdict(list), 0
        for split, run in groupby(self.splits):
            stop = start + len(list(run))
            found[split].append(f"{start}:{stop}")
            start = stop
        return {split: "+".join(ranges) for split, ranges in found.items()}
