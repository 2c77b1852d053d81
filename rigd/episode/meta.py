"""An episode's `/meta`. docs/schemas/meta.json is generated from these models."""

from typing import Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, JsonValue

from rigd.episode.learned_geometry import LearnedGeometry
from rigd.gates.recording import Incident, Outcome, Termination
from rigd.timing.results import Method
from rigd.timing.rig.learned import LearnedCamera
from rigd_drivers.streams import Stream

FailureClass = Literal[
    "operator_mistake", "robot_fault", "perception", "collision", "task_failure", "ambiguous"
]
CheckPart = Literal["devices", "latency", "sync", "view", "geometry", "rest"]


class Stored(BaseModel):
    """The base of every model that is stored. Keys from a later release are kept, not refused."""

    model_config = ConfigDict(frozen=True, extra="allow")


class Mark(Stored):
    time_ns: int
    text: str


class Segment(Stored):
    start_ns: int
    stop_ns: int
    kind: str
    text: str = ""
    stream: str | None = None


class Card(Stored):
    """The task card that dealt this take."""

    id: str
    family: str | None = None
    version: str  # Of the protocol.
    sha256: str


class Latency(Stored):
    latency_ms: float  # Already subtracted in `time_ns`.
    source: Literal["measured", "declared", "off"]
    interval_ms: tuple[float, float] | None = None
    followed_arms: tuple[str, ...] = ()
    confirmed: bool = True  # False from a reopening until motion shows that it still holds.
    measured_at: AwareDatetime | None = None
    from_takes: int = 0  # How many takes it was measured again from. 0 if a check measured it.
    method: Method | None = None  # The estimator that the check used.
    systematic_ms: float = 0  # The part of the interval that more motion would not lessen.
    opened_ns: int | None = None  # When the camera, or the joints, were last opened.


class CheckResult(Stored):
    """One part of the shift check, for one camera or arm, or for the station."""

    part: CheckPart
    subject: str | None = None
    verdict: Literal["pass", "fail", "unknown", "off"]
    message: str = ""
    warning: str | None = None
    figures: dict[str, JsonValue] = {}
    previous_figures: dict[str, JsonValue] = {}  # From the check before this one.
    checked_at: AwareDatetime | None = None


class Assignment(Stored):
    """What the operator was asked to do."""

    task: str = ""
    card: Card | None = None
    scene: str | None = None
    variation: dict[str, str] = {}
    held_out: bool = False


class Meta(Assignment):
    id: str
    start_ns: int
    stop_ns: int
    boot_id: str
    started_at: AwareDatetime

    station: str
    rig_revision: int
    shift: str
    operator: str
    consent: str | None = None

    outcome: Outcome | None = None
    failure_class: FailureClass | None = None
    termination: Termination = "interrupted"
    interruption: str | None = None  # What cut the take short.
    lost: str | None = None  # Why the operator was told that it could not be saved.
    marks: tuple[Mark, ...] = ()
    segments: tuple[Segment, ...] = ()

    required_streams: tuple[str, ...]
    streams: dict[str, Stream] = {}
    latencies: dict[str, Latency]
    learned: dict[str, LearnedCamera] = {}  # By camera: what its pictures were timed with.
    learned_geometry: dict[str, LearnedGeometry] = {}  # Of those that have a model.
    timed_by: dict[str, Method] = {}  # The estimator that gave each camera's skew a number.
    incidents: tuple[Incident, ...] = ()
    counters: dict[str, dict[str, int]] = {}  # Of retries, damaged packets and such, by device.

    calibrated: bool
    check: tuple[CheckResult, ...]
    check_problem: str | None = None
    host_clock: dict[str, JsonValue] = {}
    configuration: dict[str, JsonValue]
    configuration_sha256: str
    task_gates: dict[str, JsonValue] = {}  # A task card's limits, laid over the station's.
    software: dict[str, str]


class Labels(Stored):
    """What a reviewer can say of an episode. In a log entry, only the fields that are set count."""

    outcome: Outcome | None = None
    failure_class: FailureClass | None = None
    task: str = ""
    paraphrases: tuple[str, ...] = ()
    segments: tuple[Segment, ...] = ()
    notes: str = ""
    person_in_view: bool = False
