"""All of Review's access to a store: what is in it, and where."""

import threading
from dataclasses import dataclass
from pathlib import Path

from starlette.exceptions import HTTPException

from rigd.console.messages import Json
from rigd.episode.labels import Entry, day_history, history, with_labels
from rigd.episode.reader import Episode, damaged, open_file
from rigd.episode.store import ID_PATTERN, Store, day_of
from rigd.episode.summary import summary_of
from rigd.errors import RigdError


@dataclass(frozen=True)
class Listed:
    recorded: Json  # Its summary as the file has it.
    history: list[Entry]

    @property
    def row(self) -> Json:
        """With the latest labels."""
        labelled = with_labels(self.recorded, self.history)
        return {key: labelled[key] for key in (*self.recorded, "notes", "person_in_view")}


class Library:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._summaries: dict[Path, Json] = {}  # A file never changes once it has its name.
        self._lock = threading.Lock()

    def listing(self) -> tuple[list[Listed], list[str]]:
        """The episodes, newest first, and a sentence on each file that cannot be read."""
        summaries, problems = [], []
        with self._lock:
            for path in reversed(self._store.episodes()):
                try:
                    summaries.append(self._summary(path))
                except RigdError as error:
                    problems.append(str(error))
        days = {day_of(summary["id"]) for summary in summaries}
        entries = {k: v for day in days for k, v in day_history(self._store, day).items()}
        return [Listed(s, entries.get(s["id"], [])) for s in summaries], problems

    def path(self, episode_id: str) -> Path:
        path = self._store.locate(episode_id) if ID_PATTERN.fullmatch(episode_id) else None
        if path is None:
            raise HTTPException(404, f"This store has no episode '{episode_id}'.")
        return path

    def history(self, episode_id: str) -> list[Entry]:
        return history(self._store, episode_id)

    def _summary(self, path: Path) -> Json:
        if path not in self._summaries:
            with open_file(path) as file:
                try:
                    episode = Episode(file)
                    card = episode.meta["card"]
                    summary = summary_of(path, episode) | {"card": card and card["id"]}
                except (KeyError, OSError, ValueError) as error:
                    raise damaged(path, error) from error
            if self._store.locate(summary["id"]) != path:
                raise RigdError(f"{path} was renamed or moved. Its ID is {summary['id']}.")
            self._summaries[path] = summary
        return self._summaries[path]
