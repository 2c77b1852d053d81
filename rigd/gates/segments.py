"""Finds stalls and gripper phases, which are stored in an episode's metadata."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import BaseModel

from rigd.gates.gate_input import GateInput
from rigd.gates.motion import SPEED_SPAN_S, Floats, Mask, runs, turning_points
from rigd.gates.recording import Recording
from rigd.gates.rules import Rules

SHORTEST_STALL_S = 1.0
GRIPPER_SWING = 0.15  # Of its travel. An object may stop a gripper long before it is closed.
SWING_MARGIN = 0.1  # A swing lasts from this share of its way until as much is left.

SegmentKind = Literal[
    "stall", "gripper_open", "gripper_closing", "gripper_closed", "gripper_opening"
]


class MotionSegment(BaseModel):
    """A stall, or one phase of a gripper."""

    kind: SegmentKind
    start_ns: int
    stop_ns: int
    stream: str | None = None  # Null for a stall, which is of all the arms.
    joint: str | None = None


def segments(recording: Recording) -> list[MotionSegment]:
    inputs = GateInput(recording, Rules())

    def segment(kind: SegmentKind, start_s: float, stop_s: float, **of: str) -> MotionSegment:
        start_ns, stop_ns = (recording.start_ns + round(s * 1e9) for s in (start_s, stop_s))
        return MotionSegment(kind=kind, start_ns=start_ns, stop_ns=stop_ns, **of)

    found = [segment("stall", *span) for span in stalls(inputs)]
    for stream, joint, time_s, opening in inputs.grippers:
        phases = _phases(time_s, opening, inputs.duration_s)
        found += [segment(*phase, stream=stream, joint=joint) for phase in phases]
    return sorted(found, key=lambda each: each.start_ns)


def stalls(inputs: GateInput) -> list[tuple[float, float]]:
    """When every arm stood still, with motion both before and after."""
    if not inputs.robot:
        return []
    time_s, still = stillness(inputs)
    spans = [
        (float(time_s[first] - SPEED_SPAN_S / 2), float(time_s[after - 1] + SPEED_SPAN_S / 2))
        for first, after in runs(still)
        if first > 0 and after < len(still)
    ]
    return [(start_s, stop_s) for start_s, stop_s in spans if stop_s - start_s >= SHORTEST_STALL_S]


def stillness(inputs: GateInput) -> tuple[Floats, Mask]:
    """Even times, and whether every arm stood still at each."""
    time_s = max((motion.grid_s for motion in inputs.robot), key=len)
    return time_s, ~np.any([motion.moving(time_s) for motion in inputs.robot], axis=0)


def _phases(
    time_s: Floats, opening: Floats, end_s: float
) -> Iterator[tuple[SegmentKind, float, float]]:
    is_open, since_s = bool(np.median(opening) >= 0.5), 0.0
    for first, last in pairwise(turning_points(opening, GRIPPER_SWING)):
        progress = (opening[first : last + 1] - opening[first]) / (opening[last] - opening[first])
        arrives = int(np.argmax(progress >= 1 - SWING_MARGIN))
        leaves = int(np.flatnonzero(progress[:arrives] <= SWING_MARGIN)[-1])
        start_s, stop_s = float(time_s[first + leaves]), float(time_s[first + arrives])
        is_open = bool(opening[last] > opening[first])
        if start_s > since_s:
            yield "gripper_closed" if is_open else "gripper_open", since_s, start_s
        yield "gripper_opening" if is_open else "gripper_closing", start_s, stop_s
        since_s = stop_s
    yield "gripper_open" if is_open else "gripper_closed", since_s, end_s
