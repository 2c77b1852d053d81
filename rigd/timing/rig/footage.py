"""The motion that a rig is learned from."""

from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from rigd.timing.frames import Points
from rigd_drivers.streams import JointStream, SignalStream


@dataclass(frozen=True)
class Footage:
    """An unbroken stretch of one camera, with the arms' streams. It has a skew of its own."""

    frames: Sequence[tuple[int, Points]]  # Each with its `time_ns`.
    # Each with `time_ns` and rows. A signal is a flange's pose.
    streams: Sequence[tuple[JointStream | SignalStream, ArrayLike, ArrayLike]]
    size: tuple[int, int]  # The tracked picture's width and height.
    inter_coded: bool = False
    near_ms: float | None = None  # Its skew, if that is roughly known.
