"""Gates on how an arm as a whole follows what it is told."""

import math
from collections.abc import Iterator

import numpy as np

from rigd.gates.following.standing import BACK_RAD
from rigd.gates.following.traces import AWAY_RAD, FAR_RAD, TOGETHER_RATIO, shared_joints, shift_s_of
from rigd.gates.gate import Gate
from rigd.gates.gate_input import GateInput
from rigd.gates.motion import Floats, Mask, Motion, runs
from rigd.gates.verdict import Finding

STANDING_QUANTILES = (0.2, 0.8)  # Contact parts the two for a while. An offset stays.
FREE_S = 0.3
FREE_SHARE = 1 / 3
COPY_RAD = 1e-6
COPY_SHARE = 0.98
MOVED_RAD = 0.01
EARLIEST_LAG_MS = -20.0  # Stamps and the estimate may err by this much, or by half a row.
SHORTEST_FREEZE_S = 0.1
ROW_SHIFTS = {0: "the state", 1: "the next row's state", -1: "the previous row's state"}


def lag(inputs: GateInput) -> Iterator[Finding]:
    for state in inputs.states:
        name, lag_ms = state.stream.name, inputs.recording.lags_ms.get(state.stream.arm)
        builder, told = inputs.builder("lag", name), inputs.told(state)
        # Over less, a joint mostly sticks, and that is not the lag of its work.
        if np.ptp(state.joints, axis=0).max() < AWAY_RAD:
            yield builder.unknown(f"The {name} stream moves too little to time its lag.", "still")
        elif lag_ms is None or not math.isfinite(lag_ms) or _is_mostly_explained(inputs, state):
            yield builder.unknown(f"The {name} stream has no command that it can be timed against.")
        elif told and lag_ms < _earliest_ms(state, told) and not _copy_of(state, told):
            yield builder.failed(
                f"The {name} stream moves {-lag_ms:.0f} ms before its {told.stream.role}, which no "
                "arm can. Check that the two are not swapped, and that neither is stamped late.",
                lag_ms,
            )
        else:
            yield builder.fail_if(
                lag_ms >= builder.limit,
                f"The {name} stream trails its command by {lag_ms:.0f} ms, and the limit is "
                f"{builder.limit:g} ms. Check the loop's filters, its speed limits and the arm's "
                "gains.",
                lag_ms,
            )


def offset(inputs: GateInput) -> Iterator[Finding]:
    for state in inputs.states:
        name = state.stream.name
        builder, told = inputs.builder("offset", name), inputs.told(state)
        explained = _explained(inputs, state)
        joints = [j for j in shared_joints(state, told) if j not in explained] if told else []
        if told is None or not joints:
            yield builder.unknown(
                f"The {name} stream has no command of the same joints to compare."
            )
            continue
        asked = _asked(state, told, joints, state.grid_s - (inputs.lag_s(state) or 0))
        errors = state.on_grid[:, _columns(state, joints)] - asked
        standing = dict(zip(joints, (_standing_offset(state, e) for e in errors.T), strict=True))
        worst = max(standing, key=standing.__getitem__)
        over = [joint for joint, rad in standing.items() if math.degrees(rad) > builder.limit]
        yield builder.in_unit(state.unit_of(worst)).at_most(
            math.degrees(standing[worst]),
            f"The {name} stream stands up to {state.amount(worst, standing[worst])} off its "
            f"{told.stream.role}, in {' and '.join(over)}. Calibrate leader and follower again.",
        )


def frozen_joints(inputs: GateInput) -> Iterator[Finding]:
    """Judges how long a state ignores its command. A leader may move alone, through a clutch."""
    for state in inputs.states:
        name, told = state.stream.name, inputs.told(state)
        builder = inputs.builder("frozen_joints", name)
        if told is None or told.stream.role != "command":
            yield builder.unknown(f"The {name} stream has no command to say when it should change.")
            continue
        time_s = state.time_s - shift_s_of(inputs.lag_s(state))
        asked = _asked(state, told, shared_joints(state, told), time_s)
        same = np.abs(np.diff(state.joints, axis=0)).max(axis=1) == 0
        is_dead = any(f.trace.state is state and f.kind == "dead" for f in inputs.joint_faults)
        ignored = _ignored(state.time_s, same, asked, may_press=not is_dead, live=inputs.live)
        length_s, from_s = max(ignored, default=(0.0, 0.0))
        yield builder.at_most(
            length_s,
            f"The {name} stream froze{inputs.at(from_s)}, and ignored its command for "
            f"{length_s:.1f} s. Check that the arm is powered, and that its loop reads it anew "
            "each time.",
        )


def copied_command(inputs: GateInput) -> Iterator[Finding]:
    for state in inputs.states:
        told = inputs.told(state)
        if told is None or len(told.time_s) != len(state.time_s):
            continue
        name, builder = told.stream.name, inputs.builder("copied_command", told.stream.name)
        if np.ptp(state.joints, axis=0).max() < MOVED_RAD:
            yield builder.unknown(f"The {name} stream moves too little to tell.", "still")
            continue
        source = _copy_of(state, told)
        yield builder.fail_if(
            source,
            f"The {name} stream is only a copy of {source}, so it shows neither lag nor force. "
            "Record what the robot was really sent.",
        )


def _explained(inputs: GateInput, state: Motion) -> set[str]:
    """The joints whose distance from their command has a cause that another gate names."""
    own = (fault for fault in inputs.joint_faults if fault.trace.state is state)
    return {fault.trace.joint for fault in own if fault.kind not in ("astray", "swinging")}


def _is_mostly_explained(inputs: GateInput, state: Motion) -> bool:
    """Whether half the joints follow some other motion, so that a lag would be mere chance."""
    own = [f for f in inputs.joint_faults if f.trace.state is state and not f.trace.is_gripper]
    unlike = [f for f in own if f.kind in ("opposite", "reversed", "swapped") and f.is_throughout]
    return 2 * len(unlike) >= len(state.arm_names)


def _earliest_ms(state: Motion, told: Motion) -> float:
    period_s = max(float(np.median(np.diff(each.time_s))) for each in (state, told))
    return min(EARLIEST_LAG_MS, -500 * period_s)


def _standing_offset(state: Motion, error: Floats) -> float:
    """A joint's lasting error. One that only presses is free at the take's start and end."""
    low, high = np.quantile(error, STANDING_QUANTILES)
    standing = float(max(low, -high, 0))
    rows = max(1, min(round(FREE_S / state.grid_step_s), len(error)))
    free = max(abs(np.median(error[:rows])), abs(np.median(error[-rows:])))
    return float(free) if free < FREE_SHARE * standing else standing


def _ignored(
    time_s: Floats, same: Mask, asked: Floats, *, may_press: bool, live: bool
) -> Iterator[tuple[float, float]]:
    """How long each run of equal rows goes on after the command has left, and when it starts.

    An arm that presses on something may stand as still, until its command comes back.
    """
    for first, last in runs(same):
        if time_s[last] - time_s[first] > SHORTEST_FREEZE_S:
            away = np.abs(asked[first:last] - asked[first]).max(axis=1)
            if last == len(same):
                returns = live
            else:
                returns = away[-1] < max(BACK_RAD, away.max() / TOGETHER_RATIO)
            presses = may_press and returns and away.max() < TOGETHER_RATIO * FAR_RAD
            if away.max() > AWAY_RAD and not presses:
                yield time_s[last] - time_s[first + (away > AWAY_RAD).argmax()], time_s[first]


def _copy_of(state: Motion, told: Motion) -> str | None:
    if len(told.time_s) != len(state.time_s):
        return None
    joints = shared_joints(state, told)
    asked, reached = (each.position[:, _columns(each, joints)] for each in (told, state))
    return next((text for by, text in ROW_SHIFTS.items() if _same(asked, reached, by)), None)


def _same(asked: Floats, reached: Floats, shift: int) -> bool:
    """Whether the two are equal in the rows that move. At rest they may well be."""
    moved = np.abs(reached[2:] - reached[:-2]).max(axis=1) > COPY_RAD
    equal = np.abs(asked - np.roll(reached, -shift, axis=0)).max(axis=1)[1:-1] < COPY_RAD
    return bool((equal & moved).sum() > COPY_SHARE * moved.sum())


def _asked(state: Motion, told: Motion, joints: list[str], time_s: Floats) -> Floats:
    """The command at these times, in the state's units, since the two guesses may differ."""
    told_at, state_at = _columns(told, joints), _columns(state, joints)
    return told.at(time_s)[:, told_at] * told.scale[told_at] / state.scale[state_at]


def _columns(motion: Motion, joints: list[str]) -> list[int]:
    return [motion.stream.names.index(joint) for joint in joints]


FROZEN_JOINTS = Gate("frozen_joints", frozen_joints, 0.5, "s", live=True, rank=230)
LAG = Gate("lag", lag, 300, "ms", rank=390)
OFFSET = Gate("offset", offset, 7, "deg", webcam_limit=10, rank=410)
COPIED_COMMAND = Gate("copied_command", copied_command, effect="flag", rank=440)
