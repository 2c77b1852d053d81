"""Serves the control socket."""

import asyncio
import contextlib
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rigd.daemon.client import MAX_REQUEST_BYTES
from rigd.daemon.requests import REQUEST, Request
from rigd.daemon.run_dir import CONTROL, socket_path
from rigd.errors import RigdError

log = logging.getLogger(__name__)

CLIENT_PATIENCE_S = 5


class Control:
    def __init__(
        self, carry_out: Callable[[Request], dict[str, Any]], count_bad: Callable[[], None]
    ) -> None:
        self._carry_out = carry_out
        self._count_bad = count_bad

    async def listen(self, run_dir: Path) -> asyncio.Server:
        path = socket_path(run_dir, CONTROL)
        return await asyncio.start_unix_server(self._serve, path, limit=MAX_REQUEST_BYTES)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            try:
                line = await asyncio.wait_for(reader.readline(), CLIENT_PATIENCE_S)
            except ValueError:
                reply = self._decline(f"A request may have {MAX_REQUEST_BYTES} bytes.")
            else:
                reply = self._answer(line)
            writer.write(json.dumps(reply).encode() + b"\n")
            await asyncio.wait_for(writer.drain(), CLIENT_PATIENCE_S)

    def _answer(self, line: bytes) -> dict[str, Any]:
        try:
            request = REQUEST.validate_json(line)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            field = error["loc"][-1] if error["loc"] else "request"
            return self._decline(f"Bad {field}: {error['msg'].removeprefix('Value error, ')}.")
        try:
            return self._carry_out(request)
        except RigdError as error:
            return {"error": str(error), "exit_status": error.exit_status}

    def _decline(self, why: str) -> dict[str, Any]:
        self._count_bad()
        return {"error": why, "exit_status": RigdError.exit_status}
