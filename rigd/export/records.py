"""What an export's provenance says of each episode. docs/export.md describes it."""

from typing import Any

from pydantic import BaseModel

from rigd.store.corrections import Correction

Statistics = dict[str, dict[str, list[Any]]]


class SkewRecord(BaseModel, frozen=True):
    """The best estimate of a camera's skew in an episode, after its correction."""

    skew_ms: float
    interval_ms: tuple[float, float]
    source: str  # Its `run`, its `own` windows, a `check`, or the worse side of a `step` in it.
    limit_ms: float | None  # None where its owner lets no skew refuse it.
    is_beyond_limit: bool


class CameraRecord(BaseModel, frozen=True):
    """How one camera's frames were paired with an episode's rows."""

    copied: bool = False  # But for the frames between a break and the next keyframe.
    repeats: int = 0
    offset_ms: float = 0  # The mean over the rows.
    worst_offset_ms: float | None = None
    pairing_error_ms: float = 0  # The largest.
    latency_ms: float | None = None  # With its correction.
    skew_ms: float | None = None  # As it was recorded, less its correction.
    method: str | None = None  # The estimator that gave that.
    best_skew: SkewRecord | None = None
    correction: Correction | None = None
    camera: str | None = None  # For a depth stream, the camera whose timing it shares.


class SegmentRecord(BaseModel, frozen=True):
    kind: str
    text: str
    start_s: float  # From the first row.
    stop_s: float


class EpisodeRecord(BaseModel, frozen=True):
    """One episode of the export, which is a recorded episode or a piece of one."""

    index: int
    split: str
    rows: int
    duration_s: float
    task: str
    id: str
    sha256: str
    snapshot: str | None
    start_ns: int
    stop_ns: int
    labels: dict[str, Any]  # The whole recorded episode's, at the time of the export.
    segments: list[SegmentRecord]
    reference: str | None
    cameras: dict[str, CameraRecord]
    flags: list[str]
    revision: int  # How often it was rejudged.
    rejudged_because: str | None = None
    loosened: list[str] = []  # Where it was judged more leniently than its preset would.
    robot: str | None
    calibration: str | None  # A file beside this one.
    learned_geometry: str | None = None  # Likewise, for the cameras that no board calibrated.
    streams: str  # Likewise.
    recorded: dict[str, Any]
    pseudonym_key: str | None = None  # Its ID. None where `recorded` has people's real names.

    @property
    def timings(self) -> dict[str, CameraRecord]:
        """A record with the timing of each camera whose colour or depth it holds."""
        return {each.camera or name: each for name, each in self.cameras.items()}

    @property
    def corrections(self) -> dict[str, dict[str, Any]]:
        """Those that were applied, by camera, as JSON."""
        applied = self.timings.items()
        return {name: c.correction.model_dump(mode="json") for name, c in applied if c.correction}

    @property
    def shift(self) -> str:
        return str(self.recorded["shift"])


class FullRecord(EpisodeRecord, frozen=True):
    """A record with its statistics, which are most of its line and seldom needed."""

    statistics: Statistics = {}
