"""Where a station's copies go."""

from pathlib import Path

from rigd.config.location import DEFAULT_FILE, find_store, store_root
from rigd.config.station import Station, load_station
from rigd.errors import RigdError
from rigd.store.backends import Folder, StoreBackend, is_remote, place_at
from rigd.store.backends.access import station_access
from rigd.store.backends.backend import UnreachableError

MARKER = "rigd-destination"
MARKER_TEXT = b"rigd offload writes only to a folder that has this file, so never past a mount.\n"


def destination_of(station: Station, to: str | None = None) -> StoreBackend | None:
    settings = station.offload
    if not (to := to or own_address(station)):
        return None
    access = station_access(station.file, settings)
    if is_remote(to) and access.credentials_file and not access.credentials_file.is_file():
        raise RigdError(f"There is no credentials file {access.credentials_file}. Write it.")
    place = place_at(to, access)
    if isinstance(place, Folder) and place.root.resolve().is_relative_to(station.store_root):
        raise RigdError(f"{place.root} lies in the store itself. Offload to another disk.")
    return place


def own_address(station: Station) -> str | None:
    to = station.offload.to
    return to if not to or is_remote(to) else str(store_root(station.file, to))


def own_destination(store: StoreBackend, config: Path | None) -> StoreBackend | None:
    """Where a store is offloaded to, if a station file for it is at hand."""
    if isinstance(store, Folder):
        for file in filter(None, (config, DEFAULT_FILE, store.root / DEFAULT_FILE)):
            if file.exists() and find_store(file) == store.root.resolve():
                return destination_of(load_station(file))
    return None


def prepare(place: StoreBackend) -> None:
    if isinstance(place, Folder):
        if not place.root.is_dir():
            raise RigdError(f"There is no folder {place.root}. Mount its disk, and make it.")
        place.write(MARKER, MARKER_TEXT)


def check_mounted(place: StoreBackend) -> None:
    """A mount point with nothing mounted looks like any folder, and lies on the station's disk."""
    if isinstance(place, Folder) and not (place.root / MARKER).is_file():
        raise UnreachableError(
            f"{place.root} has no file '{MARKER}', so its disk may not be mounted. Mount it. "
            "If this is the first offload to it, add --init."
        )
