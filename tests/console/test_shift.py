"""A whole shift in a real browser, through the real console and the real daemon."""

import signal
from contextlib import contextmanager, suppress

import cv2
import numpy as np
import pytest
import tomli_w
from playwright.sync_api import expect

import rigd
from rigd.daemon.speaker import TUNES
from rigd.errors import RigdError
from rigd_drivers.sim import events
from tests.console.browsing import page_of
from tests.console.hands import Operator
from tests.console.serving import serving
from tests.console.texts import MARKUP
from tests.daemon.station import QUICK, eventually, running

GATES = QUICK["gates"] | {"covered_lens": {"limit": 0.2}, "min_duration": {"limit": 999}}
ZONE = {"camera": "top", "zones": {"start": [[0.25, 0.25], [0.75, 0.25], [0.75, 0.75]]}}
CARD = {
    "version": "1",
    "instruction": "lift the {object}",
    "quota": 2,
    "variation": {"object": ["cup"]},
    "reset": [{"text": MARKUP, "photo": "start.png", **ZONE}],
}
PHOTO_AND_ZONE_ARE_SHOWN = """() => {
  const canvas = document.querySelector(".record .preview canvas");
  const edge = canvas.getContext("2d").getImageData(canvas.width * 0.75, canvas.height / 2, 1, 1);
  const photo = document.querySelector(".photos img");
  return photo?.naturalWidth === 40 && edge.data.join() === "255,225,77,255";
}"""


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@pytest.mark.timeout(900)
def test_a_whole_shift(browser, tmp_path):
    (cards := tmp_path / "cards").mkdir()
    with (
        running(tmp_path, gates=GATES, cards=str(cards)) as daemon,
        serving("console", "--config", daemon.config) as console,
        page_of(browser, console.url) as page,
    ):
        operator = Operator(page, console.url, daemon)
        sign_in(operator)
        take_id = record_a_good_take(operator, console)
        lose_three_takes(operator)
        hear_the_stations_tunes(operator)
        outlast_the_console(operator, console)
        work_from_a_card(operator, cards)
        label_a_timed_take_and_return_to_the_cards(operator, console)
        hand_over_and_end(operator)
        page.get_by_role("link", name="Review", exact=True).click()
        operator.reads(".list > p", "7 episodes")
        page.locator(f"a[href='#review/{take_id}']").click()
        operator.reads(".history", "Outcome: failure")
        outlast_the_daemon(operator, console)


def sign_in(operator):
    operator.sees("No shift")
    operator.page.get_by_label("Consent reference").fill("form 7")
    operator.signs(MARKUP)
    operator.reads(".operator", MARKUP)
    operator.daemon.until("ready")
    operator.reads(".banner", "Tap the pedal")  # The page has gone on to Record by itself.
    operator.opens("Shift check")
    operator.reads("[data-part=devices]", "Passed")
    operator.opens("Record")
    operator.sees("Ready")
    expect(operator.page.locator(".preview.live")).to_have_count(1)


def record_a_good_take(operator, console):
    page, daemon = operator.page, operator.daemon
    foreign = {"Origin": "http://other.example"}
    reply = console.http.post("/api/start", json={}, headers=foreign)
    assert reply.status_code == 403
    assert console.http.get("/page/previews", headers=foreign).status_code == 403

    assert console.http.post("/api/end_shift", json={}).status_code == 404
    assert "No take is being recorded" in complaint(console, "stop", {})
    assert "No take is being recorded" in complaint(console, "mark", {"text": "slipped"})
    assert "may not be empty" in complaint(console, "start", {"task": " "})
    assert "takes no 'command'" in complaint(console, "stop", {"command": "end_shift"})

    operator.reads(".task", "With no instruction, a take is flagged")
    operator.types(MARKUP)
    page.keyboard.press("Escape")
    take_id = operator.starts()
    operator.sees("Recording")
    operator.reads("p.instruction", MARKUP)
    operator.presses("m", "Mark")
    operator.presses("s", "Success")
    operator.reads(
        ".verdict", f"As a success. Flagged: {daemon.verdict(take_id)['flag_reasons'][0]}"
    )
    operator.reads(".progress", "1 saved")
    operator.presses("l", "Relabel last as failure")
    operator.reads(".verdict", "As a failure")
    with rigd.open_episode(daemon.verdict(take_id)["path"]) as episode:
        meta = episode.meta
    assert (meta["task"], meta["operator"], meta["consent"]) == (MARKUP, MARKUP, "form 7")
    assert [mark["text"] for mark in meta["marks"]] == [""]
    assert page.locator("main img").count() == 0
    return take_id


def complaint(console, command, body):
    def reply():
        answer = console.http.post(f"/api/{command}", json=body)
        return answer.status_code == 400 and answer.json()["error"]

    return eventually(reply, f"{command} to be declined")


def lose_three_takes(operator):
    daemon = operator.daemon
    events.append(daemon.station.site.run_dir, "cover", "top")
    for _ in range(3):
        expect(operator.page.locator(".last-take .notice")).to_have_count(0)
        take_id = operator.starts()
        operator.sees("Stop")
        operator.presses("s", "Success")
        operator.reads(".verdict", daemon.verdict(take_id)["reason"])
    operator.reads(
        ".last-take .notice", "3 in a row. Likely cause: Something is on the lens of top"
    )
    events.append(daemon.station.site.run_dir, "clear", "top")


def hear_the_stations_tunes(operator):
    said = operator.daemon.request("status")["announcements"]
    due = iter(hz for each in said for hz, _ in TUNES.get(each["kind"], ()))
    heard = operator.page.evaluate("pitches")
    assert heard and all(hz in due for hz in heard), "Tunes are in order, and none comes twice."


def outlast_the_console(operator, console):
    """Neither a frozen nor a killed console costs a frame, and the page comes back by itself."""
    page, daemon = operator.page, operator.daemon
    take_id = operator.starts()
    with frozen(console.process):
        operator.sees("Offline")
        expect(page.locator(".wall")).to_be_hidden()
        expect(page.locator(".preview.live")).to_have_count(0)
    console.process.kill()
    console.process.wait()
    console.start()
    expect(page.locator(".preview.live")).to_have_count(1)
    operator.presses("f", "Failure")
    with rigd.open_episode(daemon.verdict(take_id)["path"]) as episode:
        seq, counters = episode.cameras["top"]["seq"], episode.meta["counters"]
    assert len(seq) == seq[-1] - seq[0] + 1 > 30, counters


def work_from_a_card(operator, folder):
    page, daemon = operator.page, operator.daemon
    cv2.imwrite(str(folder / "start.png"), np.zeros((30, 40), np.uint8))
    for name in ("first", "second"):
        (folder / f"{name}.toml").write_text(tomli_w.dumps(CARD | {"id": name}), encoding="utf-8")
    eventually(lambda: choose(daemon, "first"), "the cards to be read")
    operator.reads(".reset", MARKUP)
    operator.reads(".chip", "cup")
    eventually(lambda: page.evaluate(PHOTO_AND_ZONE_ARE_SHOWN), "the photo and the zone")
    operator.does(lambda: page.keyboard.press("n"))
    expect(page.get_by_label("Task card")).to_have_value("second")
    operator.reads(".progress", "0 / 2")
    operator.starts()
    operator.reads("p.instruction", "lift the cup")
    operator.presses("s", "Success")
    operator.reads(".progress", "1 / 2")


def label_a_timed_take_and_return_to_the_cards(operator, console):
    timed = {"task": "wipe the table", "duration_s": 1}
    eventually(lambda: console.http.post("/api/start", json=timed).is_success)
    operator.reads(".verdict", "With no outcome yet")
    operator.presses("f", "It failed")
    operator.reads(".verdict", "As a failure")
    expect(operator.page.locator(".verdict")).not_to_contain_text("no outcome")
    expect(operator.page.get_by_label("Instruction")).to_have_value("wipe the table")
    operator.does(lambda: operator.page.keyboard.press("n"))
    operator.reads("p.instruction", "lift the cup")


def choose(daemon, card):
    with suppress(RigdError):
        return daemon.request("card", id=card)


def hand_over_and_end(operator):
    page = operator.page
    operator.opens("Shift check")
    page.locator(".keys").get_by_role("button", name="Hand over").click()
    operator.signs("bo")
    operator.reads(".operator", "bo")
    operator.presses("e", "end")
    operator.sees("No shift")


def outlast_the_daemon(operator, console):
    page, daemon = operator.page, operator.daemon
    operator.opens("Shift check")
    late = {"operator": "late"}
    with frozen(daemon.process):
        operator.sees("Offline")
        eventually(lambda: console.http.get("/api/status").status_code == 503)
        assert console.http.post("/page/commands/start_shift", json=late).status_code == 503
    operator.sees("No shift")
    daemon.close()
    operator.reads(".banner", "No daemon runs")
    daemon.launch()
    operator.sees("No shift")
    expect(page.locator(".preview.live")).to_have_count(1)
