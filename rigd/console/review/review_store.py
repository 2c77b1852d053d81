"""All of Review's access to a store, which may be a folder or a bucket."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import h5py
from starlette.exceptions import HTTPException

from rigd.console.messages import Json
from rigd.console.review.second_review import Listed
from rigd.episode.ids import ID_PATTERN, day_of
from rigd.episode.meta import Labels
from rigd.episode.reader import damaged, open_file, read_json
from rigd.errors import RigdError
from rigd.store.backends import Folder, StoreBackend
from rigd.store.catalog import Catalog
from rigd.store.labels import Entry, add_labels, stamp_after, with_labels
from rigd.store.listing import JSON_COLUMNS
from rigd.store.recalls import recall_of
from rigd.store.records import add_entries, histories_of, recalls_in, revisions_in
from rigd.store.store import SHELVES, Store

COLUMNS = [*(name for name in JSON_COLUMNS if name != "key"), "notes", "person_in_view"]


class ReviewStore:
    def __init__(self, place: StoreBackend) -> None:
        self._place = place
        self._indexing = threading.Lock()

    def rows(self) -> tuple[list[Json], list[str]]:
        """Newest first, with the latest labels; and a sentence on each file that is unreadable."""
        catalog = Catalog(self._place)
        with self._indexing:
            return catalog.rows(COLUMNS).to_pylist()[::-1], catalog.index.problems

    def with_histories(self) -> Iterator[Listed]:
        """A day at a time."""
        catalog = Catalog(self._place)
        for day in catalog.days():
            histories, recorded = histories_of(self._place, day), {}
            with self._indexing:
                if any(entry.second_review for entries in histories.values() for entry in entries):
                    facts = catalog.index.facts(day)[0].select(["id", "outcome", "failure_class"])
                    recorded = {row["id"]: row for row in facts.to_pylist()}
                rows = catalog.index.rows(day, COLUMNS).to_pylist()
            yield from (
                Listed(r, recorded.get(r["id"], r), histories.get(r["id"], [])) for r in rows
            )

    @contextmanager
    def open(self, episode_id: str) -> Iterator[h5py.File]:
        with self._find(episode_id) as raw:
            try:
                file = open_file(raw)
            except RigdError as error:
                raise RigdError(str(error).replace(str(raw), f"Episode {episode_id}")) from None
            with file:
                try:
                    yield file
                except (KeyError, OSError, ValueError) as error:
                    raise damaged(f"Episode {episode_id}", error) from error

    def details(self, episode_id: str) -> Json:
        with self.open(episode_id) as file:
            meta, verdict = read_json(file, "meta"), read_json(file, "verdict")
            recalled = recall_of(recalls_in(self._place), meta, read_json(file, "calibration"))
        entries = self.history(episode_id)
        if revisions := revisions_in(entries):
            verdict = revisions[-1].verdict.model_dump(mode="json")
        return {
            "meta": with_labels(meta, entries),
            "verdict": verdict,
            "recalled": recalled,
            "history": [entry.model_dump(mode="json", exclude_unset=True) for entry in entries],
        }

    def history(self, episode_id: str) -> list[Entry]:
        return histories_of(self._place, day_of(episode_id), episode_id).of(episode_id)

    def add(self, episode_id: str, labels: Labels, *, by: str, second_review: bool) -> None:
        if isinstance(self._place, Folder):
            store = Store(self._place.root)
            add_labels(store, episode_id, labels, by=by, second_review=second_review)
            return
        entry = Entry(
            format_version=1,
            episode=episode_id,
            at=stamp_after(self.history(episode_id)),
            by=by,
            labels=labels,
            second_review=second_review,
        )
        add_entries(self._place, [entry])

    def _find(self, episode_id: str) -> BinaryIO:
        for shelf in SHELVES if ID_PATTERN.fullmatch(episode_id) else ():
            with suppress(FileNotFoundError):
                return self._place.open(f"{shelf}/{day_of(episode_id)}/{episode_id}.h5")
        raise HTTPException(404, f"This store has no episode '{episode_id}'.")
