"""`rigd status --watch`: the status on screen, and keys in place of a pedal."""

import os
import select
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from rich.live import Live
from rich.text import Text

from rigd.cli.common import terminal
from rigd.cli.status_text import status_lines
from rigd.daemon.client import Client
from rigd.errors import NoDaemonError, RigdError

if TYPE_CHECKING:
    from rigd.daemon.requests import Request

REFRESH_S = 0.25
KEYS: "dict[str, tuple[str, Request]]" = {
    " ": ("start", {"command": "press", "action": "start"}),
    "s": ("success", {"command": "press", "action": "success"}),
    "f": ("failure", {"command": "press", "action": "failure"}),
    "d": ("discard", {"command": "press", "action": "discard"}),
    "m": ("mark", {"command": "mark"}),
    "l": ("flip the last label", {"command": "press", "action": "flip"}),
}
HELP = "  ".join(f"[{key.strip() or 'space'}] {name}" for key, (name, _) in KEYS.items())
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
        client.send(KEYS[key][1])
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
