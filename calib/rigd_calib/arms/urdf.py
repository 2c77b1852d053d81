"""Reads a kinematic model from a URDF."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from urdf_parser_py.urdf import URDF
from urdf_parser_py.xml_reflection.core import ParseError

from rigd_calib import Array
from rigd_calib.errors import CalibError
from rigd_calib.geometry import from_rpy
from rigd_calib.model import Joint, Kinematics
from rigd_calib.reading import URDF_BYTES, read_within

MOST_JOINTS = 1000
_TYPES = {"revolute": "revolute", "continuous": "revolute", "prismatic": "prismatic"}
_KEPT = {"origin": ("xyz", "rpy"), "parent": ("link",), "child": ("link",), "axis": ("xyz",)}
_FLANGE_NAMES = ("tool0", "flange", "gripper_frame_link", "ee_gripper_link", "ee_link")
_FINGER_WORDS = ("finger", "jaw", "gripper", "knuckle")  # In a joint's name.
_FINGER_LINK_WORDS = ("finger", "knuckle")  # A link named for a jaw may be the arm's last.


def read_urdf(path: Path, flange: str | None = None) -> Kinematics:
    """The chain from the root link to `flange`: by default the end of the arm, before fingers."""
    robot = _parse(path)
    links = {link for j in robot.joints for link in (j.parent, j.child)}
    if flange is not None and flange not in links:
        raise CalibError(f"{path} has no link '{flange}'. It has: {', '.join(sorted(links))}.")
    joints, pending = [], np.eye(4)
    for joint in _chain(robot, flange or _flange(robot, path), path):
        pending = pending @ _origin(joint)
        axis = np.array(joint.axis or (1, 0, 0), float)
        if not np.isfinite(pending.sum() + axis.sum()):
            raise CalibError(f"{path} is not a valid URDF: joint '{joint.name}' lacks a number.")
        if joint.type == "fixed":
            continue
        if joint.type not in _TYPES or not axis.any():
            raise CalibError(f"{path}: joint '{joint.name}' must turn or slide along one axis.")
        kind, axis = _TYPES[joint.type], axis / np.linalg.norm(axis)
        joints.append(Joint.of(name=joint.name, type=kind, parent_from_joint=pending, axis=axis))
        pending = np.eye(4)
    if not joints:
        raise CalibError(f"{path} has no moving joint between its root and the flange.")
    return Kinematics.of(name=robot.name, joints=joints, last_from_flange=pending)


def _parse(path: Path) -> Any:
    try:
        root = ElementTree.fromstring(read_within(path, URDF_BYTES).lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # Two for its encoding.
        raise CalibError(f"{path} is not a URDF: {error}.") from error
    except OSError as error:
        raise CalibError(f"{path} cannot be read: {error.strerror}.") from error
    if any("xacro" in element.tag or "${" in str(element.attrib) for element in root.iter()):
        raise CalibError(f"{path} is a xacro file. Expand it first: xacro {path} > robot.urdf")
    # The parser rejects or complains of vendors' extensions, so it is shown only the joints.
    bare = ElementTree.Element("robot", name=root.get("name", path.stem))
    if len(joints := root.findall("joint")) > MOST_JOINTS:
        raise CalibError(f"{path} has {len(joints)} joints, and the limit is {MOST_JOINTS}.")
    for joint in joints:
        copy = ElementTree.SubElement(bare, "joint", _only(joint, ("name", "type")))
        for tag, attributes in _KEPT.items():
            if (part := joint.find(tag)) is not None:
                ElementTree.SubElement(copy, tag, _only(part, attributes))
    if len(bare) == 0:
        raise CalibError(f"{path} is not a URDF: it has no joints.")
    try:
        return URDF.from_xml_string(ElementTree.tostring(bare))
    except ParseError as error:
        raise CalibError(f"{path} is not a valid URDF: {' '.join(str(error).split())}") from error


def _only(element: ElementTree.Element, names: tuple[str, ...]) -> dict[str, str]:
    return {name: element.attrib[name] for name in names if name in element.attrib}


def _origin(joint: Any) -> Array:
    if joint.origin is None:
        return np.eye(4)
    return from_rpy(joint.origin.rpy or (0, 0, 0), joint.origin.xyz or (0, 0, 0))


def _chain(robot: Any, link: str, path: Path) -> list[Any]:
    chain: list[Any] = []
    while link in robot.parent_map:
        name, link = robot.parent_map[link]
        chain.insert(0, robot.joint_map[name])
        if len(chain) > len(robot.joints):
            raise CalibError(f"{path}: its joints form a loop at '{name}'.")
    return chain


def _flange(robot: Any, path: Path) -> str:
    for name in _FLANGE_NAMES:
        if name in robot.parent_map:
            return name
    arm = {
        joint.name: _chain(robot, joint.child, path)
        for joint in robot.joints
        if joint.type != "fixed" and not _is_finger(joint)
    }
    inner = {joint.name for chain in arm.values() for joint in chain[:-1]}
    last = [chain[-1] for name, chain in arm.items() if name not in inner]
    ends = [str(joint.child) for joint in last]
    if len(last) == 2 < len(arm) and last[0].parent == last[1].parent:
        return str(last[0].parent)  # Two fingers that are only numbered, as the Piper's are.
    if len(ends) != 1:
        choices = ", ".join(ends or robot.parent_map)
        raise CalibError(f"{path} does not end in one flange. Name its link, such as: {choices}.")
    return ends[0]


def _is_finger(joint: Any) -> bool:
    by_name = any(word in joint.name.lower() for word in _FINGER_WORDS)
    return by_name or any(word in joint.child.lower() for word in _FINGER_LINK_WORDS)
