"""All that the state machine has written down. The daemon does the writing."""

from typing import Protocol

from rigd.episode.meta import Labels, Meta
from rigd.episode.records import MetaChanges
from rigd.shift.cards.tally import Note
from rigd.shift.shift_log import Entry
from rigd_calib.model import Calibration


class ShiftWriter(Protocol):
    """No method raises, or waits for the disk."""

    def begin_take(self, meta: Meta, calibration: Calibration | None) -> None: ...

    def amend_take(self, take_id: str, changes: MetaChanges) -> None:
        """Set keys of the take's metadata."""

    def end_take(self, take_id: str) -> None: ...

    def label(self, episode_id: str, labels: Labels, by: str) -> None: ...

    def log(self, shift_id: str, entry: Entry) -> None: ...

    def note(self, note: Note) -> None: ...
