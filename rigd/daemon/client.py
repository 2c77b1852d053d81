"""Talks to the daemon: one line of JSON each way, on its control socket."""

from __future__ import annotations

import contextlib
import json
import socket
from pathlib import Path
from typing import TYPE_CHECKING, cast, overload

from rigd.config.location import find_store, run_dir
from rigd.daemon.run_dir import CONTROL, Sockets
from rigd.errors import NoDaemonError, RigdError

if TYPE_CHECKING:  # They would make every command wait for numpy and pydantic.
    from rigd.daemon.requests import Declined, Reply, Request, StatusRequest, TakeId, TakeRequest
    from rigd.shift.status_types import Status

TIMEOUT_S = 20
MAX_REQUEST_BYTES = 64 << 10


class Client:
    def __init__(self, run_dir: Path) -> None:
        self._run_dir = run_dir

    @classmethod
    def of_station(cls, config: Path | None) -> Client:
        return cls(run_dir(find_store(config)))

    def status(self) -> Status:
        return self.send({"command": "status"})

    @overload
    def send(self, request: StatusRequest) -> Status: ...
    @overload
    def send(self, request: TakeRequest) -> TakeId: ...
    @overload
    def send(self, request: Request) -> Reply: ...
    def send(self, request: Request) -> Reply:
        """Return the daemon's reply.

        Raises RigdError if the daemon declines, and NoDaemonError if none answers.
        """
        try:
            line = json.dumps(request, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise RigdError("That text is not UTF-8. Set the terminal to UTF-8.") from None
        if len(line) >= MAX_REQUEST_BYTES:
            raise RigdError(f"That text is too long. Keep it under {MAX_REQUEST_BYTES >> 10} KiB.")
        reply = self._exchange(line + b"\n")
        if "error" in reply:
            declined = cast("Declined", reply)
            error = RigdError(declined["error"])
            error.exit_status = declined["exit_status"]
            raise error
        return reply

    def _exchange(self, line: bytes) -> Reply | Declined:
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
                    reply: Reply | Declined = json.loads(replies.readline())
                    return reply
        except PermissionError:
            raise RigdError(f"You may not use the daemon of {store}. Join its group.") from None
        except TimeoutError:
            raise NoDaemonError(f"The daemon of {store} does not answer. Restart it.") from None
        except (OSError, ValueError):
            raise NoDaemonError(f"No daemon runs on {store}. Start one: `rigd run`.") from None
