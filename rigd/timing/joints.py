"""The last seconds of an arm's stream, in a scale that is about radians whatever its units."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rigd.timing.smoothing import MIN_ROWS, Floats, JointPath, smooth, upper_median, usable_rows
from rigd_calib.arms.kinematics import flange_track
from rigd_drivers.streams import JointStream, SignalStream
from rigd_drivers.units import UNITS, guess_unit_despite_fingers, to_si

KEEP_NS = 20_000_000_000  # Far more than a window needs, so that late frames still find joints.
MAX_GAP_NS = 250_000_000  # An arm can turn back within a longer gap, so none is interpolated.
RESTART_NS = 1_000_000_000  # Stamps that go back further than this belong to a new clock.
FOREVER_NS = 1 << 62
# No arm makes one step this large, and this much faster than every other step around it.
JUMP_RAD, JUMP_RATIO, JUMP_AROUND_NS = 0.025, 1.8, 150_000_000
MAX_TRAVEL_RAD = 3.0  # A joint that seems to go further is probably in a smaller unit.
GRIPPER_TRAVEL_RAD = 0.15  # Fingers move few corners, and not far.
REACH_M = 0.5  # A flange that goes this far counts as a joint that turns one radian.
SCALE_ROWS = 200  # A sample of this many gives a joint's range, and is quick to sort.
# Readings are logged repeatedly if this share of the steps of several counts follows a short rest.
REPEAT_STEP_RAD, REPEATED_SHARE, LONGEST_REPEAT_NS = 0.005, 0.3, 150_000_000
FINE_STAIR_RAD = 0.002  # About one count of a 12-bit encoder, which does no harm.
STAIR_RATIO = 1.1  # Of second to first differences: 1.4 for stairs, and near 0 for smooth motion.


class Stretch(NamedTuple):
    time_ns: NDArray[np.int64]
    rows: Floats  # As the stream gave them.
    radians: Floats


def is_timeable(stream: JointStream | SignalStream) -> bool:
    """Whether a stream says where an arm is: by its joints' positions, or by its flange's pose."""
    if stream.kind == "joints":
        return stream.convention == "absolute" and bool(stream.names)
    return bool(stream.arm) and _pose_rad(stream, np.ones((1, len(stream.units)))) is not None


class JointHistory:
    """One stream's latest rows, from which smooth paths are cut."""

    def __init__(self, stream: JointStream | SignalStream) -> None:
        self.stream = stream
        self.latest_ns: int | None = None
        self._grippers = np.zeros(12, bool)  # A pose's matrix stands in for joints.
        if stream.kind == "joints":
            self._grippers = np.array([name in stream.grippers for name in stream.names])
        self._times = np.zeros(0, np.int64)
        self._rows: Floats = np.zeros((0, len(stream.names)))
        self._new: list[tuple[NDArray[np.int64], Floats]] = []
        self._cuts_ns: list[int] = []
        self._per_rad: Floats | None = None  # The scale, until the rows change.

    def add(self, time_ns: ArrayLike, position: ArrayLike) -> None:
        times = np.array(time_ns, np.int64, ndmin=1)
        rows = np.array(position, np.float64)
        if not len(times) or rows.size != len(times) * len(self.stream.names):
            return
        if self.latest_ns is not None and times[0] < self.latest_ns - RESTART_NS:
            self._merge()
            self._keep(self._times < times[0])
            self._cuts_ns = [int(times[0]) - 1]
        rows = rows.reshape(len(times), -1)
        if self.stream.kind == "signal" and "quat" in (self.stream.rotation or ""):
            rows[~rows[:, 3:].any(axis=1)] = np.nan  # Zeros are no rotation.
        self._new.append((times, rows))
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
        """The smooth path of a `stretch` in about radians, timed from `origin_ns`."""
        stretch = self.stretch(start_ns, stop_ns, around_ns)
        return stretch and smooth((stretch.time_ns - origin_ns) / 1e9, stretch.radians)

    def stretches(self, start_ns: int = -FOREVER_NS, stop_ns: int = FOREVER_NS) -> list[Stretch]:
        """The unbroken parts of that span, with each reading once."""
        self._merge()
        span = slice(*np.searchsorted(self._times, [start_ns, stop_ns]))
        times, read = self._times[span], self._rows[span]
        if len(times) < MIN_ROWS or (rows := self._in_radians(read)) is None:
            return []
        times, fresh = _without_repeats(times, rows[:, ~self._grippers])
        read, rows = read[fresh], rows[fresh] / _coarseness(rows[fresh])
        after_cut = np.searchsorted(sorted(self._cuts_ns), times)
        breaks = (np.diff(times) > MAX_GAP_NS) | (np.diff(after_cut) > 0)
        breaks |= _jumps(times, rows[:, ~self._grippers])
        edges = pairwise([0, *np.flatnonzero(breaks) + 1, len(times)])
        return [Stretch(times[a:b], read[a:b], rows[a:b]) for a, b in edges]

    def stretch(self, start_ns: int, stop_ns: int, around_ns: int) -> Stretch | None:
        """The unbroken part of that span which holds `around_ns`."""
        parts = self.stretches(start_ns, stop_ns)
        nearest = min(parts, key=lambda part: np.abs(part.time_ns - around_ns).min(), default=None)
        return nearest if nearest and len(nearest.time_ns) >= MIN_ROWS else None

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
        self._per_rad = None
        if not keep.all():
            self._times, self._rows = self._times[keep], self._rows[keep]

    def _in_radians(self, rows: Floats) -> Floats | None:
        if self.stream.kind == "joints":
            if self._per_rad is None:
                self._per_rad = self._scale(self.stream)
            return rows / self._per_rad
        return _pose_rad(self.stream, rows)

    def _scale(self, stream: JointStream) -> Floats:
        """Units for each radian. The most extreme readings are left out, as they may be garbage."""
        ranked = np.sort(self._rows[:: 1 + len(self._rows) // SCALE_ROWS], axis=0)
        low, high = ranked[len(ranked) // 50], ranked[-1 - len(ranked) // 50]
        size = np.maximum(-low, high)
        guess = guess_unit_despite_fingers(size if self._grippers.all() else size[~self._grippers])
        # Undeclared fingers may have misled a dataset's guess, so only an exact unit is believed.
        exact = {n: u for n, u in zip(stream.names, stream.units, strict=False) if to_si(u)}
        scale = [UNITS[exact.get(name, guess)].per_radian for name in stream.names]
        spans = [
            abs(g.open - g.closed) if (g := stream.grippers.get(n)) else 0 for n in stream.names
        ]
        fingers_rad = GRIPPER_TRAVEL_RAD / np.sqrt(max(1, self._grippers.sum()))
        longest_rad = np.where(self._grippers, fingers_rad, MAX_TRAVEL_RAD)
        return np.asarray(np.maximum(scale, np.fmax(high - low, spans) / longest_rad))


def _pose_rad(stream: SignalStream, rows: Floats) -> Floats | None:
    """The twelve numbers of each row's pose. None if the stream is no pose."""
    track = flange_track(np.zeros(len(rows)), rows, stream.units, stream.rotation or "")
    if track is None:
        return None
    return (track.base_from_flange[:, :3] / (1, 1, 1, REACH_M)).reshape(-1, 12)


def _without_repeats(
    time_ns: NDArray[np.int64], rows: Floats
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Which rows hold each repeated reading once, and their times: the middle of each run.

    A loop that outruns its robot logs each reading several times.
    """
    steps = np.abs(rows[1:] - rows[:-1]).max(axis=1, initial=0)
    firsts = np.flatnonzero(np.append(True, steps > 0))
    lasts = np.append(firsts[1:], len(rows)) - 1
    repeated = (lasts > firsts) & (time_ns[lasts] - time_ns[firsts] < LONGEST_REPEAT_NS)
    # Slow motion repeats rows too, but then leaves them by a single count.
    amid_motion = repeated[:-1] & (steps[lasts[:-1]] > REPEAT_STEP_RAD)
    if amid_motion.sum() < max(MIN_ROWS, REPEATED_SHARE * (steps > REPEAT_STEP_RAD).sum()):
        return time_ns, np.ones(len(rows), bool)
    time_ns, keep = time_ns.copy(), ~np.repeat(repeated, lasts - firsts + 1)
    time_ns[firsts[repeated]] += (time_ns[lasts] - time_ns[firsts])[repeated] // 2
    keep[firsts] = True
    return time_ns[keep], keep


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
