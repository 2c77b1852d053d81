"""From a store, a bucket or a snapshot to the episodes of an export."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from rigd.episode.labels import with_labels
from rigd.episode.store import day_of
from rigd.errors import RigdError
from rigd.export.manifest import Manifest, Record
from rigd.export.take import Source
from rigd.fleet.catalog import Catalog, Selected
from rigd.fleet.index.manifest import ROWS
from rigd.fleet.records import histories_of, recalls_in

MOST_NAMED = 3


def sources_of(episodes: Iterable[Selected]) -> list[Source]:
    return [
        Source(e.id, e.open, e.labels, e.split, e.shift, e.sha256, e.flags, e.revision)
        for e in episodes
    ]


def check_none_withdrawn(catalog: Catalog, earlier: Manifest, *, with_people: bool = False) -> None:
    """Recalls and label logs outlast the files, which retention may have deleted."""
    withdrawn = set(catalog.withdrawn(record.id for record in earlier.records))
    facts = pa.Table.from_pylist(list(map(_facts, earlier.records)), ROWS)
    for recall in recalls_in(catalog.place):
        withdrawn.update(facts["id"].filter(recall.covers(facts)).to_pylist())
    if withdrawn:
        raise RigdError(
            f"The export holds episodes that have since been recalled or refused: "
            f"{_some(sorted(withdrawn))}. Export to a new folder, and delete this one."
        )
    if not with_people and (people := _with_people(catalog, earlier.records)):
        raise RigdError(
            f"The export holds episodes with a person in view: {_some(people)}. "
            "Export to a new folder, and delete this one. Or keep them: add --with-people."
        )


def _facts(record: Record) -> dict[str, Any]:
    """What a recall asks of an episode."""
    return {key: record.recorded[key] for key in ("station", "rig_revision", "consent")} | {
        "id": record.id,
        "calibration": record.calibration and PurePosixPath(record.calibration).stem,
        "started_s": datetime.fromisoformat(record.recorded["started_at"]).timestamp(),
    }


def _with_people(catalog: Catalog, records: list[Record]) -> list[str]:
    days = {day: histories_of(catalog.place, day) for day in {day_of(r.id) for r in records}}
    latest = {r.id: with_labels(r.labels, days[day_of(r.id)].of(r.id)) for r in records}
    return sorted(key for key, labels in latest.items() if labels["person_in_view"])


def outdated(catalog: Catalog, earlier: Manifest) -> Iterator[str]:
    """An addition changes no episode and removes none."""
    exported = {record.id: record.labels for record in earlier.records}
    if catalog.snapshot and (others := sorted(exported.keys() - catalog.snapshot.members.keys())):
        yield f"The export also holds episodes that are not in the snapshot: {_some(others)}."
    changed = [
        each.id
        for each in catalog.everything()
        if each.id in exported and exported[each.id] | each.labels != exported[each.id]
    ]
    if changed:
        yield (
            f"Labels have changed since these were exported: {_some(changed)}. "
            "Export to a new folder to take the changes."
        )


def _some(ids: list[str]) -> str:
    more = len(ids) - MOST_NAMED
    return ", ".join(ids[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
