"""Selects episodes from the index of a store, or of a snapshot's part of it."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import groupby
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from rigd.episode.ids import day_of
from rigd.errors import RigdError
from rigd.store.backends.backend import Progress, quietly
from rigd.store.deleted import Deleted
from rigd.store.filters import FAILURE_CLASS, Filters
from rigd.store.index.days import Index
from rigd.store.index.manifest import ROWS, among
from rigd.store.lookups import check_gates, check_keys, whole_ids
from rigd.store.masks import FITNESS_COLUMNS, columns_for, fitting, why_unfit
from rigd.store.offload_log import deletions_in
from rigd.store.selection import (
    LABEL_COLUMNS,
    REASONS,
    CurrentRow,
    EpisodeRef,
    Selection,
    deleted_note,
    left_out_note,
)
from rigd.store.store import Store

if TYPE_CHECKING:  # It loads pydantic, which would slow `rigd ls`.
    from rigd.store.snapshots import Snapshot

EVERYTHING = Filters()
REF_COLUMNS = (
    *("id", "key", "sha256", "shift", "operator", "consent", "termination"),
    *("flags", "loosened", "revision", "why"),
)
SELECTED_COLUMNS = [
    *{*REF_COLUMNS, *FITNESS_COLUMNS, *LABEL_COLUMNS, "held_out", "labels", "corrections"}
]
# These are null until a change.
CHANGE_COLUMNS = ("recalled", "excluded", "labels", "consent_since_s", "corrections")
STATE_COLUMNS = ("id", "recalled", "excluded", "operator", "consent", "saved")


class Catalog:
    """Finds the episodes that fit filters. It sees a store as it was when first asked."""

    def __init__(
        self, store: Store, snapshot: "Snapshot | None" = None, progress: Progress = quietly
    ) -> None:
        self.store, self.snapshot, self.progress = store, snapshot, progress
        self.index = Index(self.store, progress)
        self._resolved: dict[Filters, Filters] = {}

    def resolved(self, filters: Filters) -> Filters:
        """The filters, checked against this store, with whole IDs for parts and for `last`."""
        if filters not in self._resolved:
            resolved = self._resolve(filters)
            self._resolved |= {filters: resolved, resolved: resolved}
        return self._resolved[filters]

    def days(self, filters: Filters = EVERYTHING) -> list[str]:
        """The days in which an episode could fit, oldest first."""
        return list(filter(self.resolved(filters).reaches, self._days))

    def rows(self, columns: Sequence[str], filters: Filters = EVERYTHING) -> pa.Table:
        """These columns of the episodes that fit, whether saved or not, oldest first."""
        days = self.progress(self.days(filters), "Indexing")
        tables = [self.rows_of(day, columns, filters) for day in days]
        return pa.concat_tables(tables or [ROWS.empty_table().select(columns)])

    def rows_of(self, day: str, columns: Sequence[str], filters: Filters) -> pa.Table:
        return self._rows_of(day, columns, self.resolved(filters))

    def episodes_of(self, day: str, filters: Filters = EVERYTHING) -> list[EpisodeRef]:
        return list(map(self._ref, self.rows_of(day, SELECTED_COLUMNS, filters).to_pylist()))

    def for_training(
        self,
        filters: Filters = EVERYTHING,
        *,
        with_people: bool = False,
        besides: Collection[str] = (),
    ) -> Selection:
        """The episodes that fit and may be trained on, and why each other one may not.

        Failures are taken if a filter or a snapshot chose them. Episodes that are `besides` are
        neither selected nor told of.
        """
        if "none" in (filters.outcome or ()):
            raise RigdError("An episode with no outcome is never used. Give it one: `rigd label`.")
        filters, besides = self.resolved(filters), set(besides)
        has_class = any(map(str.strip, (filters.where or {}).get(FAILURE_CLASS, ())))
        with_failures = bool(filters.outcome or has_class or self.snapshot)
        unfit = partial(why_unfit, with_people=with_people, with_failures=with_failures)

        def with_reasons(rows: pa.Table) -> Iterator[tuple[dict[str, Any], str | None]]:
            rows = among(rows, {*rows["id"].to_pylist()} - besides)
            return zip(rows.to_pylist(), unfit(rows).to_pylist(), strict=True)

        episodes, left_out, elsewhere = [], defaultdict(list), defaultdict(list)
        for day in self.progress(self.days(filters), "Indexing"):
            self.index.list_again(day)
            for row, reason in with_reasons(self.rows_of(day, SELECTED_COLUMNS, filters)):
                if reason:
                    left_out[reason].append(row["id"])
                else:
                    episodes.append(self._ref(row))
        self.index.check_labels()
        for rows in self._deleted.rows(filters):
            for row, reason in with_reasons(rows.select([*FITNESS_COLUMNS, "id", "to"])):
                if not reason:
                    elsewhere[row["to"]].append(row["id"])
        left_out["erased"] = sorted(self.erased(filters) - besides)
        left_out["damaged"] = sorted(self.index.unreadable - besides)
        reasons = {reason: ids for reason, ids in left_out.items() if ids}
        return Selection(episodes, reasons, dict(elsewhere), self.index.problems)

    def deletions(self, filters: Filters = EVERYTHING) -> list[str]:
        """Sentences on the episodes that would fit, had their files not gone."""
        filters = self.resolved(filters)
        try:
            erased = len(self.erased(filters))
        except RigdError as missing:
            return [str(missing)]
        return [
            *(deleted_note(to, count) for to, count in self._deleted.counts(filters).items()),
            *([left_out_note(REASONS["erased"], erased)] if erased else []),
        ]

    def notes(self, filters: Filters) -> list[str]:
        """Sentences on all that a listing lacks. Ask for them after its rows."""
        return [*self.index.problems, *self.deletions(filters)]

    def deleted_rows(self, columns: Sequence[str], filters: Filters = EVERYTHING) -> pa.Table:
        """These columns of the episodes that retention deleted here."""
        tables = (rows.select(columns) for rows in self._deleted.rows(filters))
        return pa.concat_tables([ROWS.empty_table().select(columns), *tables])

    def current_rows(self, ids: Iterable[str]) -> Iterator[CurrentRow]:
        """The current state of those of these episodes that have changed or gone, read afresh."""
        index, erased = Index(self.store), self.store.erased()
        columns = [*{*STATE_COLUMNS, *CHANGE_COLUMNS, *LABEL_COLUMNS, "sha256"}]
        for day, of_day in groupby(sorted(set(ids)), day_of):
            wanted = set(of_day)
            rows = among(index.rows(day, columns), wanted)
            absent = wanted - {*rows["id"].to_pylist()}
            changes = (
                pc.invert(rows["saved"]),
                *(pc.is_valid(rows[name]) for name in CHANGE_COLUMNS),
                pc.is_in(rows["id"], pa.array(wanted & erased, pa.string())),
            )
            found = rows.filter(reduce(pc.or_, changes)).to_pylist()
            found += index.absent_rows(day, absent).select(columns).to_pylist()
            index.check_labels()
            for row in found:
                yield CurrentRow(
                    **{key: row[key] for key in STATE_COLUMNS},
                    present=row["id"] not in absent,
                    erased=row["id"] in erased,
                    labels=_labels_of(row),
                    corrections=json.loads(row["corrections"] or "null"),
                )

    def erased(self, filters: Filters) -> set[str]:
        """The erased episodes among a snapshot's, or among those that were asked for by ID.

        It raises if any other file of a snapshot is changed or missing.
        """
        asked = self.resolved(filters).id
        if self.snapshot is None:
            return self.store.erased() & {*asked} if asked else set()
        days, members = {*self.days(filters)}, self.snapshot.members
        gone = {key for key in asked or members if day_of(key) in days}
        for day in days:
            for row in self.index.rows(day, ["id", "sha256"]).to_pylist():
                if row["id"] in gone and row["sha256"] != members[row["id"]].sha256:
                    raise RigdError(f"Episode {row['id']} is not the file that the snapshot froze.")
                gone.discard(row["id"])
        if missing := sorted(gone - self.store.erased()):
            raise RigdError(
                f"{self.store.address()} lacks {len(missing)} of the snapshot's episodes, such "
                f"as {missing[0]}. Use the snapshot in the store that they were offloaded to."
            )
        return gone

    @property
    def _days(self) -> list[str]:
        return self.snapshot.days if self.snapshot else self.index.days

    @cached_property
    def _deleted(self) -> Deleted:
        """It is empty for a snapshot, to which a missing episode is an error."""
        has_log = self.store.is_folder and not self.snapshot
        return Deleted(self.index, deletions_in(self.store.root) if has_log else {})

    def _rows_of(self, day: str, columns: Sequence[str], filters: Filters) -> pa.Table:
        for_usable = FITNESS_COLUMNS if self.snapshot else ()  # Frozen labels may change it.
        table = self.index.rows(day, [*{"id", *columns, *columns_for(filters), *for_usable}])
        if self.snapshot:
            table = self.snapshot.frozen(table)
        return fitting(table, filters).select(list(columns))

    def _scan(self, columns: Sequence[str], filters: Filters = EVERYTHING) -> Iterator[pa.Table]:
        """The rows that fit, a day at a time, with the newest day first."""
        days = filter(filters.reaches, reversed(self._days))
        return (self._rows_of(day, columns, filters) for day in days)

    def _resolve(self, filters: Filters) -> Filters:
        if gates := {*(filters.flag or ()), *(filters.without_flag or ())}:
            check_gates(gates, self._scan, self.store)
        if filters.where:
            check_keys(filters.where, self._scan)
        if filters.id:
            filters = replace(filters, id=self._whole_ids(filters.id))
        if filters.last:
            newest: list[str] = []
            for rows in self._scan(["id"], filters):
                newest += reversed(rows["id"].to_pylist())
                if len(newest) >= filters.last:
                    return replace(filters, id=frozenset(newest[: filters.last]), last=None)
        return filters

    def _whole_ids(self, typed: Collection[str]) -> frozenset[str]:
        """The whole IDs that are meant. Those of deleted, erased or damaged episodes count."""
        deleted = (key for copies in self._deleted.logged.values() for key in copies)
        known = defaultdict(list)  # By day, those that are not to be listed.
        for key in self.snapshot.members if self.snapshot else [*self.store.erased(), *deleted]:
            known[day_of(key)].append(key)

        def ids_of(day: str) -> list[str]:
            keys = () if self.snapshot else self.store.keys(day)
            return [*known[day], *(key.rpartition("/")[2].removesuffix(".h5") for key in keys)]

        where = f"the snapshot {self.snapshot.name}" if self.snapshot else self.store.address()
        return whole_ids(typed, {*self._days, *known}, ids_of, where)

    def _ref(self, row: Mapping[str, Any]) -> EpisodeRef:
        usual_split = "test" if row["held_out"] else "train"
        return EpisodeRef(
            store=self.store,
            **{key: row[key] for key in REF_COLUMNS},
            labels=_labels_of(row),
            corrections=json.loads(row["corrections"] or "{}"),
            split=self.snapshot.members[row["id"]].split if self.snapshot else usual_split,
        )


def _labels_of(row: Mapping[str, Any]) -> dict[str, Any]:
    # Of a file that is gone, and is in no manifest, only what the logs say is known.
    known = LABEL_COLUMNS if row["sha256"] else ["person_in_view"]
    return dict(json.loads(row["labels"] or "{}")) | {key: row[key] for key in known}
