"""Joint streams in units that the gates can compare, and the runs and swings in a signal."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from rigd_drivers.series import Series
from rigd_drivers.streams import JointStream
from rigd_drivers.units import ORIENTATION, UNITS, angle_unit, guess_unit, rotations

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Runs = list[tuple[int, int]]

ABSURD = 1e12  # Values are cut here, so that no sum of them overflows.
MIN_ROWS = 5
GRID_HZ = 120
SPEED_SPAN_S = 0.3  # Long enough that an encoder's last bit is not motion.
MOVING_PER_S = 0.05  # Radians, or travels of a gripper.


@dataclass(frozen=True)
class Motion:
    """A stream's finite rows within the take, in radians. A gripper is 0 closed and 1 open."""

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


def runs(mask: Mask) -> Runs:
    """The first index of each run of true values, and the index after its last."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


def longest_run(time_s: Floats, mask: Mask) -> tuple[float, float]:
    """How long the longest run lasts, and when it starts."""
    spans = ((time_s[after - 1] - time_s[first], time_s[first]) for first, after in runs(mask))
    length_s, start_s = max(spans, default=(0.0, 0.0))
    return float(length_s), float(start_s)


def turning_points(signal: Floats, swing: float) -> list[int]:
    """Alternating lows and highs, each at least `swing` from the one before."""
    values: list[float] = signal.tolist()
    points: list[int] = []
    low = high = direction = 0
    for index, value in enumerate(values):
        if value < values[low]:
            low = index
        if value > values[high]:
            high = index
        if direction <= 0 and value - values[low] >= swing:
            points.append(low)
            direction, high = 1, index
        elif direction >= 0 and values[high] - value >= swing:
            points.append(high)
            direction, low = -1, index
    return [*points, high if direction > 0 else low] if points else []


def most_within(times_s: Floats, window_s: float) -> tuple[int, float]:
    """The most of these ordered times that any one window holds, and when that window starts."""
    if not len(times_s):
        return 0, 0.0
    counts = np.searchsorted(times_s, times_s + window_s) - np.arange(len(times_s))
    return int(counts.max()), float(times_s[counts.argmax()])


def most_swings(time_s: Floats, signal: Floats, swing: float, window_s: float) -> tuple[int, float]:
    """The most swings that end within any one window, and when that window starts."""
    return most_within(time_s[turning_points(signal, swing)[1:]], window_s)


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
