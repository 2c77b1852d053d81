"""The limit on a take's joints and signals. They are judged in memory, unlike its pictures."""

from rigd.config.station import Station
from rigd.shift.health import Health
from rigd_drivers.streams import JointStream, SignalStream

MB = 1e6
VALUE_BYTES = 8
POSITION_COPIES = 3  # That the gates make of joint positions.
LONG_TAKE_S = 300  # Few takes are longer, so a later end needs no warning.


class RowsLimit:
    """Compares `recording.max_rows_mb` with the rates at which the streams are flowing now."""

    def __init__(self, station: Station, health: Health, now_ns: int) -> None:
        self._limit_mb = station.recording.max_rows_mb
        self._journalled_bytes = health.rows_bytes
        self._bytes_per_s: dict[str, float] = {}  # By stream, with the copies.
        self._copied_bytes_per_s = 0.0
        for name, report in health.streams.items():
            stream = report.description
            if isinstance(stream, JointStream | SignalStream) and health.is_flowing(name, now_ns):
                bytes_per_s = VALUE_BYTES * len(stream.names) * (report.rate_hz or 0)
                copied = POSITION_COPIES * bytes_per_s if stream.kind == "joints" else 0
                self._bytes_per_s[name] = bytes_per_s + copied
                self._copied_bytes_per_s += copied

    def why_reached(self, elapsed_s: float) -> str | None:
        """A sentence if the take in progress has reached the limit."""
        size_mb = (self._journalled_bytes + elapsed_s * self._copied_bytes_per_s) / MB
        return self._sentence("this one has ended") if size_mb > self._limit_mb else None

    def warning(self, time_limit_s: float) -> str | None:
        """A warning if the streams would bring a take to the limit before its time is up."""
        mb_per_s = sum(self._bytes_per_s.values()) / MB
        if mb_per_s * min(time_limit_s, LONG_TAKE_S) <= self._limit_mb:
            return None
        return self._sentence(f"each will end within {self._limit_mb / mb_per_s:.0f} s")

    def _sentence(self, result: str) -> str:
        largest = max(self._bytes_per_s, key=self._bytes_per_s.__getitem__, default="a stream")
        return (
            f"A take may hold {self._limit_mb:g} MB of joints and signals, so {result}. "
            f"Make {largest} smaller or slower, or raise recording.max_rows_mb."
        )
