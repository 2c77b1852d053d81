"""One episode of the export, as a format is given it."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rigd.config.sections import VideoSettings
from rigd.episode.learned_geometry import LearnedGeometry
from rigd.export import manifest
from rigd.export.episode import InputEpisode
from rigd.export.manifest import ExportSettings
from rigd.export.pieces import Piece, is_subtask, segments_of
from rigd.export.records import CameraRecord, EpisodeRecord, SegmentRecord
from rigd.export.robots import robot_type
from rigd.export.skews import Skews
from rigd.export.table import Table, table_of
from rigd.export.timeline import Times
from rigd.export.vectors import row_vectors
from rigd.export.video import OutputVideo
from rigd.store.corrections import with_corrections
from rigd_calib.model import Calibration

HASH_DIGITS = 16
RECORDED = {"started_at", "rig_revision", "shift", "held_out", "configuration_sha256", "software"}
FREE_TEXT = {"hardware", "loop", "warnings"}  # Of a stream's description.

T = TypeVar("T")


@dataclass(frozen=True)
class Position:
    """Where a clip stands among the export's episodes, rows and tasks."""

    index: int
    split: str
    index_in_split: int
    first_row: int
    task_index: int
    snapshot: str | None


@dataclass(frozen=True)
class Clip:
    """A piece of a recorded episode, with its rows, pictures and provenance."""

    episode: InputEpisode
    piece: Piece
    position: Position
    settings: ExportSettings
    folder: Path
    skews: Skews

    @cached_property
    def table(self) -> Table:
        return table_of(self.episode, row_vectors(self.episode), self.piece)

    def frames(self, name: str) -> Times:
        """The indices of a stream's samples that the clip holds."""
        if self.episode.needs.has_rows:
            return self.table.pairings[name].frames
        time_ns = self.episode.recording.streams[name].columns["time_ns"]
        return np.flatnonzero((time_ns >= self.piece.start_ns) & (time_ns < self.piece.stop_ns))

    def pictures(self, name: str) -> Iterator[NDArray[Any]]:
        """Each row's RGB or depth picture."""
        return self.converted_pictures(name, np.asarray)

    def converted_pictures(self, name: str, convert: Callable[[NDArray[Any]], T]) -> Iterator[T]:
        """Each row's picture after `convert`, which is called once for one that rows share."""
        stream = (self.episode.cameras | self.episode.depth)[name]
        for index, rows in groupby(self.frames(name).tolist()):
            converted = convert(stream.frame(index))
            yield from (converted for _ in rows)

    def video(self, name: str) -> OutputVideo:
        settings = self.episode.meta["configuration"].get("video", {})
        return OutputVideo(
            self.episode.video(name),
            self.frames(name),
            self.settings.shape.cameras[name].codec,
            may_copy=not self.episode.options.encode_again,
            is_read_at_random=self.episode.needs.has_video_rows,
            recorded_quality=settings.get("quality", VideoSettings().quality),
        )

    @cached_property
    def segments(self) -> list[SegmentRecord]:
        return [
            SegmentRecord(kind=each.kind, text=each.text, start_s=start_s, stop_s=stop_s)
            for each in segments_of(self.episode)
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
        """A station time in the clip's own time, where row i is at i / fps."""
        if self.episode.needs.has_rows:
            return int(np.searchsorted(self.table.time_ns, time_ns)) / self.table.fps
        start_ns, stop_ns = self.piece.start_ns, self.piece.stop_ns
        return (min(max(time_ns, start_ns), stop_ns) - start_ns) / 1e9

    @cached_property
    def documents(self) -> dict[str, tuple[str, str]]:
        """The path and text of each provenance file that many episodes share."""
        streams = self.episode.recorded.model_dump(mode="json", include={"streams"})["streams"]
        for stream in streams.values():
            for key in FREE_TEXT & stream.keys():
                stream[key] = _each_text(stream[key], self.episode.names.hidden)
        found = {"streams": _document("streams", streams)}
        if learned := self.learned_geometry:
            cameras = {name: each.model_dump(mode="json") for name, each in learned.items()}
            found["learned_geometry"] = _document("learned_geometry", cameras)
        if self.calibration:
            path = f"{manifest.FOLDER}/calibrations/{self.calibration.content_hash}.json"
            added = _each_text(self.calibration.model_extra, self.episode.names.hidden)
            found["calibration"] = (path, self.calibration.model_copy(update=added).to_json())
        return found

    @cached_property
    def calibration(self) -> Calibration | None:
        stored = self.episode.calibration
        return Calibration.model_validate(stored) if stored else None

    @cached_property
    def learned_geometry(self) -> dict[str, LearnedGeometry]:
        """The learned lenses and poses of the exported cameras that no board has calibrated."""
        cameras = set(self.episode.streams("camera"))
        cameras -= self.calibration.cameras.keys() if self.calibration else set()
        learned = self.episode.recorded.learned_geometry
        return {name: learned[name] for name in sorted(cameras & learned.keys())}

    @cached_property
    def record(self) -> EpisodeRecord:
        episode, has_rows = self.episode, self.episode.needs.has_rows
        why, paths = episode.ref.why, {name: path for name, (path, _) in self.documents.items()}
        return EpisodeRecord(
            index=self.position.index,
            split=self.position.split,
            rows=len(self.table) if has_rows else 0,
            duration_s=round(self._seconds(self.piece.stop_ns), 6),
            task=self.piece.task,
            id=episode.recorded.id,
            sha256=episode.sha256,
            snapshot=self.position.snapshot,
            start_ns=self.piece.start_ns,
            stop_ns=self.piece.stop_ns,
            labels=episode.labels.model_dump(mode="json", exclude={"notes"}),
            segments=self.segments,
            reference=self.table.reference if has_rows else None,
            cameras={name: self._camera(name) for name in episode.streams("camera", "depth")},
            flags=list(episode.ref.flags),
            revision=episode.ref.revision,
            rejudged_because=why and episode.names.hidden(why),
            loosened=list(episode.ref.loosened),
            robot=robot_type(episode),
            calibration=paths.get("calibration"),
            learned_geometry=paths.get("learned_geometry"),
            streams=paths["streams"],
            recorded=_recorded(episode),
            pseudonym_key=episode.privacy.pseudonyms.key_id,
        )

    def _camera(self, name: str) -> CameraRecord:
        episode, needs = self.episode, self.episode.needs
        camera, corrections = episode.camera_of(name), episode.ref.corrections
        latency = with_corrections(episode.meta, corrections)["latencies"].get(name)
        is_known = latency and (latency["source"] != "off" or name in corrections)
        skew = episode.recording.skews.get(name)
        is_video = name in self.settings.shape.cameras and needs.has_video
        record = CameraRecord(
            copied=is_video and self.video(name).is_copied,
            latency_ms=latency["latency_ms"] if is_known else None,
            skew_ms=skew.skew_ms if skew else None,
            method=skew.method if skew else None,
            best_skew=self.skews.get(camera),
            correction=corrections.get(camera),
            camera=camera if camera != name else None,
        )
        if not needs.has_rows:
            return record
        pairing = self.table.pairings[name]
        figures = {
            "repeats": int(pairing.repeats.sum()),
            "offset_ms": round(float(self.table.offset_ns(name).mean()) / 1e6, 3),
            "worst_offset_ms": round(float(np.abs(self.table.offset_ns(name)).max()) / 1e6, 3),
            "pairing_error_ms": round(float(np.abs(pairing.error_ns).max()) / 1e6, 3),
        }
        return record.model_copy(update=figures)


def _document(folder: str, content: object) -> tuple[str, str]:
    """The path and text of a provenance file that is named after its content."""
    text = json.dumps(content, indent=1, sort_keys=True) + "\n"
    digest = hashlib.sha256(text.encode()).hexdigest()[:HASH_DIGITS]
    return f"{manifest.FOLDER}/{folder}/{digest}.json", text


def _recorded(episode: InputEpisode) -> dict[str, Any]:
    """Where and by whom it was recorded. A station named after a person gets a pseudonym too."""
    meta, names, pseudonyms = episode.recorded, episode.names, episode.privacy.pseudonyms
    is_personal = names.hidden(meta.station) != meta.station
    now, first = (
        {"operator": pseudonyms.of(e.operator), "consent": e.consent and pseudonyms.of(e.consent)}
        for e in (episode.ref, meta)
    )
    return meta.model_dump(mode="json", include=RECORDED) | {
        **now,
        # A withdrawal matches these too, and the file that has them may be deleted.
        **({"before_mending": first} if first != now else {}),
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
