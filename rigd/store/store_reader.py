"""`rigd.open_store`, which reads a store's episodes from Python. docs/store.md shows its use."""

import os
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from rigd.episode.meta import Labels
from rigd.episode.reader import Episode, correct_times
from rigd.errors import RigdError
from rigd.store.catalog import Catalog
from rigd.store.corrections import with_corrections
from rigd.store.filters import Filters
from rigd.store.opening import open_catalog
from rigd.store.reading import bring_up_to_date, open_recorded
from rigd.store.selection import EpisodeRef
from rigd.store.snapshots import Snapshot
from rigd.store.store import Store

MOST_OPEN_FILES = 8  # Of the episodes of one call that are kept, as in a list, and used later.


def open_store(where: str | os.PathLike[str]) -> "StoreReader":
    """Open a store's folder, s3://BUCKET/FOLDER, or a snapshot's file in either."""
    catalog = open_catalog(os.fspath(where))
    return StoreReader(catalog.store, catalog.snapshot)


class StoreReader:
    """Reads a store or a snapshot. Each call sees it as it is then. It needs no closing."""

    def __init__(self, store: Store, snapshot: Snapshot | None) -> None:
        self._store, self._snapshot = store, snapshot

    def __repr__(self) -> str:
        part = f", snapshot {self._snapshot.name}" if self._snapshot else ""
        return f"<rigd store {self._store.address()}{part}>"

    def episodes(self, **filters: Any) -> Iterator[Episode]:
        """The episodes that `rigd ls` lists, oldest first, open and in their current state.

        The keywords are its options, as in `outcome="failure"` or `where={"side": "left"}`. With
        none, refused and excluded episodes come too; `usable=True` gives those fit for training.
        """
        return self._opened(self._refs(filters))

    def episode(self, episode_id: str) -> Episode:
        """One episode, by its ID or a unique part of it."""
        catalog, filters = Catalog(self._store, self._snapshot), Filters(id=[episode_id])
        for ref in _fitting(catalog, filters):
            return _open(ref, self._snapshot)
        raise RigdError(" ".join([f"Episode {episode_id} is not here.", *catalog.notes(filters)]))

    def ids(self, **filters: Any) -> list[str]:
        """The IDs of the episodes that `episodes` gives. It opens none of them."""
        return [ref.id for ref in self._refs(filters)]

    def _refs(self, given: dict[str, Any]) -> list[EpisodeRef]:
        catalog, filters = Catalog(self._store, self._snapshot), Filters.of(given)
        refs = _fitting(catalog, filters)
        catalog.erased(filters)  # It raises if a snapshot lacks a file.
        for note in catalog.notes(filters):
            warnings.warn(note, stacklevel=3)
        return refs

    def _opened(self, refs: list[EpisodeRef]) -> Iterator[Episode]:
        recent: deque[Episode] = deque(maxlen=MOST_OPEN_FILES)
        for ref in refs:
            try:
                yield ReopeningEpisode(ref, self._snapshot, recent)
            finally:
                recent.clear()


class ReopeningEpisode(Episode):
    """An episode that lets go of its file when the loop moves on, and opens it again if used.

    So a list of any length holds few files. A stream that the user keeps holds its file open.
    """

    _alive: Callable[[], Episode | None]  # Gives the open episode, if there still is one.

    def __init__(self, ref: EpisodeRef, snapshot: Snapshot | None, recent: deque[Episode]) -> None:
        self._ref, self._recent = ref, recent
        opened = self._keep(_open(ref, snapshot))
        self.meta, self.verdict = opened.meta, opened.verdict
        self._corrections = deepcopy(self.meta["corrections"])
        self.calibration, self.recalled = opened.calibration, opened.recalled

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if (opened := self._alive()) is None:
            opened = self._keep(open_recorded(self._ref.store, self._ref.key))
            correct_times(opened, self._corrections)
        return getattr(opened, name)

    def close(self) -> None:
        if opened := self._alive():
            opened.close()
        self._alive = lambda: None

    def _keep(self, opened: Episode) -> Episode:
        """Holds it only through `recent`. HDF5 closes a file once nothing refers to it."""
        self._alive = weakref.ref(opened)
        self._recent.append(opened)
        return opened


def _fitting(catalog: Catalog, filters: Filters) -> list[EpisodeRef]:
    return [ref for day in catalog.days(filters) for ref in catalog.episodes_of(day, filters)]


def _open(ref: EpisodeRef, snapshot: Snapshot | None) -> Episode:
    """Opens it in its current state, but with the labels and corrections that a snapshot froze."""
    episode = open_recorded(ref.store, ref.key)
    recorded = {name: episode.meta[name] for name in Labels.model_fields if name != "notes"}
    recorded |= with_corrections(episode.meta, ref.corrections)
    bring_up_to_date(episode, ref.store)
    if snapshot:
        episode.meta |= recorded | {"tags": {}} | ref.labels
        correct_times(episode, ref.corrections)
    return episode
