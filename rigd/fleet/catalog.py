"""The one way to select episodes from a store, a bucket or a snapshot."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from rigd.episode.store import SHELVES, day_of
from rigd.errors import RigdError
from rigd.fleet.filters import Filters
from rigd.fleet.index.days import Index
from rigd.fleet.index.manifest import ROWS
from rigd.fleet.offload.ledger import deletions_in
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

UNFIT = (
    "refused",
    "recalled",
    "with a person in view (see --with-people)",
    "with no outcome (see `rigd review`)",
    "that failed (see --outcome)",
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
    left_out: dict[str, list[str]]  # Their IDs, by reason.
    elsewhere: dict[str, list[str]]  # Those that retention deleted, by the address of their copies.


@dataclass(frozen=True)
class Standing:
    """How an episode stands now, whether or not the store has its file."""

    id: str
    erased: bool
    recalled: str | None
    saved: bool
    labels: dict[str, Any]  # To be laid over the file's /meta.
    revision: int
    flags: list[str]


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
        days = self._progress(self.days(filters), "Indexing")
        return [episode for day in days for episode in self.episodes_of(day, filters)]

    def episodes_of(self, day: str, filters: Filters = EVERYTHING) -> list[Selected]:
        return list(map(self._selected, self.rows_of(day, SELECTED_COLUMNS, filters).to_pylist()))

    def for_training(
        self,
        filters: Filters = EVERYTHING,
        *,
        with_people: bool = False,
        besides: Collection[str] = (),
    ) -> Selection:
        """Never refused, recalled or with no outcome. A snapshot has chosen its own outcomes.

        Episodes that are `besides` are not told of as left out.
        """
        if "none" in filters.outcome:
            raise RigdError("An episode with no outcome is never used. Give it one: `rigd label`.")
        with_failures, besides = bool(filters.outcome or self.snapshot), set(besides)
        episodes, left_out = [], {reason: list[str]() for reason in UNFIT}
        for day in self._progress(self.days(filters), "Indexing"):
            rows = self.rows_of(day, SELECTED_COLUMNS, filters).to_pylist()
            for row in rows:
                if (reason := _unfit(row, with_people, with_failures)) is None:
                    episodes.append(self._selected(row))
                elif row["id"] not in besides:
                    left_out[reason].append(row["id"])
        if self.index.label_problems:
            raise RigdError(min(self.index.label_problems))
        left_out["erased"] = self._check_snapshot(filters)
        left_out = {reason: ids for reason, ids in left_out.items() if ids}
        elsewhere = defaultdict[str, list[str]](list)
        for row, address in self._deleted(filters):
            if row["id"] not in besides and _unfit(row, with_people, with_failures) is None:
                elsewhere[address].append(row["id"])
        notes = [
            *self.index.problems,
            *(f"Left out: {len(ids)} {reason}." for reason, ids in left_out.items()),
            *(deleted_note(address, len(ids)) for address, ids in elsewhere.items()),
        ]
        return Selection(episodes, notes, left_out, dict(elsewhere))

    def deletions(self, filters: Filters = EVERYTHING, saved: bool | None = None) -> list[str]:
        """Sentences on the episodes that would fit, had retention not deleted them here."""
        deleted = self._deleted(filters)
        counts = Counter(to for row, to in deleted if saved in (None, row["saved"]))
        return [deleted_note(address, count) for address, count in counts.items()]

    def standing(self, ids: Iterable[str]) -> Iterator[Standing]:
        """It looks at the store afresh, and a day at a time."""
        index, erased = Index(self.place), self.erased()
        columns = ["id", "sha256", "recalled", "saved", "labels", "revision", "flags"]
        for day, of_day in groupby(sorted(set(ids)), day_of):
            wanted = set(of_day)
            rows = index.rows(day, [*columns, *LABEL_COLUMNS]).to_pylist()
            if absent := wanted - {row["id"] for row in rows}:
                rows += (
                    index.absent_rows(day, absent).select([*columns, *LABEL_COLUMNS]).to_pylist()
                )
            if index.label_problems:
                raise RigdError(min(index.label_problems))
            for row in (row for row in rows if row["id"] in wanted):
                facts = {key: row[key] for key in ("id", "recalled", "saved", "revision", "flags")}
                yield Standing(**facts, erased=row["id"] in erased, labels=_labels(row))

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

    def _deleted(self, filters: Filters) -> Iterator[tuple[dict[str, Any], str]]:
        """The row of each episode that retention deleted here, and where its copy is."""
        if self.snapshot or not isinstance(self.place, Folder):
            return
        days, erased = deletions_in(self.place.root), self.erased()
        for day in filter(filters.reaches, sorted(days)):
            present = {Path(key).stem for key in self.index.keys(day)}
            rows = self.index.absent_rows(day, days[day].keys() - present - erased)
            # Where only the ledger knows of one, it may fit any filter but those of time.
            known = pc.is_valid(rows["sha256"])
            unknown = Filters(since=filters.since, before=filters.before)
            for table in (
                filters.apply(rows.filter(known)),
                unknown.apply(rows.filter(pc.invert(known))),
            ):
                for row in table.select(SELECTED_COLUMNS).to_pylist():
                    key, address = days[day][row["id"]]
                    if not (row["sha256"] or row["revision"]):
                        row["saved"] = key.startswith(SHELVES[0])
                    yield row, address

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

    def _selected(self, row: dict[str, Any]) -> Selected:
        return Selected(
            place=self.place,
            **{key: row[key] for key in COPIED_COLUMNS},
            labels=_labels(row),
            split=self.snapshot.members[row["id"]].split if self.snapshot else _usual_split(row),
        )


def deleted_note(address: str, count: int) -> str:
    return (
        f"Left out: {count} that the offload deleted here. They are in {address}. "
        "Give that as the store."
    )


def _unfit(row: dict[str, Any], with_people: bool, with_failures: bool) -> str | None:
    """Why an episode is not for training."""
    holds = (
        not row["saved"],
        row["recalled"],
        row["person_in_view"] and not with_people,
        row["sha256"] and row["outcome"] is None,
        row["outcome"] == "failure" and not with_failures,
    )
    return next(compress(UNFIT, holds), None)


def _labels(row: dict[str, Any]) -> dict[str, Any]:
    """Of an episode whose file was never described, only what was said of it later is known."""
    known = LABEL_COLUMNS if row["sha256"] else ["person_in_view"]
    return dict(json.loads(row["labels"] or "{}")) | {key: row[key] for key in known}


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
