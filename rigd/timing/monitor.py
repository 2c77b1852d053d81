"""Turns joints and tracked frames into windows, live or offline."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from rigd.timing.frames import FrameHistory, Points, WindowFrames
from rigd.timing.kernels import likelihoods, residuals, sample, with_slack
from rigd.timing.matching import MovingArm, window_evidence
from rigd.timing.motion import AFTER_NS, Motion, is_usable, usable_tracks
from rigd.timing.rig.evidence import RigidTimer, warm_up_rigid
from rigd.timing.rig.learned import LearnedCamera
from rigd.timing.window import CLEAR_TRAVEL_RAD, Window, WindowEvidence
from rigd_drivers.streams import JointStream, SignalStream

PATIENCE_NS = 1_500_000_000  # How long a window waits for a silent joint stream.
JOINTS_AHEAD_NS = 2_000_000_000  # Recorded joints are fed ahead, so that no window waits.
# With more holes or a shorter span, a picture that does follow the joints may seem not to.
PATCHY_HOLE_SHARE, PATCHY_SPAN_NS = 0.15, 1_500_000_000

# Each with `time_ns` and rows. A signal counts only if it is a flange's pose.
Joints = Sequence[tuple[JointStream | SignalStream, ArrayLike, ArrayLike]]
Frames = Sequence[tuple[int, Points]]


def warm_up() -> None:
    """Compile the kernels, or load them from numba's cache."""
    lengths = np.full((1, 1), 2, np.intp)
    residuals(np.zeros((1, 1, 2)), np.arange(2.0), np.ones(5), np.zeros((2, 2, 1)), lengths)
    likelihoods(np.zeros((1, 4, 1)), lengths[0], np.zeros(1))
    sample(np.zeros((2, 1)), np.zeros((1, 1)), 1)
    with_slack(np.zeros((2, 1)), np.zeros((3, 1)), np.ones(4))
    warm_up_rigid()


class SkewMonitor:
    """Takes joints and tracked frames as they come, and gives each camera's windows.

    `inter_coded` says that the frames were decoded from video with predicted frames.
    """

    def __init__(self, inter_coded: bool = False, wrist_cameras: Collection[str] = ()) -> None:
        self._inter_coded = inter_coded
        self._wrist_cameras = wrist_cameras
        self._cameras: defaultdict[str, FrameHistory] = defaultdict(FrameHistory)
        self._learned: defaultdict[str, LearnedCamera] = defaultdict(LearnedCamera)
        self._rigid: dict[str, RigidTimer] = {}
        self._motion = Motion()

    def use(self, camera: str, learned: LearnedCamera | None) -> None:
        """Time this camera by what was learned of it, from the next window that is solved."""
        learned = learned or LearnedCamera()
        if learned == self._learned[camera]:
            return
        self._learned[camera] = learned
        self._rigid.pop(camera, None)
        if learned.model:
            self._rigid[camera] = RigidTimer(learned.model, self._motion)

    def add_joints(
        self, stream: JointStream | SignalStream, time_ns: ArrayLike, position: ArrayLike
    ) -> None:
        """Add one row, or many. A signal counts only if it is a flange's pose."""
        self._motion.add(stream, time_ns, position)

    def add_frame(self, camera: str, time_ns: int, points: Points) -> None:
        self._cameras[camera].add(int(time_ns), points)

    def cut(self, stream: str) -> None:
        """Mark a break: what this camera or joint stream sends next does not continue the last."""
        self._motion.cut(stream)
        if stream in self._cameras:
            self._cameras[stream].cut()

    def solve(self) -> list[Window]:
        """The windows whose data has arrived since the last call."""
        windows = []
        for camera, history in self._cameras.items():
            while history.waiting and self._is_ready(history.waiting[0], history.latest_ns):
                windows.append(self._solve(camera, history.waiting.popleft()))
        self._motion.forget_old()
        return windows

    def flush(self, camera: str, stop_ns: int) -> list[Window]:
        """The camera's remaining windows up to `stop_ns`, from the joints that are there."""
        history = self._cameras[camera]
        history.close(int(stop_ns))
        windows = []
        while history.waiting and history.waiting[0].start_ns < stop_ns:
            windows.append(self._solve(camera, history.waiting.popleft()))
        return windows

    def _is_ready(self, frames: WindowFrames, latest_frame_ns: int) -> bool:
        if abs(latest_frame_ns - frames.stop_ns) > PATIENCE_NS:
            return True
        latest = [history.latest_ns or 0 for history in self._motion.states()]
        return bool(latest) and min(latest) >= frames.stop_ns + AFTER_NS

    def _solve(self, camera: str, frames: WindowFrames) -> Window:
        arms, travel_rad = self._motion.find(frames.start_ns, frames.stop_ns)
        span_ns = frames.span_ns
        patchy = frames.holes_ns > PATCHY_HOLE_SHARE * span_ns or span_ns < PATCHY_SPAN_NS
        window = Window(camera, frames.start_ns, frames.stop_ns, travel_rad, patchy=patchy)
        if not is_usable(frames, arms):
            return window
        if (timer := self._rigid.get(camera)) is None:
            return replace(window, evidence=self._without_model(camera, frames, arms))
        sight = timer.sight(frames, arms, self._inter_coded)
        if rigid := sight and timer.evidence(sight):
            return replace(window, evidence=rigid, method="rigid")
        if sight is None and max(travel_rad.values()) < CLEAR_TRAVEL_RAD:
            return window  # To look further back would only count earlier motion again.
        evidence = self._without_model(camera, frames, arms)
        if rigid := sight and evidence and timer.evidence(sight, evidence.best_ms):
            return replace(window, evidence=rigid, method="rigid")
        return replace(window, evidence=evidence)

    def _without_model(
        self, camera: str, frames: WindowFrames, arms: list[MovingArm]
    ) -> WindowEvidence | None:
        if camera in self._wrist_cameras:  # Its picture cannot be the leader's.
            arms = [replace(arm, find_command=lambda: None) for arm in arms]
        if (tracks := usable_tracks(frames, arms, self._inter_coded)) is None:
            return None
        return window_evidence(tracks, arms, frames.stop_ns, self._learned[camera].slack)


def measure(
    joints: Joints,
    camera: str,
    frames: Iterable[tuple[int, Points]],
    inter_coded: bool = False,
    on_wrist: bool = False,
    learned: LearnedCamera | None = None,
) -> list[Window]:
    """One camera's windows in a recorded episode, by the live monitor. It reads `frames` once."""
    monitor = SkewMonitor(inter_coded, [camera] if on_wrist else [])
    monitor.use(camera, learned)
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
