"""Solves an arm's base, its camera's mount and its joints' zeros."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from rigd_calib import Array
from rigd_calib.arms.kinematics import has_physical_unit, state_at
from rigd_calib.arms.loop import BASE, MOUNT, Loop, Sightings, board_error, covariance, fit
from rigd_calib.arms.search import search, wrapped
from rigd_calib.arms.sightings import loop_of
from rigd_calib.errors import PoorSweepError
from rigd_calib.geometry import inverse, second_axis_turn_deg
from rigd_calib.model import Arm, Reading
from rigd_calib.sweep import ArmTrack, JointTrack

MIN_POSES = 12
MIN_TURN_DEG = 4  # RMS, about the second axis. One axis alone leaves the mount's height open.
MOST_OFFSET_ERROR_DEG = 3
FOLDS = 4
DELAYS_S = (-0.1, 0.3)
HOBBY_MISS_M = 0.004


def solve_arm(name: str, arm: Arm, track: ArmTrack, seen: Sightings) -> tuple[Arm, Array]:
    """The solved arm and its camera's mount."""
    loop = loop_of(arm)
    free = [*BASE, *MOUNT, *map(loop.offset_parameter, loop.inner_joints)]
    if isinstance(track, JointTrack):
        physical = [has_physical_unit(track, reading.channel) for reading in arm.readings]
        free += [loop.scale_parameter(joint) for joint, known in enumerate(physical) if not known]
    loop, seen = fit_in_time(search(loop, seen, free), seen, free, track, arm.readings)
    _require_zeros(name, arm, loop, seen, free)
    joints = arm.kinematics.joints if arm.kinematics else ()
    offsets = [
        wrapped(offset) if joint.type == "revolute" else offset
        for joint, offset in zip(joints, loop.offsets, strict=True)
    ]
    readings = [
        reading.changed(offset=offset, scale=scale)
        for reading, offset, scale in zip(arm.readings, offsets, loop.scales, strict=True)
    ]
    error_mm, error_deg = held_out_error(loop, seen, free)
    solved = arm.changed(
        world_from_base=loop.base, readings=readings, error_mm=error_mm, error_deg=error_deg
    )
    return solved, loop.mount


def fit_in_time(
    loop: Loop, seen: Sightings, free: Sequence[int], track: ArmTrack, readings: Sequence[Reading]
) -> tuple[Loop, Sightings]:
    """Fit the loop and the camera's delay, which a new station has not yet measured."""
    loop = fit(loop, seen, free)

    def at(delay_s: float) -> tuple[Loop, Sightings]:
        state = state_at(track, readings, seen.time_s - delay_s)
        then = replace(seen, state=np.where(np.isnan(state), seen.state, state))
        return fit(loop, then, free), then

    def misfit(delay_s: float) -> float:
        trial, then = at(delay_s)
        return float(np.log(trial.misses_m(then) + 1e-9).mean())

    return at(minimize_scalar(misfit, bounds=DELAYS_S, options={"xatol": 0.002}).x)


def held_out_error(loop: Loop, seen: Sightings, free: Sequence[int]) -> tuple[float, float]:
    """The error in mm and degrees, with each part of the sweep predicted from the others."""
    everything, predicted = np.arange(len(seen)), []
    for held in np.array_split(everything, FOLDS):
        trained = fit(loop, seen.rows(np.setdiff1d(everything, held)), free)
        predicted.append(trained.boards(seen.rows(held)))
    return board_error(np.concatenate(predicted), seen.world_from_board, seen.points)


def require_poses(name: str, seen: Sightings, how: str) -> None:
    """Refuse too few poses, or too little turning. `how` tells the operator how to gather more."""
    if len(seen) < MIN_POSES:
        raise PoorSweepError(
            f"The board was seen at only {len(seen)} of the {MIN_POSES} different poses that "
            f"arm '{name}' needs. {how}"
        )
    turn_deg = second_axis_turn_deg(seen.world_from_board @ inverse(seen.mount_from_board))
    if turn_deg < MIN_TURN_DEG:
        raise PoorSweepError(
            f"The wrist of arm '{name}' turned about one axis at most ({turn_deg:.1f}° about a "
            f"second, where {MIN_TURN_DEG}° is needed). Tilt and roll it by 20° or more. {how}"
        )


def _require_zeros(name: str, arm: Arm, loop: Loop, seen: Sightings, free: Sequence[int]) -> None:
    # At most a hobby arm's miss, so that a wrong model is not taken for too little motion.
    miss_m = min(float(np.median(loop.misses_m(seen))), HOBBY_MISS_M)
    error = dict(zip(free, miss_m * np.sqrt(np.diag(covariance(loop, seen, free))), strict=True))
    vague = [
        arm.readings[joint].channel
        for joint in loop.inner_joints
        if np.degrees(error[loop.offset_parameter(joint)]) > MOST_OFFSET_ERROR_DEG
    ]
    if vague:
        raise PoorSweepError(
            f"Arm '{name}' moved too little to find the zero of {', '.join(vague)}. "
            "Move every joint through as much of its range as keeps the board in view."
        )
