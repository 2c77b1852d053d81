"""Keeps other sites and other people from the station and its cameras."""

import hmac
import ipaddress
import socket
import struct
import sys
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rigd.config.console_token import OWN_FILE, TOKEN_VARIABLE
from rigd.console.messages import reply

COOKIE_ATTRIBUTES = f"Max-Age={365 * 86_400}; Path=/; HttpOnly; SameSite=Lax"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
TOKEN_FORM = """<!doctype html><meta name="color-scheme" content="dark"><title>rigd</title>
<form action="/"><h1>{heading}</h1><p>{where}</p>
<label>Token <input name="token" type="password" autofocus></label> <button>Open</button></form>"""
WHERE_SHARED = (
    f"It is the value of {TOKEN_VARIABLE} on the station, for the service in /etc/rigd/console.env."
)
WHERE_OWN = (
    f"Open the whole address that rigd printed. The token is also in ~/.local/state/{OWN_FILE}."
)
NOT_YOURS = f"This console is another user's. To share it, they start it with {TOKEN_VARIABLE} set."

Address = tuple[str, int]

# As linux/netlink.h, linux/sock_diag.h and linux/inet_diag.h lay them out.
NETLINK_SOCK_DIAG = 4
SOCK_DIAG_BY_FAMILY = 20
NLM_F_REQUEST = 1
ANY = 0xFFFFFFFF
LISTENING = 10
QUESTION = struct.Struct("=IHH8x BB2xI 2s2s16s16sIII")
ANSWER = struct.Struct("=4xH10x xB2x 48x 12xII")


@dataclass(frozen=True)
class Admission:
    """Who may use the console."""

    token: str
    is_shared: bool  # Or it is one user's own, and serves only on this machine.
    users: Collection[int] | None = None  # If given, nobody else gets in, even with the token.


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Wraps the app: it checks each request's site, user and token, and adds the headers."""

    def __init__(self, app: ASGIApp, admission: Admission) -> None:
        self._app = app
        self._admission = admission

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        request, user = Request(scope), user_at(scope["client"], scope["server"])
        name, proof = self._cookie(scope, user)
        headers = dict(HEADERS)
        refusal = self._refuse_other_sites(request) or self._refuse_other_users(user)
        if refusal is None:
            bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
            if _is_secret(request.query_params.get("token", ""), self._admission.token):
                headers["Set-Cookie"] = f"{name}={proof}; {COOKIE_ATTRIBUTES}"
                rest = [each for each in request.query_params.multi_items() if each[0] != "token"]
                scope = {**scope, "query_string": urlencode(rest).encode()}
            elif not (
                _is_secret(bearer, self._admission.token)
                or _is_secret(request.cookies.get(name, ""), proof)
            ):
                refusal = self._ask_for_token(request)
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _cookie(self, scope: Scope, user: int | None) -> tuple[str, str]:
        """The cookie's name and value. It goes to every port, so it is tied to its holder."""
        holder = scope["client"][0] if user is None else str(user)
        proof = hmac.new(self._admission.token.encode(), holder.encode(), "sha256").hexdigest()
        return f"rigd_token_{scope['server'][1]}", proof

    def _refuse_other_users(self, user: int | None) -> Response | None:
        if self._admission.users is None or user in self._admission.users:
            return None
        return reply({"error": NOT_YOURS}, 403)

    def _refuse_other_sites(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._admission.is_shared and not is_loopback(_without_port(host)):
            problem = (
                f"This console is not '{host}'. Open it as localhost, or set {TOKEN_VARIABLE}."
            )
            return reply({"error": problem}, 403)
        is_foreign = origin not in (None, f"http://{host}", f"https://{host}") or (
            request.headers.get("sec-fetch-site") not in (None, "none", "same-origin")
        )
        if is_foreign and not _opens_the_page(request):
            return reply({"error": "Another site may not use this console. Open it itself."}, 403)
        return None

    def _ask_for_token(self, request: Request) -> Response:
        where = WHERE_SHARED if self._admission.is_shared else WHERE_OWN
        is_wrong = "token" in request.query_params
        heading = "That is not this console's token" if is_wrong else "This console needs its token"
        if _opens_the_page(request):
            return HTMLResponse(TOKEN_FORM.format(heading=heading, where=where), 401)
        how = "Reload the page, or in a program send it as `Authorization: Bearer TOKEN`."
        return reply({"error": f"{heading}. {how} {where}"}, 401)


def _is_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.strip().encode(), secret.encode())


def _opens_the_page(request: Request) -> bool:
    """Whether it only opens the page. Any link may: that changes nothing, and cannot be framed."""
    return request.method == "GET" and request.scope["path"] == "/"


def _without_port(host: str) -> str:
    name, _, port = host.rpartition(":")
    return (name if port.isdigit() else host).strip("[]")


def user_at(client: Address, server: Address) -> int | None:
    """The ID of the client's user. None for another machine, a closed socket, or if not Linux."""
    if sys.platform != "linux":
        return None
    family = socket.AF_INET6 if ":" in client[0] else socket.AF_INET
    try:
        ports = (end[1].to_bytes(2, "big") for end in (client, server))
        hosts = (socket.inet_pton(family, end[0]) for end in (client, server))
        header = QUESTION.size, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST
        question = QUESTION.pack(
            *header, family, socket.IPPROTO_TCP, ANY, *ports, *hosts, 0, ANY, ANY
        )
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
            kernel.send(question)
            kind, state, user, inode = ANSWER.unpack_from(kernel.recv(4096, socket.MSG_DONTWAIT))
    except (OSError, struct.error):
        return None
    # A closed socket has no inode, and is said to be root's.
    return int(user) if kind == SOCK_DIAG_BY_FAMILY and state != LISTENING and inode else None


def can_tell_users(listener: socket.socket) -> bool:
    """Whether this kernel names the users of connections such as this listener's."""
    host = listener.getsockname()[0]
    with (
        socket.create_server((host, 0), family=listener.family) as server,
        socket.create_connection(server.getsockname()[:2]) as client,
    ):
        return user_at(client.getsockname()[:2], client.getpeername()[:2]) is not None
