"""A real tap on a private socket, and publishers in processes of their own."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import rigd_tap
from rigd_drivers.device import Site
from rigd_drivers.samples import Reading, Trouble
from rigd_drivers.tap.settings import TapSettings
from tests.conformance.opening import open_device

INTEGRATIONS = Path(__file__).resolve().parents[2] / "integrations"
PATIENCE_S = 60

STEADY_PUBLISHER = """
    import itertools, time, rigd_tap
    state = rigd_tap.Joints("arm_state", role="state", arm="arm", names=["a", "b"], units="rad")
    for step in itertools.count():
        state.publish([step, time.monotonic_ns()])
        time.sleep(0.01)
"""


class Listener:
    """Keeps all that a device delivers."""

    def __init__(self, device):
        self.device = device
        self.items = []

    def until(self, condition, patience_s=PATIENCE_S):
        deadline_s = time.monotonic() + patience_s
        while not condition():
            assert time.monotonic() < deadline_s, f"gave up; the last items: {self.items[-3:]}"
            self.items += self.device.read(0.05)

    def readings(self, stream=None):
        return [i for i in self.items if isinstance(i, Reading) and stream in (None, i.stream)]

    def troubles(self, counter=None):
        return [i for i in self.items if isinstance(i, Trouble) and counter in (None, i.counter)]

    def descriptions(self, name=None):
        described = [i for i in self.items if not isinstance(i, Reading | Trouble)]
        return [stream for stream in described if name in (None, stream.name)]


@contextlib.contextmanager
def private_endpoint():
    """pytest's own folders can be too long for a socket's path."""
    with tempfile.TemporaryDirectory(prefix="tap") as folder:
        endpoint = f"ipc://{folder}/tap.sock"
        try:
            yield endpoint
        finally:
            # A publisher's sending thread lasts until its process exits, which this one does not.
            if sender := rigd_tap._senders.pop((os.getpid(), endpoint), None):
                sender._finish()


def free_tcp_endpoint():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


@contextlib.contextmanager
def listening(endpoint, **table):
    device = open_device(
        TapSettings(endpoint=endpoint, **table), "tap", Site(Path.cwd(), Path.cwd())
    )
    with contextlib.closing(device):
        yield Listener(device)


@contextlib.contextmanager
def running(command, endpoint, env=None, **options):
    environment = {**os.environ, "RIGD_TAP": endpoint, **(env or {})}
    with subprocess.Popen(command, env=environment, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def publishing(endpoint, script=STEADY_PUBLISHER, python=sys.executable, **options):
    return running([python, "-c", textwrap.dedent(script)], endpoint, **options)


@contextlib.contextmanager
def tap_with_publisher():
    """Gives the tap's settings, and the process that publishes `arm_state` to it at 100 Hz."""
    with private_endpoint() as endpoint, publishing(endpoint) as publisher:
        yield TapSettings(endpoint=endpoint, required=("arm_state",)), publisher
