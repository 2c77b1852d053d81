"""Questions at a terminal."""

import sys
import termios

from rigd.daemon.logs import one_line


class Dialogue:
    """With no terminal, every question gets its default answer."""

    def __init__(self) -> None:
        self.is_live = sys.stdin is not None and sys.stdin.isatty()

    def say(self, text: str) -> None:
        print(one_line(text), flush=True)  # Devices choose their own names.

    def ask(self, question: str, default: str = "") -> str:
        if not self.is_live:
            return default
        try:
            return input(f"{one_line(question)} ").strip() or default
        except EOFError:
            self.is_live = False
            return default

    def forget_typing(self) -> None:
        """A pedal is a keyboard, and types into the terminal."""
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
