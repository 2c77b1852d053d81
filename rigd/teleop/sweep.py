"""Measures how far joints turn while a hand moves them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rigd.teleop.servo_setup import JOINT_NAMES, SERVO_IDS
from rigd_drivers.servos.bus import Bus
from rigd_drivers.units import COUNTS_PER_TURN, DEG_PER_COUNT

Counts = NDArray[np.int64]

MIN_MOVE_DEG = 20


def wrap(counts: Counts) -> Counts:
    """Wraps counts into half a turn on either side of zero."""
    half = COUNTS_PER_TURN // 2
    return (counts + half) % COUNTS_PER_TURN - half


class JointSweep:
    """How far each joint has gone from where it started, in both directions."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self.start = self._last = self._read()
        self.lowest = self.highest = self._travelled = np.zeros_like(self.start)

    def update(self) -> None:
        counts = self._read()
        self._travelled = self._travelled + wrap(counts - self._last)
        self._last = counts
        self.lowest = np.minimum(self.lowest, self._travelled)
        self.highest = np.maximum(self.highest, self._travelled)

    def spans_deg(self) -> dict[str, float]:
        spans = (self.highest - self.lowest) * DEG_PER_COUNT
        return dict(zip(JOINT_NAMES, spans.tolist(), strict=True))

    def direction(self, name: str) -> int:
        """The way that a joint turned: 1 or -1, or 0 if that is unclear."""
        index = JOINT_NAMES.index(name)
        lean_deg = (self.highest[index] + self.lowest[index]) * DEG_PER_COUNT
        return int(np.sign(lean_deg)) if abs(lean_deg) >= MIN_MOVE_DEG else 0

    def show(self, names: Sequence[str]) -> str:
        self.update()
        spans = self.spans_deg()
        return "\n".join(f"  {name:<14}{spans[name]:4.0f} deg" for name in names)

    def _read(self) -> Counts:
        position = self._bus.family.position
        return np.array(self._bus.read(SERVO_IDS, position).values(position), dtype=np.int64)
