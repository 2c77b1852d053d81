"""Splits the names of columns into words, and lists the words that tell what a column holds."""

import re
from collections.abc import Collection

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


ACTION = vocabulary("action actions command commands commanded cmd target targets master leader")
STATE = vocabulary("observation observations obs state states proprio puppet follower")
JOINT = vocabulary("joint joints qpos q arm")
POSITION = vocabulary("pos position positions")
SIDES = {"left": vocabulary("left l fl"), "right": vocabulary("right r fr")}
AXES = vocabulary("x y z px py pz tx ty tz")
POSE = vocabulary("cartesian ee eef tcp pose end xyz")
ROTATION = vocabulary("rx ry rz rw qx qy qz qw wx wy wz quat quaternion euler rpy orientation axis")
GRIPPER = vocabulary("gripper grippers grip claw jaw finger fingers thumb index middle ring pinky")
NOT_POSITION = vocabulary(
    "vel velocity velocities qvel speed twist acc accel acceleration effort efforts eff torque "
    "torques tau force forces wrench current load temperature imu tactile time timestamp "
    "timestamps stamp env environment extrinsics intrinsics wheel wheels rpm vx vy vz omega"
)
TIME = vocabulary("time times timestamp timestamps stamp stamps ts")


def words(name: str) -> list[str]:
    """The words of a name. Those of `kLeftHand_pos.2` are k, left, hand, pos and 2."""
    return [word.lower() for word in _WORD.findall(name)]


def says(name: str, any_of: Collection[str]) -> bool:
    return any(word in any_of for word in words(name))
