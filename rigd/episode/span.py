"""When a take runs."""

from dataclasses import dataclass

MARGIN_NS = 1_000_000_000  # Of joints and signals, on each side of a take.


@dataclass(frozen=True)
class Span:
    """A take's ID, and when it runs."""

    id: str
    start_ns: int
    stop_ns: int | None = None  # None while it is being recorded.

    def is_past(self, time_ns: int) -> bool:
        return self.stop_ns is not None and time_ns >= self.stop_ns
