"""Writes an episode's file. Pictures stream through, so memory does not grow with them."""

import json
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import h5py
import msgpack
import numpy as np

from rigd.episode import layout
from rigd.episode.assembly import Assembly, Track
from rigd.episode.evidence import Estimates
from rigd.episode.meta import Meta
from rigd.episode.rows import Columns
from rigd.episode.seal import USER_BLOCK_BYTES, seal
from rigd.gates.verdict import Verdict
from rigd.timing.window import METHOD
from rigd_drivers.streams import Stream

CHUNK_BYTES = 1 << 20
NOT_ATTRIBUTES = {"name", "kind", "hardware", "warnings", "loop"}  # They are in /meta alone.


def write_episode(
    path: Path,
    assembly: Assembly,
    videos: Mapping[str, Path],
    meta: Meta,
    estimates: Estimates,
    verdict: Verdict,
) -> None:
    # Through a Python file, so that a full disk is an OSError, and never a wrong file.
    with path.open("w+b") as raw, h5py.File(raw, "w", userblock_size=USER_BLOCK_BYTES) as file:
        file.attrs.update(format=layout.FORMAT, format_version=layout.FORMAT_VERSION)
        file["meta"] = meta.model_dump_json()
        file["calibration"] = assembly.calibration or "null"
        file["verdict"] = verdict.model_dump_json()
        file[layout.ESTIMATES] = estimates.model_dump_json()
        file[layout.WINDOWS] = np.frombuffer(msgpack.packb(assembly.evidence), np.uint8)
        file["evidence"].attrs["method"] = METHOD
        for name in (*layout.GROUPS.values(), layout.MEASURES):
            file.create_group(name)
        for name, rows in assembly.rows.items():
            track = assembly.tracks[name]
            group = file[layout.GROUPS[track.stream.kind]].create_group(name)
            _write_attributes(group, track.stream, track.codec)
            _write_columns(group, rows.columns)
            if rows.measures:
                _write_columns(file[layout.MEASURES].create_group(name), rows.measures)
            if track.stream.kind == "camera":
                _write_video(group, videos.get(name))
            elif track.stream.kind == "depth":
                _write_depth(group, track, len(rows))
    seal(path)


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
    """HDF5 strings end at a NUL. /meta keeps the text exactly."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")


def _write_columns(group: h5py.Group, columns: Columns) -> None:
    for name, column in columns.items():
        group[name] = column


def _write_video(group: h5py.Group, video: Path | None) -> None:
    if video is None:
        _write_bytes(group, "video", 0, ())
        return
    with video.open("rb") as file:
        chunks = iter(partial(file.read, CHUNK_BYTES), b"")
        _write_bytes(group, "video", video.stat().st_size, chunks)


def _write_depth(group: h5py.Group, track: Track, count: int) -> None:
    offsets = group["offsets"] = np.cumsum([0, *track.packet_sizes[:count]], dtype=np.int64)
    _write_bytes(group, "data", int(offsets[-1]), (data for data, _ in track.packets(count)))


def _write_bytes(group: h5py.Group, name: str, size: int, chunks: Iterable[bytes]) -> None:
    dataset = group.create_dataset(name, (size,), np.uint8)
    position = 0
    for chunk in chunks:
        dataset[position : position + len(chunk)] = np.frombuffer(chunk, np.uint8)
        position += len(chunk)
