"""The change test."""

from collections import deque

from rigd.timing.estimate import estimate
from rigd.timing.results import Change
from rigd.timing.window import Window


class ChangeAlarm:
    """Watches one camera's windows as they come."""

    def __init__(self) -> None:
        self._windows: deque[Window] = deque(maxlen=30)

    def add(self, window: Window) -> Change | None:
        self._windows.append(window)
        windows = list(self._windows)
        before, after = estimate(windows[:-4]), estimate(windows[-4:])
        if before.interval_ms is None or after.interval_ms is None:
            return None
        (low, high), (new_low, new_high) = before.interval_ms, after.interval_ms
        if max(new_low - high, low - new_high) < 10:
            return None
        self._windows.clear()
        return Change("step", (new_low + new_high - low - high) / 2, windows[-4].start_ns)
