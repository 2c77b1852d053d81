"""A piece of an episode as rows: their times, their pictures and their numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rigd.episode.video import nominal_rate
from rigd.errors import did_you_mean
from rigd.export import timeline
from rigd.export.episode import InputEpisode, UnfitError
from rigd.export.midway import midway_rows
from rigd.export.pieces import Piece
from rigd.export.rows import Pairing, camera_rows, grid_rows, keeps_rate, pair, period_ns
from rigd.export.shape import Shape
from rigd.export.timeline import Times
from rigd.export.vectors import Vectors
from rigd_drivers.streams import CameraStream, DepthStream

SECOND_NS = 1_000_000_000
MOST_UNCOVERED_NS = SECOND_NS
CAMERA_DTYPES = {"frame": "int64", "offset_ns": "int64", "repeat": "bool"}
SPARE_ROWS = 1  # Cameras out of phase differ by a frame, and a row is cheaper than encoding again.

# The rows' times, the frames of those cameras that are already chosen, and which rows to keep.
_Rows = tuple[Times, dict[str, Times], NDArray[np.bool_]]


def reference_of(episode: InputEpisode) -> CameraStream | None:
    """The camera whose frames are the rows: by default the first in the station file."""
    cameras, options = episode.streams("camera"), episode.options
    if options.fps or not episode.needs.has_rows:
        return None
    if not cameras:
        raise UnfitError("It has no camera to take rows from. Give --fps.")
    name = options.reference or _cameras_in_order(episode)[0]
    if name not in cameras:
        raise UnfitError(f"It has no camera '{name}'. {did_you_mean(name, cameras)}")
    return _camera(episode, name)


def fps_of(episode: InputEpisode) -> int | None:
    reference = reference_of(episode)
    return max(1, round(nominal_rate(reference))) if reference else episode.options.fps


@dataclass(frozen=True)
class Table:
    """A piece's rows. Its numbers and pairings are worked out when first asked for."""

    episode: InputEpisode
    channels: Vectors
    fps: int
    time_ns: Times
    reference: str | None
    frames: dict[str, Times]  # Of the cameras that were chosen along with the rows.

    def __len__(self) -> int:
        return len(self.time_ns)

    @cached_property
    def vectors(self) -> dict[str, NDArray[np.float32]]:
        align, step_ns = self.episode.options.align, SECOND_NS // self.fps
        found = {
            key: np.stack([c.at(self.time_ns, align, step_ns) for c in own], 1, dtype=np.float32)
            for key, own in self.channels.items()
        }
        if self.episode.options.action == "next-state":
            found["action"] = one_row_ahead(found["action"])
        return found

    @cached_property
    def pairings(self) -> dict[str, Pairing]:
        colour = {name: self._colour(name) for name in self.episode.streams("camera")}
        return colour | {name: self._depth(name, colour) for name in self.episode.streams("depth")}

    def offset_ns(self, name: str) -> Times:
        """How much older each picture is than its row's state. It has the sign of a skew."""
        return self._state_ns - _exposed_ns(self.episode, name)[self.pairings[name].frames]

    def capture_columns(self) -> dict[str, NDArray[Any]]:
        """The columns that say how each row was made. No policy takes them as an input."""
        found: dict[str, NDArray[Any]] = {"time_ns": self.time_ns}
        for name, pairing in self.pairings.items():
            found[f"frame.{name}"] = pairing.frames
            found[f"offset_ns.{name}"] = self.offset_ns(name)
            found[f"repeat.{name}"] = pairing.repeats
        return found

    @cached_property
    def _state_ns(self) -> Times:
        if self.episode.options.align == "physical":
            return self.time_ns
        state = self.channels["state"][0].series
        held = timeline.latest(_aligned_ns(self.episode, state.stream.name), self.time_ns)
        return np.asarray(state.columns["time_ns"][held])

    def _colour(self, name: str) -> Pairing:
        options, frame_ns = self.episode.options, _aligned_ns(self.episode, name)
        if name in self.frames:
            return Pairing(self.frames[name], self.time_ns - frame_ns[self.frames[name]])
        limit_ns = None
        if self.episode.needs.has_video_rows:
            limit_ms = options.pairing_limit_ms
            limit_ns = SECOND_NS / self.fps if limit_ms is None else limit_ms * 1e6
        return pair(frame_ns, self.time_ns, options.align, limit_ns)

    def _depth(self, name: str, colour: dict[str, Pairing]) -> Pairing:
        """Pairs a depth stream with the rows, by way of its own camera's pictures."""
        stream, frame_ns = self.episode.recorded.streams[name], _aligned_ns(self.episode, name)
        if not isinstance(stream, DepthStream) or stream.camera not in colour:
            return pair(frame_ns, self.time_ns, self.episode.options.align, None)
        seen_ns = _exposed_ns(self.episode, stream.camera)[colour[stream.camera].frames]
        frames = timeline.nearest(_exposed_ns(self.episode, name), seen_ns)
        return Pairing(frames, self.time_ns - frame_ns[frames])


def capture_dtypes(shape: Shape) -> dict[str, str]:
    """The types of a table's `capture_columns`."""
    cameras = [*shape.cameras, *shape.depth]
    own = {f"{key}.{name}": dtype for name in cameras for key, dtype in CAMERA_DTYPES.items()}
    return {"time_ns": "int64"} | own


def one_row_ahead(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each row's next. The last row is repeated, so that nothing comes from beyond a cut."""
    return np.concatenate([values[1:], values[-1:]])


def table_of(episode: InputEpisode, channels: Vectors, piece: Piece) -> Table:
    reference, fps, options = reference_of(episode), fps_of(episode), episode.options
    assert fps is not None
    cameras = episode.streams("camera")
    is_midway = cameras and options.align == "physical" and options.edition > 1
    row_ns, frames, keep = (_midway if is_midway else _at_fixed_times)(episode, reference, fps)
    keep &= (row_ns >= piece.start_ns) & (row_ns < piece.stop_ns)
    joints = {c.series.stream.name for each in channels.values() for c in each}
    for name in [*cameras, *sorted(joints & episode.streams("joints").keys())]:
        keep &= _covered(episode, name, row_ns)
    kept = {name: own[keep] for name, own in frames.items()}
    return Table(episode, channels, fps, row_ns[keep], reference.name if reference else None, kept)


def _midway(episode: InputEpisode, reference: CameraStream | None, fps: int) -> _Rows:
    names, limit_ms = _cameras_in_order(episode), episode.options.pairing_limit_ms
    lead = reference or max(
        (_camera(episode, n) for n in names), key=lambda c: round(nominal_rate(c))
    )
    names.sort(key=lambda name: name != lead.name)
    row_ns, frames = midway_rows(
        [_exposed_ns(episode, name) for name in names],
        fps,
        on_grid=reference is None,
        limit_ns=None if limit_ms is None else limit_ms * 1e6,
    )
    return row_ns, dict(zip(names, frames, strict=True)), np.ones(len(row_ns), bool)


def _at_fixed_times(episode: InputEpisode, reference: CameraStream | None, fps: int) -> _Rows:
    """Rows at the reference's own times, or on an even grid, which other frames are then put to."""
    aligned_ns = {name: _aligned_ns(episode, name) for name in episode.streams("camera")}
    frames = {}
    if reference:
        exposed_ns = _exposed_ns(episode, reference.name)
        row_ns, own = camera_rows(exposed_ns, aligned_ns[reference.name], SECOND_NS / fps)
        slot_ns, _ = camera_rows(exposed_ns, exposed_ns, SECOND_NS / fps)
        frames = {reference.name: own} if keeps_rate(slot_ns, fps) else {}
    if not frames:
        first_ns = min(
            (int(each[0]) for each in aligned_ns.values()), default=episode.recorded.start_ns
        )
        row_ns = grid_rows(first_ns, episode.recorded.stop_ns, fps)
    count = len(row_ns)
    if episode.needs.has_video_rows:
        counts = (len(each) for name, each in aligned_ns.items() if name not in frames)
        count = min((n for n in counts if n >= count - SPARE_ROWS), default=count)
    return row_ns, frames, np.arange(len(row_ns)) < count


def _cameras_in_order(episode: InputEpisode) -> list[str]:
    """The exported cameras, in the station file's order."""
    cameras = episode.streams("camera")
    in_order = dict.fromkeys([*episode.recorded.required_streams, *cameras])
    return [name for name in in_order if name in cameras]


def _camera(episode: InputEpisode, name: str) -> CameraStream:
    stream = episode.recorded.streams[name]
    assert isinstance(stream, CameraStream)
    return stream


def _exposed_ns(episode: InputEpisode, name: str) -> Times:
    return timeline.rising(episode.recording.streams[name].columns["time_ns"])


def _aligned_ns(episode: InputEpisode, name: str) -> Times:
    return timeline.rising(
        timeline.times_of(episode.recording.streams[name], episode.options.align)
    )


def _covered(episode: InputEpisode, name: str, row_ns: Times) -> NDArray[np.bool_]:
    """Which rows lie within a stream's span, so that nothing is made up for them."""
    time_ns = _aligned_ns(episode, name)
    reach_ns = 1.5 * period_ns(time_ns)
    first_ns = time_ns[0] - (reach_ns if episode.options.align == "physical" else 0)
    uncovered_ns = time_ns[0] - episode.recorded.start_ns, episode.recorded.stop_ns - time_ns[-1]
    if max(uncovered_ns) > MOST_UNCOVERED_NS + reach_ns:
        raise UnfitError(f"{name} covers only a part of it. --without {name} would take it.")
    return np.asarray((row_ns >= first_ns) & (row_ns <= time_ns[-1] + reach_ns))
