"""An export's rule on skew, in shifts that nothing has corrected, as in a store of rigd 0.1.

Each rig has a bank of simulated takes, which are timed with nothing learned. A shift is some of
them in a random order, and its last few slip. The check is taken to have found the bank's median.
"""

import time
from collections import Counter

import numpy as np

from rigd.episode.evidence import remaining
from rigd.store.shift_runs import CameraRun
from rigd.timing.runs.splitting import find_runs
from rigd.timing.runs.takes import own_skew
from rigd.timing.window import within
from tests.timing.shifts import SECONDS, takes_of
from tests.timing.world import Case, simulate

FIRST_SEED, RIGS, BANK_TAKES = 1000, 15, 20
LEAD_IN_S, ORDERS, SLIP_MS, SLIPPED_TAKES = 2, 10, 13, (0, 1, 2, 8)
GEARS = {"Tight gears": {}, "Half a degree of backlash": {"backlash_rad": np.radians(0.5)}}


def bank_of(rig_seed, gears):
    def skew(number):
        rig = {"rig_seed": rig_seed, "wrist": rig_seed % 3 == 0, **gears}
        take = simulate(Case(seed=1000 * rig_seed + number, seconds=LEAD_IN_S + SECONDS, **rig))
        return own_skew(within(take.windows(), LEAD_IN_S * 10**9, 1 << 62))[0]

    skews = [skew(number) for number in range(BANK_TAKES)]
    latency_ms = np.median([each.skew_ms for each in skews if each.skew_ms is not None])
    return [remaining(each, latency_ms) for each in skews]


def count(bank, slipped, rng, counts):
    is_late = np.arange(BANK_TAKES) >= BANK_TAKES - slipped
    order = rng.permutation(BANK_TAKES)
    takes = takes_of(
        remaining(bank[n], -SLIP_MS * late) for n, late in zip(order, is_late, strict=True)
    )
    for run in find_runs(takes):
        for take in run.takes:
            is_out = CameraRun("", "", "top", run).best_skew(take, {}).is_beyond_limit
            kind = "slipped" if is_late[int(take.id)] else "clean"
            counts[kind] += 1
            counts[f"{kind} left out"] += is_out


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for title, gears in GEARS.items():
        banks = [bank_of(FIRST_SEED + number, gears) for number in range(RIGS)]
        for slipped in SLIPPED_TAKES:
            counts = Counter()
            for bank in banks * ORDERS:
                count(bank, slipped, rng, counts)
            print(f"{title}, the last {slipped} slip {SLIP_MS} ms: {dict(counts)}", flush=True)
    print(f"{time.process_time():.0f} s of CPU")
