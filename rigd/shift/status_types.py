"""The keys and types of the station's status, as `rigd status --json` prints it."""

from typing import Literal

from pydantic import JsonValue
from typing_extensions import TypedDict

from rigd.episode.meta import CheckPart
from rigd.gates.recording import Outcome, Termination
from rigd.shift.outputs import Announcement
from rigd.shift.reports import Activity, FiledTake

State = Literal["starting", "idle", "checking", "ready", "recording", "blocked"]


class ShiftStatus(TypedDict):
    id: str
    operator: str
    held_out: bool
    rig_revision: int | None
    unexplained_changes: list[str]


class PromptStatus(TypedDict):
    """A `Prompt`, as JSON."""

    activity: Activity
    text: str
    progress: float
    board: str | None
    coverage: dict[str, list[list[bool]]]


class ResultStatus(TypedDict):
    """A `CheckResult`, as JSON."""

    part: CheckPart
    subject: str | None
    verdict: str
    message: str
    warning: str | None
    figures: dict[str, JsonValue]
    previous_figures: dict[str, JsonValue]
    checked_at: str | None


class CheckStatus(TypedDict):
    began_ns: int
    verdict: Literal["pass", "fail"] | None  # None while it runs.
    part: CheckPart | None
    prompt: PromptStatus | None
    results: list[ResultStatus]


class ZoneStatus(TypedDict):
    name: str
    polygon: tuple[tuple[float, ...], ...]


class ResetStepStatus(TypedDict):
    text: str
    photo: str | None
    camera: str | None
    zones: list[ZoneStatus]


class CardStatus(TypedDict):
    id: str
    instruction: str
    success: str | None
    reset_steps: list[ResetStepStatus]
    variation: dict[str, str]
    done: int
    target: int | None


class TakeStatus(TypedDict):
    id: str
    elapsed_s: float
    time_limit_s: float
    lost: str | None


class EndedTake(TypedDict):
    id: str
    outcome: Outcome | None
    termination: Termination | None


class UnjudgedTake(EndedTake):
    saved: None
    problem: str | None  # Why it cannot be filed yet.


class JudgedTake(EndedTake, FiledTake):
    pass


class CameraStatus(TypedDict):
    skew_ms: float | None
    interval_ms: list[float] | None
    verdict: str
    reason: str | None
    limit_ms: float
    view: str | None
    latency_ms: float | None


class ArmStatus(TypedDict):
    lag_ms: float | None


class StreamStatus(TypedDict):
    kind: str
    flowing: bool
    rate_hz: float | None
    declared_rate_hz: float | None
    dropped: int
    clock_source: str


class DiskStatus(TypedDict):
    free_gb: float
    hours_left: float | None


class Status(TypedDict):
    state: State
    reasons: list[str]  # Why it is blocked.
    warnings: list[str]
    station: str
    shift: ShiftStatus | None
    check: CheckStatus | None
    check_is_due: bool
    task: str
    card: CardStatus | None
    cards: list[str]
    take: TakeStatus | None
    awaits_label: bool
    episodes: list[JudgedTake | UnjudgedTake]
    cameras: dict[str, CameraStatus]
    arms: dict[str, ArmStatus]
    streams: dict[str, StreamStatus]
    counters: dict[str, dict[str, int]]  # By process.
    disk: DiskStatus
    processes: dict[str, int]  # Each one's PID.
    announcements: list[Announcement]
