"""Reads a model's joints from a stream: which channel, in what unit, and from which zero."""

from math import pi, radians

import numpy as np
from numpy.typing import NDArray

from rigd.timing.arms.names import model_name
from rigd.timing.rig.learned import ArmModel
from rigd_calib.arms.kinematics import SI_PER_UNIT, match_channels
from rigd_calib.arms.shipped import SHIPPED
from rigd_calib.errors import CalibError
from rigd_calib.model import Kinematics, Reading
from rigd_calib.sweep import JointTrack
from rigd_drivers.streams import JointStream
from rigd_drivers.units import RAD_PER_COUNT, UNITS, guess_unit

Floats = NDArray[np.float64]

# Their servos know no zero, so their angles are whatever the recorder's calibration made them.
SERVO_ARMS = ("so100", "so101", "koch")
# LeRobot's angles have their zeros in the middle of each joint's range, as the SO-101's model has.
# These are each joint's sign and offset, from those angles to another model's.
FROM_LEROBOT = {
    "so101": ((1, 0),) * 5,
    "so100": ((-1, 0), (1, 1.8), (1, -pi / 2), (1, 1 - pi / 2), (1, 0)),
}
# Before mid-2025, LeRobot's zero was the arm stretched out level. From those angles to today's:
FROM_OLD_LEROBOT = ((1, 0), (-1, pi / 2), (1, -pi / 2), (1, 0), (1, 0))
OLD_LEROBOT_TYPES = ("so100", "so101")  # Today's end in `_follower`.
# What -100 and 100 stand for, in degrees. An SO's depend on its calibration, and these are usual.
_SO_RANGES_DEG = ((-110, 110), (-100, 100), (-97, 97), (-95, 95), (-180, 180))
RANGES_DEG = {
    "so100": _SO_RANGES_DEG,
    "so101": _SO_RANGES_DEG,
    "piper": ((-150, 150), (0, 180), (-170, 0), (-100, 100), (-65, 65), (-100, 130)),
}
OUT_OF_RANGE_DEG = 30
FEWEST_LEVELS = 20  # Of a joint's values. With fewer, the least step may be several counts.
OFF_GRID_STEPS = 0.05
RAD_PER_PERCENT = (radians(0.3), radians(1.85))  # For a range from 60 degrees to a whole turn.


def read_arm(kinematics: Kinematics, stream: JointStream, position: Floats) -> ArmModel:
    """The model with a reading for each joint. Raises CalibError if the stream cannot give one."""
    model, channels = _shipped_as(kinematics), _channels(kinematics, stream, position)
    columns = [stream.names.index(channel) for channel in channels]
    values = position[:, columns]
    values = values[np.isfinite(values).all(axis=1)]
    units = [_unit(stream.units[column], model, values) for column in columns]
    if any(unit.startswith("normalised") for unit in units):
        raise CalibError(f"The joints of arm '{stream.arm}' are normalised, and give no angles.")
    zeros = _zeros(model, kinematics, stream, channels, units)
    readings = []
    for index, (channel, unit) in enumerate(zip(channels, units, strict=True)):
        scale, middle = _size(unit, values[:, index], model, index)
        scale /= SI_PER_UNIT.get(stream.units[columns[index]], 1)  # Its users apply that first.
        sign, offset = zeros[index] if zeros else (1, 0)
        readings.append(Reading(channel=channel, scale=sign * scale, offset=sign * middle + offset))
    return ArmModel(
        stream=stream.name, kinematics=kinematics, readings=tuple(readings), is_zeroed=bool(zeros)
    )


def _shipped_as(kinematics: Kinematics) -> str:
    """The shipped model whose conventions hold, also for its maker's URDF. Empty if none does."""
    name = model_name(kinematics.name) or ""
    return name if len(SHIPPED.get(name, ())) == len(kinematics.joints) else ""


def _channels(kinematics: Kinematics, stream: JointStream, position: Floats) -> list[str]:
    names = [name for name in stream.names if name not in stream.grippers]
    if len(names) < len(kinematics.joints):  # A dataset's last joint may pass for a gripper.
        names = [name for name in stream.names if "grip" not in name.lower()]
    track = JointTrack(np.zeros(0), position[:0, : len(names)], names, ["rad"] * len(names))
    return [reading.channel for reading in match_channels(kinematics, track)]


def _unit(stated: str, model: str, values: Floats) -> str:
    unit = stated if stated in UNITS else guess_unit(values)
    if unit != "deg_or_percent" or model in SERVO_ARMS:
        return unit
    low, high = np.transpose(RANGES_DEG.get(model, [(-np.inf, np.inf)]))
    is_beyond = (np.abs(values - values.clip(low, high)) > OUT_OF_RANGE_DEG).any()
    return "percent" if is_beyond else "deg"


def _size(unit: str, values: Floats, model: str, joint: int) -> tuple[float, float]:
    """The radians or metres in one unit, and the angle at which the channel reads zero."""
    if unit in SI_PER_UNIT:
        return SI_PER_UNIT[unit], 0
    if unit == "counts":
        return RAD_PER_COUNT, -pi
    scale, middle = 1 / UNITS[unit].per_radian, 0.0
    if unit == "percent" and model in RANGES_DEG:
        low, high = map(radians, RANGES_DEG[model][joint])
        scale, middle = (high - low) / 200, (high + low) / 2
    return (_counted_scale(values) if "percent" in unit else None) or scale, middle


def _counted_scale(values: Floats) -> float | None:
    """Radians a unit, if the values still show the counts of a servo's encoder.

    A dataset does not say what range its -100 to 100 covers, or whether it has degrees instead.
    """
    steps = np.diff(np.unique(values))
    if len(steps) < FEWEST_LEVELS:
        return None
    counts = steps / steps.min()
    scale = float(RAD_PER_COUNT * counts.round().sum() / steps.sum())
    is_grid = np.quantile(np.abs(counts - counts.round()), 0.9) < OFF_GRID_STEPS
    return scale if is_grid and RAD_PER_PERCENT[0] < scale < RAD_PER_PERCENT[1] else None


def _zeros(
    model: str, kinematics: Kinematics, stream: JointStream, channels: list[str], units: list[str]
) -> tuple[tuple[float, float], ...] | None:
    """Each joint's sign and offset, from the stream's angles to the model's, if they are known."""
    as_they_are = ((1, 0),) * len(channels)
    if "counts" in units or ("percent" in units and model not in RANGES_DEG):
        return None
    if model not in SERVO_ARMS:
        # Where LeRobot drives an ALOHA's servos itself, it lists their shadows, and sets the zeros.
        return None if any("shadow" in name for name in stream.names) else as_they_are
    calibration = stream.hardware.settings.get("calibration_format")
    is_lerobots = calibration in ("lerobot", "lerobot_old") or "rad" not in units
    if not is_lerobots:
        is_urdfs = channels == [joint.name for joint in kinematics.joints] and not calibration
        return as_they_are if is_urdfs and model == "so101" else None
    if model not in FROM_LEROBOT:
        return None
    is_old = calibration == "lerobot_old" or channels[0].startswith("main_")
    is_old |= stream.hardware.model in OLD_LEROBOT_TYPES and not channels[0].endswith(".pos")
    pairs = zip(FROM_OLD_LEROBOT if is_old else as_they_are, FROM_LEROBOT[model], strict=True)
    return tuple((sign * old_sign, sign * old + new) for (old_sign, old), (sign, new) in pairs)
