"""Asks the daemon without blocking. However many pages want its status, it is asked once."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

from rigd.console.messages import Json
from rigd.daemon.client import Client
from rigd.daemon.requests import Reply, Request
from rigd.errors import NoDaemonError, RigdError
from rigd.plugins import call_in_thread
from rigd.shift.status_types import Status

T = TypeVar("T")
FRESH_S = 0.08
PATIENCE_S = 1.5


class AsyncClient:
    def __init__(self, run_dir: Path) -> None:
        self._client = Client(run_dir)
        self._answer: asyncio.Future[Status] | None = None
        self._asked_s = 0.0

    async def status(self, fresh_s: float = FRESH_S) -> Status:
        now_s = time.monotonic()
        if self._answer is None or (self._answer.done() and now_s - self._asked_s > fresh_s):
            self._asked_s = now_s
            self._answer = _in_background(self._client.status)
        done, _ = await asyncio.wait([self._answer], timeout=PATIENCE_S)
        if not done:
            raise NoDaemonError("The daemon does not answer. If that lasts, restart it.")
        return done.pop().result()

    async def command(self, name: str, arguments: Json) -> Reply:
        if "command" in arguments:
            raise RigdError(f"The command {name} takes no 'command'. Remove it.")
        request = cast("Request", {"command": name, **arguments})  # The daemon validates it.
        await self.status()  # A frozen daemon would obey when it thaws, long after the key press.
        answer = await _in_background(lambda: self._client.send(request))
        self._answer = None
        return answer


def _in_background(call: Callable[[], T]) -> asyncio.Future[T]:
    """Calls it in a thread which, unlike a pool's, does not keep the console from ending."""
    return asyncio.wrap_future(call_in_thread(0, call))
