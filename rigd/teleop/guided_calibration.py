"""The guided calibration of a six-joint pair. Its files are LeRobot's, so either can use them."""

import json
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from rigd.episode.durable import write_whole
from rigd.errors import RigdError
from rigd.teleop.dialogue import CalibrationDialogue
from rigd.teleop.pair_checks import (
    Side,
    calibration_path,
    load_calibration,
    require_drivable,
    require_one_servo_per_joint,
)
from rigd.teleop.servo_setup import (
    JOINT_NAMES,
    SERVO_IDS,
    configure,
    number_servos,
    reverse,
    unlocked,
)
from rigd.teleop.sweep import MIN_MOVE_DEG, JointSweep, wrap
from rigd_drivers.device import DeviceError
from rigd_drivers.servos.arm import ServoArm, open_bus
from rigd_drivers.servos.bus import Bus
from rigd_drivers.servos.calibration import GRIPPER, MotorEntry
from rigd_drivers.servos.feetech import FEETECH
from rigd_drivers.servos.inventory import read_servos
from rigd_drivers.servos.settings import TeleopSettings
from rigd_drivers.units import COUNTS_PER_TURN

MIDDLE_COUNT = 2047  # What the middle pose reads, and the largest offset that a Feetech holds.
LAST_COUNT = COUNTS_PER_TURN - 1
FREE_JOINTS = {"feetech": ("wrist_roll",), "dynamixel": ("shoulder_pan", "wrist_roll")}
MAX_RANGE_DIFFERENCE_DEG = 15


@dataclass(frozen=True)
class ArmToCalibrate:
    side: Side
    bus: Bus
    file: Path


def calibrate(
    name: str, settings: TeleopSettings, config_dir: Path, dialogue: CalibrationDialogue
) -> None:
    with ExitStack() as opened:

        def open_arm(side: Side) -> ArmToCalibrate:
            bus = open_bus(getattr(settings, side), settings.driver, config_dir)
            opened.enter_context(closing(bus.port))
            return ArmToCalibrate(side, bus, calibration_path(name, settings, side, config_dir))

        dialogue.say(f"Calibrating {name}. rigd moves nothing: you move the arms by hand.")
        calibrate_pair(open_arm("follower"), open_arm("leader"), dialogue)
    opt_in = "" if settings.allow_motion else f"set `allow_motion = true` in [teleop.{name}], and "
    dialogue.say(f"Done. Now {opt_in}run `rigd teleop`.")


def calibrate_pair(
    follower: ArmToCalibrate, leader: ArmToCalibrate, dialogue: CalibrationDialogue
) -> None:
    for arm in (follower, leader):
        _find_servos(arm, dialogue)
    due = [
        arm
        for arm in (follower, leader)
        if not _is_calibrated(arm)
        or dialogue.confirm(f"The {arm.side} is calibrated. Do it again?")
    ]
    # SO arms are all built one way round. Koch leaders and followers are not.
    needs_directions = bool(due) and follower.bus.family is not FEETECH
    for arm in (follower, leader) if needs_directions else due:
        dialogue.wait(f"Lay the {arm.side} down or hold it: its torque is about to go off.")
        arm.bus.store(arm.bus.family.torque, dict.fromkeys(SERVO_IDS, 0))
    for arm in due:
        configure(arm.bus, read_servos(arm.bus, SERVO_IDS), is_follower=arm is follower)
    if needs_directions:
        _match_directions(follower, leader, due, dialogue)
    for arm in due:
        _save(arm, _measure(arm, dialogue), dialogue)
    _compare_ranges(follower, leader, dialogue)


def _find_servos(arm: ArmToCalibrate, dialogue: CalibrationDialogue) -> None:
    try:
        servos = read_servos(arm.bus, SERVO_IDS)
    except DeviceError as error:
        dialogue.say(f"The {arm.side} is not ready. {error}")
        if not dialogue.confirm("Are its servos new, and still to be given their ids?"):
            raise RigdError(f"The {arm.side} needs servos 1 to {SERVO_IDS[-1]}. {error}") from error
        number_servos(arm.bus, arm.side, dialogue)
        servos = read_servos(arm.bus, SERVO_IDS)
    require_one_servo_per_joint(arm.bus, servos)


def _is_calibrated(arm: ArmToCalibrate) -> bool:
    with suppress(DeviceError, RigdError):
        opened = ServoArm(arm.bus, load_calibration(arm.file, arm.bus.family.name), mismatch_fix="")
        if arm.side == "follower":
            require_drivable(opened)
        return opened.calibration.names == JOINT_NAMES
    return False


def _match_directions(
    follower: ArmToCalibrate,
    leader: ArmToCalibrate,
    due: list[ArmToCalibrate],
    dialogue: CalibrationDialogue,
) -> None:
    """Reverses servos until both arms turn alike. Only the arms in `due` are changed."""
    both = (follower, leader)
    for servo_id, name in zip(SERVO_IDS, JOINT_NAMES, strict=True):
        if name == GRIPPER:
            dialogue.wait("Close both grippers.")
        directions = _directions(both, name, dialogue)
        if name == GRIPPER:  # LeRobot counts up as a gripper opens.
            wrong = [arm for arm, way in zip(both, directions, strict=True) if way < 0]
        else:
            wrong = due[-1:] if len(set(directions)) > 1 else []
        for arm in wrong:
            if arm in due:
                reverse(arm.bus, servo_id)


def _directions(
    arms: tuple[ArmToCalibrate, ...], name: str, dialogue: CalibrationDialogue
) -> list[int]:
    instruction = (
        "Open both grippers."
        if name == GRIPPER
        else f"Turn {name} the same way on both arms, by about 45 degrees."
    )
    sweeps = [JointSweep(arm.bus) for arm in arms]
    while True:
        dialogue.wait(instruction, lambda: "".join(sweep.show([name]) for sweep in sweeps))
        directions = [sweep.direction(name) for sweep in sweeps]
        if all(directions):
            return directions
        dialogue.say(f"The {arms[directions.index(0)].side}'s {name} has not gone far enough.")


def _measure(arm: ArmToCalibrate, dialogue: CalibrationDialogue) -> dict[str, MotorEntry]:
    """Measures each joint's middle and range. It stores nothing, so giving up costs nothing."""
    free = FREE_JOINTS[arm.bus.family.name]
    swept = [name for name in JOINT_NAMES if name not in free]
    while True:
        dialogue.wait(
            f"Put every joint of the {arm.side} in the middle of its range: upper arm upright, "
            f"forearm level. Set {' and '.join(free)} exactly alike on both arms."
        )
        sweep = _sweep(arm, swept, dialogue)
        entries = _entries(arm.bus, sweep, free)
        astray = [n for n, e in entries.items() if e.range_min < 0 or e.range_max > LAST_COUNT]
        if not astray:
            return entries
        dialogue.say(f"{', '.join(astray)} went over half a turn from the middle pose. Once more.")


def _sweep(arm: ArmToCalibrate, names: list[str], dialogue: CalibrationDialogue) -> JointSweep:
    sweep = JointSweep(arm.bus)
    instruction = f"Move each of these joints of the {arm.side} from one end to the other."
    while True:
        dialogue.wait(instruction, lambda: sweep.show(names))
        still = [name for name in names if sweep.spans_deg()[name] < MIN_MOVE_DEG]
        if not still:
            return sweep
        instruction = f"The {arm.side}'s {', '.join(still)} hardly moved. Go on."
        if still == names:
            instruction += " If you did move it, `leader` and `follower` are swapped."


def _entries(bus: Bus, sweep: JointSweep, free: tuple[str, ...]) -> dict[str, MotorEntry]:
    servos = read_servos(bus, SERVO_IDS)
    old = np.array([servo.homing_offset for servo in servos])
    sign = -1 if bus.family is FEETECH else 1  # One subtracts its offset, and the other adds it.
    offsets = np.clip(wrap(old + sign * (MIDDLE_COUNT - sweep.start)), -MIDDLE_COUNT, MIDDLE_COUNT)
    middles = (sweep.start + sign * (offsets - old)) % COUNTS_PER_TURN
    return {
        name: MotorEntry(
            id=servo.servo_id,
            drive_mode=1 if servo.reverse else 0,
            homing_offset=int(offsets[i]),
            range_min=0 if name in free else int(middles[i] + sweep.lowest[i]),
            range_max=LAST_COUNT if name in free else int(middles[i] + sweep.highest[i]),
        )
        for i, (name, servo) in enumerate(zip(JOINT_NAMES, servos, strict=True))
    }


def _save(
    arm: ArmToCalibrate, entries: Mapping[str, MotorEntry], dialogue: CalibrationDialogue
) -> None:
    """Writes the file and then the servos, so that a failed write leaves the two matching."""
    if arm.file.is_file():
        names = (arm.file.with_name(f"{arm.file.name}.{number}.bak") for number in count(1))
        backup = next(name for name in names if not name.exists())
        write_whole(backup, arm.file.read_bytes())
        dialogue.say(f"The earlier calibration is now {backup}.")
    motors = {name: entry.model_dump() for name, entry in entries.items()}
    write_whole(arm.file, json.dumps(motors, indent=4).encode())

    bus, family = arm.bus, arm.bus.family
    with unlocked(bus):
        bus.store(family.homing_offset, {e.id: e.homing_offset for e in entries.values()})
        bus.store(family.range_min, {e.id: e.range_min for e in entries.values()})
        bus.store(family.range_max, {e.id: e.range_max for e in entries.values()})
    dialogue.say(f"Saved in the {arm.side}'s servos and in {arm.file}.")


def _compare_ranges(
    follower: ArmToCalibrate, leader: ArmToCalibrate, dialogue: CalibrationDialogue
) -> None:
    """Warns where the arms' ranges differ: zero is mid-range, so a short one is an offset."""
    one, other = (load_calibration(a.file, a.bus.family.name).joints for a in (follower, leader))
    for joints in zip(one, other, strict=True):
        first, second = (np.degrees(np.ptp(joint.limits or (0, 0))) for joint in joints)
        if joints[0].name != GRIPPER and abs(first - second) > MAX_RANGE_DIFFERENCE_DEG:
            dialogue.say(
                f"{joints[0].name} spans {first:.0f} degrees on the follower and {second:.0f} on "
                "the leader. If one did not reach both ends, calibrate it again."
            )
