"""Reads where an arm and its gripper were when a wrist camera took a picture."""

from collections.abc import Sequence

import numpy as np

from rigd.timing.arms.models import Motion
from rigd.timing.smoothing import Floats
from rigd_calib.looks import SAME_OPENING, Hand
from rigd_drivers.streams import JointStream
from rigd_drivers.units import UNITS, gripper_fraction

# The gripper must be still for this long around a picture, whose latency may be unknown.
BEFORE_NS, AFTER_NS = 200_000_000, 70_000_000
UNKNOWN_OPENING = 0.5  # A gripper that is not recorded may hold something at any time.


def hand_at(states: Sequence[Motion], at_ns: int) -> Hand | None:
    """The hand at one moment, from one arm's state streams. None if their rows do not cover it."""
    angles_rad: list[float] = []
    openings: list[Floats] = []
    for stream, time_ns, rows in states:
        if stream.kind != "joints" or stream.convention != "absolute":
            continue
        times = np.asarray(time_ns)
        first, stop = np.searchsorted(times, [at_ns - BEFORE_NS, at_ns + AFTER_NS], "right")
        near = np.asarray(rows)[first:stop]
        if not (len(near) and np.isfinite(near).all()):
            return None
        nearest = near[np.abs(times[first:stop] - at_ns).argmin()]
        angles_rad = max(angles_rad, _angles_rad(stream, nearest), key=len)
        openings += [
            gripper_fraction(gripper).position(near[:, stream.names.index(name)])
            for name, gripper in stream.grippers.items()
        ]
    return Hand(np.array(angles_rad), _opening(openings)) if angles_rad else None


def _angles_rad(stream: JointStream, row: Floats) -> list[float]:
    units = dict(enumerate(stream.units))
    return [
        row[index] / UNITS.get(units.get(index, ""), UNITS["rad"]).per_radian
        for index, name in enumerate(stream.names)
        if name not in stream.grippers
    ]


def _opening(fingers: Sequence[Floats]) -> float | None:
    """The mean of the fingers' openings, or None if one of them moves."""
    if not fingers:
        return UNKNOWN_OPENING
    is_still = max(map(np.ptp, fingers)) <= 2 * SAME_OPENING
    return float(np.mean([each.mean() for each in fingers])) if is_still else None
