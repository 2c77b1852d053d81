"""The entries of a shift's log, and the state that they add up to. See docs/episode-format.md."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import AwareDatetime, Field, JsonValue, TypeAdapter, ValidationError

from rigd.episode.meta import CheckPart, CheckResult, Latency, Stored
from rigd.store.recalls import Recall, stand_in
from rigd.timing.rig.learned import LearnedCamera

CheckItem = tuple[CheckPart, str | None]  # A part of the check, and its camera or arm.

REMEMBERED_SHIFTS = 10


class Rig(Stored):
    """The parts of a station that may not change without a new rig revision."""

    setup: dict[str, JsonValue] = {}
    firmware: dict[str, str] = {}  # By stream.
    calibration: str | None = None


class RigRevision(Stored):
    number: int
    rig: Rig
    changes: tuple[str, ...] = ()
    reason: str | None = None


class _Entry(Stored):
    at: AwareDatetime


class Started(_Entry):
    event: Literal["started"] = "started"
    format_version: Literal[1] = 1
    shift: str
    station: str
    operator: str
    consent: str | None = None
    held_out: bool = False
    revision: RigRevision | None = None  # As the last shift left it.


class HandedOver(_Entry):
    event: Literal["handed_over"] = "handed_over"
    operator: str
    consent: str | None = None


class Instructed(_Entry):
    event: Literal["instructed"] = "instructed"
    task: str | None  # Typed, in place of any task card. None takes it back.


class Checked(_Entry):
    event: Literal["checked"] = "checked"
    boot_id: str
    uptime_ns: int
    fingerprint: str  # Of all that the result depends on.
    result: CheckResult
    learned: LearnedCamera | None = None  # What a latency was measured with.


class Retimed(_Entry):
    """A camera's latency was measured again, from takes."""

    event: Literal["retimed"] = "retimed"
    camera: str
    latency: Latency
    takes: tuple[str, ...]
    message: str


class Revised(_Entry):
    event: Literal["revised"] = "revised"
    revision: RigRevision


class Ended(_Entry):
    event: Literal["ended"] = "ended"


ShiftEntry = Started | HandedOver | Instructed | Checked | Retimed | Revised | Ended
ENTRY: TypeAdapter[ShiftEntry] = TypeAdapter(Annotated[ShiftEntry, Field(discriminator="event")])


class Author(NamedTuple):
    """An operator, and the consent that they were under when they typed something."""

    operator: str
    consent: str | None
    at: datetime


@dataclass
class ShiftLog:
    """The state after the entries so far: the open shift, its checks, and the rig's revision."""

    shift: Started | None = None
    last_shift_id: str = ""  # Open or ended.
    task: str | None = None  # Typed in the open shift.
    task_author: Author | None = None  # Who typed it. A task outlasts a hand-over.
    revision: RigRevision | None = None
    checks: dict[CheckItem, Checked] = field(default_factory=dict)  # Of the open shift.
    passed: dict[CheckItem, Checked] = field(default_factory=dict)  # The latest, of any shift.
    retimed: dict[str, Latency] = field(default_factory=dict)  # By camera, since it last passed.
    consents: dict[str, str] = field(default_factory=dict)  # The latest, by operator's stand-in.

    def apply(self, entry: ShiftEntry) -> None:
        if isinstance(entry, Started | HandedOver) and entry.consent:
            self.consents[stand_in(entry.operator)] = entry.consent
        match entry:
            case Started():
                self.shift, self.revision, self.checks = entry, entry.revision, {}
                self.task = None
                self.last_shift_id = entry.shift
            case HandedOver() if self.shift:
                successor = {"operator": entry.operator, "consent": entry.consent}
                self.shift = self.shift.model_copy(update=successor)
            case Instructed() if self.shift:
                operator, consent = self.shift.operator, self.shift.consent
                consent = consent or self.consents.get(stand_in(operator))
                self.task, self.task_author = entry.task, Author(operator, consent, entry.at)
            case Checked(result=result):
                self.checks[result.part, result.subject] = entry
                if result.verdict == "pass":
                    self.passed[result.part, result.subject] = entry
                    if result.part == "latency" and result.subject:
                        self.retimed.pop(result.subject, None)
            case Retimed():
                self.retimed[entry.camera] = entry.latency
            case Revised():
                self.revision = entry.revision
            case Ended():
                self.shift, self.task, self.checks = None, None, {}

    def task_is_erased(self, recalls: Iterable[Recall]) -> bool:
        """Whether an erasure covers the author of the typed task, and so the task too."""
        if self.task is None or self.task_author is None:
            return False
        operator, consent, typed_at = self.task_author
        return any(
            recall.fits("consent", consent) if consent else recall.is_also(operator)
            for recall in recalls
            if recall.erase and typed_at.timestamp() < recall.span_s[1]
        )

    def measured_latency(self, camera: str) -> Latency | None:
        if camera in self.retimed:
            return self.retimed[camera]
        if (checked := self.passed.get(("latency", camera))) is None:
            return None
        origin = {"source": "measured", "measured_at": checked.at}
        return Latency.model_validate(checked.result.figures | origin)


def rig_changes(old: Rig, new: Rig) -> tuple[str, ...]:
    changes = [
        f"setup.{key}: {old.setup.get(key)!r} to {new.setup.get(key)!r}"
        for key in sorted(old.setup.keys() | new.setup.keys())
        if old.setup.get(key) != new.setup.get(key)
    ]
    changes += [
        f"firmware of {stream}: {old.firmware.get(stream)} to {new.firmware.get(stream)}"
        for stream in sorted(old.firmware.keys() | new.firmware.keys())
        if old.firmware.get(stream) != new.firmware.get(stream)
    ]
    if old.calibration != new.calibration:
        changes.append(f"calibration: {old.calibration} to {new.calibration}")
    return tuple(changes)


def entries_in(logs: Iterable[bytes]) -> Iterator[ShiftEntry]:
    for log in logs:
        for line in log.splitlines():
            with suppress(ValidationError):  # Torn by a crash, or an event of a later release.
                yield ENTRY.validate_json(line)


def entries_to_resume(logs: Sequence[Path]) -> list[ShiftEntry]:
    """The entries that a new daemon needs: the latest shifts', and earlier ones with a consent."""
    earlier, latest = logs[:-REMEMBERED_SHIFTS], logs[-REMEMBERED_SHIFTS:]
    lines = (line for log in earlier for line in log.read_bytes().splitlines())
    consents = entries_in(line for line in lines if b'"consent"' in line)
    return [*consents, *entries_in(log.read_bytes() for log in latest)]
