"""From a store, a bucket or a snapshot to the episodes of an export."""

from collections.abc import Iterable, Iterator

from rigd.errors import RigdError
from rigd.export.manifest import Manifest
from rigd.export.take import Source
from rigd.fleet.catalog import Catalog, Selected

MOST_NAMED = 3


def sources_of(episodes: Iterable[Selected]) -> list[Source]:
    return [
        Source(e.id, e.open, e.labels, e.split, e.shift, e.sha256, e.flags, e.revision)
        for e in episodes
    ]


def check_none_withdrawn(catalog: Catalog, earlier: Manifest) -> None:
    if withdrawn := catalog.withdrawn(record.id for record in earlier.records):
        raise RigdError(
            f"The export holds episodes that have since been recalled or refused: "
            f"{_some(withdrawn)}. Export to a new folder, and delete this one."
        )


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
