"""The sweep, a slipped camera and a bumped one, as an operator sees them."""

import re
import sys
import tempfile
import tomllib
from pathlib import Path

from playwright.sync_api import expect

from rigd.setup.demo.station import CARDS
from rigd.setup.templates import create_simulated_station, simulated_station
from rigd_drivers.sim import events
from tests.console.browsing import chromium, page_of
from tests.console.hands import Operator
from tests.console.serving import serving
from tests.daemon.station import QUICK, eventually, running

TAKE_S = 12
SLIP_MS = 18
NUDGE_MM = 15
GATES = {gate: table for gate, table in QUICK["gates"].items() if gate != "skew"}


def photograph(page, path, cameras=3):
    def is_whole():
        before = page.locator(".preview.live").count()
        page.screenshot(path=path, type="jpeg", quality=88)
        return before == page.locator(".preview.live").count() == cameras

    eventually(is_whole, "every picture")


def sweep(operator, folder):
    operator.signs("op-07")
    operator.daemon.until(lambda status: status["check"]["part"] == "geometry")
    operator.reads("[data-camera=top] .tags", re.compile(r"\d+ corners"))
    operator.reads("[data-camera=top] .figures", re.compile(r"Covered\s*[1-9]\d%"))
    operator.page.screenshot(path=folder / "console-check.jpg", type="jpeg", quality=88)
    operator.reads(".banner", "Tap the pedal")


def take(operator):
    take_id = operator.starts()
    operator.daemon.until(lambda status: status["take"]["elapsed_s"] >= TAKE_S)
    operator.presses("s", "Success")
    return operator.daemon.verdict(take_id)


def record(operator, folder):
    page, run_dir = operator.page, operator.daemon.station.site.run_dir
    for _ in range(2):
        assert take(operator)["saved"]
    events.append(run_dir, "skew", "wrist", SLIP_MS)
    refused = take(operator)
    assert (refused["gate"], refused["stream"]) == ("skew", "wrist")
    operator.reads(".verdict", refused["reason"].replace("`", ""))
    operator.reads("[data-camera=wrist] .reading", "over limit")
    photograph(page, folder / "console-record.jpg")
    events.append(run_dir, "clear", "wrist")


def unplug(operator):
    """Space, pressed out of habit, must not begin the whole check again."""
    page, run_dir = operator.page, operator.daemon.station.site.run_dir
    events.append(run_dir, "unplug", "front")
    operator.sees("Blocked")
    operator.reads("[data-camera=front] .reading", "not measured")
    page.keyboard.press("Space")
    operator.reads("#toast", "Recording is blocked")
    events.append(run_dir, "clear", "front")
    operator.sees("Ready")


def bump(operator, folder):
    events.append(operator.daemon.station.site.run_dir, "nudge", "top", NUDGE_MM)
    operator.reads("[data-camera=top] .tags", "Moved")
    operator.sees("Blocked")
    operator.opens("Shift check")
    operator.reads("[data-camera=top] .tags", "This camera moved")
    expect(operator.page.locator("[data-alert=true]")).to_have_count(1)
    operator.reads("[data-part=geometry]", "Camera top has moved since")
    operator.presses("Space", "Check again")
    operator.sees("Checking")
    operator.sees("Blocked")
    operator.reads("[data-camera=top] .tags", "This camera moved")
    photograph(operator.page, folder / "console-moved.jpg")
    assert re.search(r"1[456]\.\d mm", operator.page.inner_text("[data-camera=top] .figures"))
    assert operator.page.locator("[data-alert=true]").count() == 1


def review(page, folder):
    page.get_by_role("link", name="Review", exact=True).click()
    page.get_by_label("Reviewing as").fill("lead-2")
    page.keyboard.press("Enter")
    for time_s, key in (("3", "i"), ("5.5", "o")):
        page.get_by_label("Time").fill(time_s)
        page.keyboard.press(key)
    expect(page.locator(".segments li")).to_have_count(1)
    page.evaluate("document.activeElement.blur()")
    photograph(page, folder / "console-review.jpg")


def main(folder):
    with tempfile.TemporaryDirectory() as store, chromium() as browser:
        text = simulated_station()
        create_simulated_station(Path(store), text)
        with (
            running(
                Path(store), **tomllib.loads(text), check={}, gates=GATES, cards=str(CARDS)
            ) as daemon,
            serving("console", "--config", daemon.config) as console,
            page_of(browser, console.url, 1600, 900) as page,
        ):
            operator = Operator(page, console.url, daemon)
            sweep(operator, folder)
            record(operator, folder)
            unplug(operator)
            bump(operator, folder)
            daemon.request("end_shift")
            review(page, folder)
    print(f"All was as it should be. The screenshots are in {folder}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
