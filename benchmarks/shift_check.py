"""The latency step on the rendered station: its error, its interval, and how long it takes.

The learners' CPU time counts in full, and each has a core. Arguments: the first seed, the one after
the last, and the number of cores.
"""

import sys

import numpy as np

from rigd_drivers.sim.events import Event
from rigd_drivers.sim.settings import SimArm, SimCamera
from rigd_drivers.streams import CameraStream
from tests.shift.waving import Waving
from tests.timing.rendered import Rendered

LATENCY_MS = 45
SIZE = {"width": 320, "height": 240}
TWO_CAMERAS = {"top": {}, "wrist": {"arm": "main"}}
FOUR_CAMERAS = {view: {"view": view} for view in ("top", "front", "side")} | {
    "wrist": {"arm": "left"}
}
RIGS = {
    "Four cameras, two arms": (FOUR_CAMERAS, {side: {"side": side} for side in ("left", "right")}),
    "0.5° of backlash": (TWO_CAMERAS, {"main": {"backlash_deg": 0.5}}),
    "The same, with no model": (TWO_CAMERAS, {"main": {"backlash_deg": 0.5, "model": "none"}}),
}


def waving(cameras, arms, seed, cores, start_s=0, starts=None):
    cameras = {name: {"driver": "sim", **SIZE, **table} for name, table in cameras.items()}
    arms = {name: {"driver": "sim", **table} for name, table in arms.items()}
    devices = {name: SimCamera(**table) for name, table in cameras.items()}
    devices |= {name: SimArm(**table) for name, table in arms.items()}
    wave, start_ns = Event(time_ns=-2 * 10**9, kind="wave"), start_s * 10**9
    rig = Rendered(devices, [wave], seed=seed, seconds=62, start_s=start_s)
    joints = [(stream, time_ns - start_ns, rows) for stream, time_ns, rows in rig.joints()]
    late_ns = LATENCY_MS * 10**6 - start_ns
    tracked = [
        (
            CameraStream(name=name, **SIZE),
            ((time_ns + late_ns, points) for time_ns, points in rig.tracked(name)),
        )
        for name in cameras
    ]
    return Waving({"cameras": cameras, "arms": arms}, joints, tracked, starts, cores=cores)


def next_shift_s(cameras, arms, seed, cores, earlier):
    """How long a check takes that starts from an earlier one's models."""
    starts = {name: learned.model for name, learned in earlier.step.learned.items()}
    check = waving(cameras, arms, seed, cores, 100, starts)
    check.results()
    return check.seconds


def main(first_seed=1000, stop_seed=1003, cores=4):
    seeds = range(first_seed, stop_seed)
    for title, (cameras, arms) in RIGS.items():
        seconds, figures = [], []
        for seed in seeds:
            check = waving(cameras, arms, seed, cores)
            results = check.results().values()
            seconds.append(check.seconds)
            figures += [result.figures for result in results if result.verdict == "pass"]
            print(f"  {seed}, {check.seconds} s:", *(r.message for r in results), flush=True)
            if cameras is FOUR_CAMERAS:
                next_s = next_shift_s(cameras, arms, seed, cores, check)
                print(f"  The next shift's takes {next_s} s.")
        errors_ms = np.abs([each["latency_ms"] - LATENCY_MS for each in figures])
        low_ms, high_ms = np.reshape([each["interval_ms"] for each in figures], (-1, 2)).T
        print(
            f"{title}: {len(figures)} of {len(cameras) * len(seeds)} passed in {min(seconds)} to "
            f"{max(seconds)} s, {sum(each['method'] == 'rigid' for each in figures)} by a model. "
            f"Error {np.median(errors_ms):.1f} ms, at worst {errors_ms.max(initial=0):.1f}. "
            f"Half-width {np.median(high_ms - low_ms) / 2:.1f} ms. "
            f"{np.sum((low_ms <= LATENCY_MS) & (high_ms >= LATENCY_MS))} intervals held."
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
