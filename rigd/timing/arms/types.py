"""Tells an arm's shipped model from the name that its recorder or its driver gives it."""

import re
from collections.abc import Iterable

from rigd.timing.arms.models import ArmChoice, Motion, joint_states
from rigd.timing.arms.names import model_name
from rigd_calib.arms.shipped import load_kinematics
from rigd_drivers.robot_types import kind_of
from rigd_drivers.sim.kinematics import URDF
from rigd_drivers.streams import JointStream
from rigd_drivers.units import ORIENTATION

SIMULATED = "Simulated arm"


def described_model(stream: JointStream) -> str | None:
    """The shipped model of the arm whose joints a stream describes."""
    if ORIENTATION in stream.units:
        return None
    # The xArms share a name, and differ in their number of joints.
    joints = len(stream.names) - len(stream.grippers)
    robot_type = re.sub(r"(?i)x.?arm(?!.?\d)", f"xarm{joints}", stream.hardware.model)
    # rigd's servo code names only the servos, so there too the joints must tell.
    is_unnamed = not robot_type or "calibration_format" in stream.hardware.settings
    return model_name((kind_of(stream) or "") if is_unnamed else robot_type)


def described_arms(motions: Iterable[Motion]) -> dict[str, ArmChoice]:
    """The kinematics of the arms whose streams say what they are."""
    names = {
        arm: str(URDF) if stream.hardware.model == SIMULATED else described_model(stream)
        for arm, (stream, _) in joint_states(motions).items()
    }
    return {arm: load_kinematics(name) for arm, name in names.items() if name}
