"""The machine that the daemon runs on: its clocks, its software, and its hold on the store."""

import contextlib
import functools
import hashlib
import platform
import stat
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from rigd.config.station import Station
from rigd.daemon.run_dir import make_run_dir
from rigd.errors import RigdError
from rigd.shift.reports import Moment
from rigd.store.lock import hold_store

PACKAGES = ("rigd", "av", "h5py", "numba", "numpy", "opencv-python-headless")
# They name people, and commands write into them under whatever umask their user has.
PRIVATE_FOLDERS = ("labels", "index", "manifests", "reports", "recalls", "snapshots", "offload")


def require_linux() -> None:
    if sys.platform != "linux":
        raise RigdError("Recording needs Linux. Episodes can be read and audited anywhere.")


def now() -> Moment:
    slept_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME) - (station_ns := time.monotonic_ns())
    return Moment(station_ns, max(0, slept_ns), datetime.now(UTC), _boot_id())


@functools.cache
def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def software(station: Station) -> dict[str, str]:
    """The versions that an episode records. A plugin file's is the start of its SHA-256."""
    versions = {"python": platform.python_version(), "kernel": platform.release()}
    packages = list(PACKAGES)
    for plugin in station.drivers.values():
        packages += [*plugin.record.packages, plugin.origin]
    for file in station.plugin_set.files:
        with contextlib.suppress(OSError):  # Loading it says what is wrong.
            versions[file.name] = hashlib.sha256(file.read_bytes()).hexdigest()[:12]
    for name in dict.fromkeys(packages):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@contextlib.contextmanager
def using_store(station: Station) -> Iterator[None]:
    """Turns a failed write to the store into a sentence."""
    try:
        yield
    except OSError as error:
        raise RigdError(
            f"Cannot write to the store {station.store_root}: {error.strerror}. "
            f"Check the disk and its free space, or change `store` in {station.file}."
        ) from error


@contextlib.contextmanager
def claim_store(station: Station) -> Iterator[None]:
    """Holds the store as its one daemon, and empties the run folder."""
    require_linux()
    with contextlib.ExitStack() as held:
        with using_store(station):
            station.store_root.mkdir(parents=True, exist_ok=True)
            held.enter_context(hold_store(station.store_root))
            for name in PRIVATE_FOLDERS:
                _close_to_others(station.store_root / name)
            make_run_dir(station.site.run_dir)
            for leftover in station.site.run_dir.iterdir():
                if not leftover.is_dir():
                    leftover.unlink()
        yield


def _close_to_others(folder: Path) -> None:
    with contextlib.suppress(OSError):  # Another user's, or the disk is full.
        folder.mkdir(exist_ok=True)
        folder.chmod(stat.S_IMODE(folder.stat().st_mode) & ~stat.S_IRWXO)
