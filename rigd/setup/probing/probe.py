"""Starts a process for each device, and gathers what they deliver."""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import NamedTuple

from rigd.capture.reader import DeviceLost
from rigd.config.station import Station
from rigd.daemon.child import FrozenStation
from rigd.daemon.children import ENVIRONMENT
from rigd.episode.rows import Rows
from rigd_drivers.samples import Trouble
from rigd_drivers.streams import Stream

START_PATIENCE_S = 180  # For the imports, on a slow machine.
OPEN_PATIENCE_S = 45
EXIT_PATIENCE_S = 5
POLL_S = 0.1


class Request(NamedTuple):
    """The first message to a device's process. Any further one ends it."""

    station: FrozenStation
    device: str
    run_dir: Path


class EncodedPicture(NamedTuple):
    stream: str
    size_bytes: int
    snapshot_jpeg: bytes | None = None


# From a device's process. None says only that it runs.
Message = Stream | Rows | Trouble | DeviceLost | EncodedPicture | None


@dataclass
class ProbedDevice:
    """What one device has delivered so far."""

    pid: int
    awaited: tuple[str, ...]  # Streams.
    has_started: bool = False
    problem: str | None = None
    streams: dict[str, Stream] = field(default_factory=dict)
    rows: defaultdict[str, list[Rows]] = field(default_factory=lambda: defaultdict(list))
    troubles: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    snapshots: dict[str, bytes] = field(default_factory=dict)
    coded_bytes: int = 0

    @property
    def has_answered(self) -> bool:
        return bool(self.problem) or (
            self.has_started and all(s in self.rows for s in self.awaited)
        )

    def add(self, message: Message) -> None:
        self.has_started = True
        match message:
            case DeviceLost():
                self.problem = self.problem or message.message
            case Rows():
                self.rows[message.stream].append(message)
            case Trouble():
                self.troubles[message.counter].append(message.message)
            case EncodedPicture(stream, size_bytes, jpeg):
                self.coded_bytes += size_bytes
                self.snapshots |= {stream: jpeg} if jpeg else {}
            case _ if message:
                self.streams[message.name] = message


class Probe:
    """The processes of a station's devices, and what each has delivered."""

    def __init__(self, station: Station) -> None:
        self.devices: dict[str, ProbedDevice] = {}
        self._station = station
        self._is_closing = False
        self._names: dict[Connection, str] = {}  # Of the devices whose processes run.

    def watch(self, name: str, pid: int, link: Connection) -> None:
        self.devices[name] = ProbedDevice(pid, self._station.must_flow(name))
        self._names[link] = name

    def listen(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        """Takes messages in, for that long or until the condition holds."""
        deadline_s = time.monotonic() + seconds
        while not until() and time.monotonic() < deadline_s:
            ready = wait(self._names, POLL_S)
            for link, name in [pair for pair in self._names.items() if pair[0] in ready]:
                device = self.devices[name]
                try:
                    device.add(link.recv())
                except (EOFError, OSError):
                    del self._names[link]
                    if not (device.problem or self._is_closing):
                        driver = self._station.driver_title(name)
                        device.problem = f"{driver} crashed. Update its SDK."

    def wait_until_open(self) -> None:
        devices = self.devices.values()
        self.listen(START_PATIENCE_S, lambda: all(d.has_started or d.problem for d in devices))
        self.listen(OPEN_PATIENCE_S, lambda: all(device.has_answered for device in devices))
        for name, device in self.devices.items():
            if not device.has_answered:
                silence = f"{self._station.driver_title(name)} sent nothing in {OPEN_PATIENCE_S} s."
                device.problem = f"{silence} Plug the device in again."

    def close_devices(self) -> None:
        self._is_closing = True
        for link in self._names:
            with suppress(OSError):  # Its process has just ended.
                link.send(None)
        self.listen(EXIT_PATIENCE_S, lambda: not self._names)


@contextmanager
def probing(station: Station) -> Iterator[Probe]:
    """Runs each device that has a driver, and yields once all deliver samples or have failed."""
    probe, table = Probe(station), station.model_dump(mode="json", exclude_unset=True)
    with tempfile.TemporaryDirectory(prefix="rigd-") as run_dir, ExitStack() as children:
        for name in station.drivers:
            request = Request({"file": str(station.file), "table": table}, name, Path(run_dir))
            probe.watch(name, *children.enter_context(_child(request)))
        probe.wait_until_open()
        yield probe
        probe.close_devices()


@contextmanager
def _child(request: Request) -> Iterator[tuple[int, Connection]]:
    """Runs a device's process, and gives its ID and the link to it."""
    link, far_end = Pipe()
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "rigd.setup.probing.child"],
        stdin=far_end.fileno(),
        stdout=2,  # The SDKs print, and our own output may be JSON.
        env=os.environ | ENVIRONMENT,
        process_group=0,  # On Ctrl-C we end it, so that it releases its device first.
    ) as child:
        far_end.close()
        try:
            link.send(request)
            yield child.pid, link
        finally:
            link.close()
            with suppress(subprocess.TimeoutExpired):
                child.wait(EXIT_PATIENCE_S)
            child.kill()
