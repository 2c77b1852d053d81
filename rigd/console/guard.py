"""Keeps other sites, and with a token other people, from the station and its cameras."""

import ipaddress
import secrets
from urllib.parse import quote, unquote

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rigd.console.messages import reply

TOKEN_VARIABLE = "RIGD_CONSOLE_TOKEN"
COOKIE_LIFE_S = 365 * 86_400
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
TOKEN_FORM = f"""<!doctype html><meta name="color-scheme" content="dark"><title>rigd</title>
<form action="/"><h1>This console needs its token</h1>
<p>It is the value of {TOKEN_VARIABLE} on the station.</p>
<label>Token <input name="token" type="password" autofocus></label> <button>Open</button></form>"""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        request = Request(scope)
        answer = self._refuse_other_sites(request) or self._ask_for_token(request) or self._app
        await answer(scope, receive, send_with_headers)

    def _refuse_other_sites(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        # A site can point its own name at this machine, but its name brings no token along.
        if self._token is None and not is_loopback(_without_port(host)):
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

    def _ask_for_token(self, request: Request) -> Response | None:
        if self._token is None:
            return None
        # Browsers share cookies between the ports of a host.
        cookie = f"rigd_token_{request.scope['server'][1]}"
        if _opens_the_page(request) and self._is_token(request.query_params.get("token", "")):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, quote(self._token), COOKIE_LIFE_S, httponly=True)
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(unquote(request.cookies.get(cookie, ""))):
            return None
        if _opens_the_page(request):
            return HTMLResponse(TOKEN_FORM, 401)
        return reply({"error": "This console needs its token. Reload the page to give it."}, 401)

    def _is_token(self, text: str) -> bool:
        return self._token is not None and secrets.compare_digest(
            text.strip().encode(), self._token.encode()
        )


def _opens_the_page(request: Request) -> bool:
    """A link from anywhere may do that. It changes nothing, and the page cannot be framed."""
    return request.method == "GET" and request.scope["path"] == "/"


def _without_port(host: str) -> str:
    name, _, port = host.rpartition(":")
    return (name if port.isdigit() else host).strip("[]")
