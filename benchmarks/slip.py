"""Slips through the real daemon, each after a shift check and a clean take.

With `FIRST_SEED STOP_SEED`, it is the demo's slip on those seeds. With `lasting SEED`, it is one
of 13 ms that stays, on an arm with backlash, with a model and with none.
"""

import sys
import tempfile
import time
from pathlib import Path

import rigd
from rigd.setup.demo.script import SLIP_MS, TAKE_S
from rigd.setup.templates import SMALL_PICTURES
from rigd_drivers.sim import events
from tests.daemon.station import running

# The other cameras take no part in the wrist's verdict.
CAMERAS = {"wrist": SMALL_PICTURES | {"arm": "main"}}
LASTING_MS, LASTING_TAKES = 13, 6


def skew_gate(take):
    with rigd.open_episode(take["path"]) as episode:
        gates = episode.verdict["gates"]
    refusals = [gate["name"] for gate in gates if gate["effect"] == "refuse"]
    return next(gate for gate in gates if gate["name"] == "skew") | {"refusals": refusals}


def trial(seed):
    tables = {"cameras": CAMERAS, "arms": {"main": {"driver": "sim"}}, "gates": {}}
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Path(folder), sim={"seed": seed}, **tables) as daemon,
    ):
        daemon.begin_shift()
        clean = skew_gate(daemon.take(TAKE_S))
        events.append(daemon.station.site.run_dir, "skew", "wrist", SLIP_MS)
        return clean, skew_gate(daemon.take(TAKE_S))


def lasting(seed, arm):
    """Prints what the operator is told, and at the end each take's latency and verdict."""
    arms = {"main": {"driver": "sim", "backlash_deg": 0.5, **arm}}
    tables = {"cameras": {"top": SMALL_PICTURES | {"delay_ms": 45}}, "arms": arms, "gates": {}}
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Path(folder), sim={"seed": seed}, **tables) as daemon,
    ):
        daemon.begin_shift()
        takes = [daemon.take(TAKE_S)]
        print(daemon.rigd("sim", "skew", "top", LASTING_MS).stdout, end="")
        time.sleep(2)
        takes += [daemon.take(TAKE_S) for _ in range(LASTING_TAKES)]
        print(daemon.log, daemon.rigd("status").stdout, daemon.rigd("show", "last").stdout, sep="")
        print("Saved, by the status:", [e["saved"] for e in daemon.request("status")["episodes"]])
        for take in takes:
            with rigd.open_episode(take["path"]) as episode:
                latency_ms = episode.meta["latencies"]["top"]["latency_ms"]
                saved = episode.verdict["saved"]
            print(f"latency {latency_ms:.1f} ms, skew {skew_gate(take)['value']} ms, saved {saved}")


def main():
    if sys.argv[1:2] == ["lasting"]:
        for arm in ({}, {"model": "none"}):
            lasting(int(sys.argv[2]), arm)
        return
    seeds = range(*map(int, sys.argv[1:] or [20]))
    passed = refused = 0
    for seed in seeds:
        clean, slipped = trial(seed)
        passed += clean["verdict"] == "pass"
        refused += slipped["effect"] == "refuse"
        results = (
            f"{gate['value']} ms, {gate['verdict']} {gate['refusals']}" for gate in (clean, slipped)
        )
        print(f"seed {seed}: clean {next(results)}; slipped {next(results)}", flush=True)
    print(f"Of {len(seeds)} seeds, {passed} clean takes passed, and {refused} slips were refused.")


if __name__ == "__main__":
    main()
