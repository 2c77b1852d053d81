"""Finds a step or a drift in skew, where one explains the windows far better than a constant."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rigd.timing.peak import (
    OVERLAP_WINDOWS,
    SPACING_MS,
    Peak,
    WindowRun,
    are_rigid,
    best_view,
    curve,
    find_peak,
    window_run,
)
from rigd.timing.results import SkewChange
from rigd.timing.smoothing import Floats
from rigd.timing.window import RECENT, SKEWS_MS, WHOLE, Window

TOLERANCE_MS = 6.0  # Leaves room for errors that follow the arm's pose, as a rolling shutter's do.
TOLERANCE_WANDERS = 3.0  # Polled frames get more room, since their age really wanders.
STEP_SIGMAS = 3.6  # Beyond the tolerance. It is high because every instant is tried, every second.
DRIFT_SIGMAS = 3.3  # A ramp is tried only on many windows, and has no instant to choose.
LEAST_GAIN_NATS = 4.0  # Below this, neither a step nor a ramp can reach its threshold.
LEAST_STEP_DISPERSION = 1.5  # A side has too few windows to prove that its scatter is small.
OTHERS_SHARE = 1 / 3  # Of the gain, that a side must keep without its strongest window.
# Far from the peak, a window has many chances to match by luck, and a true step is plain.
FAR_MS, FAR_SIGMAS_RATIO = (50.0, 100.0), 1.5
REMOTE_MS = 150.0  # From here, two windows that share a movement can both match by luck.
MIN_SIDE_WINDOWS = 3  # With fewer, all of a side's windows reach back across the step.
MIN_WINDOW_NS = 500_000_000  # One that a stop cut shorter only repeats the one before, errors too.
# Over fewer windows, a ramp fits their own slow errors. Those of a rigid model share less.
MIN_DRIFT_WINDOWS, MIN_RIGID_DRIFT_WINDOWS = 16, 10
WATCHED_WINDOWS = 40  # Bounds the cost of a test that runs every second.
DRIFTS_MS = np.arange(-120.0, 121.0, 4.0)  # A larger drift also passes the test for a step.
TIE_NATS = 1.0  # Less support than this does not decide between two instants.


@dataclass(frozen=True)
class _Curves:
    """The support curves of the windows that have evidence."""

    windows: Sequence[Window]
    view: int
    whole: Floats  # [window, skew]
    recent: Floats


@dataclass(frozen=True)
class _Side:
    """The windows before a possible step, or those after it, with their own skew."""

    run: WindowRun
    peak: Peak

    @property
    def skew_ms(self) -> float:
        return self.peak.skew_ms

    def margins(self, other: "_Side") -> Floats:
        """Each window's support for its own side's skew over the other's."""
        own, rival = (np.abs(SKEWS_MS - side.skew_ms).argmin() for side in (self, other))
        return np.asarray(self.run.curves[:, own] - self.run.curves[:, rival])

    def slack_ms(self, other: "_Side") -> float:
        weights = np.maximum(self.margins(other), 0) + 1e-9
        return float(np.average([e.slack_ms for e in self.run.evidence], weights=weights))


def find_change(windows: Sequence[Window]) -> SkewChange | None:
    """The step or drift in one camera's windows, which are in time order. None if it is steady."""
    windows = [window for window in windows if window.stop_ns - window.start_ns >= MIN_WINDOW_NS]
    evidence = [window.evidence for window in windows if window.evidence]
    if len(evidence) < 2 * MIN_SIDE_WINDOWS:
        return None
    view = best_view(windows)
    whole, recent = (np.array([curve(e, d, view) for e in evidence]) for d in (WHOLE, RECENT))
    curves = _Curves([window for window in windows if window.evidence], view, whole, recent)
    split, gain = _best_split(curves)
    if gain < LEAST_GAIN_NATS:
        return None
    before, after = _side(curves, slice(split)), _side(curves, slice(split, None))
    if before is None or after is None:
        return None
    step_ms, tolerance_ms = after.skew_ms - before.skew_ms, _tolerance_ms(before, after)
    if abs(step_ms) < tolerance_ms:
        return None
    drift_ms, drift_sigmas = _best_drift(curves)
    if (
        _step_sigmas(before, after, gain) * _share_beyond(step_ms, tolerance_ms) < STEP_SIGMAS
        and drift_sigmas * _share_beyond(drift_ms, tolerance_ms) < DRIFT_SIGMAS
    ):
        return None
    time_ns, support = _place_step(curves, before.skew_ms, after.skew_ms)
    if (
        drift_ms
        and _shifted(recent, drift_ms * _progress(curves.windows)).sum(axis=0).max() > support
    ):
        return SkewChange("drift", drift_ms, windows[-1].stop_ns)
    return SkewChange("step", step_ms, time_ns)


class ChangeAlarm:
    """Looks for a change in one camera's latest windows, and reports each change once."""

    def __init__(self) -> None:
        self._windows: deque[Window] = deque(maxlen=WATCHED_WINDOWS)

    def add(self, window: Window) -> SkewChange | None:
        if window.evidence is None:
            return None
        self._windows.append(window)
        change = find_change(self._windows)
        if change is not None:
            self._windows = deque(list(self._windows)[1 - MIN_SIDE_WINDOWS :], WATCHED_WINDOWS)
        return change


def _share_beyond(size_ms: float, tolerance_ms: float) -> float:
    return 1 - tolerance_ms / max(abs(size_ms), tolerance_ms)


def _best_split(curves: _Curves) -> tuple[int, float]:
    """The first window of the second side, and the support that two skews gain over one.

    The second side uses no frame from before its start, as in `window_run`.
    """
    splits = np.arange(MIN_SIDE_WINDOWS, len(curves.whole) - MIN_SIDE_WINDOWS + 1)
    running = np.cumsum(curves.whole, axis=0)
    before = running[splits - 1]
    after = running[-1] - running[splits + OVERLAP_WINDOWS - 2] + curves.recent[splits + 1]
    after += curves.whole[splits] * are_rigid(curves.windows)[splits, None]
    gains = before.max(axis=1) + after.max(axis=1) - (before + after).max(axis=1)
    return int(splits[gains.argmax()]), max(0.0, float(gains.max()))


def _side(curves: _Curves, part: slice) -> _Side | None:
    run = window_run(curves.windows[part], curves.view)
    peak = find_peak(run)
    return _Side(run, peak) if peak and peak.witnessed else None


def _tolerance_ms(before: _Side, after: _Side) -> float:
    """The largest step that does not count as a change.

    A window that wrongly blames backlash or flex is early by as much, which is no step. Nor is
    a difference between the two methods' own errors, or a slower side that seems later.
    """
    wander_ms = np.mean([e.wander_ms for e in (*before.run.evidence, *after.run.evidence)])
    sign = math.copysign(1, after.skew_ms - before.skew_ms)
    by_slack_ms = max(0.0, sign * (before.slack_ms(after) - after.slack_ms(before)))
    unshared = abs(before.peak.rigid_share - after.peak.rigid_share)
    by_method_ms = unshared * (before.peak.either_way_ms + after.peak.either_way_ms)
    by_pace_ms = sign * (after.peak.sticking_ms - before.peak.sticking_ms)
    by_rig_ms = by_slack_ms + max(by_method_ms, by_pace_ms)
    return TOLERANCE_MS + TOLERANCE_WANDERS * float(wander_ms) + by_rig_ms


def _step_sigmas(before: _Side, after: _Side, gain: float) -> float:
    """The step's size in standard errors, as far as more than one window a side bears it out."""
    size_ms = abs(after.skew_ms - before.skew_ms)
    lucky = 2 if size_ms >= REMOTE_MS else 1
    others = min(
        np.sort(own)[:-lucky].sum() for own in (before.margins(after), after.margins(before))
    )
    gain = min(gain, max(0.0, others) / OTHERS_SHARE)
    dispersions = [before.peak.dispersion, after.peak.dispersion]
    # How far a model misses differs from rig to rig, and only a long side can show that.
    is_rigid = "rigid" in (before.peak.method, after.peak.method)
    dispersion = max(LEAST_STEP_DISPERSION, max(dispersions) if is_rigid else sum(dispersions) / 2)
    far = np.interp(size_ms, FAR_MS, (1, FAR_SIGMAS_RATIO))
    return math.sqrt(2 * gain / dispersion) / float(far)


def _best_drift(curves: _Curves) -> tuple[float, float]:
    """The best ramp's size over all the windows, and its standard errors from none."""
    rigid_count = are_rigid(curves.windows).sum()
    if len(curves.windows) < MIN_DRIFT_WINDOWS and rigid_count < MIN_RIGID_DRIFT_WINDOWS:
        return 0.0, 0.0
    run = window_run(curves.windows, curves.view)
    progress = _progress(run.windows)
    # Far from the peak nothing is decided, and this loop is most of the test's cost.
    peak = int(run.curves.sum(axis=0).argmax())
    reach = int(DRIFTS_MS[-1] / SPACING_MS)
    near = run.curves[:, max(0, peak - reach) : peak + reach]
    supports = np.array([_shifted(near, ms * progress).sum(axis=0).max() for ms in DRIFTS_MS])
    drift_ms = float(DRIFTS_MS[supports.argmax()])
    level = find_peak(replace(run, curves=_shifted(run.curves, drift_ms * progress)))
    gain = supports.max() - supports[len(supports) // 2]
    return drift_ms, math.sqrt(2 * gain / level.dispersion) if level else 0.0


def _progress(windows: Sequence[Window]) -> Floats:
    """Each window's place in time, from about -0.5 at the first to 0.5 at the last."""
    stops_ns = np.array([window.stop_ns - windows[0].start_ns for window in windows])
    return np.asarray((stops_ns - stops_ns.mean()) / max(1, stops_ns[-1]))


def _shifted(curves: Floats, offsets_ms: Floats) -> Floats:
    """The curves, each moved back by its offset."""
    places = np.arange(curves.shape[1]) + np.round(offsets_ms / SPACING_MS).astype(int)[:, None]
    return np.take_along_axis(curves, np.clip(places, 0, curves.shape[1] - 1), axis=1)


def _place_step(curves: _Curves, from_ms: float, to_ms: float) -> tuple[int, float]:
    """The step's instant and its support. If it fell in a pause, the pause's middle is taken."""
    middles_ns = [window.recent_middle_ns for window in curves.windows]
    old, new = np.array([np.interp([from_ms, to_ms], SKEWS_MS, c) for c in curves.recent]).T
    supports = new.sum() + np.cumsum(old - new)[:-1]
    likely = np.flatnonzero(supports > supports.max() - TIE_NATS)
    return (middles_ns[likely[0]] + middles_ns[likely[-1] + 1]) // 2, float(supports.max())
