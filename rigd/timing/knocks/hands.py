"""Reads where an arm and its gripper were when a wrist camera took a picture."""

import numpy as np
from numpy.typing import ArrayLike

from rigd_calib.looks import SAME_OPENING, Hand
from rigd_drivers.streams import JointStream, SignalStream
from rigd_drivers.units import UNITS, gripper_fraction

# The gripper must be still for this long around a picture, whose latency may be unknown.
BEFORE_NS, AFTER_NS = 200_000_000, 70_000_000


def hand_at(
    stream: JointStream | SignalStream, time_ns: ArrayLike, rows: ArrayLike, at_ns: int
) -> Hand | None:
    """The hand at one moment, from an arm's state. None if the rows do not cover it."""
    if stream.kind != "joints" or stream.convention != "absolute":
        return None
    times = np.asarray(time_ns)
    first, stop = np.searchsorted(times, [at_ns - BEFORE_NS, at_ns + AFTER_NS], "right")
    near = np.asarray(rows)[first:stop]
    of_arm = [index for index, name in enumerate(stream.names) if name not in stream.grippers]
    if not (len(near) and of_arm and np.isfinite(near).all()):
        return None
    units = dict(enumerate(stream.units))
    per_radian = [UNITS.get(units.get(index, ""), UNITS["rad"]).per_radian for index in of_arm]
    shares = [
        gripper_fraction(gripper).position(near[:, stream.names.index(name)])
        for name, gripper in stream.grippers.items()
    ]
    openings = np.mean(shares, axis=0) if shares else np.zeros(1)
    opening = float(openings.mean()) if np.ptp(openings) <= 2 * SAME_OPENING else None
    return Hand(near[np.abs(times[first:stop] - at_ns).argmin(), of_arm] / per_radian, opening)
