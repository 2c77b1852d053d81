"""Reads a take back from its journals, whether it ended well or was cut short by a crash."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rigd.episode.ids import time_of
from rigd.episode.journal import read_journal
from rigd.episode.meta import Meta
from rigd.episode.records import MARGIN_NS, EvidenceRecord, Packet, StreamRecord
from rigd.episode.rows import RowBuffer, Rows
from rigd.gates.recording import Incident
from rigd_drivers.streams import STREAM, JointStream, SignalStream, Stream

# The parts of a description that give a stream's rows their meaning.
SHAPE_KEYS = (
    "kind", "width", "height", "scale_m",
    "names", "units", "role", "arm", "convention", "grippers", "frame", "rotation",
)  # fmt: skip


@dataclass
class JournalledStream:
    """One stream's description and rows. Its pictures are read only when they are asked for."""

    stream: Stream
    codec: str | None
    buffer: RowBuffer
    journals: list[Path] = field(default_factory=list)
    packet_sizes: list[int] = field(default_factory=list)
    is_closed: bool = False  # Its shape changed, so later rows do not fit.

    def packets(self, count: int) -> Iterator[Packet]:
        records = (record for path in self.journals for record in read_journal(path))
        own = (r for r in records if r["type"] == "rows" and r["stream"] == self.stream.name)
        return islice((packet for record in own for packet in record["packets"]), count)


@dataclass
class AssembledTake:
    meta: Meta
    calibration: str | None  # As JSON.
    tracks: dict[str, JournalledStream]
    rows: dict[str, Rows]  # Cut to the take.
    evidence: list[EvidenceRecord]  # The monitor's.


def assemble(folder: Path) -> AssembledTake | None:
    """Read the take whose journals are in `folder`. Returns None if nothing was recorded."""
    journals = _Journals()
    for path in sorted(folder.glob("*.journal")):
        journals.read(path)
    rows = {name: track.buffer.rows() for name, track in journals.tracks.items() if track.buffer}
    times_ns = [time_ns for each in rows.values() for time_ns in each.time_ns[[0, -1]].tolist()]
    if not (journals.meta or times_ns):
        return None
    fields = journals.meta or _unknown_take(folder.name, min(times_ns))
    if not journals.is_stopped:
        fields["stop_ns"] = max([fields["start_ns"], *(time_ns + 1 for time_ns in times_ns)])
    incidents = [i for i in journals.incidents if i.time_ns < fields["stop_ns"]]
    incidents += [Incident(**incident) for incident in fields.get("incidents", ())]
    causes = [(None, cause)] if (cause := fields.get("interruption")) else []
    if journals.is_stopped:
        causes += [
            (None, f"the process of {name} ended before closing it") for name in journals.unended
        ]
    incidents += [
        Incident(fields["stop_ns"], stream, "cut_short", cause)
        for stream, cause in causes + journals.reshaped
    ]
    streams = {name: journals.tracks[name].stream for name in rows}
    meta = Meta.model_validate(
        fields | {"streams": streams, "incidents": incidents, "counters": journals.counters}
    )
    cut = {name: _cut(each, streams[name], meta.stop_ns) for name, each in rows.items()}
    return AssembledTake(meta, journals.calibration, journals.tracks, cut, journals.evidence)


class _Journals:
    """What a take's journals hold, gathered as they are read."""

    def __init__(self) -> None:
        self.meta: dict[str, Any] = {}
        self.is_stopped = False
        self.calibration: str | None = None
        self.tracks: dict[str, JournalledStream] = {}
        self.incidents: list[Incident] = []
        self.counters: dict[str, dict[str, int]] = {}
        self.evidence: list[EvidenceRecord] = []
        self.unended: list[str] = []
        self.reshaped: list[tuple[str | None, str]] = []

    def read(self, path: Path) -> None:
        writer, is_ended = path.name.partition(".")[0], False
        for record in read_journal(path):
            match record["type"]:
                case "begin":
                    self.meta, self.calibration = json.loads(record["meta"]), record["calibration"]
                case "amend":
                    self.meta |= record["changes"]
                    self.is_stopped |= "stop_ns" in record["changes"]
                case "stream":
                    self._describe(record, path)
                case "rows" if not (track := self.tracks[record["stream"]]).is_closed:
                    track.packet_sizes += [len(data) for data, _ in record.get("packets", ())]
                    track.buffer.add(record)
                case "incident":
                    self.incidents.append(Incident(**record["incident"]))
                case "windows" | "alarm":
                    self.evidence.append(record)
                case "end":
                    is_ended = True
                    self.counters |= {writer: record["counters"]} if record["counters"] else {}
        if not is_ended:
            self.unended.append(writer)

    def _describe(self, record: StreamRecord, path: Path) -> None:
        stream = STREAM.validate_python(record["stream"])
        new = JournalledStream(stream, record.get("codec"), RowBuffer(stream.name))
        track = self.tracks.setdefault(stream.name, new)
        if any(
            getattr(stream, key, None) != getattr(track.stream, key, None) for key in SHAPE_KEYS
        ):
            track.is_closed = True
            self.reshaped.append((stream.name, "its size, names, units or conventions changed"))
        if path not in track.journals:
            track.journals.append(path)


def _cut(rows: Rows, stream: Stream, stop_ns: int) -> Rows:
    """Drop the rows after the take, which workers journal until they hear of the stop.

    A row out of order before the last one is evidence, and is kept.
    """
    margin_ns = MARGIN_NS if isinstance(stream, JointStream | SignalStream) else 0
    inside = np.flatnonzero(rows.time_ns < stop_ns + margin_ns)
    return rows.select(slice(inside[-1] + 1 if len(inside) else 0))


def _unknown_take(take_id: str, start_ns: int) -> dict[str, Any]:
    """Metadata for a take whose supervisor's journal was lost in a crash."""
    return dict.fromkeys(
        ("boot_id", "station", "shift", "operator", "configuration_sha256"), ""
    ) | {
        "id": take_id,
        "start_ns": start_ns,
        "started_at": time_of(take_id),
        "interruption": "its description was lost in a crash",
        "rig_revision": 0,
        "required_streams": (),
        "latencies": {},
        "calibrated": False,
        "check": (),
        "configuration": {},
        "software": {},
    }
