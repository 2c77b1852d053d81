"""What can be wrong between a joint and its command, and how far apart contact may hold them."""

import math
from dataclasses import dataclass
from typing import Literal

from rigd.gates.following.traces import Trace

AWAY_RAD = math.radians(7)  # Friction, play and weight part the two by less.
FAR_RAD = math.radians(15)
# Contact loads several joints at once, and a fault strikes one. So a joint that is off its command
# together with others must be this many times further off to prove anything.
TOGETHER_RATIO = 2

Kind = Literal[
    "swapped",
    "opposite",
    "reversed",
    "zero_command",
    "still_command",
    "dead",
    "stuck",
    "clipped",
    "swinging",
    "astray",
    "unrelated",
]


@dataclass(frozen=True)
class Fault:
    kind: Kind
    trace: Trace
    rows: slice
    size: float = 0.0  # In the trace's unit.
    other: Trace | None = None  # Whose command it follows.

    @property
    def from_s(self) -> float:
        return float(self.trace.time_s[self.rows][0])

    @property
    def length_s(self) -> float:
        return float(self.trace.time_s[self.rows][-1]) - self.from_s

    @property
    def is_throughout(self) -> bool:
        return covers_all(self.trace, self.rows)


def covers_all(trace: Trace, rows: slice) -> bool:
    return len(trace.time_s[rows]) >= 0.95 * len(trace.time_s)
