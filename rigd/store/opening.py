"""Opens the store or the snapshot at the address that a user gives."""

from pathlib import Path
from typing import TYPE_CHECKING

from rigd.errors import RigdError
from rigd.store.backends import Folder, StoreBackend, backend_named
from rigd.store.backends.backend import Progress, quietly
from rigd.store.store import SHELVES, Store

if TYPE_CHECKING:
    from rigd.store.catalog import Catalog

STATION_FILE = "station.toml"
SIGNS_OF_A_STORE = {
    *SHELVES,
    *("shifts", "journal", "calibrations", "labels", "recalls", "tombstones", "manifests"),
    *("snapshots", "stations", "offload", "cards", "rigd-destination"),
}
SIGNS_OF_NOTHING = {"index", "reports", "lost+found"}


def open_catalog(
    address: str, progress: Progress = quietly, config: Path | None = None
) -> "Catalog":
    """The catalog of a folder, of s3://BUCKET/FOLDER, or of a snapshot's file in either."""
    from rigd.store.catalog import Catalog  # It loads pyarrow, which one episode does not need.

    if address.endswith(".json"):
        from rigd.store.snapshots import open_snapshot

        return Catalog(*open_snapshot(address, config), progress)
    return Catalog(Store(open_backend(address, config)), None, progress)


def open_backend(address: str, config: Path | None = None) -> StoreBackend:
    """The folder or the bucket, once it is known to hold a store. A station's folder will do."""
    backend = backend_named(address, config)
    if isinstance(backend, Folder) and not backend.root.is_dir():
        raise RigdError(f"There is no folder {address}. Give a store, a bucket or a snapshot.")
    names = {*backend.names("")}
    if isinstance(backend, Folder) and STATION_FILE in names and not names & {*SHELVES}:
        from rigd.config.location import find_store

        return Folder(find_store(backend.root))
    if "meta" in names and "info.json" in backend.names("meta"):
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
    return backend
