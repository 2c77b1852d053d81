"""The machine that the daemon runs on: its clocks, its software, and its hold on the store."""

import contextlib
import fcntl
import functools
import os
import platform
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import BinaryIO

from rigd.config.station import Station
from rigd.errors import RigdError
from rigd.shift.moment import Moment

PACKAGES = (
    "rigd", "av", "h5py", "numba", "numpy", "opencv-python-headless", "pyrealsense2", "depthai",
)  # fmt: skip


def now() -> Moment:
    slept_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME) - (station_ns := time.monotonic_ns())
    return Moment(station_ns, max(0, slept_ns), datetime.now(UTC), _boot_id())


@functools.cache
def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def software() -> dict[str, str]:
    versions = {"python": platform.python_version(), "kernel": platform.release()}
    for name in PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@contextlib.contextmanager
def using_store(station: Station) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RigdError(
            f"Cannot write to the store {station.store_root}: {error.strerror}. "
            f"Check the disk and its free space, or change `store` in {station.file}."
        ) from error


def claim_store(station: Station) -> BinaryIO:
    """Become the store's one daemon for as long as the returned file is open."""
    if sys.platform != "linux":
        raise RigdError("Recording needs Linux. Episodes can be read and audited anywhere.")
    run_dir = station.site.run_dir
    with using_store(station):
        station.store_root.mkdir(parents=True, exist_ok=True)
        lock = _lock(station.store_root)
        run_dir.mkdir(exist_ok=True)
        if run_dir.stat().st_uid == os.getuid():  # Or it is the service's, which shares it.
            run_dir.chmod(0o770)
        # The folder itself stays, because clients hold it open.
        for leftover in run_dir.iterdir():
            if not leftover.is_dir():
                leftover.unlink()
    return lock


def _lock(root: Path) -> BinaryIO:
    lock = (root / ".lock").open("a+b", buffering=0)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        with lock:
            lock.seek(0)
            raise RigdError(
                f"A daemon already runs on {root} (process {lock.read().decode().strip()}). "
                "Stop it first, or give this station a store of its own."
            ) from None
    lock.truncate(0)
    lock.write(b"%d\n" % os.getpid())
    return lock
