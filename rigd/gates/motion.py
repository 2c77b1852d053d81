"""A joint stream in units that the gates can compare: radians, and shares of a gripper's travel."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from rigd.gates.runs import Floats, Mask
from rigd_drivers.series import Series
from rigd_drivers.streams import JointStream
from rigd_drivers.units import ORIENTATION, UNITS, angle_unit, guess_unit, rotations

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
    units: tuple[str, ...]  # As declared, or else as guessed.

    @cached_property
    def is_gripper(self) -> Mask:
        return np.array([name in self.stream.grippers for name in self.stream.names])

    @cached_property
    def is_joint(self) -> Mask:
        """Which columns are neither a gripper, nor a speed or an orientation."""
        return np.asarray(np.array([unit in UNITS for unit in self.units]) & ~self.is_gripper)

    @property
    def joints(self) -> Floats:
        """`position` without the grippers, speeds and orientations."""
        return self.position[:, self.is_joint]

    @cached_property
    def arm_names(self) -> list[str]:
        return list(compress(self.stream.names, self.is_joint))

    def amount(self, joint: str, radians: float) -> str:
        """A size in words, in the joint's own unit."""
        unit = UNITS[self.units[self.stream.names.index(joint)]]
        size = radians * unit.per_radian if unit.word else math.degrees(radians)
        decimals = 0 if size >= 2 else 1 if size >= 0.5 else 3
        return f"{size:.{decimals}f} {unit.word or 'degrees'}"

    def unit_of(self, joint: str) -> str | None:
        """The word for a joint's unit if that has a degree's size, such as "percent"."""
        unit = UNITS[self.units[self.stream.names.index(joint)]]
        return unit.word if unit.per_radian == UNITS["deg"].per_radian else None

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
    """A series' motion between two times. None unless it has enough absolute joint positions."""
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
    units = _units(stream, values)
    zero, scale = _scales(stream, values, units)
    return Motion(stream, time_s, (values - zero) / scale, zero, scale, units)


def seconds(time_ns: Floats, start_ns: int) -> Floats:
    return (np.asarray(time_ns, dtype=np.float64) - start_ns) / 1e9


def _units(stream: JointStream, values: Floats) -> tuple[str, ...]:
    declared = dict(zip(stream.names, stream.units, strict=False))
    units = [declared.get(name, "") for name in stream.names]
    unknown = [
        index
        for index, (name, unit) in enumerate(zip(stream.names, units, strict=True))
        if unit not in (*UNITS, ORIENTATION) and "/" not in unit and name not in stream.grippers
    ]
    turning = {unknown[k] for group in rotations(values[:, unknown]) for k in group}
    guess = guess_unit(values[:, [index for index in unknown if index not in turning]])
    for index in unknown:
        units[index] = ORIENTATION if index in turning else guess
    return tuple(units)


def _scales(stream: JointStream, values: Floats, units: tuple[str, ...]) -> tuple[Floats, Floats]:
    zero, scale = np.zeros(len(units)), np.ones(len(units))
    for index, (name, unit) in enumerate(zip(stream.names, units, strict=True)):
        gripper = stream.grippers.get(name)
        if gripper and 1 / ABSURD < abs(gripper.open - gripper.closed) < ABSURD:
            zero[index], scale[index] = gripper.closed, gripper.open - gripper.closed
        elif unit in UNITS:
            scale[index] = UNITS[unit].per_radian
        else:
            scale[index] = UNITS[angle_unit(values[:, index])].per_radian
    return zero, scale
