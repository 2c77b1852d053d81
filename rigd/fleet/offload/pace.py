"""Keeps an offload out of a recording's way."""

import os
import time
from collections.abc import Callable

from rigd.store.backends.backend import Pace

POLL_S = 1.0
BURST_S = 0.1


class Throttle:
    def __init__(
        self,
        bytes_per_s: float,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._bytes_per_s, self._clock, self._sleep = bytes_per_s, clock, sleep
        self._free_s = clock()

    def spend(self, size_bytes: int) -> None:
        now_s = self._clock()
        self._free_s = max(self._free_s, now_s - BURST_S) + size_bytes / self._bytes_per_s
        if self._free_s > now_s:
            self._sleep(self._free_s - now_s)


def pace_of(rate_mb_s: float, is_recording: Callable[[], bool]) -> Pace:
    def give_way() -> None:
        while is_recording():
            time.sleep(POLL_S)

    return Pace(Throttle(rate_mb_s * 1e6).spend, give_way)


def step_back() -> None:
    """Linux gives such a process the processor, and the disk, only when nothing else wants it."""
    if hasattr(os, "SCHED_IDLE"):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
