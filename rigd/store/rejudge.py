"""Judges episodes again from their stored evidence, and restores those discarded by mistake."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from rigd.episode.meta import Labels
from rigd.episode.reader import EpisodeFile
from rigd.errors import RefusedError, RigdError
from rigd.gates.plugin_gates import PluginGates
from rigd.gates.verdict import Verdict
from rigd.store.backends.backend import Progress, UnreachableError, quietly
from rigd.store.catalog import Catalog
from rigd.store.filters import Filters
from rigd.store.judging import Limits, judged_with, rejudgement
from rigd.store.log import Histories, Rejudgement, new_entry
from rigd.store.relabel import checked_change
from rigd.store.selection import EpisodeRef
from rigd.store.state import with_labels
from rigd.store.store import Store

BATCH_EPISODES = 50  # Only their verdicts are in memory at once.
WHY_RESTORED = "It was discarded by mistake."
NO_EFFECT = "none", False


@dataclass(frozen=True)
class VerdictChange:
    """An episode, and the rejudgement that changes its verdict."""

    episode: EpisodeRef
    revision: Rejudgement

    @property
    def effects(self) -> list[tuple[str, str | None, str, str]]:
        """Each gate and stream whose effect differs, with the old one and the new.

        The two are equal where a gate that could not run now fails, or the other way round.
        """
        old, new = _effects(self.revision.previous), _effects(self.revision.verdict)
        pairs = {key: (old.get(key, NO_EFFECT), new.get(key, NO_EFFECT)) for key in old | new}
        return [(*key, was[0], now[0]) for key, (was, now) in pairs.items() if was != now]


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
        revision = judged_with(entry, episode, history, WHY_RESTORED, plugin_gates)
        for refusal in revision.verdict.refusals:
            raise RefusedError(
                f"{episode_id} cannot be restored, since {refusal.name} refuses it: "
                + refusal.message
            )
        episode.verify()
    store.append([entry.model_copy(update={"revision": revision})])


class Rejudging:
    """One run of `rigd rejudge`.

    With `by`, who decides, each batch's rejudgements are written before its changes are yielded.
    `tell` hears at once of a plugin that did not load, and of each gate's first error.
    """

    def __init__(
        self,
        catalog: Catalog,
        limits: Limits,
        plugin_gates: PluginGates,
        why: str,
        by: str | None,
        tell: Callable[[str], None],
    ) -> None:
        self.selected = 0
        self.problems: list[str] = []  # A sentence on each episode that cannot be judged.
        self.kept: Counter[str] = Counter()  # The episodes that each missing gate still acts on.
        self._catalog, self._limits, self._why, self._by = catalog, limits, why, by
        self._plugin_gates, self._tell = plugin_gates, tell
        self._store = catalog.store
        self._failed_gates: set[str] = set()
        for problem in plugin_gates.load().problems.values():
            tell(problem)
        for name in (name for name in limits.dropped if not plugin_gates.is_missing(name)):
            raise RigdError(
                f"'{name}' is loaded, so it cannot be dropped. Remove its plugin, or set "
                '`effect = "none"` in its [gates] table.'
            )

    def changes(self, filters: Filters, progress: Progress = quietly) -> Iterator[VerdictChange]:
        for day in self._catalog.days(filters):
            episodes = {each.id: each for each in self._catalog.episodes_of(day, filters)}
            self.selected += len(episodes)
            histories = self._store.histories(day) if episodes else Histories()
            ids = iter(progress(list(episodes), f"Judging {day}"))
            while batch := list(islice(ids, BATCH_EPISODES)):
                found = {key: self._change(episodes[key], histories) for key in batch}
                changes = {key: change for key, change in found.items() if change}
                if changes and (by := self._by):
                    self._store.append(
                        new_entry(key, histories.of(key), Labels(), by=by, revision=each.revision)
                        for key, each in changes.items()
                    )
                yield from changes.values()

    def _change(self, episode: EpisodeRef, histories: Histories) -> VerdictChange | None:
        try:
            entries, gates = histories.of(episode.id), self._plugin_gates
            with EpisodeFile(episode.open(), self._store.address(episode.key)) as file:
                revision = rejudgement(file, entries, self._limits, self._why, gates)
                self._note(revision.verdict)
                if (change := VerdictChange(episode, revision)).effects:
                    file.verify()
                    return change
        except UnreachableError:
            raise
        except (RigdError, OSError) as error:
            self.problems.append(str(error))
        return None

    def _note(self, verdict: Verdict) -> None:
        acting = (*verdict.refusals, *verdict.flags)
        missing = {f.name for f in acting if self._plugin_gates.is_missing(f.name)}
        self.kept.update(missing)
        for finding in acting:
            if finding.is_error and finding.name not in missing | self._failed_gates:
                self._failed_gates.add(finding.name)
                self._tell(finding.message)


def _effects(verdict: Verdict) -> dict[tuple[str, str | None], tuple[str, bool]]:
    """The gravest effect of each gate on each stream, and whether it comes from an error."""
    effects: dict[tuple[str, str | None], tuple[str, bool]] = {}
    for finding in (*verdict.refusals, *verdict.flags):
        effects.setdefault((finding.name, finding.stream), (finding.effect, finding.is_error))
    return effects
