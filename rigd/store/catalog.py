"""The one way to select episodes from a store, a bucket or a snapshot."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import filterfalse, groupby
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from rigd.episode.ids import day_of
from rigd.errors import RigdError
from rigd.store.backends import StoreBackend, tombstones_in
from rigd.store.deleted import deleted_counts, deleted_rows
from rigd.store.filters import Filters
from rigd.store.index.days import Index
from rigd.store.index.manifest import ROWS, among
from rigd.store.opening import open_store
from rigd.store.progress import Progress, quietly
from rigd.store.selection import (
    FITNESS_COLUMNS,
    LABEL_COLUMNS,
    EpisodeRef,
    Row,
    Selection,
    Standing,
    deleted_note,
    labels_of,
    why_unfit,
)

if TYPE_CHECKING:
    from rigd.store.snapshots import Snapshot

__all__ = ["Catalog", "EpisodeRef", "Selection", "Standing", "open_catalog", "open_store"]

EVERYTHING = Filters()
COPIED_COLUMNS = ("id", "key", "sha256", "shift", "flags", "revision", "loosened", "why")
SELECTED_COLUMNS = (*COPIED_COLUMNS, "held_out", "saved", "recalled", "labels", *LABEL_COLUMNS)
STANDING_COLUMNS = ("id", "recalled", "saved", "revision", "flags")


class Catalog:
    def __init__(
        self, place: StoreBackend, snapshot: "Snapshot | None" = None, progress: Progress = quietly
    ) -> None:
        self.place, self.snapshot, self._progress = place, snapshot, progress
        self.index = Index(place, progress)

    def days(self, filters: Filters = EVERYTHING) -> list[str]:
        days = self.snapshot.days if self.snapshot else self.index.days
        return [day for day in days if filters.reaches(day)]

    def rows(self, columns: Sequence[str], filters: Filters = EVERYTHING) -> pa.Table:
        """Saved, refused and recalled, oldest first, each once."""
        days = self._progress(self.days(filters), "Indexing")
        tables = [self.rows_of(day, columns, filters) for day in days]
        return pa.concat_tables(tables or [ROWS.empty_table().select(columns)])

    def rows_of(self, day: str, columns: Sequence[str], filters: Filters) -> pa.Table:
        table = self.index.rows(day, list(dict.fromkeys(["id", *columns, *filters.columns])))
        if self.snapshot:
            table = self.snapshot.frozen(table)
        return filters.apply(table).select(list(columns))

    def everything(self, filters: Filters = EVERYTHING) -> list[EpisodeRef]:
        days = self._progress(self.days(filters), "Indexing")
        return [episode for day in days for episode in self.episodes_of(day, filters)]

    def episodes_of(self, day: str, filters: Filters = EVERYTHING) -> list[EpisodeRef]:
        return list(map(self._selected, self.rows_of(day, SELECTED_COLUMNS, filters).to_pylist()))

    def for_training(
        self,
        filters: Filters = EVERYTHING,
        *,
        with_people: bool = False,
        besides: Collection[str] = (),
    ) -> Selection:
        """Never refused, recalled or with no outcome. A snapshot has chosen its own outcomes.

        Episodes that are `besides` are neither selected nor told of.
        """
        if "none" in filters.outcome:
            raise RigdError("An episode with no outcome is never used. Give it one: `rigd label`.")
        with_failures, besides = bool(filters.outcome or self.snapshot), set(besides)
        unfit = partial(why_unfit, with_people=with_people, with_failures=with_failures)
        episodes, left_out, elsewhere = [], defaultdict(list), defaultdict(list)
        for day in self._progress(self.days(filters), "Indexing"):
            self.index.list_again(day)
            rows = self.rows_of(day, SELECTED_COLUMNS, filters)
            for row in among(rows, {*rows["id"].to_pylist()} - besides).to_pylist():
                if reason := unfit(row):
                    left_out[reason].append(row["id"])
                else:
                    episodes.append(self._selected(row))
        if self.index.label_problems:
            raise RigdError(min(self.index.label_problems))
        for rows in self._deleted(filters):
            rows = among(rows, {*rows["id"].to_pylist()} - besides)
            for row in filterfalse(unfit, rows.select([*FITNESS_COLUMNS, "id", "to"]).to_pylist()):
                left_out["deleted"].append(row["id"])
                elsewhere[row["to"]].append(row["id"])
        left_out["erased"] = [key for key in self._check_snapshot(filters) if key not in besides]
        left_out["damaged"] = sorted(self.index.unreadable - besides)
        reasons = {reason: ids for reason, ids in left_out.items() if ids}
        return Selection(episodes, reasons, dict(elsewhere), self.index.problems)

    def deletions(self, filters: Filters = EVERYTHING, saved: bool | None = None) -> list[str]:
        """Sentences on the episodes that would fit, had retention not deleted them here."""
        counts = Counter[str]() if self.snapshot else deleted_counts(self.index, filters, saved)
        return [deleted_note(address, count) for address, count in counts.items()]

    def deleted_rows(self, columns: Sequence[str]) -> pa.Table:
        """Of the episodes that retention deleted here."""
        tables = (rows.select(columns) for rows in self._deleted(EVERYTHING))
        return pa.concat_tables([ROWS.empty_table().select(columns), *tables])

    def standing(self, ids: Iterable[str]) -> Iterator[Standing]:
        """Of those that are not here as they were saved. It looks at the store afresh."""
        index, erased = Index(self.place), self.erased()
        columns = [*STANDING_COLUMNS, "sha256", "labels", *LABEL_COLUMNS]
        for day, of_day in groupby(sorted(set(ids)), day_of):
            wanted = set(of_day)
            rows = among(index.rows(day, columns), wanted)
            absent = wanted - {*rows["id"].to_pylist()}
            news = (
                pc.invert(rows["saved"]),
                pc.greater(rows["revision"], 0),
                *(pc.is_valid(rows[name]) for name in ("recalled", "labels")),
                pc.is_in(rows["id"], pa.array(wanted & erased, pa.string())),
            )
            found = rows.filter(reduce(pc.or_, news)).to_pylist()
            found += index.absent_rows(day, absent).select(columns).to_pylist()
            if index.label_problems:
                raise RigdError(min(index.label_problems))
            for row in found:
                yield Standing(
                    **{key: row[key] for key in STANDING_COLUMNS},
                    present=row["id"] not in absent,
                    erased=row["id"] in erased,
                    labels=labels_of(row),
                )

    def erased(self) -> set[str]:
        return tombstones_in(self.place)

    def _deleted(self, filters: Filters) -> Iterable[pa.Table]:
        return () if self.snapshot else deleted_rows(self.index, filters)

    def _check_snapshot(self, filters: Filters) -> list[str]:
        """Returns those of its episodes that were erased."""
        if self.snapshot is None:
            return []
        rows = self.rows(["id", "sha256"], Filters(since=filters.since, before=filters.before))
        days = {*self.days(filters)}
        present = {key for day in days for key in self.index.rows(day, ["id"])["id"].to_pylist()}
        for row in rows.to_pylist():
            if row["sha256"] != self.snapshot.members[row["id"]].sha256:
                raise RigdError(f"Episode {row['id']} is not the file that the snapshot froze.")
        gone = {key for key in self.snapshot.members if day_of(key) in days} - present
        if missing := sorted(gone - self.erased()):
            raise RigdError(
                f"{self.place.address()} lacks {len(missing)} of the snapshot's episodes, such as "
                f"{missing[0]}. Use the snapshot in the store that they were offloaded to."
            )
        return sorted(gone)

    def _selected(self, row: Row) -> EpisodeRef:
        return EpisodeRef(
            place=self.place,
            **{key: row[key] for key in COPIED_COLUMNS},
            labels=labels_of(row),
            split=self.snapshot.members[row["id"]].split if self.snapshot else _usual_split(row),
        )


def _usual_split(row: Row) -> str:
    return "test" if row["held_out"] else "train"


def open_catalog(address: str, progress: Progress = quietly, config: Path | None = None) -> Catalog:
    """`address` is a folder, s3://BUCKET/FOLDER, or a snapshot's file in either."""
    if address.endswith(".json"):
        from rigd.store.snapshots import open_snapshot

        return Catalog(*open_snapshot(address, config), progress)
    return Catalog(open_store(address, config), None, progress)
