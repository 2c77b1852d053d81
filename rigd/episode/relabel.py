"""Labelling many episodes at once: all of them, or on any mistake none."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rigd.config.validation import validate
from rigd.episode.labels import Labels, add_labels
from rigd.episode.reader import open_episode
from rigd.episode.store import Store
from rigd.errors import RigdError


def relabel(
    paths: Sequence[Path], changes: Mapping[str, Any], paraphrases: Sequence[str], *, by: str
) -> None:
    """`paraphrases` are added to those that each episode has."""
    try:
        "".join([by, *paraphrases, *map(str, changes.values())]).encode()
    except UnicodeEncodeError:
        raise RigdError("That text is not UTF-8. Set the terminal to UTF-8.") from None
    for store, episode_id, labels in [_plan(path, changes, paraphrases) for path in paths]:
        add_labels(store, episode_id, labels, by=by)


def _plan(
    path: Path, changes: Mapping[str, Any], paraphrases: Sequence[str]
) -> tuple[Store, str, Labels]:
    with open_episode(path) as episode:
        meta = episode.meta
    store = Store.holding(path)
    if store is None:
        raise RigdError(f"{path} is not in a store, where labels are kept. Label the original.")
    if changes.get("failure_class") and changes.get("outcome", meta["outcome"]) != "failure":
        raise RigdError(f"Only a failure has a class, and {meta['id']} is none. Add --failure.")
    if paraphrases:
        changes = {
            **changes,
            "paraphrases": list(dict.fromkeys([*meta["paraphrases"], *paraphrases])),
        }
    return store, meta["id"], validate(Labels, changes, meta["id"])
