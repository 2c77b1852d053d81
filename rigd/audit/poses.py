"""Reads a dataset's state as its flange's pose, where it has no joints."""

import numpy as np
from numpy.typing import NDArray

from rigd.timing.arms.models import Motion
from rigd_drivers.datasets import words
from rigd_drivers.streams import JointStream, SignalStream
from rigd_drivers.units import M_PER_UNIT, ORIENTATION, angle_unit

VECTOR_WORDS = words.vocabulary("rx wx axis rotvec")
SCALAR_WORDS = words.vocabulary("w qw rw")


def pose_signals(
    stream: JointStream, time_ns: NDArray[np.int64], position: NDArray[np.float64]
) -> list[Motion]:
    """The pose in a state of x, y, z and a rotation, if it is one."""
    shift = [index for index, unit in enumerate(stream.units) if unit in M_PER_UNIT][:3]
    turn = [index for index, unit in enumerate(stream.units) if unit == ORIENTATION]
    if stream.role != "state" or len(shift) != 3 or len(turn) not in (3, 4):
        return []
    first = stream.names[turn[0]]
    if len(turn) == 4:
        rotation, unit = "quat_wxyz" if words.says(first, SCALAR_WORDS) else "quat_xyzw", ""
    else:
        # Only the first row tells the unit, since later ones are unwrapped beyond a turn.
        unit = angle_unit(np.nan_to_num(position[:1, turn]))
        rotation = "rotvec" if words.says(first, VECTOR_WORDS) else "rpy"
    signal = SignalStream(
        name=f"{stream.arm}_pose",
        role="state",
        arm=stream.arm,
        rate_hz=stream.rate_hz,
        names=tuple(stream.names[index] for index in shift + turn),
        units=(*(stream.units[index] for index in shift), *[unit] * len(turn)),
        rotation=rotation,
    )
    return [(signal, time_ns, position[:, shift + turn])]
