"""Gates on whether each joint follows its own command. They put its diagnosis into words."""

from collections.abc import Iterator
from math import degrees, isfinite

import numpy as np

from rigd.gates.following.traces import Fault, FaultKind
from rigd.gates.gate import Gate
from rigd.gates.gate_input import GateInput
from rigd.gates.motion import Motion
from rigd.gates.verdict import Finding

FEWEST_PADDED = 3  # One or two joints may well be unused.
MOST_NAMED = 4
ZERO_SHARE = 0.9  # Of its rows. A dead joint with more at exactly zero is said to read zero.
RECORD_ACTION = "Record the action that the robot was really sent."
DIAGNOSED: dict[str, tuple[FaultKind, ...]] = {
    "swapped_joints": ("swapped",),
    "dead_command": ("zero_command", "still_command"),
    "dead_joint": ("dead", "stuck"),
    "reversed_joint": ("reversed",),
    "off_command": ("unrelated", "astray"),
    "opposite_sign": ("opposite",),
    "clipped_joint": ("clipped",),
    "swinging_joint": ("swinging",),
}
OF_THE_COMMAND = ("dead_command", "opposite_sign")
MEASURED: tuple[FaultKind, ...] = ("astray", "clipped", "swinging")  # These are held to a limit.


def each_joint(inputs: GateInput) -> Iterator[Finding]:
    for state in inputs.states:
        traces = inputs.step_traces + inputs.traces
        told = next((trace.told for trace in traces if trace.state is state), None)
        for gate, kinds in DIAGNOSED.items():
            name = (told if told and gate in OF_THE_COMMAND else state).stream.name
            builder = inputs.builder(gate, name)
            own = [f for f in inputs.joint_faults if f.trace.state is state and f.kind in kinds]
            own.sort(key=lambda f: (kinds.index(f.kind), f.trace.is_gripper, -f.size))
            failing = [f for f in own if f.kind not in MEASURED or degrees(f.size) > builder.limit]
            value = degrees(own[0].size) if own and isfinite(builder.limit) else None
            if value is not None:
                builder = builder.in_unit(state.unit_of(own[0].trace.joint))
            if failing:
                alike = [fault for fault in failing if fault.kind == failing[0].kind]
                yield builder.failed(_message(inputs, alike), value)
            elif told:
                yield builder.passed(value)
            else:
                yield builder.unknown(f"The {name} stream has no command of the same joints.")


def padded_arm(inputs: GateInput) -> Iterator[Finding]:
    """Flags joints that are all zeros. If every arm is, none was recorded: `dead_joint` fails."""
    unused = {state.stream.name: _unused(inputs, state) for state in inputs.states}
    is_all = all(len(unused[state.stream.name]) == len(state.arm_names) for state in inputs.states)
    for name, joints in unused.items():
        builder = inputs.builder("padded_arm", name)
        if len(joints) >= FEWEST_PADDED and is_all:
            yield inputs.builder("dead_joint", name).failed(
                f"The {name} stream is nothing but zeros, so no arm was recorded. Check that its "
                "loop reads the robot."
            )
        yield builder.fail_if(
            len(joints) >= FEWEST_PADDED and not is_all,
            f"The {name} stream is padded with zeros, in {_listed(joints)}. If the robot has "
            "no such arm or joints, leave them out of training.",
        )


def _unused(inputs: GateInput, state: Motion) -> list[str]:
    """The joints that are exactly zero in the state and in all that the arm was told."""
    used = {
        name
        for motion in inputs.motions.values()
        if motion.stream.arm == state.stream.arm
        for name, column in zip(motion.stream.names, motion.position.T, strict=True)
        if column.any()
    }
    return [joint for joint in state.arm_names if joint not in used]


def _message(inputs: GateInput, faults: list[Fault]) -> str:
    """Words for faults of one kind in one arm, the gravest first."""
    first, trace = faults[0], faults[0].trace
    other = first.other or trace
    joints, role = _listed([fault.trace.joint for fault in faults]), trace.told.stream.role
    state, told = trace.state.stream.name, trace.told.stream.name
    amount = None if trace.is_gripper else trace.state.amount(trace.joint, first.size)
    one = f"Joint {trace.joint} of the {state} stream"
    each, s = (one, "s") if len(faults) == 1 else (f"Joints {joints} of the {state} stream", "")
    span = f"for {first.length_s:.1f} s{inputs.at(first.from_s)}"
    span = "throughout" if first.is_throughout and not inputs.live else span
    is_zero = not trace.is_gripper and np.mean(trace.reached[first.rows] == 0) > ZERO_SHARE
    messages: dict[FaultKind, str] = {
        "swapped": f"The {state} stream follows {other.told.stream.name} instead of its own "
        f"{other.told.stream.role}, so the arms are swapped. Check their order and their ports."
        if other.state is not trace.state and len(faults) > 1
        else f"{one} follows the {other.told.stream.role} of {other.joint} instead of its own, so "
        "the two are swapped. Check the order of the joints and their servos' IDs.",
        "zero_command": f"The {told} stream is zero {span}, in {joints}, while the arm is up to "
        f"{amount} from there. A policy would drive it to zero. {RECORD_ACTION}",
        "still_command": f"The {told} stream stands still {span}, in {joints}, while the arm "
        f"moves. {RECORD_ACTION}",
        "dead": f"{each} {f'read{s} zero' if is_zero else f'stand{s} still'} {span}, whatever the "
        f"{role} asks. Check for a dead, overloaded or stuck servo, and for a loose cable.",
        "stuck": f"{one} is stuck at a limit {span}, while its {role} goes {amount} further. "
        "Calibrate its range again.",
        "clipped": f"{one} is clipped at a limit {span}, while its {role} goes {amount} further. "
        "Keep the work within its range, or calibrate that again.",
        "reversed": f"{each} turn{s} against the {role} {span}. Check for a reversed direction in "
        "the calibration.",
        "opposite": f"The {told} stream has the opposite sign to the state throughout, in "
        f"{joints}. Unless the robot reverses its action in the same way, a policy will move the "
        "wrong way.",
        "swinging": f"{one} swings by itself, by {amount}, {span}. Check its gains and its screws.",
        "astray": f"{one} stays at least {amount} off its command{inputs.at(first.from_s)}. Check "
        "for a collision, an overload or a speed limit.",
        "unrelated": f"{each} move{s} unlike the command {span}, up to {amount} off it. Check the "
        "servo's torque and speed limit, and that the action is of this take and on this scale.",
    }
    return messages[first.kind]


def _listed(names: list[str]) -> str:
    if len(names) > MOST_NAMED + 3:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


SWAPPED_JOINTS = Gate("swapped_joints", each_joint, live=True, rank=220)
DEAD_COMMAND = Gate("dead_command", each_joint, live=True, rank=240)
DEAD_JOINT = Gate("dead_joint", each_joint, live=True, rank=250)
REVERSED_JOINT = Gate("reversed_joint", each_joint, live=True, rank=260)
OFF_COMMAND = Gate("off_command", each_joint, 20, "deg", live=True, rank=400)
OPPOSITE_SIGN = Gate("opposite_sign", each_joint, effect="flag", live=True, rank=450)
PADDED_ARM = Gate("padded_arm", padded_arm, effect="flag", rank=460)
CLIPPED_JOINT = Gate("clipped_joint", each_joint, 15, "deg", effect="flag", live=True, rank=470)
SWINGING_JOINT = Gate("swinging_joint", each_joint, 4, "deg", effect="flag", live=True, rank=480)
