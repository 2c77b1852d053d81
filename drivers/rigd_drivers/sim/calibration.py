"""The simulated station's geometry as it was built, in the form of a calibration file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rigd_drivers.device import DeviceSettings
from rigd_drivers.sim import layout
from rigd_drivers.sim.kinematics import JOINTS, Array, pose
from rigd_drivers.sim.settings import SimArm, SimCamera, serial_number


def nominal_calibration(devices: Mapping[str, DeviceSettings]) -> dict[str, Any]:
    """The calibration of a station with a simulated arm. It knows of no nudge or error."""
    arms = {name: arm for name, arm in devices.items() if isinstance(arm, SimArm)}
    first_name, first_arm = next(iter(arms.items()))
    world_from_table = pose(np.negative(layout.BASES[first_arm.side]))
    return {
        "format_version": 1,
        "board": layout.BOARD_SPEC,
        "world": f"base:{first_name}",
        "arms": {name: _arm(arm, world_from_table) for name, arm in arms.items()},
        "cameras": {
            name: _camera(name, camera, world_from_table)
            for name, camera in devices.items()
            if isinstance(camera, SimCamera)
        },
    }


def _arm(arm: SimArm, world_from_table: Array) -> dict[str, Any]:
    placed = {"world_from_base": (world_from_table @ layout.world_from_base(arm.side)).tolist()}
    if arm.flange_pose:
        return placed
    joints = [
        {
            "name": joint.name,
            "type": "revolute",
            "parent_from_joint": pose(joint.origin).tolist(),
            "axis": list(joint.axis),
        }
        for joint in JOINTS
    ]
    return {
        **placed,
        "kinematics": {"name": "sim", "joints": joints, "last_from_flange": np.eye(4).tolist()},
    }


def _camera(name: str, camera: SimCamera, world_from_table: Array) -> dict[str, Any]:
    lens = {
        "serial": serial_number(name),
        "model": "pinhole",
        "size": [camera.width, camera.height],
        "matrix": layout.camera_matrix(camera).tolist(),
        "distortion": [0.0] * 5,
        "rms_px": None,
    }
    mounted = layout.mount_from_camera(camera.mount)
    if camera.arm:
        return {**lens, "arm": camera.arm, "flange_from_camera": mounted.tolist()}
    return {**lens, "world_from_camera": (world_from_table @ mounted).tolist()}
