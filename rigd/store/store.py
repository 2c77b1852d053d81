"""A store of episodes, in a folder or a bucket, and where things are in it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, Self

from rigd.episode.ids import ID_PATTERN, day_of
from rigd.errors import RigdError
from rigd.store.backends import Folder, StoreBackend

# These load pydantic, which a listing from an up-to-date index does without.
if TYPE_CHECKING:
    from rigd.episode.meta import Labels
    from rigd.store.log import Entry, Histories
    from rigd.store.recalls import Recall
    from rigd.store.state import EpisodeState

SHELVES = ("episodes", "refused")  # The folders of episode files, by their first verdict.
TAKE_JOURNAL = "rigd-supervisor.journal"


@dataclass(frozen=True, init=False)
class Store:
    """Episodes, with the labels, recalls and erasures that were decided about them.

    It keeps nothing in memory and holds no credentials, so it can be sent to another machine.
    """

    backend: StoreBackend

    def __init__(self, where: Path | StoreBackend) -> None:
        object.__setattr__(self, "backend", Folder(where) if isinstance(where, Path) else where)

    @classmethod
    def holding(cls, episode: Path) -> Self | None:
        """The store that an episode file lies in, or None for a lone copy."""
        shelf = episode.resolve().parent.parent
        return cls(shelf.parent) if shelf.name in SHELVES else None

    def address(self, key: str = "") -> str:
        return self.backend.address(key)

    def documents(self, folder: str) -> list[str]:
        """The keys of a folder's JSON files. File managers and editors leave other files about."""
        return [f"{folder}/{name}" for name in self.backend.names(folder) if name.endswith(".json")]

    def logs(self, folder: str) -> dict[str, str]:
        """The key of each log below a folder, with a text that changes when its content does."""
        found = self.backend.versions(folder)
        return {key: version for key, version in found.items() if key.endswith(".jsonl")}

    def keys(self, day: str) -> list[str]:
        """The keys of a day's episode files, saved and refused."""
        return [
            f"{shelf}/{day}/{name}"
            for shelf in SHELVES
            for name in self.backend.names(f"{shelf}/{day}")
            if name.endswith(".h5")
        ]

    def days(self) -> list[str]:
        return sorted({name for shelf in SHELVES for name in self.backend.names(shelf)})

    def key_of(self, episode_id: str) -> str | None:
        """The key of an episode's file, or None if the store does not have it."""
        shelves = SHELVES if ID_PATTERN.fullmatch(episode_id) else ()
        keys = (f"{shelf}/{day_of(episode_id)}/{episode_id}.h5" for shelf in shelves)
        return next(filter(self.backend.exists, keys), None)

    def find(self, typed: str) -> str:
        """The key of the episode that a user means by an ID, a unique part of one, or "last"."""
        if key := self.key_of(typed):
            return key
        keys = {PurePosixPath(key).stem: key for day in self.days() for key in self.keys(day)}
        part, last = typed.strip().lower(), max(keys, default="")
        for take_id in filter(self._is_stopped, self.unfinished() if self.is_folder else ()):
            if (take_id > last and part == "last") or part == take_id.lower():
                raise RigdError(
                    f"Episode {take_id} is not filed yet. Try again in a moment, or stop with "
                    "--wait. If no daemon is running, `rigd run` files it."
                )
        found = [last] if last and part == "last" else [k for k in keys if part in k.lower()]
        if not found and typed in self.erased():
            raise RigdError(f"Episode {typed} was erased, since its consent was withdrawn.")
        if not found or not part:
            raise RigdError(f"No episode in {self.address()} is called '{typed}'. See `rigd ls`.")
        if len(found) > 1:
            raise RigdError(f"'{typed}' fits {len(found)} episodes. Give more of the ID.")
        return keys[found[0]]

    def state_of(
        self,
        meta: Mapping[str, Any],
        verdict: Mapping[str, Any],
        calibration: Mapping[str, Any] | None,
    ) -> EpisodeState:
        """The current state of the episode whose file has this /meta, /verdict and /calibration."""
        from rigd.gates.verdict import Verdict
        from rigd.store.recalls import calibration_hash
        from rigd.store.state import current_state

        recorded = meta, Verdict.model_validate(verdict), calibration_hash(calibration)
        return current_state(*recorded, self.history(meta["id"]), self.recalls())

    def history(self, episode_id: str) -> list[Entry]:
        """An episode's log entries, oldest first."""
        return self.histories(day_of(episode_id), episode_id).of(episode_id)

    def histories(self, day: str, *only: str) -> Histories:
        """The log entries of a day's episodes, or of `only` these."""
        from rigd.store.log import merge_logs

        # By name, since `logs` passes over a broken link, whose entries may exclude an episode.
        names = (name for name in self.backend.names(f"labels/{day}") if name.endswith(".jsonl"))
        return merge_logs((self.backend.read(f"labels/{day}/{name}") for name in names), {*only})

    def append(self, entries: Iterable[Entry]) -> None:
        for day, of_day in groupby(entries, lambda entry: day_of(entry.episode)):
            self.backend.append_to_log(f"labels/{day}", "\n".join(e.line() for e in of_day))

    def add_labels(
        self, episode_id: str, labels: Labels, *, by: str, second_review: bool = False
    ) -> None:
        """Write one entry, unchecked. What users type goes through `relabel`."""
        from rigd.store.log import new_entry

        earlier = self.histories(day_of(episode_id), episode_id).get(episode_id, ())
        self.append([new_entry(episode_id, earlier, labels, by=by, second_review=second_review)])

    def recalls(self) -> list[Recall]:
        """The recalls in force, oldest first."""
        from rigd.store.recalls import QUARANTINE, in_force, parse_recall

        keys = self.documents("recalls")
        found = [parse_recall(self.backend.read(key), self.address(key)) for key in keys]
        return in_force(found, self.backend.names(QUARANTINE))

    def withdrawals(self, recall: Recall) -> list[Recall]:
        """The recalls in force that name the same consent as this one."""
        return [each for each in self.recalls() if recall.fits("consent", each.consent)]

    def erased(self) -> set[str]:
        """The IDs of the episodes that were erased."""
        return {PurePosixPath(key).stem for key in self.documents("tombstones")}

    # The rest is for a folder, since only there can a station record.

    @property
    def is_folder(self) -> bool:
        return isinstance(self.backend, Folder)

    @property
    def root(self) -> Path:
        if not isinstance(self.backend, Folder):
            raise RigdError(f"{self.address()} is a bucket. This needs a store in a folder.")
        return self.backend.root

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

    def locate(self, episode_id: str) -> Path | None:
        return self.root / key if (key := self.key_of(episode_id)) else None

    def episodes(self) -> list[Path]:
        """The files of all episodes, saved and refused, oldest first."""
        paths = (self.root / key for day in self.days() for key in self.keys(day))
        return sorted(paths, key=lambda path: path.name)

    def unfinished(self) -> list[str]:
        """The IDs of the takes that are still in their journals."""
        return sorted(
            folder.name for folder in self.journals.glob("*") if ID_PATTERN.fullmatch(folder.name)
        )

    def latest_id(self, now: datetime) -> str:
        """The greatest ID of today or tomorrow. One further ahead came from a wrong clock."""
        days = [f"{now.astimezone(UTC) + timedelta(days=ahead):%Y-%m-%d}" for ahead in (0, 1)]
        filed = [PurePosixPath(key).stem for day in days for key in self.keys(day)]
        return max([*filed, *(key for key in self.unfinished() if day_of(key) in days)], default="")

    def _is_stopped(self, take_id: str) -> bool:
        from rigd.episode.journal import read_journal

        try:
            records = list(read_journal(self.journals / take_id / TAKE_JOURNAL))
        except FileNotFoundError:
            return False
        return any(r["type"] == "amend" and "stop_ns" in r["changes"] for r in records)
