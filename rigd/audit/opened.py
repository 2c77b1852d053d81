"""An open episode, whichever recorder made it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from rigd.gates.recording import Recording
from rigd.gates.rules import Rules
from rigd.gates.verdict import Verdict
from rigd.timing.rig.learned import LearnedCamera
from rigd_calib.model import Calibration
from rigd_drivers.frames import FrameSource


@dataclass(frozen=True)
class Origin:
    """What one of rigd's own episodes says of its rig. Another recorder's says nothing."""

    station: str = ""
    rig: str = ""  # The same in episodes that may be learned from together.
    check: str = ""  # The same in episodes after one shift check.
    is_watched: bool = False  # Whether its station refuses takes after a camera's move.
    calibration: Calibration | None = None
    carriers: Mapping[str, str] = field(default_factory=dict)  # The arm of each wrist camera.
    learned: Mapping[str, LearnedCamera] = field(default_factory=dict)  # By camera.


@dataclass(frozen=True)
class AuditInput:
    """An open episode, with the rules that it is judged by."""

    recording: Recording
    rules: Rules
    frames: Mapping[str, FrameSource]  # By stream.
    task: str
    notes: tuple[str, ...] = ()
    stored: Verdict | None = None
    unopened: Mapping[str, str] = field(default_factory=dict)  # Cameras, each with why.
    origin: Origin = field(default_factory=Origin)
