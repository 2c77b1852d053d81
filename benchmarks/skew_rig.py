"""Takes of 10 s on learned rigs: their errors, their intervals, and the chance of refusing a slip.

Each rig is learned from a check, whose error stays in its takes' stamps.
Usage: skew_rig.py [RIGS of each kind] [TAKES at each slip] [FIRST_SEED]
"""

import sys
from collections import Counter, defaultdict

import numpy as np

from rigd.gates.checks.skew import skew_verdict
from rigd.timing.estimate import estimate
from rigd.timing.results import half_width_ms
from tests.timing.rigs import GEARS, checked_rig, rig_settings

SLIPS_MS = (0, 7, 13, 20)
LIMIT_MS = 10
SLOW_PACE = 1 / 3  # Of ordinary work's, which is about half of the check's.


def trial(title, rigs, takes, seeds, pace=1.0):
    verdicts, rows = defaultdict(Counter), []
    for rig in rigs:
        for slip_ms in SLIPS_MS * takes:
            seed = next(seeds)
            sign = (-1) ** (seed // len(SLIPS_MS))
            take = rig.take(seed, sign * slip_ms, seconds=10, pace=pace)
            skew = estimate(rig.windows(take))
            verdicts[slip_ms][skew_verdict(skew, LIMIT_MS)] += 1
            if skew.skew_ms is not None:
                low_ms, high_ms = skew.interval_ms
                held = [low_ms <= ms <= high_ms for ms in (take.skew_ms, sign * slip_ms)]
                rows.append((abs(skew.skew_ms - take.skew_ms), half_width_ms(skew), *held))
    errors_ms, halves_ms, truths, slips = np.array(rows).T
    checks_ms = np.abs([rig.latency_error_ms for rig in rigs])
    print(
        f"{title}: {sum(bool(rig.learned.model) for rig in rigs)} of {len(rigs)} got a model.",
        f"The check erred by {np.median(checks_ms):.1f} ms, at worst {checks_ms.max():.1f}.",
        f"{len(rows)} takes erred by {np.median(errors_ms):.1f}, with a half-width of",
        f"{np.median(halves_ms):.1f}; {truths.mean():.0%} of intervals held the truth,",
        f"and {slips.mean():.0%} the slip since the check.",
    )
    for slip_ms, counts in verdicts.items():
        told = (f"{verdict} {counts[verdict]:3}" for verdict in ("fail", "unknown", "pass"))
        print(f"{slip_ms:5} ms:", *told, sep="  ", flush=True)


def main(count=10, takes=5, first_seed=1000):
    seeds = iter(range(first_seed + 1000, 10**9))
    slow_seeds = iter(range(first_seed + 10**6, 10**9))
    for name, gears in GEARS.items():
        for wrist in (False, True):
            settings = (rig_settings(first_seed + index, wrist, gears) for index in range(count))
            title = f"{name} gears, {'wrist' if wrist else 'fixed'}"
            rigs = [checked_rig(each) for each in settings]
            trial(title, rigs, takes, seeds)
            trial(f"{title}, slow", rigs, max(1, takes // 2), slow_seeds, SLOW_PACE)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
