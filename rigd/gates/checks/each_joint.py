"""Gates on whether each joint follows its own command. They put its diagnosis into words."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from rigd.gates.following.fault import Fault, Kind
from rigd.gates.gate import Gate
from rigd.gates.gate_input import GateInput
from rigd.gates.motion import Motion
from rigd.gates.verdict import Finding

FEWEST_PADDED = 3  # One or two joints may well be unused.
MOST_NAMED = 4
DIAGNOSED: dict[str, tuple[Kind, ...]] = {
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
MEASURED: tuple[Kind, ...] = ("astray", "clipped", "swinging")  # These are held to a limit.


def each_joint(inputs: GateInput) -> Iterator[Finding]:
    for state in inputs.states:
        traces = inputs.step_traces + inputs.traces
        told = next((trace.told for trace in traces if trace.state is state), None)
        for gate, kinds in DIAGNOSED.items():
            name = (told if told and gate in OF_THE_COMMAND else state).stream.name
            builder = inputs.builder(gate, name)
            own = [f for f in inputs.joint_faults if f.trace.state is state and f.kind in kinds]
            own.sort(key=lambda f: (kinds.index(f.kind), f.trace.is_gripper, -f.size))
            failing = [f for f in own if f.kind not in MEASURED or _degrees(f) > builder.limit]
            value = _degrees(own[0]) if own and math.isfinite(builder.limit) else None
            if value is not None:
                builder = builder.in_unit(state.unit_of(own[0].trace.joint))
            if failing:
                alike = [fault for fault in failing if fault.kind == failing[0].kind]
                yield builder.failed(_MESSAGES[alike[0].kind](inputs, alike), value)
            elif told:
                yield builder.passed(value)
            else:
                yield builder.unknown(f"The {name} stream has no command of the same joints.")


def padded_arm(inputs: GateInput) -> Iterator[Finding]:
    """Zeros may fill the place of an arm that the robot lacks, but not that of every arm."""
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
    streams = [
        motion for motion in inputs.motions.values() if motion.stream.arm == state.stream.arm
    ]
    used = {
        name
        for motion in streams
        for name, column in zip(motion.stream.names, motion.position.T, strict=True)
        if column.any()
    }
    return [joint for joint in state.arm_names if joint not in used]


def _swapped(inputs: GateInput, faults: list[Fault]) -> str:
    first, other = faults[0], faults[0].other or faults[0].trace
    if other.state is not first.trace.state and len(faults) > 1:
        return (
            f"The {first.trace.state.stream.name} stream follows {other.told.stream.name} instead "
            f"of its own {other.told.stream.role}, so the arms are swapped. Check their order and "
            "their ports."
        )
    return (
        f"{_subject(faults[:1])} follows the {other.told.stream.role} of {other.joint} instead of "
        "its own, so the two are swapped. Check the order of the joints and their servos' IDs."
    )


def _zero_command(inputs: GateInput, faults: list[Fault]) -> str:
    return (
        f"The {faults[0].trace.told.stream.name} stream is zero {_span(inputs, faults[0])}, in "
        f"{_listed(_joints(faults))}, while the arm is up to {_amount(faults[0])} from there. A "
        "policy would drive it to zero. Record the action that the robot was really sent."
    )


def _still_command(inputs: GateInput, faults: list[Fault]) -> str:
    return (
        f"The {faults[0].trace.told.stream.name} stream stands still {_span(inputs, faults[0])}, "
        f"in {_listed(_joints(faults))}, while the arm moves. Record the action that the robot was "
        "really sent."
    )


def _dead(inputs: GateInput, faults: list[Fault]) -> str:
    first = faults[0]
    reached = first.trace.reached[first.rows]
    is_zero = not first.trace.is_gripper and np.mean(reached == 0) > 0.9
    verb = _verb(faults, "read") + " zero" if is_zero else _verb(faults, "stand") + " still"
    return (
        f"{_subject(faults)} {verb} {_span(inputs, first)}, whatever the "
        f"{first.trace.told.stream.role} asks. Check for a dead, overloaded or stuck servo, and "
        "for a loose cable."
    )


def _stuck(inputs: GateInput, faults: list[Fault]) -> str:
    return (
        f"{_subject(faults[:1])} is stuck at a limit {_span(inputs, faults[0])}, while its "
        f"{faults[0].trace.told.stream.role} goes {_amount(faults[0])} further. Calibrate its "
        "range again."
    )


def _clipped(inputs: GateInput, faults: list[Fault]) -> str:
    return (
        f"{_subject(faults[:1])} is clipped at a limit {_span(inputs, faults[0])}, while its "
        f"{faults[0].trace.told.stream.role} goes {_amount(faults[0])} further. Keep the work "
        "within its range, or calibrate that again."
    )


def _reversed(inputs: GateInput, faults: list[Fault]) -> str:
    return (
        f"{_subject(faults)} {_verb(faults, 'turn')} against the {faults[0].trace.told.stream.role}"
        f" {_span(inputs, faults[0])}. Check for a reversed direction in the calibration."
    )


def _opposite(inputs: GateInput, faults: list[Fault]) -> str:
    return (
        f"The {faults[0].trace.told.stream.name} stream has the opposite sign to the state "
        f"throughout, in {_listed(_joints(faults))}. Unless the robot reverses its action in the "
        "same way, a policy will move the wrong way."
    )


def _swinging(inputs: GateInput, faults: list[Fault]) -> str:
    return (
        f"{_subject(faults[:1])} swings by itself, by {_amount(faults[0])}, "
        f"{_span(inputs, faults[0])}. Check its gains and its screws."
    )


def _astray(inputs: GateInput, faults: list[Fault]) -> str:
    return (
        f"{_subject(faults[:1])} stays at least {_amount(faults[0])} off its command"
        f"{inputs.at(faults[0].from_s)}. Check for a collision, an overload or a speed limit."
    )


def _unrelated(inputs: GateInput, faults: list[Fault]) -> str:
    return (
        f"{_subject(faults)} {_verb(faults, 'move')} unlike the command "
        f"{_span(inputs, faults[0])}, up to {_amount(faults[0])} off it. Check the servo's torque "
        "and speed limit, and that the action is of this take and on this scale."
    )


_MESSAGES: dict[Kind, Callable[[GateInput, list[Fault]], str]] = {
    "swapped": _swapped,
    "zero_command": _zero_command,
    "still_command": _still_command,
    "dead": _dead,
    "stuck": _stuck,
    "clipped": _clipped,
    "reversed": _reversed,
    "opposite": _opposite,
    "swinging": _swinging,
    "astray": _astray,
    "unrelated": _unrelated,
}


def _degrees(fault: Fault) -> float:
    return math.degrees(fault.size)


def _amount(fault: Fault) -> str:
    return fault.trace.state.amount(fault.trace.joint, fault.size)


def _joints(faults: list[Fault]) -> list[str]:
    return [fault.trace.joint for fault in faults]


def _subject(faults: list[Fault]) -> str:
    noun = "Joint" if len(faults) == 1 else "Joints"
    return f"{noun} {_listed(_joints(faults))} of the {faults[0].trace.state.stream.name} stream"


def _verb(faults: list[Fault], verb: str) -> str:
    return verb + "s" * (len(faults) == 1)


def _listed(names: list[str]) -> str:
    if len(names) > MOST_NAMED + 3:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1] if names else "")))


def _span(inputs: GateInput, fault: Fault) -> str:
    if fault.is_throughout and not inputs.live:
        return "throughout"
    return f"for {fault.length_s:.1f} s{inputs.at(fault.from_s)}"


SWAPPED_JOINTS = Gate("swapped_joints", each_joint, live=True, rank=220)
DEAD_COMMAND = Gate("dead_command", each_joint, live=True, rank=240)
DEAD_JOINT = Gate("dead_joint", each_joint, live=True, rank=250)
REVERSED_JOINT = Gate("reversed_joint", each_joint, live=True, rank=260)
OFF_COMMAND = Gate("off_command", each_joint, 20, "deg", live=True, rank=400)
OPPOSITE_SIGN = Gate("opposite_sign", each_joint, effect="flag", live=True, rank=450)
PADDED_ARM = Gate("padded_arm", padded_arm, effect="flag", rank=460)
CLIPPED_JOINT = Gate("clipped_joint", each_joint, 15, "deg", effect="flag", live=True, rank=470)
SWINGING_JOINT = Gate("swinging_joint", each_joint, 4, "deg", effect="flag", live=True, rank=480)
