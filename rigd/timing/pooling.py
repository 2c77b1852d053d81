"""Combines skews: one camera over many episodes, and one camera against another."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from rigd.timing.estimate import FLOOR_MS, estimate
from rigd.timing.results import Skew
from rigd.timing.window import Window

MAX_EPISODES = 10_000  # Bounds memory. Far fewer already reach the interval's floor.
OUTLIER_HALF_WIDTHS = 1.6  # About three standard errors, which chance seldom gives.
MAX_OUTLIER_SHARE = 0.1  # With more, the episodes have no one skew.


class SkewPool:
    """One camera's skew over many episodes."""

    def __init__(self) -> None:
        self._measured: deque[tuple[float, float, bool]] = deque(maxlen=MAX_EPISODES)

    def add(self, windows: Sequence[Window]) -> None:
        skew = estimate(windows)
        if skew.skew_ms is not None and skew.interval_ms is not None:
            low_ms, high_ms = skew.interval_ms
            self._measured.append((skew.skew_ms, (high_ms - low_ms) / 2, skew.change is not None))

    @property
    def disagrees(self) -> bool:
        return bool(self._measured) and self.result().skew_ms is None

    def result(self) -> Skew:
        if not self._measured:
            return Skew(reason="no_evidence")
        skews_ms, halves_ms, changed = np.array(self._measured).T
        weights = halves_ms**-2.0
        mean_ms = float(np.average(skews_ms, weights=weights))
        misses = np.abs(skews_ms - mean_ms) / halves_ms
        if np.mean((misses > OUTLIER_HALF_WIDTHS) | (changed > 0)) > MAX_OUTLIER_SHARE:
            return Skew(reason="imprecise")
        scatter = 1.96**2 * (misses**2).sum() / max(1, len(misses) - 1)
        half_ms = max(FLOOR_MS, math.sqrt(max(1.0, scatter) / weights.sum()))
        return Skew(mean_ms, (mean_ms - half_ms, mean_ms + half_ms))


def difference(first: Skew, second: Skew) -> Skew | None:
    """How much later the first camera's stamps are than the second's."""
    if first.skew_ms is None or second.skew_ms is None:
        return None
    if first.interval_ms is None or second.interval_ms is None:
        return None
    skew_ms = first.skew_ms - second.skew_ms
    below = math.hypot(first.skew_ms - first.interval_ms[0], second.interval_ms[1] - second.skew_ms)
    above = math.hypot(first.interval_ms[1] - first.skew_ms, second.skew_ms - second.interval_ms[0])
    return Skew(skew_ms, (skew_ms - below, skew_ms + above))
