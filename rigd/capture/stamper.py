"""Gives one stream's samples their `time_ns`, which never changes afterwards."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rigd.episode.rows import ABSENT, Columns, Rows
from rigd.gates.recording import Incident
from rigd.timing.clock import StreamClock
from rigd_drivers.samples import Reading, Sample, Stamp
from rigd_drivers.streams import Stream

STAMP_COLUMNS = ("time_ns", "host_ns", "seq", "clock_error_ns")
OPTIONAL_STAMP_COLUMNS = ("device_ns", "request_ns", "exposure_ns")
SAME_CLOCK_NS = 1_000_000_000


class Stamper:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.camera: Stamper | None = None  # Of a depth stream.
        self._clock = StreamClock(stream)
        self._latest: tuple[int, int] | None = None  # A raw device stamp, and its station time.

    def stamp(self, samples: Sequence[Sample], latency_ns: int) -> tuple[Rows, list[Incident]]:
        incidents: list[Incident] = []
        table = zip(*(self._row(s.stamp, latency_ns, incidents) for s in samples), strict=True)
        columns = {
            name: np.array(column, np.int64)
            for name, column in zip(STAMP_COLUMNS + OPTIONAL_STAMP_COLUMNS, table, strict=True)
            if name in STAMP_COLUMNS or max(column) > ABSENT
        }
        readings = [sample for sample in samples if isinstance(sample, Reading)]
        return Rows(self.stream.name, columns | self._vectors(readings)), incidents

    def _row(self, stamp: Stamp, latency_ns: int, incidents: list[Incident]) -> list[int]:
        mapped = self._clock.map(stamp)
        if self.stream.clock_source == "device" and stamp.device_ns is not None:
            self._latest = (stamp.device_ns, mapped.time_ns - stamp.to_event_ns)
        time_ns = (self._by_camera(stamp) or mapped.time_ns) - latency_ns
        name = self.stream.name
        if mapped.reset:
            message = f"The clock of {name} jumped or started again."
            incidents.append(Incident(time_ns, name, "clock_reset", message))
        if stamp.after_seam:
            incidents.append(Incident(time_ns, name, "seam", f"The replay of {name} looped."))
        optional = (mapped.device_ns, stamp.request_ns, stamp.exposure_ns)
        row = [time_ns, stamp.host_ns, mapped.seq, mapped.error_ns]
        return row + [ABSENT if value is None else value for value in optional]

    def _by_camera(self, stamp: Stamp) -> int | None:
        """A depth frame's time by its colour camera's clock mapping, if the two share a clock.

        Their delays differ, and only the camera's is measured.
        """
        anchor = self.camera._latest if self.camera and self._latest else None
        if anchor is None or stamp.device_ns is None:
            return None
        ahead_ns = stamp.device_ns - anchor[0]
        if wrap_ns := self.stream.clock_wrap_ns:
            ahead_ns = (ahead_ns + wrap_ns // 2) % wrap_ns - wrap_ns // 2
        return anchor[1] + ahead_ns + stamp.to_event_ns if abs(ahead_ns) < SAME_CLOCK_NS else None

    def _vectors(self, readings: list[Reading]) -> Columns:
        if not readings:
            return {}
        absent = np.full(len(readings[0].values), np.nan)
        vectors: dict[str, Sequence[NDArray[np.float64] | None]] = {
            "position" if self.stream.kind == "joints" else "values": [r.values for r in readings],
            "velocity": [reading.velocity for reading in readings],
            "effort": [reading.effort for reading in readings],
        }
        return {
            name: np.array([absent if row is None else row for row in rows], np.float64)
            for name, rows in vectors.items()
            if any(row is not None for row in rows)
        }
