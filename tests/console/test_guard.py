import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from rigd.config.console_token import TOKEN_VARIABLE
from tests.console.browsing import page_of
from tests.console.texts import TOKEN
from tests.fleet.stores import rigd

LABEL = {"by": "bo", "outcome": "failure"}


@pytest.mark.parametrize("host", ["localhost:9", "LOCALHOST", "127.0.0.1", "[::1]:8470", "[::1]"])
def test_loopback_names_are_served_on_any_port_as_through_a_tunnel(review, host):
    assert review.http.get("/api/episodes", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:8470"},
        {"Host": "127.0.0.1.other.example"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_another_site_neither_sees_nor_changes_anything(review, recorded, headers):
    episode = f"/api/episodes/{recorded.ids[0]}"
    assert review.http.get(f"{episode}/cameras/top.mp4", headers=headers).status_code == 403
    assert review.http.post(f"{episode}/labels", json=LABEL, headers=headers).status_code == 403
    assert review.http.get(episode).json()["history"] == []


def test_a_form_cannot_post(review, recorded):
    reply = review.http.post(
        f"/api/episodes/{recorded.ids[0]}/labels",
        content='{"by": "bo", "outcome": "failure"}',
        headers={"Content-Type": "text/plain"},
    )
    assert reply.status_code == 415


def test_a_link_opens_the_page_but_no_frame_holds_it(review):
    reply = review.http.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert reply.status_code == 200
    assert "frame-ancestors 'none'" in reply.headers["content-security-policy"]


def test_only_the_pages_files_are_served(review):
    assert review.http.get("/page/main.js").status_code == 200
    assert review.http.get("/page/%2e%2e/app.py").status_code == 404


def test_a_page_on_another_port_gets_nothing_in_a_real_browser(browser, review, recorded, tmp_path):
    (tmp_path / "index.html").write_text("<!doctype html>")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    episode = f"{review.url}api/episodes/{recorded.ids[0]}"
    use_it = """async (episode) => {
      const body = JSON.stringify({ by: "bo", outcome: "failure" });
      const headers = { "Content-Type": "application/json" };
      await fetch(`${episode}/labels`, { method: "POST", body, headers }).catch(() => {});
      await fetch(`${episode}/labels`, { method: "POST", body, mode: "no-cors" }).catch(() => {});
      const video = Object.assign(document.createElement("video"), { preload: "auto" });
      video.src = `${episode}/cameras/top.mp4`;
      return new Promise((done) => (video.onerror = video.onloadeddata = (e) => done(e.type)));
    }"""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other, browser.new_page() as page:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(review.printed)
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
        assert page.evaluate(use_it, episode) == "error"
        assert review.http.get(episode).json()["history"] == []
        page.goto(f"{review.printed}#second")
        assert page.evaluate(use_it, episode) == "loadeddata"
        assert len(review.http.get(episode).json()["history"]) == 1


@pytest.mark.parametrize("path", ["/", "/?token=wrong", "/page/main.js", "/api/episodes?token=é"])
def test_with_a_token_nothing_is_served_without_it(guarded, path):
    guarded.http.cookies.clear()
    assert guarded.http.get(path).status_code == 401
    assert guarded.http.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_the_token_opens_it_under_any_name_but_not_to_another_site(guarded):
    headers = {"Authorization": f"Bearer {TOKEN}", "Host": "station-3:8470"}
    assert guarded.http.get("/api/episodes", headers=headers).status_code == 200
    headers["Origin"] = "http://other.example"
    assert guarded.http.get("/api/episodes", headers=headers).status_code == 403


def test_a_browser_asks_for_the_token_once_and_keeps_it_from_scripts(browser, guarded):
    with page_of(browser, guarded.url) as page:
        page.goto(guarded.url)
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading")).to_have_text("That is not this console's token")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator(".episodes a")).to_have_count(3)
        assert "token" not in page.url
        assert page.evaluate("document.cookie") == ""


@pytest.mark.parametrize(
    ("token", "words"), [("", "needs a token"), ("short", "at least 16 characters")]
)
def test_it_does_not_listen_beyond_loopback_without_a_good_token(
    recorded, monkeypatch, token, words
):
    monkeypatch.setenv(TOKEN_VARIABLE, token)
    run = rigd("review", recorded.root, "--host", "0.0.0.0", "--port", 0)
    assert (run.status, run.out) == (2, "") and words in run.err
