"""Opening the folder or the bucket that an address names. Both have the same layout."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from rigd.config.location import DEFAULT_FILE, read_toml, station_file, store_root
from rigd.errors import require
from rigd.store.backends.backend import Access, StoreBackend
from rigd.store.backends.folder import Folder

if TYPE_CHECKING:
    from rigd.config.sections import OffloadSettings

__all__ = ["Access", "Folder", "StoreBackend"]


def is_remote(address: str) -> bool:
    return "://" in address


def backend_at(address: str, access: Access | None = None) -> StoreBackend:
    if not is_remote(address):
        return Folder(Path(address).absolute())
    require("boto3", "A bucket")
    from rigd.store.backends.bucket import Bucket

    return Bucket.at(address, access or Access())


def backend_named(address: str, config: Path | None = None) -> StoreBackend:
    """The backend at an address that a user typed. The station's bucket is on its server."""
    given = config or os.environ.get("RIGD_CONFIG")
    if not (is_remote(address) and (given or DEFAULT_FILE.exists())):
        return backend_at(address)
    settings = offload_settings(file := station_file(Path(given) if given else None))
    # With no `to`, the table is for the bucket that `rigd offload` is given.
    if settings.to and _bucket_of(settings.to) != _bucket_of(address):
        return backend_at(address)
    access = station_access(file, settings)
    # Keys that only the service may read give way to the user's own.
    is_readable = access.credentials_file and os.access(access.credentials_file, os.R_OK)
    return backend_at(address, access if is_readable else Access(access.endpoint))


def offload_settings(file: Path) -> "OffloadSettings":
    """A station file's [offload] table alone. Loading the whole file would run its plugins."""
    from rigd.config.sections import OffloadSettings  # Slow to import, and a folder needs none.
    from rigd.config.validation import validate

    return validate(OffloadSettings, read_toml(file).get("offload", {}), f"{file}: offload")


def station_access(file: Path, settings: "OffloadSettings") -> Access:
    keys = settings.credentials_file
    return Access(settings.endpoint, store_root(file, keys) if keys else None)


def _bucket_of(address: str) -> list[str]:
    return address.strip().lower().split("/")[:3]
