"""When a made-up device samples, what its clock says, and which instant each sample shows."""

import math
import random
from abc import ABC, abstractmethod
from typing import TypedDict

from rigd_drivers.samples import Sample, Stamp
from rigd_drivers.sim.events import Fault, Timeline
from rigd_drivers.streams import ClockSource, SeqSource, Stream

CLOCK_TICK_NS = 1000
CLOCK_WRAP_NS = 2**32 * CLOCK_TICK_NS
GREATEST_DRIFT = 100e-6
MEAN_JITTER_NS = 800_000
HALF_ROUND_TRIP_NS = 400_000


class Clocking(TypedDict):
    clock_source: ClockSource
    clock_wrap_ns: int
    seq_source: SeqSource


CLOCKING = Clocking(clock_source="device", clock_wrap_ns=CLOCK_WRAP_NS, seq_source="device")


def seeded_random(*key: object) -> random.Random:
    """A generator that gives the same numbers for the same key, in every process."""
    return random.Random(repr(key))


class TickSource(ABC):
    """A device as numbered ticks. It reads no clock, so it runs live or on simulated time."""

    streams: tuple[Stream, ...]

    def __init__(
        self, name: str, seed: int, rate_hz: float, delay_ms: float | None, *, free_running: bool
    ) -> None:
        """`delay_ms` is from sampling to arrival; a polled device has None."""
        self.name = name
        self.seed = seed
        self._period_ns = 1e9 / rate_hz
        self._delay_ms = delay_ms
        rng = seeded_random(seed, name, "clock")
        self._clock_start_ns = rng.randrange(CLOCK_WRAP_NS)
        self._clock_rate = 1 + rng.uniform(-GREATEST_DRIFT, GREATEST_DRIFT)
        self._phase = rng.random() if free_running else 0

    @abstractmethod
    def capture(self, timeline: Timeline, shown_ns: int, stamp: Stamp) -> list[Sample]:
        """The samples that show the world at `shown_ns`."""

    def close(self) -> None:  # noqa: B027 - most sources hold nothing.
        """Release what `capture` opened."""

    def first_tick(self, timeline: Timeline, time_ns: int) -> int:
        return math.ceil((time_ns - timeline.epoch_ns) / self._period_ns - self._phase)

    def instant_ns(self, timeline: Timeline, tick: int) -> int:
        return timeline.epoch_ns + round((tick + self._phase) * self._period_ns)

    def stamp(self, timeline: Timeline, tick: int) -> Stamp:
        """A tick's stamp, as a host with nothing else to do would receive it."""
        instant_ns = self.instant_ns(timeline, tick)
        device_ns = self._device_ns(timeline, instant_ns)
        if self._delay_ms is None:
            request_ns = instant_ns - HALF_ROUND_TRIP_NS
            return Stamp(instant_ns + HALF_ROUND_TRIP_NS, tick, device_ns, request_ns=request_ns)
        jitter_ns = seeded_random(self.seed, self.name, tick).expovariate(1 / MEAN_JITTER_NS)
        return Stamp(instant_ns + round(self._delay_ms * 1e6 + jitter_ns), tick, device_ns)

    def samples(self, timeline: Timeline, tick: int) -> list[Sample]:
        instant_ns = self.instant_ns(timeline, tick)
        silent: tuple[Fault, ...] = ("hang", "unplug")
        if any(timeline.fault(self.name, kind, instant_ns) for kind in silent):
            return []
        if self._is_hit_by("drops", timeline, tick):
            return []
        return self.capture(timeline, self._shown_ns(timeline, tick), self.stamp(timeline, tick))

    def _is_hit_by(self, kind: Fault, timeline: Timeline, tick: int) -> bool:
        fault = timeline.fault(self.name, kind, self.instant_ns(timeline, tick))
        return bool(
            fault and 100 * seeded_random(self.seed, self.name, kind, tick).random() < fault.amount
        )

    def _shown_ns(self, timeline: Timeline, tick: int) -> int:
        tick -= self._is_hit_by("repeats", timeline, tick)
        instant_ns = self.instant_ns(timeline, tick)
        if freeze := timeline.fault(self.name, "freeze", instant_ns):
            instant_ns = freeze.time_ns
        skew_ms = 0.0
        if skew := timeline.fault(self.name, "skew", instant_ns):
            skew_ms += skew.amount
        if drift := timeline.fault(self.name, "drift", instant_ns):
            skew_ms += drift.amount * (instant_ns - drift.time_ns) / 1e9
        if jitter := timeline.fault(self.name, "jitter", instant_ns):
            rng = seeded_random(self.seed, self.name, "jitter", instant_ns - timeline.epoch_ns)
            skew_ms += rng.gauss(0, jitter.amount)
        return instant_ns - round(skew_ms * 1e6)

    def _device_ns(self, timeline: Timeline, instant_ns: int) -> int:
        since_ns, start_ns = timeline.epoch_ns, self._clock_start_ns
        if resets := timeline.begun(self.name, "clock_reset", instant_ns):
            since_ns, start_ns = resets[-1].time_ns, 0
        device_ns = start_ns + round((instant_ns - since_ns) * self._clock_rate)
        return device_ns // CLOCK_TICK_NS * CLOCK_TICK_NS % CLOCK_WRAP_NS
