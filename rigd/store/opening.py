"""From the address that a user gives to the store that it means."""

from pathlib import Path

from rigd.errors import RigdError
from rigd.store.backends import Folder, StoreBackend, place_named
from rigd.store.store import SHELVES

STATION_FILE = "station.toml"
SIGNS_OF_A_STORE = {
    *SHELVES,
    *("shifts", "journal", "calibrations", "labels", "recalls", "tombstones", "manifests"),
    *("snapshots", "stations", "offload", "cards", "rigd-destination"),
}
SIGNS_OF_NOTHING = {"index", "reports", "lost+found"}


def open_store(address: str, config: Path | None = None) -> StoreBackend:
    place = place_named(address, config)
    if isinstance(place, Folder) and not place.root.is_dir():
        raise RigdError(f"There is no folder {address}. Give a store, a bucket or a snapshot.")
    names = {*place.names("")}
    if isinstance(place, Folder) and STATION_FILE in names and not names & {*SHELVES}:
        from rigd.config.location import find_store

        return Folder(find_store(place.root))
    if "meta" in names and "info.json" in place.names("meta"):
        raise RigdError(
            f"{address} is a LeRobot dataset, and not a rigd store. `rigd audit` reads it."
        )
    if "provenance" in names:
        raise RigdError(f"{address} is an export, and not a store. Give the store it came from.")
    if names - SIGNS_OF_NOTHING and not names & SIGNS_OF_A_STORE:
        raise RigdError(
            f"{address} is not a store. Give the folder that holds episodes/. "
            "`rigd audit` reads other recorders' datasets."
        )
    return place
