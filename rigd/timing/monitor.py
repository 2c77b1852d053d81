"""Turns joints and tracked frames into windows, live or offline."""

from collections import defaultdict

import numpy as np
from numpy.typing import ArrayLike

from rigd.timing.frames import FrameHistory, Stretch
from rigd.timing.joints import JointHistory
from rigd.timing.kernels import likelihoods
from rigd.timing.matching import match
from rigd.timing.points import Points
from rigd.timing.window import Window
from rigd_drivers.streams import JointStream

BEFORE_NS = 800_000_000
AFTER_NS = 350_000_000
PATIENCE_NS = 1_500_000_000  # How long a window waits for a silent joint stream.


def warm_up() -> None:
    """Compile the kernels, or load them from numba's cache."""
    likelihoods(np.zeros((1, 2, 1)), np.eye(2), np.zeros((2, 2)), np.array([2], np.intp))


class SkewMonitor:
    def __init__(self) -> None:
        self.search_widely = False
        self._joints: dict[str, JointHistory] = {}
        self._cameras: defaultdict[str, FrameHistory] = defaultdict(FrameHistory)

    def warm_up(self) -> None:
        warm_up()

    def add_joints(self, stream: JointStream, time_ns: ArrayLike, position: ArrayLike) -> None:
        """One row, or many."""
        if stream.convention != "absolute" or not stream.names:
            return
        history = self._joints.get(stream.name)
        if history is None or history.stream.names != stream.names:
            history = self._joints[stream.name] = JointHistory(stream)
        history.add(time_ns, position)

    def add_frame(self, camera: str, time_ns: int, points: Points) -> None:
        self._cameras[camera].add(int(time_ns), points)

    def cut(self, stream: str) -> None:
        """What this camera or joint stream sends next does not continue what it sent before."""
        if stream in self._joints:
            self._joints[stream].cut()
        if stream in self._cameras:
            self._cameras[stream].cut()

    def solve(self) -> list[Window]:
        """The windows whose data has arrived since the last call."""
        windows = []
        for camera, frames in self._cameras.items():
            while frames.waiting and self._is_ready(frames.waiting[0], frames.latest_ns):
                windows.append(self._solve(camera, frames.waiting.popleft()))
        for history in self._joints.values():
            history.forget_old()
        return windows

    def flush(self, camera: str, stop_ns: int) -> list[Window]:
        """The camera's remaining windows up to `stop_ns`, from the joints that are there."""
        frames = self._cameras[camera]
        frames.close(stop_ns)
        windows = []
        while frames.waiting and frames.waiting[0].start_ns < stop_ns:
            windows.append(self._solve(camera, frames.waiting.popleft()))
        return windows

    def _is_ready(self, stretch: Stretch, latest_frame_ns: int) -> bool:
        if abs(latest_frame_ns - stretch.stop_ns) > PATIENCE_NS:
            return True
        latest = [history.latest_ns or 0 for history in self._joints.values()]
        return bool(latest) and min(latest) >= stretch.stop_ns + AFTER_NS

    def _solve(self, camera: str, stretch: Stretch) -> Window:
        span = (int(stretch.time_ns[0]) - BEFORE_NS, stretch.stop_ns + AFTER_NS)
        states = {}
        for history in self._joints.values():
            if history.stream.role == "state":
                path = history.path(*span, stretch.start_ns, stretch.stop_ns)
                if path is not None:
                    states[history.stream.arm] = path
        return match(camera, stretch, states)
