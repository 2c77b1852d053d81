"""The rows' times, and which frame of each camera goes with each row."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rigd.export.exporter import Align
from rigd.export.timeline import Times, interpolated, latest, nearest

CATCH_UP_FRAMES = 3  # A late stamp is no gap if the frames after it are on time again.
BURST_SHARE = 0.1  # A usual step that is shorter, beside the mean, lies within a burst.
MOST_RATE_ERROR = 0.02


@dataclass(frozen=True)
class Pairing:
    """The frame of one camera that each row shows."""

    frames: Times  # An index for each row.
    error_ns: Times  # The row's time less its frame's, on the alignment's own times.

    @property
    def repeats(self) -> NDArray[np.bool_]:
        return np.append(False, np.diff(self.frames) == 0)


def period_ns(time_ns: Times) -> float:
    """The real period, in spite of gaps, jitter and bursts."""
    steps = np.diff(time_ns)
    usual, mean = (np.median(steps), steps.mean()) if len(steps) else (0, 0)
    return max(1.0, float(usual if usual > BURST_SHARE * mean else mean))


def camera_rows(exposed_ns: Times, aligned_ns: Times, nominal_ns: float) -> tuple[Times, Times]:
    """A row for each frame and for each missing one. Returns their times and their frames."""
    count = len(exposed_ns)
    period = min(period_ns(exposed_ns), nominal_ns * 1.25) if count > 1 else nominal_ns
    behind = (exposed_ns - exposed_ns[0]) / period - np.arange(count)
    ahead = sliding_window_view(np.pad(behind, (0, CATCH_UP_FRAMES), "edge"), CATCH_UP_FRAMES + 1)
    missing = np.rint(np.minimum(np.diff(ahead.min(axis=1)), np.diff(behind))).clip(0)
    slots = np.append(0, np.cumsum(1 + missing)).astype(np.int64)
    rows = np.arange(slots[-1] + 1)
    since_ns = np.rint(interpolated(slots, aligned_ns - aligned_ns[0], rows)).astype(np.int64)
    return aligned_ns[0] + since_ns, latest(slots, rows)


def keeps_rate(row_ns: Times, fps: int) -> bool:
    """Whether these rows, played at `fps`, have the true speed as a whole and in every part."""
    since_s = (row_ns - row_ns[0]) / 1e9
    late_s, allowed_s = since_s - np.arange(len(row_ns)) / fps, MOST_RATE_ERROR * since_s
    beyond_s = np.array([late_s, -late_s]) - allowed_s
    in_a_part_s = beyond_s - np.minimum.accumulate(beyond_s, axis=1)
    return bool(beyond_s[:, -1].max() <= 0 and in_a_part_s.max() <= 1 / fps)


def grid_rows(first_ns: int, stop_ns: int, fps: int) -> Times:
    count = -((first_ns - stop_ns) * fps // 10**9)
    return first_ns + np.arange(max(0, count), dtype=np.int64) * 10**9 // fps


def pair(frame_ns: Times, row_ns: Times, align: Align, limit_ns: float | None) -> Pairing:
    """Gives rows the frames in order if that stays within the limit, or else the best for each."""
    count = len(row_ns)
    if limit_ns is not None and len(frame_ns) >= count:
        error_ns = row_ns - frame_ns[:count]
        earliest_ns = -limit_ns if align == "physical" else 0  # No loop holds a frame yet to come.
        if earliest_ns <= error_ns.min() and error_ns.max() <= limit_ns:
            return Pairing(np.arange(count), error_ns)
    frames = (nearest if align == "physical" else latest)(frame_ns, row_ns)
    return Pairing(frames, row_ns - frame_ns[frames])
