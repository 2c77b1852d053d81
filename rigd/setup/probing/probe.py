"""Starts a process for each device, and gathers what they deliver."""

import json
import os
import select
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

import msgpack

from rigd.config.station import Station
from rigd.daemon.children import ENVIRONMENT
from rigd.episode.rows import Rows
from rigd.setup.probing.messages import Message, Request
from rigd_drivers.streams import STREAM, Stream

START_PATIENCE_S = 180  # For the imports, on a slow machine.
OPEN_PATIENCE_S = 45
EXIT_PATIENCE_S = 5
POLL_S = 0.1
CHUNK_BYTES = 1 << 20


@dataclass
class ProbedDevice:
    """What one device has delivered so far."""

    pid: int
    awaited: tuple[str, ...]  # Streams.
    has_started: bool = False
    problem: str | None = None
    streams: dict[str, Stream] = field(default_factory=dict)
    rows: defaultdict[str, list[Rows]] = field(default_factory=lambda: defaultdict(list))
    troubles: Counter[str] = field(default_factory=Counter)
    trouble_messages: dict[str, str] = field(default_factory=dict)
    snapshots: dict[str, bytes] = field(default_factory=dict)
    coded_bytes: int = 0

    @property
    def has_answered(self) -> bool:
        return bool(self.problem) or (
            self.has_started and all(s in self.rows for s in self.awaited)
        )

    def add(self, message: Message) -> None:
        match message["type"]:
            case "started":
                self.has_started = True
            case "problem":
                self.problem = self.problem or message["message"]
            case "stream":
                stream = STREAM.validate_python(message["stream"])
                self.streams[stream.name] = stream
            case "rows":
                self.rows[message["stream"]].append(Rows.unpack(message))
            case "trouble":
                self.troubles[message["counter"]] += 1
                self.trouble_messages[message["counter"]] = message["message"]
            case "snapshot":
                self.snapshots[message["stream"]] = message["jpeg"]
            case "coded":
                self.coded_bytes += message["bytes"]


class Probe:
    """The processes of a station's devices, and what each has delivered."""

    def __init__(self, station: Station) -> None:
        self.devices: dict[str, ProbedDevice] = {}
        self._station = station
        self._is_closing = False
        self._pipes: dict[int, tuple[str, msgpack.Unpacker]] = {}

    def watch(self, name: str, pid: int, pipe: int) -> None:
        self.devices[name] = ProbedDevice(pid, self._station.must_flow(name))
        self._pipes[pipe] = (name, msgpack.Unpacker())

    def listen(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        """Takes messages in, for that long or until the condition holds."""
        deadline_s = time.monotonic() + seconds
        while not until() and time.monotonic() < deadline_s:
            for pipe in select.select(list(self._pipes), [], [], POLL_S)[0]:
                name, unpacker = self._pipes[pipe]
                data, device = os.read(pipe, CHUNK_BYTES), self.devices[name]
                unpacker.feed(data)
                for message in unpacker:
                    device.add(message)
                if not data:
                    del self._pipes[pipe]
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

    def wait_until_closed(self) -> None:
        self._is_closing = True
        self.listen(EXIT_PATIENCE_S, lambda: not self._pipes)


@contextmanager
def probing(station: Station) -> Iterator[Probe]:
    """Runs each device that has a driver, and yields once all deliver samples or have failed."""
    probe, table = Probe(station), station.model_dump(mode="json", exclude_unset=True)
    with ExitStack() as stack:
        run_dir = stack.enter_context(tempfile.TemporaryDirectory(prefix="rigd-"))
        inputs = []
        for name in station.drivers:
            request = Request(file=str(station.file), table=table, name=name, run_dir=run_dir)
            child = stack.enter_context(_child(request))
            assert child.stdin and child.stdout
            inputs.append(child.stdin)
            probe.watch(name, child.pid, child.stdout.fileno())
        probe.wait_until_open()
        yield probe
        for pipe in inputs:
            pipe.close()
        probe.wait_until_closed()


@contextmanager
def _child(request: Request) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "rigd.setup.probing.child"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | ENVIRONMENT,
        process_group=0,  # On Ctrl-C we end it, so that it releases its device first.
    ) as child:
        assert child.stdin and child.stdout
        try:
            child.stdin.write(json.dumps(request).encode() + b"\n")
            child.stdin.flush()
            yield child
        finally:
            child.stdin.close()
            child.stdout.close()
            with suppress(subprocess.TimeoutExpired):
                child.wait(EXIT_PATIENCE_S)
            child.kill()
