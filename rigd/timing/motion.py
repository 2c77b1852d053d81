"""The arms' latest streams, and how the arms moved in a window."""

from functools import lru_cache, partial

from numpy.typing import ArrayLike

from rigd.timing.frames import CONTEXT_NS, WindowFrames
from rigd.timing.joints import JointHistory, is_timeable
from rigd.timing.matching import MovingArm
from rigd.timing.smoothing import JointPath
from rigd.timing.tracks import Tracks, moving_tracks
from rigd.timing.window import CANDIDATES_MS, MOVING_RAD
from rigd_drivers.streams import JointStream, SignalStream

# Joints are needed around a window's frames, for the candidate skews and the smoothing filter.
BEFORE_NS, AFTER_NS = 800_000_000, 350_000_000
MAX_HOLE_SHARE = 0.5  # Corners slip across holes, and what is left can match at any skew.


class Motion:
    """Takes the arms' rows as they come, and gives their paths around any recent window."""

    def __init__(self) -> None:
        self.histories: dict[str, JointHistory] = {}
        self._grown: set[JointHistory] = set()
        self.find = lru_cache(1)(self._find)

    def add(self, stream: JointStream | SignalStream, time_ns: ArrayLike, rows: ArrayLike) -> None:
        history = self.histories.get(stream.name)
        if history is None or history.stream is not stream:
            if not is_timeable(stream):
                return
            if history is None or history.stream.names != stream.names:
                history = self.histories[stream.name] = JointHistory(stream)
        history.add(time_ns, rows)
        self._grown.add(history)
        self.find.cache_clear()

    def cut(self, stream: str) -> None:
        if stream in self.histories:
            self.histories[stream].cut()

    def forget_old(self) -> None:
        while self._grown:
            self._grown.pop().forget_old()

    def states(self) -> list[JointHistory]:
        """What says how each arm moves: its joints, or with none, its flange's pose."""
        states = [history for history in self.histories.values() if history.stream.role == "state"]
        jointed = {history.stream.arm for history in states if history.stream.kind == "joints"}
        return [h for h in states if h.stream.kind == "joints" or h.stream.arm not in jointed]

    def _find(self, start_ns: int, stop_ns: int) -> tuple[list[MovingArm], dict[str, float]]:
        """The arms that moved in a window or before it, and how far each went within it."""
        arms = []
        travel_rad: dict[str, float] = {}
        for history in self.states():
            if state := _path(history, start_ns, stop_ns):
                name, own_s = history.stream.arm or "", (start_ns - stop_ns) / 1e9
                travel_rad[name] = max(travel_rad.get(name, 0.0), history.travel_rad(state, own_s))
                if history.travel_rad(state, -CONTEXT_NS / 1e9) > MOVING_RAD:
                    command = partial(self._command, history, start_ns, stop_ns)
                    arms.append(MovingArm(name, state, command, history.stream.name))
        return arms, travel_rad

    def _command(self, state: JointHistory, start_ns: int, stop_ns: int) -> JointPath | None:
        """The path that a leader in view would show: the leader's, or else the command's."""
        arm, kind = state.stream.arm, state.stream.kind
        for role in ("leader", "command"):
            for history in self.histories.values():
                stream = history.stream
                if (stream.arm, stream.kind, stream.role) == (arm, kind, role):
                    return _path(history, start_ns, stop_ns)
        return None


def _path(history: JointHistory, start_ns: int, stop_ns: int) -> JointPath | None:
    first_ns, last_ns = stop_ns - CONTEXT_NS - BEFORE_NS, stop_ns + AFTER_NS
    return history.path(first_ns, last_ns, (start_ns + stop_ns) // 2, stop_ns)


def is_usable(frames: WindowFrames, arms: list[MovingArm]) -> bool:
    """Whether a window can give evidence at all."""
    return bool(arms) and frames.holes_ns <= MAX_HOLE_SHARE * frames.span_ns


def usable_tracks(frames: WindowFrames, arms: list[MovingArm], inter_coded: bool) -> Tracks | None:
    """The tracks in the frames that have joints at every candidate skew. None if too few move."""
    if not is_usable(frames, arms):
        return None
    first_s = max(arm.state.start_s for arm in arms) + CANDIDATES_MS[-1] / 1e3
    last_s = min(arm.state.stop_s for arm in arms) + CANDIDATES_MS[0] / 1e3
    return moving_tracks(frames, inter_coded, (first_s, last_s))
