"""What the supervisor tells the other processes.

Orders state how things should be, not what to do next, and they repeat. So a process that was
restarted, or missed some, needs nothing but the next ones.
"""

from pydantic import BaseModel

from rigd.episode.meta import CheckPart
from rigd.episode.records import LateIncident, TakeSpan
from rigd.gates.rules import GateTables
from rigd.shift.latency_step import LearnOrder
from rigd.shift.reports import Activity
from rigd.timing.rig.learned import LearnedCamera


class SurveyOrder(BaseModel):
    part: CheckPart
    subjects: tuple[str, ...]
    since_ns: int


class Orders(BaseModel):
    takes: tuple[TakeSpan, ...] = ()  # To be journalled.
    task_gates: GateTables = {}  # Of the take in progress.
    to_file: tuple[str, ...] = ()
    latencies_ms: dict[str, float] = {}
    learned: dict[str, LearnedCamera] = {}  # What each camera is timed with.
    followed_arms: dict[str, tuple[str, ...]] = {}
    measuring_since_ns: int | None = None  # While latency is being measured.
    to_learn: dict[str, LearnOrder] = {}  # By camera.
    references: dict[str, str] = {}  # The name of the view that each camera is watched against.
    new_reference: str | None = None  # One that is to be taken now.
    late_incidents: tuple[LateIncident, ...] = ()  # For takes that are already filed.
    survey: SurveyOrder | None = None
    between_shifts: bool = False
    activity: Activity = "work"
