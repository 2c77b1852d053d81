"""One joint's state beside its command, on one grid of times, and the faults between them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rigd.gates.motion import MIN_ROWS, Floats, Mask, Motion, runs

AWAY_RAD = math.radians(7)  # Friction, play and weight part a joint from its command by less.
FAR_RAD = math.radians(15)  # Light contact parts them by less.
# Contact loads several joints at once, and a fault strikes one. So a joint that is off its command
# together with others must be this many times further off to prove anything.
TOGETHER_RATIO = 2
THROUGHOUT_SHARE = 0.95  # Of the rows. A hold's edges may miss the take's.
GRID_HZ = 30  # Enough for a hand's motion, and makes every recorder's rate cost the same.
USUAL_LAG_S = 0.1  # Of a servo arm. It stands in where the lag is unknown or impossible.
REACH_S = 0.3  # A joint may be anywhere that its command has been for this long,
BEYOND_LAG_S = 0.15  # or for this much longer than its lag.
GRIPPER_REACH_S = 0.7  # Grippers are slower than joints.
SWITCHED_REACH_S = 1.5  # A gripper that is only told to open or close takes its own time.
AHEAD_S = 0.04  # Stamps may put the state about a row before its command.
STRIDE_S = 0.3  # Long enough that a slow move outgrows flicker.
SHORTEST_HOLD_S = 0.4  # A joint that only turns round stands for less.
FLICKER_RAD = math.radians(0.5)  # About five counts of a 12-bit encoder.
FLICKER_TRAVEL = 0.015  # The same for a gripper, as a share of its travel.
NOISIEST_FLICKER_RATIO = 4  # Times those. Any more is motion, however noisy the sensor.
FLICKER_NOISE_RATIO = 4  # The range of white noise, against the median of its second differences.
MOVED_FLICKERS = 3  # A change of this many flickers is surely motion.
APPROACH_RAD = math.radians(7)  # An arm that presses on something may slide by less,
APPROACH_TRAVEL = 0.05  # and a gripper may squeeze an object by less.
AGREEING_SHARE = 0.4  # Of a stride. State and command move together if theirs differ by less.


FaultKind = Literal[
    "swapped",
    "opposite",
    "reversed",
    "zero_command",
    "still_command",
    "dead",
    "stuck",
    "clipped",
    "swinging",
    "astray",
    "unrelated",
]


@dataclass(frozen=True)
class Hold:
    """A run of rows in which a value stands still, but for flicker."""

    rows: slice
    level: float
    came: int  # The direction of its last real move, or 0 if it had made none.
    is_last: bool


@dataclass(frozen=True, eq=False)
class Trace:
    """A joint's state and command over time, in radians or in shares of a gripper's travel."""

    joint: str
    state: Motion
    told: Motion
    is_gripper: bool
    time_s: Floats
    reached: Floats
    asked: Floats
    lag_s: float
    reach_s: float

    def rows_in(self, seconds: float) -> int:
        step_s = (self.time_s[-1] - self.time_s[0]) / (len(self.time_s) - 1)
        return int(np.clip(round(seconds / step_s), 1, len(self.time_s) - 1))

    def seconds(self, rows: Mask) -> float:
        return float(rows.sum() * (self.time_s[1] - self.time_s[0]))

    def is_covered_by(self, rows: slice) -> bool:
        return len(self.time_s[rows]) >= THROUGHOUT_SHARE * len(self.time_s)

    def delayed(self, by_s: float) -> Floats:
        return np.interp(self.time_s - by_s, self.time_s, self.asked)

    @cached_property
    def due(self) -> Floats:
        """The command, delayed by the arm's lag."""
        return self.delayed(self.lag_s)

    def beyond(self, position: Floats) -> Floats:
        """How far a position is above or below all that the command has lately been."""
        low, high = self._lately
        return np.asarray(position - position.clip(low, high))

    @cached_property
    def error(self) -> Floats:
        """How far the state is from its command, less the offset that it has while it follows."""
        return self.beyond(self.reached - (self.offset or 0.0))

    @cached_property
    def unsteady_error(self) -> Floats:
        """Like `error`, but the usual distance of a joint that never follows is its offset."""
        if self.offset is not None:
            return self.error
        return self.beyond(self.reached - np.median(self.reached - self.due))

    @cached_property
    def offset(self) -> float | None:
        """The state's usual distance from the command while both move together, if they do."""
        moved, asked = self.strides(self.reached), self.strides(self.due)
        agrees = np.abs(moved - asked) < AGREEING_SHARE * np.abs(moved)
        agrees &= np.abs(moved) > MOVED_FLICKERS * FLICKER_RAD
        if self.seconds(agrees) < STRIDE_S:
            return None
        return float(np.median((self.reached - self.due)[agrees]))

    def strides(self, values: Floats) -> Floats:
        """The change around each row, over long enough that flicker does not count."""
        half = self.rows_in(STRIDE_S / 2)
        padded = np.pad(values, half, "edge")
        return padded[2 * half :] - padded[: -2 * half]

    def holds(self, values: Floats) -> Iterator[Hold]:
        """The runs in which the state's or the command's `values` stand still."""
        least = FLICKER_TRAVEL if self.is_gripper else FLICKER_RAD
        noise = FLICKER_NOISE_RATIO * np.median(np.abs(np.diff(values, 2)))
        flicker = float(np.clip(noise, least, NOISIEST_FLICKER_RATIO * least))
        width = self.rows_in(SHORTEST_HOLD_S)
        quiet = np.ptp(sliding_window_view(values, width + 1), axis=1) <= flicker
        spans: list[list[int]] = []
        for first, after in runs(quiet):
            # One outlier of the noise does not end a hold.
            if spans and first <= spans[-1][1] + 2 and _is_level(values, spans[-1], first, flicker):
                spans[-1][1] = after + width
            else:
                spans.append([first, after + width])
        for first, after in spans:
            level = float(np.median(values[first:after]))
            approach = APPROACH_TRAVEL if self.is_gripper else APPROACH_RAD
            away = np.flatnonzero(np.abs(values[:first] - level) > approach)
            came = int(np.sign(level - values[away[-1]])) if len(away) else 0
            yield Hold(slice(first, after), level, came, after >= len(values) - 2)

    @cached_property
    def _lately(self) -> tuple[Floats, Floats]:
        behind, ahead = self.rows_in(self.reach_s), self.rows_in(AHEAD_S)
        padded = np.pad(self.asked, (behind, ahead), "edge")
        recent = sliding_window_view(padded, behind + ahead + 1)
        return recent.min(axis=1), recent.max(axis=1)


@dataclass(frozen=True)
class Fault:
    """What is wrong between a joint and its command, and in which rows."""

    kind: FaultKind
    trace: Trace
    rows: slice
    size: float = 0.0  # In the trace's unit.
    other: Trace | None = None  # Whose command it follows.

    @property
    def from_s(self) -> float:
        return float(self.trace.time_s[self.rows][0])

    @property
    def length_s(self) -> float:
        return float(self.trace.time_s[self.rows][-1]) - self.from_s

    @property
    def is_throughout(self) -> bool:
        return self.trace.is_covered_by(self.rows)


def shift_s_of(lag_s: float | None) -> float:
    """The delay that takes an impossible lag out of a command, so that only `lag` reports it."""
    return 0.0 if lag_s is None or 0 <= lag_s <= REACH_S else lag_s - USUAL_LAG_S


def traces_of(state: Motion, told: Motion, lag_s: float | None, slowest_s: float) -> list[Trace]:
    """A trace for each joint and gripper of both. `slowest_s` stands in for an unknown lag."""
    shift_s = shift_s_of(lag_s)
    reach_s = slowest_s if lag_s is None else lag_s - shift_s + BEYOND_LAG_S
    lag_s = USUAL_LAG_S if lag_s is None else lag_s - shift_s
    first_s = max(state.time_s[0], told.time_s[0] + shift_s)
    last_s = min(state.time_s[-1], told.time_s[-1] + shift_s)
    count = round(np.clip((last_s - first_s) * GRID_HZ + 1, 0, len(state.time_s)))
    if count < MIN_ROWS:
        return []
    time_s = np.linspace(first_s, last_s, count)
    reached, asked = state.at(time_s), told.at(time_s - shift_s)
    of_both = state.stream.grippers.keys() & told.stream.grippers.keys() & {*told.stream.names}
    grippers = [name for name in state.stream.names if name in of_both]
    found = []
    for joint in shared_joints(state, told) + grippers:
        at, told_at = state.stream.names.index(joint), told.stream.names.index(joint)
        is_gripper = bool(state.is_gripper[at])
        # Guessed units may differ between the two streams, so the state's serve for both.
        rescale = 1 if is_gripper else told.scale[told_at] / state.scale[at]
        gripper_s = SWITCHED_REACH_S if is_gripper and is_switch(told, joint) else GRIPPER_REACH_S
        own_reach_s = max(reach_s, gripper_s if is_gripper else REACH_S)
        both = reached[:, at], asked[:, told_at] * rescale
        found.append(Trace(joint, state, told, is_gripper, time_s, *both, lag_s, own_reach_s))
    return found


def shared_joints(state: Motion, told: Motion) -> list[str]:
    """The state's joints that the other names, in the same unit."""
    own, other = (dict(zip(m.stream.names, m.stream.units, strict=False)) for m in (state, told))
    return [j for j in state.arm_names if j in told.arm_names and own.get(j) == other.get(j)]


def is_switch(motion: Motion, joint: str) -> bool:
    """Whether a joint has only two values, as a gripper that is open or closed has."""
    return len(np.unique(motion.position[:, motion.stream.names.index(joint)])) == 2


def correlation(first: Floats, second: Floats) -> float:
    spread = first.std() * second.std()
    covariance = np.mean((first - first.mean()) * (second - second.mean()))
    return float(covariance / spread) if spread else 0.0


def _is_level(values: Floats, span: list[int], row: int, flicker: float) -> bool:
    return bool(abs(values[row] - np.median(values[slice(*span)])) <= flicker)
