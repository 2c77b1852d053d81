"""Tells a dataset's joints from its poses and speeds, by their names and by how they behave."""

from collections.abc import Iterator
from itertools import compress
from string import digits
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rigd_drivers.datasets import words as w
from rigd_drivers.datasets.columns import Floats, Vector
from rigd_drivers.units import rotations

Kind = Literal["joint", "gripper", "translation", "angle", "rotation", "other"]
POSE_KINDS = ("translation", "angle", "rotation")  # A `rotation` is an element of a unit vector.

ONE_ARM_WIDTHS = (6, 7, 8)  # Where names say nothing, these end in a gripper,
TWO_ARM_WIDTHS = (12, 14, 16)  # and these are two such arms.
ARM_WIDTHS = ONE_ARM_WIDTHS + TWO_ARM_WIDTHS
SWITCH_VALUES = ((0, 1), (-1, 1), (0, 100), (0, 255))
ANGLES = w.vocabulary("roll pitch yaw rot rotation w theta heading")
BODY = w.vocabulary("shoulder elbow wrist forearm waist hip knee ankle neck head torso")
ABRUPT_SHARE = 0.15  # Of a column's range, in one row.
LEVEL_SHARE = 0.03  # Of its range: how much a speed wanders between two steps.
AT_ZERO_SHARE = 0.05  # Of its range, and of the rows.
SPEED_CORRELATION = 0.75
TWO_LEVEL_SHARE = 0.7
AS_ONE_CORRELATION = 0.99
FEWEST_FINGERS = 3
OUTSIZED_RATIO = 8
SMALLEST_ARM = 0.3
SMALLEST_FLIP = 0.1


def kinds_of(state: Vector, asked: dict[int, Floats]) -> list[Kind]:
    """The kind of each element of the state. `asked` has the action of those that have one."""
    values = np.nan_to_num(state.values, posinf=0, neginf=0)
    kinds = [_by_name(name) for name in state.names]
    for group in rotations(state.values):
        kinds[group.start : group.stop] = ["rotation"] * len(group)
        before = range(group.start - 3, group.start)
        if len(group) > 2 and before.start >= 0 and _may_be_translation(state, kinds, before):
            kinds[before.start : before.stop] = ["translation"] * 3
    has_pose = not state.named or "translation" in kinds
    for index, kind in enumerate(kinds):
        is_switch = _is_switch(asked.get(index, ())) or (has_pose and _is_switch(values[:, index]))
        if is_switch and kind in ("joint", "angle"):
            kinds[index] = "gripper"
    told = [index for index in _joints(kinds) if index in asked]
    for index in _fingers([i for i in told if not w.says(state.names[i], BODY)], asked):
        kinds[index] = "gripper"
    joints = _joints(kinds)
    stepped = [i for i in joints if _is_speed(values[:, i], asked.get(i, values[:, i]))]
    speeds = stepped if 2 * len(stepped) <= len(joints) else []
    for index in (*speeds, *_outsized(values, [i for i in joints if i not in speeds])):
        kinds[index] = "other"
    loose = [i for i in _joints(kinds) if has_pose and not w.says(state.names[i], BODY)]
    for index in compress(loose, _flips(values[:, loose])):
        kinds[index] = "angle"
    return kinds


def _by_name(name: str) -> Kind:
    if w.says(name, w.NOT_POSITION):
        return "other"
    is_axis = w.says(name, w.AXES)
    is_hand = w.says(name, {"hand", "effector"}) and not is_axis and not w.says(name, w.POSE)
    if is_hand or w.says(name, w.GRIPPER):
        return "gripper"
    if not w.says(name, w.POSE) and w.says(name, BODY | w.JOINT - {"q", "arm"}):
        return "joint"
    if w.says(name, w.ROTATION - {"axis"}) or (w.says(name, {"angle"}) and w.says(name, {"axis"})):
        return "angle"
    is_bare_angle = set(w.words(name)) <= ANGLES.union(*w.SIDES.values())
    if w.says(name, ANGLES) and (w.says(name, w.POSE) or is_bare_angle):
        return "angle"
    if w.says(name, w.POSE) and (number := w.words(name)[-1]).isdigit():
        return "translation" if int(number) < 3 else "angle"
    return "translation" if is_axis else "joint"


def _joints(kinds: list[Kind]) -> list[int]:
    return [index for index, kind in enumerate(kinds) if kind == "joint"]


def _may_be_translation(state: Vector, kinds: list[Kind], columns: range) -> bool:
    """Whether the columns before a rotation may be its position, and are not named as joints."""
    if not state.named and columns.stop in ARM_WIDTHS and columns.start not in (0, *ARM_WIDTHS):
        return False
    stem = state.names[columns.stop].rstrip(digits)
    names = (state.names[index] for index in columns)
    is_joint = (name.rstrip(digits) != stem and w.says(name, BODY | w.JOINT) for name in names)
    return {kinds[index] for index in columns} <= {"joint", "translation"} and not any(is_joint)


def _is_switch(column: ArrayLike) -> bool:
    """Whether a column has only the values for open and closed, as only a gripper's does."""
    return tuple(np.unique(column).tolist()) in SWITCH_VALUES


def _fingers(joints: list[int], asked: dict[int, Floats]) -> Iterator[int]:
    """Runs of columns that are all told, as one, to open or to close."""

    def is_two_level(column: Floats) -> bool:
        from_an_end = np.minimum(column - column.min(), column.max() - column)
        return bool(np.mean(from_an_end < AT_ZERO_SHARE * np.ptp(column)) > TWO_LEVEL_SHARE)

    run: list[int] = []
    for index in (*(i for i in joints if is_two_level(asked[i])), -1):
        is_next = bool(run) and index == run[-1] + 1
        if not is_next or abs(np.corrcoef(asked[index], asked[run[0]])[0, 1]) < AS_ONE_CORRELATION:
            yield from run if FEWEST_FINGERS <= len(run) < len(joints) - 2 else ()
            run = []
        run.append(index)


def _flips(values: Floats) -> NDArray[np.bool_]:
    """Which columns turn into their own negative at once, as a rotation's coordinates do.

    An angle does so at half a turn, and the elements of a rotation vector do so together.
    """
    before, after = np.abs(values[:-1]), np.abs(values[1:])
    mirrored = (values[:-1] * values[1:] < 0) & (np.abs(before - after) < 0.2 * (before + after))
    mirrored &= before > SMALLEST_FLIP
    half_turn = np.isclose(before, np.pi, rtol=0.1) | np.isclose(before, 180, rtol=0.1)
    together = (mirrored.sum(axis=1, keepdims=True) > 1) & (before < 1.1 * np.pi)
    return np.asarray((mirrored & (half_turn | together)).any(axis=0))


def _is_speed(reached: Floats, asked: Floats) -> bool:
    """Whether a column follows a command that leaps, which a speed can and a joint cannot."""
    asked = np.nan_to_num(asked, posinf=0, neginf=0)
    if not _is_stepped(asked) or not np.ptp(reached):
        return False
    return bool(np.corrcoef(reached, asked)[0, 1] > SPEED_CORRELATION)


def _is_stepped(column: Floats) -> bool:
    """Whether it leaps between levels and rests at zero, as a wheel's speed does."""
    span, steps = np.ptp(column), np.abs(np.diff(column))
    abrupt = steps > ABRUPT_SHARE * span
    resting = np.abs(column) <= AT_ZERO_SHARE * span
    if not abrupt.any() or abrupt.mean() > ABRUPT_SHARE or resting.mean() < AT_ZERO_SHARE:
        return False
    levels = np.split(column, np.flatnonzero(abrupt) + 1)
    wander = max(float(np.std(level)) for level in levels if len(level))
    return bool(wander < LEVEL_SHARE * span)


def _outsized(values: Floats, joints: list[int]) -> list[int]:
    """The last few columns, where they are far too large to be in the unit of those before."""
    sizes = np.quantile(np.abs(values[:, joints]), 0.95, axis=0) if joints else np.zeros(0)
    for first in range((len(joints) + 1) // 2, len(joints) - 1):
        arm = sizes[:first].max()
        if arm >= SMALLEST_ARM and sizes[first:].min() > OUTSIZED_RATIO * arm:
            return joints[first:]
    return []
