"""In which windows a camera's corners follow the joints."""

from collections.abc import Sequence

from rigd.timing.estimate import CLEAR_TRAVEL_RAD
from rigd.timing.peak import best_view, witnesses_at
from rigd.timing.results import Match, Skew
from rigd.timing.window import Window

MIN_CORNERS = 10  # A share of fewer corners is mostly chance.
FOLLOWED_SHARE = 0.3  # Of the moving corners. In another take's pictures, about 0.05 fit by luck.
UNFOLLOWED_SHARE = 0.15  # Between the two shares, a window says neither.
BEFORE_END_NS = 500_000_000  # Every corner of a window was followed through this instant.


def match_of(windows: Sequence[Window], skew: Skew) -> Match:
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
    return Match(tuple(moved), tuple(followed), tuple(unfollowed), shares)


def _followed_share(windows: Sequence[Window], arm: str) -> float:
    own = [w.evidence for w in windows if w.travel_rad.get(arm, 0) > CLEAR_TRAVEL_RAD]
    return sum(arm in evidence.followed_arms for evidence in own if evidence) / max(1, len(own))
