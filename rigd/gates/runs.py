"""Runs and swings in a sampled signal."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Runs = list[tuple[int, int]]


def runs(mask: Mask) -> Runs:
    """The first index of each run of true values, and the index after its last."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


def longest_run(time_s: Floats, mask: Mask) -> tuple[float, float]:
    """How long the longest run lasts, and when it starts."""
    spans = ((time_s[after - 1] - time_s[first], time_s[first]) for first, after in runs(mask))
    length_s, start_s = max(spans, default=(0.0, 0.0))
    return float(length_s), float(start_s)


def turning_points(signal: Floats, swing: float) -> list[int]:
    """Alternating lows and highs, each at least `swing` from the one before."""
    values: list[float] = signal.tolist()
    points: list[int] = []
    low = high = direction = 0
    for index, value in enumerate(values):
        if value < values[low]:
            low = index
        if value > values[high]:
            high = index
        if direction <= 0 and value - values[low] >= swing:
            points.append(low)
            direction, high = 1, index
        elif direction >= 0 and values[high] - value >= swing:
            points.append(high)
            direction, low = -1, index
    return [*points, high if direction > 0 else low] if points else []


def most_swings(time_s: Floats, signal: Floats, swing: float, window_s: float) -> tuple[int, float]:
    """The most swings that end within any one window, and when that window starts."""
    ends_s = time_s[turning_points(signal, swing)[1:]]
    if not len(ends_s):
        return 0, 0.0
    counts = np.searchsorted(ends_s, ends_s + window_s) - np.arange(len(ends_s))
    return int(counts.max()), float(ends_s[counts.argmax()])
