"""Where things are in a store."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from rigd.episode.ids import ID_PATTERN, day_of
from rigd.episode.journal import read_journal
from rigd.errors import RigdError

SHELVES = ("episodes", "refused")
TAKE_JOURNAL = "rigd-supervisor.journal"


def visible_names(folder: Path) -> list[str]:
    """Unlike a glob, it does not take a folder that may not be read for an empty one."""
    try:
        found = os.listdir(folder)  # noqa: PTH208 (Path is slow)
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(name for name in found if name[0] != ".")


@dataclass(frozen=True)
class Store:
    root: Path

    @classmethod
    def holding(cls, episode: Path) -> "Store | None":
        """The store that an episode file lies in, or None for a lone copy."""
        shelf = episode.resolve().parent.parent
        return cls(shelf.parent) if shelf.name in SHELVES else None

    @property
    def journals(self) -> Path:
        return self.root / "journal"

    @property
    def labels(self) -> Path:
        return self.root / "labels"

    @property
    def shifts(self) -> Path:
        return self.root / "shifts"

    @property
    def calibrations(self) -> Path:
        return self.root / "calibrations"

    def path_of(self, episode_id: str, *, saved: bool) -> Path:
        shelf = "episodes" if saved else "refused"
        return self.root / shelf / day_of(episode_id) / f"{episode_id}.h5"

    def episodes(self) -> list[Path]:
        """Saved and refused, oldest first."""
        return sorted(self._glob("*/*.h5"), key=lambda path: path.name)

    def unfinished(self) -> list[str]:
        return sorted(
            folder.name for folder in self.journals.glob("*") if ID_PATTERN.fullmatch(folder.name)
        )

    def latest_id(self, now: datetime) -> str:
        """Of today or tomorrow. One further ahead came from a wrong clock."""
        days = [f"{now.astimezone(UTC) + timedelta(days=ahead):%Y-%m-%d}" for ahead in (0, 1)]
        filed = [path.stem for day in days for path in self._glob(f"{day}/*.h5")]
        return max([*filed, *(key for key in self.unfinished() if day_of(key) in days)], default="")

    def locate(self, episode_id: str) -> Path | None:
        paths = (self.path_of(episode_id, saved=saved) for saved in (True, False))
        return next((path for path in paths if path.exists()), None)

    def find(self, typed: str) -> Path:
        """The episode that a user means by an ID, by a unique part of one, or by "last"."""
        if ID_PATTERN.fullmatch(typed) and (path := self.locate(typed)):
            return path
        episodes = self.episodes()
        part = typed.strip().lower()
        for take_id in filter(self._is_stopped, self.unfinished()):
            is_last = all(take_id > path.stem for path in episodes[-1:])
            if (is_last and part == "last") or part == take_id.lower():
                raise RigdError(
                    f"Episode {take_id} is not filed yet. Try again in a moment, or stop with "
                    "--wait. If no daemon is running, `rigd run` files it."
                )
        found = episodes[-1:] if part == "last" else [p for p in episodes if part in p.stem.lower()]
        if not found or not part:
            raise RigdError(f"No episode in {self.root} is called '{typed}'. See `rigd ls`.")
        if len(found) > 1:
            raise RigdError(f"'{typed}' fits {len(found)} episodes. Give more of the ID.")
        return found[0]

    def _is_stopped(self, take_id: str) -> bool:
        try:
            records = list(read_journal(self.journals / take_id / TAKE_JOURNAL))
        except FileNotFoundError:
            return False
        return any("stop_ns" in record.get("changes", ()) for record in records)

    def _glob(self, pattern: str) -> Iterator[Path]:
        for shelf in SHELVES:
            # Copies from a Mac come with a hidden twin of each file.
            yield from (p for p in (self.root / shelf).glob(pattern) if not p.name.startswith("."))
