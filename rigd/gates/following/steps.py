"""Faults of a joint that is commanded in steps or velocities.

Their sum drifts, and contact parts it from the state for good. So only changes are compared.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rigd.gates.following.moving import ALL_ROWS
from rigd.gates.following.traces import (
    AWAY_RAD,
    FAR_RAD,
    FLICKER_RAD,
    REACH_S,
    Fault,
    Trace,
    correlation,
    traces_of,
)
from rigd.gates.motion import ABSURD, Floats, Motion
from rigd_drivers.series import Series
from rigd_drivers.streams import JointStream, SignalStream

FOLLOWS_CORRELATION = 0.7  # Low, because a controller smooths steps and contact swallows some.
FEWEST_FOLLOWING_JOINTS = 2  # One may match by chance.


def step_traces(state: Motion, series: Series, time_s: Floats) -> list[Trace]:
    """The state beside the running sum of a command, if most joints that move follow that sum."""
    if not (summed := _summed(state, series, time_s)):
        return []
    traces = [trace for trace in traces_of(state, summed, None, REACH_S) if not trace.is_gripper]
    moving = [trace for trace in traces if np.ptp(trace.reached) > AWAY_RAD]
    following = [trace for trace in moving if _likeness(trace) > FOLLOWS_CORRELATION]
    if len(following) < max(FEWEST_FOLLOWING_JOINTS, len(moving) / 2):
        return []
    usual = float(np.median([_gain(trace) for trace in following]))
    # A position and a rotation have different gains, so a joint that follows keeps its own.
    gains = (_gain(t) if _likeness(t) > FOLLOWS_CORRELATION else usual for t in traces)
    return [replace(t, asked=gain * t.asked) for t, gain in zip(traces, gains, strict=True)]


def step_faults(trace: Trace) -> Iterator[Fault]:
    if np.ptp(trace.reached) > FAR_RAD:
        if not np.ptp(trace.asked):
            yield Fault("still_command", trace, ALL_ROWS)
        if np.ptp(trace.asked) > FAR_RAD and _likeness(trace) < -FOLLOWS_CORRELATION:
            yield Fault("reversed", trace, ALL_ROWS)
    for hold in trace.holds(trace.reached):
        asked = trace.due[hold.rows]
        rise, fall = ((way - np.minimum.accumulate(way)).max() for way in (asked, -asked))
        # An obstacle blocks one way only.
        ignored = max(rise, fall) if trace.is_covered_by(hold.rows) else min(rise, fall)
        if ignored > FAR_RAD and np.ptp(trace.reached[hold.rows]) < 2 * FLICKER_RAD:
            yield Fault("dead", trace, hold.rows, float(ignored))


def _gain(trace: Trace) -> float:
    return float(trace.strides(trace.reached).std() / trace.strides(trace.due).std())


def _likeness(trace: Trace) -> float:
    return correlation(trace.strides(trace.reached), trace.strides(trace.due))


def _summed(state: Motion, series: Series, time_s: Floats) -> Motion | None:
    """The running sum of a command of steps, in the state's form and on an unknown scale."""
    stream, steps = series.stream, series.columns.get("position", series.columns.get("values"))
    if not isinstance(stream, JointStream | SignalStream) or steps is None:
        return None
    if stream.role != "command" or stream.arm not in (None, state.stream.arm):
        return None
    if steps.shape != (len(time_s), len(stream.names)) or {*state.arm_names} - {*stream.names}:
        return None
    if len(time_s) < 2 or not (np.diff(time_s) > 0).all():
        return None
    own = steps[:, [stream.names.index(joint) for joint in state.arm_names]]
    # One that is never zero and never changes is a switch, such as a gripper's.
    own = np.where(np.ptp(own, axis=0) == 0, 0, own)
    sums = np.zeros((len(time_s), len(state.stream.names)))
    sums[:, state.is_joint] = np.nan_to_num(own).clip(-ABSURD, ABSURD).cumsum(axis=0)
    told = state.stream.model_copy(update={"name": stream.name, "role": "command"})
    return replace(state, stream=told, time_s=time_s, position=sums / state.scale)
