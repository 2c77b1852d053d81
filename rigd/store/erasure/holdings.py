"""Finding the episodes, names and shifts in a store that rest on a withdrawn consent."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from rigd.store.erasure.traces import MENDING_KEY, Traces, rests_on, stints_of
from rigd.store.index import manifest
from rigd.store.index.days import Index
from rigd.store.index.rows import CRITERIA, covered, current_rows, ever
from rigd.store.log import Histories, cannot_read, merge_logs
from rigd.store.recalls import Recall, stand_in
from rigd.store.stints import Stint
from rigd.store.store import Store


@dataclass(frozen=True)
class Spare:
    """The covered episodes that an unattended erasure leaves, since nobody was asked about them."""

    later: bool = False  # Those that began after the recall was made.
    relabelled: bool = False  # Those that only a label brings under it, which may be forged.


SPARE_NONE = Spare()


@dataclass
class Holdings:
    """What one store has under one recall. Names and references are kept as their stand-ins."""

    files: set[str] = field(default_factory=set)  # The episodes that it holds.
    episodes: set[str] = field(default_factory=set)  # Those, and any that it once held.
    spared: set[str] = field(default_factory=set)
    operators: set[str] = field(default_factory=set)  # All that those episodes ever had.
    references: set[str] = field(default_factory=set)
    shared: set[str] = field(default_factory=set)  # Those of both that other episodes have too.
    stations: set[str | None] = field(default_factory=set)  # Where they recorded.
    is_in_shifts: bool = False  # Whether a shift's log still has the reference.
    is_mended: bool = False  # Whether a label gave one of them another operator or consent.


class Inventory:
    """Finds a store's holdings. It reads the store once, however many recalls it is asked about."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.doubts: list[str] = []  # On the files that it could not read, which may be covered.
        self._files: set[str] = set()
        self._unlabelled = [manifest.ROWS.empty_table()]  # The mended episodes, as recorded.

    @property
    def episodes(self) -> set[str]:
        """The IDs of the episodes that the store holds, or once held."""
        return set(self._rows["id"].to_pylist())

    def under(
        self, recall: Recall, spare: Spare = SPARE_NONE, known: Collection[str] = ()
    ) -> Holdings:
        """What a recall covers here. `known` episodes are covered by another store's labels."""
        held, rows = Holdings(), self._rows
        is_known = pc.is_in(rows["id"], pa.array(known, pa.string()))
        is_covered = pc.or_(covered(recall, rows), is_known)
        relabelled = self._not_covered_as_recorded(recall) if spare.relabelled else set()
        for row in rows.filter(is_covered).to_pylist():
            held.stations.add(row["station"])
            held.is_mended |= row["consent_since_s"] is not None
            is_later = spare.later and row["started_s"] > recall.at.timestamp()
            is_spared = row["id"] in self._files and (is_later or row["id"] in relabelled)
            (held.spared if is_spared else held.episodes).add(row["id"])
        held.files = held.episodes & self._files
        theirs = manifest.among(rows, held.episodes | (held.spared - relabelled))
        held.operators, held.references = _stand_ins(theirs)
        for stint in self._stints:
            if stint.consent and rests_on(stint, recall):
                held.operators.add(stand_in(stint.operator))
                held.stations.add(stint.station)
                held.is_in_shifts |= stint.consent != stand_in(stint.consent)
        others = set.union(*_stand_ins(rows.filter(pc.invert(is_covered))))
        held.shared = (held.operators | held.references) & others
        return held

    def _not_covered_as_recorded(self, recall: Recall) -> set[str]:
        rows = pa.concat_tables(self._unlabelled)
        return set(rows["id"].filter(pc.invert(covered(recall, rows))).to_pylist())

    @cached_property
    def _rows(self) -> pa.Table:
        index, columns = Index(self._store), ["id", *CRITERIA]
        tables = [manifest.ROWS.empty_table().select(columns)]
        for day in sorted({*index.days, *self._store.backend.names("manifests")}):
            facts, unreadable = index.facts(day)
            self._files.update(facts["id"].to_pylist())
            facts = manifest.once_each([facts, *index.described(day)])
            histories = self._mends(day)
            unreadable += [cannot_read(each, day) for each in sorted(histories.unreadable)]
            rows = current_rows(facts, histories, ())
            self.doubts += [f"{each} It may be covered." for each in unreadable]
            tables.append(rows.select(columns))
            if len(mended := facts.filter(pc.is_valid(rows["consent_since_s"]))):
                self._unlabelled.append(current_rows(mended, {}, ()))
        return pa.concat_tables(tables).combine_chunks()

    def _mends(self, day: str) -> Histories:
        """The entries that set an operator or a consent. Parsing the others would be slow."""
        logs = map(self._store.backend.read, self._store.logs(f"labels/{day}"))
        return merge_logs(
            line for log in logs for line in log.splitlines() if MENDING_KEY.search(line)
        )

    @cached_property
    def _stints(self) -> list[Stint]:
        return stints_of(self._store)


def traces_of(
    recalls: list[Recall], episodes: Collection[str], holdings: Collection[Holdings]
) -> Traces:
    """What to take out of the logs for these episodes, by what all the stores hold."""
    references = {each for held in holdings for each in held.references}
    names = references.union(*(held.operators for held in holdings))
    return Traces(recalls, episodes, names.difference(*(h.shared for h in holdings)), references)


def _stand_ins(rows: pa.Table) -> tuple[set[str], set[str]]:
    return {*map(stand_in, ever(rows, "operator"))}, {*map(stand_in, ever(rows, "consent"))}
