"""Splits a dataset's state and action into each arm's streams, by names and by behaviour."""

from collections.abc import Iterator
from string import digits

import numpy as np

from rigd_drivers.datasets import ORIENTATION
from rigd_drivers.datasets import words as w
from rigd_drivers.datasets.columns import Vector
from rigd_drivers.datasets.episode import Floats
from rigd_drivers.streams import Gripper, JointStream, Role, SignalStream

SIDES = {"left": ("left", "l", "fl"), "right": ("right", "r", "fr")}
ONE_ARM_WIDTHS = (6, 7, 8)  # Where names say nothing, these end in a gripper,
TWO_ARM_WIDTHS = (12, 14, 16)  # and these are two such arms.
GRIPPER_TRAVELS = ((0.12, 0.08), (2.0, 1.0), (130.0, 100.0))  # By the largest value.
SWITCH_VALUES = ((0, 1), (-1, 1), (0, 100), (0, 255))
NORMALISED_LIMIT = 100.0  # LeRobot clamps calibrated joints here.
NEAR_SHARE = 0.3  # Of the positions themselves. No step or velocity stays this near them.
FOLLOWING_SHARE = 0.7  # Of the motion.
FOLLOWS_CORRELATION = 0.7
FOLLOWS_SPREAD_RATIO = 3.0
DEAD_STATE_TRAVEL = 0.5
LONGEST_LAG_S = 1.0
MOVES_STEPS = 4.0  # A joint moves when it spreads over this many of its row-to-row steps.

Part = tuple[JointStream | SignalStream, Floats]


def split(state: Vector, action: Vector | None, rate_hz: float) -> Iterator[Part]:
    positions = [i for i, name in enumerate(state.names) if not w.says(name, w.NOT_POSITION)]
    positions = positions or list(range(len(state.names)))
    paired = _pairs(state, action) if action else {}
    switched = {i for i, k in paired.items() if action and _is_switch(action.values[:, k])}
    commanded: set[int] = set()
    for arm, own in _arms(state, positions).items():
        stream = _describe(state, own, switched, arm, rate_hz)
        values = _continuous(stream, state.values[:, own])
        yield stream, values
        if action is None or not (shared := [k for k, i in enumerate(own) if i in paired]):
            continue
        command = _command(stream, shared)
        asked = action.values[:, [paired[own[k]] for k in shared]]
        asked = _continuous(command, asked, near=values[0, shared])
        if _follows(command, asked, values[:, shared]):
            commanded.update(paired[own[k]] for k in shared)
            yield command, asked
    yield from _leftover(state, set(positions), "other_state", "state", rate_hz)
    if action:
        yield from _leftover(action, commanded, "action", "command", rate_hz)


def _arms(state: Vector, positions: list[int]) -> dict[str, list[int]]:
    half = len(positions) // 2
    stems = [state.names[i].partition("#")[0] for i in positions]
    only_numbered = len({stem.rstrip(digits) for stem in stems}) == 1
    if len(positions) in TWO_ARM_WIDTHS and (
        not state.named or only_numbered or stems[:half] == stems[half:]
    ):
        return {"left": positions[:half], "right": positions[half:]}
    arms: dict[str, list[int]] = {}
    for index in positions:
        arms.setdefault(_side(state.names[index]), []).append(index)
    # One arm's two fingers are also called left and right.
    if all(len(arms.get(side, ())) > 2 for side in SIDES):
        return arms
    return {"arm": positions}


def _side(name: str) -> str:
    sides = (side for word in w.words(name) for side, said in SIDES.items() if word in said)
    return next(sides, "body")


def _describe(
    state: Vector, own: list[int], switched: set[int], arm: str, rate_hz: float
) -> JointStream:
    names, values = [state.names[i] for i in own], np.nan_to_num(state.values[:, own])
    is_gripper = [_is_gripper(state.names[i]) or i in switched for i in own]
    if not any(is_gripper) and _ends_in_gripper(names, named=state.named):
        is_gripper[-1] = True
    is_pose = not state.named or any(w.says(name, w.POSE | {"x"}) for name in names)
    units, grippers = [], {}
    for name, joint, grips in zip(names, values.T, is_gripper, strict=True):
        if grips or (is_pose and np.array_equal(np.unique(joint), (0, 1))):
            grippers[name] = _gripper(joint)
        turns = is_pose and name not in grippers and (_is_rotation(name) or _flips(joint))
        units.append(ORIENTATION if turns else "")
    joints = [name not in grippers for name in names]
    clamped = np.abs(values[:, joints]).max(initial=0) == NORMALISED_LIMIT
    limits = (-NORMALISED_LIMIT, NORMALISED_LIMIT)
    return JointStream(
        name=f"{arm}_state",
        role="state",
        arm=arm,
        rate_hz=rate_hz,
        names=tuple(names),
        units=tuple(units),
        grippers=grippers,
        limits={name: limits for name in names if clamped and name not in grippers},
    )


def _is_gripper(name: str) -> bool:
    hand = w.says(name, {"hand", "effector"}) and not w.says(name, w.POSE | {"x", "y", "z"})
    return hand or w.says(name, w.GRIPPER)


def _is_switch(asked: Floats) -> bool:
    """Only a gripper is commanded with nothing but open and closed."""
    return tuple(np.unique(asked).tolist()) in SWITCH_VALUES


def _ends_in_gripper(names: list[str], *, named: bool) -> bool:
    """Six numbered joints may well be a whole arm. A seventh is mostly its gripper."""
    numbered = names[-1].removesuffix(".pos")[-1:].isdigit()
    widths = ONE_ARM_WIDTHS[1:] if named else ONE_ARM_WIDTHS
    return numbered and len(names) in widths and not w.says(names[-1], w.POSE)


def _is_rotation(name: str) -> bool:
    return w.says(name, w.ROTATION | {"roll", "pitch", "yaw", "rot", "rotation", "w"})


def _flips(joint: Floats) -> bool:
    """Whether it ever turns into its own negative at once, as a rotation's coordinate may."""
    before, after = joint[:-1], joint[1:]
    mirrored = np.abs(before + after) < 0.1 * np.abs(before - after)
    return bool((mirrored & (np.abs(before) > 0.1) & (np.abs(before) < 3.2)).any())


def _gripper(joint: Floats) -> Gripper:
    """Datasets do not state a gripper's travel, so an unused one gets the usual for its size."""
    low, high = float(joint.min()), float(joint.max())
    largest = max(abs(low), abs(high))
    usual = next((travel for top, travel in GRIPPER_TRAVELS if largest <= top), largest)
    closed = min(low, 0.0)
    return Gripper(closed=closed, open=max(high, closed + usual))


def _continuous(stream: JointStream, values: Floats, near: Floats | None = None) -> Floats:
    """Orientations are unwrapped, from the turn that is nearest to `near`."""
    turning = np.array([unit == ORIENTATION for unit in stream.units])
    turning &= np.isfinite(values).all(axis=0)
    values = values.copy()
    for index in np.flatnonzero(turning):
        period = 360 if np.abs(values[:, index]).max() > 2 * np.pi else 2 * np.pi
        values[:, index] = np.unwrap(values[:, index], period=period)
        if near is not None and np.isfinite(near[index]):
            values[:, index] += period * round((near[index] - values[0, index]) / period)
    return values


def _pairs(state: Vector, action: Vector) -> dict[int, int]:
    """For elements of the state, the element of the action that may command each."""

    def essence(name: str) -> tuple[str, ...]:
        noise = w.POSITION | w.STATE | w.ACTION
        return tuple(
            "joint" if word in w.JOINT else word for word in w.words(name) if word not in noise
        )

    asked = {essence(name): index for index, name in enumerate(action.names)}
    by_name = {
        i: asked[essence(name)] for i, name in enumerate(state.names) if essence(name) in asked
    }
    if len(state.names) == len(action.names) > len(set(by_name.values())):
        return {index: index for index in range(len(state.names))}
    return by_name if len(set(by_name.values())) == len(by_name) else {}


def _command(state: JointStream, shared: list[int]) -> JointStream:
    names = tuple(state.names[k] for k in shared)
    return state.model_copy(
        update={
            "name": f"{state.arm}_command",
            "role": "command",
            "names": names,
            "units": tuple(state.units[k] for k in shared),
            "grippers": {name: ends for name, ends in state.grippers.items() if name in names},
            "limits": {},
        }
    )


def _follows(command: JointStream, asked: Floats, reached: Floats) -> bool:
    """Whether the action is a position that the state follows, not a step or a velocity."""
    joints = [name not in command.grippers for name in command.names]
    sound = np.isfinite(asked).all(axis=1) & np.isfinite(reached).all(axis=1)
    asked, reached = asked[sound][:, joints], reached[sound][:, joints]
    if len(asked) < 3 or not any(joints):
        return False
    if not np.ptp(reached, axis=0).any() and np.ptp(asked, axis=0).max() > DEAD_STATE_TRAVEL:
        return True  # The state is dead, whatever the action means, and the gates must see that.
    spread = reached.std(axis=0)
    moves = spread > MOVES_STEPS * np.abs(np.diff(reached, axis=0)).mean(axis=0)
    is_near = np.abs(asked - reached).mean() <= NEAR_SHARE * np.abs(reached).mean()
    if is_near or not moves.any():
        return bool(is_near)
    asked, reached, spread = asked[:, moves], reached[:, moves], spread[moves]
    shifts = range(min(len(asked) // 2, round(LONGEST_LAG_S * (command.rate_hz or 0))) + 1)

    def likeness(to: Floats) -> Floats:
        return np.asarray(
            np.max([_correlation(asked[: len(to) - by], to[by:]) for by in shifts], 0)
        )

    to_position, to_velocity = likeness(reached), likeness(np.diff(reached, axis=0))
    ratio = asked.std(axis=0) / spread
    alike = (ratio < FOLLOWS_SPREAD_RATIO) & (ratio > 1 / FOLLOWS_SPREAD_RATIO)
    follows = alike & (to_position > np.maximum(to_velocity, FOLLOWS_CORRELATION))
    return bool(np.average(follows, weights=spread) > FOLLOWING_SHARE)


def _correlation(first: Floats, second: Floats) -> Floats:
    covariance = ((first - first.mean(axis=0)) * (second - second.mean(axis=0))).mean(axis=0)
    return np.asarray(covariance / np.maximum(first.std(axis=0) * second.std(axis=0), 1e-30))


def _leftover(vector: Vector, used: set[int], name: str, role: Role, rate_hz: float) -> list[Part]:
    rest = [index for index in range(len(vector.names)) if index not in used]
    names = tuple(vector.names[index] for index in rest)
    stream = SignalStream(
        name=name, role=role, rate_hz=rate_hz, names=names, units=("",) * len(rest)
    )
    return [(stream, vector.values[:, rest])] if rest else []
