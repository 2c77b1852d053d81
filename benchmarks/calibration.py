"""Solves and checks rigs with known truth, over many seeds.

Usage: make bench-calibration ARGS="[pictures|corners|arms] [SEEDS]"

`pictures` renders every view and runs the detector on it. `corners` and `arms` skip the picture,
and add noise to the true corners; `arms` renders only the background.
Every check is against a calibration solved from another sweep.
"""

import signal
import sys
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from rigd_calib.backdrop import drift_mm, make_backdrop
from rigd_calib.check import check
from rigd_calib.solve import solve
from rigd_calib.sweep import Sweep
from tests.calib import rigs
from tests.calib.arm_rigs import arm_rig
from tests.calib.rigs import BOARD, apart, direction
from tests.calib.tables import with_snapshots

SOLVE_VIEWS = 60
STILL_VIEWS = 15
WAVING_S = 8  # A check that is led by the daemon ends about then.
SEEDS_A_RIG = 4

counts, figures = defaultdict(list), defaultdict(list)


def timed(label, work, *arguments):
    started_s = time.process_time()
    result = work(*arguments)
    figures[f"{label}, s of CPU"].append(time.process_time() - started_s)
    return result


def count(label, is_right, seed, report):
    counts[label].append(is_right)
    if not is_right:
        print(f"seed {seed}, not: {label}: {report.message}")


def solved(cameras, seed, see):
    poses = rigs.still_poses(seed + 10_000, SOLVE_VIEWS)
    calibration = timed("solve", solve, BOARD, rigs.still_sweep(cameras, poses, seed, see))
    for name, camera in calibration.cameras.items():
        figures["solve: focal error, %"].append(
            100 * abs(camera.matrix[0][0] / cameras[name].focal - 1)
        )
        figures["solve: reprojection, px"].append(camera.rms_px)
        for other in calibration.cameras.keys() - {name}:
            found = (
                np.linalg.inv(calibration.cameras[other].world_from_camera)
                @ camera.world_from_camera
            )
            mm, deg = apart(np.linalg.inv(cameras[other].pose) @ cameras[name].pose, found)
            figures["solve: pose against another, mm"].append(mm)
            figures["solve: pose against another, deg"].append(deg)
    return calibration


def fixed_rigs(seeds, see):
    for seed in range(seeds):
        if seed % SEEDS_A_RIG == 0:
            cameras = rigs.rig(seed)
            calibration = solved(cameras, seed, see)
        random, hand = np.random.default_rng(seed), rigs.hand(seed)
        still = rigs.still_sweep(cameras, rigs.still_poses(seed, STILL_VIEWS), seed, see)
        waved = rigs.live_sweep(cameras, hand, seed, WAVING_S, see)
        for label, sweep in (("still board", still), ("free-running, hand-held", waved)):
            report = timed("check", check, calibration, sweep)
            count(f"untouched, {label}: passes", report.verdict == "pass", seed, report)
        for size, unit in ((2, "mm"), (0.2, "deg"), (4, "mm")):
            name = str(random.choice(list(cameras)))
            bumped = {name: cameras[name].bumped(**{unit: size * direction(random)})}
            again = rigs.live_sweep(bumped, hand, random.integers(1 << 30), WAVING_S, see)
            sweep = Sweep(waved.cameras | again.cameras)
            report = timed("check", check, calibration, sweep)
            count(f"{size} {unit}: fails, and is named", report.moved == [name], seed, report)
            found = getattr(report.cameras[name], f"moved_{unit}")
            figures[f"{size} {unit}: error of the size, %"].append(100 * abs(found / size - 1))


def checked(calibration, backdrop, rig, seed):
    sweep = with_snapshots(rig.sweep(seed, poses=10, waving_s=0), rig.fixed, seed)
    mm = drift_mm(backdrop, BOARD, calibration.cameras["top"], sweep.cameras["top"])
    return timed("check", check, calibration, sweep, None, {} if mm is None else {"top": mm})


def arm_rigs(seeds):
    """One fixed camera and one on the wrist."""
    for seed in range(seeds):
        if seed % SEEDS_A_RIG == 0:
            is_hobby = seed % (2 * SEEDS_A_RIG) == 0
            kind = "SO-101 with slack" if is_hobby else "UR5e"
            rig = arm_rig(seed) if is_hobby else arm_rig(seed, "ur5e", slack_deg=0.01)
            sweep = with_snapshots(rig.sweep(seed + 10_000, 30), rig.fixed, seed + 10_000)
            calibration = timed("solve", solve, BOARD, sweep, rig.setup())
            backdrop = make_backdrop(BOARD, sweep.cameras["top"])
            mm, deg = apart(rig.wrist.pose, calibration.cameras["wrist"].flange_from_camera)
            figures[f"{kind}: error of the mount, mm"].append(mm)
            figures[f"{kind}: error of the mount, deg"].append(deg)
            figures[f"{kind}: held-out error, mm"].append(calibration.arms["arm"].error_mm)
        random = np.random.default_rng(seed)
        turned = replace(rig, wrist=rig.wrist.bumped(deg=3 * direction(random)))
        nudged = replace(rig, fixed={"top": rig.fixed["top"].bumped(4 * direction(random))})
        still, wrist, top = (
            checked(calibration, backdrop, each, seed) for each in (rig, turned, nudged)
        )
        count(f"{kind}: untouched passes", still.verdict == "pass", seed, still)
        for label, report, name, unit, size in (
            (f"{kind}: wrist turned 3 deg", wrist, "wrist", "deg", 3),
            (f"{kind}: fixed nudged 4 mm", top, "top", "mm", 4),
        ):
            count(f"{label} fails", report.verdict == "fail", seed, report)
            count(f"{label} is named", report.moved == [name], seed, report)
            found = getattr(report.cameras[name], f"moved_{unit}")
            figures[f"{label}: error of the size, %"].append(100 * abs(found / size - 1))


def main(kind="corners", seeds="100"):
    cv2.setNumThreads(1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):  # A run that is cut short still reports.
        if kind == "arms":
            arm_rigs(int(seeds))
        else:
            fixed_rigs(int(seeds), {"pictures": rigs.detected, "corners": rigs.corners}[kind])
    for label, results in counts.items():
        print(f"{label}: {sum(results)} of {len(results)}")
    for label, values in figures.items():
        print(f"{label}: median {np.median(values):.3f}, worst {max(values):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
