"""Serves the control socket."""

import asyncio
import contextlib
import json
import time
from collections import deque
from collections.abc import Callable

from pydantic import ValidationError

from rigd.daemon.client import MAX_REQUEST_BYTES
from rigd.daemon.requests import REQUEST, Declined, Reply, Request
from rigd.errors import RigdError

CLIENT_PATIENCE_S = 5
MAX_CLIENTS = 64
MAX_COMMANDS_PER_S = 100  # Of those that change something.


class ControlServer:
    def __init__(
        self, carry_out: Callable[[Request], Reply], count_bad: Callable[[], None]
    ) -> None:
        self._carry_out = carry_out
        self._count_bad = count_bad
        self._server: asyncio.Server | None = None
        self._clients = 0
        self._commands_s: deque[float] = deque(maxlen=MAX_COMMANDS_PER_S)

    async def listen(self, path: str) -> None:
        self.close()
        self._server = await asyncio.start_unix_server(self._serve, path, limit=MAX_REQUEST_BYTES)

    def close(self) -> None:
        if self._server:
            self._server.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients += 1
        try:
            with contextlib.suppress(OSError, asyncio.CancelledError):
                writer.write(json.dumps(await self._reply(reader)).encode() + b"\n")
                writer.close()
                await asyncio.wait_for(writer.wait_closed(), CLIENT_PATIENCE_S)
        finally:
            writer.transport.abort()  # A client that never reads may not keep its descriptor.
            self._clients -= 1

    async def _reply(self, reader: asyncio.StreamReader) -> Reply | Declined:
        if self._clients > MAX_CLIENTS:
            return self._decline(f"The daemon serves {MAX_CLIENTS} clients at once. Try again.")
        try:
            line = await asyncio.wait_for(reader.readline(), CLIENT_PATIENCE_S)
            request = REQUEST.validate_json(line)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            field = error["loc"][-1] if error["loc"] else "request"
            return self._decline(f"Bad {field}: {error['msg'].removeprefix('Value error, ')}.")
        except ValueError:
            return self._decline(f"A request may have {MAX_REQUEST_BYTES} bytes.")
        if request["command"] != "status" and not self._is_within_rate():
            return self._decline(f"The daemon takes {MAX_COMMANDS_PER_S} commands a second. Wait.")
        try:
            return self._carry_out(request)
        except RigdError as error:
            return Declined(error=str(error), exit_status=error.exit_status)

    def _is_within_rate(self) -> bool:
        now_s, recent_s = time.monotonic(), self._commands_s
        if len(recent_s) == MAX_COMMANDS_PER_S and now_s - recent_s[0] < 1:
            return False
        recent_s.append(now_s)
        return True

    def _decline(self, why: str) -> Declined:
        self._count_bad()
        return {"error": why, "exit_status": RigdError.exit_status}
