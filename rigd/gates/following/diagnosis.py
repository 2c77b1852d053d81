"""Gives each joint at most one fault: the first that explains it, from the most telling down."""

import math
from collections.abc import Iterator

import numpy as np

from rigd.gates.following import moving, standing
from rigd.gates.following.grippers import gripper_faults
from rigd.gates.following.traces import AWAY_RAD, Fault, Trace
from rigd.gates.motion import Mask

LOADED_RAD = math.radians(2.5)  # Contact bends the arm's other joints by at least this.
SUSPECT_RAD = 0.8 * AWAY_RAD  # Under any fault's threshold, since an offset may hide a part.


def diagnose(traces: list[Trace], *, live: bool) -> list[Fault]:
    """The fault of each joint that has one. Live, only what no later row can excuse counts."""
    joints = [trace for trace in traces if not trace.is_gripper]
    grippers = [trace for trace in traces if trace.is_gripper]
    # Once one joint shows the convention, it also explains those that hardly move.
    is_signed = any(_is_off(trace) and moving.proves_opposite(trace) for trace in joints)
    found = [next(_faults(trace, joints, is_signed, live), None) for trace in joints]
    for trace in grippers:
        others = [other for other in grippers if other.state is not trace.state]
        # Under the wrong command, a sound gripper looks dead.
        own = (fault for fault in found if fault and fault.trace.state is trace.state)
        is_misled = any(fault.kind in ("swapped", "unrelated") for fault in own)
        if trace.told.stream.role == "command" and not is_misled:
            found.append(next(gripper_faults(trace, others, live=live), None))
    return [fault for fault in found if fault]


def _faults(trace: Trace, joints: list[Trace], is_signed: bool, live: bool) -> Iterator[Fault]:
    if not _is_off(trace):
        yield from () if live else moving.swinging(trace)
        return
    arm = [each for each in joints if each.state is trace.state]
    together = _others_off(trace, arm)
    if is_signed and moving.is_opposite(trace):
        yield Fault("opposite", trace, moving.ALL_ROWS)
    is_command = trace.told.stream.role == "command"
    if is_command:
        yield from standing.zero_command(trace, arm)
    yield from moving.swapped(trace, joints)
    if not live:
        yield from moving.reversed_throughout(trace, together)
    stands = sorted(standing.standing_state(trace, arm, together, live=live), key=_severity)
    if not is_command:  # A clutch lets a leader move while the whole arm waits.
        yield from (fault for fault in stands if _others_work(trace, arm, fault.rows))
        return
    yield from (fault for fault in stands if fault.kind != "clipped")
    yield from moving.reversed_for_a_while(trace, live=live)
    if not (swings := list(moving.swinging(trace))):
        yield from standing.still_command(trace, arm, together, live=live)
    if not live:
        yield from swings
        blocked = standing.blocked_rows(trace)
        yield from moving.unrelated(trace, together, blocked)
        yield from stands
        yield from moving.astray(trace, together | blocked)


def _is_off(trace: Trace) -> bool:
    """Whether a joint ever leaves its command. Most never do, and need no closer look."""
    error = trace.beyond(trace.reached)
    return bool(max(np.abs(error).max(), np.ptp(error)) > SUSPECT_RAD)


def _others_off(trace: Trace, arm: list[Trace]) -> Mask:
    errors = [each.unsteady_error for each in arm if each is not trace]
    return np.asarray(np.abs([np.zeros_like(trace.time_s), *errors]).max(axis=0) > LOADED_RAD)


def _others_work(trace: Trace, arm: list[Trace], rows: slice) -> bool:
    others = [each for each in arm if each is not trace]
    follow = all(np.abs(each.error[rows]).max() < AWAY_RAD for each in others)
    return follow and any(np.ptp(each.reached[rows]) > AWAY_RAD for each in others)


def _severity(fault: Fault) -> tuple[bool, float]:
    return fault.kind == "clipped", -fault.size
