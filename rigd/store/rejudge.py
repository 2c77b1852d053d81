"""Judges episodes again from their stored evidence. Nothing is measured or fitted anew."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pydantic import TypeAdapter

from rigd.episode.meta import Labels, Meta
from rigd.episode.reader import EpisodeFile
from rigd.errors import RigdError
from rigd.gates.judge import judge
from rigd.gates.plugin_gates import PluginGates
from rigd.gates.rules import GateSettings, GateTables, Preset, Rules
from rigd.gates.verdict import Verdict
from rigd.store.backends.backend import Progress, UnreachableError, quietly
from rigd.store.catalog import Catalog
from rigd.store.filters import Filters
from rigd.store.index.loosened import loosened_checks, loosened_gates
from rigd.store.log import Entry, Histories, Rejudgement, new_entry
from rigd.store.selection import EpisodeRef
from rigd.store.state import current_state, labelled, with_labels

_TABLES: TypeAdapter[GateTables] = TypeAdapter(GateTables)
BATCH_EPISODES = 50  # Only their verdicts are in memory at once.
ALWAYS = {"complete": GateSettings(effect="refuse", unknown="refuse")}
NO_EFFECT = "none", False


@dataclass(frozen=True)
class Limits:
    """The preset and gate limits used to judge episodes again."""

    preset: Preset
    gates: GateTables
    cards: Mapping[str, GateTables]  # By ID. An episode of any other card keeps that card's own.
    dropped: tuple[str, ...] = ()  # Missing gates whose stored findings no longer count.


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


def rejudgement_of(
    episode: EpisodeFile,
    entries: Sequence[Entry],
    limits: Limits | None,
    why: str,
    plugin_gates: PluginGates,
) -> Rejudgement:
    """Judges an episode with its latest labels, and without `limits` under its latest limits.

    `entries` may end with a restoration that has no verdict yet.
    """
    meta, fields = episode.recorded, episode.recorded.model_dump(mode="json")
    written = [entry for entry in entries if entry.revision or not entry.restores]
    with episode.damage_reported():
        state = current_state(fields, Verdict.model_validate(episode.verdict), None, written)
        preset, layers = _preset_and_tables(meta, limits, state.rejudgements)
    rules, latest = Rules(preset, *layers.values(), ALWAYS), with_labels(fields, entries)
    previous = state.verdict
    stored = [f for f in previous.gates if not (limits and f.name in limits.dropped)]
    dumped = {k: _TABLES.dump_python(v, mode="json", exclude_unset=True) for k, v in layers.items()}
    return Rejudgement(
        why=why,
        verdict=judge(labelled(episode.recording, latest), rules, plugin_gates, stored),
        previous=Verdict(saved=previous.saved, gates=(*previous.refusals, *previous.flags)),
        limits={"preset": preset, **dumped},
        loosened=(*loosened_gates(rules, meta.streams), *loosened_checks(meta)),
    )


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
                revision = rejudgement_of(file, entries, self._limits, self._why, gates)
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


def _preset_and_tables(
    meta: Meta, limits: Limits | None, earlier: list[Rejudgement]
) -> tuple[Preset, dict[str, GateTables]]:
    used: dict[str, Any] = {"task_gates": meta.task_gates}
    if limits is None:
        used |= earlier[-1].limits if earlier else meta.configuration
    else:
        used |= {"preset": limits.preset, "gates": limits.gates}
        if meta.card and meta.card.id in limits.cards:
            used["task_gates"] = limits.cards[meta.card.id]
    layers = {key: _TABLES.validate_python(used.get(key, {})) for key in ("gates", "task_gates")}
    return used.get("preset", "standard"), layers


def _effects(verdict: Verdict) -> dict[tuple[str, str | None], tuple[str, bool]]:
    """The gravest effect of each gate on each stream, and whether it comes from an error."""
    effects: dict[tuple[str, str | None], tuple[str, bool]] = {}
    for finding in (*verdict.refusals, *verdict.flags):
        effects.setdefault((finding.name, finding.stream), (finding.effect, finding.is_error))
    return effects
