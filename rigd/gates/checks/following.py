"""Gates on how an arm's state follows what it is told."""

import math
from collections.abc import Iterator

import numpy as np

from rigd.gates.motion import Motion
from rigd.gates.runs import Floats, Mask, runs
from rigd.gates.take import Take
from rigd.gates.verdict import Finding

STANDING_QUANTILES = (0.2, 0.8)  # Contact parts the two for a while. An offset stays.
COPY_RAD = 1e-6
COPY_SHARE = 0.98
MOVED_RAD = 0.01
WORKED_RAD = 0.12  # Over less, a joint mostly sticks, and that is not the lag of its work.
SHORTEST_FREEZE_S = 0.1
ROW_SHIFTS = {0: "the state", 1: "the next row's state", -1: "the previous row's state"}


def lag(take: Take) -> Iterator[Finding]:
    for state in _states(take):
        name, lag_ms = state.stream.name, take.recording.lags_ms.get(state.stream.arm)
        check = take.check("lag", name)
        if np.ptp(state.position[:, ~state.is_gripper], axis=0).max() < WORKED_RAD:
            yield check.unknown(f"The {name} stream moves too little to time its lag.", "still")
            continue
        if lag_ms is None or not math.isfinite(lag_ms):
            yield check.unknown(f"The {name} stream has no command that it can be timed against.")
            continue
        yield check.fail_if(
            lag_ms >= check.limit,
            f"The {name} stream trails its command by {lag_ms:.0f} ms, and the limit is "
            f"{check.limit:g} ms. Check the loop's filters, its speed limits and the arm's gains.",
            lag_ms,
        )


def offset(take: Take) -> Iterator[Finding]:
    for state in _states(take):
        name = state.stream.name
        check, (told, joints) = take.check("offset", name), _told(take, state)
        if told is None:
            yield check.unknown(f"The {name} stream has no command of the same joints to compare.")
            continue
        told_at, state_at = _columns(told, joints), _columns(state, joints)
        lag_s = np.nan_to_num(take.recording.lags_ms.get(state.stream.arm) or 0) / 1000
        # Guessed units may differ between the two streams, so the state's serve for both.
        asked = (
            told.at(state.grid_s - lag_s)[:, told_at] * told.scale[told_at] / state.scale[state_at]
        )
        low, high = np.quantile(state.on_grid[:, state_at] - asked, STANDING_QUANTILES, axis=0)
        standing_deg = np.degrees(np.maximum(low, -high).clip(min=0))
        over = [joint for joint, deg in zip(joints, standing_deg, strict=True) if deg > check.limit]
        yield check.at_most(
            float(standing_deg.max()),
            f"The {name} stream stands up to {standing_deg.max():.0f} degrees off its "
            f"{told.stream.role}, in {' and '.join(over)}. Calibrate leader and follower again.",
        )


def frozen_joints(take: Take) -> Iterator[Finding]:
    """A leader alone proves nothing, since a clutch lets it move while the arm waits."""
    for state in _states(take):
        name, (told, joints) = state.stream.name, _told(take, state)
        check = take.check("frozen_joints", name)
        if told is None or told.stream.role != "command":
            yield check.unknown(f"The {name} stream has no command to say when it should change.")
            continue
        asked = told.at(state.time_s)[:, _columns(told, joints)]
        same = np.abs(np.diff(state.position[:, ~state.is_gripper], axis=0)).max(axis=1) == 0
        length_s, from_s = max(_ignored(state.time_s, same, asked), default=(0.0, 0.0))
        yield check.at_most(
            length_s,
            f"The {name} stream froze{take.at(from_s)}, and ignored its command for {length_s:.1f} "
            "s. Check that the arm is powered, and that its loop reads it anew each time.",
        )


def copied_command(take: Take) -> Iterator[Finding]:
    for state in _states(take):
        told, joints = _told(take, state)
        if told is None or len(told.time_s) != len(state.time_s):
            continue
        name, check = told.stream.name, take.check("copied_command", told.stream.name)
        asked = told.position[:, _columns(told, joints)]
        reached = state.position[:, _columns(state, joints)]
        if np.ptp(reached, axis=0).max() < MOVED_RAD:
            yield check.unknown(f"The {name} stream moves too little to tell.", "still")
            continue
        source = next((text for by, text in ROW_SHIFTS.items() if _same(asked, reached, by)), None)
        yield check.fail_if(
            source,
            f"The {name} stream is only a copy of {source}, so it shows neither lag nor force. "
            "Record what the robot was really sent.",
        )


def _ignored(time_s: Floats, same: Mask, asked: Floats) -> Iterator[tuple[float, float]]:
    """How long each run of equal rows goes on after the command has left, and when it starts."""
    for first, last in runs(same):
        if time_s[last] - time_s[first] > SHORTEST_FREEZE_S:
            away = np.abs(asked[first:last] - asked[first]).max(axis=1) > WORKED_RAD
            if away.any():
                yield time_s[last] - time_s[first + away.argmax()], time_s[first]


def _same(asked: Floats, reached: Floats, shift: int) -> bool:
    """Whether the two are equal in the rows that move. At rest they may well be."""
    moved = np.abs(reached[2:] - reached[:-2]).max(axis=1) > COPY_RAD
    equal = np.abs(asked - np.roll(reached, -shift, axis=0)).max(axis=1)[1:-1] < COPY_RAD
    return bool((equal & moved).sum() > COPY_SHARE * moved.sum())


def _states(take: Take) -> list[Motion]:
    return [motion for motion in take.robot if motion.stream.role == "state" and motion.arm_names]


def _told(take: Take, state: Motion) -> tuple[Motion | None, list[str]]:
    """What the arm was told, and the joints that it names in the state's units."""
    units = dict(zip(state.stream.names, state.stream.units, strict=False))
    for told in take.of_arm(state.stream.arm, "command", "leader"):
        told_units = dict(zip(told.stream.names, told.stream.units, strict=False))
        shared = [joint for joint in state.arm_names if joint in told.arm_names]
        if joints := [joint for joint in shared if told_units.get(joint) == units.get(joint)]:
            return told, joints
    return None, []


def _columns(motion: Motion, joints: list[str]) -> list[int]:
    return [motion.stream.names.index(joint) for joint in joints]
