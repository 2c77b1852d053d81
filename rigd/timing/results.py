"""The results of the skew estimators. Positive skew means that the stamp is late."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

NoSkewReason = Literal["still", "imprecise", "unexplained", "no_evidence"]
Method = Literal["rigid", "gaussian-process"]  # With a model of the rig, or with none.


@dataclass(frozen=True)
class SkewChange:
    """A step or a drift in a camera's skew."""

    kind: Literal["step", "drift"]
    size_ms: float
    time_ns: int  # When a step happened, or a drift was first certain.


@dataclass(frozen=True)
class Skew:
    """One camera's skew against the joints: a number with its 95% interval, or else a reason."""

    skew_ms: float | None = None
    interval_ms: tuple[float, float] | None = None
    reason: NoSkewReason | None = None
    change: SkewChange | None = None
    jitter_ms: float | None = None  # From frame to frame.
    followed_arms: tuple[str, ...] = ()  # Arms whose motion explains the picture's.
    moving_arms: tuple[str, ...] = ()
    leader_doubt_ms: float = 0  # Added to the interval's top, as the picture may be the leader's.
    method: Method | None = None  # Which estimator gave the number.
    # The part of the interval, in quadrature, that more such motion on this rig does not lessen.
    # With a model, the upper side has less of it, since gears that stick only make a picture late.
    systematic_ms: float = 0


@dataclass(frozen=True)
class PictureMatch:
    """Whether one camera's pictures show what the joints did, in each second that an arm moved.

    A second is given by an instant just before its window's end.
    """

    moved_ns: tuple[int, ...] = ()
    followed_ns: tuple[int, ...] = ()  # Many corners follow the joints.
    unfollowed_ns: tuple[int, ...] = ()  # Many corners move, and next to none of them does.
    # For each arm that clearly moved, the share of its seconds in which some corners follow it.
    followed_shares: dict[str, float] = field(default_factory=dict)
    # The rest is searched for only in recorded pictures that have no skew.
    offset_ms: float | None = None  # A skew too large for the windows to find.
    is_backwards: bool = False
    is_near: bool = False  # Too loosely for a skew, they fit best about where they are.
    shows_links: bool = False  # What moves in them moves as an arm's links do.


def confirms_latency(skew: Skew, limit_ms: float) -> bool:
    """Whether a skew and its half-width are both within the limit, as the shift check asks."""
    return abs(skew.skew_ms or 0) <= limit_ms and half_width_ms(skew) <= limit_ms


def half_width_ms(skew: Skew) -> float:
    """Half of the skew's interval, or infinity if it has none or was not constant."""
    if skew.interval_ms is None or skew.change:
        return float("inf")
    return (skew.interval_ms[1] - skew.interval_ms[0]) / 2


def without_leader_doubt(skew: Skew) -> Skew:
    """The skew without its interval's allowance for a leader in view."""
    if skew.interval_ms is None:
        return skew
    low_ms, high_ms = skew.interval_ms
    return replace(skew, interval_ms=(low_ms, high_ms - skew.leader_doubt_ms), leader_doubt_ms=0)


def random_ms(skew: Skew) -> float:
    """The half-width without its systematic part: the 95% bound on this take's own error."""
    side_ms = half_width_ms(skew)
    if skew.method == "rigid" and skew.skew_ms is not None and skew.interval_ms is not None:
        side_ms = max(side_ms, skew.skew_ms - skew.interval_ms[0])
    return math.sqrt(max(0.0, side_ms**2 - skew.systematic_ms**2))
