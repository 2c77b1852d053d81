"""What the state machine puts out: announcements for the operator, and writes for the disk."""

from collections import deque
from typing import Literal, Protocol

from typing_extensions import TypedDict

from rigd.episode.meta import Labels, Meta
from rigd.episode.records import MetaChanges
from rigd.shift.cards.tally import Note
from rigd.shift.shift_log import ShiftEntry
from rigd_calib.model import Calibration

AnnouncementKind = Literal[
    "start", "success", "failure", "discard", "stop", "saved", "refused", "lost",
    "corrected", "ready", "blocked", "prompt", "notice",
]  # fmt: skip


class Announcement(TypedDict):
    number: int  # Counts from the daemon's start.
    kind: AnnouncementKind
    text: str
    episode: str | None


class Announcer:
    """Keeps what the operator is told. Every change of state is, so that a missed tap is noticed.

    It also goes to the system's log, which no erasure reaches, so it names no person or consent.
    """

    def __init__(self) -> None:
        self.recent: deque[Announcement] = deque(maxlen=32)

    def say(self, kind: AnnouncementKind, text: str, episode: str | None = None) -> None:
        number = self.recent[-1]["number"] + 1 if self.recent else 1
        self.recent.append(Announcement(number=number, kind=kind, text=text, episode=episode))


class ShiftWriter(Protocol):
    """Writes what the state machine wants kept. No method raises, or waits for the disk."""

    def begin_take(self, meta: Meta, calibration: Calibration | None) -> None: ...

    def amend_take(self, take_id: str, changes: MetaChanges) -> None:
        """Set keys of the take's metadata."""

    def end_take(self, take_id: str) -> None: ...

    def label(self, episode_id: str, labels: Labels, by: str) -> None: ...

    def log(self, shift_id: str, entry: ShiftEntry) -> None: ...

    def note(self, note: Note) -> None: ...
