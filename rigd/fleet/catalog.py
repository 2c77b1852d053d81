"""The one way to select episodes from a store, a bucket or a snapshot."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from rigd.episode.store import SHELVES, day_of
from rigd.errors import RigdError
from rigd.fleet.filters import Filters
from rigd.fleet.index.days import Index
from rigd.fleet.index.manifest import ROWS
from rigd.fleet.places import Folder, Place, place_at
from rigd.fleet.progress import Progress, quietly

if TYPE_CHECKING:
    from rigd.fleet.snapshots import Snapshot

EVERYTHING = Filters()
LABEL_COLUMNS = ("task", "outcome", "failure_class", "person_in_view")
COPIED_COLUMNS = ("id", "key", "sha256", "shift", "flags", "revision")
SELECTED_COLUMNS = (
    *COPIED_COLUMNS,
    *("held_out", "saved", "recalled", "labels"),
    *LABEL_COLUMNS,
)


@dataclass(frozen=True)
class Selected:
    """It can be sent to another machine, and carries no credentials."""

    id: str
    place: Place
    key: str
    sha256: str
    shift: str
    flags: list[str]  # Of its latest verdict.
    revision: int
    labels: dict[str, Any]  # To be laid over the file's /meta.
    split: str

    def open(self) -> BinaryIO:
        return self.place.open(self.key)


@dataclass(frozen=True)
class Selection:
    episodes: list[Selected]
    notes: list[str]  # What was left out, that a user might expect.


class Catalog:
    def __init__(
        self, place: Place, snapshot: "Snapshot | None" = None, progress: Progress = quietly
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

    def files(self, filters: Filters = EVERYTHING) -> list[Path]:
        """The index's Parquet files for those days, with all their rows."""
        return [self.index.file(day) for day in self._progress(self.days(filters), "Indexing")]

    def everything(self, filters: Filters = EVERYTHING) -> list[Selected]:
        return self._selected(self.rows(SELECTED_COLUMNS, filters))

    def for_training(
        self, filters: Filters = EVERYTHING, *, with_people: bool = False
    ) -> Selection:
        """Never refused, recalled or with no outcome. A snapshot has chosen its own outcomes."""
        if "none" in filters.outcome:
            raise RigdError("An episode with no outcome is never used. Give it one: `rigd label`.")
        usual = ("success", "failure") if self.snapshot else ("success", "none")
        rows = self.rows(SELECTED_COLUMNS, replace(filters, outcome=filters.outcome or usual))
        if self.index.label_problems:
            raise RigdError(min(self.index.label_problems))
        notes = [*self._check_snapshot(filters), *self.index.problems]
        reasons = {"refused": pc.invert(rows["saved"]), "recalled": pc.is_valid(rows["recalled"])}
        if not with_people:
            reasons["with a person in view (see --with-people)"] = rows["person_in_view"]
        reasons["with no outcome (see `rigd review`)"] = pc.is_null(rows["outcome"])
        kept = pa.repeat(True, len(rows))
        for reason, mask in reasons.items():
            if count := pc.sum(pc.and_(kept, mask)).as_py():
                notes.append(f"Left out: {count} {reason}.")
            kept = pc.and_not(kept, mask)
        return Selection(self._selected(rows.filter(kept)), notes)

    def withdrawn(self, ids: Iterable[str]) -> list[str]:
        """Those of `ids` that are now erased, or are in the store and recalled or refused."""
        wanted = set(ids)
        found = wanted & self.erased()
        for day in {day_of(episode_id) for episode_id in wanted} & {*self.index.days}:
            rows = self.index.rows(day, ["id", "saved", "recalled"]).to_pylist()
            found |= wanted & {row["id"] for row in rows if row["recalled"] or not row["saved"]}
        return sorted(found)

    def erased(self) -> set[str]:
        return {name.removesuffix(".json") for name in self.place.names("tombstones")}

    def _check_snapshot(self, filters: Filters) -> list[str]:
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
        return [f"Left out: {len(gone)} erased."] if gone else []

    def _selected(self, rows: pa.Table) -> list[Selected]:
        members = self.snapshot.members if self.snapshot else {}
        return [
            Selected(
                place=self.place,
                **{key: row[key] for key in COPIED_COLUMNS},
                labels=json.loads(row["labels"] or "{}") | {key: row[key] for key in LABEL_COLUMNS},
                split=members[row["id"]].split if members else _usual_split(row),
            )
            for row in rows.to_pylist()
        ]


def _usual_split(row: dict[str, Any]) -> str:
    return "test" if row["held_out"] else "train"


def open_catalog(address: str, progress: Progress = quietly) -> Catalog:
    """`address` is a folder, s3://BUCKET/FOLDER, or a snapshot's file in either."""
    if address.endswith(".json"):
        from rigd.fleet.snapshots import open_snapshot

        return Catalog(*open_snapshot(address), progress)
    return Catalog(open_store(address), None, progress)


def open_store(address: str) -> Place:
    place = place_at(address)
    if isinstance(place, Folder):
        if not place.root.is_dir():
            raise RigdError(f"There is no folder {address}. Give a store, a bucket or a snapshot.")
        names = place.names("")
        if "station.toml" in names and not {*names} & {*SHELVES}:
            from rigd.config.location import find_store

            return Folder(find_store(place.root))
    return place
