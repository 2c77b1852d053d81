"""The last seconds of one joint stream, in a scale that is about radians whatever its units."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rigd.timing.smoothing import Floats, JointPath, smooth, upper_median, usable_rows
from rigd_drivers.streams import JointStream
from rigd_drivers.units import UNITS, guess_unit_despite_fingers, to_si

KEEP_NS = 20_000_000_000  # Far more than a window needs, so that late frames still find joints.
MAX_GAP_NS = 250_000_000  # An arm can turn back within a longer gap, so none is interpolated.
RESTART_NS = 1_000_000_000  # Stamps that go back further than this belong to a new clock.
MIN_ROWS = 8  # Fewer rows cannot be smoothed.
# No arm makes one step this large, and this much faster than every other step around it.
JUMP_RAD, JUMP_RATIO, JUMP_AROUND_NS = 0.025, 1.8, 150_000_000
MAX_TRAVEL_RAD = 3.0  # A joint that seems to go further is probably in a smaller unit.
GRIPPER_TRAVEL_RAD = 0.15  # Fingers move few corners, and not far.
SCALE_ROWS = 200  # A sample of this many gives a joint's range, and is quick to sort.
# Readings are logged repeatedly if this share of the steps of several counts follows a short rest.
REPEAT_STEP_RAD, REPEATED_SHARE, LONGEST_REPEAT_NS = 0.005, 0.3, 150_000_000
FINE_STAIR_RAD = 0.002  # About one count of a 12-bit encoder, which does no harm.
STAIR_RATIO = 1.1  # Of second to first differences: 1.4 for stairs, and near 0 for smooth motion.


class JointHistory:
    """One stream's latest rows, from which smooth paths are cut."""

    def __init__(self, stream: JointStream) -> None:
        self.stream = stream
        self.latest_ns: int | None = None
        self._grippers = np.array([name in stream.grippers for name in stream.names])
        self._times = np.zeros(0, np.int64)
        self._rows: Floats = np.zeros((0, len(stream.names)))
        self._new: list[tuple[NDArray[np.int64], Floats]] = []
        self._cuts_ns: list[int] = []

    def add(self, time_ns: ArrayLike, position: ArrayLike) -> None:
        times = np.array(time_ns, np.int64, ndmin=1)
        rows = np.array(position, np.float64)
        if not len(times) or rows.size != len(times) * len(self.stream.names):
            return
        if self.latest_ns is not None and times[0] < self.latest_ns - RESTART_NS:
            self._merge()
            self._keep(self._times < times[0])
            self._cuts_ns = [int(times[0]) - 1]
        self._new.append((times, rows.reshape(len(times), -1)))
        self.latest_ns = int(times[-1])

    def cut(self) -> None:
        if self.latest_ns is not None:
            self._cuts_ns.append(self.latest_ns)

    def forget_old(self) -> None:
        oldest = self._times if len(self._times) or not self._new else self._new[0][0]
        if self.latest_ns is not None and len(oldest) and self.latest_ns - oldest[0] > KEEP_NS:
            since_ns = self.latest_ns - 3 * KEEP_NS // 4
            self._merge()
            self._keep(self._times >= since_ns)
            self._cuts_ns = [cut_ns for cut_ns in self._cuts_ns if cut_ns >= since_ns]

    def path(self, start_ns: int, stop_ns: int, around_ns: int, origin_ns: int) -> JointPath | None:
        """The unbroken stretch of that span which holds `around_ns`, timed from `origin_ns`."""
        self._merge()
        span = slice(*np.searchsorted(self._times, [start_ns, stop_ns]))
        times = self._times[span]
        if len(times) < MIN_ROWS:
            return None
        rows = self._rows[span] / self._scale()
        times, rows = _without_repeats(times, rows, ~self._grippers)
        rows = rows / _coarseness(rows)
        after_cut = np.searchsorted(sorted(self._cuts_ns), times)
        breaks = (np.diff(times) > MAX_GAP_NS) | (np.diff(after_cut) > 0)
        breaks |= _jumps(times, rows[:, ~self._grippers])
        stretch = np.concatenate([[0], np.cumsum(breaks)])
        keep = stretch == stretch[np.abs(times - around_ns).argmin()]
        if keep.sum() < MIN_ROWS:
            return None
        return smooth((times[keep] - origin_ns) / 1e9, rows[keep])

    def travel_rad(self, path: JointPath, since_s: float) -> float:
        """The furthest that a joint went from then until time zero. Fingers do not count."""
        position = path.at(np.linspace(since_s, 0, 20))[:, ~self._grippers]
        return float(np.ptp(position, axis=0).max(initial=0))

    def _merge(self) -> None:
        if not self._new or self.latest_ns is None:
            return
        times, rows = zip((self._times, self._rows), *self._new, strict=True)
        self._times, self._rows, self._new = np.concatenate(times), np.concatenate(rows), []
        # One stamp from the future must not bar the rest.
        self._keep(self._times <= self.latest_ns + RESTART_NS)
        self._keep(usable_rows(self._times, self._rows))

    def _keep(self, keep: NDArray[np.bool_]) -> None:
        if not keep.all():
            self._times, self._rows = self._times[keep], self._rows[keep]

    def _scale(self) -> Floats:
        """Units for each radian. The most extreme readings are left out, as they may be garbage."""
        ranked = np.sort(self._rows[:: 1 + len(self._rows) // SCALE_ROWS], axis=0)
        low, high = ranked[len(ranked) // 50], ranked[-1 - len(ranked) // 50]
        size = np.maximum(-low, high)
        guess = guess_unit_despite_fingers(size if self._grippers.all() else size[~self._grippers])
        # Undeclared fingers may have misled a dataset's guess, so only an exact unit is believed.
        stream = self.stream
        exact = {n: u for n, u in zip(stream.names, stream.units, strict=False) if to_si(u)}
        scale = [UNITS[exact.get(name, guess)].per_radian for name in stream.names]
        spans = [
            abs(g.open - g.closed) if (g := stream.grippers.get(n)) else 0 for n in stream.names
        ]
        fingers_rad = GRIPPER_TRAVEL_RAD / np.sqrt(max(1, self._grippers.sum()))
        longest_rad = np.where(self._grippers, fingers_rad, MAX_TRAVEL_RAD)
        return np.asarray(np.maximum(scale, np.fmax(high - low, spans) / longest_rad))


def _without_repeats(
    time_ns: NDArray[np.int64], rows: Floats, of_arm: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], Floats]:
    """The rows with each repeated reading once, stamped at the middle of its run.

    A loop that outruns its robot logs each reading several times.
    """
    steps = np.abs(rows[1:, of_arm] - rows[:-1, of_arm]).max(axis=1, initial=0)
    firsts = np.flatnonzero(np.append(True, steps > 0))
    lasts = np.append(firsts[1:], len(rows)) - 1
    repeated = (lasts > firsts) & (time_ns[lasts] - time_ns[firsts] < LONGEST_REPEAT_NS)
    # Slow motion repeats rows too, but then leaves them by a single count.
    amid_motion = repeated[:-1] & (steps[lasts[:-1]] > REPEAT_STEP_RAD)
    if amid_motion.sum() < max(MIN_ROWS, REPEATED_SHARE * (steps > REPEAT_STEP_RAD).sum()):
        return time_ns, rows
    time_ns, keep = time_ns.copy(), ~np.repeat(repeated, lasts - firsts + 1)
    time_ns[firsts[repeated]] += (time_ns[lasts] - time_ns[firsts])[repeated] // 2
    keep[firsts] = True
    return time_ns[keep], rows[keep]


def _coarseness(rows: Floats) -> Floats:
    """How much to shrink each joint that moves in far larger stairs than the rest.

    Such a joint is seldom read, as a hand on a slow bus is, and would drown the others.
    """
    steps = rows[1:] - rows[:-1]
    first, second = (
        np.sqrt(np.einsum("rj,rj->j", d, d) / len(d)) for d in (steps, steps[1:] - steps[:-1])
    )
    usual_rad = max(FINE_STAIR_RAD, upper_median(second))
    return np.where(second > STAIR_RATIO * first, np.maximum(1, second / usual_rad), 1.0)


def _jumps(time_ns: NDArray[np.int64], rows: Floats) -> NDArray[np.bool_]:
    """Steps far faster than any around them, as when a loop that counts its rows as time stalls.

    The picture jumps on the same row whatever its skew, which would look like a skew of zero.
    """
    steps = np.linalg.norm(np.diff(rows, axis=0), axis=1)
    if steps.max() <= JUMP_RAD:
        return np.zeros(len(steps), bool)
    apart_ns = np.diff(time_ns)
    speeds = steps / np.maximum(apart_ns, upper_median(apart_ns))
    beside = np.maximum(np.append(speeds[1:], 0), np.append(0, speeds[:-1]))
    jumps = (steps > JUMP_RAD) & (speeds > JUMP_RATIO * beside)
    for row in np.flatnonzero(jumps):
        around = np.abs(time_ns[:-1] - time_ns[row]) < JUMP_AROUND_NS
        jumps[row] = (JUMP_RATIO * speeds[around] > speeds[row]).sum() == 1
    return np.asarray(jumps)
