"""Writes an episode's file. Pictures stream through, so memory does not grow with them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import msgpack
import numpy as np

from rigd.episode import layout
from rigd.episode.evidence import Estimates
from rigd.episode.layout import USER_BLOCK_BYTES
from rigd.episode.meta import Meta
from rigd.episode.records import EvidenceRecord
from rigd.gates.verdict import Verdict
from rigd.timing.window import METHOD
from rigd_drivers.series import Series
from rigd_drivers.streams import Stream

CHUNK_BYTES = 1 << 20
NOT_ATTRIBUTES = {"name", "kind", "hardware", "warnings", "loop"}  # They are in /meta alone.


@dataclass(frozen=True)
class Video:
    """A camera's pictures, as an MP4 file. A camera that gave none has no path."""

    codec: str | None
    path: Path | None


@dataclass(frozen=True)
class DepthFrames:
    """A depth stream's encoded frames, and the size of each."""

    codec: str | None
    sizes_bytes: Sequence[int]
    frames: Iterable[bytes]


@dataclass(frozen=True)
class EpisodeContent:
    """All that goes into an episode's file, wherever it was recorded."""

    meta: Meta
    verdict: Verdict
    estimates: Estimates
    streams: Mapping[str, Series]
    pictures: Mapping[str, Video | DepthFrames]  # Of each camera and depth stream.
    calibration_json: str | None = None
    evidence: Sequence[EvidenceRecord] = ()


def write_episode(path: Path, content: EpisodeContent) -> None:
    # Through a Python file, so that a full disk is an OSError, and never a wrong file.
    with path.open("w+b") as raw, h5py.File(raw, "w", userblock_size=USER_BLOCK_BYTES) as file:
        file.attrs.update(format=layout.FORMAT, format_version=layout.FORMAT_VERSION)
        file["meta"] = content.meta.model_dump_json()
        file["calibration"] = content.calibration_json or "null"
        file["verdict"] = content.verdict.model_dump_json()
        file[layout.ESTIMATES] = content.estimates.model_dump_json()
        file[layout.WINDOWS] = np.frombuffer(msgpack.packb(content.evidence), np.uint8)
        file["evidence"].attrs["method"] = METHOD
        for name in (*layout.GROUPS.values(), layout.MEASURES):
            file.create_group(name)
        for name, series in content.streams.items():
            pictures = content.pictures.get(name)
            group = file[layout.GROUPS[series.stream.kind]].create_group(name)
            _write_attributes(group, series.stream, pictures.codec if pictures else None)
            group.update(series.columns)
            if series.measures:
                file[layout.MEASURES].create_group(name).update(series.measures)
            if isinstance(pictures, Video):
                _write_video(group, pictures.path)
            elif pictures:
                offsets = group["offsets"] = np.cumsum([0, *pictures.sizes_bytes], dtype=np.int64)
                _write_bytes(group, "data", int(offsets[-1]), pictures.frames)
    layout.seal(path)


def _write_attributes(group: h5py.Group, stream: Stream, codec: str | None) -> None:
    described = stream.model_dump(mode="json", exclude=NOT_ATTRIBUTES) | {"codec": codec}
    for key, value in described.items():
        if key in ("names", "units") and value is not None:
            group.attrs[key] = np.array([_printable(text) for text in value], h5py.string_dtype())
        elif isinstance(value, dict | list):
            group.attrs[key] = json.dumps(value)
        elif value is not None:
            group.attrs[key] = _printable(value) if isinstance(value, str) else value


def _printable(text: str) -> str:
    """Replace each NUL, which would end an HDF5 string. /meta keeps the text exactly."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")


def _write_video(group: h5py.Group, video: Path | None) -> None:
    if video is None:
        _write_bytes(group, "video", 0, ())
        return
    with video.open("rb") as file:
        chunks = iter(partial(file.read, CHUNK_BYTES), b"")
        _write_bytes(group, "video", video.stat().st_size, chunks)


def _write_bytes(group: h5py.Group, name: str, size: int, chunks: Iterable[bytes]) -> None:
    dataset = group.create_dataset(name, (size,), np.uint8)
    position = 0
    for chunk in chunks:
        dataset[position : position + len(chunk)] = np.frombuffer(chunk, np.uint8)
        position += len(chunk)
