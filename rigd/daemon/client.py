"""Talks to the daemon: one line of JSON each way, on its control socket."""

import contextlib
import json
import socket
from pathlib import Path
from typing import Any

from rigd.config.location import find_store, run_dir
from rigd.daemon.run_dir import CONTROL, Sockets
from rigd.errors import NoDaemonError, RigdError

TIMEOUT_S = 20
MAX_REQUEST_BYTES = 64 << 10


class Client:
    def __init__(self, run_dir: Path) -> None:
        self._run_dir = run_dir

    @classmethod
    def of_station(cls, config: Path | None) -> "Client":
        return cls(run_dir(find_store(config)))

    def request(self, command: str, **arguments: object) -> dict[str, Any]:
        """Raises RigdError if the daemon declines, and NoDaemonError if none answers."""
        try:
            line = json.dumps({"command": command, **arguments}, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise RigdError("That text is not UTF-8. Set the terminal to UTF-8.") from None
        if len(line) >= MAX_REQUEST_BYTES:
            raise RigdError(f"That text is too long. Keep it under {MAX_REQUEST_BYTES >> 10} KiB.")
        reply = self._exchange(line + b"\n")
        if "error" in reply:
            error = RigdError(reply["error"])
            error.exit_status = reply["exit_status"]
            raise error
        return reply

    def _exchange(self, line: bytes) -> dict[str, Any]:
        store = self._run_dir.parent
        try:
            with (
                contextlib.closing(Sockets(self._run_dir)) as sockets,
                socket.socket(socket.AF_UNIX) as connection,
            ):
                connection.settimeout(TIMEOUT_S)
                connection.connect(sockets.path(CONTROL))
                with contextlib.suppress(BrokenPipeError):  # It has declined, and said why.
                    connection.sendall(line)
                with connection.makefile("rb") as replies:
                    reply: dict[str, Any] = json.loads(replies.readline())
                    return reply
        except PermissionError:
            raise RigdError(f"You may not use the daemon of {store}. Join its group.") from None
        except TimeoutError:
            raise NoDaemonError(f"The daemon of {store} does not answer. Restart it.") from None
        except (OSError, ValueError):
            raise NoDaemonError(f"No daemon runs on {store}. Start one: `rigd run`.") from None
