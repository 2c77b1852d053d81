"""Wraps another author's reader, so that each way in which it fails names it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rigd.jobs import guarded_items
from rigd.plugins import Plugin
from rigd_drivers.datasets import DatasetError, limits
from rigd_drivers.datasets.episode import DatasetEpisode, EpisodeSource, Reader, ReadOptions
from rigd_drivers.frames import Form, FrameSource
from rigd_drivers.series import Series
from rigd_drivers.streams import CameraStream, DepthStream, Stream

T = TypeVar("T")

MOST_SPARE_FRAMES = 20_000  # Beyond a camera's rows. More are taken for an endless loop.


def guarded(plugin: Plugin[Reader]) -> Reader:
    """The reader, with its time limited and its results checked. It raises only DatasetError."""
    if plugin.is_built_in:
        return plugin.record
    guard = _Guard(plugin)
    return replace(plugin.record, find=guard.find, read=guard.read)


@dataclass(frozen=True)
class _Guard:
    plugin: Plugin[Reader]

    def find(self, path: Path, options: ReadOptions) -> list[EpisodeSource]:
        return self.call("find", lambda: _checked_sources(self.plugin.record.find(path, options)))

    def read(self, source: EpisodeSource, options: ReadOptions) -> DatasetEpisode:
        episode = self.call("read", lambda: _checked(self.plugin.record.read(source, options)))
        return replace(
            episode,
            frames={
                name: _GuardedFrames(self, name, frames, episode.streams[name])
                for name, frames in episode.frames.items()
            },
            unopened={n: f"The {self.plugin} says: {why}" for n, why in episode.unopened.items()},
        )

    def call(self, step: str, function: Callable[[], T]) -> T:
        (result,) = self.each(step, lambda: [function()])
        return result

    def each(self, step: str, produce: Callable[[], Iterable[T]]) -> Iterator[T]:
        limit_s = self.plugin.record.time_limit_s
        return guarded_items(str(self.plugin), step, produce, limit_s, DatasetError)


@dataclass(frozen=True)
class _GuardedFrames:
    guard: _Guard
    name: str
    source: FrameSource
    series: Series

    def frames(self, form: Form) -> Iterator[NDArray[Any]]:
        return self.guard.each(f"a frame of '{self.name}'", lambda: self._checked(form))

    def is_inter_coded(self) -> bool:
        return self.guard.call(f"a frame of '{self.name}'", self.source.is_inter_coded)

    def _checked(self, form: Form) -> Iterator[NDArray[Any]]:
        stream, rows = self.series.stream, len(self.series.columns["time_ns"])
        assert isinstance(stream, CameraStream | DepthStream)
        size = f"{stream.width}x{stream.height}"
        for row, frame in enumerate(self.source.frames(form)):
            is_fit = np.shape(frame)[:2] == (stream.height, stream.width)
            _require(is_fit, f"Picture {row} is not {size}, as its stream says")
            _require(row < rows + MOST_SPARE_FRAMES, f"It has far more pictures than {rows} rows")
            yield frame


def _checked_sources(found: object) -> list[EpisodeSource]:
    wrong = "It must give a list of rigd.EpisodeSource, which is empty for another format"
    if not isinstance(found, Iterable):
        raise DatasetError(f"{wrong}.")
    sources = list(islice(found, limits.MOST_EPISODES + 1))
    _require(all(isinstance(source, EpisodeSource) for source in sources), wrong)
    _require(len(sources) <= limits.MOST_EPISODES, "It gave millions of episodes")
    for name, count in Counter(source.id for source in sources).most_common(1):
        _require(count == 1, f"It gave {count} episodes the ID '{name}'")
    return sources


def _checked(episode: DatasetEpisode) -> DatasetEpisode:
    """The episode with plain containers, and with its numbers as the gates expect them."""
    _require(isinstance(episode, DatasetEpisode), "It must give a rigd.DatasetEpisode")
    _require(isinstance(episode.streams, dict), "`streams` must be a dict of rigd.Series by name")
    streams = {name: _checked_series(name, series) for name, series in episode.streams.items()}
    pictured = {name for name, each in streams.items() if each.stream.kind in ("camera", "depth")}
    _require(
        set(episode.frames) == pictured
        and all(isinstance(frames, FrameSource) for frames in episode.frames.values()),
        f"`frames` needs a rigd.Video or rigd.Stills for exactly these: {sorted(pictured)}",
    )
    has_joints = any(each.stream.kind == "joints" for each in streams.values())
    _require(has_joints or pictured, "It gave no joints or camera")
    _require(not isinstance(episode.notes, str), "`notes` must be a list of sentences")
    notes, unopened = list(map(str, episode.notes)), dict(episode.unopened)
    return DatasetEpisode(streams, dict(episode.frames), notes=notes, unopened=unopened)


def _checked_series(name: str, series: Series) -> Series:
    is_series = isinstance(series, Series) and isinstance(series.stream, Stream)
    _require(isinstance(name, str) and is_series, f"{name!r} must be a rigd.Series of a stream")
    columns = {key: np.asarray(column) for key, column in series.columns.items()}
    stream, time_ns = series.stream, columns.get("time_ns", np.zeros(0))
    is_times = time_ns.ndim == 1 and time_ns.size and time_ns.dtype.kind in "iu"
    _require(is_times, f"`time_ns` of '{name}' must be a list of integers, and not empty")
    columns["time_ns"] = time_ns.astype(np.int64)
    is_short = int(time_ns.max()) - int(time_ns.min()) <= limits.LONGEST_S * 10**9
    _require(is_short, f"The times of '{name}' span over {limits.LONGEST_S:,} s")
    for key, column in columns.items():
        is_fit = column.shape[:1] == time_ns.shape
        _require(is_fit, f"`{key}` of '{name}' is not as long as `time_ns`")
    if stream.kind == "joints" or stream.kind == "signal":
        key = "position" if stream.kind == "joints" else "values"
        shape = len(time_ns), len(stream.names)
        is_fit = key in columns and columns[key].shape == shape and len(stream.units) == shape[1]
        _require(is_fit, f"'{name}' needs a unit and a column of `{key}` for each of its names")
        columns[key] = columns[key].astype(np.float64)
    return replace(series, columns=columns)


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise DatasetError(f"{otherwise}.")
