"""What the gates say of sound simulated takes with grasps and contact, whole and as they go on.

The arguments are the first seed and the number of takes.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import replace

import cv2
import numpy as np

from rigd.audit.pictures import analyse_pictures, with_analyses
from rigd.gates.judge import final_refusals, judge
from rigd.gates.recording import Recording, Session
from rigd.gates.rules import Rules
from rigd_drivers.datasets.frame_sources import Stills
from rigd_drivers.samples import Reading
from rigd_drivers.series import Series
from rigd_drivers.sim.offline import OfflineStation
from rigd_drivers.sim.settings import SimArm, SimCamera

START_S, STOP_S, WINDOW_S = 2, 12, 8
SECOND_NS = 10**9
SIZE = {"width": 320, "height": 240}


def take(seed):
    fixed = ("top", "front", "side")[seed % 3]
    cameras = {fixed: SimCamera(view=fixed, **SIZE), "wrist": SimCamera(arm="arm", **SIZE)}
    arm = SimArm(contact=True, lag_ms=40 + seed % 5 * 30)
    station, rows = OfflineStation(cameras | {"arm": arm}, seed=seed), defaultdict(list)
    for device, margin_s in (*((name, 0) for name in cameras), ("arm", 1)):
        for time_ns, sample in station.samples(device, START_S - margin_s, STOP_S + margin_s):
            is_joints = isinstance(sample, Reading)
            values = sample.values if is_joints else cv2.cvtColor(sample.pixels, cv2.COLOR_RGB2GRAY)
            rows[sample.stream].append((time_ns, values))
    streams, sources = {}, {}
    for name, own in rows.items():
        time_ns, values = map(np.array, zip(*own, strict=True))
        columns = {"time_ns": time_ns} | ({} if name in cameras else {"position": values})
        streams[name] = Series(station.streams[name], columns)
        sources[name] = Stills(name, values.__iter__)
    session = Session("operator", "success", None, tuple(streams), dict.fromkeys(cameras, ("arm",)))
    unseen = Recording(START_S * SECOND_NS, STOP_S * SECOND_NS, streams, {}, {}, session=session)
    return with_analyses(
        unseen, {name: analyse_pictures(unseen, name, sources[name]) for name in cameras}
    )


def alarms(recording):
    for now_s in range(START_S + 1, STOP_S + 1):
        start_ns, stop_ns = max(START_S, now_s - WINDOW_S) * SECOND_NS, now_s * SECOND_NS
        window = replace(recording, start_ns=start_ns, stop_ns=stop_ns, skews={}, matches={})
        yield from final_refusals(window, Rules())


def main(first_seed=2000, count=200):
    cv2.setNumThreads(1)
    tally = Counter()
    for seed in range(first_seed, first_seed + count):
        verdict = judge(recording := take(seed), Rules())
        said = {(finding.effect, finding.name) for finding in verdict.refusals + verdict.flags}
        said |= {("final_refusals", finding.name) for finding in alarms(recording)}
        tally.update(said)
        if said - {("flag", "skew")}:
            print(seed, sorted(said), (verdict.refusals + verdict.flags)[:1], flush=True)
    print(f"Of {count} takes:", dict(tally) or "no complaint")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
