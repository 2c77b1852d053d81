"""Judging episodes again from their stored evidence. Nothing is measured or fitted anew."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from rigd.episode.evidence import read_recording
from rigd.episode.labels import Entry, Labels
from rigd.episode.meta import Meta
from rigd.episode.reader import damaged, open_file, read_json
from rigd.episode.seal import is_intact
from rigd.episode.store import day_of
from rigd.errors import RigdError
from rigd.fleet.catalog import Selected
from rigd.fleet.index.loosened import loosened_checks, loosened_gates
from rigd.fleet.places import Place
from rigd.fleet.places.place import UnreachableError
from rigd.fleet.progress import Progress, quietly
from rigd.fleet.records import Revision, add_entries, histories_of, revisions_in, stamp_after
from rigd.gates.judge import judge
from rigd.gates.rules import GateSettings, GateTables, Preset, Rules
from rigd.gates.verdict import Verdict

_TABLES: TypeAdapter[GateTables] = TypeAdapter(GateTables)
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
class Change:
    episode: Selected
    revision: Revision

    @property
    def effects(self) -> list[tuple[str, str | None, str, str]]:
        """Each gate and stream whose effect differs, with the old one and the new."""
        old, new = _effects(self.revision.previous), _effects(self.revision.verdict)
        keys = (key for key in old | new if old.get(key) != new.get(key))
        return [(*key, old.get(key, "none"), new.get(key, "none")) for key in keys]


def changes_under(
    limits: Limits, episodes: Sequence[Selected], why: str, progress: Progress = quietly
) -> tuple[list[Change], list[str]]:
    """What would change, and a sentence on each episode that cannot be judged."""
    by_id, changes, problems = {episode.id: episode for episode in episodes}, [], []
    histories: dict[str, dict[str, list[Entry]]] = {}
    for episode in map(by_id.__getitem__, progress(list(by_id), "Judging")):
        if (day := day_of(episode.id)) not in histories:
            histories = {day: histories_of(episode.place, day)}
        try:
            earlier = revisions_in(histories[day].get(episode.id, ()))
            change = Change(episode, _revision(episode, limits, earlier, why))
            if change.effects:
                _check_intact(episode)
                changes.append(change)
        except UnreachableError:
            raise
        except RigdError as error:
            problems.append(str(error))
    return changes, problems


def apply_changes(place: Place, changes: Sequence[Change], by: str) -> None:
    days = defaultdict(list)
    for change in changes:
        days[day_of(change.episode.id)].append(change)
    for day, of_day in days.items():
        histories = histories_of(place, day)
        entries = [
            Entry.model_validate(
                {
                    "format_version": 1,
                    "episode": change.episode.id,
                    "at": stamp_after(histories.get(change.episode.id, ())),
                    "by": by,
                    "labels": Labels(),
                    "revision": change.revision.model_dump(mode="json"),
                }
            )
            for change in of_day
        ]
        add_entries(place, entries)


def _revision(episode: Selected, limits: Limits, earlier: list[Revision], why: str) -> Revision:
    try:
        with episode.open() as raw, open_file(raw) as file:
            meta, recording = read_recording(file)
            recorded = Verdict.model_validate(read_json(file, "verdict"))
    except (KeyError, OSError, ValueError) as error:
        raise damaged(episode.place.address(episode.key), error) from error
    layers = {"gates": limits.gates, "task_gates": limits.of_task(meta)}
    rules = Rules(limits.preset, *layers.values(), ALWAYS)
    dumped = {k: _TABLES.dump_python(v, mode="json", exclude_unset=True) for k, v in layers.items()}
    return Revision(
        why=why,
        verdict=judge(recording, rules),
        previous=earlier[-1].verdict if earlier else recorded,
        limits={"preset": limits.preset, **dumped},
        loosened=(*loosened_gates(rules, meta.streams), *loosened_checks(meta)),
    )


def _check_intact(episode: Selected) -> None:
    with episode.open() as raw:
        if not is_intact(raw):
            raise RigdError(f"Episode {episode.id} does not match its checksum. Use another copy.")


def _effects(verdict: Verdict) -> dict[tuple[str, str | None], str]:
    """The first finding of a gate and stream is the gravest."""
    acting = (gate for gate in reversed(verdict.gates) if gate.effect != "none")
    return dict(reversed({(gate.name, gate.stream): gate.effect for gate in acting}.items()))
