"""Where the summed support of a run of windows peaks, and how far that can be trusted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rigd.timing.results import Method
from rigd.timing.smoothing import Floats, effective_count
from rigd.timing.window import (
    ALONE,
    CANDIDATES_MS,
    RECENT,
    RECENT_NS,
    SKEWS_MS,
    WHOLE,
    WITH_LEADER,
    Window,
    WindowEvidence,
)

SPACING_MS = float(SKEWS_MS[1] - SKEWS_MS[0])
OVERLAP_WINDOWS = 3  # A frame serves this many windows.
RIGID_OVERLAP_WINDOWS = 1  # With a model, hardly more than its own.
BEND_STEPS = 2  # Of SKEWS_MS, to each side. One would show the rounding of a stored curve.
REACH_BACK_NS = 250_000_000  # A window may use so little from before its run, or be wasted.
LEADER_GAIN_SHARE = 0.05  # Of the support's range. About -0.1 with no leader in view, 0.4 with one.
FULL_NOVELTY = 0.04  # Ordinary reaching has more, and periodic motion far less.
# Dispersion is the true variance over the one that the curve implies. A short run cannot measure
# it, so it is blended with this prior, which counts as so many degrees of freedom.
PRIOR_DISPERSION, PRIOR_FREEDOM = 1.7, 4.0
LEAST_DISPERSION = 1.3  # Windows share errors that a jackknife over them cannot see.
FLOOR_MS = 2.0  # Errors that no amount of motion averages away, such as a rolling shutter's.
WANDER_WINDOWS = 5  # The age of a polled frame stays about the same for this long.
SLACK_ERROR_SHARE = 0.5  # Of the delay put down to backlash or flex, whose models are rough.
FRICTION_ERROR_RATIO = 1.5  # Of the delay that friction may be. One window finds only part of it.
# Another take's joints also fit some corners, but few, in few windows, and each at its own skew.
MIN_WITNESSES, MIN_WITNESSED_SHARE = 3, 0.4  # So many corners, in this share of the windows.
MIN_WITNESS_SHARE = 0.12  # Of all the moving corners.
MIN_AGREEMENT = 0.55  # Witnesses at the peak, over those at each window's own best skew.
LUCKY_WINDOWS = 0.6  # One movement can match by luck, so a short run needs a larger share.
# With these, a few corners suffice among many that follow something else.
CROWD_AGREEMENT, CROWD_WINDOWS = 0.8, 8


@dataclass(frozen=True)
class WindowRun:
    """Consecutive windows, each with the curve that it can give from the run's own frames."""

    windows: tuple[Window, ...]
    curves: Floats  # [window, skew]
    view: int

    @property
    def evidence(self) -> list[WindowEvidence]:
        return [window.evidence for window in self.windows if window.evidence]


@dataclass(frozen=True)
class Peak:
    """The skew that a run of windows supports best, with its interval."""

    skew_ms: float
    below_ms: float  # From the skew to the ends of its 95% interval, for random errors only.
    above_ms: float
    either_way_ms: float  # The 95% bound on the errors of either sign that more windows share.
    sticking_ms: float  # The same for a shared error that can only make it seem late.
    dispersion: float
    witnessed: bool  # Whether the picture follows the joints at this skew beyond chance.
    rigid_share: float  # Of the support, that which a model of the rig gave.

    @property
    def half_width_ms(self) -> float:
        return (self.below_ms + self.above_ms) / 2

    @property
    def systematic_ms(self) -> float:
        return math.hypot(self.either_way_ms, self.sticking_ms)

    @property
    def method(self) -> Method:
        return "rigid" if self.rigid_share > 0.5 else "gaussian-process"


def are_rigid(windows: Sequence[Window]) -> NDArray[np.bool_]:
    return np.array([window.method == "rigid" for window in windows], bool)


def best_view(windows: Sequence[Window]) -> int:
    """WITH_LEADER if the corners form two groups that are one lag apart, and else ALONE."""
    supports = [w.evidence.support[WHOLE] for w in windows if w.evidence]
    if not supports:
        return ALONE
    alone, with_leader = np.sum(supports, axis=0).max(axis=1)
    span = sum(np.ptp(support[ALONE]) for support in supports)
    return WITH_LEADER if with_leader - alone > LEADER_GAIN_SHARE * span else ALONE


def curve(evidence: WindowEvidence, depth: int, view: int) -> Floats:
    """A window's support for each skew, shrunk if its motion is periodic and so misleading."""
    return np.asarray(trust(evidence) * evidence.support[depth, view])


def trust(evidence: WindowEvidence) -> float:
    """The share of a window's support that counts."""
    return min(1.0, evidence.novelty / FULL_NOVELTY) ** 2


def window_run(windows: Sequence[Window], view: int) -> WindowRun:
    start_ns = windows[0].start_ns - REACH_BACK_NS if windows else 0
    used, curves = [], []
    for window in windows:
        if window.evidence is None:
            continue
        whole = window.evidence.since_ns >= start_ns
        if whole or window.stop_ns - RECENT_NS >= start_ns:
            used.append(window)
            curves.append(curve(window.evidence, WHOLE if whole else RECENT, view))
    return WindowRun(tuple(used), np.reshape(curves, (-1, len(SKEWS_MS))), view)


def find_peak(run: WindowRun) -> Peak | None:
    """The top of the run's summed support. None if that does not fall away on both sides."""
    total = run.curves.sum(axis=0)
    skew_ms = float(peak_skews_ms(total[None])[0])
    sigmas = _reach(total, skew_ms, drop=2.0)
    if sigmas is None:
        return None
    weights = np.ptp(run.curves[:, np.abs(SKEWS_MS - skew_ms) < 15], axis=1) + 1e-9
    shares = _shares(run, skew_ms)
    rigid_share = float(shares @ are_rigid(run.windows))
    overlap = RIGID_OVERLAP_WINDOWS if rigid_share > 0.5 else OVERLAP_WINDOWS
    degrees = max(0.0, effective_count(weights) / overlap - 1)
    seen = _jackknife_variance(run.curves, overlap) / (sum(sigmas) / 4) ** 2 if degrees else 0.0
    dispersion = (PRIOR_FREEDOM * PRIOR_DISPERSION + degrees * seen) / (PRIOR_FREEDOM + degrees)
    dispersion = max(dispersion, LEAST_DISPERSION)
    reach = _reach(total, skew_ms, dispersion * _student_95(PRIOR_FREEDOM + degrees) ** 2 / 2)
    if reach is None:
        return None
    wander_ms = np.average([e.wander_ms for e in run.evidence], weights=weights)
    wander_ms *= 1.96 * min(1.0, WANDER_WINDOWS / len(weights)) ** 0.5
    shared_ms = _either_way_ms(run, shares), float(shares @ [e.sticking_ms for e in run.evidence])
    below_ms, above_ms = (max(side, float(wander_ms)) for side in reach)
    witnessed = _witnessed(run, skew_ms)
    return Peak(skew_ms, below_ms, above_ms, *shared_ms, dispersion, witnessed, rigid_share)


def _shares(run: WindowRun, skew_ms: float) -> Floats:
    """Each window's share in the skew, which is that of its curve's bend there."""
    places = np.abs(SKEWS_MS - skew_ms).argmin() + np.array([-BEND_STEPS, 0, BEND_STEPS])
    bends = np.maximum(run.curves.take(places, axis=1, mode="clip") @ [-1, 2, -1], 1e-9)
    return np.asarray(bends / bends.sum())


def _either_way_ms(run: WindowRun, shares: Floats) -> float:
    """The 95% bound on the errors that the windows share. Each method's counts by its share."""
    learned_ms = np.array([e.systematic_ms for e in run.evidence])
    slack_ms = SLACK_ERROR_SHARE * shares @ [e.slack_ms for e in run.evidence]
    with_model = shares * are_rigid(run.windows)
    without = shares - with_model
    friction_ms = FRICTION_ERROR_RATIO * shares @ [e.friction_ms for e in run.evidence]
    least_ms = max(FLOOR_MS * without.sum(), without @ learned_ms, friction_ms)
    without_ms = math.hypot(least_ms, slack_ms)
    return float(with_model @ learned_ms + without_ms)


def peak_skews_ms(curves: Floats) -> Floats:
    """The skew at the top of each row, between the grid's points."""
    best = np.clip(curves.argmax(axis=1), 1, len(SKEWS_MS) - 2)
    before, top, after = np.take_along_axis(curves, best[:, None] + [-1, 0, 1], axis=1).T
    offset = (after - before) / np.maximum(2 * (2 * top - before - after), 1e-9)
    return np.asarray(SKEWS_MS[best] + SPACING_MS * np.clip(offset, -1, 1))


def _reach(total: Floats, skew_ms: float, drop: float) -> tuple[float, float] | None:
    """How far to each side the curve stays within `drop` of its top. Rival peaks count."""
    best = int(total.argmax())
    if best in (0, len(total) - 1):
        return None
    # The top lies between the grid's points, and a sharp one far above them.
    before, middle, after = total[best - 1 : best + 2]
    top = middle + (after - before) * (skew_ms - SKEWS_MS[best]) / (4 * SPACING_MS)
    place = np.searchsorted(SKEWS_MS, skew_ms)
    skews_ms = np.concatenate([SKEWS_MS[:place], [skew_ms], SKEWS_MS[place:]])
    total = np.concatenate([total[:place], [top], total[place:]])
    fall = np.sqrt(np.maximum(top - total, 0))  # Straight lines, near a parabola's top.
    inside = np.flatnonzero(fall <= math.sqrt(drop))
    if inside[0] == 0 or inside[-1] == len(total) - 1:
        return None
    low, high = (
        float(np.interp(math.sqrt(drop), fall[pair], skews_ms[pair]))
        for pair in ([inside[0], inside[0] - 1], [inside[-1], inside[-1] + 1])
    )
    return max(skew_ms - low, 0.1), max(high - skew_ms, 0.1)


def _jackknife_variance(curves: Floats, overlap: int) -> float:
    """The peak's variance, from leaving out each group of overlapping windows in turn."""
    running = np.cumsum(np.vstack([np.zeros(curves.shape[1]), curves]), axis=0)
    peaks_ms = peak_skews_ms(running[-1] - (running[overlap:] - running[:-overlap]))
    return float((len(curves) - overlap) / overlap * peaks_ms.var())


def _student_95(degrees: float) -> float:
    """Student's t at 97.5%, to within 1% from four degrees of freedom."""
    return 1.96 + 2.37 / degrees + 3.4 / degrees**2


def _witnessed(run: WindowRun, skew_ms: float) -> bool:
    """Whether many corners clearly follow the joints at this skew. A good fit proves little."""
    counts = np.array([witnesses_at(e, skew_ms, run.view) for e in run.evidence])
    agreement = counts.sum() / max(1, sum(e.witnesses.max() for e in run.evidence))
    share = counts.sum() / sum(e.corners for e in run.evidence)
    windows = int((counts >= MIN_WITNESSES).sum())
    if windows >= CROWD_WINDOWS and agreement >= CROWD_AGREEMENT:
        return True
    least_share = MIN_WITNESS_SHARE + LUCKY_WINDOWS / len(counts)
    often = windows >= max(2, MIN_WITNESSED_SHARE * len(counts))
    return bool(often and agreement >= MIN_AGREEMENT and share >= least_share)


def witnesses_at(evidence: WindowEvidence, skew_ms: float, view: int) -> float:
    places_ms = [skew_ms]
    if view == WITH_LEADER and evidence.lag_ms is not None:
        places_ms.append(skew_ms - evidence.lag_ms)
    return float(sum(evidence.witnesses[np.abs(CANDIDATES_MS - ms).argmin()] for ms in places_ms))
