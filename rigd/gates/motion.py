"""A joint stream in units that the gates can compare: radians, and shares of a gripper's travel."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rigd.gates.recording import Series
from rigd.gates.runs import Floats, Mask
from rigd_drivers.streams import JointStream

# A slide's half metre moves the hand about as far as a radian does at an ordinary arm's reach.
PER_RADIAN = {"rad": 1.0, "deg": math.degrees(1), "m": 0.5, "mm": 500.0}
# By the largest value: radians, degrees or -100..100, 12-bit counts, thousandths of a degree.
GUESSED_PER_RADIAN = ((7, 1.0), (400, math.degrees(1)), (10_000, 4096 / math.tau))
LARGEST_PER_RADIAN = math.degrees(1000)
WILD_ONE_IN = 50
ABSURD = 1e12  # Values are cut here, so that no sum of them overflows.
MIN_ROWS = 5
GRID_HZ = 120
SPEED_SPAN_S = 0.3  # Long enough that an encoder's last bit is not motion.
MOVING_PER_S = 0.05  # Radians, or travels of a gripper.


@dataclass(frozen=True)
class Motion:
    """A stream's finite rows in time order, within the take. A gripper is 0 closed and 1 open."""

    stream: JointStream
    time_s: Floats
    position: Floats
    zero: Floats  # `position` is (raw - zero) / scale.
    scale: Floats

    @cached_property
    def is_gripper(self) -> Mask:
        return np.array([name in self.stream.grippers for name in self.stream.names])

    @cached_property
    def arm_names(self) -> list[str]:
        return [name for name in self.stream.names if name not in self.stream.grippers]

    @cached_property
    def grid_s(self) -> Floats:
        """Even times, no denser than the rows."""
        first_s, last_s = self.time_s[0], self.time_s[-1]
        count = min(len(self.time_s), max(MIN_ROWS, round((last_s - first_s) * GRID_HZ)))
        return np.linspace(first_s, last_s, count)

    @property
    def grid_step_s(self) -> float:
        return float(self.grid_s[-1] - self.grid_s[0]) / (len(self.grid_s) - 1)

    @cached_property
    def on_grid(self) -> Floats:
        return self.at(self.grid_s)

    def at(self, time_s: Floats) -> Floats:
        return np.column_stack([np.interp(time_s, self.time_s, joint) for joint in self.position.T])

    def moving(self, time_s: Floats, *, grippers: bool = True) -> Mask:
        speed = self._speed if grippers else self._speed[:, ~self.is_gripper]
        fastest = np.interp(time_s, self.grid_s, speed.max(axis=1, initial=0))
        return np.asarray(fastest > MOVING_PER_S)

    @cached_property
    def _speed(self) -> Floats:
        half_s = SPEED_SPAN_S / 2
        return np.abs(self.at(self.grid_s + half_s) - self.at(self.grid_s - half_s)) / SPEED_SPAN_S


def motion_of(series: Series, start_ns: int, stop_ns: int) -> Motion | None:
    """None unless the series has enough absolute joint positions."""
    stream, raw = series.stream, series.columns.get("position")
    if not isinstance(stream, JointStream) or stream.convention != "absolute" or raw is None:
        return None
    time_ns = series.columns["time_ns"]
    if not stream.names or raw.shape != (len(time_ns), len(stream.names)):
        return None
    usable = (time_ns >= start_ns) & (time_ns < stop_ns) & np.isfinite(raw).all(axis=1)
    time_s, first = np.unique(seconds(time_ns[usable], start_ns), return_index=True)
    if len(time_s) < MIN_ROWS:
        return None
    values = raw[usable][first].astype(np.float64).clip(-ABSURD, ABSURD)
    zero, scale = _scales(stream, values)
    return Motion(stream, time_s, (values - zero) / scale, zero, scale)


def seconds(time_ns: Floats, start_ns: int) -> Floats:
    return (np.asarray(time_ns, dtype=np.float64) - start_ns) / 1e9


def _scales(stream: JointStream, values: Floats) -> tuple[Floats, Floats]:
    units = dict(zip(stream.names, stream.units, strict=False))
    unitless = [
        units.get(name) not in PER_RADIAN and name not in stream.grippers for name in stream.names
    ]
    largest = _largest(values[:, unitless])
    guess = next((scale for top, scale in GUESSED_PER_RADIAN if largest <= top), LARGEST_PER_RADIAN)
    zero, scale = np.zeros(len(stream.names)), np.empty(len(stream.names))
    for index, name in enumerate(stream.names):
        scale[index] = PER_RADIAN.get(units.get(name, ""), guess)
        gripper = stream.grippers.get(name)
        if gripper and 1 / ABSURD < abs(gripper.open - gripper.closed) < ABSURD:
            zero[index], scale[index] = gripper.closed, gripper.open - gripper.closed
    return zero, scale


def _largest(values: Floats) -> float:
    """Neither a few wild rows nor one joint that wraps may change the unit, and so hide."""
    sizes = np.sort(np.abs(values), axis=0)[-1 - len(values) // WILD_ONE_IN]
    *_, second, first = np.sort([0, 0, *sizes])
    return float(max(second, first / 2))
