"""Finds measured times in a table. Most datasets have only the row number over the rate."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rigd_drivers.datasets import DatasetError, limits
from rigd_drivers.datasets import words as w
from rigd_drivers.datasets.columns import Floats, Table

Times = NDArray[np.int64]

NS_PER_UNIT = (10**9, 10**6, 10**3, 1)
RATE_RATIO = 10  # No set is further than this from its declared rate, so it settles the unit.
GRID_COLUMN = "timestamp"  # LeRobot computes it, whatever the recorder measured.
ROUNDED_NS = 600_000  # A computed time that is kept to the millisecond is this near the grid.
EXACT_NS = 1000  # No stamp that software takes is this even.
PACE_PERIODS = 0.25
SAME_CLOCK_NS = 2_000_000_000
LARGEST_NS = 2.0**63
OF_CAMERAS = w.vocabulary("image images camera cameras cam video depth")
OF_STATE = w.vocabulary("state states joint joints qpos robot follower")
OF_ARMS = OF_STATE | w.ACTION | w.vocabulary("arm gripper")
ON_ARRIVAL = w.vocabulary("arrival arrived receive received recv log logged write written")
OF_NO_STREAM = w.TIME | w.vocabulary(
    "observation observations obs frame capture exposure hardware hw sensor header s sec ms us ns"
)
NANOSECONDS_PAST = re.compile(r"(.*[._/])(nanosec|nsec|nsecs)")
VELOCITY = w.vocabulary("vel velocity velocities qvel")
VELOCITY_CORRELATION = 0.9
SLOWEST_SHARE = 0.2  # A rate further off than this, or much faster, is a matter of units.
FASTEST_SHARE = 2.0


class StreamTimes:
    """Chooses each stream's column of times, and counts them from the state's first row."""

    def __init__(self, table: Table, rows: int, cameras: Iterable[str]) -> None:
        self._period_ns = 1e9 / table.rate_hz
        self._grid = np.rint(np.arange(rows) * self._period_ns).astype(np.int64)
        stamps = _whole_stamps(table.stamps)
        found = {key: _nanoseconds(values, table.rate_hz) for key, values in stamps.items()}
        self._times = {
            key: time_ns
            for key in sorted(found, key=lambda key: w.says(key, ON_ARRIVAL))
            if (time_ns := found[key]) is not None and len(time_ns) == rows
        }
        longest_first = sorted(cameras, key=len, reverse=True)
        self._cameras = {key: _camera_of(key, longest_first) for key in self._times}
        self._own_keys = [
            key for key in self._times if self._cameras[key] or w.says(key, OF_CAMERAS | w.ACTION)
        ]
        shared = (key for key in self._times if key not in self._own_keys)
        self._key = min(shared, key=self._rank, default=None)

    def state(self) -> tuple[Times, bool]:
        """The times, and whether they were measured."""
        if self._key is None or not self._is_measured(self._key):
            return self._grid, False
        return self._since(self._key, self._key), True

    def action(self) -> tuple[Times, bool]:
        return self._own([key for key in self._times if w.says(key, w.ACTION)])

    def camera(self, name: str) -> tuple[Times, bool]:
        named = [key for key in self._times if self._cameras[key] == name]
        return self._own(named or [key for key in self._times if _is_of_every_camera(key)])

    def _own(self, keys: list[str]) -> tuple[Times, bool]:
        if self._key is not None:
            for key in keys:
                if self._tells_apart(key, self._key):
                    return self._since(key, self._key), True
        return self.state()

    def _since(self, key: str, rows: str) -> Times:
        time_ns = self._times[key]
        if (span_s := (int(time_ns.max()) - int(time_ns.min())) / 1e9) > limits.LONGEST_S:
            row = np.abs(time_ns - np.median(time_ns)).argmax()
            raise DatasetError(
                f"The times in `{key}` span {span_s:,.0f} s, and the limit is "
                f"{limits.LONGEST_S:,}. That of row {row} is far from the others, or was never set."
            )
        return time_ns - int(self._times[rows][0])

    def _rank(self, key: str) -> tuple[bool, bool, bool]:
        return not self._is_measured(key), not w.says(key, OF_STATE), key == GRID_COLUMN

    def _is_measured(self, key: str) -> bool:
        """Whether a column holds real stamps.

        A triggered rig's are as even as computed ones, but differ between its streams.
        """
        if not self._looks_computed(key):
            return True
        return key != GRID_COLUMN and any(self._tells_apart(own, key) for own in self._own_keys)

    def _looks_computed(self, key: str) -> bool:
        time_ns = self._times[key]
        error_ns = np.abs(time_ns - time_ns[0] - self._grid).max()
        counts_from_zero = key == GRID_COLUMN or abs(time_ns[0]) < ROUNDED_NS
        return bool(error_ns < (ROUNDED_NS if counts_from_zero else EXACT_NS))

    def _tells_apart(self, own: str, rows: str) -> bool:
        """Whether a stream's own stamps say when it was read, on the clock of the rows'."""
        own_ns = self._times[own]
        offsets_ns = own_ns - self._times[rows]
        if abs(np.median(offsets_ns)) >= SAME_CLOCK_NS:
            return False
        if abs(own_ns[0]) < EXACT_NS and self._looks_computed(own):
            # From zero and even, it is a real stamp only beside rows that are as even.
            steady = np.ptp(offsets_ns) < 2 * ROUNDED_NS
            return bool(steady and abs(offsets_ns[0]) >= ROUNDED_NS)
        if not self._looks_computed(rows):
            return True
        # Rows that were only counted have no instants, unless the stream keeps pace with them.
        first, _, last = (np.median(part) for part in np.array_split(offsets_ns.repeat(2), 3))
        keeps_pace = abs(last - first) < PACE_PERIODS * self._period_ns
        has_own_origin = own_ns[0] == 0 == offsets_ns[0]
        return bool(keeps_pace and not has_own_origin and np.abs(offsets_ns).max() >= ROUNDED_NS)


def _camera_of(key: str, cameras: list[str]) -> str | None:
    """The first camera that a column names. `left_arm.time` is not the `left` camera's."""
    said = f" {' '.join(w.words(key))} "
    for camera in cameras:
        if (name := f" {' '.join(w.words(camera))} ") in said:
            rest = said.replace(name, " ", 1)
            is_an_arms = w.says(rest, OF_ARMS) and not w.says(rest, OF_CAMERAS)
            return None if is_an_arms else camera
    return None


def _is_of_every_camera(key: str) -> bool:
    return w.says(key, OF_CAMERAS) and set(w.words(key)) <= (OF_CAMERAS - {"depth"}) | OF_NO_STREAM


def _whole_stamps(stamps: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Join the two columns of each ROS stamp: its seconds, and the nanoseconds past them."""
    whole = dict(stamps)
    for key, past_ns in stamps.items():
        if stem := NANOSECONDS_PAST.fullmatch(key):
            seconds = next((s for s in (f"{stem[1]}sec", f"{stem[1]}secs") if s in whole), None)
            if seconds and len(whole[seconds]) == len(past_ns) and np.all(past_ns < 10**9):
                with np.errstate(invalid="ignore"):
                    second_ns = whole.pop(seconds).astype(np.int64) * 10**9
                    whole[key] = second_ns + past_ns.astype(np.int64)
    return whole


def implied_rate_hz(table: Table, state: Floats) -> float | None:
    """The real rate, as a recorded velocity over the step that it led to."""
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
    """A column of times in nanoseconds. None if it is no clock, or its type is too coarse."""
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
