"""An export's provenance. Its files are public: docs/export.md describes them."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from rigd.errors import RigdError
from rigd.export.options import Options
from rigd.export.shape import Shape
from rigd.export.staging import replace_file

FOLDER = "provenance"
SETTINGS = f"{FOLDER}/export.json"
EPISODES = f"{FOLDER}/episodes.jsonl"
SPLITS = ("train", "validation", "test")

Statistics = dict[str, dict[str, list[Any]]]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")


class CameraRecord(_Stored):
    copied: bool = False
    repeats: int = 0
    offset_ms: float = 0  # The mean over the rows.
    pairing_error_ms: float = 0  # The largest.
    latency_ms: float | None = None
    skew_ms: float | None = None


class SegmentRecord(_Stored):
    kind: str
    text: str
    start_s: float  # From the first row.
    stop_s: float


class Record(_Stored):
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
    robot: str | None
    calibration: str | None  # A file beside this one.
    streams: str  # Likewise.
    recorded: dict[str, Any]
    statistics: Statistics = {}


class Settings(_Stored):
    format_version: Literal[1] = 1
    name: str
    rigd: str
    episodes: int
    options: Options
    shape: Shape
    padded_rows: int | None = None
    has_language: bool = False
    snapshots: list[str] = []


@dataclass(frozen=True)
class Manifest:
    settings: Settings
    records: list[Record]

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(record.task for record in self.records))

    @property
    def splits(self) -> dict[str, list[Record]]:
        found: dict[str, list[Record]] = {}
        for record in self.records:
            found.setdefault(record.split, []).append(record)
        return found

    @property
    def counts(self) -> dict[str, int]:
        """The number of episodes in each split."""
        return {split: len(records) for split, records in self.splits.items()}

    def find(self, folder: Path, name: str) -> Path:
        """A file of the export, whether this run wrote it or an earlier one."""
        return folder / name

    @property
    def ranges(self) -> dict[str, str]:
        """Each split's episodes, as "0:8", or as "0:8+10:12" after an addition."""
        found: dict[str, list[str]] = {}
        for split, run in groupby(self.records, lambda record: record.split):
            indices = [record.index for record in run]
            found.setdefault(split, []).append(f"{indices[0]}:{indices[-1] + 1}")
        return {split: "+".join(ranges) for split, ranges in found.items()}

    def save(self, folder: Path) -> None:
        replace_file(folder / SETTINGS, self.settings.model_dump_json(indent=1) + "\n")
        replace_file(folder / EPISODES, "".join(r.model_dump_json() + "\n" for r in self.records))

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        if not (folder / SETTINGS).is_file():
            raise RigdError(f"{folder} is not an export of rigd's. Name a new folder.")
        try:
            settings = Settings.model_validate_json((folder / SETTINGS).read_bytes())
            lines = (folder / EPISODES).read_bytes().splitlines()
            records = [Record.model_validate_json(line) for line in lines if line.strip()]
        except ValidationError as error:
            raise _changed(folder, error.errors()[0]["msg"]) from error
        if not records or [each.index for each in records] != list(range(settings.episodes)):
            raise _changed(folder, "episodes are missing")
        return cls(settings, records)


def _changed(folder: Path, why: str) -> RigdError:
    return RigdError(
        f"{folder / FOLDER} was changed, or is from a later rigd ({why}). Export to a new folder."
    )
