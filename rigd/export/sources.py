"""From a store, a bucket or a snapshot to the episodes of an export."""

from collections.abc import Iterable, Iterator

from rigd.errors import RigdError
from rigd.export.manifest import Manifest
from rigd.export.take import Source
from rigd.fleet.catalog import Catalog, Selected

WATCHED_LABELS = ("outcome", "task", "person_in_view")
MOST_NAMED = 3


def sources_of(episodes: Iterable[Selected]) -> list[Source]:
    return [Source(each.id, each.open, each.labels, each.split) for each in episodes]


def check_none_withdrawn(catalog: Catalog, earlier: Manifest) -> None:
    if withdrawn := catalog.withdrawn(record.id for record in earlier.records):
        raise RigdError(
            f"The export holds episodes that have since been recalled or refused: "
            f"{_some(withdrawn)}. Export to a new folder, and delete this one."
        )


def relabelled(catalog: Catalog, earlier: Manifest) -> Iterator[str]:
    """An addition changes no episode, so the export keeps the labels that it was given."""
    exported = {record.id: record.labels for record in earlier.records}
    changed = [
        row["id"]
        for row in catalog.rows(["id", *WATCHED_LABELS]).to_pylist()
        if row["id"] in exported and any(row[k] != exported[row["id"]][k] for k in WATCHED_LABELS)
    ]
    if changed:
        yield (
            f"Labels have changed since these were exported: {_some(changed)}. "
            "Export to a new folder to take the changes."
        )


def _some(ids: list[str]) -> str:
    more = len(ids) - MOST_NAMED
    return ", ".join(ids[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
