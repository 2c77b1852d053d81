"""A stream's real rate, losses and clock error, for the status."""

from collections import deque
from statistics import median

from rigd.episode.rows import Rows

SPAN_NS = 3_000_000_000


class StreamStats:
    def __init__(self) -> None:
        self.latest_ns: int | None = None
        self.dropped = 0
        self._count = 0
        self._seq: int | None = None
        self._counts: deque[tuple[int, int]] = deque()
        self._errors_ns: deque[int] = deque()

    def add(self, rows: Rows) -> None:
        for seq in rows.columns["seq"].tolist():  # For so few rows, numpy is slower.
            self.dropped += 0 if self._seq is None else max(0, seq - self._seq - 1)
            self._seq = seq
        self.latest_ns = int(rows.columns["host_ns"][-1])
        self._count += len(rows)
        self._counts.append((self.latest_ns, self._count))
        self._errors_ns.append(int(rows.columns["clock_error_ns"][-1]))
        while self.latest_ns - self._counts[0][0] > SPAN_NS:
            self._counts.popleft()
            self._errors_ns.popleft()

    @property
    def clock_error_ms(self) -> float:
        return median(self._errors_ns or [0]) / 1e6

    @property
    def rate_hz(self) -> float | None:
        if not self._counts or self._counts[0][0] >= self._counts[-1][0]:
            return None
        (first_ns, first), (last_ns, last) = self._counts[0], self._counts[-1]
        return (last - first) * 1e9 / (last_ns - first_ns)
