"""With no option set, the console is for the user who started it, and for nobody else."""

import os
import re
import socket
import stat
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection

import httpx
import pytest
from playwright.sync_api import expect

from rigd.config.console_token import OWN_FILE, own_token, printable
from rigd.console.guard import user_at
from rigd.console.server import new_app
from rigd.store.store import Store
from tests.console.browsing import page_of
from tests.console.serving import rigd, serving
from tests.console.texts import TOKEN

NOBODY = 65534
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be a second user")


@contextmanager
def as_nobody():
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


def status_for_nobody(server, path, **headers):
    """A socket is the user's who made it."""
    with as_nobody():
        made = socket.socket()
    with made:
        made.connect(("127.0.0.1", server.port))
        connection = HTTPConnection("127.0.0.1", server.port)
        connection.sock = made
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as response:
            return response.status


def cookie_from(address):
    return httpx.get(address, trust_env=False).headers["set-cookie"].partition(";")[0]


def test_no_route_answers_without_the_token(tmp_path):
    (tmp_path / "station.toml").write_text("")
    routes = new_app(Store(tmp_path), is_live=True).routes
    paths = [re.sub(r"\{.*?\}", "1", route.path) for route in routes] + ["/page/main.js"]
    with serving("console", "--config", tmp_path) as server:
        assert server.http.get("/api/episodes").status_code == 200
        del server.http.headers["Authorization"]
        replies = [server.http.request(verb, path) for path in paths for verb in ("GET", "POST")]
    assert len(paths) > 12 and {reply.status_code for reply in replies} == {401}


def test_the_printed_address_opens_the_page_which_outlives_a_restart(browser, recorded):
    with (
        serving("review", recorded.root) as server,
        page_of(browser, server.url, admitted=False) as page,
    ):
        page.goto(f"{server.printed}#review/{recorded.ids[0]}")
        expect(page.locator(".episodes a")).to_have_count(3)
        assert page.url == f"{server.url}#review/{recorded.ids[0]}"
        server.process.terminate()
        server.process.wait()
        server.start()
        assert page.evaluate("fetch('/api/episodes').then((reply) => reply.status)") == 200


def test_a_program_may_give_the_token_beside_a_routes_own_parameters(review):
    address = review.printed.replace("?", "api/episodes?limit=2&")
    assert len(httpx.get(address, trust_env=False).json()["episodes"]) == 2


@needs_root
def test_another_user_gets_nothing_even_with_the_address_or_the_cookie(review):
    query = review.printed.partition("?")[2]
    assert status_for_nobody(review, "/api/episodes") == 403
    assert status_for_nobody(review, f"/?{query}") == 403
    assert status_for_nobody(review, "/api/episodes", Cookie=cookie_from(review.printed)) == 403


@needs_root
def test_a_shared_token_admits_another_user_but_a_cookie_that_strayed_does_not(guarded):
    cookie = cookie_from(httpx.URL(guarded.url, params={"token": TOKEN}))
    assert guarded.printed == guarded.url and "odd" not in cookie
    assert guarded.http.get("/api/episodes", headers={"Cookie": cookie}).status_code == 200
    assert status_for_nobody(guarded, "/api/episodes", Cookie=cookie) == 401
    assert status_for_nobody(guarded, "/api/episodes", Authorization=f"Bearer {TOKEN}") == 200


def test_a_connection_is_its_makers_until_it_is_closed():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            ends = client.getsockname(), client.getpeername()
            assert user_at(*ends) == os.getuid()
        assert user_at(*ends) is None
        assert user_at(ends[1], ("127.0.0.1", 1)) is None


def test_a_log_that_gets_the_address_is_closed_to_other_users(recorded, tmp_path):
    log = tmp_path / "log"
    log.touch(0o644)
    command = rigd("review", recorded.root, "--port", 0)
    with log.open("w") as output, subprocess.Popen(**command, stdout=output) as process:
        while process.poll() is None and not log.read_text():
            time.sleep(0.05)
        process.terminate()
    assert "?token=" in log.read_text() and stat.S_IMODE(log.stat().st_mode) == 0o600


def test_the_journal_gets_no_token(monkeypatch):
    ours, theirs = socket.socketpair()
    with ours, theirs, ours.makefile("w") as stream:
        found = os.fstat(ours.fileno())
        monkeypatch.setenv("JOURNAL_STREAM", f"{found.st_dev}:{found.st_ino}")
        assert printable("http://127.0.0.1:1/?token=a", stream) == "http://127.0.0.1:1/"


def test_the_token_is_kept_until_another_user_could_have_read_it(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    first, file = own_token(), tmp_path / OWN_FILE
    assert own_token() == first == file.read_text().strip()
    file.chmod(0o644)
    assert own_token() != first and stat.S_IMODE(file.stat().st_mode) == 0o600
    monkeypatch.setenv("XDG_STATE_HOME", str(file))  # No folder can be made there.
    assert own_token() != own_token()
