"""Selects an export's episodes from a store, a bucket or a snapshot."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from rigd.episode.ids import day_of
from rigd.errors import RigdError
from rigd.export.changes import LaterChange, LaterDecisions
from rigd.export.manifest import Manifest
from rigd.export.omissions import Omission, Omissions, first_few, ids_by_reason
from rigd.export.privacy import Names, Privacy, Pseudonyms
from rigd.export.records import EpisodeRecord
from rigd.export.skews import Skews, beyond_limit, remedy, skews_of
from rigd.store.catalog import Catalog
from rigd.store.filters import Filters
from rigd.store.index.rows import ever
from rigd.store.selection import EpisodeRef

DECISIONS = ("labels", "recalls", "tombstones")  # The folders of a store that hold them.
START_AGAIN = "Export to a new folder, and delete this one."
REFUSALS = {
    LaterChange.WITHDRAWN: "that have since been recalled or refused: {}. " + START_AGAIN,
    LaterChange.EXCLUDED: "that have since been excluded by a label: {}. " + START_AGAIN,
    LaterChange.PERSON: (
        "with a person in view: {}. " + START_AGAIN + " Or keep them: add --with-people."
    ),
    LaterChange.FAILED: "that are no longer labelled as successes: {}. " + START_AGAIN,
    LaterChange.RETIMED: (
        "that have since been corrected, or whose correction was taken back: {}. Their rows no "
        "longer match the store (see `rigd retime --list`). " + START_AGAIN
    ),
    LaterChange.IN_DOUBT: (
        "that may rest on a withdrawn consent: {}. This store lacks their files, and their "
        "pseudonyms were made with another key. Add from the store that they were offloaded to, "
        "or as the user and on the machine that exported them."
    ),
}


@dataclass(frozen=True)
class Chosen:
    """The selected episodes, those that were left out, and notes for the user."""

    refs: list[EpisodeRef]
    privacy: Privacy = field(default_factory=Privacy)
    omissions: Omissions = field(default_factory=dict)
    notes: Sequence[str] = ()
    skews: Mapping[str, Skews] = field(default_factory=dict)  # By ID, as is the next.
    skewed: Mapping[str, list[str]] = field(default_factory=dict)  # The cameras that keep it out.

    def makes_the_same_as(self, other: "Chosen") -> bool:
        return (self.refs, self.skewed) == (other.refs, other.skewed)


class StoreOrigin:
    """Supplies an export's episodes from a catalog, and tells what is decided about them since."""

    def __init__(
        self, catalog: Catalog, filters: Filters, *, with_people: bool, with_skewed: bool = False
    ) -> None:
        self._catalog, self._with_people, self._with_skewed = catalog, with_people, with_skewed
        self._filters = catalog.resolved(filters)  # So that --last means the same throughout.
        self._pseudonyms = Pseudonyms()
        self._decisions = self._decisions_now()
        self._besides: Collection[str] = ()

    @property
    def snapshot(self) -> str | None:
        """The snapshot's hash, if the catalog is of one."""
        return self._catalog.snapshot.sha256 if self._catalog.snapshot else None

    @property
    def frozen_splits(self) -> Mapping[str, str]:
        """The split that a snapshot gives each shift."""
        snapshot = self._catalog.snapshot
        return {member.shift: member.split for member in snapshot.episodes} if snapshot else {}

    def choose(self, besides: Collection[str]) -> Chosen:
        self._besides = besides
        selection = self._catalog.for_training(
            self._filters, with_people=self._with_people, besides=besides
        )
        omissions = {key: Omission(why) for why, ids in selection.left_out.items() for key in ids}
        for address, ids in selection.elsewhere.items():
            moved = Omission("deleted", f"They are in {address}. Give that as the store.")
            omissions |= dict.fromkeys(ids, moved)
        privacy = Privacy(self._names(selection.episodes), self._pseudonyms)
        notes, skews = list(selection.problems), skews_of(self._catalog, selection.episodes)
        held = {} if self._with_skewed else skews
        skewed = {key: cameras for key in held if (cameras := beyond_limit(held[key], held[key]))}
        return Chosen(selection.episodes, privacy, omissions, notes, skews, skewed)

    def check(self, earlier: Manifest) -> list[str]:
        """Refuses an export that must not be added to. Returns notes on one that may."""
        ids, decisions = earlier.totals.ids, self._later_decisions(earlier.totals.ids)
        indices = {index for index, each in enumerate(ids) if decisions.may_have_changed(each)}
        changed: dict[LaterChange | None, set[str]] = defaultdict(set)
        for record in earlier.read(EpisodeRecord, indices) if indices else ():
            changed[decisions.change_of(record)].add(record.id)
        for change, refusal in REFUSALS.items():
            if changed[change]:
                named = first_few(sorted(changed[change]))
                raise RigdError(f"The export holds episodes {refusal.format(named)}")
        notes, snapshot = [], self._catalog.snapshot
        if not self._with_skewed and (skewed := self._skewed_since(earlier)):
            raise RigdError(
                f"The export holds episodes whose best estimate of skew is now beyond the limit: "
                f"{first_few(skewed)}. {remedy(is_snapshot=bool(snapshot))} {START_AGAIN} "
                "Or keep them: add --with-skewed."
            )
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
        """Whether anything was decided about an episode since the last choice."""
        return self._decisions_now() != self._decisions

    def choose_again(self, chosen: Chosen, written: Iterable[EpisodeRecord]) -> Chosen:
        """Brings a choice up to date. It adds nothing, or a busy store's export would never end."""
        self._decisions = self._decisions_now()
        self._catalog = Catalog(self._catalog.store, self._catalog.snapshot)
        latest = self.choose(self._besides)
        now = {ref.id: ref for ref in latest.refs}
        # One that was written, and then deleted by retention, is as good as it was.
        lost = {ref.id: ref for ref in chosen.refs if ref.id not in now}
        deleted = lost.keys() & {*ids_by_reason(latest.omissions).get("deleted", ())}
        decisions = self._later_decisions(deleted)
        for record in written if deleted else ():
            if record.id in deleted and not decisions.change_of(record):
                now[record.id] = lost[record.id]
        omissions, erased = dict(chosen.omissions), self._catalog.store.erased()
        for key in lost.keys() - now:
            unlisted = Omission("erased" if key in erased else "changed")
            omissions[key] = latest.omissions.get(key, unlisted)
        # A kept episode that is gone from the index may still be written again.
        was, names = chosen.privacy.names, latest.privacy.names
        privacy = Privacy(names.including(was.people, was.references), self._pseudonyms)
        refs = [now[ref.id] for ref in chosen.refs if ref.id in now]
        skewed = {key: latest.skewed[key] for key in latest.skewed.keys() & {r.id for r in refs}}
        skews = {**chosen.skews, **latest.skews}
        return Chosen(refs, privacy, omissions, latest.notes, skews, skewed)

    def _skewed_since(self, earlier: Manifest) -> list[str]:
        """The exported episodes that are beyond a limit, with the evidence that there now is."""
        records = {r.id: r for r in earlier.read(EpisodeRecord, earlier.totals.unsettled)}
        skews = skews_of(self._catalog, [*records.values()])
        return sorted(key for key in records if beyond_limit(skews[key], records[key].timings))

    def _decisions_now(self) -> list[dict[str, str]]:
        return [self._catalog.store.backend.versions(folder) for folder in DECISIONS]

    def _later_decisions(self, ids: Iterable[str]) -> LaterDecisions:
        return LaterDecisions(self._catalog, ids, self._pseudonyms, with_people=self._with_people)

    def _names(self, refs: list[EpisodeRef]) -> Names:
        """Every name and consent reference of the days asked for, as a text may speak of any."""
        catalog, names = self._catalog, Names()
        for day in catalog.days(self._filters):
            rows = catalog.index.rows(day, ["operator", "operators", "consent", "consents"])
            names = names.including(ever(rows, "operator"), ever(rows, "consent"))
        for day in {day_of(ref.id) for ref in refs}:
            names = names.including(*catalog.store.histories(day).people())
        return names
