"""Finds jolts: instants at which all of a wrist camera's corners jump, beyond their own speed.

A knock is one. So is a gear that falls across its gap, or a step in timing, so a jolt proves
nothing. It only says when a knock may have come, and how large.
"""

from collections.abc import Sequence

import numpy as np

from rigd.timing.frames import Points
from rigd.timing.knocks.turns import Jolt
from rigd.timing.smoothing import Floats, upper_median
from rigd_calib.fingers import KNOCK_DEG
from rigd_calib.outline import turn_flows

JOLT_FRAMES = (1, 3)  # How long a knock takes.
OVERLAP_FRAMES = max(JOLT_FRAMES) + 2  # Stretches that share so many frames leave no jolt out.
MIN_CORNERS = 5
LEAST_JUMP_PX = 1.0
STANDING_OUT = 4.0  # Over the usual jump of the frames around it, which ringing links make.
MOST_MISFIT = 0.3  # Of a usual corner's jump.


def find_jolts(frames: Sequence[tuple[int, Points]], size: Floats, focal_px: float) -> list[Jolt]:
    """The jolts of a knock's size in a few seconds of unbroken frames."""
    if len(frames) <= OVERLAP_FRAMES or not any(len(points.ids) for _, points in frames):
        return []
    time_ns, xy = np.array([time_ns for time_ns, _ in frames]), _paths(frames)
    speeds = np.diff(xy, axis=0) / np.diff(time_ns)[:, None, None]
    jolts = []
    for length in JOLT_FRAMES:
        first = np.arange(1, len(frames) - length - 1)
        lasted_ns = (time_ns[first + length] - time_ns[first])[:, None, None]
        usual = (speeds[first - 1] + speeds[first + length]) / 2
        jumps = xy[first + length] - xy[first] - usual * lasted_ns
        sizes_px = np.sort(np.hypot(jumps[..., 0], jumps[..., 1]), axis=1)  # With NaN last.
        counts = np.isfinite(sizes_px).sum(axis=1)
        usual_px = np.where(counts >= MIN_CORNERS, sizes_px[first - 1, counts // 2], 0)
        least_px = max(LEAST_JUMP_PX, STANDING_OUT * upper_median(usual_px))
        for row in np.flatnonzero(usual_px > least_px):
            seen = np.isfinite(jumps[row]).all(axis=1)
            flows = turn_flows(xy[first[row], seen], size, focal_px)
            if (turn := _turn(flows, jumps[row, seen])) is not None:
                start_ns, stop_ns = time_ns[[first[row], first[row] + length]].tolist()
                jolts.append(Jolt(start_ns, stop_ns, turn))
    return jolts


def _paths(frames: Sequence[tuple[int, Points]]) -> Floats:
    """The corners as [frame, corner, axis], with NaN where one is not tracked."""
    ids, corners = np.unique(np.concatenate([p.ids for _, p in frames]), return_inverse=True)
    rows = np.repeat(np.arange(len(frames)), [len(points.ids) for _, points in frames])
    xy = np.full((len(frames), len(ids), 2), np.nan)
    xy[rows, corners] = np.concatenate([points.xy for _, points in frames])
    return xy


def _turn(flows: Floats, jumps: Floats) -> Floats | None:
    """The turn that gives most corners their jumps, if there is one and it is large enough."""
    allowed_px, weights = MOST_MISFIT * upper_median(np.hypot(*jumps.T)), np.ones((len(jumps), 1))
    for _ in range(3):
        terms = (flows * weights[..., None]).reshape(-1, 3)
        turn = np.asarray(np.linalg.lstsq(terms, (jumps * weights).ravel())[0], float)
        missed_px = np.hypot(*(jumps - flows @ turn).T)
        weights = 1 / (1 + (missed_px[:, None] / allowed_px) ** 2)
    is_large = np.degrees(np.linalg.norm(turn)) >= KNOCK_DEG
    return turn if is_large and upper_median(missed_px) < allowed_px else None
