"""Skew on the rendered station: how soon a step is told, and which episodes pass or fail.

Each shift measures its latency as the check does, and that measurement's error stays in its skew.
"""

import numpy as np

from benchmarks.skew import LIMIT_MS, verdict
from benchmarks.skew_shift import STEP_MS, WAIT_S, alarms
from rigd.timing.estimate import estimate
from rigd.timing.monitor import measure
from rigd.timing.results import Skew
from rigd.timing.window import within
from rigd_drivers.sim.events import Event
from rigd_drivers.sim.settings import SimArm, SimCamera
from tests.timing.rendered import Rendered

SECOND_NS = 10**9
SIZE = {"width": 320, "height": 240}
ARMS = {"left": SimArm(side="left"), "right": SimArm(side="right", idle=True)}
CAMERAS = {view: SimCamera(view=view, **SIZE) for view in ("top", "front", "side")}
CAMERAS["wrist"] = SimCamera(view="wrist", arm="left", **SIZE)
CLEAN_SEEDS, EPISODES, EPISODE_S = 4, 6, 10
CHECK_S = 30
SLIP_SEEDS, SLIP_MS, SLIP_AT_S = 20, 18, 15
STEP_SEEDS, STEP_AT_S = 10, 8


def span(windows, start_s, stop_s):
    return within(windows, start_s * SECOND_NS, stop_s * SECOND_NS)


def check(windows, longest_s):
    """How long it takes until the half-width is a third of the limit, and the latency then."""
    for seconds in range(3, longest_s + 1):
        skew = estimate(span(windows, 0, seconds))
        if skew.interval_ms and np.ptp(skew.interval_ms) / 2 <= LIMIT_MS / 3:
            break
    return seconds, skew.skew_ms


def judge(windows, start_s, latency_ms):
    own = span(windows, start_s, start_s + EPISODE_S)
    skew = estimate(own, span(windows, start_s - 30, start_s))
    interval_ms = skew.interval_ms and tuple(np.subtract(skew.interval_ms, latency_ms))
    return verdict(Skew(interval_ms=interval_ms, change=skew.change))


def clean():
    verdicts, checks_s = [], []
    for seed in range(CLEAN_SEEDS):
        seconds = CHECK_S + EPISODES * EPISODE_S
        station = Rendered(CAMERAS | ARMS, seed=100 + seed, seconds=seconds + 1)
        joints = station.joints()
        cameras = [measure(joints, name, station.tracked(name)) for name in CAMERAS]
        checks = [check(windows, CHECK_S) for windows in cameras]
        checks_s.append(max(seconds for seconds, _ in checks))
        for start_s in range(CHECK_S, seconds, EPISODE_S):
            pairs = zip(cameras, checks, strict=True)
            verdicts.append({judge(windows, start_s, ms) for windows, (_, ms) in pairs})
    print(f"The check took {checks_s} s")
    print(
        f"Of {len(verdicts)} clean episodes, {verdicts.count({'pass'})} pass on all four cameras,",
        f"and {sum('fail' in found for found in verdicts)} fail",
        flush=True,
    )


def slips():
    refused = 0
    for seed in range(SLIP_SEEDS):
        slip = Event(time_ns=SLIP_AT_S * SECOND_NS, kind="skew", device="wrist", amount=SLIP_MS)
        devices = {"wrist": CAMERAS["wrist"], "left": ARMS["left"]}
        station = Rendered(devices, [slip], seed=seed, seconds=SLIP_AT_S + EPISODE_S + 1)
        windows = measure(station.joints(), "wrist", station.tracked("wrist"))
        refused += judge(windows, SLIP_AT_S, check(windows, SLIP_AT_S)[1]) == "fail"
    print(f"A wrist camera that slips {SLIP_MS} ms fails on {refused} of {SLIP_SEEDS} seeds")


def steps():
    for view in ("wrist", "top"):
        delays_s = []
        for seed in range(STEP_SEEDS):
            at_s = STEP_AT_S + seed / STEP_SEEDS
            step = {"time_ns": round(at_s * SECOND_NS), "amount": STEP_MS * (-1) ** seed}
            events = [Event(kind="skew", device=view, **step)]
            devices = {view: CAMERAS[view], "left": ARMS["left"]}
            station = Rendered(devices, events, seed=200 + seed, seconds=at_s + 7)
            found = alarms(measure(station.joints(), view, station.tracked(view)))
            delays_s.append(found[0][0].stop_ns / 1e9 + WAIT_S - at_s if found else np.inf)
        print(f"Steps of 33 ms in the {view} camera are told after {np.sort(delays_s).round(1)} s")


if __name__ == "__main__":
    steps()
    clean()
    slips()
