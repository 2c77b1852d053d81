"""Finding the episode that a user names, and opening it in its current state."""

import os
import re
from pathlib import Path

from rigd.config.location import find_store
from rigd.episode.ids import ID_PATTERN, day_of
from rigd.episode.reader import Episode, correct_times
from rigd.errors import RigdError
from rigd.gates.verdict import Verdict
from rigd.store.backends import is_remote
from rigd.store.offload_log import deletions_in
from rigd.store.opening import open_backend
from rigd.store.state import EpisodeState, current_state
from rigd.store.store import Store

Address = str | os.PathLike[str]
IN_A_BUCKET = re.compile(r"(.+)/(?:episodes|refused)/[^/]+/([^/]+)\.h5")  # Its store, and its ID.


def open_episode(path: Address, store: Address | None = None) -> Episode:
    """Open an episode, with its latest labels, verdict, recall and corrections.

    `path` is its file, or its ID, a unique part of that, or "last". An ID is looked for in `store`,
    a folder or s3://BUCKET/FOLDER, which is by default the store of the station file that
    RIGD_CONFIG names, or of station.toml in this folder.
    """
    holder, key = find_episode(path, store)
    episode = open_recorded(holder, key)
    bring_up_to_date(episode, holder)
    return episode


def find_episode(
    typed: Address, store: Address | None = None, config: Path | None = None
) -> tuple[Store | None, str]:
    """The store and the key of the episode that a user names. A lone copy has only its path."""
    text = os.fspath(typed)
    config = config or (Path(named) if (named := os.environ.get("RIGD_CONFIG")) else None)
    if is_remote(text):
        if not (parts := IN_A_BUCKET.fullmatch(text)):
            raise RigdError(
                f"{text} is no episode's file. Give an ID, and the bucket as its store."
            )
        store, text = parts.groups()
    elif text.endswith(".h5") or "/" in text or os.path.isfile(text):  # noqa: PTH113 (Path's raises)
        holder = Store.holding(Path(text))
        return holder, "/".join(Path(text).resolve().parts[-3:]) if holder else text
    if store and os.fspath(store).endswith(".json"):
        raise RigdError(
            f"{store} is a snapshot. Give the store that it was made of. In Python, "
            "`rigd.open_store(SNAPSHOT).episode(ID)` has the labels that it froze."
        )
    found = Store(open_backend(os.fspath(store), config) if store else find_store(config))
    if found.is_folder and ID_PATTERN.fullmatch(text) and not found.key_of(text):
        copy = deletions_in(found.root)[day_of(text)].get(text)
        if copy and text not in found.erased():
            raise RigdError(
                f"Episode {text} was offloaded, and deleted here. Give its store, {copy[1]}."
            )
    return found, found.find(text)


def open_recorded(store: Store | None, key: str) -> Episode:
    """Open the episode that a store has under a key, as its file has it."""
    if store is None:
        return Episode(Path(key))
    source = store.root / key if store.is_folder else store.backend.open(key)
    return Episode(source, store.address(key))


def bring_up_to_date(episode: Episode, store: Store | None) -> EpisodeState:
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
    correct_times(episode, state.meta["corrections"])
    return state
