"""Where the summed support of a run of windows peaks, and how far that can be trusted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rigd.timing.smoothing import Floats
from rigd.timing.window import (
    ALONE,
    CANDIDATES_MS,
    RECENT,
    RECENT_NS,
    SKEWS_MS,
    WHOLE,
    WITH_LEADER,
    Evidence,
    Window,
)

SPACING_MS = float(SKEWS_MS[1] - SKEWS_MS[0])
OVERLAP = 3  # A frame serves this many windows.
REACH_BACK_NS = 200_000_000
LEADER_GAIN = 0.05  # Of the support's range. About -0.1 with no leader in view, and 0.4 with one.
FULL_NOVELTY = 0.04
# The true variance over the one that the curve implies: what to expect, and how firmly.
PRIOR_DISPERSION = 1.7
PRIOR_DEGREES = 4.0
LEAST_DISPERSION = 1.3
WANDER_WINDOWS = 5  # The age of a polled frame stays about the same for this long.
SLACK_DOUBT = 0.5
MIN_WITNESSES = 3
MIN_AGREEMENT = 0.55
MIN_WITNESS_SHARE = 0.12
LUCKY_WINDOWS = 0.6  # One movement can match by luck, so a short run needs a larger share.
MIN_WITNESSED_SHARE = 0.4  # Of the windows.
CROWD_AGREEMENT = 0.8  # With this, a few corners suffice among many that follow something else.
CROWD_WINDOWS = 8


@dataclass(frozen=True)
class Run:
    """Consecutive windows, each with the curve that it can give from the run's own frames."""

    evidence: tuple[Evidence, ...]
    curves: Floats  # [window, skew]
    view: int


@dataclass(frozen=True)
class Peak:
    skew_ms: float
    below_ms: float  # From the skew to the ends of its 95% interval, for random errors only.
    above_ms: float
    dispersion: float
    witnessed: bool  # Whether the picture follows the joints at this skew beyond chance.

    @property
    def half_width_ms(self) -> float:
        return (self.below_ms + self.above_ms) / 2


def view_of(windows: Sequence[Window]) -> int:
    """Whether the corners form one group, or two groups that are one lag apart."""
    supports = [w.evidence.support[WHOLE] for w in windows if w.evidence]
    if not supports:
        return ALONE
    alone, with_leader = np.sum(supports, axis=0).max(axis=1)
    span = sum(np.ptp(support[ALONE]) for support in supports)
    return WITH_LEADER if with_leader - alone > LEADER_GAIN * span else ALONE


def curve(evidence: Evidence, depth: int, view: int) -> Floats:
    """Periodic motion gives sharp peaks in wrong places, so it counts for next to nothing."""
    trust = min(1.0, evidence.novelty / FULL_NOVELTY) ** 2
    return np.asarray(trust * evidence.support[depth, view])


def run_of(windows: Sequence[Window], view: int) -> Run:
    start_ns = windows[0].start_ns - REACH_BACK_NS if windows else 0
    evidence, curves = [], []
    for window in windows:
        if window.evidence is None:
            continue
        whole = window.evidence.since_ns >= start_ns
        if whole or window.stop_ns - RECENT_NS >= start_ns:
            evidence.append(window.evidence)
            curves.append(curve(window.evidence, WHOLE if whole else RECENT, view))
    return Run(tuple(evidence), np.reshape(curves, (-1, len(SKEWS_MS))), view)


def find_peak(run: Run, least_dispersion: float = LEAST_DISPERSION) -> Peak | None:
    """None when the curves do not bound the skew on both sides."""
    total = run.curves.sum(axis=0)
    skew_ms = float(summit(total[None])[0])
    sigmas = _reach(total, skew_ms, drop=2.0)
    if sigmas is None:
        return None
    weights = np.ptp(run.curves[:, np.abs(SKEWS_MS - skew_ms) < 15], axis=1) + 1e-9
    degrees = max(0.0, _effective_count(weights) / OVERLAP - 1)
    seen = _jackknife_variance(run.curves) / (sum(sigmas) / 4) ** 2 if degrees else 0.0
    dispersion = (PRIOR_DEGREES * PRIOR_DISPERSION + degrees * seen) / (PRIOR_DEGREES + degrees)
    dispersion = max(dispersion, least_dispersion)
    reach = _reach(total, skew_ms, dispersion * _student_95(PRIOR_DEGREES + degrees) ** 2 / 2)
    if reach is None:
        return None
    wander_ms = np.average([e.wander_ms for e in run.evidence], weights=weights)
    wander_ms *= 1.96 * min(1.0, WANDER_WINDOWS / len(weights)) ** 0.5
    slack_ms = SLACK_DOUBT * np.average([e.slack_ms for e in run.evidence], weights=weights)
    below_ms, above_ms = (math.hypot(max(side, wander_ms), slack_ms) for side in reach)
    return Peak(skew_ms, below_ms, above_ms, dispersion, _witnessed(run, skew_ms))


def summit(curves: Floats) -> Floats:
    """The top of each row, between the grid's points."""
    best = np.clip(curves.argmax(axis=1), 1, len(SKEWS_MS) - 2)
    before, top, after = np.take_along_axis(curves, best[:, None] + [-1, 0, 1], axis=1).T
    offset = (after - before) / np.maximum(2 * (2 * top - before - after), 1e-9)
    return np.asarray(SKEWS_MS[best] + SPACING_MS * np.clip(offset, -1, 1))


def _reach(total: Floats, skew_ms: float, drop: float) -> tuple[float, float] | None:
    """How far to each side the curve stays within `drop` of its top. Rival peaks count."""
    fall = np.sqrt(np.maximum(total.max() - total, 0))  # Straight lines, near a parabola's top.
    inside = np.flatnonzero(fall <= math.sqrt(drop))
    if inside[0] == 0 or inside[-1] == len(total) - 1:
        return None
    low, high = (
        float(np.interp(math.sqrt(drop), fall[pair], SKEWS_MS[pair]))
        for pair in ([inside[0], inside[0] - 1], [inside[-1], inside[-1] + 1])
    )
    return max(skew_ms - low, 0.1), max(high - skew_ms, 0.1)


def _effective_count(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum())


def _jackknife_variance(curves: Floats) -> float:
    """From the peaks that remain when each group of overlapping windows is left out."""
    running = np.cumsum(np.vstack([np.zeros(curves.shape[1]), curves]), axis=0)
    peaks_ms = summit(running[-1] - (running[OVERLAP:] - running[:-OVERLAP]))
    return float((len(curves) - OVERLAP) / OVERLAP * peaks_ms.var())


def _student_95(degrees: float) -> float:
    """Student's t at 97.5%, to within 1% from four degrees of freedom."""
    return 1.96 + 2.37 / degrees + 3.4 / degrees**2


def _witnessed(run: Run, skew_ms: float) -> bool:
    """A good fit proves little. Many corners must beat the clock, and at the same skew."""
    counts = np.array([witnesses_at(e, skew_ms, run.view) for e in run.evidence])
    agreement = counts.sum() / max(1, sum(e.witnesses.max() for e in run.evidence))
    share = counts.sum() / sum(e.corners for e in run.evidence)
    windows = int((counts >= MIN_WITNESSES).sum())
    if windows >= CROWD_WINDOWS and agreement >= CROWD_AGREEMENT:
        return True
    least_share = MIN_WITNESS_SHARE + LUCKY_WINDOWS / len(counts)
    often = windows >= max(2, MIN_WITNESSED_SHARE * len(counts))
    return bool(often and agreement >= MIN_AGREEMENT and share >= least_share)


def witnesses_at(evidence: Evidence, skew_ms: float, view: int) -> float:
    places_ms = [skew_ms]
    if view == WITH_LEADER and evidence.lag_ms is not None:
        places_ms.append(skew_ms - evidence.lag_ms)
    return float(sum(evidence.witnesses[np.abs(CANDIDATES_MS - ms).argmin()] for ms in places_ms))
