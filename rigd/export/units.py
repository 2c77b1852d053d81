"""From a joint's recorded unit to the one that a trainer expects."""

import math
from dataclasses import dataclass

from rigd.errors import RigdError
from rigd.export.options import Units
from rigd.export.timeline import Floats
from rigd_drivers.streams import JointStream

RADIANS = {"rad": 1.0, "deg": math.radians(1)}
METRES = {"m": 1.0, "mm": 0.001}
LEROBOT_DEGREE = 4096 / 4095  # LeRobot takes a turn to be 4095 counts.


@dataclass(frozen=True)
class Conversion:
    unit: str
    scale: float = 1
    zero: float = 0  # The recorded value that becomes 0.
    bounds: tuple[float, float] = (-math.inf, math.inf)

    def position(self, values: Floats) -> Floats:
        return ((values - self.zero) * self.scale).clip(*self.bounds)

    def change(self, values: Floats) -> Floats:
        """Of a step or a velocity."""
        return values * self.scale


def conversion(stream: JointStream, name: str, units: Units) -> Conversion:
    unit = stream.units[stream.names.index(name)]
    if units == "recorded":
        return Conversion(unit)
    if (gripper := stream.grippers.get(name)) and gripper.open != gripper.closed:
        travel = gripper.open - gripper.closed
        if units == "radians":
            return Conversion("fraction", 1 / travel, gripper.closed)
        return Conversion("percent", 100 / travel, gripper.closed, (0, 100))
    if found := (_percent if units == "lerobot-percent" else _angle)(stream, name, unit, units):
        return found
    need = "its range" if units == "lerobot-percent" else "an angle or a length"
    raise RigdError(
        f"--units {units} needs {need} for {name} of {stream.name}, which was recorded in "
        f"'{unit}'. Use --units recorded."
    )


def _angle(stream: JointStream, name: str, unit: str, units: Units) -> Conversion | None:
    if unit in METRES:
        return Conversion("m", METRES[unit])
    if unit not in RADIANS:
        return None
    if units == "radians":
        return Conversion("rad", RADIANS[unit])
    ours = unit == "rad" and stream.hardware.settings.get("calibration_format") == "lerobot"
    return Conversion("deg", RADIANS[unit] / RADIANS["deg"] * (LEROBOT_DEGREE if ours else 1))


def _percent(stream: JointStream, name: str, unit: str, units: Units) -> Conversion | None:
    if unit == "percent":
        return Conversion(unit)
    low, high = stream.limits.get(name, (0, 0))
    if low >= high:
        return None
    return Conversion("percent", 200 / (high - low), (low + high) / 2, (-100, 100))
