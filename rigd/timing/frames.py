"""One camera's tracked corners, frame by frame, and their division into windows."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

WINDOW_NS = 1_000_000_000  # How often there is new evidence, for the live alarm.
CONTEXT_NS = 3_000_000_000  # A fit needs a whole movement, and its cost grows steeply with length.
MIN_PERIOD_NS = 22_000_000  # Faster frames cost more and tell no more.
MAX_GAP_NS = 500_000_000  # Corners cannot be trusted across a longer gap.
HOLE_PERIODS = 2.5  # A longer wait for a frame is a hole, as when a busy worker sheds tracking.


@dataclass(frozen=True, eq=False)
class Points:
    """Where the tracked corners are in one frame."""

    ids: NDArray[np.uint32]  # A corner keeps its id for as long as it is followed.
    xy: NDArray[np.float32]  # One row for each id, in pixels of the shrunk picture.

    def pack(self) -> list[bytes]:
        return [self.ids.astype("<u4").tobytes(), self.xy.astype("<f4").tobytes()]

    @classmethod
    def unpack(cls, packed: list[bytes]) -> Self:
        ids, xy = packed
        return cls(np.frombuffer(ids, "<u4"), np.frombuffer(xy, "<f4").reshape(-1, 2))


@dataclass(frozen=True)
class WindowFrames:
    """The frames of a window, after the frames that lead up to it."""

    start_ns: int
    stop_ns: int
    time_ns: NDArray[np.int64]
    points: tuple[Points, ...]

    @property
    def span_ns(self) -> int:
        return int(self.time_ns[-1] - self.time_ns[0])

    @cached_property
    def holes_ns(self) -> int:
        apart_ns = np.sort(np.diff(self.time_ns))
        if not len(apart_ns):
            return 0
        return int(apart_ns[apart_ns > HOLE_PERIODS * apart_ns[len(apart_ns) // 10]].sum())


class FrameHistory:
    """One camera's latest frames, and its closed windows that wait to be solved."""

    def __init__(self) -> None:
        self.waiting: deque[WindowFrames] = deque()
        self.latest_ns = 0
        self._frames: list[tuple[int, Points]] = []
        self._start_ns = 0

    def add(self, time_ns: int, points: Points) -> None:
        if self._frames:
            since_ns = time_ns - self._frames[-1][0]
            if abs(since_ns) > MAX_GAP_NS:
                self.cut()
            elif since_ns < MIN_PERIOD_NS:
                return
        if not self._frames:
            self._start_ns = time_ns
        elif time_ns >= (stop_ns := _whole_second_after(self._start_ns)):
            self.close(stop_ns)
        self._frames.append((time_ns, points))
        self.latest_ns = time_ns

    def cut(self) -> None:
        if self._frames:
            self.close(self._frames[-1][0] + 1)
        self._frames = []

    def close(self, stop_ns: int) -> None:
        """End the open window at `stop_ns`."""
        frames = [frame for frame in self._frames if frame[0] < stop_ns]
        if not frames or frames[-1][0] < self._start_ns:
            return
        stop_ns = min(stop_ns, frames[-1][0] + MAX_GAP_NS)
        old = sum(time_ns < stop_ns - CONTEXT_NS for time_ns, _ in frames)
        times, points = zip(*frames[old:], strict=True)
        self.waiting.append(
            WindowFrames(self._start_ns, stop_ns, np.array(times, np.int64), points)
        )
        self._frames = self._frames[old:]
        self._start_ns = stop_ns


def _whole_second_after(start_ns: int) -> int:
    """Where a window stops. All cameras' stop together, and share the work on the joints."""
    return (start_ns + 3 * WINDOW_NS // 2) // WINDOW_NS * WINDOW_NS
