"""What the doctor reports."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "warning", "problem"]  # A problem would keep episodes from being saved.


@dataclass(frozen=True)
class Note:
    check: str
    subject: str | None  # A device, a stream or a path; None for the machine.
    level: Level
    message: str  # Unless all is well, it ends with the fix.
