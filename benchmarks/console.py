"""How far previews trail in a real browser, and what watching them costs.

It needs chromium, and an otherwise idle machine: the trail is wall time.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.console.browsing import chromium, page_of
from tests.console.serving import serving
from tests.daemon.station import running

WATCH_S = 10
LATENCY_MS = 45
CAMERA = {"driver": "sim", "width": 320, "height": 240, "delay_ms": LATENCY_MS}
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


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Path(folder), cameras=CAMERAS) as daemon,
        serving("console", "--config", daemon.config) as console,
    ):
        pids = daemon.begin_shift()["processes"]
        processes = {"cameras": [pids[name] for name in CAMERAS], "console": [console.process.pid]}
        report_cost("Before anybody watches", processes)
        with chromium() as browser, page_of(browser, console.url, 1280, 720) as page:
            page.goto(console.url)
            page.wait_for_selector(".preview.live")
            page.evaluate(NOTE_TRAILS)
            report_cost("With Record open", processes)
            trails_ms = page.evaluate("trailsMs")
        time.sleep(2)
        report_cost("After the page is closed", processes)
    median_ms, high_ms = np.percentile(trails_ms, [50, 95])
    print(
        f"Previews trail by {median_ms:.0f} ms (95th percentile {high_ms:.0f} ms), of which "
        f"{LATENCY_MS} ms is the camera's own; {len(trails_ms) / WATCH_S / len(CAMERAS):.1f} a "
        f"second for each camera. Load average {os.getloadavg()[0]:.1f}."
    )


if __name__ == "__main__":
    main()
