"""Seconds of recording exported in one second of CPU time, for three 640x480 cameras at 30 Hz."""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from rigd.export.options import Options
from rigd.export.run import export
from rigd.store.store import Store
from tests.episode.takes import record
from tests.export.crafted import Listed, ref

SECONDS = 20
SIZE = {"driver": "sim", "width": 640, "height": 480}
CAMERAS = {
    "top": {**SIZE, "view": "top"},
    "front": {**SIZE, "view": "front"},
    "wrist": {**SIZE, "arm": "main", "depth": True},
}
CASES = {
    "LeRobot v3.0": Options(format="lerobot-v3.0"),
    "LeRobot v2.1": Options(format="lerobot-v2.1"),
    "LeRobot v3.0, --pairing-limit-ms 34": Options(format="lerobot-v3.0", pairing_limit_ms=34),
    "LeRobot v3.0, --encode-again": Options(format="lerobot-v3.0", encode_again=True),
    "LeRobot v3.0, --depth": Options(format="lerobot-v3.0", depth=True),
    "MCAP, no depth": Options(format="mcap", depth=False),
}

with tempfile.TemporaryDirectory() as scratch:
    # A folder given as the argument keeps the recording for the next run.
    store = Path(sys.argv[1] if sys.argv[1:] else scratch) / "store"
    episode = next(iter(Store(store).episodes()), None) or record(
        store, seconds=SECONDS, cameras=CAMERAS
    )
    export(Listed([ref(episode)]), Path(scratch) / "warm", Options(format="lerobot-v3.0"))
    for name, options in CASES.items():
        out = Path(scratch) / "out"
        started_s = time.process_time()
        cameras = export(Listed([ref(episode)]), out, options).manifest.totals.cameras
        speed = SECONDS / (time.process_time() - started_s)
        copied = sum(camera.copied for camera in cameras.values())
        print(f"{name:42}{speed:6.1f} times real time ({copied} videos copied)", flush=True)
        shutil.rmtree(out)
