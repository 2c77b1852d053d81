"""Runs the console and teleoperation beside a daemon that is not a service."""

import fcntl
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

from rigd.config.console_token import printable
from rigd.config.station import Station
from rigd.daemon.children import ends_with_parent
from rigd.errors import RigdError

Tell = Callable[[str], None]

RELAY_PERIOD_S = 0.2


@contextmanager
def console_and_teleop(station: Station, port: int, tell: Tell) -> Iterator[None]:
    with ExitStack() as stack:
        address = stack.enter_context(console(station, port))
        tell(f"The console is at {printable(address, sys.stderr)}")
        for arm, pair in station.teleop.items():
            if pair.allow_motion:
                stack.enter_context(_teleop(station, arm, tell))
            else:
                tell(f"The arm {arm} is not driven, since [teleop.{arm}] lacks `allow_motion`.")
        yield


@contextmanager
def console(station: Station, port: int) -> Iterator[str]:
    """Runs the console, and gives its address, which may hold its token."""
    with subprocess.Popen(
        rigd_command(station, "console", "--port", str(port)),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,  # It shows the last verdict while the daemon stops.
        preexec_fn=ends_with_parent,
    ) as process:
        try:
            if not (url := process.stdout and process.stdout.readline().strip()):
                raise RigdError("The console did not start, for the reason above.")
            yield url
        finally:
            process.terminate()


@contextmanager
def _teleop(station: Station, arm: str, tell: Tell) -> Iterator[None]:
    """Starts `rigd teleop` for an arm unless it runs, and relays its output.

    It outlives the recorder, so it writes to a file. Its lock on that file tells the next recorder
    that it still runs.
    """
    path = station.store_root / f"teleop-{arm}.log"
    path.touch()
    with path.open("rb") as output:
        if (pid := _teleop_pid(output)) is not None:
            tell(f"The arm {arm} is already driven, by process {pid}.")
            output.seek(0, os.SEEK_END)
        else:
            with path.open("wb") as log:
                fcntl.flock(log, fcntl.LOCK_EX)
                # The shell puts the process's ID on the file's first line.
                command = [
                    "sh",
                    "-c",
                    'echo $$; exec "$@"',
                    "sh",
                    *rigd_command(station, "teleop", arm),
                ]
                subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        ending = threading.Event()
        relay = threading.Thread(target=_relay, args=[output, ending, tell], name="teleop")
        relay.start()
        try:
            yield
        finally:
            ending.set()
            relay.join()
            if pid := _teleop_pid(output):
                tell(f"The arm {arm} is STILL DRIVEN. To stop it: kill {pid}")


def _teleop_pid(log: BinaryIO) -> str | None:
    """The ID of the process that holds the log's lock, if any."""
    try:
        fcntl.flock(log, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return os.pread(log.fileno(), 16, 0).partition(b"\n")[0].decode()
    fcntl.flock(log, fcntl.LOCK_UN)
    return None


def _relay(output: BinaryIO, ending: threading.Event, tell: Tell) -> None:
    while not ending.wait(RELAY_PERIOD_S):
        is_running = _teleop_pid(output) is not None
        for line in output.read().decode(errors="replace").splitlines():
            # Ctrl-C here is for the recorder, whatever teleoperation says of it.
            if not line.isdigit():
                tell(f"teleop: {line.replace('Ctrl-C', '`kill`')}")
        if not is_running:
            tell("teleop: It has ended. `rigd teleop` starts it again.")
            return


def rigd_command(station: Station, *arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", "rigd", *arguments, "--config", str(station.file)]
