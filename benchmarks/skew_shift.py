"""The live change alarm on simulated tracks: how soon it tells of a step, and its false alarms."""

import numpy as np

from rigd.timing.change import ChangeAlarm
from tests.timing.cases import draw
from tests.timing.world import simulate

SHIFT_HOURS = 8
PART_S = 300
# A shift has every kind of work. "No tremor" is the hardest, since smooth motion tells least.
PARTS = ("clean", "no tremor", "slow and dim", "person in view", "worn", "leader in view", "wiping")
STEP_SEEDS = 60
STEP_MS = 33.3
WAIT_S = 0.35  # For the joints after a window.


def alarms(windows):
    alarm = ChangeAlarm()
    return [(window, change) for window in windows if (change := alarm.add(window))]


def steps():
    for wrist in (False, True):
        delays_s, misplaced_s = [], []
        for seed in range(STEP_SEEDS // 2):
            at_s = 10 + seed / STEP_SEEDS * 2
            step = {"skew_ms": 0, "step_ms": STEP_MS * (-1) ** seed, "step_at_s": at_s}
            found = alarms(simulate(draw("clean", seed, seconds=20, wrist=wrist, **step)).windows())
            delays_s.append(found[0][0].stop_ns / 1e9 + WAIT_S - at_s if found else np.inf)
            misplaced_s += [abs(change.time_ns / 1e9 - at_s) for _, change in found[:1]]
        print(
            f"{'wrist' if wrist else 'fixed'} cameras, {len(delays_s)} steps of 33 ms:",
            f"median delay {np.median(delays_s):.1f} s, {np.less(delays_s, 5).sum()} within 5 s,",
            f"{len(misplaced_s)} within 9 s, {np.less(misplaced_s, 1.5).sum()} placed within 1.5 s",
            flush=True,
        )


def shift_parts():
    for part in range(SHIFT_HOURS * 3600 // PART_S):
        family = PARTS[part % len(PARTS)]
        yield family, simulate(draw(family, 50_000 + part, seconds=PART_S, skew_ms=0)).windows()


def shift():
    false = [(family, change) for family, windows in shift_parts() for _, change in alarms(windows)]
    print(f"{len(false)} false alarms in {SHIFT_HOURS} hours of one camera", *false, sep="\n")


if __name__ == "__main__":
    steps()
    shift()
