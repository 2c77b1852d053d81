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
from tests.faults.size import quick_or_long

KILLS = quick_or_long(5, 200)
VICTIMS = ("rigd", "top", "main", "rigd-monitor", "rigd-finalizer")
TAKE_S = 0.6
CYCLE_S = 2.0  # A take, its margin, and its filing.


class Trial:
    def __init__(self, daemon):
        self.daemon = daemon
        self.stops_ns = {}  # By take. No later than the daemon's own.
        self.saved = {}  # What the daemon reported as saved, with the bytes of each.
        self.copies = daemon.folder / "copies"

    def record_and_kill(self, victim, after_s):
        pid = self.daemon.until("ready")["processes"][victim]
        take_id = self.daemon.start(min(after_s, TAKE_S))
        if after_s > TAKE_S:
            self._stop(take_id)
            time.sleep(after_s - TAKE_S)
        self._note_what_is_there()
        os.kill(pid, signal.SIGKILL)
        if victim == "rigd":
            self.daemon.process.wait()
            eventually(lambda: not oracle.processes_of(self.daemon.folder), "the children to end")
            self._note_what_is_there()
            self.daemon.launch()
        else:
            self.daemon.until(lambda status: status["processes"].get(victim, pid) != pid)
            if after_s <= TAKE_S:
                self._stop(take_id)

    def check(self):
        store = self.daemon.folder
        eventually(lambda: not any(store.glob("journal/*")), "every take to be filed")
        self._note_what_is_there()
        episodes = {key: oracle.read(path) for key, path in oracle.shelved(store).items()}
        assert all(episodes[key].path.read_bytes() == data for key, data in self.saved.items())
        for folder in self.copies.iterdir():
            if rows := oracle.journalled(folder):
                episodes[folder.name].assert_holds(rows, self.stops_ns.get(folder.name, math.inf))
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


def test_no_kill_loses_an_episode_or_a_record_or_leaves_a_process(tmp_path):
    dice = random.Random(1)
    victims = dice.sample(VICTIMS * (KILLS // len(VICTIMS)), KILLS)
    with running(tmp_path) as daemon:
        daemon.begin_shift()
        trial = Trial(daemon)
        assert daemon.take(TAKE_S)["saved"]
        for victim in victims:
            trial.record_and_kill(victim, dice.uniform(0, CYCLE_S))
        assert daemon.take(TAKE_S)["saved"]
        verdicts = trial.check()
    assert not oracle.processes_of(tmp_path)
    print(f"\n{KILLS} kills, and nothing lost. Verdicts: {dict(verdicts)}")
