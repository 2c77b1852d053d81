"""Puts the guided calibration's questions and instructions to the operator, in a terminal."""

import select
import sys
import termios
from collections.abc import Callable

from rich.console import Console
from rich.live import Live
from rich.text import Text

from rigd.errors import RigdError

WATCH_PERIOD_S = 0.02


class CalibrationDialogue:
    def __init__(self, console: Console) -> None:
        self._console = console

    def say(self, text: str) -> None:
        self._console.print(text)

    def confirm(self, question: str) -> bool:
        self._prompt(f"{question} [y/N]")
        return _read_line().strip().lower() in (b"y", b"yes")

    def wait(self, instruction: str, watch: Callable[[], str] | None = None) -> None:
        """Show an instruction and wait for Enter, showing meanwhile what `watch` returns."""
        self._prompt(f"{instruction} Then press Enter.")
        if watch:
            with Live(console=self._console, refresh_per_second=10) as live:
                while not select.select([sys.stdin], [], [], WATCH_PERIOD_S)[0]:
                    live.update(Text(watch()))
        _read_line()

    def _prompt(self, text: str) -> None:
        if sys.stdin.isatty():  # A second Enter must not confirm a pose that nobody has set.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        self.say(text)


def _read_line() -> bytes:
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as typed:
        line = typed.readline()  # Unbuffered, or `select` would miss a line.
    if not line.endswith(b"\n"):
        raise RigdError("The calibration needs answers. Run it in a terminal.")
    return line
