"""What the state machine is handed: the time, and the other processes' latest reports."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import AwareDatetime, BaseModel, JsonValue
from typing_extensions import TypedDict

from rigd.episode.meta import CheckResult
from rigd.gates.verdict import Verdict
from rigd.timing.results import Skew
from rigd.timing.rig.learned import LearnedCamera
from rigd_drivers.streams import Stream

# What the operator is asked to do.
Activity = Literal["work", "wave", "rest", "board_sweep", "board_on_table", "gripper_snap"]
# The takes whose journal a process has closed, each with what cut it short.
ClosedJournals = dict[str, str | None]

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


class Prompt(BaseModel):
    """What the shift check asks of the operator."""

    activity: Activity
    text: str
    progress: float = 0  # From 0 to 1.
    board: str | None = None  # The SPEC of the board to show.
    coverage: dict[str, list[list[bool]]] = {}  # Where each camera has seen it, by rows.


class ViewReport(BaseModel):
    """Whether a camera has moved since its reference: a fixed one's picture, or a wrist's check."""

    reference: str
    state: Literal["steady", "shaken", "moved", "unknown"]
    shift_px: float | None = None
    since_ns: int | None = None
    reason: Literal["plain", "changed"] | None = None
    moved_px: float | None = None  # Of this reference against the one before, if that is a move.
    # A wrist camera has these in place of `shift_px` and `moved_px`.
    turn_deg: float | None = None
    moved_deg: float | None = None


class StreamReport(BaseModel):
    description: Stream
    opened_ns: int
    latest_ns: int | None = None  # Arrival of its newest sample.
    rate_hz: float | None = None
    dropped: int = 0
    clock_error_ms: float = 0  # The median of the last seconds.
    latency_ms: float = 0
    view: ViewReport | None = None


class DeviceReport(BaseModel):
    kind: Literal["device"] = "device"
    streams: dict[str, StreamReport] = {}
    problem: str | None = None
    troubles: tuple[str, ...] = ()  # Recent, and survived.
    counters: dict[str, int] = {}
    cores: float = 0  # That a take would need.
    finished: ClosedJournals = {}


class CameraReport(BaseModel):
    """A camera's skew, from the windows since it or the joints last reopened, at `since_ns`."""

    since_ns: int
    live: Skew
    in_check: Skew | None = None
    steady_since_ns: int = 0  # Since then its skew has not stepped, and no clock was in doubt.


class MonitorReport(BaseModel):
    kind: Literal["monitor"] = "monitor"
    cameras: dict[str, CameraReport] = {}
    lags_ms: dict[str, float | None] = {}
    views: dict[str, ViewReport] = {}  # Of wrist cameras.
    measuring_since_ns: int | None = None
    lost: dict[str, str] = {}  # Why each take can no longer be saved.
    finished: ClosedJournals = {}


class FiledTake(TypedDict):
    """The verdict on a take that has been written to its file."""

    saved: bool
    path: str
    reason: str | None  # The message of the first refusal, whose gate and stream follow.
    gate: str | None
    stream: str | None
    flag_reasons: list[str]


def filed_take(path: str, verdict: Verdict) -> FiledTake:
    first = next(iter(verdict.refusals), None)
    return FiledTake(
        saved=verdict.saved,
        path=path,
        reason=first.message if first else None,
        gate=first.name if first else None,
        stream=first.stream if first else None,
        # The status has the outcome itself, which a label may yet change.
        flag_reasons=[flag.message for flag in verdict.flags if flag.name != "outcome"],
    )


class Retiming(BaseModel):
    """A camera's latency as its latest takes measured it again, and what that did to them."""

    replaces: AwareDatetime | None  # The `measured_at` of the latency that the newest one had.
    opened_ns: int | None = None  # And its `opened_ns`.
    latency_ms: float  # The whole of it, and not the slip.
    interval_ms: tuple[float, float]
    takes: tuple[str, ...]  # That it was measured from, oldest first.
    rescued: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()  # Which had been saved.


class FinalizerReport(BaseModel):
    kind: Literal["finalizer"] = "finalizer"
    filing: str | None = None  # The take at hand.
    filed: dict[str, FiledTake | None] = {}  # None for a journal that held nothing.
    problems: dict[str, str] = {}  # Why each take cannot be written yet.
    retimings: dict[str, Retiming] = {}  # The latest of each camera.
    # For each camera whose takes are beyond the limit and cannot be corrected: why, and the fix.
    unsteady: dict[str, str] = {}
    troubles: tuple[str, ...] = ()
    host_clock: dict[str, JsonValue] = {}
    ptp_locked: bool = False


class SurveyReport(BaseModel):
    kind: Literal["survey"] = "survey"
    since_ns: int | None = None  # Names the survey.
    prompt: Prompt | None = None
    results: list[CheckResult] | None = None


class Learning(BaseModel):
    """How far the learner is with one camera, from its motion since `since_ns`."""

    since_ns: int = 0
    progress: float = 0  # From 0 to 1.
    is_ready: bool = False  # It has the motion for an attempt, and waits only for the fit.
    is_settled: bool = False  # More motion is not worth asking for.
    learned: LearnedCamera | None = None
    skew: Skew = Skew(reason="no_evidence")  # As measured with that.


class LearnerReport(BaseModel):
    kind: Literal["learner"] = "learner"
    cameras: dict[str, Learning] = {}
    lacking: str | None = None  # The motion that the operator has yet to make, as an instruction.


ProcessReport = DeviceReport | MonitorReport | FinalizerReport | SurveyReport | LearnerReport
