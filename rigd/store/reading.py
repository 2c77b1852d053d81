"""Opening an episode in its current state."""

import os
from pathlib import Path

from rigd.episode.reader import Episode
from rigd.errors import RigdError
from rigd.gates.verdict import Verdict
from rigd.store.state import State, current_state
from rigd.store.store import Store


def open_episode(path: str | os.PathLike[str]) -> Episode:
    """Open an episode file. Inside a store, it has the latest labels, verdict and recall."""
    episode = Episode(Path(path))
    bring_up_to_date(episode, Store.holding(Path(path)))
    return episode


def open_current(store: Store, key: str) -> Episode:
    """Open the episode that a store has under a key, in its current state."""
    episode = open_recorded(store, key)
    bring_up_to_date(episode, store)
    return episode


def open_recorded(store: Store, key: str) -> Episode:
    """Open the episode that a store has under a key, as its file has it."""
    source = store.root / key if store.is_folder else store.backend.open(key)
    return Episode(source, store.address(key))


def bring_up_to_date(episode: Episode, store: Store | None) -> State:
    """Lay its current state over an episode that was just opened. An error closes it.

    Nothing has been decided about a lone copy, which is in no store.
    """
    try:
        if store:
            state = store.state_of(episode.meta, episode.verdict, episode.calibration)
        else:
            state = current_state(episode.meta, Verdict.model_validate(episode.verdict), None)
    except (RigdError, OSError):
        episode.close()
        raise
    episode.meta, episode.recalled = state.meta, state.recalled
    episode.verdict = state.verdict.model_dump(mode="json")
    return state
