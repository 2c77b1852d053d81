"""What the simulated operator does with the leader arm and with the board."""

import functools
import math
from collections.abc import Callable

import numpy as np

from rigd_drivers.sim.kinematics import (
    FINGER_M,
    GRIPPER_OPEN_M,
    HAND_M,
    JOINTS,
    Array,
    direction,
    reach,
)
from rigd_drivers.sim.layout import BASES
from rigd_drivers.sim.moves import Moves, Waypoint
from rigd_drivers.sim.settings import Side
from rigd_drivers.sim.ticks import seeded_random

Motion = Callable[[float], Array]  # Of seconds.

ARM_JOINTS = len(JOINTS)
TOOL_M = HAND_M + FINGER_M
GRIPPER_WIDE_M = 0.9 * GRIPPER_OPEN_M
MOVES_PER_PICK = 6
WORK_BEAT_S = 1.2
WAVE_BEAT_S = 0.9
QUICK_MOVES, SLOW_MOVES = 3, 2
TO_AND_FRO = ((1, -1, 1), (1, -1, 0.2), (-0.2, 1, -1))  # Where a bout's quick moves may end.
SLOW_SHARE = (0.2, 0.45)  # Of the way back along the last quick move.
POSE_BEAT_S = 1.3
SNAP_BEAT_S = 1.1
SNAP_SHARE = 0.1
HOLD_FROM = 0.55  # The share of a move after which a calibration pose is held.
WIPE_HZ = 0.9
ARM_SWAY_RAD = np.array([0.004] * ARM_JOINTS + [0])
SWAY_HZ = (0.31, 0.73, 1.37)
BOARD_TREMOR = np.array([0.0002] * 3 + [0.001] * 3)  # Metres, then radians.
BOARD_DISTANCE_M = (0.32, 0.37)  # From the wrist.

# A pose is a position, then a rotation vector. The board's is of its centre, from lying face up.
BOARD_LYING = np.array([0, 0, 0.002, 0, 0, 0.1])
BOARD_STOWED = np.array([0.1, 0.9, 0.1, 0, 0, 0])
BOARD_HELD = np.array([0.03, 0, 0.13, 0.1, 0.45, 0])  # Facing all the fixed cameras.
BOARD_RANGE = np.array([0.04, 0.07, 0.04, 0, 0, 0.3])
BOARD_TILT_RAD = (0.25, 0.48)
GOLDEN_ANGLE = 2.39996  # Turning by it, a few tilts already cover every direction.
PERSON = np.array([0.1, 0.1, 0.08, 0, 0, 0.3])
PERSON_RANGE = np.array([0.06, 0.1, 0.03, 0.1, 0.3, 0.4])


@functools.cache
def arm_motion(activity: str, side: Side, seed: int) -> Motion:
    """An activity's motion of the six angles and the gripper's opening."""
    key = (seed, side, activity)
    match activity:
        case "work":
            moves = Moves(key, WORK_BEAT_S, functools.partial(_pick_and_place, key, side))
            return _swaying(moves.at, key, ARM_SWAY_RAD)
        case "wave":
            moves = Moves(key, WAVE_BEAT_S, functools.partial(_wave, key, side))
            return _swaying(moves.at, key, ARM_SWAY_RAD)
        case "board_on_table":
            return Moves(key, POSE_BEAT_S, functools.partial(_look_at_board, key, side)).at
        case "gripper_snap":
            return Moves(key, SNAP_BEAT_S, functools.partial(_snap, side)).at
        case "wipe":
            return functools.partial(_wipe, side)
        case _:
            parked = np.array(_hover((0.15, 0, 0.12), GRIPPER_WIDE_M))
            return lambda _: parked


@functools.cache
def board_motion(activity: str, seed: int) -> Motion:
    if activity != "board_sweep":
        return lambda _: BOARD_LYING if activity == "board_on_table" else BOARD_STOWED
    key = (seed, "board")
    moves = Moves(key, POSE_BEAT_S, functools.partial(_show_board, key))
    return _swaying(moves.at, key, BOARD_TREMOR)


@functools.cache
def person_motion(seed: int) -> Motion:
    """The pose of somebody's forearm over the table."""
    key = (seed, "person")
    return Moves(key, WORK_BEAT_S, functools.partial(_wander, key)).at


def _pick_and_place(key: object, side: Side, move: int) -> Waypoint:
    pick, step = divmod(move, MOVES_PER_PICK)
    plan, rng = seeded_random(key, "pick", pick), seeded_random(key, move)
    grasp, release = plan.choice([(1, 3), (1, 4), (1, 5), (2, 4), (2, 5)])
    grip_m = plan.uniform(0.004, 0.025) if grasp <= step < release else plan.uniform(0.055, 0.066)
    low = step in (grasp, release)
    # Moves go to and fro across the table, so that few are too small to see.
    across_m = rng.uniform(0.02, 0.13 if side == "centre" else 0.08)
    across_m *= (-1) ** move * plan.choice([1, -1])
    height_m = rng.uniform(0.04, 0.06) if low else rng.uniform(0.08, 0.15)
    target = _work_centre(side) + np.array([rng.uniform(-0.07, 0.09), across_m, height_m])
    azimuth = math.atan2(target[1], target[0]) + rng.uniform(-0.6, 0.6)
    pointing = direction(azimuth, -rng.uniform(0.95, 1.4))
    angles = reach(target, pointing, TOOL_M, rng.uniform(-0.45, 0.45))
    stop = 0.75 if low else rng.uniform(0.95, 1.25)
    return Waypoint(
        [*angles, grip_m],
        [*(rng.uniform(0, 0.15) for _ in angles), 0.65 if low else 0],
        [*(stop + rng.uniform(-0.08, 0.08) for _ in angles), 1],
    )


def _wave(key: object, side: Side, move: int) -> Waypoint:
    """Quick moves to and fro, then a slow one part of the way back, and a slow one out again."""
    bout, step = divmod(move, QUICK_MOVES + SLOW_MOVES)
    rng = seeded_random(key, move)
    values = _wave_end(key, side, bout, min(step, QUICK_MOVES - 1))
    if step == QUICK_MOVES:
        values += rng.uniform(*SLOW_SHARE) * (_wave_end(key, side, bout, step - 2) - values)
    stop = rng.uniform(0.75, 0.95) if step < QUICK_MOVES else rng.uniform(1.05, 1.2)
    return Waypoint(
        values,
        [rng.uniform(0, 0.1) for _ in values],
        [stop + rng.uniform(-0.05, 0.05) for _ in values],
    )


def _wave_end(key: object, side: Side, bout: int, step: int) -> Array:
    """Where a quick move ends. Each bout pairs the hand's directions in a new way."""
    plan, rng = seeded_random(key, "bout", bout), seeded_random(key, "end", bout, step)
    out, across, up, turn, tilt, roll, grip = (
        plan.choice(TO_AND_FRO)[step] * plan.choice([1, -1]) * rng.uniform(0.6, 1) for _ in range(7)
    )
    across_m = across * (0.13 if side == "centre" else 0.08)
    target = _work_centre(side) + np.array([0.08 * out, across_m, 0.13 + 0.07 * up])
    pointing = direction(math.atan2(target[1], target[0]) + 0.7 * turn, 0.3 * tilt - 1.1)
    return np.array([*reach(target, pointing, TOOL_M, 0.5 * roll), 0.035 + 0.028 * grip])


def _look_at_board(key: object, side: Side, move: int) -> Waypoint:
    rng = seeded_random(key, move)
    target = -np.array(BASES[side]) + [rng.uniform(-0.02, 0.02) for _ in range(3)]
    azimuth = math.atan2(target[1], target[0]) + rng.uniform(-0.7, 0.7)
    pointing = direction(azimuth, -rng.uniform(0.9, 1.4))
    angles = reach(target, pointing, rng.uniform(*BOARD_DISTANCE_M), rng.uniform(-0.7, 0.7))
    values = [*angles, GRIPPER_WIDE_M]
    return Waypoint(values, [0] * len(values), [HOLD_FROM] * len(values))


def _snap(side: Side, move: int) -> Waypoint:
    closing = move % 2 == 1
    values = _hover(np.add(_work_centre(side), (0, 0, 0.1)), 0.002 if closing else GRIPPER_WIDE_M)
    return Waypoint(values, [0] * len(values), [SNAP_SHARE if closing else 0.6] * len(values))


def _wipe(side: Side, time_s: float) -> Array:
    turn = 2 * math.pi * WIPE_HZ * time_s
    stroke = (0.03 * math.cos(turn), 0.06 * math.sin(turn), 0.05)
    return np.array(_hover(_work_centre(side) + stroke, 0.02))


def _show_board(key: object, move: int) -> Waypoint:
    rng = seeded_random(key, move)
    values = BOARD_HELD + BOARD_RANGE * [rng.uniform(-1, 1) for _ in BOARD_HELD]
    values[3:] += rng.uniform(*BOARD_TILT_RAD) * direction(move * GOLDEN_ANGLE, 0)
    return Waypoint(values, [0] * len(values), [HOLD_FROM] * len(values))


def _wander(key: object, move: int) -> Waypoint:
    rng = seeded_random(key, move)
    values = PERSON + PERSON_RANGE * [rng.uniform(-1, 1) for _ in PERSON]
    return Waypoint(values, [0] * len(values), [1.2] * len(values))


def _hover(target: Array | tuple[float, float, float], grip_m: float) -> list[float]:
    return [*reach(np.array(target), direction(0, -1.2), TOOL_M, 0), grip_m]


def _work_centre(side: Side) -> Array:
    """The middle of an arm's work, in its base's frame. Two arms each keep to their half."""
    x, y, _ = BASES[side]
    return np.array([-x, -0.4 * y, 0])


def _swaying(motion: Motion, key: object, amplitudes: Array) -> Motion:
    """The motion, with the slow sway of a hand added."""
    rng = seeded_random(key, "sway")
    rates = np.array(
        [[2 * math.pi * hz * rng.uniform(0.8, 1.2) for _ in amplitudes] for hz in SWAY_HZ]
    )
    shares = amplitudes / len(SWAY_HZ)
    return lambda time_s: motion(time_s) + shares * np.sin(rates * time_s).sum(axis=0)
