"""Turn a stream's raw stamps into station time. docs/clocks.md explains the method."""

from typing import NamedTuple

from rigd.timing.clock_device import DeviceClock
from rigd_drivers.samples import Stamp
from rigd_drivers.streams import Stream

LEAST_STEP_NS = 1_000  # Keeps times rising, by too little to matter.
JITTER_SAMPLES = 64  # About two seconds of frames, so the figure follows a change of load.


class MappedStamp(NamedTuple):
    """A stamp in station time, with its counters unwrapped."""

    time_ns: int  # Of the event, on the station clock. The stream's latency is still in it.
    device_ns: int | None  # Unwrapped.
    seq: int  # Unwrapped.
    error_ns: int  # How far `time_ns` may be off, beside the constant latency.
    reset: bool  # The device's clock jumped, and its mapping starts again here.


class StreamClock:
    """Maps the stamps of one stream, in their order of arrival, from one opening of its device."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._device: DeviceClock | None = None
        self._jitter = _ArrivalJitter()
        self._last: MappedStamp | None = None
        self._last_host_ns = 0

    def map(self, stamp: Stamp) -> MappedStamp:
        device_ns = self._unwrap_device(stamp)
        seq = self._unwrap_seq(stamp, device_ns)
        time_ns, error_ns, reset = self._estimate(stamp, device_ns, seq)
        time_ns += stamp.to_event_ns
        ordered_ns = self._keep_order(time_ns, device_ns, stamp, reset)
        self._last = MappedStamp(ordered_ns, device_ns, seq, error_ns + ordered_ns - time_ns, reset)
        self._last_host_ns = stamp.host_ns
        return self._last

    def _estimate(self, stamp: Stamp, device_ns: int | None, seq: int) -> tuple[int, int, bool]:
        """The station time, its error, and whether the device's clock jumped."""
        source = self._stream.clock_source
        if source == "device" and device_ns is not None:
            sample = device_ns, stamp.host_ns, stamp.request_ns
            reset = self._device is not None and self._device.is_broken_by(*sample)
            if self._device is None or reset:
                self._device = DeviceClock(device_ns, stamp.host_ns)
            return *self._device.map(*sample), reset
        if source == "driver" and stamp.station_ns is not None:
            return stamp.station_ns, stamp.station_error_ns, False
        if source != "arrival" and stamp.request_ns is not None:
            half_ns = (stamp.host_ns - stamp.request_ns) // 2
            return stamp.request_ns + half_ns, abs(half_ns), False
        if self._last is not None:
            self._jitter.add(stamp.host_ns - self._last_host_ns, seq - self._last.seq)
        return stamp.host_ns, self._jitter.error_ns, False

    def _keep_order(self, time_ns: int, device_ns: int | None, stamp: Stamp, reset: bool) -> int:
        """The time, kept from going back when only the fit moved. A device's own step shows."""
        last = self._last
        if last is None or last.device_ns is None or device_ns is None:
            return time_ns
        if self._stream.clock_source != "device":
            return time_ns
        step_ns = device_ns - last.device_ns
        same_tick = step_ns == 0 and stamp.request_ns is not None
        if reset or step_ns > 0 or same_tick:
            return max(time_ns, last.time_ns + LEAST_STEP_NS)
        return last.time_ns + step_ns

    def _unwrap_device(self, stamp: Stamp) -> int | None:
        wrap_ns, last = self._stream.clock_wrap_ns, self._last
        if stamp.device_ns is None or not wrap_ns or last is None or last.device_ns is None:
            return stamp.device_ns
        expected_ns = last.device_ns + stamp.host_ns - self._last_host_ns
        return _nearest(stamp.device_ns, wrap_ns, expected_ns)

    def _unwrap_seq(self, stamp: Stamp, device_ns: int | None) -> int:
        wrap, last = self._stream.seq_wrap, self._last
        if not wrap or last is None:
            return stamp.seq
        steps = 1
        if device_ns is not None and last.device_ns is not None and self._stream.rate_hz:
            steps = max(round((device_ns - last.device_ns) * self._stream.rate_hz / 1e9), 1)
        return _nearest(stamp.seq, wrap, last.seq + steps)


class _ArrivalJitter:
    """Estimates the error of arrival times from their unevenness, which is its only sign."""

    def __init__(self) -> None:
        self._count = 0
        self._period_ns = 0.0
        self._deviation_ns = 0.0

    @property
    def error_ns(self) -> int:
        # For even or normal jitter, 1.5 mean deviations of the interval hold nine in ten errors.
        return round(1.5 * self._deviation_ns)

    def add(self, interval_ns: int, steps: int) -> None:
        steps = max(steps, 1)
        self._count = min(self._count + 1, JITTER_SAMPLES)
        self._period_ns += (interval_ns / steps - self._period_ns) / self._count
        # One long silence is a gap, which has its own gate.
        deviation_ns = min(abs(interval_ns - steps * self._period_ns), self._period_ns)
        self._deviation_ns += (deviation_ns - self._deviation_ns) / self._count


def _nearest(raw: int, wrap: int, expected: int) -> int:
    """The value closest to `expected` that a counter would show as `raw`."""
    return expected + (raw - expected + wrap // 2) % wrap - wrap // 2
