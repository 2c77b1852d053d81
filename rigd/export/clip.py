"""One episode of the export, as a format is given it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rigd.export import manifest
from rigd.export.manifest import Settings
from rigd.export.pieces import Piece, is_subtask, segments_of
from rigd.export.records import CameraRecord, Record, SegmentRecord
from rigd.export.robots import robot_type
from rigd.export.table import Table, table_of
from rigd.export.take import Take
from rigd.export.timeline import Times
from rigd.export.vectors import row_vectors
from rigd.export.video import Footage
from rigd_calib.model import Calibration

HASH_DIGITS = 16
RECORDED = {"started_at", "rig_revision", "shift", "held_out", "configuration_sha256", "software"}
FREE_TEXT = {"hardware", "loop", "warnings"}  # Of a stream's description.


@dataclass(frozen=True)
class Place:
    """Where it stands in the export."""

    index: int
    split: str
    index_in_split: int
    first_row: int
    task_index: int
    snapshot: str | None


@dataclass(frozen=True)
class Clip:
    take: Take
    piece: Piece
    place: Place
    settings: Settings
    folder: Path

    @cached_property
    def table(self) -> Table:
        return table_of(self.take, row_vectors(self.take), self.piece)

    def frames(self, name: str) -> Times:
        """The frames of a camera that it shows."""
        if self.take.options.has_rows:
            return self.table.pairings[name].frames
        time_ns = self.take.recording.streams[name].columns["time_ns"]
        return np.flatnonzero((time_ns >= self.piece.start_ns) & (time_ns < self.piece.stop_ns))

    def footage(self, name: str) -> Footage:
        return Footage(self.take, name, self.frames(name), self.settings.shape.cameras[name].codec)

    @cached_property
    def segments(self) -> list[SegmentRecord]:
        return [
            SegmentRecord(kind=each.kind, text=each.text, start_s=start_s, stop_s=stop_s)
            for each in segments_of(self.take)
            if (start_s := self._seconds(each.start_ns)) < (stop_s := self._seconds(each.stop_ns))
        ]

    @cached_property
    def subtasks(self) -> list[str]:
        """For each row, the text of the latest segment that holds it."""
        texts, fps = [""] * len(self.table), self.table.fps
        for each in self.segments:
            first, after = round(each.start_s * fps), round(each.stop_s * fps)
            if is_subtask(each):
                texts[first:after] = [each.text] * (after - first)
        return texts

    def _seconds(self, time_ns: int) -> float:
        """The place in the export's own time, where row i is at i / fps."""
        if self.take.options.has_rows:
            return int(np.searchsorted(self.table.time_ns, time_ns)) / self.table.fps
        start_ns, stop_ns = self.piece.start_ns, self.piece.stop_ns
        return (min(max(time_ns, start_ns), stop_ns) - start_ns) / 1e9

    @cached_property
    def documents(self) -> dict[str, tuple[str, str]]:
        """The paths and texts of what many episodes share."""
        streams = self.take.meta.model_dump(mode="json", include={"streams"})["streams"]
        for stream in streams.values():
            for key in FREE_TEXT & stream.keys():
                stream[key] = _each_text(stream[key], self.take.names.hidden)
        text = json.dumps(streams, indent=1, sort_keys=True) + "\n"
        digest = hashlib.sha256(text.encode()).hexdigest()[:HASH_DIGITS]
        found = {"streams": (f"{manifest.FOLDER}/streams/{digest}.json", text)}
        if self.calibration:
            path = f"{manifest.FOLDER}/calibrations/{self.calibration.content_hash}.json"
            added = _each_text(self.calibration.model_extra, self.take.names.hidden)
            found["calibration"] = (path, self.calibration.model_copy(update=added).to_json())
        return found

    @cached_property
    def calibration(self) -> Calibration | None:
        stored = self.take.episode.calibration
        return Calibration.model_validate(stored) if stored else None

    @cached_property
    def record(self) -> Record:
        take, has_rows = self.take, self.take.options.has_rows
        why = take.source.rejudged_because
        return Record(
            index=self.place.index,
            split=self.place.split,
            rows=len(self.table) if has_rows else 0,
            duration_s=round(self._seconds(self.piece.stop_ns), 6),
            task=self.piece.task,
            id=take.meta.id,
            sha256=take.sha256,
            snapshot=self.place.snapshot,
            start_ns=self.piece.start_ns,
            stop_ns=self.piece.stop_ns,
            labels=take.labels.model_dump(mode="json", exclude={"notes"}),
            segments=self.segments,
            reference=self.table.reference if has_rows else None,
            cameras={name: self._camera(name) for name in take.streams("camera", "depth")},
            flags=list(take.source.flags),
            revision=take.source.revision,
            rejudged_because=why and take.names.hidden(why),
            loosened=list(take.source.loosened),
            robot=robot_type(take),
            calibration=self.documents["calibration"][0] if self.calibration else None,
            streams=self.documents["streams"][0],
            recorded=_recorded(take),
            pseudonym_key=take.source.pseudonyms.key_id,
        )

    def _camera(self, name: str) -> CameraRecord:
        take, options = self.take, self.take.options
        latency, skew = take.meta.latencies.get(name), take.recording.skews.get(name)
        is_video = name in self.settings.shape.cameras and options.format not in ("aloha", "rlds")
        record = CameraRecord(
            copied=is_video and self.footage(name).is_copied,
            latency_ms=latency.latency_ms if latency and latency.source != "off" else None,
            skew_ms=skew.skew_ms if skew else None,
        )
        if not options.has_rows:
            return record
        pairing = self.table.pairings[name]
        figures = {
            "repeats": int(pairing.repeats.sum()),
            "offset_ms": round(float(self.table.offset_ns(name).mean()) / 1e6, 3),
            "worst_offset_ms": round(float(np.abs(self.table.offset_ns(name)).max()) / 1e6, 3),
            "pairing_error_ms": round(float(np.abs(pairing.error_ns).max()) / 1e6, 3),
        }
        return record.model_copy(update=figures)


def _recorded(take: Take) -> dict[str, Any]:
    """Where and by whom. A station that is named after a person gets a pseudonym too."""
    meta, names, pseudonyms = take.meta, take.names, take.source.pseudonyms
    is_personal = names.hidden(meta.station) != meta.station
    return meta.model_dump(mode="json", include=RECORDED) | {
        "operator": pseudonyms.of(meta.operator),
        "consent": meta.consent and pseudonyms.of(meta.consent),
        "station": pseudonyms.of(meta.station) if is_personal else meta.station,
        "card": meta.card and _each_text(meta.card.model_dump(), names.hidden),
        "scene": meta.scene and names.hidden(meta.scene),
        "variation": _each_text(meta.variation, names.hidden_in_instruction),
    }


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    """JSON, with that change made to every text in it."""
    if isinstance(value, dict):
        return {key: _each_text(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_each_text(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
