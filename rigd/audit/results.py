"""The results of an audit. `rigd audit --json` prints those of episodes and of cameras."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel, Field, InstanceOf

from rigd.audit.moves import Placement
from rigd.audit.rigs import CameraKey, Learning
from rigd.gates.verdict import Effect, Finding, Number, Verdict
from rigd.timing.results import Method, Skew
from rigd.timing.window import Window

Point = tuple[float, float]


class ChangeResult(BaseModel):
    kind: Literal["step", "drift"]
    size_ms: Number
    at_s: Number


class CameraResult(BaseModel):
    skew_ms: Number = None
    interval_ms: tuple[Number, Number] | None = None
    verdict: Literal["pass", "fail", "unknown"] = "unknown"
    reason: str | None = None
    limit_ms: Number = None
    jitter_ms: Number = None
    change: ChangeResult | None = None
    method: Method | None = None
    why_no_model: str | None = None  # Why the number is not the rigid model's.

    @classmethod
    def of(cls, skew: Skew, finding: Finding, start_ns: int, why_no_model: str | None) -> Self:
        change = skew.change and ChangeResult(
            kind=skew.change.kind,
            size_ms=skew.change.size_ms,
            at_s=(skew.change.time_ns - start_ns) / 1e9,
        )
        return cls(
            skew_ms=skew.skew_ms,
            interval_ms=skew.interval_ms,
            verdict=finding.verdict,
            reason=finding.reason,
            limit_ms=finding.limit,
            jitter_ms=skew.jitter_ms,
            change=change,
            method=skew.method,
            why_no_model=why_no_model,
        )


class EpisodeResult(BaseModel):
    episode: int
    id: str
    saved: bool
    lag_ms: Number = None
    cameras: dict[str, CameraResult] = {}
    gates: tuple[Finding, ...] = ()
    damaged: str | None = None  # Why it could not be read.
    duration_s: Number = None
    task: str = ""
    notes: tuple[str, ...] = ()  # How it was read, and what about it no gate covers.
    stored: Verdict | None = None  # What rigd said when it recorded the episode.

    @property
    def complaints(self) -> list[Finding]:
        return [finding for finding in self.gates if finding.effect != "none"]

    @property
    def status(self) -> Literal["saved", "flagged", "refused", "damaged"]:
        if self.damaged:
            return "damaged"
        return "refused" if not self.saved else "flagged" if self.complaints else "saved"

    def with_damage(self, why: str, unmeasured: Iterable[str]) -> Self:
        """This result, refused for damage that kept the `unmeasured` cameras from being read."""
        finding = Finding(name="complete", verdict="fail", effect="refuse", message=why)
        gates = finding, *(each for each in self.gates if each.name != "complete")
        cameras = self.cameras | {name: CameraResult(reason="no_evidence") for name in unmeasured}
        changes = {"saved": False, "damaged": why, "gates": gates, "cameras": cameras}
        return self.model_copy(update=changes)


class Trace(BaseModel):
    """One joint of an arm against time, by role."""

    joint: str
    roles: dict[str, list[Point]]


class Figures(BaseModel):
    """An episode's illustrations for the HTML report."""

    pictures: dict[str, str] = {}  # By camera, a JPEG in base 64.
    skews: dict[str, list[tuple[float, float, Point]]] = {}  # Time, skew and interval.
    traces: dict[str, Trace] = {}  # By arm.


@dataclass(frozen=True)
class Seen:
    """Where an episode's cameras stood, to compare with the station's episode before."""

    station: str
    check: str
    placements: Mapping[str, Placement]  # By camera.
    effects: Mapping[str, Effect]  # By camera, of a move since that check.


class EpisodeAudit(BaseModel):
    """What a worker sends back for one episode."""

    result: EpisodeResult
    figures: Figures = Figures()
    windows: dict[str, list[InstanceOf[Window]]] = Field({}, exclude=True)  # By camera, to pool.
    learnings: dict[str, InstanceOf[Learning]] = Field({}, exclude=True)  # By camera.
    # The cameras that the audit should learn anew, and those that its learnings fitted.
    lost: frozenset[CameraKey] = Field(frozenset(), exclude=True)
    fitted: frozenset[CameraKey] = Field(frozenset(), exclude=True)
    seen: InstanceOf[Seen] | None = Field(None, exclude=True)
