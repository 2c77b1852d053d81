"""Decides whether rigd understands a pair of arms, and how one's angles become the other's."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from rigd.errors import RigdError, did_you_mean
from rigd.teleop.safety import Angles, MotionLimits
from rigd_drivers.servos import dynamixel, feetech
from rigd_drivers.servos.arm import ServoArm, gripper_of
from rigd_drivers.servos.bus import PROBED_IDS, Bus, name_servos
from rigd_drivers.servos.calibration import Joint, MotorCalibration, read_calibration
from rigd_drivers.servos.inventory import Servo
from rigd_drivers.servos.settings import MIN_TELEOP_RATE_HZ, TeleopSettings, resolve
from rigd_drivers.units import COUNTS_PER_TURN

Side = Literal["leader", "follower"]
JointMap = Callable[[Angles], Angles]

CALIBRATE = "Run `rigd teleop --calibrate`."
OWN_LOOP = "rigd does not drive such an arm: use your own loop, and publish through the tap."
WRAP_MARGIN_COUNTS = 32  # A Feetech servo that overshoots the end of its turn goes round again.
MULTI_TURN_MODES = (dynamixel.EXTENDED_POSITION_MODE, dynamixel.CURRENT_POSITION_MODE)


def calibration_path(name: str, settings: TeleopSettings, side: Side, config_dir: Path) -> Path:
    return resolve(getattr(settings, side).calibration or f"motors/{name}_{side}.json", config_dir)


def load_calibration(path: Path, driver: str) -> MotorCalibration:
    if not path.exists():
        raise RigdError(
            f"There is no calibration in {path}. {CALIBRATE} "
            "If LeRobot calibrated the arm, name its file in `calibration` instead."
        )
    calibration = read_calibration(path, driver)
    if paired := [name for name in calibration.names if "shadow" in name]:
        raise RigdError(f"{path} has paired motors ({', '.join(paired)}). {OWN_LOOP}")
    if calibration.format != "lerobot":
        raise RigdError(f"{path} is in LeRobot's old format, with no joint limits. {CALIBRATE}")
    for joint in calibration.joints:
        # LeRobot obeys this flag in one of its units and not in the other.
        reverse = joint.entry and joint.entry.drive_mode and not joint.closed_and_open
        if reverse and driver == "feetech":
            raise RigdError(f"In {path}, the direction of {joint.name} is unclear. {CALIBRATE}")
    return calibration


def require_one_servo_per_joint(bus: Bus, servos: Sequence[Servo]) -> None:
    """Raises if a joint has paired servos, or the bus has a servo that is no joint."""
    path = bus.port.adapter.path
    if paired := [servo.servo_id for servo in servos if servo.paired]:
        raise RigdError(f"{path} has paired motors ({name_servos(paired)}). {OWN_LOOP}")
    if strangers := bus.probe(sorted(set(PROBED_IDS) - {servo.servo_id for servo in servos})):
        raise RigdError(
            f"{path} has more servos than joints ({name_servos(strangers)}). {OWN_LOOP}"
        )


def require_drivable(follower: ServoArm) -> None:
    """Raises unless each servo is in the mode where a goal means the angle that it reports."""
    bus, servos = follower.bus, follower.servos
    if bus.family is feetech.FEETECH:
        phases = bus.read(follower.calibration.ids, feetech.PHASE).values(feetech.PHASE)
        wrong = [
            servo.servo_id
            for servo, phase in zip(servos, phases, strict=True)
            if servo.mode != feetech.POSITION_MODE or phase & feetech.MULTI_TURN_BIT
        ]
    else:
        wrong = [servo.servo_id for servo in servos if servo.mode not in MULTI_TURN_MODES]
    if wrong:
        raise RigdError(f"The follower has {name_servos(wrong)} in the wrong mode. {CALIBRATE}")


def require_speed(leader: ServoArm, follower: ServoArm) -> None:
    cycle_ns = leader.poll_time_ns() + follower.poll_time_ns()
    if cycle_ns * MIN_TELEOP_RATE_HZ > 1e9:
        raise RigdError(
            f"At this baud rate, reading both arms takes {cycle_ns / 1e6:.0f} ms, too long for "
            f"{MIN_TELEOP_RATE_HZ} Hz. Set the servos to 1000000 baud, and remove `baud`."
        )


def joint_map_of(leader: MotorCalibration, follower: MotorCalibration) -> JointMap:
    """How the leader's angles become the follower's. A gripper copies its share of the travel."""
    if leader.names != follower.names:
        raise RigdError(
            f"The leader has the joints {', '.join(leader.names)}, and the follower "
            f"{', '.join(follower.names)}. {OWN_LOOP}"
        )
    scale, shift = np.array(list(map(_scale_and_shift, leader.joints, follower.joints))).T
    return lambda angles: scale * angles + shift


def _scale_and_shift(leader: Joint, follower: Joint) -> tuple[float, float]:
    source, target = gripper_of(leader), gripper_of(follower)
    if source is None or target is None:
        return 1, 0
    scale = (target.open - target.closed) / (source.open - source.closed)
    return scale, target.closed - scale * source.closed


def motion_limits_of(follower: MotorCalibration, settings: TeleopSettings) -> MotionLimits:
    travel = {joint.name: _travel(joint, settings.driver) for joint in follower.joints}
    limits = _narrowed(travel, settings.limits_rad)
    (travel_low, travel_high), (low, high) = (np.array([*r.values()]).T for r in (travel, limits))
    return MotionLimits(
        follower.names,
        is_gripper=np.array([joint.closed_and_open is not None for joint in follower.joints]),
        travel=(travel_low, travel_high),
        allowed=(low, high),
        max_speed_rad_s=settings.max_speed_rad_s,
        period_ns=round(1e9 / settings.rate_hz),
    )


def _travel(joint: Joint, driver: str) -> tuple[float, float]:
    assert joint.limits is not None
    low, high = joint.limits
    if driver == "feetech":
        first, last = WRAP_MARGIN_COUNTS, COUNTS_PER_TURN - 1 - WRAP_MARGIN_COUNTS
        low, high = max(low, joint.radians(first)), min(high, joint.radians(last))
    if low >= high:
        raise RigdError(
            f"The follower's {joint.name} has a range that it cannot reach. {CALIBRATE}"
        )
    return low, high


def _narrowed(
    travel: Mapping[str, tuple[float, float]], wanted: Mapping[str, tuple[float, float]]
) -> dict[str, tuple[float, float]]:
    limits = dict(travel)
    for name, (low, high) in wanted.items():
        if name not in travel:
            raise RigdError(f"`limits_rad` names no joint: '{name}'. {did_you_mean(name, travel)}")
        least, most = travel[name]
        limits[name] = max(low, least), min(high, most)
        # Limits typed in degrees would otherwise limit nothing, silently.
        if limits[name][0] >= limits[name][1] or max(-low, high) > 2 * np.pi:
            raise RigdError(
                f"The `limits_rad` of {name} are not within its range, {least:.2f} to {most:.2f}. "
                "Give them in radians."
            )
    return limits
