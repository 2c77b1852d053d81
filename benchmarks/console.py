"""How far previews trail in a real browser, and what watching them costs.

It needs chromium, and an otherwise idle machine: the trail is wall time.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.console.browsing import chromium
from tests.console.serving import serving
from tests.daemon.station import running

WATCH_S = 8
LIMIT_MS = 200
LATENCY_MS = 45
CAMERA = {"driver": "sim", "width": 640, "height": 480, "delay_ms": LATENCY_MS}
CAMERAS = {
    view: CAMERA | {"view": view, "latency_ms": LATENCY_MS} for view in ("top", "front", "side")
}
# From the middle of the exposure to the first animation frame after the picture is drawn.
NOTE_TRAILS = """async () => {
  const { Preview } = await import("/page/live/preview.js");
  const show = Preview.prototype.showPicture;
  window.trailsMs = [];
  Preview.prototype.showPicture = function (bitmap, corners, takenMs) {
    show.call(this, bitmap, corners, takenMs);
    requestAnimationFrame(() => trailsMs.push(performance.now() - takenMs));
  };
}"""


def cpu_s(pids: list[int]) -> float:
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def report_cost(when: str, processes: dict[str, list[int]]) -> None:
    before_s = {name: cpu_s(pids) for name, pids in processes.items()}
    time.sleep(WATCH_S)
    shares = {name: (cpu_s(pids) - before_s[name]) / WATCH_S for name, pids in processes.items()}
    print(f"{when}, of a core:", ", ".join(f"{name} {s:.1%}" for name, s in shares.items()))


def report_trails(when: str, trails_ms: list[float]) -> float:
    median_ms, high_ms = np.percentile(trails_ms, [50, 95])
    print(
        f"{when}, previews trail by {median_ms:.0f} ms (95th percentile {high_ms:.0f} ms); "
        f"{len(trails_ms) / WATCH_S / len(CAMERAS):.1f} a second for each camera."
    )
    return float(high_ms)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Path(folder), cameras=CAMERAS) as daemon,
        serving("console", "--config", daemon.config) as console,
    ):
        pids = daemon.begin_shift()["processes"]
        processes = {"cameras": [pids[name] for name in CAMERAS], "console": [console.process.pid]}
        report_cost("Before anybody watches", processes)
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 1280, "height": 720})
            page.goto(console.url)
            page.wait_for_selector(".preview.live")
            page.evaluate(NOTE_TRAILS)
            report_cost("With Record open", processes)
            ready_ms = report_trails("Between takes", page.evaluate("trailsMs.splice(0)"))
            daemon.start(WATCH_S)
            recording_ms = report_trails("In a take", page.evaluate("trailsMs"))
            daemon.verdict(daemon.request("stop", outcome="success")["id"])
        time.sleep(2)
        report_cost("After the page is closed", processes)
    print(f"{LATENCY_MS} ms of a trail is the camera's own. Load average {os.getloadavg()[0]:.1f}.")
    if max(ready_ms, recording_ms) >= LIMIT_MS:
        sys.exit(f"Previews should trail by under {LIMIT_MS} ms.")


if __name__ == "__main__":
    main()
