"""The server and the keys of a bucket that the station file names."""

import os
from pathlib import Path

from rigd.config.location import DEFAULT_FILE, read_toml, station_file, store_root
from rigd.config.sections import OffloadSettings
from rigd.config.validation import validate
from rigd.store.backends.backend import Access


def offload_settings(file: Path) -> OffloadSettings:
    """A station file's [offload] table alone. Loading the whole file would run its plugins."""
    return validate(OffloadSettings, read_toml(file).get("offload", {}), f"{file}: offload")


def station_access(file: Path, settings: OffloadSettings) -> Access:
    keys = settings.credentials_file
    return Access(settings.endpoint, store_root(file, keys) if keys else None)


def access_to(address: str, config: Path | None) -> Access:
    """How to reach a bucket. Keys that only the service may read give way to the user's own."""
    given = config or os.environ.get("RIGD_CONFIG")
    if not (given or DEFAULT_FILE.exists()):
        return Access()
    file = station_file(Path(given) if given else None)
    settings = offload_settings(file)
    # With no `to`, the table is for the bucket that `rigd offload` is given.
    if settings.to and _bucket_of(settings.to) != _bucket_of(address):
        return Access()
    access = station_access(file, settings)
    is_readable = access.credentials_file and os.access(access.credentials_file, os.R_OK)
    return access if is_readable else Access(access.endpoint)


def _bucket_of(address: str) -> list[str]:
    return address.strip().lower().split("/")[:3]
