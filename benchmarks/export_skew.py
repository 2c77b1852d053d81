"""An export's rule on skew, in shifts that nothing has corrected, as in a store of rigd 0.1.

Each rig has a bank of simulated takes, which are timed with nothing learned. A shift is some of
them in a random order, and its last few slip. The check is taken to have found the bank's median.
The rule's cost is that in a made-up store, whose index has such takes and whose files are empty.
"""

import time
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from rigd.episode.evidence import remaining
from rigd.episode.ids import day_of, new_id
from rigd.export.skews import skews_of
from rigd.store.catalog import Catalog
from rigd.store.index import manifest
from rigd.store.index.building import read_facts
from rigd.store.shift_runs import CameraRun
from rigd.store.store import Store
from rigd.store.take_skews import SKEWS
from rigd.timing.runs.splitting import find_runs
from rigd.timing.runs.takes import own_skew
from rigd.timing.window import within
from tests.export.crafted import craft
from tests.fleet.stores import MORNING
from tests.timing.shifts import SECONDS, takes_of
from tests.timing.world import Case, simulate

FIRST_SEED, RIGS, BANK_TAKES = 1000, 15, 20
LEAD_IN_S, ORDERS, SLIP_MS, SLIPPED_TAKES = 2, 10, 13, (0, 1, 2, 8)
DAYS, SHIFT_TAKES = 20, 500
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


def write_store(root, bank, rng):
    """Each day has one shift, of three cameras."""
    store = Store(root)
    row = read_facts(store, str((first := craft(root)).relative_to(root)))
    first.unlink()
    for day in range(DAYS):
        rows = []
        for take in takes_of(rng.choice(bank, SHIFT_TAKES)):
            key = new_id(MORNING + timedelta(days=day, seconds=take.start_s))
            (path := store.path_of(key, saved=True)).parent.mkdir(exist_ok=True)
            path.touch()
            skews = SKEWS.dump_json(dict.fromkeys("abc", replace(take, id=key))).decode()
            own = {"id": key, "key": str(path.relative_to(root)), "shift": f"day {day}"}
            rows.append(row | own | {"skews": skews})
        facts = manifest.pack(pa.Table.from_pylist(rows, manifest.FACTS))
        store.backend.write(f"manifests/{day_of(key)}/all.parquet", facts)


def cost(bank, rng):
    with TemporaryDirectory() as folder:
        write_store(Path(folder), bank, rng)
        catalog = Catalog(Store(Path(folder)))
        episodes = catalog.for_training().episodes
        for chosen in (episodes, episodes[-1:]):
            start_s = time.process_time()
            skews_of(catalog, chosen)
            print(f"{len(chosen)} of {len(episodes)} takes: {time.process_time() - start_s:.2f} s")


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for title, gears in GEARS.items():
        banks = [bank_of(FIRST_SEED + number, gears) for number in range(RIGS)]
        for slipped in SLIPPED_TAKES:
            counts = Counter()
            for bank in banks * ORDERS:
                count(bank, slipped, rng, counts)
            print(f"{title}, the last {slipped} slip {SLIP_MS} ms: {dict(counts)}", flush=True)
    cost(banks[0], rng)
    print(f"{time.process_time():.0f} s of CPU")
