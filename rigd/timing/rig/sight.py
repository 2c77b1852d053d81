"""What one window shows of a rig: its moving corners, and the bodies that they may be on."""

from dataclasses import dataclass

import numpy as np

from rigd.timing.frames import WindowFrames
from rigd.timing.motion import AFTER_NS, BEFORE_NS, Motion
from rigd.timing.rig.learned import ArmView
from rigd.timing.rig.links import Bodies, bodies_of, reading_path, readings
from rigd.timing.rig.pieces import MIN_FRAMES, MIN_TRAVEL_PX, Pieces
from rigd.timing.smoothing import GRID_S, Floats, JointPath
from rigd.timing.tracks import FreshFrames, fresh_frames, positions

SPAN_S = 1.2  # A window's own second, and a little before it.
MIN_PIECES = 4
MARGIN_S = 0.05  # A frame needs joints this far around it, for the shutter and the filter.
PAST_STEP_S, PAST_ROWS = 0.2, 60


@dataclass(frozen=True)
class Sight:
    """One window's corners and bodies, timed from `stop_ns`."""

    stop_ns: int
    fresh: FreshFrames
    bodies: dict[str, Bodies]  # By arm.

    def pieces(self, skew_ms: float) -> Pieces:
        """Each corner's path through the frames that have joints at this skew."""
        seen_s = self.fresh.time_s - skew_ms / 1e3
        inside = np.ones(len(seen_s), bool)
        for own in self.bodies.values():
            places = own.places(seen_s)
            inside &= places > PAST_ROWS + MARGIN_S / GRID_S
            inside &= places < len(own.camera_from_body) - MARGIN_S / GRID_S
        inside &= bool(self.bodies)
        return _pieces(self.fresh.time_s[inside], self.fresh.xy[inside])


def look(frames: WindowFrames, bodies: dict[str, Bodies], inter_coded: bool) -> Sight | None:
    """None if too few corners move."""
    time_s = (frames.time_ns - frames.stop_ns) / 1e9
    own = frames.points[np.searchsorted(time_s, -SPAN_S) :]
    xy = positions(frames.points, np.unique(np.concatenate([points.ids for points in own])))
    xy = xy[:, _travel_px(xy[-len(own) :]) > MIN_TRAVEL_PX]
    if xy.shape[1] < MIN_PIECES or (fresh := fresh_frames(time_s, xy, inter_coded)) is None:
        return None
    first = min(int(np.searchsorted(fresh.time_s, -SPAN_S)), len(fresh.time_s) - MIN_FRAMES)
    fresh = FreshFrames(fresh.time_s[first:], fresh.xy[first:], fresh.jitter_ms, fresh.wander_ms)
    return Sight(frames.stop_ns, fresh, bodies)


class ArmPast:
    """One arm as a camera sees it. It remembers enough to know where each link is in its play."""

    def __init__(self, view: ArmView) -> None:
        self._view = view
        self._rows: Floats | None = None
        self._last: tuple[int, JointPath] | None = None

    def bodies(self, motion: Motion, frames: WindowFrames) -> Bodies | None:
        model, stop_ns = self._view.model, frames.stop_ns
        history = motion.histories.get(model.stream)
        if history is None or not {each.channel for each in model.readings} <= {
            *history.stream.names
        }:
            return None
        first_ns = stop_ns - round(1e9 * SPAN_S) - BEFORE_NS
        stretch = history.stretch(first_ns, stop_ns + AFTER_NS, (frames.start_ns + stop_ns) // 2)
        if stretch is None:
            return None
        values = readings(model, history.stream, stretch.time_ns, stretch.rows)
        if (path := reading_path(stretch.time_ns, values, stop_ns)) is None:
            return None
        if self._rows is None or self._last is None:
            self._rows = np.tile(path.position[0], (PAST_ROWS, 1))
        else:
            origin_ns, last = self._last
            until_s = min(last.stop_s, path.start_s + (stop_ns - origin_ns) / 1e9)
            passed = last.at(np.arange(last.start_s, until_s, PAST_STEP_S))
            self._rows = np.vstack([self._rows, passed])[-PAST_ROWS:]
        self._last = stop_ns, path
        position = np.vstack([self._rows, path.position])
        return bodies_of(self._view, JointPath(path.start_s - PAST_ROWS * GRID_S, position))


def _pieces(time_s: Floats, xy: Floats) -> Pieces:
    """Each corner's first unbroken run of frames, if it is long enough and goes far enough."""
    present = np.vstack([np.isfinite(xy).all(axis=2), np.zeros(xy.shape[1], bool)])
    firsts = present.argmax(axis=0)
    counts = (~present & (np.arange(len(present))[:, None] >= firsts)).argmax(axis=0) - firsts
    tracks = np.flatnonzero(counts >= MIN_FRAMES)
    steps = np.arange(counts.max(initial=MIN_FRAMES))
    rows = firsts[tracks, None] + np.minimum(steps, counts[tracks, None] - 1)
    pieces = Pieces(time_s[rows], xy[rows, tracks[:, None]], counts[tracks], 0 * tracks)
    return pieces.only(_travel_px(pieces.xy.swapaxes(0, 1)) > MIN_TRAVEL_PX)


def _travel_px(xy: Floats) -> Floats:
    return np.asarray((np.fmax.reduce(xy) - np.fmin.reduce(xy)).max(axis=1))
