"""What an export's provenance says of each episode. docs/export.md describes it."""

from typing import Any

from pydantic import BaseModel

Statistics = dict[str, dict[str, list[Any]]]


class CameraRecord(BaseModel, frozen=True):
    """How one camera's frames were paired with an episode's rows."""

    copied: bool = False  # But for the frames between a break and the next keyframe.
    repeats: int = 0
    offset_ms: float = 0  # The mean over the rows.
    worst_offset_ms: float | None = None
    pairing_error_ms: float = 0  # The largest.
    latency_ms: float | None = None
    skew_ms: float | None = None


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
    streams: str  # Likewise.
    recorded: dict[str, Any]
    pseudonym_key: str | None = None  # Its ID. None where `recorded` has people's real names.


class FullRecord(EpisodeRecord, frozen=True):
    """A record with its statistics, which are most of its line and seldom needed."""

    statistics: Statistics = {}
