"""Selects an export's episodes from a store, a bucket or a snapshot."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from rigd.episode.ids import day_of
from rigd.errors import RigdError
from rigd.export.changes import LaterChange, LaterDecisions
from rigd.export.episode import Source
from rigd.export.manifest import Manifest
from rigd.export.omissions import Omission, Omissions, first_few
from rigd.export.privacy import Names, Pseudonyms
from rigd.export.records import Record
from rigd.store.backends import StoreBackend
from rigd.store.catalog import Catalog, EpisodeRef
from rigd.store.erasure.traces import AUTHOR
from rigd.store.filters import Filters

DECISIONS = ("labels", "recalls", "tombstones")  # The folders of a store that hold them.
START_AGAIN = "Export to a new folder, and delete this one."
REFUSALS = {
    LaterChange.WITHDRAWN: "that have since been recalled or refused: {}. " + START_AGAIN,
    LaterChange.PERSON: (
        "with a person in view: {}. " + START_AGAIN + " Or keep them: add --with-people."
    ),
    LaterChange.FAILED: "that are no longer labelled as successes: {}. " + START_AGAIN,
    LaterChange.IN_DOUBT: (
        "that may rest on a withdrawn consent: {}. This store lacks their files, and their "
        "pseudonyms were made with another key. Add from the store that they were offloaded to, "
        "or as the user and on the machine that exported them."
    ),
}


@dataclass(frozen=True)
class Chosen:
    """The selected episodes, those that were left out, and notes for the user."""

    sources: Sequence[Source]
    omissions: Omissions = field(default_factory=Omissions)
    notes: Sequence[str] = ()


class Origin(Protocol):
    """Supplies an export's episodes, and tells what is decided about them while it runs."""

    @property
    def snapshot(self) -> str | None:
        """The snapshot's hash, if the origin is a snapshot."""

    @property
    def frozen_splits(self) -> Mapping[str, str]:
        """The split that a snapshot gives each shift."""

    def choose(self, besides: Collection[str]) -> Chosen: ...

    def check(self, earlier: Manifest) -> list[str]:
        """Refuses an export that must not be added to. Returns notes on one that may."""

    def has_changed(self) -> bool:
        """Whether anything was decided about an episode since the last choice."""

    def choose_again(self, chosen: Chosen, written: Iterable[Record]) -> Chosen:
        """What is left of an earlier choice, in its current state."""


class StoreOrigin:
    """The episodes of a catalog that fit the filters."""

    def __init__(self, catalog: Catalog, filters: Filters, *, with_people: bool) -> None:
        self._catalog, self._filters, self._with_people = catalog, filters, with_people
        self._pseudonyms = Pseudonyms()
        self._decisions = self._decisions_now()
        self._besides: Collection[str] = ()

    @property
    def snapshot(self) -> str | None:
        return self._catalog.snapshot.sha256 if self._catalog.snapshot else None

    @property
    def frozen_splits(self) -> Mapping[str, str]:
        snapshot = self._catalog.snapshot
        return {member.shift: member.split for member in snapshot.episodes} if snapshot else {}

    def choose(self, besides: Collection[str]) -> Chosen:
        self._besides, omissions = besides, Omissions()
        selection = self._catalog.for_training(
            self._filters, with_people=self._with_people, besides=besides
        )
        for reason, ids in selection.left_out.items():
            omissions.add(ids, reason)
        for address, ids in selection.elsewhere.items():
            omissions.add(ids, "deleted", f"They are in {address}. Give that as the store.")
        names = self._names(selection.episodes)
        sources = [_source(episode, names, self._pseudonyms) for episode in selection.episodes]
        return Chosen(sources, omissions, list(selection.problems))

    def check(self, earlier: Manifest) -> list[str]:
        ids, decisions = earlier.totals.ids, self._later_decisions(earlier.totals.ids)
        indices = {index for index, each in enumerate(ids) if decisions.may_have_changed(each)}
        changed: dict[LaterChange | None, set[str]] = defaultdict(set)
        for record in earlier.read(Record, indices) if indices else ():
            changed[decisions.change_of(record)].add(record.id)
        for change, refusal in REFUSALS.items():
            if changed[change]:
                named = first_few(sorted(changed[change]))
                raise RigdError(f"The export holds episodes {refusal.format(named)}")
        notes, snapshot = [], self._catalog.snapshot
        if snapshot and (others := sorted({*ids} - snapshot.members.keys())):
            notes += [
                f"The export also holds episodes that are not in the snapshot: {first_few(others)}."
            ]
        if relabelled := sorted(changed[LaterChange.RELABELLED]):
            notes += [
                f"Labels have changed since these were exported: {first_few(relabelled)}. "
                "Export to a new folder to take the changes."
            ]
        return notes

    def has_changed(self) -> bool:
        return self._decisions_now() != self._decisions

    def choose_again(self, chosen: Chosen, written: Iterable[Record]) -> Chosen:
        """Drops and updates episodes. It adds none, or a busy store's export would never end."""
        self._decisions = self._decisions_now()
        self._catalog = Catalog(self._catalog.place, self._catalog.snapshot)
        latest = self.choose(self._besides)
        now = {source.id: source for source in latest.sources}
        # One that was written, and then deleted by retention, is as good as it was.
        lost = {source.id: source for source in chosen.sources if source.id not in now}
        deleted = lost.keys() & {*latest.omissions.by_reason.get("deleted", ())}
        decisions = self._later_decisions(deleted)
        for record in written if deleted else ():
            if record.id in deleted and not decisions.change_of(record):
                now[record.id] = lost[record.id]
        omissions, erased = Omissions(dict(chosen.omissions.by_id)), self._catalog.erased()
        for key in lost.keys() - now:
            unlisted = Omission("erased" if key in erased else "changed")
            omissions.by_id[key] = latest.omissions.by_id.get(key, unlisted)
        sources = [now[source.id] for source in chosen.sources if source.id in now]
        return Chosen(sources, omissions, latest.notes)

    def _decisions_now(self) -> list[dict[str, str]]:
        return [self._catalog.place.versions(folder) for folder in DECISIONS]

    def _later_decisions(self, ids: Iterable[str]) -> LaterDecisions:
        return LaterDecisions(self._catalog, ids, self._pseudonyms, with_people=self._with_people)

    def _names(self, episodes: list[EpisodeRef]) -> Names:
        """Of all who worked on the days that are asked for, since a text may speak of any."""
        catalog, names = self._catalog, Names()
        for day in catalog.days(self._filters):
            rows = catalog.index.rows(day, ["operator", "consent"])
            names = names.including(*(column.unique().to_pylist() for column in rows.columns))
        for day in {day_of(episode.id) for episode in episodes}:
            names = names.including(_authors(catalog.place, day), ())
        return names


def _authors(place: StoreBackend, day: str) -> Iterator[str]:
    """Of that day's labels and revisions."""
    for name in place.names(f"labels/{day}"):
        log = place.read(f"labels/{day}/{name}") if name.endswith(".jsonl") else b""
        for quoted in {*AUTHOR.findall(log)}:
            with suppress(ValueError):  # A crash tore the line.
                yield json.loads(quoted)


def _source(episode: EpisodeRef, names: Names, pseudonyms: Pseudonyms) -> Source:
    return Source(
        id=episode.id,
        open=episode.open,
        labels=episode.labels,
        split=episode.split,
        shift=episode.shift,
        sha256=episode.sha256,
        flags=episode.flags,
        revision=episode.revision,
        rejudged_because=episode.why,
        loosened=episode.loosened,
        names=names,
        pseudonyms=pseudonyms,
    )
