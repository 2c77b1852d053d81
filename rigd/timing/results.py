"""What the estimators answer. Positive skew means that the stamp is late."""

from dataclasses import dataclass
from typing import Literal

Reason = Literal["still", "imprecise", "unexplained", "no_evidence"]


@dataclass(frozen=True)
class Change:
    """Skew that did not stay constant."""

    kind: Literal["step", "drift"]
    size_ms: float
    time_ns: int  # When a step happened, or a drift was first certain.


@dataclass(frozen=True)
class Skew:
    """One camera against the joints. It has either a number and its 95% interval, or a reason."""

    skew_ms: float | None = None
    interval_ms: tuple[float, float] | None = None
    reason: Reason | None = None
    change: Change | None = None
    jitter_ms: float | None = None  # From frame to frame.
    followed_arms: tuple[str, ...] = ()  # Arms whose motion explains the picture's.
    moving_arms: tuple[str, ...] = ()
