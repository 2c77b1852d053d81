"""Shifts of real episodes whose camera has a known skew. Its windows come from simulated tracks."""

import shutil
from datetime import timedelta
from functools import cache

from rigd.daemon.finalizer import file_and_describe
from rigd.daemon.retimer import Retimer
from rigd.episode.durable import append_line
from rigd.episode.ids import new_id
from rigd.episode.journal import encode, read_journal
from rigd.episode.meta import CheckResult, Latency, Meta
from rigd.gates.plugin_gates import PluginGates
from rigd.plugins import Plugins
from rigd.shift.shift_log import Checked, Ended, Started
from rigd.store.store import TAKE_JOURNAL, Store
from tests.episode.takes import LEAD_IN_S, TINY, journal
from tests.fleet.stores import MORNING, rigd
from tests.timing.world import Case, simulate

SHIFT = "20260302T080000000Z-00000000"
SECONDS, EVERY_S, LATENCY_MS, MOTIONS = 8, 12, 45, 3
# The pictures are too small to be sharp, and are not those that the windows came from.
GATES = {gate: {"effect": "none"} for gate in ("blur", "camera_skew")}


@cache
def _journals(folder):
    cameras = {"top": TINY | {"depth": True}}
    take_id = journal(folder, SECONDS, cameras, {"gates": GATES})
    return Store(folder).journals / take_id


@cache
def _windows(motion, **case):
    take = simulate(Case(seed=motion, seconds=LEAD_IN_S + SECONDS + 0.5, **case))
    return [window.pack() | {"camera": "top"} for window in take.windows()]


def _check(at, latency_ms):
    figures = {"latency_ms": latency_ms, "interval_ms": [latency_ms - 3, latency_ms + 3]}
    return CheckResult(
        part="latency", subject="top", verdict="pass", figures=figures, checked_at=at
    )


class Shift:
    """Files takes as the finalizer does. Without `live`, nothing goes back over them."""

    def __init__(self, root, cache_folder, live=True):
        self.root, self.store, self.ids, self.now = root, Store(root), [], MORNING
        self._journals, self._live = _journals(cache_folder / "slips"), live
        self._log(Started(at=self.now, shift=SHIFT, station="station", operator="op1"))
        self.check(LATENCY_MS)
        self.restart()

    def restart(self):
        self.retimer = Retimer(self.store, self._meta().station, PluginGates(Plugins()))

    def check(self, latency_ms):
        self.result, self.latency_ms = _check(self.now, latency_ms), latency_ms
        self._log(
            Checked(at=self.now, boot_id="boot", uptime_ns=0, fingerprint="", result=self.result)
        )
        self.now += timedelta(seconds=EVERY_S)

    def end(self):
        self._log(Ended(at=self.now))

    def take(self, skew_ms=0, meta=None, ending=None, **case):
        """Files a take, and returns what the operator is told of it."""
        latency = Latency(
            latency_ms=self.latency_ms, source="measured", measured_at=self.result.checked_at
        )
        changes = {"id": new_id(self.now), "started_at": self.now, "check": (self.result,)}
        changes |= {"latencies": {"top": latency}} | (meta or {})
        described = self._meta().model_copy(update=changes)
        folder = shutil.copytree(self._journals, self.store.journals / described.id)
        begin, *rest = read_journal(folder / TAKE_JOURNAL)
        rest += [{"type": "amend", "changes": ending or {}}]
        records = [begin | {"meta": described.model_dump_json()}, *rest]
        (folder / TAKE_JOURNAL).write_bytes(b"".join(map(encode, records)))
        windows = _windows(len(self.ids) % MOTIONS, skew_ms=skew_ms, **case)
        records = [{"type": "windows", "windows": windows}, {"type": "end", "counters": {}}]
        (folder / "rigd-monitor.0.journal").write_bytes(b"".join(map(encode, records)))
        self.ids.append(described.id)
        self.now += timedelta(seconds=EVERY_S)
        filed = file_and_describe(self.store, described.id)
        return self.retimer.after_filing(described.id, filed) if self._live else filed

    def rigd(self, command, *arguments):
        return rigd(command, self.root, *arguments)

    def states(self, address=None):
        """For each take, whether it is saved, and its correction or else 0."""
        rows = rigd("ls", address or self.root, "--json").json
        return [(r["saved"], r["corrections"].get("top", {}).get("skew_ms", 0)) for r in rows]

    def _meta(self):
        return Meta.model_validate_json(
            next(iter(read_journal(self._journals / TAKE_JOURNAL)))["meta"]
        )

    def _log(self, entry):
        append_line(self.store.shifts / f"{SHIFT}.jsonl", entry.model_dump_json())
