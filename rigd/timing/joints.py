"""The last seconds of one joint stream, in a scale that is about radians whatever its units."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rigd.timing.smoothing import Floats, Path, smooth, usable_rows
from rigd_drivers.streams import JointStream

KEEP_NS = 20_000_000_000
MAX_GAP_NS = 250_000_000
RESTART_NS = 1_000_000_000  # Stamps that go back further than this belong to a new clock.
MIN_ROWS = 8
UNITS_PER_RADIAN = {"rad": 1.0, "deg": 57.3, "m": 0.4, "mm": 400.0}
# For other units, the largest value seen tells radians from degrees or percent, and from counts.
GUESSES = ((7.0, 1.0), (400.0, 57.3), (np.inf, 652.0))
MAX_TRAVEL_RAD = 3.0
GRIPPER_TRAVEL_RAD = 0.15  # Fingers move few corners, and not far.


class JointHistory:
    def __init__(self, stream: JointStream) -> None:
        self.stream = stream
        self.latest_ns: int | None = None
        self.grippers = np.array([name in stream.grippers for name in stream.names])
        self._times: list[NDArray[np.int64]] = []
        self._rows: list[Floats] = []
        self._cuts_ns: list[int] = []
        self._low = np.full(len(stream.names), np.inf)
        self._high = -self._low

    def add(self, time_ns: ArrayLike, position: ArrayLike) -> None:
        times = np.array(time_ns, np.int64, ndmin=1)
        rows = np.array(position, np.float64)
        if not len(times) or rows.size != len(times) * len(self.stream.names):
            return
        if self.latest_ns is not None and times[0] < self.latest_ns - RESTART_NS:
            self._times, self._rows, self._cuts_ns = [], [], []
        self._times.append(times)
        self._rows.append(rows.reshape(len(times), -1))
        self.latest_ns = int(times[-1])

    def cut(self) -> None:
        if self.latest_ns is not None:
            self._cuts_ns.append(self.latest_ns)

    def forget_old(self) -> None:
        if self.latest_ns is None:
            return
        oldest_ns = self.latest_ns - KEEP_NS
        if self._times and len(self._times[0]) and self._times[0][0] < oldest_ns - KEEP_NS // 4:
            times, rows = self._merged()
            self._times, self._rows = [times[times >= oldest_ns]], [rows[times >= oldest_ns]]
            self._cuts_ns = [cut_ns for cut_ns in self._cuts_ns if cut_ns >= oldest_ns]

    def path(self, start_ns: int, stop_ns: int, around_ns: int, origin_ns: int) -> Path | None:
        """The unbroken stretch of that span which holds `around_ns`, timed from `origin_ns`."""
        if not self._times:
            return None
        times, rows = self._merged()
        span = slice(*np.searchsorted(times, [start_ns, stop_ns]))
        times, rows = times[span], rows[span]
        if len(times) < MIN_ROWS:
            return None
        after_cut = np.searchsorted(sorted(self._cuts_ns), times)
        breaks = (np.diff(times) > MAX_GAP_NS) | (np.diff(after_cut) > 0)
        stretch = np.concatenate([[0], np.cumsum(breaks)])
        keep = stretch == stretch[np.abs(times - around_ns).argmin()]
        if keep.sum() < MIN_ROWS:
            return None
        return smooth((times[keep] - origin_ns) / 1e9, rows[keep] / self._scale(rows[keep]))

    def travel_rad(self, path: Path, since_s: float) -> float:
        """The furthest that a joint went from then until time zero. Fingers do not count."""
        position = path.at(np.linspace(since_s, 0, 20))[:, ~self.grippers]
        return float(np.ptp(position, axis=0).max(initial=0))

    def _merged(self) -> tuple[NDArray[np.int64], Floats]:
        times, rows = np.concatenate(self._times), np.concatenate(self._rows)
        keep = usable_rows(times, rows)
        self._times, self._rows = [times[keep]], [rows[keep]]
        return self._times[0], self._rows[0]

    def _scale(self, rows: Floats) -> Floats:
        self._low = np.minimum(self._low, rows.min(axis=0))
        self._high = np.maximum(self._high, rows.max(axis=0))
        size = np.maximum(-self._low, self._high)
        size = np.sort(size if self.grippers.all() else size[~self.grippers])
        typical = size[2 * len(size) // 3]
        guess = next(scale for largest, scale in GUESSES if typical <= largest)
        units = dict(zip(self.stream.names, self.stream.units, strict=False))
        scale = [UNITS_PER_RADIAN.get(units.get(name, ""), guess) for name in self.stream.names]
        travel = self._high - self._low
        fingers_rad = GRIPPER_TRAVEL_RAD / np.sqrt(max(1, self.grippers.sum()))
        longest_rad = np.where(self.grippers, fingers_rad, MAX_TRAVEL_RAD)
        return np.asarray(np.maximum(scale, travel / longest_rad))
