"""Checks USB links, serial adapters, pedals and sync wires, and asks each driver."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from rigd.config.station import Station
from rigd.errors import RigdError
from rigd.setup.attached import ask_driver
from rigd.setup.doctor import Note
from rigd_drivers.cameras import usb
from rigd_drivers.device import DeviceError
from rigd_drivers.driver import Diagnosis
from rigd_drivers.holders import holders, name_holders, open_nodes
from rigd_drivers.pedals.opening import open_pedal
from rigd_drivers.servos.adapters import Adapter, find_adapter
from rigd_drivers.streams import Stream

# More cameras than this on one bus commonly lose frames.
CAMERAS_ON_USB2 = 1
CAMERAS_ON_USB3 = 2


def link_notes(station: Station, pids: Mapping[str, int]) -> Iterator[Note]:
    """Notes on each device's USB link, from the nodes that its process has open."""
    links: dict[str, usb.UsbDevice] = {}
    for name, pid in pids.items():
        for node, link in _usb_nodes(pid):
            links[name] = link
            if others := {k: v for k, v in holders(node).items() if k not in pids.values()}:
                message = f"{node} is also open in {name_holders(others)}. Close that."
                yield Note("holders", name, "warning", message)
    yield from bus_notes(links, station.cameras)


def bus_notes(links: Mapping[str, usb.UsbDevice], cameras: Iterable[str]) -> Iterator[Note]:
    buses = defaultdict(list)
    for name in cameras:
        if name in links:
            buses[links[name].bus].append(name)
    for name, link in links.items():
        text = f"{link.speed_mbps:g} Mbit/s, on USB bus {link.bus} at port {link.path.name}"
        sharing = buses[link.bus] if name in buses[link.bus] else [name]
        if len(sharing) > 1:
            text += f", shared with {', '.join(other for other in sharing if other != name)}"
        most = CAMERAS_ON_USB3 if link.speed_mbps >= usb.USB3_MBPS else CAMERAS_ON_USB2
        if len(sharing) > most:
            fix = "If frames drop, move it to a port of another bus (`lsusb -t` shows them)."
            yield Note("usb", name, "warning", f"{text}. {fix}")
        else:
            yield Note("usb", name, "ok", f"{text}.")


def serial_notes(station: Station, adapters: Iterable[Adapter]) -> Iterator[Note]:
    """Notes on every serial adapter, since the user's own loop may be the one that reads it."""
    for arm, pair in station.teleop.items():
        for side, bus in (("leader", pair.leader), ("follower", pair.follower)):
            try:
                find_adapter(bus, station.site.config_dir)
            except DeviceError as error:
                yield Note("serial", f"{arm} {side}", "problem", str(error))
    for adapter in adapters:
        if not os.access(adapter.path, os.R_OK | os.W_OK):
            message = (
                "This user may not open it. Run `sudo usermod -aG dialout $USER`, and log in again."
            )
            yield Note("permissions", adapter.path, "warning", message)
        if warning := adapter.latency_warning():
            yield Note("serial", adapter.path, "warning", warning)
        else:
            timer = "1 ms" if adapter.latency_timer_ms() else "none"
            users = name_holders(holders(Path(adapter.path))) or "nothing"
            yield Note("serial", adapter.path, "ok", f"Latency timer: {timer}. Open in: {users}.")


def pedal_notes(station: Station) -> Iterator[Note]:
    for name, settings in station.pedals.items():
        try:
            with closing(open_pedal(settings)):
                yield Note("pedal", name, "ok", "It opens.")
        except DeviceError as error:
            yield Note("pedal", name, "warning", str(error))


def driver_notes(station: Station, name: str, streams: Sequence[Stream]) -> list[Note]:
    """What a device's own driver has to say about it."""
    plugin, settings = station.drivers[name], station.devices[name]
    if (diagnose := plugin.record.diagnose) is None:
        return []
    try:
        answers = ask_driver(plugin, lambda: diagnose(settings, streams), Diagnosis)
    except (DeviceError, RigdError) as error:
        return [Note("device", name, "warning", str(error))]
    return [Note(answer.topic, name, answer.level, answer.message) for answer in answers]


def sync_notes(station: Station) -> Iterator[Note]:
    keys = {name: getattr(camera, "sync", None) for name, camera in station.cameras.items()}
    roles = {name: role for name, role in keys.items() if role in ("master", "slave", "trigger")}
    for name, role in roles.items():
        yield Note("sync", name, "ok", f"It is set to be a sync {role}.")
    masters = [name for name, role in roles.items() if role == "master"]
    if len(masters) > 1:
        message = f'{" and ".join(masters)} are masters. On one wire, make all but one a "slave".'
        yield Note("sync", None, "warning", message)
    elif not masters and "slave" in roles.values():
        message = 'No camera drives the sync wire. Make one a "master", unless a generator does.'
        yield Note("sync", None, "warning", message)


def _usb_nodes(pid: int) -> Iterator[tuple[Path, usb.UsbDevice]]:
    for path, status in sorted(open_nodes(pid).items()):
        entry = usb.SYSFS / f"dev/char/{os.major(status.st_rdev)}:{os.minor(status.st_rdev)}"
        if stat.S_ISCHR(status.st_mode) and (link := usb.usb_parent(entry)):
            yield path, link
