"""Where a store lies: in a folder, or in a bucket. Both have the same layout."""

from pathlib import Path

from rigd.errors import require
from rigd.store.backends.backend import Access, StoreBackend
from rigd.store.backends.folder import Folder

__all__ = ["Access", "Folder", "StoreBackend", "is_remote", "place_at", "place_named"]


def is_remote(address: str) -> bool:
    return "://" in address


def place_at(address: str, access: Access | None = None) -> StoreBackend:
    if not is_remote(address):
        return Folder(Path(address).absolute())
    require("boto3", "A bucket")
    from rigd.store.backends.bucket import Bucket

    return Bucket.at(address, access or Access())


def place_named(address: str, config: Path | None = None) -> StoreBackend:
    """The backend at an address that a user typed. The station's bucket is on its server."""
    if not is_remote(address):
        return place_at(address)
    from rigd.store.backends.access import access_to

    return place_at(address, access_to(address, config))
