"""Computes an arm's flange poses from its stream."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from rigd_calib import Array
from rigd_calib.errors import CalibError
from rigd_calib.geometry import from_rpy, from_step, inverse, rigid, rotation_vector
from rigd_calib.model import Kinematics, Reading
from rigd_calib.sweep import ArmTrack, FlangeTrack, JointTrack

SI_PER_UNIT = {"rad": 1, "deg": np.pi / 180, "m": 1, "mm": 1e-3}
# First guesses for channels with no physical unit, whose scale a solve then fits.
RADIANS_PER_PERCENT = 0.017
RADIANS_PER_COUNT = 2 * np.pi / 4096
ROTATIONS = {"rotvec": 3, "rpy": 3, "quat_xyzw": 4, "quat_wxyz": 4}  # And their lengths.
LONGEST_GAP_S = 0.25
MOST_GRIPPER_CHANNELS = 2


def joint_frames(kinematics: Kinematics, position: Array) -> tuple[list[Array], Array]:
    """`base_from_joint` for each joint, and `base_from_flange`, for each row of positions."""
    frames, pose = [], np.eye(4)
    for joint, values in zip(kinematics.joints, position.T, strict=True):
        along = values[:, None] * joint.axis
        motion = rigid(turn=along) if joint.type == "revolute" else rigid(shift=along)
        pose = pose @ joint.parent_from_joint @ motion
        frames.append(pose)
    return frames, pose @ kinematics.last_from_flange


def match_channels(kinematics: Kinematics, track: JointTrack) -> tuple[Reading, ...]:
    """Each joint's channel: by name, or else in order."""
    joints = [joint.name for joint in kinematics.joints]
    named = [[name for name in track.names if _same_joint(name, joint)] for joint in joints]
    if all(len(names) == 1 for names in named):
        channels = [names[0] for names in named]
    elif 0 <= len(track.names) - len(joints) <= MOST_GRIPPER_CHANNELS:
        channels = list(track.names[: len(joints)])
    else:
        raise CalibError(
            f"The model '{kinematics.name}' has the joints {', '.join(joints)}, but the arm "
            f"reports {', '.join(track.names)}. Use the right model, or the same names."
        )
    return tuple(Reading(channel=name, scale=_first_scale(track, name)) for name in channels)


def has_physical_unit(track: JointTrack, channel: str) -> bool:
    return track.units[_column(track, channel)] in SI_PER_UNIT


def state_at(track: ArmTrack, readings: Sequence[Reading], time_s: Array) -> Array:
    """The channels' values in SI units, or the flange's poses. NaN where the stream has a gap."""
    rows = track.position if isinstance(track, JointTrack) else track.base_from_flange
    stamps_s, first = np.unique(np.asarray(track.time_ns) / 1e9, return_index=True)
    rows = np.asarray(rows, float)[first]
    if isinstance(track, JointTrack):
        columns = [_column(track, reading.channel) for reading in readings]
        rows = rows.reshape(-1, len(track.names))[:, columns]
        rows = rows * [SI_PER_UNIT.get(track.units[column], 1) for column in columns]
    if len(rows) < 2:
        return np.full((len(time_s), *rows.shape[1:]), np.nan)
    after = np.searchsorted(stamps_s, time_s).clip(1, len(rows) - 1)
    gap_s = stamps_s[after] - stamps_s[after - 1]
    share = (time_s - stamps_s[after - 1]) / gap_s
    share = np.where((gap_s <= LONGEST_GAP_S) & (share >= 0) & (share <= 1), share, np.nan)[:, None]
    start, end = rows[after - 1], rows[after]
    if isinstance(track, FlangeTrack):
        step = inverse(start) @ end
        whole = np.hstack([rotation_vector(step), step[:, :3, 3]])
        return np.asarray(start @ from_step(share * whole))
    return np.asarray(start + share * (end - start))


def flange_track(
    time_ns: Array, values: Array, units: Sequence[str], rotation: str
) -> FlangeTrack | None:
    """Flange poses from rows of x, y, z and one of `ROTATIONS`. None for any other rows."""
    if len(units) != 3 + ROTATIONS.get(rotation, -3) or not {*units[:3]} <= {"m", "mm"}:
        return None
    values = values * [SI_PER_UNIT.get(unit, 1) for unit in units]
    shift, turn = values[:, :3], values[:, 3:]
    if rotation == "rpy":
        return FlangeTrack(time_ns, from_rpy(turn, shift))
    if rotation != "rotvec":
        known = np.linalg.norm(turn, axis=1) > 0  # scipy refuses zeros and NaN. They become gaps.
        rotations = Rotation.from_quat(turn[known], scalar_first=rotation == "quat_wxyz")
        turn = np.full(shift.shape, np.nan)
        turn[known] = rotations.as_rotvec()
    return FlangeTrack(time_ns, rigid(turn, shift))


def _column(track: JointTrack, channel: str) -> int:
    if channel not in track.names:
        raise CalibError(
            f"The calibration reads the joint '{channel}', but the arm now reports "
            f"{', '.join(track.names)}. Restore its name, or solve the arm again."
        )
    return list(track.names).index(channel)


def _same_joint(channel: str, joint: str) -> bool:
    bare, wanted = (re.sub(r"(_joint)?(\.pos)?$", "", name.lower()) for name in (channel, joint))
    return re.search(rf"(^|[_/.]){re.escape(wanted)}$", bare) is not None


def _first_scale(track: JointTrack, channel: str) -> float:
    if has_physical_unit(track, channel):
        return 1
    largest = np.nanmax(np.abs(np.asarray(track.position)[:, _column(track, channel)]), initial=0)
    return 1 if largest < 2 * np.pi else RADIANS_PER_PERCENT if largest < 200 else RADIANS_PER_COUNT
