"""Judges episodes again from their stored evidence. Nothing is measured or fitted anew."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from pydantic import TypeAdapter

from rigd.episode.meta import Labels, Meta
from rigd.episode.reader import EpisodeFile
from rigd.errors import RigdError
from rigd.gates.judge import judge
from rigd.gates.plugin_gates import PluginGates
from rigd.gates.rules import GateSettings, GateTables, Preset, Rules
from rigd.gates.verdict import Finding, Verdict
from rigd.plugins import Plugins
from rigd.store.backends.backend import UnreachableError
from rigd.store.catalog import Catalog, EpisodeRef
from rigd.store.filters import Filters
from rigd.store.index.loosened import loosened_checks, loosened_gates
from rigd.store.labels import Entry, Histories, stamp_after
from rigd.store.progress import Progress, quietly
from rigd.store.records import Rejudgement, add_entries, histories_of, revisions_in

_TABLES: TypeAdapter[GateTables] = TypeAdapter(GateTables)
BATCH_EPISODES = 50  # Only their verdicts are in memory at once.
ALWAYS = {"complete": GateSettings(effect="refuse", unknown="refuse")}
NO_EFFECT = "none", False


@dataclass(frozen=True)
class Limits:
    """The preset, gate limits and plugins used to judge episodes again."""

    preset: Preset
    gates: GateTables
    cards: Mapping[str, GateTables]  # By ID. An episode of any other card keeps that card's own.
    plugins: Plugins = field(default_factory=Plugins)
    dropped: tuple[str, ...] = ()  # Missing gates whose stored findings no longer count.

    def of_task(self, meta: Meta) -> GateTables:
        if meta.card and meta.card.id in self.cards:
            return self.cards[meta.card.id]
        return _TABLES.validate_python(meta.task_gates)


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


class Rejudging:
    """One run of `rigd rejudge`.

    With `by`, who decides, each batch's rejudgements are written before its changes are yielded.
    `tell` hears at once of a plugin that did not load, and of each gate's first error.
    """

    def __init__(
        self,
        catalog: Catalog,
        limits: Limits,
        why: str,
        by: str | None,
        tell: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.selected = 0
        self.problems: list[str] = []  # A sentence on each episode that cannot be judged.
        self.kept: Counter[str] = Counter()  # The episodes that each missing gate still acts on.
        self._catalog, self._limits, self._why, self._by = catalog, limits, why, by
        self._plugin_gates, self._tell = PluginGates(limits.plugins), tell
        self._failed_gates: set[str] = set()

    def changes(self, filters: Filters, progress: Progress = quietly) -> Iterator[VerdictChange]:
        with self._plugin_gates as plugin_gates:
            for problem in plugin_gates.load().problems.values():
                self._tell(problem)
            for name in self._limits.dropped:
                if not plugin_gates.is_missing(name, Rules()):
                    raise RigdError(
                        f"'{name}' is loaded, so it cannot be dropped. Remove its plugin, or set "
                        '`effect = "none"` in its [gates] table.'
                    )
            for day in self._catalog.days(filters):
                yield from self._changes_on(day, filters, progress)

    def _changes_on(
        self, day: str, filters: Filters, progress: Progress
    ) -> Iterator[VerdictChange]:
        episodes = {each.id: each for each in self._catalog.episodes_of(day, filters)}
        self.selected += len(episodes)
        histories = histories_of(self._catalog.place, day) if episodes else Histories()
        ids = iter(progress(list(episodes), f"Judging {day}"))
        while batch := list(islice(ids, BATCH_EPISODES)):
            found = (self._change(episodes[key], histories.get(key, ())) for key in batch)
            changes = list(filter(None, found))
            if changes and self._by:
                entries = [_entry(change, histories, self._by) for change in changes]
                add_entries(self._catalog.place, entries)
            yield from changes

    def _change(self, episode: EpisodeRef, entries: Sequence[Entry]) -> VerdictChange | None:
        try:
            with EpisodeFile(episode.open(), episode.place.address(episode.key)) as file:
                change = VerdictChange(episode, self._rejudged(file, revisions_in(entries)))
                if change.effects:
                    file.verify()
                    return change
        except UnreachableError:
            raise
        except (RigdError, OSError) as error:
            self.problems.append(str(error))
        return None

    def _rejudged(self, file: EpisodeFile, earlier: list[Rejudgement]) -> Rejudgement:
        meta, limits = file.recorded, self._limits
        with file.damage_reported():
            last = earlier[-1].verdict if earlier else Verdict.model_validate(file.verdict)
            layers = {"gates": limits.gates, "task_gates": limits.of_task(meta)}
        rules = Rules(limits.preset, *layers.values(), ALWAYS)
        stored = [finding for finding in last.gates if finding.name not in limits.dropped]
        verdict = judge(file.recording, rules, self._plugin_gates, stored)
        self._note([*verdict.refusals, *verdict.flags], rules)
        dumped = {
            key: _TABLES.dump_python(tables, mode="json", exclude_unset=True)
            for key, tables in layers.items()
        }
        return Rejudgement(
            why=self._why,
            verdict=verdict,
            previous=Verdict(saved=last.saved, gates=(*last.refusals, *last.flags)),
            limits={"preset": limits.preset, **dumped},
            loosened=(*loosened_gates(rules, meta.streams), *loosened_checks(meta)),
        )

    def _note(self, acting: list[Finding], rules: Rules) -> None:
        missing = {f.name for f in acting if self._plugin_gates.is_missing(f.name, rules)}
        self.kept.update(missing)
        for finding in acting:
            if finding.is_error and finding.name not in missing | self._failed_gates:
                self._failed_gates.add(finding.name)
                self._tell(finding.message)


def _entry(change: VerdictChange, histories: Histories, by: str) -> Entry:
    return Entry.model_validate(
        {
            "format_version": 1,
            "episode": change.episode.id,
            "at": stamp_after(histories.get(change.episode.id, ())),
            "by": by,
            "labels": Labels(),
            "revision": change.revision.model_dump(mode="json"),
        }
    )


def _effects(verdict: Verdict) -> dict[tuple[str, str | None], tuple[str, bool]]:
    """The gravest effect of each gate on each stream, and whether it comes from an error."""
    effects: dict[tuple[str, str | None], tuple[str, bool]] = {}
    for finding in (*verdict.refusals, *verdict.flags):
        effects.setdefault((finding.name, finding.stream), (finding.effect, finding.is_error))
    return effects
