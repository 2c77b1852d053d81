"""An export's provenance. Its files are public: docs/export.md describes them."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ValidationError

from rigd.errors import RigdError
from rigd.export.options import Options
from rigd.export.records import EpisodeRecord, FullRecord
from rigd.export.shape import Shape
from rigd.export.totals import AppliedCorrection, Totals

FOLDER = "provenance"
SETTINGS = f"{FOLDER}/export.json"
EPISODES = f"{FOLDER}/episodes.jsonl"

AnyRecord = TypeVar("AnyRecord", bound=EpisodeRecord)


class ExportSettings(BaseModel, frozen=True, extra="allow"):
    """What provenance/export.json says of the export as a whole."""

    format_version: Literal[1, 2] = 2  # 1 was begun with real names, and with every split.
    name: str
    rigd: str
    episodes: int
    options: Options
    shape: Shape
    padded_rows: int | None = None
    has_language: bool = False
    snapshots: list[str] = []
    splits: tuple[str, ...] = ("train",)  # The splits that it takes.
    other_shifts: dict[str, str] = {}  # The split of each shift that was held back from it.
    left_out: dict[str, int] = {}  # By reason, in the last run that added to it.
    corrections: list[AppliedCorrection] = []


@dataclass(frozen=True)
class Manifest:
    """An export's settings and totals. Its records stay on the disk, since they may be many."""

    settings: ExportSettings
    totals: Totals
    folders: tuple[Path, ...]  # Where its files are. While it is being built, the newest first.
    earlier: ExportSettings | None = None  # Of the export that is being added to.

    @property
    def first_added(self) -> int:
        """The index of the first episode that this run adds."""
        return self.earlier.episodes if self.earlier else 0

    def records_from(self, index: int) -> Iterator[FullRecord]:
        return self.read(FullRecord, range(index, len(self.totals)))

    def read(self, kind: type[AnyRecord], indices: Container[int]) -> Iterator[AnyRecord]:
        return read_records(self.find(EPISODES), kind, indices)

    def find(self, name: str) -> Path:
        """A file of the export, whether this run wrote it or an earlier one."""
        paths = [folder / name for folder in self.folders]
        return next((path for path in paths if path.exists()), paths[0])

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / SETTINGS).is_file():
            raise RigdError(f"{folder} is not an export of rigd's. Name a new folder.")
        totals = Totals()
        try:
            text = (folder / SETTINGS).read_text("utf-8-sig")
            settings = ExportSettings.model_validate_json(text)
            for record in read_records(folder / EPISODES, EpisodeRecord):
                if record.index != len(totals):
                    raise changed_error(folder / FOLDER, "episodes are missing")
                totals.add(record)
        except ValidationError as error:
            raise changed_error(folder / FOLDER, error.errors()[0]["msg"]) from error
        except (KeyError, FileNotFoundError, UnicodeDecodeError) as error:
            raise changed_error(folder / FOLDER, str(error)) from error
        if not 0 < len(totals) == settings.episodes:
            raise changed_error(folder / FOLDER, "episodes are missing")
        return cls(settings, totals, (folder,))


def read_records(
    path: Path, kind: type[AnyRecord], indices: Container[int] | None = None
) -> Iterator[AnyRecord]:
    with path.open(encoding="utf-8-sig", newline="\n") as file:
        for index, line in enumerate(line for line in file if not line.isspace()):
            if indices is None or index in indices:
                yield kind.model_validate_json(
                    line if kind is FullRecord else _without_statistics(line)
                )


def _without_statistics(line: str) -> str:
    """A record's line without its statistics, which double the time to parse it."""
    head, found, _ = line.rpartition(',"statistics":{')
    return head + "}" if found and line.endswith("}}\n") else line


def changed_error(path: Path, why: str) -> RigdError:
    return RigdError(
        f"{path} was changed, or is from a later rigd ({why}). Export to a new folder."
    )
