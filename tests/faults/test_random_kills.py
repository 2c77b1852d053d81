"""`kill -9` at random moments, across the processes of a daemon that records take after take."""

import contextlib
import math
import os
import random
import signal
import time
from collections import Counter

from rigd.errors import RigdError
from tests.daemon.station import eventually, running
from tests.faults import oracle
from tests.faults.size import IS_LONG

LONG_KILLS = 200
VICTIMS = ("rigd", "top", "main", "rigd-monitor", "rigd-finalizer")
TAKE_S = 0.6
CYCLE_S = 2.0  # A take, its margin, and its filing.


class Trial:
    def __init__(self, daemon):
        self.daemon = daemon
        self.stops_ns = {}  # By take. No later than the daemon's own.
        self.saved = {}  # What the daemon reported as saved, with the bytes of each.
        self.spoiled = set()  # The takes in which a process that records was killed.
        self.copies = daemon.folder / "copies"

    def record_and_kill(self, kills_s):
        """Record a take, and kill each process at its number of seconds after the start."""
        pids = self.daemon.until("ready")["processes"]
        take_id, began_s = self.daemon.start(0), time.monotonic()
        for victim, at_s in sorted(kills_s.items(), key=lambda kill: kill[1]):
            if at_s > TAKE_S and take_id not in self.stops_ns:
                time.sleep(max(0, began_s + TAKE_S - time.monotonic()))
                self._stop(take_id)
            time.sleep(max(0, began_s + at_s - time.monotonic()))
            self._note_what_is_there()
            os.kill(pids[victim], signal.SIGKILL)
            if take_id not in self.stops_ns and victim != "rigd-finalizer":
                self.spoiled.add(take_id)
        if "rigd" in kills_s:
            self.daemon.process.wait()
            eventually(lambda: not oracle.processes_of(self.daemon.folder), "the children to end")
            self._note_what_is_there()
            self.daemon.launch()
            return
        self.daemon.until(
            lambda status: all(status["processes"].get(v, pids[v]) != pids[v] for v in kills_s)
        )
        if take_id not in self.stops_ns:
            eventually(lambda: oracle.journalled(self.daemon.folder / "journal" / take_id))
            self._note_what_is_there()
            self._stop(take_id)

    def check(self):
        store = self.daemon.folder
        eventually(lambda: not any(store.glob("journal/*")), "every take to be filed")
        self._note_what_is_there()
        episodes = {key: oracle.read(path) for key, path in oracle.shelved(store).items()}
        journalled = {f.name: rows for f in self.copies.iterdir() if (rows := oracle.journalled(f))}
        assert self.saved and self.spoiled & journalled.keys(), "The kills met nothing."
        assert all(episodes[key].path.read_bytes() == data for key, data in self.saved.items())
        assert not any(episodes[key].is_saved for key in self.spoiled & episodes.keys())
        for key, rows in journalled.items():
            episodes[key].assert_holds(rows, self.stops_ns.get(key, math.inf))
        for episode in episodes.values():
            if episode.is_saved:
                episode.assert_unbroken()
        return Counter(e.refusal["name"] if e.refusal else "saved" for e in episodes.values())

    def _stop(self, take_id):
        self.stops_ns[take_id] = time.monotonic_ns()
        self.daemon.request("stop", outcome="success")

    def _note_what_is_there(self):
        """A second link to each journal keeps all that it ever gets from being deleted."""
        store = self.daemon.folder
        with contextlib.suppress(FileNotFoundError):
            for journal in store.glob("journal/*/*.journal"):
                copy = self.copies / journal.parent.name / journal.name
                copy.parent.mkdir(parents=True, exist_ok=True)
                if not copy.exists():
                    copy.hardlink_to(journal)
        with contextlib.suppress(RigdError):
            for told in self.daemon.request("status")["episodes"]:
                if told["saved"]:
                    self.saved.setdefault(
                        told["id"], oracle.shelved(store)[told["id"]].read_bytes()
                    )
        assert all(map(oracle.is_sealed, oracle.shelved(store).values()))


def kills_by_take(dice):
    """The quick form kills each process once, and in pairs, which start again side by side."""
    if IS_LONG:
        victims = dice.sample(VICTIMS * (LONG_KILLS // len(VICTIMS)), LONG_KILLS)
        return [{victim: dice.uniform(0, CYCLE_S)} for victim in victims]
    return [
        {victim: dice.uniform(0, TAKE_S) for victim in ("top", "rigd-monitor")},
        {victim: dice.uniform(TAKE_S, CYCLE_S) for victim in ("main", "rigd-finalizer")},
        {"rigd": dice.uniform(0, CYCLE_S)},
    ]


def test_no_kill_loses_an_episode_or_a_record_or_leaves_a_process(tmp_path):
    takes = kills_by_take(random.Random(0))
    with running(tmp_path) as daemon:
        daemon.begin_shift()
        trial = Trial(daemon)
        assert daemon.take(TAKE_S)["saved"]
        for kills_s in takes:
            trial.record_and_kill(kills_s)
        assert daemon.take(TAKE_S)["saved"]
        verdicts = trial.check()
    assert not oracle.processes_of(tmp_path)
    print(f"\n{sum(map(len, takes))} kills, and nothing lost. Verdicts: {dict(verdicts)}")
