"""A shift in real time, with random faults. Episodes that were judged wrongly are kept."""

import argparse
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from rigd_drivers.sim import events
from tests.daemon.station import Daemon
from tests.faults import oracle, shim
from tests.lanes.faults.mishaps import HARMLESS, NOTHING, SPOILING

CAMERA = {"driver": "sim", "width": 320, "height": 240, "fps": 20}
STATION = {
    "store": "store",
    "cameras": {"top": CAMERA, "wrist": CAMERA | {"arm": "main"}},
    "arms": {"main": {"driver": "sim", "rate_hz": 60}},
    "recording": {"sound": False, "min_free_gb": 0.5},
}
TAKE_S = (8, 14)
RESET_S = 3  # After a fault, as an operator would need to reset the scene.
SHARES = {"spoiling": 0.3, "harmless": 0.15, "nothing": 0.55}
# In shares of the run: processes are restarted only at first, and then compared with themselves.
RESTARTS_UNTIL, EARLY, LATE = 0.35, (0.45, 0.6), (0.85, 2)
MAY_GROW = {"memory_mb": 3, "descriptors": 0, "threads": 0}
EPISODES_AN_HOUR = 100


class Rig:
    def __init__(self, folder, seed):
        self.folder, self.dice = folder, random.Random(seed)
        self.knobs, environment = shim.build(folder / "shim", folder / "store")
        self.daemon = Daemon(folder, STATION | {"sim": {"seed": seed}}, environment)
        self.counts = Counter()
        self.usage = defaultdict(list)  # By process: (share of the run, its usage).
        self._decks = {"spoiling": [], "harmless": [], "nothing": []}

    def pid(self, process):
        return self.daemon.until(lambda s: process in s["processes"])["processes"][process]

    def run(self, seconds):
        self.daemon.request("start_shift", operator="soak")
        self._get_ready()
        began_s = time.monotonic()
        while (share := (time.monotonic() - began_s) / seconds) < 1:
            for process, pid in self._get_ready()["processes"].items():
                if not process.startswith(("rigd-surveyor", "rigd-learner")):  # Only in a check.
                    self.usage[process].append((share, oracle.usage(pid)))
            mishap = self._draw(may_restart=share < RESTARTS_UNTIL)
            subject = self.dice.choice(mishap.subjects)
            outcome = self._judge(self._take(mishap, subject), mishap, subject)
            what = f"{mishap.name} {subject or ''}"
            print(f"{share * seconds / 60:4.1f} min  {self.figures}  | {what:26} {outcome}")
            time.sleep(0 if mishap is NOTHING else RESET_S)

    @property
    def figures(self):
        counts = self.counts
        latest = [samples[-1][1] for samples in self.usage.values()]
        return (
            f"spoiled {counts['right']}/{counts['spoiled']} rightly refused, "
            f"clean {counts['refused']}/{counts['clean']} refused, "
            + ", ".join(f"{key} {sum(each[key] for each in latest):.0f}" for key in MAY_GROW)
        )

    def _draw(self, may_restart):
        """From shuffled decks, so that every mishap has its turn."""
        (kind,) = self.dice.choices(list(SHARES), SHARES.values())
        every = {"spoiling": SPOILING, "harmless": HARMLESS, "nothing": [NOTHING]}[kind]
        while True:
            deck = self._decks[kind] = self._decks[kind] or self.dice.sample(every, len(every))
            if not (mishap := deck.pop()).restarts or may_restart:
                return mishap

    def _get_ready(self):
        """As an operator would: wait, and repeat the check when the station asks for it."""
        while True:
            status = self.daemon.until(lambda s: s["state"] == "ready" or s["check_is_due"])
            if status["state"] == "ready":
                return status
            print(f"          Checking again. {status['reasons'][0]}")
            self.counts["checks"] += 1
            self.daemon.request("check")

    def _take(self, mishap, subject):
        length_s, calm_s = self.dice.uniform(*TAKE_S), self.dice.uniform(2, 4)
        if mishap.is_early:
            mishap.befall(self, subject)
        take_id = self.daemon.start(0, task=mishap.name)
        stop_s = time.monotonic() + length_s
        if not mishap.is_early:
            time.sleep(calm_s)
            mishap.befall(self, subject)
        time.sleep(max(1, stop_s - time.monotonic()))
        self.daemon.request("stop", outcome="success")
        told = self.daemon.verdict(take_id)
        if mishap.gates:
            events.append(self.daemon.station.site.run_dir, "clear")
        episode = oracle.read(Path(told["path"]))
        assert told["saved"] == episode.is_saved
        return episode

    def _judge(self, episode, mishap, subject):
        refusal = episode.refusal
        said = f"{refusal['name']}: {refusal['message']}" if refusal else "saved"
        if mishap.gates:
            is_right = bool(refusal) and refusal["name"] in mishap.gates and subject in said
            self.counts.update(spoiled=1, right=int(is_right), missed=int(episode.is_saved))
        else:
            is_right = episode.is_saved
            self.counts.update(clean=1, refused=int(not is_right))
            if is_right:
                episode.assert_unbroken()
        if is_right:
            episode.path.unlink()
            return said.partition(":")[0]
        # A starved host really does spoil takes, and this shows it.
        delays_ns = (each["host_ns"] - each["time_ns"] for each in episode.streams.values())
        late_s = max((delay_ns.max(initial=0) for delay_ns in delays_ns), default=0) / 1e9
        return f"WRONG, {said} Samples came up to {late_s:.1f} s late. See {episode.path}"


def growths(usage):
    for process, samples in usage.items():
        for key, allowed in MAY_GROW.items():
            early, late = (
                [each[key] for share, each in samples if start <= share < stop]
                for start, stop in (EARLY, LATE)
            )
            if early and late:
                typical = statistics.median if key == "memory_mb" else min
                yield process, key, typical(early), typical(late), allowed


def conclude(rig, minutes):
    counts, failures = rig.counts, []
    episodes = counts["spoiled"] + counts["clean"]
    print(f"\n{episodes} episodes in {minutes:g} min: {rig.figures}")
    print(f"{counts['missed']} spoiled ones saved; {counts['checks']} checks repeated")
    for process, key, early, late, allowed in growths(rig.usage):
        print(f"  {process:16} {key:12} {early:6.1f} to {late:6.1f}")
        failures += [f"{process} grows in {key}"] * (late > early + allowed)
    failures += ["too few episodes"] * (episodes < EPISODES_AN_HOUR * minutes / 60)
    failures += ["a spoiled episode was judged wrongly"] * (counts["right"] < counts["spoiled"])
    failures += ["1% or more of clean ones refused"] * (100 * counts["refused"] >= counts["clean"])
    failures += ["a traceback in the log"] * ("Traceback" in rig.daemon.log)
    failures += ["a process was left"] * bool(oracle.processes_of(rig.folder))
    print(f"FAILED: {'; '.join(failures)}." if failures else "Passed.")
    return bool(failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", type=float, nargs="?", default=60)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    rig = Rig(Path(tempfile.mkdtemp(prefix="rigd-soak-")), arguments.seed)
    print(f"The station is {rig.folder}, on {os.cpu_count()} cores.")
    try:
        rig.daemon.launch()
        rig.run(arguments.minutes * 60)
    finally:
        rig.daemon.close()
        has_failed = conclude(rig, arguments.minutes)
    if not (has_failed or rig.counts["refused"]):
        shutil.rmtree(rig.folder)
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
