"""Gives new servos their ids, and the settings that teleoperation needs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rigd.errors import RigdError
from rigd.teleop.dialogue import CalibrationDialogue
from rigd_drivers.device import DeviceError
from rigd_drivers.servos import dynamixel, feetech
from rigd_drivers.servos.bus import PROBED_IDS, STORE_PAUSE_S, Bus
from rigd_drivers.servos.calibration import GRIPPER
from rigd_drivers.servos.identify import search
from rigd_drivers.servos.inventory import Servo

JOINT_NAMES = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", GRIPPER)
SERVO_IDS = tuple(range(1, len(JOINT_NAMES) + 1))
GRIPPER_ID = SERVO_IDS[-1]
TOP_ACCELERATION = 254

# The values that LeRobot gives an SO follower, so that an arm behaves the same under both.
FOLLOWER_TUNING = {feetech.P_GAIN: 16, feetech.I_GAIN: 0, feetech.D_GAIN: 32}
GRIPPER_PROTECTION = {  # A gripper at full force burns its motor out.
    feetech.MAX_TORQUE: 500,
    feetech.TORQUE_LIMIT: 500,
    feetech.PROTECTION_CURRENT: 250,
    feetech.OVERLOAD_TORQUE: 25,
}


@contextmanager
def unlocked(bus: Bus) -> Iterator[None]:
    """Unlocks the servos' memory, so that what is stored meanwhile outlasts a power cycle."""
    lock = bus.family.lock
    if lock:
        bus.store(lock, dict.fromkeys(SERVO_IDS, 0))
    yield
    if lock:
        bus.store(lock, dict.fromkeys(SERVO_IDS, 1))


def configure(bus: Bus, servos: Sequence[Servo], is_follower: bool) -> None:
    """Set the modes that the teleoperation loop relies on. The torque must be off."""
    family = bus.family
    with unlocked(bus):
        bus.store(family.return_delay, dict.fromkeys(SERVO_IDS, 0))
        if family is feetech.FEETECH:
            _configure_feetech(bus, is_follower)
            return
        modes = dict.fromkeys(SERVO_IDS, dynamixel.EXTENDED_POSITION_MODE)
        if servos[-1].model.effort_unit == "A":  # Its current limit then bounds the grasp.
            modes[GRIPPER_ID] = dynamixel.CURRENT_POSITION_MODE
        bus.store(family.mode, modes)


def _configure_feetech(bus: Bus, is_follower: bool) -> None:
    bus.store(bus.family.mode, dict.fromkeys(SERVO_IDS, feetech.POSITION_MODE))
    phases = zip(SERVO_IDS, bus.read(SERVO_IDS, feetech.PHASE).values(feetech.PHASE), strict=True)
    bus.store(feetech.PHASE, {i: phase & ~feetech.MULTI_TURN_BIT for i, phase in phases})
    if is_follower:
        for ids, values in ((SERVO_IDS, FOLLOWER_TUNING), ((GRIPPER_ID,), GRIPPER_PROTECTION)):
            for register, value in values.items():
                bus.store(register, dict.fromkeys(ids, value))
        # Feetech does not document this register, so it need not read back.
        bus.send(feetech.MAX_ACCELERATION, dict.fromkeys(SERVO_IDS, TOP_ACCELERATION))
        bus.port.pause(STORE_PAUSE_S)


def reverse(bus: Bus, servo_id: int) -> None:
    register = bus.family.drive_mode
    assert register is not None
    (drive_mode,) = bus.read([servo_id], register).values(register)
    bus.store(register, {servo_id: drive_mode ^ dynamixel.REVERSE_BIT})


def number_servos(bus: Bus, side: str, dialogue: CalibrationDialogue) -> None:
    """Gives each new servo its id, one at a time, since all leave the factory with the same."""
    baud = bus.port.baud
    if baud not in bus.family.baud_codes:
        raise RigdError(f"rigd cannot set servos to {baud} baud. Remove `baud`.")
    for servo_id, name in reversed(list(zip(SERVO_IDS, JOINT_NAMES, strict=True))):
        dialogue.wait(f"Connect only the {name} servo to the {side}'s board, and power it.")
        while problem := _number_lone_servo(bus, servo_id, baud, dialogue):
            dialogue.wait(problem)
        dialogue.say(f"{name} is now servo {servo_id}.")
    dialogue.wait(f"Connect all of the {side}'s servos in a chain.")


def _number_lone_servo(
    bus: Bus, new_id: int, baud: int, dialogue: CalibrationDialogue
) -> str | None:
    """Gives the only connected servo its id, or returns what must be put right first."""
    found = search(bus.port, [bus.family], PROBED_IDS)
    if found is None:
        return "No servo answers. Check its power and its cable, and that it is alone."
    old_id, *others = found.models
    if others:
        return f"{len(found.models)} servos answer. Leave only this one connected."
    was_just_given = old_id in SERVO_IDS and old_id == new_id + 1
    if was_just_given and not dialogue.confirm("It has the last servo's id. Is it another one?"):
        return f"Connect only the {JOINT_NAMES[new_id - 1]} servo."
    try:
        _renumber(bus, old_id, new_id, baud)
    except DeviceError as error:
        return str(error)
    return None


def _renumber(bus: Bus, old_id: int, new_id: int, baud: int) -> None:
    family = bus.family
    bus.store(family.torque, {old_id: 0})
    if family.lock:
        bus.store(family.lock, {old_id: 0})
    bus.send(family.servo_id, {old_id: new_id})
    bus.port.pause(STORE_PAUSE_S)
    bus.read([new_id], family.servo_id)
    bus.send(family.baud, {new_id: family.baud_codes[baud]})
    bus.port.pause(STORE_PAUSE_S)
    bus.port.set_baud(baud)
    bus.read([new_id], family.baud)
    if family.lock:
        bus.store(family.lock, {new_id: 1})
