"""Judging episodes again from their stored evidence. Nothing is measured or fitted anew."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from pydantic import TypeAdapter

from rigd.episode.evidence import read_recording
from rigd.episode.meta import Labels, Meta
from rigd.episode.reader import damaged, open_file, read_json
from rigd.episode.seal import is_intact
from rigd.errors import RigdError
from rigd.gates.judge import judge
from rigd.gates.rules import GateSettings, GateTables, Preset, Rules
from rigd.gates.verdict import Verdict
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


@dataclass(frozen=True)
class Limits:
    """Today's."""

    preset: Preset
    gates: GateTables
    cards: Mapping[str, GateTables]  # By ID. An episode of any other card keeps that card's own.

    def of_task(self, meta: Meta) -> GateTables:
        if meta.card and meta.card.id in self.cards:
            return self.cards[meta.card.id]
        return _TABLES.validate_python(meta.task_gates)


@dataclass(frozen=True)
class VerdictChange:
    episode: EpisodeRef
    revision: Rejudgement

    @property
    def effects(self) -> list[tuple[str, str | None, str, str]]:
        """Each gate and stream whose effect differs, with the old one and the new."""
        old, new = _effects(self.revision.previous), _effects(self.revision.verdict)
        keys = (key for key in old | new if old.get(key) != new.get(key))
        return [(*key, old.get(key, "none"), new.get(key, "none")) for key in keys]


class Rejudging:
    """With `by`, who decides, each batch's revisions are written before its changes are yielded."""

    def __init__(self, catalog: Catalog, limits: Limits, why: str, by: str | None) -> None:
        self.selected = 0
        self.problems: list[str] = []  # A sentence on each episode that cannot be judged.
        self._catalog, self._limits, self._why, self._by = catalog, limits, why, by

    def changes(self, filters: Filters, progress: Progress = quietly) -> Iterator[VerdictChange]:
        for day in self._catalog.days(filters):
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
            revision = _revision(episode, self._limits, revisions_in(entries), self._why)
            if (change := VerdictChange(episode, revision)).effects:
                _check_intact(episode)
                return change
        except UnreachableError:
            raise
        except RigdError as error:
            self.problems.append(str(error))
        return None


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


def _revision(
    episode: EpisodeRef, limits: Limits, earlier: list[Rejudgement], why: str
) -> Rejudgement:
    try:
        with episode.open() as raw, open_file(raw) as file:
            meta, recording = read_recording(file)
            recorded = Verdict.model_validate(read_json(file, "verdict"))
    except (KeyError, OSError, ValueError) as error:
        raise damaged(episode.place.address(episode.key), error) from error
    layers = {"gates": limits.gates, "task_gates": limits.of_task(meta)}
    rules = Rules(limits.preset, *layers.values(), ALWAYS)
    dumped = {k: _TABLES.dump_python(v, mode="json", exclude_unset=True) for k, v in layers.items()}
    last = earlier[-1].verdict if earlier else recorded
    return Rejudgement(
        why=why,
        verdict=judge(recording, rules),
        previous=Verdict(saved=last.saved, gates=(*last.refusals, *last.flags)),
        limits={"preset": limits.preset, **dumped},
        loosened=(*loosened_gates(rules, meta.streams), *loosened_checks(meta)),
    )


def _check_intact(episode: EpisodeRef) -> None:
    with episode.open() as raw:
        if not is_intact(raw):
            raise RigdError(f"Episode {episode.id} does not match its checksum. Use another copy.")


def _effects(verdict: Verdict) -> dict[tuple[str, str | None], str]:
    """The first finding of a gate and stream is the gravest."""
    acting = (gate for gate in reversed(verdict.gates) if gate.effect != "none")
    return dict(reversed({(gate.name, gate.stream): gate.effect for gate in acting}.items()))
