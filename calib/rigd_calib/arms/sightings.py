"""Gathers an arm's distinct poses from a sweep, each with where the cameras saw the board."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from rigd_calib import Array
from rigd_calib.arms.kinematics import match_channels, state_at
from rigd_calib.arms.loop import Loop, Sightings
from rigd_calib.board import Board
from rigd_calib.geometry import angle_deg, distance_mm, inverse
from rigd_calib.model import IDENTITY, Arm, Calibration, Camera, Matrix
from rigd_calib.optics.bundle import adjust
from rigd_calib.optics.lens import Lens
from rigd_calib.optics.seed import seed_scene
from rigd_calib.optics.tracks import CornerTrack
from rigd_calib.optics.views import evenly, views_at
from rigd_calib.sweep import ArmTrack, CameraSweep, JointTrack

MOST_CANDIDATES = 300
MOST_POSES = 80
DISTINCT_MM, DISTINCT_DEG = 20, 4
SPEED_SPAN_S = 0.04


@dataclass(frozen=True)
class Observers:
    """A sweep's cameras with their lenses and poses. With no fixed one, the board is the world."""

    board: Board
    tracks: Mapping[str, CornerTrack]
    lenses: Mapping[str, Lens]
    fixed: Mapping[str, Array]  # `world_from_camera`.

    @classmethod
    def of(
        cls, board: Board, tracks: Mapping[str, CornerTrack], cameras: Mapping[str, Camera]
    ) -> Self:
        unseen = {n: CornerTrack.of(board, CameraSweep(c.size, [])) for n, c in cameras.items()}
        return cls(
            board,
            {name: tracks.get(name, empty) for name, empty in unseen.items()},
            {name: Lens.of(camera) for name, camera in cameras.items()},
            {n: np.array(c.world_from_camera) for n, c in cameras.items() if c.world_from_camera},
        )

    def sightings(self, arm: Arm, track: ArmTrack, wrist: str | None) -> Sightings:
        """The board at each distinct pose of the arm. With no `wrist`, its gripper holds it."""
        watching = [self.tracks[name].time_s for name in ([wrist] if wrist else self.fixed)]
        time_s = np.unique(np.concatenate([[], *watching]))
        time_s = time_s[evenly(len(time_s), MOST_CANDIDATES)]
        loop = loop_of(arm)
        before, after = (
            loop.flanges(state_at(track, arm.readings, time_s + lead_s))
            for lead_s in (-SPEED_SPAN_S, SPEED_SPAN_S)
        )
        speed = _apart(before, after)
        seen = Sightings(
            time_s,
            speed,
            state_at(track, arm.readings, time_s),
            self._locate_board({wrist: np.eye(4)} if wrist else {}, time_s),
            self._locate_board(self.fixed, time_s),
            np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0)]) * (*self.board.size_m, 0),
        )
        poses = loop.flanges(seen.state) + seen.mount_from_board + seen.world_from_board
        whole = np.isfinite(speed) & np.isfinite(poses).all(axis=(1, 2))
        return seen.rows(_distinct(before, speed, whole))

    def _locate_board(self, poses: Mapping[str, Array], time_s: Array) -> Array:
        """`world_from_board` at each time, by the cameras in `poses`. NaN where none saw it."""
        if not poses:
            return np.tile(np.eye(4), (len(time_s), 1, 1))
        located = np.full((len(time_s), 4, 4), np.nan)
        if views := views_at({name: self.tracks[name] for name in poses}, time_s):
            scene = adjust(seed_scene(self.board, views, self.lenses, poses).reweighted(), {})
            for found in views.values():
                located[found.instant] = scene.boards[found.instant]
        return located


def distinct_flanges(arm: Arm, track: ArmTrack, time_s: Array) -> Array:
    """The different poses that the arm took at these times."""
    arm, time_s = with_readings(arm, track), time_s[evenly(len(time_s), MOST_CANDIDATES)]
    flanges = loop_of(arm).flanges(state_at(track, arm.readings, time_s))
    return np.asarray(flanges[_distinct(flanges, time_s, np.isfinite(flanges.sum(axis=(1, 2))))])


def holding_arms(calibration: Calibration) -> dict[str, Arm]:
    """The arm that must hold the board in a check, if there is only one fixed camera."""
    if len(calibration.fixed_cameras) != 1 or any(c.arm for c in calibration.cameras.values()):
        return {}
    return dict(list(calibration.arms.items())[:1])


def how_to_show(wrist: str | None) -> str:
    if wrist is None:
        return "Clamp the board in the gripper, and show it to the cameras in many poses."
    return f"Lay the board on the table in view of all cameras, and move '{wrist}' about over it."


def with_readings(arm: Arm, track: ArmTrack) -> Arm:
    """The arm, with a reading of this stream for each of its joints."""
    if arm.kinematics and isinstance(track, JointTrack) and not arm.readings:
        return arm.changed(readings=match_channels(arm.kinematics, track))
    return arm


def loop_of(arm: Arm, mount: Matrix | None = None) -> Loop:
    return Loop(
        arm.kinematics,
        np.array(arm.world_from_base),
        np.array(mount or IDENTITY),
        np.array([reading.offset for reading in arm.readings], float),
        np.array([reading.scale for reading in arm.readings], float),
    )


def _apart(first: Array, second: Array) -> Array:
    step = inverse(first) @ second
    return np.asarray(np.maximum(distance_mm(step) / DISTINCT_MM, angle_deg(step) / DISTINCT_DEG))


def _distinct(flanges: Array, speed: Array, usable: Array) -> Array:
    """The rows of the distinct poses, each at its slowest moment, where timing matters least."""
    waiting, chosen = usable.copy(), []
    for best in np.argsort(speed):
        if waiting[best]:
            chosen.append(best)
            waiting &= _apart(flanges[best], flanges) > 1
    return np.sort(np.array(chosen[:MOST_POSES], int))
