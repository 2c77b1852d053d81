"""The process that files takes, and does the supervisor's other slow work."""

import logging
import math
import os
import time
from concurrent.futures import Future, ThreadPoolExecutor

from rigd.daemon.child import SupervisorLink
from rigd.daemon.guarded_jobs import GuardedJobs
from rigd.daemon.retimer import Retimer
from rigd.episode.reader import Episode
from rigd.episode.records import LateIncident
from rigd.gates.plugin_gates import PluginGates
from rigd.gates.verdict import Verdict
from rigd.shift.reports import Activity, FiledTake, FinalizerReport, filed_take
from rigd.store.filing import file_take
from rigd.store.store import Store
from rigd_drivers.host_clock import read_host_clock
from rigd_drivers.sim import events

log = logging.getLogger(__name__)

POLL_S = 0.1
BUSY_POLL_S = 0.01
RETRY_S = 3
HOST_CLOCK_PERIOD_S = 20
GOING_BACK = "Judging the latest takes by their run"
NICENESS = 5  # A verdict can wait for a frame, but not a frame for a verdict.


def file_and_describe(
    store: Store, take_id: str, plugin_gates: PluginGates | None = None
) -> FiledTake | None:
    """File a take, and return its verdict, or None if nothing had been recorded."""
    path = file_take(store, take_id, plugin_gates)
    if path is None:
        return None
    with Episode(path) as episode:
        verdict = Verdict.model_validate(episode.verdict)
    for error in (finding for finding in verdict.gates if finding.is_error):
        log.error("Take %s: %s", take_id, error.message)
    return filed_take(str(path), verdict)


def _diagnosis(error: Exception) -> tuple[str, str, float]:
    """Why a take was not filed, what to do, and how many seconds to wait before trying again."""
    if isinstance(error, OSError):
        return error.strerror or str(error), "Free some space, or check the disk.", RETRY_S
    if isinstance(error, MemoryError):
        return "out of memory", "Close other programs.", 10 * RETRY_S
    return repr(error), "Please report this.", math.inf


class Finalizer:
    """The finalizer's loop: it files the takes that the orders name, and reports on them."""

    def __init__(self, child: SupervisorLink) -> None:
        self._child = child
        self._report = FinalizerReport()
        # Filing stays on one thread, because malloc keeps each thread's freed memory apart.
        self._filer = ThreadPoolExecutor(1)
        self._job: tuple[str, Future[FiledTake | None]] | None = None
        self._retry_at_s: dict[str, float] = {}
        self._guarded = GuardedJobs()
        self._guarded.repeat("Reading the host's clock", self._read_host_clock, HOST_CLOCK_PERIOD_S)
        self._activity: Activity = "work"
        self._plugin_gates = PluginGates(child.station.plugin_set, pauses=True)
        self._plugin_problems: list[str] = []
        self._retimer = Retimer(child.store, child.station.name, self._plugin_gates)
        self._late: tuple[LateIncident, ...] = ()
        self._chores = self._filer.submit(self._do_chores)

    def run(self) -> None:
        while self._child.is_running:
            orders = self._child.orders(BUSY_POLL_S if self._job else POLL_S)
            self._late = orders.late_incidents
            self._simulate_operator(orders.activity)
            wanted, has_news = orders.to_file, self._collect()
            self._report.filed = {k: v for k, v in self._report.filed.items() if k in wanted}
            if self._job is None:
                self._begin([key for key in wanted if key not in self._report.filed])
            filing = self._job[0] if self._job else None
            if has_news or filing != self._report.filing or self._child.report_is_due:
                self._report.filing = filing
                if self._chores.done():
                    self._chores = self._filer.submit(self._do_chores)
                self._report.retimings, self._report.unsteady = self._retimer.findings
                self._report.troubles = (*self._plugin_problems, *self._guarded.problems)
                self._child.report(self._report)

    def _begin(self, take_ids: list[str]) -> None:
        # The newest first: its operator is waiting, and a backlog is from a crash or a full disk.
        for take_id in reversed(take_ids):
            if time.monotonic() >= self._retry_at_s.get(take_id, 0):
                self._job = (take_id, self._filer.submit(self._file, take_id))
                return

    def _file(self, take_id: str) -> FiledTake | None:
        """File a take, and go back over its run, so that its first verdict is after corrections."""
        filed = file_and_describe(self._child.store, take_id, self._plugin_gates)
        if filed:
            with self._guarded.guard(GOING_BACK):
                filed = self._retimer.after_filing(take_id, filed)
        return filed

    def _do_chores(self) -> None:
        self._load_plugins()
        with self._guarded.guard(GOING_BACK):
            self._retimer.go_back(self._late)

    def _collect(self) -> bool:
        if self._job is None or not self._job[1].done():
            return False
        (take_id, filing), self._job = self._job, None
        try:
            self._report.filed[take_id] = filing.result()
            self._report.problems.pop(take_id, None)
        except Exception as error:
            cause, fix, wait_s = _diagnosis(error)
            problem = f"Take {take_id} cannot be written yet ({cause}). Its journal is kept. {fix}"
            if self._report.problems.get(take_id) != problem:
                log.error(problem, exc_info=not isinstance(error, OSError))
            self._report.problems[take_id] = problem
            self._retry_at_s[take_id] = time.monotonic() + wait_s
        return True

    def _load_plugins(self) -> None:
        """Keeps the status's word on broken plugins current, so that no take is needed to tell."""
        with self._guarded.guard("Loading the plugins' gates"):
            causes = self._plugin_gates.load().problems.values()
            problems = [f"{cause} Until then, every take is refused." for cause in causes]
            for problem in set(problems) - set(self._plugin_problems):
                log.error(problem)
            self._plugin_problems = problems

    def _read_host_clock(self) -> None:
        host_clock, is_locked = {}, False  # A reading that fails must not leave an old lock.
        try:
            clock = read_host_clock(self._child.run_dir)
            host_clock, is_locked = clock.model_dump(mode="json"), clock.ptp_locked
        finally:
            self._report.host_clock, self._report.ptp_locked = host_clock, is_locked

    def _simulate_operator(self, activity: Activity) -> None:
        """On a simulated station, have the arms do what the shift check asks of the operator."""
        if activity != self._activity and self._child.station.is_simulated:
            with self._guarded.guard("Directing the simulated operator"):
                events.append(self._child.run_dir, activity)
                self._activity = activity


if __name__ == "__main__":
    os.nice(NICENESS)
    Finalizer(SupervisorLink()).run()
