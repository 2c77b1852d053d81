"""What one window shows of a rig: its moving corners, and the bodies that they may be on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rigd.timing.frames import WINDOW_NS, WindowFrames
from rigd.timing.matching import MovingArm
from rigd.timing.motion import AFTER_NS, BEFORE_NS, Motion
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import ArmView
from rigd.timing.rig.links import Bodies, bodies_of, can_read, reading_path
from rigd.timing.rig.pieces import MIN_FRAMES, MIN_TRAVEL_PX, Pieces, pieces_of, travel_px
from rigd.timing.smoothing import GRID_S, Floats, JointPath
from rigd.timing.tracks import FreshFrames, fresh_frames, positions

SPAN_S = 1.2  # A window's own second, and a little before it.
MIN_PIECES = 4  # Fewer corners can fit by chance.
MARGIN_S = 0.05  # A frame needs joints this far around it, for the shutter and the search.
# Where a link lies in its play depends on where its joint last turned, and not on how long ago.
# So a path is led in by a few rows from the motion before it, however old that is.
PAST_ROWS, PAST_STEP_S = 60, 0.2
SPEED_EVERY_FRAMES = 45  # A few dozen samples give the median well enough.
SPEED_TIMES_S = np.linspace(-2, 0, 21)  # Long enough that a turn does not look slow.


@dataclass(frozen=True)
class Sight:
    """One window's corners and bodies, timed from `stop_ns`."""

    stop_ns: int
    fresh: FreshFrames
    bodies: dict[str, Bodies]  # By arm.
    speed_rad_s: float  # Of the quickest of those arms, around the window.

    def pieces(self, skew_ms: float) -> Pieces:
        """Each corner's path through the frames that have joints at this skew."""
        seen_s = self.fresh.time_s - skew_ms / 1e3
        first_s = max(own.start_s for own in self.bodies.values())
        last_s = min(b.start_s + GRID_S * len(b.camera_from_body) for b in self.bodies.values())
        inside = (seen_s > first_s + MARGIN_S) & (seen_s < last_s - MARGIN_S)
        return pieces_of(self.fresh.time_s[inside], self.fresh.xy[inside])


def look(
    frames: WindowFrames, arms: list[MovingArm], bodies: dict[str, Bodies], inter_coded: bool
) -> Sight | None:
    """None if too few corners move. Repeats and jitter are judged on all of the frames."""
    time_s = (frames.time_ns - frames.stop_ns) / 1e9
    own = frames.points[np.searchsorted(time_s, -SPAN_S) :]
    xy = positions(frames.points, np.unique(np.concatenate([points.ids for points in own])))
    xy = xy[:, travel_px(xy[-len(own) :]) > MIN_TRAVEL_PX]
    if xy.shape[1] < MIN_PIECES or (fresh := fresh_frames(time_s, xy, inter_coded)) is None:
        return None
    first = max(0, min(int(np.searchsorted(fresh.time_s, -SPAN_S)), len(fresh.time_s) - MIN_FRAMES))
    fresh = replace(fresh, time_s=fresh.time_s[first:], xy=fresh.xy[first:])
    speed_rad_s = max((_speed_rad_s(arm.state) for arm in arms if arm.name in bodies), default=0)
    return Sight(frames.stop_ns, fresh, bodies, speed_rad_s)


def usual_speed_rad_s(footages: Sequence[Footage], arms: Collection[str]) -> float | None:
    """The median speed of these arms, in the seconds of the footage in which one moves."""
    speeds = []
    for footage in footages:
        motion = Motion()
        for stream in footage.streams:
            motion.add(*stream)
        for start_ns, _ in footage.frames[::SPEED_EVERY_FRAMES]:
            moving, _ = motion.find(start_ns, start_ns + WINDOW_NS)
            speeds.append(max((_speed_rad_s(a.state) for a in moving if a.name in arms), default=0))
    return float(np.median([speed for speed in speeds if speed])) if any(speeds) else None


def _speed_rad_s(path: JointPath) -> float:
    """The root mean square of the joints' speed, all together."""
    steps = np.diff(path.at(SPEED_TIMES_S), axis=0) / np.diff(SPEED_TIMES_S)[:, None]
    return float(np.sqrt((steps**2).sum(axis=1).mean()))


class SeenArm:
    """One arm as a camera sees it. It remembers enough to know where each link is in its play."""

    def __init__(self, view: ArmView) -> None:
        self._view = view
        self._last: tuple[int, JointPath, Floats] | None = None  # Its origin, path and past.

    def bodies(self, motion: Motion, frames: WindowFrames) -> Bodies | None:
        """The bodies around a window. None if the stream does not have what the model reads."""
        model, stop_ns = self._view.model, frames.stop_ns
        history = motion.histories.get(model.stream)
        if history is None or not can_read(model, history.stream):
            return None
        first_ns = stop_ns - round(1e9 * SPAN_S) - BEFORE_NS
        stretch = history.stretch(first_ns, stop_ns + AFTER_NS, (frames.start_ns + stop_ns) // 2)
        if (path := stretch and reading_path(model, history.stream, [stretch], stop_ns)) is None:
            return None
        past = self._past(path, stop_ns)
        self._last = stop_ns, path, past
        bodies = bodies_of(self._view, JointPath(0, np.vstack([past, path.position])))
        return Bodies(path.start_s, bodies.camera_from_body[PAST_ROWS:], bodies.is_world)

    def _past(self, path: JointPath, origin_ns: int) -> Floats:
        if self._last is None:
            return np.tile(path.position[0], (PAST_ROWS, 1))
        last_ns, last, past = self._last
        until_s = min(last.stop_s, path.start_s + (origin_ns - last_ns) / 1e9)
        since = last.at(np.arange(last.start_s, until_s, PAST_STEP_S))
        return np.vstack([past, since])[-PAST_ROWS:]
