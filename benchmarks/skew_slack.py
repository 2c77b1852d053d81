"""Skew with no model where the links obey other physics, or only the leader is in view.

Each take is timed with nothing learned, and then with the slack that is learned from it alone.
"""

import time

import numpy as np

from rigd.timing.estimate import estimate
from rigd.timing.learning.slack.learn import learn_slack
from rigd.timing.monitor import measure
from rigd.timing.rig.learned import LearnedCamera
from tests.timing.cases import UNMODELLED, draw
from tests.timing.world import simulate

SEEDS = range(1020, 1035)


def report(title, timed):
    """`timed` holds each take's skew, and its truth."""
    found = [
        (skew.skew_ms - ms, *np.subtract(skew.interval_ms, ms))
        for skew, ms in timed
        if skew.interval_ms
    ]
    unexplained = sum(skew.reason == "unexplained" for skew, _ in timed)
    line = f"  {title:16}{len(found):3} numbers, {unexplained} unexplained"
    if found:
        errors_ms, low_ms, high_ms = np.transpose(found)
        misses_ms = np.maximum(low_ms, -high_ms).clip(0)
        line += (
            f", error {np.median(np.abs(errors_ms)):.1f} ms,"
            f" half-width {np.median(high_ms - low_ms) / 2:.1f} ms,"
            f" {np.sum(misses_ms == 0)} held, worst miss {misses_ms.max():.1f} ms"
        )
    print(line, flush=True)


def main():
    for family in ["only the leader in view", *UNMODELLED]:
        searched, learned, costs_s = [], [], []
        for seed in SEEDS:
            case = draw(family, seed)
            take, began_s = simulate(case), time.process_time()
            slack = learn_slack([take.footage], case.wrist)
            costs_s.append(time.process_time() - began_s)
            for timed, own in (searched, None), (learned, LearnedCamera(slack=slack)):
                windows = measure(take.joints, "camera", take.frames, False, case.wrist, own)
                timed.append((estimate(windows), take.skew_ms))
        print(f"{family}, {len(SEEDS)} takes. Learning took {np.median(costs_s):.1f} s of CPU")
        report("Nothing learned", searched)
        report("Slack learned", learned)


if __name__ == "__main__":
    main()
