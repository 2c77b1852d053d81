"""Combines skews: one camera over many episodes, and one camera against another."""

import math
from collections import deque
from collections.abc import Sequence

from rigd.timing.estimate import estimate
from rigd.timing.results import Skew
from rigd.timing.window import Window


class Pool:
    def __init__(self) -> None:
        self._windows: deque[Window] = deque(maxlen=2000)
        self._low_ms, self._high_ms = -math.inf, math.inf

    def add(self, windows: Sequence[Window]) -> None:
        self._windows.extend(windows)
        if interval := estimate(windows).interval_ms:
            self._low_ms = max(self._low_ms, interval[0])
            self._high_ms = min(self._high_ms, interval[1])

    @property
    def disagrees(self) -> bool:
        return self._low_ms > self._high_ms + 5

    def result(self) -> Skew:
        return Skew(reason="imprecise") if self.disagrees else estimate(list(self._windows))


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
