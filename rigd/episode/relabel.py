"""What a reviewer may say of an episode, and saying it of many at once."""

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
    """All of them, or on any mistake none. `paraphrases` are added to those that each has."""
    for store, episode_id, labels in [_plan(path, changes, paraphrases) for path in paths]:
        add_labels(store, episode_id, labels, by=by)


def check_labels(labels: Labels, meta: Mapping[str, Any]) -> None:
    given = labels.model_fields_set
    outcome = labels.outcome if "outcome" in given else meta["outcome"]
    if labels.failure_class and outcome != "failure":
        raise RigdError(f"Only a failure has a class, and {meta['id']} is none. Label it one.")
    wordings = [*labels.paraphrases, *([labels.task] if "task" in given else [])]
    if not all(wording.strip() for wording in wordings):
        raise RigdError("An instruction or a paraphrase may not be empty. Type one.")
    for segment in labels.segments:
        overlaps = segment.start_ns <= meta["stop_ns"] and segment.stop_ns >= meta["start_ns"]
        if not overlaps or segment.stop_ns < segment.start_ns or not segment.kind.strip():
            raise RigdError(
                "A segment needs a kind, and a start before its stop, in this episode: "
                f"from {meta['start_ns']} to {meta['stop_ns']} ns."
            )


def _plan(
    path: Path, changes: Mapping[str, Any], paraphrases: Sequence[str]
) -> tuple[Store, str, Labels]:
    with open_episode(path) as episode:
        meta = episode.meta
    store = Store.holding(path)
    if store is None:
        raise RigdError(f"{path} is not in a store, where labels are kept. Label the original.")
    if paraphrases:
        changes = {
            **changes,
            "paraphrases": list(dict.fromkeys([*meta["paraphrases"], *paraphrases])),
        }
    labels = validate(Labels, changes, meta["id"])
    check_labels(labels, meta)
    return store, meta["id"], labels
