"""Turns joints and tracked frames into windows, live or offline."""

import sys
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rigd.timing.frames import CONTEXT_NS, FrameHistory, Stretch
from rigd.timing.joints import JointHistory
from rigd.timing.kernels import likelihoods, residuals
from rigd.timing.links import behind_play, on_springs, sample
from rigd.timing.matching import Arm, match
from rigd.timing.points import Points
from rigd.timing.smoothing import Path
from rigd.timing.tracks import MIN_ROWS, best_end, lay_out
from rigd.timing.window import CANDIDATES_MS, MOVING_RAD, Evidence, Window
from rigd_drivers.streams import JointStream

BEFORE_NS = 800_000_000
AFTER_NS = 350_000_000
PATIENCE_NS = 1_500_000_000  # How long a window waits for a silent joint stream.
MAX_HOLE_SHARE = 0.5  # Corners slip across holes, and what is left can match at any skew.
PATCHY_HOLE_SHARE = 0.15
PATCHY_SPAN_NS = 1_500_000_000
BLAS_MODULE = "scipy.linalg.cython_blas"


def warm_up() -> None:
    """Compile the kernels, or load them from numba's cache."""
    # numba loads all of scipy.linalg only to learn whether there is a BLAS. No kernel uses one.
    modules: dict[str, Any] = sys.modules
    modules.setdefault(BLAS_MODULE, None)
    lengths = np.full((1, 1), 2, np.intp)
    residuals(np.zeros((1, 1, 2)), np.arange(2.0), np.ones(5), np.zeros((2, 2, 1)), lengths)
    likelihoods(np.zeros((1, 4, 1)), lengths[0], np.zeros(1))
    sample(np.zeros((2, 1)), np.zeros((1, 1)), 1)
    on_springs(np.zeros((2, 1)), 0.0)
    behind_play(np.zeros((2, 1)), 0.0)
    if modules[BLAS_MODULE] is None:
        del modules[BLAS_MODULE]


class SkewMonitor:
    def __init__(self, inter_coded: bool = False, wrist_cameras: Collection[str] = ()) -> None:
        """`inter_coded` says that the frames were decoded from video with predicted frames."""
        self._inter_coded = inter_coded
        self._wrist_cameras = wrist_cameras
        self._joints: dict[str, JointHistory] = {}
        self._cameras: defaultdict[str, FrameHistory] = defaultdict(FrameHistory)
        self._motion = lru_cache(1)(self._find_motion)

    def add_joints(self, stream: JointStream, time_ns: ArrayLike, position: ArrayLike) -> None:
        """One row, or many."""
        if stream.convention != "absolute" or not stream.names:
            return
        history = self._joints.get(stream.name)
        if history is None or history.stream.names != stream.names:
            history = self._joints[stream.name] = JointHistory(stream)
        history.add(time_ns, position)
        self._motion.cache_clear()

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
        frames.close(int(stop_ns))
        windows = []
        while frames.waiting and frames.waiting[0].start_ns < stop_ns:
            windows.append(self._solve(camera, frames.waiting.popleft()))
        return windows

    def _is_ready(self, stretch: Stretch, latest_frame_ns: int) -> bool:
        if abs(latest_frame_ns - stretch.stop_ns) > PATIENCE_NS:
            return True
        latest = [h.latest_ns or 0 for h in self._joints.values() if h.stream.role == "state"]
        return bool(latest) and min(latest) >= stretch.stop_ns + AFTER_NS

    def _solve(self, camera: str, stretch: Stretch) -> Window:
        arms, travel_rad = self._motion(stretch.start_ns, stretch.stop_ns)
        span_ns, holes_ns = stretch.time_ns[-1] - stretch.time_ns[0], stretch.holes_ns
        usable = arms and holes_ns <= MAX_HOLE_SHARE * span_ns
        evidence = self._evidence(stretch, arms) if usable else None
        if evidence and camera in self._wrist_cameras:  # Its picture cannot be the leader's.
            evidence = replace(evidence, command_advantage=None)
        patchy = bool(holes_ns > PATCHY_HOLE_SHARE * span_ns or span_ns < PATCHY_SPAN_NS)
        return Window(camera, stretch.start_ns, stretch.stop_ns, travel_rad, evidence, patchy)

    def _find_motion(self, start_ns: int, stop_ns: int) -> tuple[list[Arm], dict[str, float]]:
        """The arms that moved in a window or before it, and how far each went within it."""
        arms = []
        travel_rad: dict[str, float] = {}
        for history in self._joints.values():
            if history.stream.role == "state" and (state := _path(history, start_ns, stop_ns)):
                name, own_s = history.stream.arm, (start_ns - stop_ns) / 1e9
                travel_rad[name] = max(travel_rad.get(name, 0.0), history.travel_rad(state, own_s))
                if history.travel_rad(state, -CONTEXT_NS / 1e9) > MOVING_RAD:
                    arms.append(Arm(name, state, partial(self._command, name, start_ns, stop_ns)))
        return arms, travel_rad

    def _command(self, arm: str, start_ns: int, stop_ns: int) -> Path | None:
        """What a leader arm in view would follow."""
        for role in ("leader", "command"):
            for history in self._joints.values():
                if (history.stream.arm, history.stream.role) == (arm, role):
                    return _path(history, start_ns, stop_ns)
        return None

    def _evidence(self, stretch: Stretch, arms: list[Arm]) -> Evidence | None:
        """Only frames that have joints at every candidate skew are compared."""
        first_s = max(arm.state.start_s for arm in arms) + CANDIDATES_MS[-1] / 1e3
        last_s = min(arm.state.stop_s for arm in arms) + CANDIDATES_MS[0] / 1e3
        time_s = (stretch.time_ns - stretch.stop_ns) / 1e9
        covered = slice(*np.searchsorted(time_s, [first_s, last_s]))
        time_s, points = time_s[covered], stretch.points[covered]
        if len(time_s) < MIN_ROWS:
            return None
        end = best_end(time_s, points, (stretch.start_ns - stretch.stop_ns) / 1e9)
        tracks = lay_out(time_s[:end], points[:end], self._inter_coded)
        return None if tracks is None else match(tracks, arms, stretch.stop_ns)


def _path(history: JointHistory, start_ns: int, stop_ns: int) -> Path | None:
    first_ns, last_ns = stop_ns - CONTEXT_NS - BEFORE_NS, stop_ns + AFTER_NS
    return history.path(first_ns, last_ns, (start_ns + stop_ns) // 2, stop_ns)
