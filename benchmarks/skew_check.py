"""The shift check's latency on rendered rigs with backlash, flex and a rolling shutter.

Each seed is another rig, with a fixed and a wrist camera. The real latency step times it, with the
arm's model and with none. Arguments: the first seed, and the one after the last.
"""

import sys
from itertools import tee

import numpy as np

from rigd_drivers.sim.events import Event
from rigd_drivers.sim.settings import SimArm, SimCamera
from rigd_drivers.streams import CameraStream
from tests.shift.waving import Waving
from tests.timing.rendered import Rendered

LATENCY_MS = 45
SIZE = {"width": 320, "height": 240}
BACKLASHES_DEG = (0, 0.25, 0.5, 0.75, 1)
KEYS = ("backlash_deg", "backlash_deg", "play_deg")  # Friction, and a dead band.
VIEWS = ("top", "front", "side", "top")
MODELS = {"With a model": {}, "With no model": {"model": "none"}}
WITHIN_MS = 2


def rig_of(seed):
    """The arm's table and the cameras' tables."""
    rng = np.random.default_rng(seed)
    backlash = {KEYS[seed % len(KEYS)]: BACKLASHES_DEG[seed % len(BACKLASHES_DEG)]}
    arm = {"driver": "sim", "flex_hz": round(rng.uniform(5, 9), 1), **backlash}
    mounts = {"fixed": {"view": VIEWS[seed % len(VIEWS)]}, "wrist": {"arm": "main"}}
    return arm, {
        name: {"driver": "sim", "readout_ms": round(rng.uniform(15, 30)), **SIZE, **mount}
        for name, mount in mounts.items()
    }


def checks(seed):
    """One check for each of MODELS, all of the same pictures."""
    arm, cameras = rig_of(seed)
    devices = {name: SimCamera(**table) for name, table in cameras.items()}
    wave = Event(time_ns=-2 * 10**9, kind="wave")
    rig = Rendered(devices | {"main": SimArm(**arm)}, [wave], seed=seed, seconds=62)
    joints, frames = rig.joints(), {name: tee(rig.tracked(name), len(MODELS)) for name in cameras}
    for index, model in enumerate(MODELS.values()):
        late = [
            (
                CameraStream(name=name, **SIZE),
                ((time_ns + LATENCY_MS * 10**6, points) for time_ns, points in own[index]),
            )
            for name, own in frames.items()
        ]
        yield Waving(
            {"cameras": cameras, "arms": {"main": arm | model}}, joints, late, is_timed=True
        )


def summarise(title, results, seconds):
    figures = [result.figures for result in results if result.verdict == "pass"]
    errors_ms = np.abs([each["latency_ms"] - LATENCY_MS for each in figures])
    low_ms, high_ms = np.reshape([each["interval_ms"] for each in figures], (-1, 2)).T
    print(
        f"{title}: {len(figures)} of {len(results)} cameras passed,",
        f"{sum(each['method'] == 'rigid' for each in figures)} by a model,",
        f"in {np.median(seconds):g} s and at most {max(seconds)}.",
        f"{np.sum((low_ms <= LATENCY_MS) & (high_ms >= LATENCY_MS))} intervals held,",
        f"with a half-width of {np.median(high_ms - low_ms) / 2:.1f} ms.",
        f"The error was {np.median(errors_ms):.1f} ms and at worst {errors_ms.max(initial=0):.1f};",
        f"{np.sum(errors_ms <= WITHIN_MS)} were within {WITHIN_MS} ms.",
    )


def main():
    results, seconds = ({title: [] for title in MODELS} for _ in range(2))
    for seed in range(*map(int, sys.argv[1:] or [1000, 1015])):
        print(seed, *(f"{key} = {value}" for key, value in list(rig_of(seed)[0].items())[1:]))
        for title, check in zip(MODELS, checks(seed), strict=True):
            found = check.results().values()
            results[title] += found
            seconds[title].append(check.seconds)
            print(f"  {title}, {check.seconds} s:", *(each.message for each in found), flush=True)
    for title in MODELS:
        summarise(title, results[title], seconds[title])


if __name__ == "__main__":
    main()
