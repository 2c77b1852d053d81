"""A piece of an episode as rows: their times, their pictures and their numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rigd.episode.video import nominal_rate
from rigd.errors import did_you_mean
from rigd.export import timeline
from rigd.export.midway import midway_rows
from rigd.export.pieces import Piece
from rigd.export.rows import Pairing, camera_rows, grid_rows, keeps_rate, pair, period_ns
from rigd.export.take import Take, UnfitError
from rigd.export.timeline import Times
from rigd.export.vectors import Vectors, sampled
from rigd_drivers.streams import CameraStream, DepthStream

SECOND_NS = 1_000_000_000
MOST_UNCOVERED_NS = SECOND_NS
SPARE_ROWS = 1  # Cameras out of phase differ by a frame, and a row is cheaper than encoding again.

# Their times, the frames of those cameras that are already chosen, and which rows to keep.
_Rows = tuple[Times, dict[str, Times], NDArray[np.bool_]]


def reference_of(take: Take) -> CameraStream | None:
    """The camera whose frames are the rows: by default the first in the station file."""
    cameras, options = take.streams("camera"), take.options
    if options.fps or not options.has_rows:
        return None
    if not cameras:
        raise UnfitError("It has no camera to take rows from. Give --fps.")
    name = options.reference or _cameras_in_order(take)[0]
    if name not in cameras:
        raise UnfitError(f"It has no camera '{name}'. {did_you_mean(name, cameras)}")
    return _camera(take, name)


def fps_of(take: Take) -> int | None:
    reference = reference_of(take)
    return max(1, round(nominal_rate(reference))) if reference else take.options.fps


@dataclass(frozen=True)
class Table:
    take: Take
    channels: Vectors
    fps: int
    time_ns: Times
    reference: str | None
    frames: dict[str, Times]  # Of the cameras that were chosen along with the rows.

    def __len__(self) -> int:
        return len(self.time_ns)

    @cached_property
    def vectors(self) -> dict[str, NDArray[np.float32]]:
        options, step_ns = self.take.options, SECOND_NS // self.fps
        found = {
            key: sampled(channels, self.time_ns, options.align, step_ns)
            for key, channels in self.channels.items()
        }
        if options.action == "next-state":
            found["action"] = one_row_ahead(found["action"])
        return found

    @cached_property
    def pairings(self) -> dict[str, Pairing]:
        colour = {name: self._colour(name) for name in self.take.streams("camera")}
        return colour | {name: self._depth(name, colour) for name in self.take.streams("depth")}

    def offset_ns(self, name: str) -> Times:
        """How much older each picture is than its row's state. It has the sign of a skew."""
        return self._state_ns - _exposed_ns(self.take, name)[self.pairings[name].frames]

    @cached_property
    def _state_ns(self) -> Times:
        if self.take.options.align == "physical":
            return self.time_ns
        state = self.channels["state"][0].series
        held = timeline.latest(_aligned_ns(self.take, state.stream.name), self.time_ns)
        return np.asarray(state.columns["time_ns"][held])

    def _colour(self, name: str) -> Pairing:
        options, frame_ns = self.take.options, _aligned_ns(self.take, name)
        if name in self.frames:
            return Pairing(self.frames[name], self.time_ns - frame_ns[self.frames[name]])
        limit_ns = None
        if options.has_videos:
            limit_ms = options.pairing_limit_ms
            limit_ns = SECOND_NS / self.fps if limit_ms is None else limit_ms * 1e6
        return pair(frame_ns, self.time_ns, options.align, limit_ns)

    def _depth(self, name: str, colour: dict[str, Pairing]) -> Pairing:
        """It goes with the picture of its own camera."""
        stream, frame_ns = self.take.meta.streams[name], _aligned_ns(self.take, name)
        if not isinstance(stream, DepthStream) or stream.camera not in colour:
            return pair(frame_ns, self.time_ns, self.take.options.align, None)
        seen_ns = _exposed_ns(self.take, stream.camera)[colour[stream.camera].frames]
        frames = timeline.nearest(_exposed_ns(self.take, name), seen_ns)
        return Pairing(frames, self.time_ns - frame_ns[frames])


def one_row_ahead(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """The last row stays, so that nothing comes from beyond a cut."""
    return np.concatenate([values[1:], values[-1:]])


def table_of(take: Take, channels: Vectors, piece: Piece) -> Table:
    reference, fps, options = reference_of(take), fps_of(take), take.options
    assert fps is not None
    cameras = take.streams("camera")
    is_midway = cameras and options.align == "physical" and options.edition > 1
    row_ns, frames, keep = (_midway if is_midway else _on_the_clock)(take, reference, fps)
    keep &= (row_ns >= piece.start_ns) & (row_ns < piece.stop_ns)
    joints = {c.series.stream.name for each in channels.values() for c in each}
    for name in [*cameras, *sorted(joints & take.streams("joints").keys())]:
        keep &= _covered(take, name, row_ns)
    kept = {name: own[keep] for name, own in frames.items()}
    return Table(take, channels, fps, row_ns[keep], reference.name if reference else None, kept)


def _midway(take: Take, reference: CameraStream | None, fps: int) -> _Rows:
    names, limit_ms = _cameras_in_order(take), take.options.pairing_limit_ms
    lead = reference or max((_camera(take, n) for n in names), key=lambda c: round(nominal_rate(c)))
    names.sort(key=lambda name: name != lead.name)
    row_ns, frames = midway_rows(
        [_exposed_ns(take, name) for name in names],
        fps,
        on_grid=reference is None,
        limit_ns=None if limit_ms is None else limit_ms * 1e6,
    )
    return row_ns, dict(zip(names, frames, strict=True)), np.ones(len(row_ns), bool)


def _on_the_clock(take: Take, reference: CameraStream | None, fps: int) -> _Rows:
    """Rows at the reference's own times, or on an even grid, which other frames are then put to."""
    aligned_ns = {name: _aligned_ns(take, name) for name in take.streams("camera")}
    frames = {}
    if reference:
        exposed_ns = _exposed_ns(take, reference.name)
        row_ns, own = camera_rows(exposed_ns, aligned_ns[reference.name], SECOND_NS / fps)
        slot_ns, _ = camera_rows(exposed_ns, exposed_ns, SECOND_NS / fps)
        frames = {reference.name: own} if keeps_rate(slot_ns, fps) else {}
    if not frames:
        first_ns = min((int(each[0]) for each in aligned_ns.values()), default=take.meta.start_ns)
        row_ns = grid_rows(first_ns, take.meta.stop_ns, fps)
    count = len(row_ns)
    if take.options.has_videos:
        counts = (len(each) for name, each in aligned_ns.items() if name not in frames)
        count = min((n for n in counts if n >= count - SPARE_ROWS), default=count)
    return row_ns, frames, np.arange(len(row_ns)) < count


def _cameras_in_order(take: Take) -> list[str]:
    """As in the station file."""
    cameras = take.streams("camera")
    return [n for n in dict.fromkeys([*take.meta.required_streams, *cameras]) if n in cameras]


def _camera(take: Take, name: str) -> CameraStream:
    stream = take.meta.streams[name]
    assert isinstance(stream, CameraStream)
    return stream


def _exposed_ns(take: Take, name: str) -> Times:
    return timeline.rising(take.recording.streams[name].columns["time_ns"])


def _aligned_ns(take: Take, name: str) -> Times:
    return timeline.rising(timeline.times_of(take.recording.streams[name], take.options.align))


def _covered(take: Take, name: str, row_ns: Times) -> NDArray[np.bool_]:
    """Nothing is made up for a row before a stream begins or after it ends."""
    time_ns = _aligned_ns(take, name)
    reach_ns = 1.5 * period_ns(time_ns)
    first_ns = time_ns[0] - (reach_ns if take.options.align == "physical" else 0)
    if (
        max(time_ns[0] - take.meta.start_ns, take.meta.stop_ns - time_ns[-1])
        > MOST_UNCOVERED_NS + reach_ns
    ):
        raise UnfitError(f"{name} covers only a part of it. --without {name} would take it.")
    return np.asarray((row_ns >= first_ns) & (row_ns <= time_ns[-1] + reach_ns))
