"""Where a store lies: in a folder, or in a bucket. Both have the same layout."""

from pathlib import Path

from rigd.fleet.extra import require
from rigd.fleet.places.folder import Folder
from rigd.fleet.places.place import Access, Place

__all__ = [
    "Access",
    "Folder",
    "Place",
    "documents_in",
    "is_remote",
    "place_at",
    "place_named",
    "tombstones_in",
]


def is_remote(address: str) -> bool:
    return "://" in address


def place_at(address: str, access: Access | None = None) -> Place:
    if not is_remote(address):
        return Folder(Path(address).absolute())
    require("boto3", "A bucket")
    from rigd.fleet.places.bucket import Bucket

    return Bucket.at(address, access or Access())


def place_named(address: str, config: Path | None = None) -> Place:
    """As a user means it: the station's own bucket is on the station's server."""
    if not is_remote(address):
        return place_at(address)
    from rigd.fleet.places.access import access_to

    return place_at(address, access_to(address, config))


def documents_in(place: Place, folder: str) -> list[str]:
    """The keys of its JSON files. File managers and editors leave other files about."""
    return [f"{folder}/{name}" for name in place.names(folder) if name.endswith(".json")]


def tombstones_in(place: Place) -> set[str]:
    """The IDs of the episodes that were erased."""
    return {Path(key).stem for key in documents_in(place, "tombstones")}
