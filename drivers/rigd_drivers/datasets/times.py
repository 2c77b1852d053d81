"""Finds measured times. Most datasets have only the row number over the rate."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rigd_drivers.datasets import words as w
from rigd_drivers.datasets.episode import Floats, Table, Times

NS_PER_UNIT = (10**9, 10**6, 10**3, 1)
RATE_RATIO = 10  # No set is further than this from its declared rate, so it settles the unit.
MADE_UP_NS = 600_000  # Within this of the declared grid, a time was computed and rounded.
SAME_CLOCK_NS = 2_000_000_000
LARGEST_NS = 2.0**63
OF_CAMERAS = w.vocabulary("image images camera cameras cam video depth")
OF_STATE = w.vocabulary("state states joint joints qpos robot follower")
VELOCITY = w.vocabulary("vel velocity velocities qvel")
VELOCITY_CORRELATION = 0.9
SLOWEST_SHARE = 0.2  # A rate further off than this, or much faster, is a matter of units.
FASTEST_SHARE = 2.0


class Clocks:
    """Each stream's times, from the first row of the state."""

    def __init__(self, table: Table, rows: int, cameras: Iterable[str]) -> None:
        self._grid = np.rint(np.arange(rows) * 1e9 / table.rate_hz).astype(np.int64)
        found = {key: _nanoseconds(stamps, table.rate_hz) for key, stamps in table.stamps.items()}
        self._measured = {
            key: time_ns
            for key, time_ns in found.items()
            if time_ns is not None and len(time_ns) == rows and not self._is_made_up(time_ns)
        }
        self._cameras = sorted(cameras, key=len, reverse=True)
        shared = [key for key in self._measured if self._is_shared(key)]
        keys = sorted(shared, key=lambda key: (not w.says(key, OF_STATE), key == "timestamp"))
        self._rows = self._measured[keys[0]] if keys else None

    def state(self) -> tuple[Times, bool]:
        """The times, and whether they were measured."""
        return (self._grid, False) if self._rows is None else (self._rows - self._rows[0], True)

    def action(self) -> tuple[Times, bool]:
        return self._own([key for key in self._measured if w.says(key, w.ACTION)])

    def camera(self, name: str) -> tuple[Times, bool]:
        return self._own([key for key in self._measured if self._camera_of(key) == name])

    def _own(self, keys: list[str]) -> tuple[Times, bool]:
        """A stream's own stamps serve only if they are on the same clock as the state's."""
        for time_ns in (self._measured[key] for key in keys):
            if self._rows is not None and abs(np.median(time_ns - self._rows)) < SAME_CLOCK_NS:
                return time_ns - self._rows[0], True
        return self.state()

    def _is_made_up(self, time_ns: Times) -> bool:
        return bool(np.abs(time_ns - time_ns[0] - self._grid).max() < MADE_UP_NS)

    def _is_shared(self, key: str) -> bool:
        return self._camera_of(key) is None and not w.says(key, OF_CAMERAS | w.ACTION)

    def _camera_of(self, key: str) -> str | None:
        said = f" {' '.join(w.words(key))} "
        return next((c for c in self._cameras if f" {' '.join(w.words(c))} " in said), None)


def implied_rate_hz(table: Table, state: Floats) -> float | None:
    """A velocity over the step that it led to is the real rate, whatever the stamps say."""
    for key, column in table.columns.items():
        if (
            w.says(key, VELOCITY)
            and not w.says(key, w.ACTION)
            and column.values.shape == state.shape
        ):
            steps, velocity = (state[2:] - state[:-2]) / 2, column.values[1:-1]
            product = (steps * velocity).sum(axis=0)
            norms = np.linalg.norm(steps, axis=0) * np.linalg.norm(velocity, axis=0)
            agree = product > VELOCITY_CORRELATION * norms
            if agree.any():
                rate_hz = float(np.median(product[agree] / (steps[:, agree] ** 2).sum(axis=0)))
                return rate_hz if SLOWEST_SHARE < rate_hz / table.rate_hz < FASTEST_SHARE else None
    return None


def _nanoseconds(stamps: NDArray[Any], rate_hz: float) -> Times | None:
    """None for a column that is no clock, or one whose type is too coarse to have kept it."""
    if len(stamps) < 2 or not np.isfinite(stamps).all():
        return None
    step, largest = float(np.median(np.diff(stamps))), np.abs(stamps).max()
    for unit in NS_PER_UNIT:
        if 1 / RATE_RATIO < step * unit * rate_hz / 1e9 < RATE_RATIO:
            if float(largest) * unit >= LARGEST_NS:
                return None
            if stamps.dtype.kind != "f":
                return stamps.astype(np.int64) * unit
            if np.spacing(largest) < step / RATE_RATIO:
                return np.rint(stamps.astype(np.float64) * unit).astype(np.int64)
    return None
