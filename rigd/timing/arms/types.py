"""Tells an arm's shipped model from the name that its recorder or its driver gives it."""

import re
from collections.abc import Iterable

from rigd.timing.arms.models import ArmChoice, Motion, joint_states
from rigd_calib.arms.shipped import SHIPPED, load_kinematics
from rigd_drivers.robot_types import kind_of
from rigd_drivers.sim.kinematics import URDF
from rigd_drivers.streams import JointStream
from rigd_drivers.units import ORIENTATION

SIMULATED = "Simulated arm"
# Recorders and their plugins wrap an arm's name in words of their own, as in `bi_so100_follower`.
# So these are sought anywhere in a name's letters and digits, and the first that is found wins.
PATTERNS = {
    r"so(arm)?100": "so100",
    r"so(arm)?101|sofollower|lekiwi": "so101",
    r"koch": "koch",
    r"piper(?![hlx]($|follower))": "piper",
    r"widowxai|wxai|trossen(ai|soloai)": "widowxai",
    r"widowx|wx250": "widowx250s",
    r"aloha|viperx|vx300": "viperx300s",
    r"fr3": "fr3",
    r"panda|franka|^droid": "panda",
    r"(?<!big)yam(?!aha)": "yam",
    r"lite6": "lite6",
    r"xarm([567])": r"xarm\1",
    r"ur(\d+)(e(?![a-z])|e(?=follower|robot|gello))?": r"ur\1\2",
}


def model_name(robot_type: str) -> str | None:
    """The shipped model of a robot type such as LeRobot's `so101_follower`."""
    letters = re.sub(r"[^a-z0-9]", "", robot_type.lower())
    for pattern, name in PATTERNS.items():
        if (found := re.search(pattern, letters)) and found.expand(name) in SHIPPED:
            return found.expand(name)
    return None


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
