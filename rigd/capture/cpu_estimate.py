"""How much CPU a worker would need during a take, known before the first one."""

import statistics
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from rigd.capture.recorder import Coder
from rigd_drivers.streams import Stream

REHEARSED_FRAMES = 16
SPAN_NS = 1_000_000_000
SPANS = 5  # Their median passes over a start, or a search for a lost background.


class CpuEstimate:
    def __init__(self, new_coder: Callable[[Stream], Coder]) -> None:
        self._new_coder = new_coder
        self._coders: dict[str, Coder] = {}
        self._frame_cores: dict[str, list[float]] = {}
        self._idle_cores: deque[float] = deque(maxlen=SPANS)
        self._began: tuple[int, int] | None = None  # On the station's clock, and on the CPU's.

    @property
    def cores(self) -> float:
        """Zero until it is known."""
        if len(self._idle_cores) < SPANS:
            return 0
        return sum(map(statistics.median, [self._idle_cores, *self._frame_cores.values()]))

    def rehearse(self, stream: Stream, pixels: NDArray[Any]) -> None:
        """Nothing is encoded between takes, so a stream's first pictures are, to time it."""
        costs = self._frame_cores.setdefault(stream.name, [])
        if len(costs) == REHEARSED_FRAMES:
            self._coders.pop(stream.name, None)
            return
        if not costs:
            self._coders[stream.name] = self._new_coder(stream)
        began_s = time.thread_time()
        self._coders[stream.name].encode(pixels)
        costs.append((time.thread_time() - began_s) * (stream.rate_hz or 0))

    def forget(self, stream: str) -> None:
        self._frame_cores.pop(stream, None)

    def tick(self, now_ns: int, cpu_ns: int, *, is_idle: bool) -> None:
        if not is_idle:
            self._began = None
        elif self._began is None or now_ns - self._began[0] >= SPAN_NS:
            if self._began:
                self._idle_cores.append((cpu_ns - self._began[1]) / (now_ns - self._began[0]))
            self._began = (now_ns, cpu_ns)
