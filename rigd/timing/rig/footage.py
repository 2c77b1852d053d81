"""The motion that a rig is learned from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from numpy.typing import ArrayLike

from rigd.timing.frames import MAX_GAP_NS, MIN_PERIOD_NS, Points
from rigd_drivers.streams import JointStream, SignalStream


@dataclass(frozen=True)
class Footage:
    """A stretch of one camera, with the arms' streams. It has a skew of its own."""

    frames: Sequence[tuple[int, Points]]  # Each with its `time_ns`.
    # Each with `time_ns` and rows. A signal is a flange's pose.
    streams: Sequence[tuple[JointStream | SignalStream, ArrayLike, ArrayLike]]
    size: tuple[int, int]  # The tracked picture's width and height.
    inter_coded: bool = False
    near_ms: float | None = None  # Its skew, if that is roughly known.


def of_first_rig(footages: Sequence[Footage]) -> list[Footage]:
    """The footages whose picture's size, and whose streams' channels, are the first one's."""
    names = {stream.name: stream.names for first in footages[:1] for stream, _, _ in first.streams}
    return [
        footage
        for footage in footages
        if footage.size == footages[0].size
        and all(names.get(own.name, own.names) == own.names for own, _, _ in footage.streams)
    ]


def unbroken(footage: Footage) -> list[Footage]:
    """Its parts between gaps and leaps of the clock, with only the frames that a window uses."""
    parts: list[list[tuple[int, Points]]] = []
    for frame in footage.frames:
        if not parts or abs(since_ns := frame[0] - parts[-1][-1][0]) > MAX_GAP_NS:
            parts.append([frame])
        elif since_ns >= MIN_PERIOD_NS:
            parts[-1].append(frame)
    return [replace(footage, frames=frames) for frames in parts]
