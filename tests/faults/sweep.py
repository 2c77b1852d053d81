"""Runs with the shim preloaded: breaks a step at each of its calls to the disk, in a fork each."""

import errno
import os
import random
import shutil
import signal
import sys
import threading
import time
import traceback
from datetime import UTC, datetime
from pathlib import Path

from rigd.store.filing import file_take
from rigd.store.store import Store
from tests.episode.takes import TINY, journal
from tests.faults import oracle
from tests.faults.shim import Knobs
from tests.faults.size import IS_LONG

SLOW = {
    "cameras": {"top": TINY | {"fps": 5, "depth": True}},
    "arms": {"main": {"driver": "sim", "rate_hz": 5}},
    "preset": "webcam",
}
QUICK_POINTS = {"recording": 8, "filing": 21, "recovery": 6, "failing": 18}
DISK_REFUSED = 28


class Sweep:
    def __init__(self, root):
        self.root, self.before = root, root.with_name("before")
        self.knobs = Knobs.at(os.environ["FAULTS_KNOBS"])
        self.record(minute=0)
        self.recover()
        (self.earlier,) = oracle.shelved(root).values()
        self.whole, self.earlier_bytes = oracle.read(self.earlier), self.earlier.read_bytes()
        assert self.whole.is_saved, self.whole.refusal

    def record(self, minute=1, stop=True):
        started_at = datetime(2026, 3, 2 + minute, tzinfo=UTC)
        journal(self.root, seconds=0.6, table=SLOW, stop=stop, started_at=started_at)
        while any(thread.name == "journal" for thread in threading.enumerate()):
            time.sleep(0.001)

    def recover(self):
        for take_id in Store(self.root).unfinished():
            file_take(Store(self.root), take_id)

    def run(self, step, break_at, count, is_saved):
        """`is_saved` is None where the point decides. Returns how many points broke the step."""
        drop_reserves(self.root)
        shutil.copytree(self.root, self.before)
        rows = self._journalled()
        with self.knobs.armed():
            assert self._in_fork(step) == 0
        kinds, broken = self.knobs.kinds.decode(), 0
        assert set(kinds) >= set("wtsrm"), f"The shim misses calls: it saw only {set(kinds)}."
        points = _choose(kinds, count)
        for point in points:
            shutil.rmtree(self.root)
            shutil.copytree(self.before, self.root)
            with self.knobs.armed(**break_at(point)):
                status = self._in_fork(step)
            assert status in (0, -signal.SIGKILL, DISK_REFUSED), f"Call {point} gave {status}."
            broken += status != 0
            self._check(rows or self._journalled(), is_saved)
        assert broken > len(points) / 3
        print(f"{broken} points, of {len(kinds)}: nothing lost.")

    def _journalled(self):
        return next((oracle.journalled(take) for take in self.root.glob("journal/*")), {})

    def _check(self, rows, is_saved):
        assert all(map(oracle.is_sealed, oracle.shelved(self.root).values()))
        self.recover()
        assert not any(self.root.glob("journal/*"))
        assert self.earlier.read_bytes() == self.earlier_bytes
        new = [oracle.read(p) for p in oracle.shelved(self.root).values() if p != self.earlier]
        assert len(new) == 1 if rows else len(new) <= 1
        for episode in new:
            episode.assert_holds(rows, self.whole.meta["stop_ns"])
            assert is_saved in (None, episode.is_saved)
            if episode.is_saved:
                assert episode.content == self.whole.content
            else:
                assert episode.refusal["name"] == "complete"

    def _in_fork(self, step):
        if (pid := os.fork()) == 0:
            try:
                step()
                os._exit(0)
            except OSError as error:
                os._exit(DISK_REFUSED if error.errno == self.knobs.error else 1)
            finally:
                traceback.print_exc()
                os._exit(1)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _choose(kinds, count):
    """The quick form prefers syncs, renames and such, since most calls are writes."""
    points = range(1, len(kinds) + 1)
    if IS_LONG:
        return points
    dice = random.Random(1)
    rare = [point for point in points if kinds[point - 1] not in "wt"]
    chosen = dice.sample(rare, min(len(rare), count * 2 // 3))
    return chosen + dice.sample(points, count - len(chosen))


def drop_reserves(root):
    """Without them, journals are quick to copy."""
    for path in root.rglob("*.journal"):
        path.write_bytes(path.read_bytes().rstrip(b"\0") + bytes(64))


def kill(point):
    return {"kill_at": point}


def fail(point):
    return {"fail_from": point, "error": (errno.ENOSPC, errno.EROFS, errno.EIO)[point // 2 % 3]}


def main(root):
    for phase, count in QUICK_POINTS.items():
        print(f"\n{phase}: ", end="", flush=True)
        sweep = Sweep(Path(root))
        if phase == "recording":
            sweep.run(sweep.record, kill, count, is_saved=None)
        else:
            sweep.record(stop=phase != "recovery")
            break_at = fail if phase == "failing" else kill
            sweep.run(sweep.recover, break_at, count, phase != "recovery")
        for folder in (sweep.root, sweep.before):
            shutil.rmtree(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
