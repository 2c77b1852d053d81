"""The span of a take, and the records that the daemon's processes write to its journals."""

from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from pydantic import JsonValue

from rigd.episode.meta import FailureClass
from rigd.gates.recording import Incident, IncidentKind, Outcome, Termination
from rigd.timing.window import PackedWindow

Packet = tuple[bytes, bool]  # An encoded picture, and whether it is a keyframe.

MARGIN_NS = 1_000_000_000  # Of joints and signals, on each side of a take.


@dataclass(frozen=True)
class TakeSpan:
    """A take's ID, and when it runs."""

    id: str
    start_ns: int
    stop_ns: int | None = None  # None while it is being recorded.

    def is_past(self, time_ns: int) -> bool:
        return self.stop_ns is not None and time_ns >= self.stop_ns


@dataclass(frozen=True)
class LateIncident:
    """An incident that was proven only after some of its takes were filed."""

    incident: Incident  # Its time is the last at which all was known to be well.
    until_ns: int  # When it was found.
    boot_id: str


class IncidentFields(TypedDict):
    time_ns: int
    stream: str | None
    kind: IncidentKind
    message: str


class MarkFields(TypedDict):
    time_ns: int
    text: str


class SkewChangeFields(TypedDict):
    kind: Literal["step", "drift"]
    size_ms: float
    time_ns: int


class MetaChanges(TypedDict, total=False):
    """The keys of `Meta` that are set after a take has begun."""

    stop_ns: int
    termination: Termination
    outcome: Outcome | None
    failure_class: FailureClass | None
    check_problem: str | None
    interruption: str
    lost: str
    marks: list[MarkFields]
    incidents: list[IncidentFields]


class BeginRecord(TypedDict):
    """Opens the supervisor's journal, with the take's `Meta` and `Calibration` as JSON."""

    type: Literal["begin"]
    meta: str
    calibration: str | None


class AmendRecord(TypedDict):
    type: Literal["amend"]
    changes: MetaChanges


class StreamRecord(TypedDict):
    """Describes a stream, before its rows."""

    type: Literal["stream"]
    stream: dict[str, JsonValue]  # A `Stream`, which the reader validates.
    codec: NotRequired[str]


class RowsRecord(TypedDict):
    """A packed `Rows`, in a journal or on a worker's topic."""

    type: Literal["rows"]
    stream: str
    columns: dict[str, bytes]
    measures: dict[str, bytes]
    packets: NotRequired[list[Packet]]  # Only in a journal.
    points: NotRequired[list[bytes]]  # A packed `Points`, only on a topic.
    picture: NotRequired[tuple[int, bytes]]  # The width and bytes of what was tracked, likewise.


class IncidentRecord(TypedDict):
    type: Literal["incident"]
    incident: IncidentFields


class WindowsRecord(TypedDict):
    """Skew windows that the monitor has solved."""

    type: Literal["windows"]
    windows: list[PackedWindow]


class AlarmRecord(TypedDict):
    """A change of a camera's skew that the monitor saw during the take."""

    type: Literal["alarm"]
    camera: str
    change: SkewChangeFields


class EndRecord(TypedDict):
    """Closes a journal as complete. A take is refused if one of its journals lacks this."""

    type: Literal["end"]
    counters: dict[str, int]


EvidenceRecord = WindowsRecord | AlarmRecord  # The episode's file keeps these.
JournalRecord = (
    BeginRecord
    | AmendRecord
    | StreamRecord
    | RowsRecord
    | IncidentRecord
    | EvidenceRecord
    | EndRecord
)


def incident_record(incident: Incident) -> IncidentRecord:
    fields = IncidentFields(
        time_ns=incident.time_ns,
        stream=incident.stream,
        kind=incident.kind,
        message=incident.message,
    )
    return {"type": "incident", "incident": fields}
