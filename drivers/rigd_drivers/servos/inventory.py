"""Reads the settings of an arm's servos, and compares them with a calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

from rigd_drivers.device import DeviceError
from rigd_drivers.servos import dynamixel
from rigd_drivers.servos.bus import Bus, name_servos
from rigd_drivers.servos.calibration import Joint, MotorCalibration
from rigd_drivers.servos.family import ServoModel
from rigd_drivers.servos.identify import FAMILIES, search
from rigd_drivers.units import COUNTS_PER_TURN


@dataclass(frozen=True)
class Servo:
    """The model and settings that one servo reports."""

    servo_id: int
    model: ServoModel
    firmware: str
    mode: int
    homing_offset: int
    range_min: int
    range_max: int
    reverse: bool | None  # None where the servo cannot reverse itself.
    paired: bool  # It obeys, or is wired to follow, another servo.

    @property
    def ignores_offset(self) -> bool:
        return (
            self.reverse is not None
            and self.mode == dynamixel.POSITION_MODE
            and abs(self.homing_offset) > dynamixel.POSITION_MODE_MAX_OFFSET
        )


def read_servos(bus: Bus, ids: Sequence[int]) -> list[Servo]:
    family = bus.family
    last = max(family.mode, family.range_min, key=lambda register: register.address)
    try:
        answer = bus.read(ids, family.model, *family.firmware, last)
    except DeviceError as error:
        raise DeviceError(_explain_absence(bus, ids) or str(error)) from error
    servos = []
    for index, servo_id in enumerate(ids):
        number = answer.values(family.model)[index]
        if number not in family.models:
            known = ", ".join(sorted(model.name for model in family.models.values()))
            raise DeviceError(
                f"Servo {servo_id} on {bus.port.adapter.path} is of model {number}, whose "
                f"registers rigd does not know. Publish it through the tap. Known are: {known}."
            )
        drive_mode = answer.values(family.drive_mode)[index] if family.drive_mode else 0
        shadows = family.shadow_id and answer.values(family.shadow_id)[index] <= dynamixel.MAX_ID
        servos.append(
            Servo(
                servo_id,
                family.models[number],
                firmware=".".join(str(answer.values(part)[index]) for part in family.firmware),
                mode=answer.values(family.mode)[index],
                homing_offset=answer.values(family.homing_offset)[index],
                range_min=answer.values(family.range_min)[index],
                range_max=answer.values(family.range_max)[index],
                reverse=bool(drive_mode & dynamixel.REVERSE_BIT) if family.drive_mode else None,
                paired=bool(shadows or drive_mode & dynamixel.SLAVE_BIT),
            )
        )
    return servos


def _explain_absence(bus: Bus, ids: Sequence[int]) -> str | None:
    """Why servos do not answer. A sync read stops at the first silent one, so each is asked."""
    path, baud = bus.port.adapter.path, bus.port.baud
    if present := bus.probe(ids):
        if absent := [servo_id for servo_id in ids if servo_id not in present]:
            return f"No answer from {name_servos(absent)} on {path}. Check the cables and the ids."
        return None
    found = search(bus.port, FAMILIES.values(), ids[:1])
    bus.port.set_baud(baud)
    if found and (found.driver, found.baud) != (bus.family.name, baud):
        return f'The servos on {path} need driver = "{found.driver}" and baud = {found.baud}.'
    return None


def find_mismatch(calibration: MotorCalibration, servos: Sequence[Servo]) -> str | None:
    """Why the calibration is not that of these servos, if it is not."""
    for joint, servo in zip(calibration.joints, servos, strict=True):
        for what, held, wanted in _comparisons(calibration, joint, servo):
            if held != wanted:
                return (
                    f"Servo {servo.servo_id} ({joint.name}) holds the {what} {held}, but "
                    f"{calibration.source} needs {wanted}. Either the file belongs to another "
                    "arm, or the arm was calibrated again since."
                )
    return None


def _comparisons(cal: MotorCalibration, joint: Joint, servo: Servo) -> list[tuple[str, int, int]]:
    entry = joint.entry
    if entry is None:
        return [("homing offset", servo.homing_offset, 0)] if cal.format == "lerobot_old" else []
    rows = [("homing offset", servo.homing_offset, entry.homing_offset)]
    if servo.reverse is not None:
        rows.append(("drive mode", int(servo.reverse), entry.drive_mode))
    limits = [
        ("lower limit", servo.range_min, entry.range_min),
        ("upper limit", servo.range_max, entry.range_max),
    ]
    # Real files have ranges that reach beyond one turn, which no servo can hold.
    return rows + [row for row in limits if 0 <= row[2] < COUNTS_PER_TURN]
