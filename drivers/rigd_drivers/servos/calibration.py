"""Turns servo counts into radians, by LeRobot's files, old and new, or by GELLO's offsets."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from rigd_drivers.device import DeviceError
from rigd_drivers.files import KB, read_bytes
from rigd_drivers.servos.settings import ServoId, ServoSettings
from rigd_drivers.units import COUNTS_PER_TURN, RAD_PER_COUNT

GRIPPER = "gripper"
MAX_JOINTS = 32
MAX_FILE_BYTES = 256 * KB

Counts = Annotated[int, Field(gt=-(2**31), lt=2**31)]


class MotorEntry(BaseModel):
    """One motor in LeRobot's present format."""

    id: ServoId
    drive_mode: Literal[0, 1]
    homing_offset: Counts
    range_min: Counts
    range_max: Counts


class _OldFile(BaseModel):
    motor_names: list[str]
    calib_mode: list[Literal["DEGREE", "LINEAR"]]
    drive_mode: list[Literal[0, 1]]
    homing_offset: list[Counts]
    start_pos: list[Counts]
    end_pos: list[Counts]


_ENTRIES = TypeAdapter(dict[str, MotorEntry])


@dataclass(frozen=True)
class Joint:
    """One servo's calibration, in counts as the servo reports them."""

    name: str
    servo_id: int
    zero: float
    home: float  # The whole turn that brings the joint nearest to this is the right one.
    sign: int = 1
    closed_and_open: tuple[float, float] | None = None  # Of a gripper.
    entry: MotorEntry | None = None  # What the servo itself should hold.

    def radians(self, counts: float) -> float:
        return self.sign * (counts - self.zero) * RAD_PER_COUNT

    def counts(self, radians: float) -> int:
        return round(self.zero + self.sign * radians / RAD_PER_COUNT)

    @property
    def limits(self) -> tuple[float, float] | None:
        if self.entry is None:
            return None
        return self.radians(self.entry.range_min), self.radians(self.entry.range_max)

    @property
    def turns_freely(self) -> bool:
        return not self.entry or self.entry.range_max - self.entry.range_min >= COUNTS_PER_TURN - 1


@dataclass(frozen=True)
class MotorCalibration:
    """The calibration of each joint of a servo arm."""

    format: Literal["lerobot", "lerobot_old", "offsets"]
    source: str  # For messages.
    joints: tuple[Joint, ...]

    def __post_init__(self) -> None:
        if not 1 <= len(self.joints) <= MAX_JOINTS:
            raise DeviceError(f"{self.source} has {len(self.joints)} joints. Calibrate again.")
        _require_unique(self.source, "servo id", self.ids)
        _require_unique(self.source, "joint name", self.names)
        for joint in self.joints:
            if not (joint.name and joint.name.isprintable()):
                raise DeviceError(f"{self.source} calls a joint {joint.name!a}. Use a plain name.")
            if joint.closed_and_open and len(set(joint.closed_and_open)) == 1:
                raise DeviceError(
                    f"In {self.source}, {joint.name} is the same open and closed. Calibrate again."
                )

    @property
    def ids(self) -> list[int]:
        return [joint.servo_id for joint in self.joints]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(joint.name for joint in self.joints)


def _require_unique(source: str, what: str, values: Iterable[object]) -> None:
    for value, times in Counter(values).items():
        if times > 1:
            raise DeviceError(f"{source} has the {what} {value} twice. Give each joint its own.")


def read_calibration(path: Path, family: str, gripper: str | None = None) -> MotorCalibration:
    """Reads a LeRobot file. `gripper` names the gripper, if the file calls it something else."""
    try:
        content = json.loads(read_bytes(path, MAX_FILE_BYTES), object_pairs_hook=_without_repeats)
        if isinstance(content, dict) and "motor_names" in content:
            calibration = _from_old_file(_OldFile.model_validate(content), str(path), gripper)
        else:
            entries = _ENTRIES.validate_python(content)
            calibration = from_entries(entries, family, str(path), gripper)
    except OSError as error:
        raise DeviceError(f"{path}: {error.strerror}. Correct `calibration`.") from error
    except (ValueError, RecursionError) as error:
        raise DeviceError(
            f"{path} is not a LeRobot motor calibration ({_first_problem(error)}). "
            "Correct `calibration`, or calibrate again."
        ) from error
    if gripper and gripper not in calibration.names:
        choices = ", ".join(calibration.names)
        raise DeviceError(f"{path} has no joint {gripper}. Set `gripper` to one of: {choices}.")
    return calibration


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1:
            raise ValueError(f"{key!r} appears twice")
    return dict(pairs)


def _first_problem(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"])) or "the file"
    return f"{where}: {'expected an object' if problem['type'] == 'model_type' else problem['msg']}"


def _is_gripper(name: str, gripper: str | None) -> bool:
    return name == gripper or GRIPPER in name.lower()


def from_entries(
    entries: Mapping[str, MotorEntry], family: str, source: str, gripper: str | None = None
) -> MotorCalibration:
    """Makes a calibration of LeRobot's entries, whose zero is the middle of each range.

    The homing offset is not applied: the servo does that.
    """
    joints = []
    for name, entry in sorted(entries.items(), key=lambda item: item[1].id):
        ends = (entry.range_min, entry.range_max)
        if entry.range_min >= entry.range_max:
            raise DeviceError(
                f"In {source}, {name} has no range ({entry.range_min} to {entry.range_max}). "
                "Calibrate again, and move every joint from end to end."
            )
        if entry.drive_mode and family == "feetech":  # A Dynamixel reverses itself.
            ends = (entry.range_max, entry.range_min)
        middle = sum(ends) / 2
        travel = ends if _is_gripper(name, gripper) else None
        joints.append(Joint(name, entry.id, middle, middle, closed_and_open=travel, entry=entry))
    return MotorCalibration("lerobot", source, tuple(joints))


def _from_old_file(file: _OldFile, source: str, gripper: str | None) -> MotorCalibration:
    columns = [getattr(file, key) for key in _OldFile.model_fields]
    if len({len(column) for column in columns}) > 1:
        raise ValueError("its lists differ in length")
    joints = []
    for servo_id, row in enumerate(zip(*columns, strict=True), start=1):
        name, mode, reverse, offset, start, end = row
        if reverse and end < 0:  # LeRobot stored this pose after reversing it.
            end = -end
        if mode == "LINEAR":
            sign, zero = (1 if end > start else -1), start
        else:
            sign, zero = (-1, offset) if reverse else (1, -offset)
        if mode == "LINEAR" or _is_gripper(name, gripper):
            joints.append(Joint(name, servo_id, zero, (start + end) / 2, sign, (start, end)))
        else:
            joints.append(Joint(name, servo_id, zero, zero, sign))
    return MotorCalibration("lerobot_old", source, tuple(joints))


def from_offsets(settings: ServoSettings) -> MotorCalibration:
    """Makes a calibration by GELLO's rule: sign * (servo angle - offset).

    By default zero is the middle of the turn.
    """
    count = len(settings.joint_ids)
    rows = zip(
        settings.joint_names or [f"joint{number}" for number in range(1, count + 1)],
        settings.joint_ids,
        settings.joint_offsets or count * [math.pi],
        settings.joint_signs or count * [1],
        settings.start_joints[:count] or count * [0.0],
        strict=True,
    )
    joints = [
        Joint(name, servo_id, offset / RAD_PER_COUNT, (offset + sign * start) / RAD_PER_COUNT, sign)
        for name, servo_id, offset, sign, start in rows
    ]
    if settings.gripper_config:
        servo_id, *degrees = settings.gripper_config
        opened, closed = (math.radians(angle) / RAD_PER_COUNT for angle in degrees)
        joints.append(Joint(GRIPPER, servo_id, 0, (opened + closed) / 2, 1, (closed, opened)))
    return MotorCalibration("offsets", "the arm's table", tuple(joints))
