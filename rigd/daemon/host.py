"""The machine that the daemon runs on: its clocks, its software, and its hold on the store."""

import contextlib
import fcntl
import functools
import os
import platform
import sys
import time
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import TextIO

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


def claim_store(station: Station) -> TextIO:
    """Become the store's one daemon for as long as the returned file is open."""
    if sys.platform != "linux":
        raise RigdError("Recording needs Linux. Episodes can be read and audited anywhere.")
    root, run_dir = station.store_root, station.site.run_dir
    try:
        root.mkdir(parents=True, exist_ok=True)
        lock = (root / ".lock").open("a+")
    except OSError as error:
        raise RigdError(
            f"Cannot write to the store {root}: {error.strerror}. Change `store` in {station.file}."
        ) from error
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        with lock:
            lock.seek(0)
            raise RigdError(
                f"A daemon already runs on {root} (process {lock.read().strip()}). "
                "Stop it first, or give this station a store of its own."
            ) from None
    lock.truncate(0)
    print(os.getpid(), file=lock, flush=True)
    run_dir.mkdir(exist_ok=True)
    if run_dir.stat().st_uid == os.getuid():  # Or it is the service's, which shares it.
        run_dir.chmod(0o770)
    # The folder itself stays, because clients hold it open.
    for leftover in run_dir.iterdir():
        if not leftover.is_dir():
            leftover.unlink()
    return lock
