"""A station file with an emulated pair, for real `rigd` processes."""

import math
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rigd.daemon.client import Client
from rigd.errors import NoDaemonError
from tests.servos.arms import FOLLOWER, LEADER, calibrated, save
from tests.servos.emulator import Emulator
from tests.tap.rig import private_endpoint

PATIENCE_S = 120
STREAMS = ("main_leader", "main_command", "main_state")


@dataclass
class Station:
    file: Path
    endpoint: str
    leader: Emulator
    follower: Emulator

    @contextmanager
    def rigd(self, *arguments, **options):
        command = [sys.executable, "-m", "rigd", *arguments, "--config", str(self.file)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        environment = {**os.environ, "RIGD_TAP": self.endpoint, "COLUMNS": "500"}
        with subprocess.Popen(command, env=environment, text=True, **pipes | options) as process:
            try:
                yield process
            finally:
                process.kill()

    def flowing(self):
        """The streams that the recorder is getting."""
        try:
            streams = Client.of_station(self.file).status()["streams"]
        except NoDaemonError:
            return set()
        return {name for name, stream in streams.items() if stream["flowing"]}

    def wave(self):
        """Gently enough that the pose check passes at any moment."""
        servo = self.leader.servos[0]
        middle = servo.shaft
        servo.motion = lambda time_s: middle + 100 * math.sin(3 * time_s)

    @property
    def goals(self):
        return self.follower.servos[0].goals


@contextmanager
def emulated_station(folder, driver="feetech", keys="allow_motion = true", chains=None):
    if chains is None:
        chains = calibrated(driver, LEADER), calibrated(driver, FOLLOWER)
        save(LEADER, folder / "motors/main_leader.json")
        save(FOLLOWER, folder / "motors/main_follower.json")
    with ExitStack() as stack:
        endpoint = stack.enter_context(private_endpoint())
        sides = zip(chains, ("leader", "follower"), strict=True)
        arms = [stack.enter_context(Emulator(chain, folder / side)) for chain, side in sides]
        file = folder / "station.toml"
        file.write_text(
            f'[tap]\nendpoint = "{endpoint}"\n\n[teleop.main]\ndriver = "{driver}"\n'
            f'leader = {{ path = "leader" }}\nfollower = {{ path = "follower" }}\n{keys}\n'
        )
        yield Station(file, endpoint, *arms)


def wait_until(condition):
    deadline_s = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.05)


def read_until(process, words):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if words in line:
            return "".join(lines)
    raise AssertionError(f"{words!r} never came: {''.join(lines)}")
