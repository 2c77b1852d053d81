"""How often a fault of each kind in one joint or arm gets the right effect, and the right cause.

The faults are put into simulated takes with contact, and into the sample recordings if they are
here. The argument is the first seed.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

from rigd_drivers.datasets import lerobot
from tests.datasets.reading import sources_in
from tests.gates.joint_cases import CASES, Sheet, Unfit, simulated, trial

SHARED = Path(__file__).resolve().parents[2] / "shared/data"
SIMULATED = 25


def recorded():
    for name in ("known-skew", "so101-shift", "real/g1_inspire"):
        for source in sources_in(SHARED / name)[1::2] if SHARED.is_dir() else ():
            table = lerobot.read_table(source)
            state, action = table.columns["observation.state"], table.columns["action"]
            per_radian = [100 if "gripper" in joint else np.degrees(1) for joint in state.names]
            scale = per_radian if name == "so101-shift" else 1
            yield Sheet(state.names, state.values / scale, action.values / scale, table.rate_hz)


def main(first_seed):
    sheets = [*recorded(), *map(simulated, range(first_seed, first_seed + SIMULATED))]
    total = Counter()
    for case in CASES:
        count = Counter()
        for seed, sheet in enumerate(sheets, first_seed):
            try:
                is_right, is_named, _ = trial(case, sheet, seed)
            except Unfit:
                continue
            count.update(trials=1, right=is_right, named=is_named)
        total.update(count)
        print(f"{case.__name__:22} {dict(count)}", flush=True)
    print(f"{'all':22} {dict(total)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
