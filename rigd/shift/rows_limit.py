"""The limit on a take's joints and signals. They are judged in memory, unlike its pictures."""

from rigd.config.station import Station
from rigd.shift.health import Health
from rigd_drivers.streams import JointStream, SignalStream

MB = 1e6
VALUE_BYTES = 8
POSITION_WEIGHT = 4  # The gates make copies of joint positions.
LONG_TAKE_S = 300  # Few takes are longer, so a later end needs no warning.


def why_rows_are_full(
    station: Station, health: Health, elapsed_s: float, now_ns: int
) -> str | None:
    """A sentence if the take in progress has reached the limit."""
    positions_bytes = elapsed_s * sum(_bytes_per_s(health, "joints", now_ns).values())
    size_bytes = health.rows_bytes + (POSITION_WEIGHT - 1) * positions_bytes
    if size_bytes <= station.recording.max_rows_mb * MB:
        return None
    return _sentence(station, health, "this one has ended", now_ns)


def rows_limit_warning(
    station: Station, health: Health, time_limit_s: float, now_ns: int
) -> str | None:
    """A warning if the streams would bring a take to the limit before its time is up."""
    rate, limit = sum(_weights(health, now_ns).values()), station.recording.max_rows_mb * MB
    if rate * min(time_limit_s, LONG_TAKE_S) <= limit:
        return None
    return _sentence(station, health, f"each will end within {limit / rate:.0f} s", now_ns)


def _sentence(station: Station, health: Health, result: str, now_ns: int) -> str:
    weights = _weights(health, now_ns)
    largest = max(weights, key=weights.__getitem__, default="a stream")
    return (
        f"A take may hold {station.recording.max_rows_mb:g} MB of joints and signals, so {result}. "
        f"Make {largest} smaller or slower, or raise recording.max_rows_mb."
    )


def _weights(health: Health, now_ns: int) -> dict[str, float]:
    joints = _bytes_per_s(health, "joints", now_ns)
    weighted = {name: POSITION_WEIGHT * rate for name, rate in joints.items()}
    return weighted | _bytes_per_s(health, "signal", now_ns)


def _bytes_per_s(health: Health, kind: str, now_ns: int) -> dict[str, float]:
    return {
        name: VALUE_BYTES * len(stream.description.names) * (stream.rate_hz or 0)
        for name, stream in health.streams.items()
        if isinstance(stream.description, JointStream | SignalStream)
        and stream.description.kind == kind
        and health.is_flowing(name, now_ns)
    }
