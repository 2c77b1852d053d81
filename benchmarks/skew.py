"""Skew errors and interval coverage over simulated tracks, and the chance of refusing a slip."""

from collections import Counter

import numpy as np

from rigd.gates.checks.skew import skew_verdict
from rigd.timing.estimate import estimate
from rigd.timing.window import within
from tests.timing.cases import FAMILIES, UNKNOWABLE, UNMODELLED, draw
from tests.timing.world import simulate

SEEDS = 25
LEADER_SEEDS = 100
DRIFT_SEEDS, DRIFT_MS = 20, 44
SLIP_SEEDS = 40
SLIPS_MS = (0, 5, 10, 12, 15, 20)
LIMIT_MS = 10
PAST_S = 10


def family_rows(family, first_seed, count):
    """For each take that got a number: its error, its half-width, and by how much it missed."""
    rows, alarms = [], 0
    for seed in range(first_seed, first_seed + count):
        take = simulate(draw(family, seed))
        skew = estimate(take.windows())
        alarms += skew.change is not None
        if skew.interval_ms:
            low, high = np.subtract(skew.interval_ms, take.skew_ms)
            rows.append((abs(skew.skew_ms - take.skew_ms), (high - low) / 2, max(low, -high, 0)))
    return np.reshape(rows, (-1, 3)), alarms


def accuracy():
    print(f"{'':26}numbers  median error  half-width  held  worst miss  changes")
    held = []
    for index, family in enumerate([*FAMILIES, *UNKNOWABLE, *UNMODELLED]):
        count = LEADER_SEEDS if family == "only the leader in view" else SEEDS
        rows, alarms = family_rows(family, 10_000 + 100 * index, count)
        line = f"{family:26}{len(rows):4}/{count}"
        if len(rows):
            error, half, _ = np.median(rows, axis=0)
            line += f"{error:14.1f}{half:12.1f}{(rows[:, 2] == 0).sum():6}{rows[:, 2].max():12.1f}"
        print(f"{line:76}{alarms:8}", flush=True)
        if family in FAMILIES:
            held += list(rows[:, 2] == 0)
    print(f"{sum(held)} of {len(held)} intervals held the truth: {np.mean(held):.1%}\n")


def refusals():
    print("A slip that begins with a 10 s episode, after 10 s in sync:")
    for slip_ms in SLIPS_MS:
        verdicts = Counter()
        for seed in range(SLIP_SEEDS):
            settings = {"skew_ms": 0, "step_ms": slip_ms * (-1) ** seed, "step_at_s": PAST_S}
            windows = simulate(draw("clean", seed, seconds=PAST_S + 10, **settings)).windows()
            start_ns = PAST_S * 10**9
            own, earlier = within(windows, start_ns, 2**62), within(windows, 0, start_ns)
            verdicts[skew_verdict(estimate(own, earlier), LIMIT_MS)] += 1
        shares = (f"{v} {verdicts[v] / SLIP_SEEDS:4.0%}" for v in ("fail", "unknown", "pass"))
        print(f"{slip_ms:3} ms:", *shares, sep="  ", flush=True)


def drifts():
    for wrist in (False, True):
        skews = []
        for seed in range(DRIFT_SEEDS):
            settings = {"skew_ms": 0, "drift_ms": DRIFT_MS * (-1) ** seed, "wrist": wrist}
            take = simulate(draw("clean", 20_000 + seed, seconds=20, **settings))
            skews.append(estimate(take.windows()))
        kinds = Counter(skew.change and skew.change.kind for skew in skews)
        print(
            f"{DRIFT_SEEDS} drifts of {DRIFT_MS} ms in 20 s, {'wrist' if wrist else 'fixed'}:",
            f"{sum(skew_verdict(skew, LIMIT_MS) == 'fail' for skew in skews)} fail,",
            f"{kinds['drift']} as a drift and {kinds['step']} as a step",
            flush=True,
        )


if __name__ == "__main__":
    accuracy()
    drifts()
    refusals()
