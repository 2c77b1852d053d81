"""Usage: python -m tests.surface.make_store FOLDER. Makes a release's store for `stores/`.

The real daemon and commands leave one of each file that users keep. FOLDER's path goes into the
snapshot, so choose a plain one.
"""

import shutil
import sys
from pathlib import Path

from rigd.store.calibrations import install_calibration
from rigd.store.store import Store
from rigd_calib.model import Calibration
from rigd_drivers.sim.calibration import nominal_calibration
from tests.daemon.station import QUICK, Daemon

root = Path(sys.argv[1])
shutil.copytree(Path(__file__).parents[2] / "examples/cards", root / "cards")
tables = {"name": "cell-1", "cards": "cards", "setup": {"fingers": "soft"}}
daemon = Daemon(root, QUICK | tables | {"check": {"rest": False, "geometry": False}})
calibration = Calibration.model_validate(nominal_calibration(daemon.station.devices))
install_calibration(Store(root), calibration)
daemon.launch()
daemon.request("start_shift", operator="op1", consent="C-1")
daemon.until("ready")
daemon.request("card", id="cup_on_shelf")
daemon.take()
relabelled = daemon.take()["id"]
daemon.request("hand_over", operator="op2", consent="C-2")
daemon.take(task="wave")
discarded = daemon.start()
daemon.request("stop", outcome="discard")
daemon.verdict(discarded)
daemon.start(2)
daemon.process.kill()
daemon.process.wait()

daemon.config.write_text(daemon.config.read_text().replace('"none"', '"flag"'))
for command in (
    ["label", relabelled, "--failure", "--class", "collision", "--notes", "hit", "--by", "r1"],
    ["rejudge", "--apply", "--why", "stricter limits", "--by", "r1"],
    ["snapshot", "--name", "v1"],
    ["recall", "--consent", "C-2", "--why", "withdrawn", "--by", "r1"],
):
    run = daemon.rigd(*command)
    assert run.returncode == 0, run.stderr

for journal in root.glob("journal/*/*"):
    journal.write_bytes(journal.read_bytes().rstrip(b"\0") + bytes(4096))  # Its reserved space.
for cache in (".rigd-run", "index"):
    shutil.rmtree(root / cache, ignore_errors=True)
for scrap in (".lock", "daemon.log"):
    (root / scrap).unlink()
