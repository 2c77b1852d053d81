"""Combines skews: one camera over many episodes, and one camera against another."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rigd.timing.estimate import estimate
from rigd.timing.results import Skew, half_width_ms, random_ms
from rigd.timing.runs.takes import SIGMAS_95, WANDER_MS
from rigd.timing.window import Window

MAX_EPISODES = 10_000  # Bounds memory. Far fewer already reach the interval's floor.
OUTLIER_HALF_WIDTHS = 1.6  # About three standard errors, which chance seldom gives.
MAX_OUTLIER_SHARE = 0.1  # With more, the episodes have no one skew.


class SkewPool:
    """One camera's skew over many episodes."""

    def __init__(self) -> None:
        self._measured: deque[Skew] = deque(maxlen=MAX_EPISODES)

    def add(self, windows: Sequence[Window]) -> None:
        if (skew := estimate(windows)).skew_ms is not None:
            self._measured.append(skew)

    @property
    def disagrees(self) -> bool:
        return bool(self._measured) and self.result().skew_ms is None

    def result(self) -> Skew:
        """Their random errors average away, and their systematic one stays."""
        if not self._measured:
            return Skew(reason="no_evidence")
        steady = [replace(skew, change=None) for skew in self._measured]
        skews_ms, halves_ms, randoms_ms, systematics_ms = np.array(
            [(s.skew_ms, half_width_ms(s), random_ms(s), s.systematic_ms) for s in steady]
        ).T
        weights = np.hypot(randoms_ms, SIGMAS_95 * WANDER_MS) ** -2.0
        mean_ms = float(np.average(skews_ms, weights=weights))
        misses_ms = np.abs(skews_ms - mean_ms)
        changed = np.array([skew.change is not None for skew in self._measured])
        if np.mean((misses_ms > OUTLIER_HALF_WIDTHS * halves_ms) | changed) > MAX_OUTLIER_SHARE:
            return Skew(reason="imprecise")
        scatter = SIGMAS_95**2 * (weights * misses_ms**2).sum() / max(1, len(steady) - 1)
        shared_ms = float(np.average(systematics_ms, weights=weights))
        half_ms = math.hypot(math.sqrt(max(1.0, scatter) / weights.sum()), shared_ms)
        methods = {skew.method for skew in steady}
        return Skew(
            mean_ms,
            (mean_ms - half_ms, mean_ms + half_ms),
            method=methods.pop() if len(methods) == 1 else None,
            systematic_ms=shared_ms,
        )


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
