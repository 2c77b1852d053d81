"""A device clock and a transport with known truth. Each scenario overrides a few defaults."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rigd.timing.clock import StreamClock
from rigd_drivers.samples import Stamp
from rigd_drivers.streams import SignalStream

BOOT_S = 86_400


def stream(**fields):
    return SignalStream(name="probe", names=("x",), units=("m",), **fields)


def nothing(time_s):
    return np.zeros_like(time_s)


def step(at_s, size_s):
    return lambda time_s: size_s * (time_s >= at_s)


@dataclass
class Scenario:
    seconds: float = 45
    rate_hz: float = 30
    drift_ppm: float = 200
    jitter_ms: float = 20
    constant_ms: float = 7
    start_s: float = 1234.5
    tick_ns: int = 1000
    wrap_ns: int | None = None
    polled: bool = False
    clock_offset_s: Callable = nothing
    extra_delay_s: Callable = nothing
    delivered: Callable = np.isfinite
    seed: int = 0

    def run(self):
        random = np.random.default_rng(self.seed)
        time_s = np.arange(0, self.seconds, 1 / self.rate_hz)
        time_s = time_s[self.delivered(time_s)]

        def transport_s():
            return (self.constant_ms + random.uniform(0, self.jitter_ms, len(time_s))) / 1e3

        host_s = np.maximum.accumulate(time_s + transport_s() + self.extra_delay_s(time_s))
        request_s = time_s - transport_s()
        device_s = time_s * (1 + self.drift_ppm / 1e6) + self.clock_offset_s(time_s)
        clock = StreamClock(stream(clock_source="device", clock_wrap_ns=self.wrap_ns))
        rows = []
        for seq, (device, host, request) in enumerate(
            zip(device_s, host_s, request_s, strict=True)
        ):
            device_ns = (int(self.start_s * 1e9) + int(device * 1e9)) // self.tick_ns * self.tick_ns
            stamp = Stamp(
                host_ns=int((BOOT_S + host) * 1e9),
                seq=seq,
                device_ns=device_ns % self.wrap_ns if self.wrap_ns else device_ns,
                request_ns=int((BOOT_S + request) * 1e9) if self.polled else None,
            )
            rows.append(clock.map(stamp))
        time_ns, device_ns, _, error_ns, reset = map(np.array, zip(*rows, strict=True))
        constant_ms = 0 if self.polled else self.constant_ms
        error_ms = np.abs(time_ns / 1e6 - (BOOT_S + time_s) * 1e3 - constant_ms)
        return Result(time_s, time_ns, device_ns, error_ms, error_ns / 1e6, list(time_s[reset]))


@dataclass
class Result:
    time_s: np.ndarray
    time_ns: np.ndarray
    device_ns: np.ndarray
    error_ms: np.ndarray
    claimed_ms: np.ndarray
    resets_s: list

    def worst_ms(self, after_s):
        return self.error_ms[self.time_s >= after_s].max()

    def worst_claim_ms(self, after_s):
        return self.claimed_ms[self.time_s >= after_s].max()

    @property
    def honest_share(self):
        return np.mean(self.error_ms <= self.claimed_ms + 0.002)

    @property
    def ordered(self):
        return bool((np.diff(self.time_ns) > 0).all())
