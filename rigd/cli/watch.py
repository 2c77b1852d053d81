"""`rigd status --watch`: the status on screen, and keys in place of a pedal."""

import os
import select
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.live import Live
from rich.text import Text

from rigd.cli.common import terminal
from rigd.cli.status_text import status_lines
from rigd.daemon.client import Client
from rigd.errors import NoDaemonError, RigdError
from rigd.shift.gestures import Action

REFRESH_S = 0.25
KEYS: dict[str, Action] = {
    " ": "start", "s": "success", "f": "failure", "d": "discard", "m": "mark", "l": "flip",
}  # fmt: skip
HELP = "[space] start  [s] success  [f] failure  [d] discard  [m] mark  [l] flip the last label"
STYLES = {"ready": "green", "recording": "red", "blocked": "yellow", "checking": "cyan"}


def watch_station(client: Client) -> None:
    client.status()
    complaint = ""
    with (
        suppress(KeyboardInterrupt),
        _keyboard(),
        Live(console=terminal(), auto_refresh=False) as live,
    ):
        while True:
            live.update(_screen(client, complaint), refresh=True)
            key = _key()
            if key == "q":
                return
            if key in KEYS:
                complaint = _press(client, key)


def _screen(client: Client, complaint: str) -> Text:
    try:
        status = client.status()
    except NoDaemonError as error:
        return Text(str(error), style="bold yellow")
    headline, *lines = status_lines(status)
    screen = Text.assemble((headline, f"bold reverse {STYLES.get(status['state'], '')}"))
    return screen.append("\n".join(["", *lines, "", f"{HELP}  [q] quit", complaint]))


def _press(client: Client, key: str) -> str:
    try:
        client.send({"command": "press", "action": KEYS[key]})
    except RigdError as error:
        return str(error)
    return ""


def _key() -> str:
    if not sys.stdin.isatty():
        time.sleep(REFRESH_S)
        return ""
    if not select.select([sys.stdin], [], [], REFRESH_S)[0]:
        return ""
    # An arrow key sends letters too, so anything longer than one character is no key of ours.
    return os.read(sys.stdin.fileno(), 64).decode(errors="replace").lower() or "q"


@contextmanager
def _keyboard() -> Iterator[None]:
    if not sys.stdin.isatty():
        yield
        return
    saved = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, saved)
