"""The clock mapping's error over many seeds, and its cost."""

import time

import numpy as np

from tests.timing.clock_scenarios import Scenario

SEEDS = 100

print("rate  jitter  worst error after 30 s: median, worst, runs over 0.5 ms  claim at 2 s  honest")
for rate_hz, jitter_ms in [(15, 20), (30, 2), (30, 20), (100, 20)]:
    runs = [
        Scenario(60, rate_hz, drift_ppm, jitter_ms, seed=seed).run()
        for seed, drift_ppm in enumerate(np.linspace(-200, 200, SEEDS))
    ]
    worst_ms = np.array([run.worst_ms(after_s=30) for run in runs])
    print(
        f"{rate_hz:3} Hz {jitter_ms:3} ms  {np.median(worst_ms):.3f} ms  {worst_ms.max():.3f} ms"
        f"  {np.count_nonzero(worst_ms > 0.5)} of {SEEDS}"
        f"  {np.median([run.claimed_ms[2 * rate_hz] for run in runs]):.2f} ms"
        f"  {np.mean([run.honest_share for run in runs]):.1%}"
    )
started = time.process_time()
samples = len(Scenario(rate_hz=1000).run().time_s)
print(f"{(time.process_time() - started) / samples * 1e6:.1f} us of CPU a sample")
