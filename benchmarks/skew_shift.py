"""The live change alarm on simulated tracks: how soon it tells of a step, and its false alarms.

Usage: skew_shift.py [HOURS with a model] [HOURS with none] [FIRST_SEED]
"""

import sys

import numpy as np

from rigd.timing.change import ChangeAlarm
from tests.timing.cases import FAMILIES, draw
from tests.timing.rigs import GEARS, checked_rig, rig_settings
from tests.timing.world import simulate

PART_S = 300
# A shift has every kind of work. "No tremor" is the hardest, since smooth motion tells least.
PARTS = ("clean", "no tremor", "slow and dim", "person in view", "worn", "leader in view", "wiping")
PARTS_A_RIG = 4
STEPS, STEP_RIGS = 30, 6
STEP_MS = 33.3
WAIT_S = 0.35  # For the joints after a window.


def alarms(windows):
    alarm = ChangeAlarm()
    return [(window, change) for window in windows if (change := alarm.add(window))]


def steps(title, windows_of, first_seed):
    delays_s, misplaced_s = [], []
    for index in range(STEPS):
        at_s = 10 + index / STEPS
        step = {"seconds": 20, "step_ms": STEP_MS * (-1) ** index, "step_at_s": at_s}
        found = alarms(windows_of(first_seed + index, step))
        delays_s.append(found[0][0].stop_ns / 1e9 + WAIT_S - at_s if found else np.inf)
        misplaced_s += [abs(change.time_ns / 1e9 - at_s) for _, change in found[:1]]
    told = sum(0 < delay_s < 5 for delay_s in delays_s)
    print(
        f"{title}, {STEPS} steps of 33 ms: median delay {np.median(delays_s):.1f} s,",
        f"{told} within 5 s, {len(misplaced_s)} within 9 s,",
        f"{np.less(misplaced_s, 1.5).sum()} placed within 1.5 s",
        flush=True,
    )


def new_rig(seed, wrist):
    """A rig with the simulator's faults. Each kind of gears comes in turn."""
    return checked_rig(rig_settings(seed, wrist, [*GEARS.values()][seed % len(GEARS)]))


def steps_with_model(wrist, first_seed):
    rigs = [new_rig(first_seed + index, wrist) for index in range(STEP_RIGS)]

    def windows_of(seed, step):
        rig = rigs[seed // 2 % STEP_RIGS]
        return rig.windows(rig.take(seed + STEPS, **step))

    steps(f"{'wrist' if wrist else 'fixed'}, with a model", windows_of, first_seed)


def steps_with_none(wrist, first_seed):
    def windows_of(seed, step):
        return simulate(draw("clean", seed, wrist=wrist, skew_ms=0, **step)).windows()

    steps(f"{'wrist' if wrist else 'fixed'}, with none", windows_of, first_seed)


def parts_with_model(count, first_seed):
    for part in range(count):
        if part % PARTS_A_RIG == 0:
            seed = first_seed + part // PARTS_A_RIG
            rig = new_rig(seed, wrist=seed % 4 > 1)
        family = PARTS[part % len(PARTS)]
        # The work changes through a shift, and the rig does not.
        work = FAMILIES[family] | {"backlash_rad": 0, "flex_hz": None} | rig.settings
        yield family, rig.windows(rig.take(first_seed + 1000 + part, seconds=PART_S, **work))


def parts_with_none(count, first_seed):
    for part in range(count):
        family = PARTS[part % len(PARTS)]
        yield family, simulate(draw(family, first_seed + part, seconds=PART_S, skew_ms=0)).windows()


def shift(title, parts, hours, first_seed):
    run = parts(round(hours * 3600 / PART_S), first_seed)
    false = [(family, change) for family, windows in run for _, change in alarms(windows)]
    print(f"{len(false)} false alarms in {hours:g} hours of one camera, {title}", *false, sep="\n")


if __name__ == "__main__":
    given = [float(argument) for argument in sys.argv[1:]]
    model_hours, plain_hours, first = given + [8, 8, 1000][len(given) :]
    for on_wrist in (False, True):
        steps_with_model(on_wrist, int(first))
        steps_with_none(on_wrist, int(first))
    shift("with a model", parts_with_model, model_hours, int(first))
    shift("with none", parts_with_none, plain_hours, int(first))
