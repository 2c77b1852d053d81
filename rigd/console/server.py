"""Serves the console until the process is told to end."""

import errno
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from rigd.config.console_token import TOKEN_VARIABLE, own_token, printable, shared_token, with_token
from rigd.console.guard import Admission, Guard, can_tell_users, is_loopback
from rigd.console.live.feed import lease_subscriptions
from rigd.console.live.routes import LiveRoutes
from rigd.console.messages import explain, reply
from rigd.console.review.review_store import ReviewStore
from rigd.console.review.routes import review_routes
from rigd.daemon.speaker import TUNES
from rigd.errors import RigdError
from rigd.store.catalog import EVERYTHING
from rigd.store.filters import Filters
from rigd.store.store import Store

PAGE = Path(__file__).with_name("page")

MIN_TOKEN_LENGTH = 16
NICENESS = 5  # When the processor is short, recording comes first.
STOP_PATIENCE_S = 1
MAKE_A_TOKEN = "`python3 -c 'import secrets; print(secrets.token_hex())'` makes one."


def new_app(store: Store, is_live: bool, filters: Filters = EVERYTHING) -> Starlette:
    """The console of a store. It has Review, and if it `is_live` the views of its daemon."""

    async def page(request: Request) -> Response:
        return FileResponse(PAGE / "index.html")

    async def setup(request: Request) -> Response:
        return reply({"live": is_live, "store": store.address().split("/")[-1], "tunes": TUNES})

    return Starlette(
        routes=[
            Route("/", page),
            Route("/page/setup", setup),
            *(LiveRoutes(store).routes if is_live else []),
            *review_routes(ReviewStore(store, filters)),
            Mount("/page", StaticFiles(directory=PAGE)),
        ],
        exception_handlers=dict.fromkeys(
            (HTTPException, RigdError, OSError, ClientDisconnect), explain
        ),
    )


def serve(store: Store, filters: Filters, host: str, port: int, *, is_live: bool) -> None:
    token = _shared_token_for(host)
    app = new_app(store, is_live, filters)
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        admission = Admission(token, is_shared=True) if token else _own_admission(listener)
        config = uvicorn.Config(
            Guard(app, admission),
            lifespan="off",
            ws="none",
            log_level="error",
            server_header=False,
            proxy_headers=False,  # Or a client could say that it is somebody else.
            timeout_graceful_shutdown=STOP_PATIENCE_S,
        )
        os.nice(NICENESS)
        if is_live:
            os.umask(0o007)  # Its labels are as private as the daemon's episodes.
        lease_subscriptions()
        address = with_token(_url(host, listener.getsockname()[1]), admission.token)
        print(printable(address, sys.stdout), flush=True)
        uvicorn.Server(config).run([listener])


def _own_admission(listener: socket.socket) -> Admission:
    """Admits only this user. The token is not enough: it gets into logs and command lines."""
    caller = os.environ.get("SUDO_UID", "")
    users = {0, os.getuid(), int(caller) if caller.isdecimal() else 0}
    return Admission(
        own_token(), is_shared=False, users=users if can_tell_users(listener) else None
    )


def _shared_token_for(host: str) -> str:
    token = shared_token()
    if not token and not is_loopback(host):
        raise RigdError(
            f"Other machines could reach '{host}', so it needs a token. "
            f"Set {TOKEN_VARIABLE}; {MAKE_A_TOKEN}"
        )
    if token and (len(token) < MIN_TOKEN_LENGTH or not token.isascii()):
        raise RigdError(
            f"{TOKEN_VARIABLE} needs at least {MIN_TOKEN_LENGTH} characters, all of them ASCII. "
            f"{MAKE_A_TOKEN}"
        )
    return token


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise RigdError(
                f"Port {port} is taken, perhaps by another console. Choose one with --port."
            ) from None
        raise RigdError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Give an address of this machine, and a port above 1023."
        ) from None
    # Otherwise each small reply waits 40 ms for the browser to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(host: str, port: int) -> str:
    name = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
    return f"http://{f'[{name}]' if ':' in name else name}:{port}/"
