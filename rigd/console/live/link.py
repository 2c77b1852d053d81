"""The console's line to the daemon. However many pages ask, it asks one question at a time."""

import asyncio
import functools
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from rigd.console.messages import Json
from rigd.daemon.client import Client
from rigd.errors import NoDaemonError, RigdError

FRESH_S = 0.08
PATIENCE_S = 1.5


class Link:
    def __init__(self, run_dir: Path) -> None:
        self._client = Client(run_dir)
        self._answer: asyncio.Future[Json] | None = None
        self._asked_s = 0.0

    async def status(self, fresh_s: float = FRESH_S) -> Json:
        now_s = time.monotonic()
        if self._answer is None or (self._answer.done() and now_s - self._asked_s > fresh_s):
            self._asked_s = now_s
            self._answer = _in_background(functools.partial(self._client.request, "status"))
        done, _ = await asyncio.wait([self._answer], timeout=PATIENCE_S)
        if not done:
            raise NoDaemonError("The daemon does not answer. If that lasts, restart it.")
        return done.pop().result()

    async def command(self, name: str, arguments: Json) -> Json:
        for key in arguments.keys() & {"command", "self"}:
            raise RigdError(f"The command {name} takes no '{key}'. Remove it.")
        await self.status()  # A frozen daemon would obey when it thaws, long after the key press.
        answer = await _in_background(functools.partial(self._client.request, name, **arguments))
        self._answer = None
        return answer


def _in_background(call: Callable[[], Json]) -> asyncio.Future[Json]:
    """Unlike a pool's, this thread does not keep the console from ending."""
    future: Future[Json] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    future.set_running_or_notify_cancel()
    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(future)
