"""Fits a line to the least delays between a device's stamps and their arrivals.

Transport only ever adds delay, so the lowest values of arrival minus device time trace the offset
between the two clocks. Their lower convex hull gives its slope (Zhang, Liu and Xia, 2002).
"""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import pairwise

Point = tuple[int, int]  # Device time and delay, in nanoseconds.

WINDOW_NS = 60_000_000_000  # Long enough to show drift, and too short for temperature to bend it.
# Only the lowest point of each bucket is kept. Buckets start short so that the fit settles soon.
SHORTEST_BUCKET_NS, LONGEST_BUCKET_NS = 100_000_000, 1_000_000_000
BUCKETS_PER_AGE = 30  # So buckets reach their full length after half a window.
KEPT_BUCKETS = WINDOW_NS // LONGEST_BUCKET_NS  # However old, so a silence does not lose the slope.
SUPPORT_POINTS = 6  # How far the sixth lowest point is above the line says how sharp the floor is.
USUAL_DRIFT = 200e-6  # In seconds a second. Two ordinary crystals differ by less.
CRYSTAL_DRIFT = 500e-6  # A steeper fit may itself come from a queue, so it is never held on to.
GREATEST_DRIFT = 0.02  # An uncalibrated RC oscillator. Anything steeper is a queue draining.
UNSETTLED_ERROR_NS = 100_000_000  # Before the first fit, any sample may have waited in a queue.
RIVAL_RATIO = 2  # Another slope must fit this much better, or noise would switch between them.
QUEUED_NS = 50_000_000  # A bucket whose promptest sample is this late never saw the floor.
LONGEST_BACKLOG_NS = 10 * WINDOW_NS  # After this, the old points are too stale to hold the line.


class DelayFloor:
    """The line along the lowest delays of the last minute."""

    def __init__(self) -> None:
        self._lowest: deque[Point] = deque()
        self._first_ns = 0
        self._bucket_end_ns = 0
        self._anchor: Point = (0, 0)
        self._slope = 0.0
        self._fit_error_ns = float(UNSETTLED_ERROR_NS)
        self._contact_ns = 0.0  # The last device time at which a point confirmed the line.

    @property
    def settled(self) -> bool:
        return len(self._lowest) > SUPPORT_POINTS

    def at(self, device_ns: int) -> int:
        return self._anchor[1] + round(self._slope * (device_ns - self._anchor[0]))

    def error_ns(self, device_ns: int) -> float:
        """The fit's own error, plus what the clocks may have drifted since it was confirmed."""
        return self._fit_error_ns + USUAL_DRIFT * max(device_ns - self._contact_ns, 0)

    def add(self, device_ns: int, delay_ns: int) -> None:
        point = (device_ns, delay_ns)
        if not self._lowest:
            self._first_ns = device_ns
            self._anchor = point
            self._contact_ns = device_ns
        if not self._lowest or device_ns >= self._bucket_end_ns:
            self._open_bucket(point)
        height_ns = self._height_ns(point)
        if height_ns < 0:
            self._anchor = point
        if height_ns < self._height_ns(self._lowest[-1]):
            self._lowest[-1] = point
        self._contact_ns = max(self._contact_ns, self._confirmed_ns(point))

    def _height_ns(self, point: Point) -> int:
        return point[1] - self.at(point[0])

    def _confirmed_ns(self, point: Point) -> float:
        """The time up to which a point confirms the line: earlier, the higher it lies above it."""
        return point[0] - self._height_ns(point) / USUAL_DRIFT

    def _open_bucket(self, point: Point) -> None:
        device_ns = point[0]
        if self._is_all_queued(device_ns):
            self._lowest.pop()
        while len(self._lowest) > KEPT_BUCKETS and self._lowest[0][0] < device_ns - WINDOW_NS:
            self._lowest.popleft()
        if len(self._lowest) >= SUPPORT_POINTS:
            self._fit(sorted(self._lowest))
        self._lowest.append(point)
        width_ns = (device_ns - self._first_ns) // BUCKETS_PER_AGE
        self._bucket_end_ns = device_ns + min(max(width_ns, SHORTEST_BUCKET_NS), LONGEST_BUCKET_NS)

    def _is_all_queued(self, device_ns: int) -> bool:
        """Whether the last bucket is part of a backlog, and so must not push out an older one."""
        return (
            len(self._lowest) > KEPT_BUCKETS
            and abs(self._slope) < CRYSTAL_DRIFT
            and self._height_ns(self._lowest[-1]) > QUEUED_NS
            and device_ns - self._lowest[0][0] < LONGEST_BACKLOG_NS
        )

    def _fit(self, points: Sequence[Point]) -> None:
        span_ns = max(points[-1][0] - points[0][0], 1)
        measured = self._measure_slope(points)
        roughness_ns = _roughness_ns(points, measured)
        slope_error = 2 * roughness_ns / span_ns
        # A young or rough fit cannot see ordinary drift, so its slope is drawn towards zero.
        evident = 4 * roughness_ns < _roughness_ns(points, 0)
        expected = max(abs(measured), USUAL_DRIFT) if evident else USUAL_DRIFT
        trust = expected**2 / (expected**2 + slope_error**2)
        self._slope = slope = trust * measured
        self._anchor = min(points, key=lambda point: point[1] - slope * point[0])
        self._fit_error_ns = _roughness_ns(points, slope) + math.sqrt(trust) * slope_error * span_ns
        self._contact_ns = max(map(self._confirmed_ns, points))

    def _measure_slope(self, points: Sequence[Point]) -> float:
        """The hull's slope, unless the last slope or the newest points' fits far more points.

        A busy spell at an end of the window tilts the hull off the floor.
        """
        slope = min(max(_middle_slope(_lower_hull(points)), -GREATEST_DRIFT), GREATEST_DRIFT)
        counts = (SUPPORT_POINTS, max(SUPPORT_POINTS, len(points) // 4))
        newest = (_middle_slope(_lower_hull(points[-count:])) for count in counts)
        for rival in (rival for rival in (self._slope, *newest) if abs(rival) < CRYSTAL_DRIFT):
            few, many = (
                (1 + _roughness_ns(points, rival, count))
                / (1 + _roughness_ns(points, slope, count))
                for count in counts
            )
            if few < 1 / RIVAL_RATIO or (many < 1 / RIVAL_RATIO and few < RIVAL_RATIO):
                slope = rival
        return slope


def _lower_hull(points: Iterable[Point]) -> list[Point]:
    hull: list[Point] = []
    for x, y in points:
        while len(hull) >= 2:
            (x0, y0), (x1, y1) = hull[-2:]
            if (y1 - y0) * (x - x0) < (y - y0) * (x1 - x0):
                break
            hull.pop()
        hull.append((x, y))
    return hull


def _middle_slope(hull: Sequence[Point]) -> float:
    """The mean slope of the middle third. The hull's ends only follow the first and last delays."""
    third = (hull[-1][0] - hull[0][0]) / 3
    start, stop = hull[0][0] + third, hull[-1][0] - third
    slope = 0.0
    for (x0, y0), (x1, y1) in pairwise(hull):
        overlap = min(x1, stop) - max(x0, start)
        if overlap > 0:
            slope += (y1 - y0) / (x1 - x0) * overlap / third
    return slope


def _roughness_ns(points: Iterable[Point], slope: float, count: int = SUPPORT_POINTS) -> float:
    lowest = sorted(y - slope * x for x, y in points)[:count]
    return lowest[-1] - lowest[0]
