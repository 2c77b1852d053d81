"""What one take, or one shift check, says of a camera's latency."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rigd.timing.estimate import estimate, is_one_lag_early
from rigd.timing.results import Skew, random_ms, without_leader_doubt
from rigd.timing.window import Window

SIGMAS_95 = 1.96
TAKE_SIGMAS_95 = 2.4  # A take's own interval is by Student's t, from few windows.
# Takes differ by about this much for reasons that their windows share, such as the arm's pose.
WANDER_MS = 1.0
VARYING_SHARE = 0.5  # Of the systematic error. Slack delays slow motion more than quick.


@dataclass(frozen=True)
class Check:
    """A latency as a shift check measured it."""

    at_s: float  # Unix time.
    latency_ms: float
    half_width_ms: float


@dataclass(frozen=True)
class TakeSkew:
    """One camera in one take."""

    id: str
    start_s: float  # Unix time.
    duration_s: float
    start_ns: int  # The same instant, on the clock of its windows.
    applied_ms: float  # The latency that its file has subtracted.
    limit_ms: float
    is_gated: bool  # Whether a skew beyond that refuses it.
    own: Skew  # From its own windows alone, before any correction.
    may_be_leader: bool = False  # A leader arm in view could explain its picture.
    check: Check | None = None  # The one that it was recorded under.
    opened_ns: int | None = None  # When the camera or the joints were last opened.

    @property
    def is_measured(self) -> bool:
        return self.own.skew_ms is not None and self.own.change is None

    @property
    def latency_ms(self) -> float:
        """The latency that its own windows show."""
        return self.applied_ms + (self.own.skew_ms or 0)

    @property
    def sigma_ms(self) -> float:
        """The standard error of that, against other takes that were measured in the same way."""
        wander_ms = max(WANDER_MS, VARYING_SHARE * self.own.systematic_ms / SIGMAS_95)
        return math.hypot(random_ms(self.own) / TAKE_SIGMAS_95, wander_ms)

    @property
    def middle_s(self) -> float:
        return self.start_s + self.duration_s / 2

    @property
    def stop_s(self) -> float:
        return self.start_s + self.duration_s


def own_skew(windows: Sequence[Window]) -> tuple[Skew, bool]:
    """The skew of a take's windows, and whether a leader in view could explain them.

    The interval has no allowance for that leader, which is no error that takes average away.
    """
    skew = estimate(windows)
    if skew.skew_ms is None or skew.interval_ms is None:
        return skew, False
    evidence = (window.evidence for window in windows if window.evidence)
    lags_ms = [e.lag_ms for e in evidence if e.lag_ms and e.command_advantage is not None]
    lag_ms = float(np.median(lags_ms)) if lags_ms else 0
    may_be_leader = is_one_lag_early(skew.skew_ms, lag_ms) or skew.leader_doubt_ms > 0
    return without_leader_doubt(skew), may_be_leader
