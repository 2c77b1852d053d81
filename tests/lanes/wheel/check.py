"""Run by the Python of a clean install, in an empty folder."""

import json
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from installed import CHECKOUT, SITE, daemon, run

import rigd

SOURCES = {"rigd": "", "drivers/rigd_drivers": "drivers", "calib/rigd_calib": "calib"}
STATION = """
cameras.top = { driver = "sim", width = 96, height = 64, fps = 15, latency_ms = 45 }
arms.main = { driver = "sim", rate_hz = 50 }
check = { rest = false, watch = false }
recording = { sound = false, min_free_gb = 0.1 }
"""


def tracked(folder):
    names = subprocess.check_output(["git", "-C", CHECKOUT, "ls-files", folder], text=True)
    return [Path(name) for name in names.splitlines()]


def every_file_is_installed():
    wanted = [path.relative_to(top) for folder, top in SOURCES.items() for path in tracked(folder)]
    wanted += [Path("rigd_tap.py"), *("rigd/setup/service" / path for path in tracked("systemd"))]
    assert [path for path in wanted if not (SITE / path).exists()] == []
    assert Path(rigd.__file__).is_relative_to(SITE)


def console_shows_a_take():
    Path("station.toml").write_text(STATION)
    with daemon("--all", "--port", "0") as printed:
        url = next(word for word in printed.split() if word.startswith("http://"))
        run("shift", "start", "--operator", "op1")
        take = run("start", "--task", "wave").strip()
        time.sleep(2)
        run("stop", "--success", "--wait", allowed=(0, 1))  # So short a take may well be refused.
        get = build_opener(ProxyHandler({}), HTTPCookieProcessor()).open
        assert b"main.js" in get(url).read()
        url = url.partition("/?")[0]
        assert get(f"{url}/page/main.js").read()
        assert take in get(f"{url}/api/episodes/{take}").read().decode()
    (path,) = Path().glob(f"*/*/{take}.h5")
    with rigd.open_episode(path) as episode:
        assert episode.cameras["top"].frame(0).shape == (64, 96, 3)
    assert json.loads(run("verify", ".", "--json"))


every_file_is_installed()
console_shows_a_take()
if sys.argv[1] == "demo":
    print(run("demo", "--store", "demo").splitlines()[-1])
print("The install works.")
