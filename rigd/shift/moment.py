"""The time, as it is handed to code that reads no clock."""

from dataclasses import dataclass
from datetime import datetime

SECOND_NS = 1_000_000_000


@dataclass(frozen=True)
class Moment:
    """The time on each of the host's clocks, for code that reads none itself."""

    station_ns: int
    slept_ns: int  # How long the machine has been suspended since it booted.
    wall: datetime
    boot_id: str

    @property
    def uptime_ns(self) -> int:
        return self.station_ns + self.slept_ns
