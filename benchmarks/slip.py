"""The demo's slip on many seeds, through the real daemon: a shift check, a clean take, a slip."""

import sys
import tempfile
from pathlib import Path

import rigd
from rigd.setup.demo.script import SLIP_MS, TAKE_S
from rigd.setup.templates import SMALL_PICTURES
from rigd_drivers.sim import events
from tests.daemon.station import running

# The other cameras take no part in the wrist's verdict.
CAMERAS = {"wrist": SMALL_PICTURES | {"arm": "main"}}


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


def main():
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
