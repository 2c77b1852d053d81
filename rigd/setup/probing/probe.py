"""Starts a process for each device, and gathers what they deliver."""

import json
import os
import select
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import msgpack

from rigd.config.station import Station
from rigd.daemon.children import ENVIRONMENT
from rigd.episode.rows import Rows
from rigd_drivers.streams import STREAM, Stream

START_PATIENCE_S = 180  # For the imports, on a slow machine.
OPEN_PATIENCE_S = 45
EXIT_PATIENCE_S = 5
POLL_S = 0.1
CHUNK_BYTES = 1 << 20


@dataclass
class Heard:
    """What one device has delivered so far."""

    pid: int
    awaited: tuple[str, ...]
    started: bool = False
    problem: str | None = None
    streams: dict[str, Stream] = field(default_factory=dict)
    rows: defaultdict[str, list[Rows]] = field(default_factory=lambda: defaultdict(list))
    troubles: Counter[str] = field(default_factory=Counter)
    trouble_messages: dict[str, str] = field(default_factory=dict)
    snapshots: dict[str, bytes] = field(default_factory=dict)
    coded_bytes: int = 0

    @property
    def has_answered(self) -> bool:
        return bool(self.problem) or (self.started and all(s in self.rows for s in self.awaited))

    def add(self, message: Mapping[str, Any]) -> None:
        match message["type"]:
            case "started":
                self.started = True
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
    def __init__(self) -> None:
        self.devices: dict[str, Heard] = {}
        self._pipes: dict[int, tuple[Heard, msgpack.Unpacker]] = {}

    def watch(self, name: str, heard: Heard, pipe: int) -> None:
        self.devices[name] = heard
        self._pipes[pipe] = (heard, msgpack.Unpacker())

    def listen(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        deadline_s = time.monotonic() + seconds
        while not until() and time.monotonic() < deadline_s:
            for pipe in select.select(list(self._pipes), [], [], POLL_S)[0]:
                heard, unpacker = self._pipes[pipe]
                data = os.read(pipe, CHUNK_BYTES)
                unpacker.feed(data)
                for message in unpacker:
                    heard.add(message)
                if not data:
                    del self._pipes[pipe]
                    heard.problem = heard.problem or "Its driver crashed. Update its SDK."

    def wait_until_open(self) -> None:
        devices = self.devices.values()
        self.listen(START_PATIENCE_S, lambda: all(h.started or h.problem for h in devices))
        self.listen(OPEN_PATIENCE_S, lambda: all(heard.has_answered for heard in devices))
        for heard in devices:
            if not heard.has_answered:
                heard.problem = f"It sent nothing in {OPEN_PATIENCE_S} s. Plug it in again."


@contextmanager
def probing(station: Station) -> Iterator[Probe]:
    """Yields once every device delivers samples or has failed."""
    probe = Probe()
    with ExitStack() as stack:
        request = {
            "table": station.model_dump(mode="json", exclude_unset=True),
            "file": str(station.file),
            "run_dir": stack.enter_context(tempfile.TemporaryDirectory(prefix="rigd-")),
        }
        for name, settings in station.devices.items():
            child = stack.enter_context(_child(request | {"name": name}))
            assert child.stdout
            # The tap is sound whether or not a loop publishes to it.
            awaited = () if name == "tap" else settings.streams(name)
            probe.watch(name, Heard(child.pid, awaited), child.stdout.fileno())
        probe.wait_until_open()
        yield probe


@contextmanager
def _child(request: Mapping[str, object]) -> Iterator["subprocess.Popen[bytes]"]:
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
