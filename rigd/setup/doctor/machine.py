"""Checks the disk, the processor, the host's clock, and who can read a bucket's keys."""

import os
import shlex
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rigd.config.location import SERVICE_KEYS, store_root
from rigd.config.station import Station
from rigd.setup.doctor import Note
from rigd.shift.health import BUSY_SHARE, GB, Health
from rigd.shift.reports import StreamReport
from rigd.shift.steps import disk_hours
from rigd_drivers.driver import Level
from rigd_drivers.host_clock import HostClock
from rigd_drivers.streams import Stream

MB = 1e6
DISK_TEST_BYTES = 32 << 20
DISK_MARGIN = 4  # A take is written twice and read once, while the next one is recorded.
MOST_CLOCK_ERROR_MS = 100


@dataclass(frozen=True)
class CpuTimes:
    """The CPU time used so far by the whole machine, and by our processes."""

    wall_s: float
    machine_s: float
    ours_s: float

    @classmethod
    def read(cls, pids: Iterable[int]) -> "CpuTimes":
        ours = 0
        for pid in pids:
            with suppress(OSError):
                fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
                ours += int(fields[11]) + int(fields[12])  # User and system time.
        usable = {f"cpu{number}" for number in os.sched_getaffinity(0)}
        rows = [row for row in map(str.split, Path("/proc/stat").read_text().splitlines()) if row]
        # All but idle and waiting for a disk.
        busy = sum(int(ticks) for row in rows if row[0] in usable for ticks in row[1:4] + row[6:9])
        tick_s = 1 / os.sysconf("SC_CLK_TCK")
        return cls(time.monotonic(), busy * tick_s, ours * tick_s)


def cpu_note(before: CpuTimes, after: CpuTimes, cores: int, missing_cores: float = 0) -> Note:
    """A note on the spare CPU. `missing_cores` is for the daemon's processes that did not run."""
    wall_s = after.wall_s - before.wall_s
    measured = max(0, after.ours_s - before.ours_s) / wall_s
    others = max(0, (after.machine_s - before.machine_s) / wall_s - measured)
    ours = measured + missing_cores
    text = f"Recording takes about {ours:.1f} of {cores} cores, and other programs {others:.1f}."
    if ours + others <= BUSY_SHARE * cores:
        return Note("cpu", None, "ok", text)
    fix = (
        "Close other programs." if ours <= BUSY_SHARE * cores else "Lower a camera's size or rate."
    )
    return Note("cpu", None, "warning", f"{text} That leaves too little to spare. {fix}")


def room_note(station: Station, free_bytes: float, hours: float | None) -> Note:
    text = f"{free_bytes / GB:.1f} GB free"
    text += "." if hours is None else f": about {hours:.1f} h of takes."
    store, fix = str(station.store_root), "Free some space, or move `store`."
    if free_bytes < (least_gb := station.recording.min_free_gb) * GB:
        return Note("disk", store, "problem", f"{text} A take needs {least_gb:g} GB. {fix}")
    if hours is not None and hours < station.check.shift_hours:
        return Note("disk", store, "warning", f"{text} That is less than a shift. {fix}")
    return Note("disk", store, "ok", text)


def speed_note(store: Path, bytes_per_s: float, needed_bytes_per_s: float) -> Note:
    text = f"It writes {bytes_per_s / MB:.0f} MB/s, and takes need {needed_bytes_per_s / MB:.1f}."
    if bytes_per_s >= DISK_MARGIN * needed_bytes_per_s:
        return Note("disk", str(store), "ok", text)
    level: Level = "problem" if bytes_per_s < needed_bytes_per_s else "warning"
    fix = f"Move `store` to a disk {DISK_MARGIN} times as fast as they need."
    return Note("disk", str(store), level, f"{text} {fix}")


def disk_notes(
    station: Station, streams: Iterable[Stream], needed_bytes_per_s: float
) -> Iterator[Note]:
    store = station.store_root
    folder = next(path for path in (store, *store.parents) if os.access(path, os.F_OK))
    try:
        health = Health(station)
        health.free_bytes = shutil.disk_usage(folder).free
        health.streams = {s.name: StreamReport(description=s, opened_ns=0) for s in streams}
        yield room_note(station, health.free_bytes, disk_hours(station, health))
        yield speed_note(store, _write_bytes_per_s(folder), needed_bytes_per_s)
    except OSError as error:
        message = f"Cannot write to {folder}: {error.strerror}. Change `store` in {station.file}."
        yield Note("disk", str(store), "problem", message)


def clock_notes(clock: HostClock, require_ptp: bool) -> Iterator[Note]:
    """Notes on the wall clock. Names, reports and other stations depend on it; skew does not."""
    if clock.ptp and clock.ptp_locked:
        message = f"PTP is locked to {clock.ptp.grandmaster}, {clock.ptp.offset_ns} ns away."
        yield Note("clock", None, "ok", message)
    elif clock.ptp_problem and (clock.ptp or require_ptp):
        yield Note("clock", None, "problem" if require_ptp else "warning", clock.ptp_problem)
    chrony = clock.chrony
    if chrony and chrony.synchronised and chrony.error_bound_ms <= MOST_CLOCK_ERROR_MS:
        message = f"chrony follows {chrony.source}, within {chrony.error_bound_ms:.1f} ms."
        yield Note("clock", None, "ok", message)
    elif chrony:
        message = "chrony has no good source. Look at `chronyc sources`, and at the network."
        yield Note("clock", None, "warning", message)
    elif clock.kernel_synchronised:
        yield Note("clock", None, "ok", "The kernel says that the wall clock is synchronised.")
    elif not clock.ptp_locked:
        message = (
            "Nothing keeps the wall clock right, so episodes' dates may drift. Install chrony."
        )
        yield Note("clock", None, "warning", message)


def _write_bytes_per_s(folder: Path) -> float:
    data = os.urandom(DISK_TEST_BYTES)  # Some file systems compress.
    with tempfile.TemporaryFile(dir=folder) as file:
        began_s = time.monotonic()
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
        return len(data) / (time.monotonic() - began_s)


def key_notes(station: Station) -> Iterator[Note]:
    named = station.offload.credentials_file
    for path in [store_root(station.file, named), SERVICE_KEYS] if named else [SERVICE_KEYS]:
        with suppress(OSError):
            if path.stat().st_mode & stat.S_IROTH:
                fix = f"Run `chmod 600 {shlex.quote(str(path))}`, and change the keys."
                yield Note("keys", str(path), "warning", f"Every user can read these keys. {fix}")
