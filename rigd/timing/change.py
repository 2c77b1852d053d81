"""The one test for steps and drift: do the windows before an instant disagree with those after?"""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from rigd.timing.peak import OVERLAP, Peak, curve, find_peak, run_of, view_of
from rigd.timing.results import Change
from rigd.timing.smoothing import Floats
from rigd.timing.window import RECENT, RECENT_NS, SKEWS_MS, WHOLE, Window

# The two sides must differ by the tolerance, plus this many half-widths of their difference.
TOLERANCE_MS = 6.0
HALF_WIDTHS = 2.0
MIN_SIDE = 3  # Windows.
WATCHED_WINDOWS = 40
RAMP_SIZES = np.linspace(1.2, 2.8, 9)  # A ramp's size, over the step between its halves.
TIE = 1.0  # Support that does not decide between two instants.


def find_change(windows: Sequence[Window]) -> Change | None:
    """`windows` are one camera's, in time order."""
    windows = [window for window in windows if window.evidence]
    if len(windows) < 2 * MIN_SIDE:
        return None
    view = view_of(windows)
    whole, recent = (
        np.array([curve(w.evidence, depth, view) for w in windows if w.evidence])
        for depth in (WHOLE, RECENT)
    )
    sides = _sides(windows, _best_split(whole, recent), view)
    if sides is None:
        return None
    before, after = sides
    doubt_ms = math.hypot(before.half_width_ms, after.half_width_ms)
    if abs(after.skew_ms - before.skew_ms) < TOLERANCE_MS + HALF_WIDTHS * doubt_ms:
        return None
    return _describe(windows, recent, before.skew_ms, after.skew_ms)


class ChangeAlarm:
    """Runs the test on one camera's latest windows, as they come. Each change is told once."""

    def __init__(self) -> None:
        self._windows: deque[Window] = deque(maxlen=WATCHED_WINDOWS)

    def add(self, window: Window) -> Change | None:
        if window.evidence is None:
            return None
        self._windows.append(window)
        change = find_change(self._windows)
        if change is not None:
            self._windows = deque(list(self._windows)[1 - MIN_SIDE :], WATCHED_WINDOWS)
        return change


def _best_split(whole: Floats, recent: Floats) -> int:
    """The first window of the second side, where two skews gain most over one."""
    splits = np.arange(MIN_SIDE, len(whole) - MIN_SIDE + 1)
    running = np.cumsum(whole, axis=0)
    before = running[splits - 1]
    after = running[-1] - running[splits + OVERLAP - 2] + recent[splits + 1]
    gain = before.max(axis=1) + after.max(axis=1) - (before + after).max(axis=1)
    return int(splits[gain.argmax()])


def _sides(windows: Sequence[Window], split: int, view: int) -> tuple[Peak, Peak] | None:
    """A short side cannot show how unsteady the camera is, so it borrows that from the other."""
    runs = run_of(windows[:split], view), run_of(windows[split:], view)
    own = [peak for run in runs if (peak := find_peak(run)) and peak.witnessed]
    if len(own) < 2:
        return None
    before, after = (find_peak(run, max(peak.dispersion for peak in own)) for run in runs)
    return (before, after) if before and after else None


def _describe(windows: Sequence[Window], recent: Floats, from_ms: float, to_ms: float) -> Change:
    """A step or a drift, whichever the short curves support more."""
    middles_ns = np.array([window.stop_ns - RECENT_NS // 2 for window in windows])
    old, new = (np.array([np.interp(ms, SKEWS_MS, c) for c in recent]) for ms in (from_ms, to_ms))
    steps = new.sum() + np.cumsum(old - new)[:-1]
    progress = (middles_ns - windows[0].start_ns) / (windows[-1].stop_ns - windows[0].start_ns)
    sizes_ms = RAMP_SIZES * (to_ms - from_ms)
    ramps = [_along(recent, size_ms * progress).max() for size_ms in sizes_ms]
    if max(ramps) > steps.max():
        return Change("drift", float(sizes_ms[np.argmax(ramps)]), windows[-1].stop_ns)
    likely = np.flatnonzero(steps > steps.max() - TIE)
    return Change(
        "step", to_ms - from_ms, int(middles_ns[likely[0]] + middles_ns[likely[-1] + 1]) // 2
    )


def _along(curves: Floats, offsets_ms: Floats) -> Floats:
    """The summed support for each starting skew, if each window is that much further on."""
    pairs = zip(curves, offsets_ms, strict=True)
    return np.asarray(np.sum([np.interp(SKEWS_MS + ms, SKEWS_MS, c) for c, ms in pairs], axis=0))
