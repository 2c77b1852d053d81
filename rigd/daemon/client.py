"""Talks to the daemon, one line of JSON each way, and waits for its checks and verdicts."""

from __future__ import annotations

import contextlib
import json
import socket
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, cast, overload

from rigd.config.location import find_store, run_dir
from rigd.daemon.run_dir import CONTROL, Sockets
from rigd.errors import NoDaemonError, RefusedError, RigdError

if TYPE_CHECKING:  # They would make every command wait for numpy and pydantic.
    from rigd.daemon.requests import Declined, Reply, Request, StatusRequest, TakeId, TakeRequest
    from rigd.shift.status_types import JudgedTake, Status

TIMEOUT_S = 20
MAX_REQUEST_BYTES = 64 << 10
POLL_S = 0.1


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


def statuses(client: Client) -> Iterator[Status]:
    """Poll the status, without end."""
    while True:
        yield client.status()
        time.sleep(POLL_S)


def wait_until_up(client: Client) -> Status:
    return next(status for status in statuses(client) if status["state"] != "starting")


def wait_for_check(client: Client, begun: Status, tell: Callable[[str], None]) -> Status:
    """Tell a check's progress, and return the status in which it is decided.

    `begun` is the reply to the request that began it.
    """
    told: set[str] = set()
    for status in statuses(client):
        check = status["check"]
        if not (check and begun["check"]) or check["began_ns"] != begun["check"]["began_ns"]:
            break
        lines = [text for r in check["results"] for text in (r["message"], r["warning"]) if text]
        for line in lines + ([check["prompt"]["text"]] if check["prompt"] else []):
            if line not in told:
                told.add(line)
                tell(line)
        if check["verdict"]:
            return status
    raise RefusedError("The check was ended by another command. See `rigd status`.")


def wait_for_verdict(client: Client, take_id: str) -> JudgedTake:
    for status in statuses(client):
        if status["take"] and status["take"]["id"] == take_id:
            continue
        episode = next((e for e in status["episodes"] if e["id"] == take_id), None)
        if episode is None:
            break
        if episode["saved"] is not None:
            return episode
        if episode["problem"]:
            raise RefusedError(episode["problem"])
    raise RefusedError(f"The daemon no longer knows of take {take_id}. See `rigd show {take_id}`.")
