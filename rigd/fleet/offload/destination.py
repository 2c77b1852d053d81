"""Where a station's copies go."""

from rigd.config.location import store_root
from rigd.config.station import Station
from rigd.errors import RigdError
from rigd.fleet.places import Folder, Place, is_remote, place_at
from rigd.fleet.places.access import station_access
from rigd.fleet.places.place import UnreachableError

MARKER = "rigd-destination"
MARKER_TEXT = b"rigd offload writes only to a folder that has this file, so never past a mount.\n"


def destination_of(station: Station, to: str | None = None) -> Place | None:
    settings = station.offload
    if to is None and settings.to and not is_remote(settings.to):
        to = str(store_root(station.file, settings.to))
    if not (to := to or settings.to):
        return None
    access = station_access(station.file, settings)
    if is_remote(to) and access.credentials_file and not access.credentials_file.is_file():
        raise RigdError(f"There is no credentials file {access.credentials_file}. Write it.")
    place = place_at(to, access)
    if isinstance(place, Folder) and place.root.resolve().is_relative_to(station.store_root):
        raise RigdError(f"{place.root} lies in the store itself. Offload to another disk.")
    return place


def prepare(place: Place) -> None:
    if isinstance(place, Folder):
        if not place.root.is_dir():
            raise RigdError(f"There is no folder {place.root}. Mount its disk, and make it.")
        place.write(MARKER, MARKER_TEXT)


def check_mounted(place: Place) -> None:
    """A mount point with nothing mounted looks like any folder, and lies on the station's disk."""
    if isinstance(place, Folder) and not (place.root / MARKER).is_file():
        raise UnreachableError(
            f"{place.root} has no file '{MARKER}', so its disk may not be mounted. Mount it. "
            "If this is the first offload to it, add --init."
        )
