"""Arranges a window's corners for fitting: newest row first, and repeated frames left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rigd.timing.frames import Points, WindowFrames
from rigd.timing.smoothing import Floats, upper_median
from rigd.timing.window import RECENT_NS, WHOLE

ROW_S = 1 / 15  # Frames are averaged into rows this far apart. Arms do little that is faster.
MIN_ROWS = 10  # Any arm's joints can fit a shorter track.
MIN_TRAVEL_PX = 2.0  # A corner that moves less shows only the tracker's noise.
EARLIER_ENDS_S = np.linspace(0, 0.67, 5)  # Each still lies within the window's own second.
LASTING_S = 0.85  # A corner that lasted this long has MIN_ROWS rows, with a few to spare.
LASTING_SHARE = 0.6  # Of the most lasting corners that any of those ends has.
# A frame is a repeat when its corners make under this share of the step that they make around it.
REPEAT_STEP_SHARE = 0.2
CLEAR_STEP_PX = 0.15  # Among smaller steps, noise looks like a repeat.
MAX_STEP_PX = 5.0  # Steps are cut here, so that one corner that slips cannot decide.
MIN_MOVING_CORNERS = 4  # Fewer may stop or stumble together by chance.
# Up to the first share of frames, repeats are accidents. From the second, they are the rule.
HABITUAL_REPEATS = (0.15, 0.3)
# An inter-frame codec leaves a slow corner behind, by 0.003 to 0.018 px with common settings.
CODEC_DEAD_BAND_PX = 0.014
CODEC_SOFTNESS_PX = 0.05  # The correction fades for smaller steps, whose direction is noise.
JITTER_STEP_PX = 0.5  # A slower corner's noise would pass for milliseconds of jitter.
JITTER_SPAN_PERIODS = 6.5  # Across a longer gap, no cubic follows the motion.


@dataclass(frozen=True)
class Tracks:
    """The paths of one window's moving corners, from its newest row backwards."""

    frame_s: Floats
    frames_per_row: int
    row_s: Floats
    xy: Floats  # [row, axis, track]
    depths: NDArray[np.intp]  # [depth, track]: its rows in all, and its recent ones.
    newest_y_px: Floats  # Each corner's height in the picture, in the newest frame.
    jitter_ms: float | None = None
    wander_ms: float = 0.0  # How far polling lets a frame's true age stray from its mean.

    @property
    def lengths(self) -> NDArray[np.intp]:
        return np.asarray(self.depths[WHOLE])

    def only(self, keep: NDArray[np.bool_]) -> Self:
        xy, depths = self.xy[..., keep].copy(), self.depths[:, keep].copy()
        return replace(self, xy=xy, depths=depths, newest_y_px=self.newest_y_px[keep])


@dataclass(frozen=True)
class FreshFrames:
    """Corners in the frames that repeat no other, with a codec's trail taken out."""

    time_s: Floats
    xy: Floats  # [frame, track, axis], and NaN where a corner is not followed.
    jitter_ms: float | None
    wander_ms: float


def _usable_frame_count(time_s: Floats, points: Sequence[Points], since_s: float) -> int:
    """How many frames to use. A wrist camera that sweeps its corners away is read just before."""
    ends = np.searchsorted(time_s, np.maximum(time_s[-1] - EARLIER_ENDS_S, since_s))
    ends = np.minimum(ends, len(time_s) - 1)
    starts = np.searchsorted(time_s, time_s[ends] - LASTING_S)
    lasting = [
        len(np.intersect1d(points[start].ids, points[end].ids, True)) if start else 0
        for start, end in zip(starts, ends, strict=True)
    ]
    return 1 + int(ends[np.argmax(np.array(lasting) >= LASTING_SHARE * max(lasting))])


def moving_tracks(
    frames: WindowFrames, inter_coded: bool, span_s: tuple[float, float] = (-np.inf, np.inf)
) -> Tracks | None:
    """A window's moving corners, followed back through `span_s`. None if there are none."""
    time_s = (frames.time_ns - frames.stop_ns) / 1e9
    inside = slice(*np.searchsorted(time_s, span_s))
    time_s, points = time_s[inside], frames.points[inside]
    if len(time_s) < MIN_ROWS:
        return None
    end = _usable_frame_count(time_s, points, (frames.start_ns - frames.stop_ns) / 1e9)
    time_s, xy = time_s[:end], _follow_back(points[:end])
    xy = xy[:, np.fmax.reduce(np.abs(xy - xy[-1])).max(axis=1) > MIN_TRAVEL_PX / 2]
    if (fresh := fresh_frames(time_s, xy, inter_coded)) is None:
        return None
    tracks = _average(fresh.time_s[::-1], fresh.xy[::-1])
    tracks = replace(tracks, jitter_ms=fresh.jitter_ms, wander_ms=fresh.wander_ms)
    moving = np.ptp(tracks.xy, axis=0).max(axis=0) > MIN_TRAVEL_PX
    keep = moving & (tracks.lengths >= MIN_ROWS)
    return tracks.only(keep) if keep.any() else None


def fresh_frames(time_s: Floats, xy: Floats, inter_coded: bool) -> FreshFrames | None:
    """Leave out the repeats among moving corners' frames. None if too little is left."""
    if not xy.size:
        return None
    period_s = upper_median(np.diff(time_s))
    repeated, share = _repeats(xy, np.diff(time_s) / period_s)
    fresh = np.flatnonzero(~repeated)
    if len(fresh) < MIN_ROWS:
        return None
    # A picture that is shown again and again is, on average, as old as the middle of its run.
    habit = float(np.interp(share, HABITUAL_REPEATS, (0, 1)))
    run_s = time_s[np.append(fresh[1:], len(time_s)) - 1] - time_s[fresh]
    frame_s, xy = time_s[fresh] + habit * run_s / 2, xy[fresh]
    period_ms = 1e3 * period_s
    jitter_ms = _jitter_ms(frame_s, xy)
    if jitter_ms is not None:
        jitter_ms = float(np.hypot(jitter_ms, habit * period_ms * np.sqrt(share * (1 - share))))
    if inter_coded:
        step = np.nan_to_num(np.gradient(xy, axis=0))
        size = np.sqrt((step**2).sum(axis=2, keepdims=True) + CODEC_SOFTNESS_PX**2)
        xy = xy + CODEC_DEAD_BAND_PX * step / size
    return FreshFrames(frame_s, xy, jitter_ms, habit * period_ms / 12**0.5)


def _follow_back(points: Sequence[Points]) -> Floats:
    """The `positions` of the last frame's corners, back to where each was last unbroken."""
    xy = positions(points, np.unique(points[-1].ids[np.isfinite(points[-1].xy).all(axis=1)]))
    xy[np.logical_or.accumulate(~np.isfinite(xy[::-1, :, 0] + xy[::-1, :, 1]))[::-1]] = np.nan
    return xy


def positions(points: Sequence[Points], wanted: NDArray[np.uint32]) -> Floats:
    """Where the corners with these rising ids are, as [frame, track, axis]. NaN where absent."""
    ids = np.concatenate([frame.ids for frame in points])
    frames = np.repeat(np.arange(len(points)), [len(frame.ids) for frame in points])
    tracks = np.searchsorted(wanted, ids)
    tracks[np.append(wanted, 0)[tracks] != ids] = len(wanted)  # A spare one takes all the others.
    xy: Floats = np.full((len(points), len(wanted) + 1, 2), np.nan)
    xy[frames, tracks] = np.concatenate([frame.xy for frame in points])
    return xy[:, :-1]


def _repeats(xy: Floats, periods: Floats) -> tuple[NDArray[np.bool_], float]:
    """Which frames repeat the one before, and their share of those where that can be told.

    Frames lie `periods` apart. The long step across a gap must not dwarf those beside it.
    """
    moves = (xy[1:] - xy[:-1]) ** 2
    steps: Floats = np.full(xy.shape[:2], np.nan)
    steps[1:] = np.sqrt(moves[..., 0] + moves[..., 1]) / periods[:, None]
    near = np.zeros((len(steps) + 4, steps.shape[1]))
    near[2:-2] = own = np.fmax(np.minimum(steps, MAX_STEP_PX), 0)
    around = np.maximum(np.maximum(near[1:-3], near[3:-1]), np.minimum(near[:-4], near[4:]))
    around *= np.isfinite(steps)
    clear = (around > CLEAR_STEP_PX).sum(axis=1) >= MIN_MOVING_CORNERS
    repeated = clear & ((own * around).sum(axis=1) < REPEAT_STEP_SHARE * (around**2).sum(axis=1))
    return repeated, float(repeated.sum() / max(clear.sum(), MIN_ROWS))


def _jitter_ms(time_s: Floats, xy: Floats) -> float | None:
    """How far all corners together run ahead of, or behind, a cubic through the frames around."""
    around = np.arange(2, len(time_s) - 2)[:, None] + np.array([-2, -1, 1, 2])
    apart_s = time_s[around] - time_s[2:-2, None]
    weights = np.linalg.inv(np.vander(apart_s.ravel(), 4, True).reshape(-1, 4, 4))[:, :2]
    fit = weights @ xy[around].reshape(*around.shape, -1)
    off, velocity = xy[2:-2].reshape(len(fit), -1) - fit[:, 0], fit[:, 1]
    fast = np.abs(velocity) * apart_s[:, 2:3] > JITTER_STEP_PX
    unbroken = apart_s[:, 3] - apart_s[:, 0] < JITTER_SPAN_PERIODS * upper_median(np.diff(time_s))
    clear = unbroken & (fast.sum(axis=1) >= MIN_MOVING_CORNERS)
    if clear.sum() < MIN_ROWS:
        return None
    pull = np.where(fast, off * np.sign(velocity), 0).sum(axis=1)[clear]
    ahead_s = pull / np.where(fast, np.abs(velocity), 0).sum(axis=1)[clear]
    gain = np.sqrt(1 + (weights[clear, 0] ** 2).sum(axis=1))
    return 1e3 * float(np.sqrt(np.pi / 2) * np.mean(np.abs(ahead_s) / gain))


def _average(frame_s: Floats, xy: Floats) -> Tracks:
    frames_per_row = max(1, round(ROW_S / upper_median(-np.diff(frame_s))))
    firsts = np.arange(0, len(frame_s), frames_per_row)
    counts = np.diff(firsts, append=len(frame_s))
    row_s = np.add.reduceat(frame_s, firsts) / counts
    rows = np.add.reduceat(xy, firsts).transpose(0, 2, 1) / counts[:, None, None]
    lengths = np.isfinite(rows[:, 0]).sum(axis=0)
    recent = max(MIN_ROWS, int((row_s > -RECENT_NS / 1e9).sum()))
    depths = np.stack([lengths, np.minimum(lengths, recent)])
    moves = np.nan_to_num(rows - rows[0])
    return Tracks(frame_s, frames_per_row, row_s, moves, depths, xy[0, :, 1])
