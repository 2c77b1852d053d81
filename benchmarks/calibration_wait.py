"""What the operator waits for, by the wall clock, with three 640x480 cameras.

Usage: make bench-calibration-wait ARGS="[live|folder]"
"""

import os
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

from rigd.daemon import topics
from rigd.shift.surveys.observations import Observations
from rigd.store.calibrations import install_calibration
from rigd.store.store import Store
from rigd_calib.model import Calibration
from rigd_calib.progress import progress
from rigd_calib.sweep import Sweep
from rigd_drivers.sim.calibration import nominal_calibration
from tests.calib import rigs
from tests.daemon.station import running

SWEEP_S, RATE_HZ = 20, 30
SETTLE_S = 2  # The daemon notices a new calibration.
STEP_NS = 125_000_000
CAMERA = {"driver": "sim", "width": 640, "height": 480, "delay_ms": 45, "latency_ms": 45}
CAMERAS = {"top": CAMERA, "front": CAMERA | {"view": "front"}, "wrist": CAMERA | {"arm": "main"}}


def enough_ns(board, sweep, began_ns):
    """The exposure of the picture that completed the sweep."""
    end_ns = max(footage.detections[-1][0] for footage in sweep.cameras.values())
    while end_ns > began_ns:
        earlier = {
            name: replace(footage, detections=[d for d in footage.detections if d[0] < end_ns])
            for name, footage in sweep.cameras.items()
        }
        if not progress(board, Sweep(earlier), {"wrist": "main"}).enough:
            break
        end_ns -= STEP_NS
    return end_ns


def swept(daemon, calibration):
    seen, station = Observations(), daemon.station
    wanted = topics.JOINTS, topics.corners(calibration.board)
    daemon.until(lambda status: (status["check"]["prompt"] or {}).get("board"))
    began_ns = time.monotonic_ns()
    with closing(topics.Subscriber(station.site.run_dir, station.devices, *wanted)) as subscriber:
        while (status := daemon.request("status"))["state"] == "checking":
            for message in subscriber.receive():
                seen.receive(message)
            time.sleep(0.1)
    return seen.sweep(CAMERAS), began_ns, time.monotonic_ns(), status["reasons"]


def live(folder):
    with running(folder, cameras=CAMERAS, check={"rest": False, "watch": True}) as daemon:
        calibration = Calibration(**nominal_calibration(daemon.station.devices))
        install_calibration(Store(daemon.folder), calibration)
        runs = []
        time.sleep(SETTLE_S)
        for nudge_mm in (0, 4):
            if nudge_mm:
                daemon.rigd("sim", "nudge", "top", nudge_mm)
            daemon.request("start_shift", operator="op1")
            runs.append((nudge_mm, *swept(daemon, calibration)))
    for nudge_mm, sweep, began_ns, ended_ns, reasons in runs:
        end_ns = enough_ns(calibration.parsed_board(), sweep, began_ns)
        print(
            f"nudged {nudge_mm} mm: a sweep of {(end_ns - began_ns) / 1e9:.1f} s, and the verdict "
            f"{(ended_ns - end_ns) / 1e9:.1f} s later: {' '.join(reasons) or 'ready'}"
        )


def timed(label, *arguments):
    started_s, before = time.monotonic(), os.times()
    ran = subprocess.run(
        [Path(sys.executable).with_name("rigd"), "calib", *map(str, arguments)], capture_output=True
    )
    wall_s, cpu_s = time.monotonic() - started_s, sum(os.times()[2:4]) - sum(before[2:4])
    print(f"{label}: {wall_s:.1f} s, {cpu_s:.1f} s of CPU, exit status {ran.returncode}")


def from_folders(folder):
    cameras, held, random = rigs.rig(0), rigs.hand(0), np.random.default_rng(0)
    stills = rigs.write_folder(folder / "stills", cameras, rigs.still_poses(0, 60))
    (films := folder / "films").mkdir()
    for name, camera in cameras.items():
        with av.open(films / f"{name}.mp4", "w") as video:
            stream = video.add_stream("libx264", RATE_HZ, {"preset": "ultrafast"})
            (stream.width, stream.height), phase = camera.size, random.random()
            for index in range(SWEEP_S * RATE_HZ):
                grey = rigs.picture(camera, held((index + phase) / RATE_HZ), random)
                video.mux(stream.encode(av.VideoFrame.from_ndarray(grey, "gray")))
            video.mux(stream.encode())
    solved = folder / "solved.json"
    timed("solve, 60 pictures a camera", "solve", stills, "--board", rigs.BOARD, "--out", solved)
    timed("check, 60 pictures a camera", "check", stills, "--calibration", solved)
    timed(f"check, {SWEEP_S} s videos", "check", films, "--calibration", solved)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for kind in sys.argv[1:] or ("live", "folder"):
            {"live": live, "folder": from_folders}[kind](Path(scratch))
