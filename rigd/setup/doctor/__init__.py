"""`rigd doctor`: checks the machine and every device together, and names each fix."""

from dataclasses import dataclass

from rigd_drivers.driver import Level


@dataclass(frozen=True)
class Note:
    """One line of the doctor's report."""

    check: str
    subject: str | None  # A device, a stream or a path; None for the machine.
    level: Level
    message: str  # Unless all is well, it ends with the fix.
