"""Restoring a take that was discarded by mistake, such as by a stray double tap."""

from collections.abc import Mapping
from typing import Any

from rigd.episode.reader import EpisodeFile
from rigd.errors import RefusedError, RigdError
from rigd.gates.plugin_gates import PluginGates
from rigd.store.log import new_entry
from rigd.store.rejudge import rejudgement_of
from rigd.store.relabel import checked_change
from rigd.store.state import with_labels
from rigd.store.store import Store

WHY = "It was discarded by mistake."


def restore(
    store: Store, key: str, labels: Mapping[str, Any], plugin_gates: PluginGates, *, by: str
) -> None:
    """Save a discarded take, if it passes the gates as one that the operator had stopped.

    `labels` give it an outcome, unless it has one. Its latest limits apply, and its file stays.
    """
    with EpisodeFile(store.backend.open(key), store.address(key)) as episode:
        history = store.history(episode_id := episode.meta["id"])
        meta = with_labels(episode.meta, history)
        if meta["restored"]:
            raise RigdError(f"{episode_id} is already restored. See `rigd show {episode_id}`.")
        if meta["termination"] == "interrupted":
            raise RefusedError(
                f"{episode_id} was interrupted, so it is not whole. Record it again."
            )
        if meta["termination"] != "discarded":
            raise RigdError(
                f"{episode_id} was not discarded. If a wrong limit refused it, use `rigd rejudge`."
            )
        change = checked_change(store, meta, {"outcome": meta["outcome"], **labels})
        if change.outcome is None:
            raise RigdError(f"{episode_id} has no outcome. Add --success or --failure.")
        entry = new_entry(episode_id, history, change, by=by, restores=True)
        rejudgement = rejudgement_of(episode, [*history, entry], None, WHY, plugin_gates)
        for refusal in rejudgement.verdict.refusals:
            raise RefusedError(
                f"{episode_id} cannot be restored, since {refusal.name} refuses it: "
                + refusal.message
            )
        episode.verify()
    store.append([entry.model_copy(update={"revision": rejudgement})])
