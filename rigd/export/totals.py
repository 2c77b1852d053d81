"""Adds up an export's records one at a time, keeping little of each."""

import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby

from rigd.export.privacy import HIDDEN
from rigd.export.records import CameraRecord, EpisodeRecord


@dataclass
class CameraTotals:
    """One camera's counts and worst figures, over all the episodes."""

    is_reference: bool = True
    copied: int = 0
    repeats: int = 0
    offset_ms: float = 0  # The worst, as is the next.
    pairing_error_ms: float = 0
    latencies_ms: set[float | None] = field(default_factory=set)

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


class Totals:
    """The counts and sums over an export's episodes."""

    def __init__(self) -> None:
        self.ids: list[str] = []  # By index, as is the next.
        self.splits: list[str] = []
        self.shifts: dict[str, str] = {}  # Each one's split.
        self.rows, self.duration_s = 0, 0.0
        self.lengths: set[int] = set()
        self.days: set[str] = set()
        self.cameras: dict[str, CameraTotals] = defaultdict(CameraTotals)
        self.operators: dict[str | None, set[str]] = defaultdict(set)  # By their pseudonyms' key.
        self.rejudged = self.with_people = self.with_names = self.with_hidden_names = 0
        # Each counts episodes, and has its keys in the order of their first use.
        self.tasks = Counter[str]()
        self.robots = Counter[str | None]()
        self.calibrations = Counter[str | None]()
        self.outcomes = Counter[str]()
        self.stations = Counter[str]()
        self.flags = Counter[str]()
        self.loosened = Counter[tuple[str, str | None]]()  # With its reason.

    def __len__(self) -> int:
        return len(self.ids)

    def add(self, record: EpisodeRecord) -> None:
        recorded = record.recorded
        self.ids.append(record.id)
        self.splits.append(sys.intern(record.split))
        self.shifts[recorded["shift"]] = record.split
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
