"""Runs the doctor's checks in order."""

import os
import time
from collections.abc import Callable, Iterator

from rigd.config.station import Station
from rigd.gates.plugin_gates import PluginGates
from rigd.setup.attached import find_attached
from rigd.setup.doctor import Note, machine, streams, wiring
from rigd.setup.doctor.running import daemon_status, running_notes
from rigd.setup.probing.probe import Probe, probing
from rigd.shift.health import OTHER_PROCESSES_CORES
from rigd_drivers.host_clock import read_host_clock
from rigd_drivers.servos.adapters import list_adapters

SETTLE_S = 2.0  # For clock fits, and for publishers to find the tap.
MEASURE_S = 4.0
LATE_SAMPLES_S = 3.0


def examine(station: Station, progress: Callable[[str], None]) -> list[Note]:
    status = daemon_status(station)
    notes = list(running_notes(station, status) if status else _probed_notes(station, progress))
    notes += [Note("device", name, "problem", why) for name, why in station.driver_problems.items()]
    with PluginGates(station.plugin_set) as gates:
        notes += [Note("plugin", None, "problem", why) for why in gates.load().problems.values()]
    notes += wiring.serial_notes(station, list_adapters())
    notes += machine.clock_notes(read_host_clock(), station.check.require_ptp)
    notes += machine.key_notes(station)
    return notes


def _probed_notes(station: Station, progress: Callable[[str], None]) -> Iterator[Note]:
    attached = find_attached(station.plugin_set)  # Before the devices are busy.
    yield from (Note("attached", None, "ok", line) for line in attached.lines())
    yield from (Note("attached", None, "warning", problem) for problem in attached.problems)
    if not station.cameras:
        yield Note("device", None, "warning", f"There is no camera in {station.file}. Add one.")
    progress("Opening every device.")
    with probing(station) as probe:
        devices = probe.devices
        pids = {name: probed.pid for name, probed in devices.items()}
        progress("Running them together.")
        start_ns, stop_ns, cpu, bytes_per_s = _measure(probe)
        links = list(wiring.link_notes(station, pids))
    for name, probed in devices.items():
        yield from streams.device_notes(station, name, probed)
    yield from streams.timing_notes(station, devices, start_ns, stop_ns)
    yield from links
    for name, probed in devices.items():
        yield from wiring.driver_notes(station, name, list(probed.streams.values()))
    yield from wiring.sync_notes(station)
    yield from wiring.pedal_notes(station)
    yield cpu
    progress("Testing the disk.")
    described = [stream for probed in devices.values() for stream in probed.streams.values()]
    yield from machine.disk_notes(station, described, bytes_per_s)


def _measure(probe: Probe) -> tuple[int, int, Note, float]:
    """Runs the devices. Returns the span, its cost in CPU, and the bytes a second to store."""
    devices = probe.devices.values()
    pids = [probed.pid for probed in devices]
    probe.listen(SETTLE_S)
    start_ns, before = time.monotonic_ns(), machine.CpuTimes.read(pids)
    bytes_before = sum(probed.coded_bytes for probed in devices)
    probe.listen(MEASURE_S)
    stop_ns, after = time.monotonic_ns(), machine.CpuTimes.read(pids)
    coded_bytes = sum(probed.coded_bytes for probed in devices) - bytes_before
    flowing = [rows for probed in devices if not probed.problem for rows in probed.rows.values()]
    probe.listen(LATE_SAMPLES_S, lambda: all(rows[-1].time_ns[-1] >= stop_ns for rows in flowing))
    cores = len(os.sched_getaffinity(0))
    cpu = machine.cpu_note(before, after, cores, OTHER_PROCESSES_CORES)
    return start_ns, stop_ns, cpu, coded_bytes * 1e9 / (stop_ns - start_ns)
