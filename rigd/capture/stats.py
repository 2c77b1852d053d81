"""The figures in a worker's report: its need of CPU, and each stream's rate and losses."""

import time
from collections import deque
from collections.abc import Callable
from statistics import median
from typing import Any

from numpy.typing import NDArray

from rigd.capture.recorder import PictureEncoder
from rigd.episode.rows import Rows
from rigd_drivers.streams import Stream

TIMED_FRAMES = 16
SPAN_NS = 1_000_000_000
SPANS = 5  # Their median passes over a start, or a search for a lost background.
RATE_SPAN_NS = 3_000_000_000


class CpuEstimate:
    """Estimates how many cores a worker would need during a take, before the first take."""

    def __init__(self, new_encoder: Callable[[Stream], PictureEncoder]) -> None:
        self._new_encoder = new_encoder
        self._encoders: dict[str, PictureEncoder] = {}
        self._frame_cores: dict[str, list[float]] = {}
        self._idle_cores: deque[float] = deque(maxlen=SPANS)
        self._began: tuple[int, int] | None = None  # On the station's clock, and on the CPU's.

    @property
    def cores(self) -> float:
        """The estimate, or zero until there is one."""
        if len(self._idle_cores) < SPANS:
            return 0
        return sum(map(median, [self._idle_cores, *self._frame_cores.values()]))

    def time_encoding(self, stream: Stream, pixels: NDArray[Any]) -> None:
        """Encode a stream's first pictures only to time it, as nothing is encoded between takes."""
        costs = self._frame_cores.setdefault(stream.name, [])
        if len(costs) == TIMED_FRAMES:
            self._encoders.pop(stream.name, None)
            return
        if not costs:
            self._encoders[stream.name] = self._new_encoder(stream)
        began_s = time.thread_time()
        self._encoders[stream.name].encode(pixels)
        costs.append((time.thread_time() - began_s) * (stream.rate_hz or 0))

    def forget(self, stream: str) -> None:
        self._frame_cores.pop(stream, None)

    def tick(self, now_ns: int, cpu_ns: int, *, is_idle: bool) -> None:
        """Measure the process's use of the CPU while it is idle."""
        if not is_idle:
            self._began = None
        elif self._began is None or now_ns - self._began[0] >= SPAN_NS:
            if self._began:
                self._idle_cores.append((cpu_ns - self._began[1]) / (now_ns - self._began[0]))
            self._began = (now_ns, cpu_ns)


class StreamStats:
    """A stream's real rate, lost samples and clock error."""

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
        while self.latest_ns - self._counts[0][0] > RATE_SPAN_NS:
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
