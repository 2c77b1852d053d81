"""Splits a dataset's state and action into each arm's streams."""

import math
import re
from collections.abc import Iterator
from string import digits
from typing import NamedTuple

import numpy as np

from rigd_drivers.datasets import actions
from rigd_drivers.datasets import words as w
from rigd_drivers.datasets.columns import Floats, Vector
from rigd_drivers.datasets.kinds import ONE_ARM_WIDTHS, POSE_KINDS, TWO_ARM_WIDTHS, Kind, kinds_of
from rigd_drivers.streams import Gripper, JointStream, Role, SignalStream
from rigd_drivers.units import ORIENTATION, PERCENT_LIMIT, UNITS, angle_unit, rotations

FEWEST_JOINTS = 4  # Of an arm. Beside so many, a pose only says the same again.
ARM_NUMBER = re.compile(r"(?<=arm|bot)_?\d(?=\D)")  # As in arm1_j3 and robot0_joint_2.
LONGEST_REACH_M = 7  # A position beyond this is in millimetres.
# No dataset states a gripper's travel. Each pair is a largest value, and the travel it suggests.
USUAL_TRAVELS = ((0.12, 0.08), (2.0, 1.0), (130.0, 100.0))
STILL_SHARE = 0.05
AGREEING_SHARE = 0.1  # Of the state's range.
UNDER_WAY_SHARE = 0.01  # Of it, in one row.
LONGEST_GRIPPER_LAG_S = 0.4

Part = tuple[JointStream | SignalStream, Floats]


class Travels(NamedTuple):
    reported: Gripper
    commanded: Gripper


def split(state: Vector, action: Vector | None, rate_hz: float) -> Iterator[Part]:
    """Each arm's state and command, and then what is neither, as signals."""
    paired = actions.pairs(state, action) if action else {}
    asked = {i: action.values[:, k] for i, k in paired.items()} if action else {}
    kinds = kinds_of(state, asked)
    positions = _positions(state, kinds, asked, rate_hz)
    arms = _arms(state, positions)
    for own in arms.values():
        if _ends_in_gripper(state, own, kinds):
            kinds[own[-1]] = "gripper"
    commanded = _commanded(state, asked, kinds, arms, rate_hz)
    grippers = {
        state.names[i]: _travels(state.values[:, i], asked[i] if i in commanded else None, rate_hz)
        for i in positions
        if kinds[i] == "gripper"
    }
    for arm, own in arms.items():
        stream = _state_stream(state, own, kinds, arm, rate_hz, grippers)
        values = _continuous(stream, state.values[:, own])
        yield stream, values
        if shared := [k for k, i in enumerate(own) if i in commanded]:
            told = np.column_stack([asked[own[k]] for k in shared])
            command = _command_stream(stream, shared, grippers)
            yield command, _continuous(command, told, near=values[0, shared])
    yield from _leftover(state, set(positions), "other_state", "state", rate_hz)
    if action:
        yield from _leftover(action, {paired[i] for i in commanded}, "action", "command", rate_hz)


def _positions(
    state: Vector, kinds: list[Kind], asked: dict[int, Floats], rate_hz: float
) -> list[int]:
    """The elements that describe the arms: joints or else a pose, with the grippers."""
    has_both = kinds.count("joint") >= FEWEST_JOINTS and {"translation", "rotation"} & {*kinds}
    left_out = ("other", *POSE_KINDS) if has_both else ("other",)
    positions = [index for index, kind in enumerate(kinds) if kind not in left_out]
    told = [index for index in positions if index in asked]
    # What follows the commanded joints, and has no name, may as well be speeds or efforts.
    has_rest = told != positions and _is_numbered(state, positions)
    if has_rest and _is_position(state, asked, kinds, told, rate_hz):
        return told
    return positions or list(range(len(kinds)))


def _commanded(
    state: Vector,
    asked: dict[int, Floats],
    kinds: list[Kind],
    arms: dict[str, list[int]],
    rate_hz: float,
) -> set[int]:
    """The elements of the state whose action is a command that the gates can hold them to."""
    told = [[index for index in own if index in asked] for own in arms.values()]
    together = [index for own in told for index in own]
    groups = [together, *told] if len(told) > 1 else told
    if any(_is_position(state, asked, kinds, own, rate_hz) for own in groups):
        grippers = (index for index in together if kinds[index] == "gripper")
        return set(together) - {i for i in grippers if actions.is_pulsed(asked[i], rate_hz)}
    return {index for own in told if _moves_uncommanded(state, asked, kinds, own) for index in own}


def _is_position(
    state: Vector, asked: dict[int, Floats], kinds: list[Kind], own: list[int], rate_hz: float
) -> bool:
    if not (joints := [index for index in own if kinds[index] in ("joint", "translation")]):
        return False
    is_sure = len(asked) == len(state.names) or not _is_numbered(state, own)
    told = np.column_stack([asked[index] for index in joints])
    return actions.is_position(told, state.values[:, joints], rate_hz, is_sure_pairing=is_sure)


def _moves_uncommanded(
    state: Vector, asked: dict[int, Floats], kinds: list[Kind], own: list[int]
) -> bool:
    """Whether an arm moves under an action that never changes, which no kind of action explains."""
    joints = [index for index in own if kinds[index] != "gripper"]
    is_fixed = not any(np.ptp(asked[index]) for index in joints)
    return is_fixed and len(state.values) > 2 and bool(actions.moves(state.values[:, joints]).any())


def _is_numbered(state: Vector, own: list[int]) -> bool:
    stems = {state.names[index].partition("#")[0].rstrip(digits) for index in own}
    return not state.named or len(stems) == 1


def _arms(state: Vector, positions: list[int]) -> dict[str, list[int]]:
    half = len(positions) // 2
    names = [state.names[i].partition("#")[0] for i in positions]
    stems = [ARM_NUMBER.sub("", name, count=1) for name in names]
    if len(positions) in TWO_ARM_WIDTHS and (
        _is_numbered(state, positions) or stems[:half] == stems[half:]
    ):
        return {"left": positions[:half], "right": positions[half:]}
    arms: dict[str, list[int]] = {}
    for index in positions:
        arms.setdefault(_side(state.names[index]), []).append(index)
    # One arm's two fingers are also called left and right.
    if all(len(arms.get(side, ())) > 2 for side in w.SIDES):
        return arms
    return {"arm": positions}


def _side(name: str) -> str:
    sides = (side for word in w.words(name) for side, said in w.SIDES.items() if word in said)
    return next(sides, "body")


def _ends_in_gripper(state: Vector, own: list[int], kinds: list[Kind]) -> bool:
    """Whether an arm's last numbered joint is its gripper. A seventh mostly is, and a sixth not."""
    numbered = state.names[own[-1]].removesuffix(".pos")[-1:].isdigit()
    widths = ONE_ARM_WIDTHS[1:] if state.named else ONE_ARM_WIDTHS
    has_gripper = any(kinds[index] == "gripper" for index in own)
    return numbered and len(own) in widths and kinds[own[-1]] == "joint" and not has_gripper


def _state_stream(
    state: Vector,
    own: list[int],
    kinds: list[Kind],
    arm: str,
    rate_hz: float,
    grippers: dict[str, Travels],
) -> JointStream:
    values = np.nan_to_num(state.values)

    def largest(kind: Kind) -> float:
        return float(np.abs(values[:, [i for i in own if kinds[i] == kind]]).max(initial=0))

    length = "mm" if largest("translation") > LONGEST_REACH_M else "m"
    units = {"translation": length, "angle": ORIENTATION, "rotation": ORIENTATION}
    clamped = [i for i in own if kinds[i] == "joint"] if largest("joint") == PERCENT_LIMIT else []
    return JointStream(
        name=f"{arm}_state",
        role="state",
        arm=arm,
        rate_hz=rate_hz,
        names=tuple(state.names[i] for i in own),
        units=tuple(units.get(kinds[i], "") for i in own),
        grippers={
            state.names[i]: grippers[state.names[i]].reported for i in own if kinds[i] == "gripper"
        },
        limits={state.names[i]: (-PERCENT_LIMIT, PERCENT_LIMIT) for i in clamped},
    )


def _command_stream(
    state: JointStream, shared: list[int], grippers: dict[str, Travels]
) -> JointStream:
    names = tuple(state.names[k] for k in shared)
    return state.model_copy(
        update={
            "name": f"{state.arm}_command",
            "role": "command",
            "names": names,
            "units": tuple(state.units[k] for k in shared),
            "grippers": {name: grippers[name].commanded for name in names if name in grippers},
            "limits": {},
        }
    )


def _continuous(stream: JointStream, values: Floats, near: Floats | None = None) -> Floats:
    """The values with no wraps or flips in orientations, which start in the form of `near`."""
    turning = np.array([unit == ORIENTATION for unit in stream.units])
    turning &= np.isfinite(values).all(axis=0)
    values, first = values.copy(), values[0] if near is None else np.nan_to_num(near)
    for quaternion in (group for group in rotations(values) if len(group) == 4):
        rows = values[:, quaternion]
        agrees = (rows * np.vstack([first[quaternion], rows[:-1]])).sum(axis=1)
        values[:, quaternion] *= np.cumprod(np.where(agrees < 0, -1, 1))[:, None]
    for index in np.flatnonzero(turning):
        period = math.tau * UNITS[angle_unit(values[:, index])].per_radian
        values[:, index] = np.unwrap(values[:, index], period=period)
        values[:, index] += period * round((first[index] - values[0, index]) / period)
    return values


def _leftover(vector: Vector, used: set[int], name: str, role: Role, rate_hz: float) -> list[Part]:
    rest = [index for index in range(len(vector.names)) if index not in used]
    names = tuple(vector.names[index] for index in rest)
    stream = SignalStream(
        name=name, role=role, rate_hz=rate_hz, names=names, units=("",) * len(rest)
    )
    return [(stream, vector.values[:, rest])] if rest else []


def _travels(reached: Floats, asked: Floats | None, rate_hz: float) -> Travels:
    """A gripper's travel as reported and as commanded, which are often in different units."""
    reached = np.nan_to_num(reached, posinf=0, neginf=0)
    own = _usual_travel(reached)
    if asked is None:
        return Travels(own, own)
    asked = np.nan_to_num(asked, posinf=0, neginf=0)
    # One that never moves shows nothing of its scale.
    if not np.ptp(reached) or (
        not actions.moves(reached[:, None])[0] and np.ptp(reached) < STILL_SHARE * np.ptp(asked)
    ):
        both = _usual_travel(np.append(reached, asked))
        return Travels(both, both)
    is_idle = (
        np.ptp(asked) < STILL_SHARE * np.ptp(reached) or not actions.moves(reached[:, None])[0]
    )
    return Travels(own, own if is_idle or _agree(reached, asked, rate_hz) else _usual_travel(asked))


def _agree(reached: Floats, asked: Floats, rate_hz: float) -> bool:
    """Whether the two pass through the same values while the gripper is under way."""
    rows = np.flatnonzero(np.abs(np.diff(reached)) > UNDER_WAY_SHARE * np.ptp(reached))
    lags = range(round(LONGEST_GRIPPER_LAG_S * rate_hz) + 1) if len(rows) else ()
    apart = (np.median(np.abs(reached[rows] - asked[(rows - lag).clip(0)])) for lag in lags)
    return any(each < AGREEING_SHARE * np.ptp(reached) for each in apart)


def _usual_travel(values: Floats) -> Gripper:
    """The span of the values, widened to the usual travel for their size if it is less."""
    low, high = float(values.min()), float(values.max())
    largest = max(abs(low), abs(high))
    usual = next((travel for top, travel in USUAL_TRAVELS if largest <= top), largest)
    closed = min(low, 0.0)
    return Gripper(closed=closed, open=max(high, closed + usual))
