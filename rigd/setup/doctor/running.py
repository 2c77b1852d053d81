"""Checks a station from its running daemon's status, without opening the devices."""

import os
import time
from collections.abc import Iterator

from rigd.config.station import Station
from rigd.daemon.client import Client
from rigd.errors import NoDaemonError
from rigd.setup.doctor import Note, machine, wiring
from rigd.setup.doctor.streams import CLOCKS, rate_text
from rigd.shift.health import GB
from rigd.shift.status_types import Status, StreamStatus
from rigd.store.lock import is_held
from rigd_drivers.driver import Level

CPU_SPAN_S = 1.0


def daemon_status(station: Station) -> Status | None:
    """The daemon's status, if one runs. Raises if one holds the devices but is silent."""
    try:
        return Client(station.site.run_dir).status()
    except NoDaemonError:
        if is_held(station.store_root):
            raise NoDaemonError(
                f"A daemon holds {station.store_root} but does not answer. Wait, or restart it."
            ) from None
        return None


def running_notes(station: Station, status: Status) -> Iterator[Note]:
    message = (
        f"It is running ({status['state']}) and has the devices, so this is what it sees. "
        "Stop it for the full check."
    )
    yield Note("daemon", None, "ok", message)
    yield from (Note("daemon", None, "problem", reason) for reason in status["reasons"])
    yield from (Note("daemon", None, "warning", warning) for warning in status["warnings"])
    for name in dict.fromkeys([*station.required_streams, *status["streams"]]):
        yield _stream_note(station, name, status["streams"].get(name))
    pids = status["processes"]
    yield from wiring.link_notes(station, {n: pids[n] for n in station.devices if n in pids})
    yield machine.room_note(station, status["disk"]["free_gb"] * GB, status["disk"]["hours_left"])
    before = machine.CpuTimes.read(pids.values())
    time.sleep(CPU_SPAN_S)
    cores = len(os.sched_getaffinity(0))
    yield machine.cpu_note(before, machine.CpuTimes.read(pids.values()), cores)


def _stream_note(station: Station, name: str, stream: StreamStatus | None) -> Note:
    if stream is None or not stream["flowing"]:
        level: Level = "problem" if name in station.required_streams else "warning"
        return Note("rate", name, level, "No samples are coming. Check its cable, or its loop.")
    rate_hz, declared_hz = stream["rate_hz"] or 0, stream["declared_rate_hz"]
    text = (
        f"{rate_text(rate_hz, declared_hz)}; {stream['dropped']} dropped since it opened. "
        f"{CLOCKS[stream['clock_source']]}."
    )
    is_camera = stream["kind"] in ("camera", "depth")
    if (
        is_camera
        and declared_hz
        and 100 * abs(rate_hz / declared_hz - 1) > station.rules.limit("frame_rate", name)
    ):
        return Note("rate", name, "warning", f"{text} Check its light, its bus and the CPU.")
    return Note("rate", name, "ok", text)
