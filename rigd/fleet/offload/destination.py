"""Finding the folder or bucket that a station offloads to, and checking that it is mounted."""

from pathlib import Path

from rigd.config.location import DEFAULT_FILE, find_store, station_file, store_root
from rigd.config.sections import OffloadSettings
from rigd.errors import RigdError
from rigd.store.backends import backend_at, is_remote, offload_settings, station_access
from rigd.store.backends.backend import UnreachableError
from rigd.store.store import Store

MARKER = "rigd-destination"
MARKER_TEXT = b"rigd offload writes only to a folder that has this file, so never past a mount.\n"


def destination_of(file: Path, settings: OffloadSettings, to: str | None = None) -> Store | None:
    """The store at `to`, or else the one that a station file's [offload] table names."""
    if not (to := to or own_address(file, settings)):
        return None
    access = station_access(file, settings)
    if is_remote(to) and access.credentials_file and not access.credentials_file.is_file():
        raise RigdError(f"There is no credentials file {access.credentials_file}. Write it.")
    store = Store(backend_at(to, access))
    if store.is_folder and store.root.resolve().is_relative_to(find_store(file)):
        raise RigdError(f"{store.root} lies in the store itself. Offload to another disk.")
    return store


def own_address(file: Path, settings: OffloadSettings) -> str | None:
    to = settings.to
    return to if not to or is_remote(to) else str(store_root(file, to))


def own_destination(store: Store, config: Path | None) -> Store | None:
    """Where a store is offloaded to, if a station file for it is at hand."""
    if store.is_folder:
        for given in filter(None, (config, DEFAULT_FILE, store.root / DEFAULT_FILE)):
            if given.exists() and find_store(given) == store.root.resolve():
                return destination_of(file := station_file(given), offload_settings(file))
    return None


def mark_as_destination(store: Store) -> None:
    if store.is_folder:
        if not store.root.is_dir():
            raise RigdError(f"There is no folder {store.root}. Mount its disk, and make it.")
        store.backend.write(MARKER, MARKER_TEXT)


def check_mounted(store: Store) -> None:
    """Refuse a folder with no marker: it may be an empty mount point on the station's own disk."""
    if store.is_folder and not (store.root / MARKER).is_file():
        raise UnreachableError(
            f"{store.root} has no file '{MARKER}', so its disk may not be mounted. Mount it. "
            "If this is the first offload to it, add --init."
        )
