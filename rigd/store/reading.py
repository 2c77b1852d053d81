"""Opens an episode in its current state."""

import os
from pathlib import Path

from rigd.episode.reader import Episode, open_as_recorded
from rigd.errors import RigdError
from rigd.store.labels import history, with_labels
from rigd.store.recalls import recall_of, recalls_of
from rigd.store.store import Store


def open_episode(path: str | os.PathLike[str]) -> Episode:
    """Open an episode file. Inside a store, it has the latest labels, verdict and recall."""
    episode = open_as_recorded(Path(path))
    if store := Store.holding(Path(path)):
        try:
            entries = history(store, episode.meta["id"])
            recalls = recalls_of(store)
        except (RigdError, OSError):
            episode.close()
            raise
        episode.recalled = recall_of(recalls, episode.meta, episode.calibration)
        episode.meta = with_labels(episode.meta, entries)
        for revision in filter(None, (getattr(entry, "revision", None) for entry in entries)):
            episode.verdict = revision["verdict"]
    return episode
