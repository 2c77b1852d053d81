"""Plays one recorded episode through the live monitor."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from rigd.timing.monitor import SkewMonitor
from rigd.timing.points import Points
from rigd.timing.window import Window
from rigd_drivers.streams import JointStream

Joints = Sequence[tuple[JointStream, ArrayLike, ArrayLike]]  # Each with `time_ns` and positions.
Frames = Sequence[tuple[int, Points]]

JOINTS_AHEAD_NS = 2_000_000_000  # Joints are fed ahead of the frames, so that no window waits.


def measure(
    joints: Joints,
    camera: str,
    frames: Iterable[tuple[int, Points]],
    inter_coded: bool = False,
    on_wrist: bool = False,
) -> list[Window]:
    """One camera's windows in a recorded episode, by the live monitor. It reads `frames` once."""
    monitor = SkewMonitor(inter_coded, [camera] if on_wrist else [])
    unsent = [(stream, np.asarray(times), np.asarray(rows)) for stream, times, rows in joints]
    windows: list[Window] = []
    time_ns = sent_until_ns = None
    for time_ns, points in frames:
        if sent_until_ns is None or time_ns + JOINTS_AHEAD_NS // 2 > sent_until_ns:
            sent_until_ns = time_ns + JOINTS_AHEAD_NS
            for index, (stream, times, rows) in enumerate(unsent):
                due = int(np.searchsorted(times, sent_until_ns))
                monitor.add_joints(stream, times[:due], rows[:due])
                unsent[index] = (stream, times[due:], rows[due:])
        monitor.add_frame(camera, time_ns, points)
        windows += monitor.solve()
    return windows if time_ns is None else windows + monitor.flush(camera, time_ns + 1)
