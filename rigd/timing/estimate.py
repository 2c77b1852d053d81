"""Estimates one camera's skew from its windows, and in which of them it follows the joints."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rigd.timing.change import find_change
from rigd.timing.peak import (
    MIN_WITNESS_SHARE,
    Peak,
    WindowRun,
    best_view,
    find_peak,
    window_run,
    witnesses_at,
)
from rigd.timing.results import NoSkewReason, PictureMatch, Skew, SkewChange
from rigd.timing.window import ALONE, CLEAR_TRAVEL_RAD, Window

MAX_HALF_WIDTH_MS = 80.0  # A wider interval is too vague to be worth a number.
CLEAR_WINDOWS = 5  # A picture is `unexplained` only if an arm clearly travelled in this many.
MIN_FOLLOWED_SHARE = 0.2  # Of the most followed arm's windows. Another arm wins a few by luck.
# The picture is the leader's when the command explains it clearly better than the state. It may
# be when the command does as well, and the skew is about what a leader in view would give.
CLEAR_ADVANTAGE_NATS, EVEN_ADVANTAGE_NATS = 0.12, -0.02  # For each row.
LEADER_ZONE_MS = 20.0  # Around minus the lag. It allows for the errors of both skew and lag.
# Short of that, the interval also covers the skew that a leader would imply: on a hint if that is
# the nearer to zero and hardly negative, and on a slight advantage if neither is near.
HINT_ADVANTAGE_NATS, SLIGHT_ADVANTAGE_NATS = -0.05, 0.015
LAG_ERROR_MS = 10.0  # A window's lag comes from only a few seconds of motion.
MAX_BORROWING_HALF_WIDTH_MS = 20.0  # A vaguer episode would agree with any past.
MIN_PATCHY_WINDOWS = 8  # Fewer windows that are mostly patchy can agree on a skew that is far off.
SETTLE_NS = 1_500_000_000  # A step is placed no better than this.

MIN_CORNERS = 10  # A share of fewer corners is mostly chance.
FOLLOWED_SHARE = 0.3  # Of the moving corners. In another take's pictures, about 0.05 fit by luck.
UNFOLLOWED_SHARE = 0.15  # Between the two shares, a window says neither.
BEFORE_END_NS = 500_000_000  # Every corner of a window was followed through this instant.


def estimate(windows: Sequence[Window], earlier: Sequence[Window] = ()) -> Skew:
    """The skew of one camera's windows, in time order. `earlier` ones may only narrow it."""
    if not any(window.travel_rad for window in windows):
        return Skew(reason="no_evidence")
    if not any(window.moved for window in windows):
        return Skew(reason="still")
    run = window_run(windows, best_view(windows))
    together = find_change([*earlier, *windows]) if earlier else None
    skew = Skew(
        change=find_change(windows) or _step_inside(together, windows),
        jitter_ms=_jitter_ms(run),
        moving_arms=_moving_arms(windows),
    )
    peak = find_peak(run)
    if peak is None or not peak.witnessed or peak.half_width_ms > MAX_HALF_WIDTH_MS:
        return replace(skew, reason=_no_skew_reason(run, skew))
    is_patchy = [window.patchy for window in windows if window.evidence]
    if len(is_patchy) < min(MIN_PATCHY_WINDOWS, 2 * sum(is_patchy)):
        return replace(skew, reason="imprecise")
    advantage, lag_ms = _against_command(run)
    if _sees_only_a_leader(peak.skew_ms, advantage, lag_ms):
        return replace(skew, reason="unexplained")
    if earlier and together is None and skew.change is None:
        peak = _narrowed(peak, windows, earlier)
    below_ms = math.hypot(peak.below_ms, peak.systematic_ms)
    above_ms = math.hypot(peak.above_ms, peak.either_way_ms)
    if _may_see_only_a_leader(peak.skew_ms, advantage, lag_ms):
        skew = replace(skew, leader_doubt_ms=lag_ms + LAG_ERROR_MS)
    interval_ms = (peak.skew_ms - below_ms, peak.skew_ms + above_ms + skew.leader_doubt_ms)
    followed = _followed_arms(run)
    skew = replace(skew, skew_ms=peak.skew_ms, interval_ms=interval_ms, followed_arms=followed)
    return replace(skew, method=peak.method, systematic_ms=peak.systematic_ms)


def _step_inside(change: SkewChange | None, windows: Sequence[Window]) -> SkewChange | None:
    inside = change and change.kind == "step" and change.time_ns > windows[0].start_ns + SETTLE_NS
    return change if inside else None


def _no_skew_reason(run: WindowRun, skew: Skew) -> NoSkewReason:
    """Why there is no number: `unexplained` only for clear motion that few corners follow."""
    followers = sum(evidence.witnesses.max() for evidence in run.evidence)
    corners = sum(evidence.corners for evidence in run.evidence)
    followed = followers > 2 * MIN_WITNESS_SHARE * corners
    return "unexplained" if skew.moving_arms and not (followed or skew.change) else "imprecise"


def _against_command(run: WindowRun) -> tuple[float, float]:
    """How much better than the state the command explains the picture, and the lag between them."""
    compared = [
        (e.command_advantage, e.lag_ms, np.ptp(curve))
        for e, curve in zip(run.evidence, run.curves, strict=True)
        if e.command_advantage is not None and e.lag_ms is not None and np.ptp(curve)
    ]
    if run.view != ALONE or 2 * len(compared) < len(run.evidence):
        return -math.inf, 0.0
    rows = np.array(compared)
    advantage, lag_ms = np.average(rows[:, :2], axis=0, weights=rows[:, 2])
    return float(advantage), float(lag_ms)


def is_one_lag_early(skew_ms: float, lag_ms: float) -> bool:
    """Whether a skew is about what a leader in view would give."""
    return abs(skew_ms + lag_ms) < min(LEADER_ZONE_MS, lag_ms / 2)


def _sees_only_a_leader(skew_ms: float, advantage: float, lag_ms: float) -> bool:
    suspicious = is_one_lag_early(skew_ms, lag_ms)
    return advantage > (EVEN_ADVANTAGE_NATS if suspicious else CLEAR_ADVANTAGE_NATS)


def _may_see_only_a_leader(skew_ms: float, advantage: float, lag_ms: float) -> bool:
    if -lag_ms - LEADER_ZONE_MS < skew_ms < -lag_ms / 2:
        return advantage > HINT_ADVANTAGE_NATS
    return abs(skew_ms) > LEADER_ZONE_MS and advantage > SLIGHT_ADVANTAGE_NATS


def _narrowed(own: Peak, windows: Sequence[Window], earlier: Sequence[Window]) -> Peak:
    """The episode's peak, narrowed by earlier windows if they agree with it.

    The interval keeps half of the episode's own, so that a good past cannot hide a slip.
    """
    view = best_view([*earlier, *windows])
    before, both = (find_peak(window_run(part, view)) for part in (earlier, [*earlier, *windows]))
    if before is None or both is None or own.half_width_ms > MAX_BORROWING_HALF_WIDTH_MS:
        return own
    if abs(before.skew_ms - own.skew_ms) > math.hypot(before.half_width_ms, own.half_width_ms):
        return own
    below_ms = max(both.below_ms, both.skew_ms - own.skew_ms + own.below_ms / 2)
    above_ms = max(both.above_ms, own.skew_ms - both.skew_ms + own.above_ms / 2)
    narrowed = replace(both, below_ms=below_ms, above_ms=above_ms)
    return narrowed if narrowed.half_width_ms < own.half_width_ms else own


def _moving_arms(windows: Sequence[Window]) -> tuple[str, ...]:
    clear = Counter(
        arm
        for window in windows
        for arm, rad in window.travel_rad.items()
        if rad > CLEAR_TRAVEL_RAD and not window.patchy
    )
    return tuple(sorted(arm for arm, count in clear.items() if count >= CLEAR_WINDOWS))


def _followed_arms(run: WindowRun) -> tuple[str, ...]:
    counts = Counter(arm for evidence in run.evidence for arm in evidence.followed_arms)
    least = MIN_FOLLOWED_SHARE * max(counts.values(), default=0)
    return tuple(sorted(arm for arm, count in counts.items() if count >= least))


def _jitter_ms(run: WindowRun) -> float | None:
    jitters_ms = [e.jitter_ms for e in run.evidence if e.jitter_ms is not None]
    return float(np.median(jitters_ms)) if jitters_ms else None


def picture_match(windows: Sequence[Window], skew: Skew) -> PictureMatch:
    """In which windows the corners follow the joints: at `skew`, or if it is unsteady, at any."""
    view = best_view(windows)
    moved, followed, unfollowed = [], [], []
    for window in windows:
        if not window.moved or window.patchy:
            continue
        moved.append(time_ns := window.stop_ns - BEFORE_END_NS)
        evidence = window.evidence
        if evidence is None or evidence.corners < MIN_CORNERS:
            continue
        count = evidence.witnesses.max()
        if skew.skew_ms is not None and skew.change is None:
            count = witnesses_at(evidence, skew.skew_ms, view)
        if count >= FOLLOWED_SHARE * evidence.corners:
            followed.append(time_ns)
        elif count <= UNFOLLOWED_SHARE * evidence.corners:
            unfollowed.append(time_ns)
    shares = {arm: _followed_share(windows, arm) for arm in skew.moving_arms}
    return PictureMatch(tuple(moved), tuple(followed), tuple(unfollowed), shares)


def _followed_share(windows: Sequence[Window], arm: str) -> float:
    own = [w.evidence for w in windows if w.travel_rad.get(arm, 0) > CLEAR_TRAVEL_RAD]
    return sum(arm in evidence.followed_arms for evidence in own if evidence) / max(1, len(own))
