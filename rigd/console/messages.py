"""Reads JSON requests, and writes JSON replies and errors."""

import json
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from rigd.errors import NoDaemonError, RefusedError, RigdError

Json = dict[str, Any]

MAX_BODY_BYTES = 1 << 20
HTTP_STATUSES = {RefusedError.exit_status: 409, NoDaemonError.exit_status: 503}


def reply(value: object, status: int = 200) -> Response:
    return Response(json.dumps(value, allow_nan=False), status, media_type="application/json")


async def read_object(request: Request) -> Json:
    # No other site can send this type without asking first, and nothing here answers yes.
    if request.headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send JSON, with the header `Content-Type: application/json`.")
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"That is too long. Keep it under {MAX_BODY_BYTES >> 20} MB.")
    try:
        value = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise RigdError(f"That is not JSON ({error}). Send one JSON object.") from None
    if not isinstance(value, dict):
        raise RigdError("That is not a JSON object. Send one, in braces.")
    return value


def whole_number(request: Request, name: str, default: int) -> int:
    text = request.query_params.get(name, str(default))
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise RigdError(f"{name}: '{text}' is not a whole number. Give one, such as {default}.")
    return int(text)


def explain(request: Request, error: Exception) -> Response:
    """The reply for an error: its sentence, with the HTTP status that fits."""
    match error:
        case HTTPException():
            return reply({"error": error.detail}, error.status_code)
        case RigdError():
            return reply({"error": str(error)}, HTTP_STATUSES.get(error.exit_status, 400))
        case OSError():
            return reply({"error": f"{error.filename or 'The store'}: {error.strerror}."}, 500)
        case _:
            return reply({"error": "The request was cut short. Send it again."}, 400)
