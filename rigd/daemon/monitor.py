"""The process that measures skew and lag all the time, and watches each take as it is recorded."""

import logging
import time
from concurrent.futures import Future
from functools import partial

from rigd.daemon import topics
from rigd.daemon.child import SupervisorLink
from rigd.daemon.monitor_state import LiveTake, MonitorState
from rigd.daemon.orders import Orders
from rigd.daemon.wrist_watch import WristWatchers
from rigd.episode.journal import BackgroundJournal
from rigd.gates.judge import final_refusals
from rigd.gates.plugin_gates import PluginGates
from rigd.gates.recording import Recording
from rigd.gates.rules import Rules
from rigd.gates.verdict import Finding
from rigd.plugins import Plugins, call_in_thread
from rigd.shift.reports import SECOND_NS, MonitorReport
from rigd.timing.monitor import warm_up

log = logging.getLogger(__name__)

POLL_S = 0.1
LAGS_PERIOD_NS = 5 * SECOND_NS


class LivePluginGates:
    """Runs the plugins' live gates from a thread, so that a slow one delays only its own answer.

    One that cannot run does not call the take lost. The finalizer refuses it, and a rejudge can
    then admit it whole.
    """

    def __init__(self, plugins: Plugins) -> None:
        self._gates = PluginGates(plugins, live=True, pauses=True)
        self._take_id: str | None = None
        self._answer: Future[list[Finding]] = call_in_thread(0, self._load)
        self._logged: set[str] = set()

    def why_lost(self, take_id: str, recording: Recording, rules: Rules) -> str | None:
        """Asks about this recording, and gives the answer about the one before."""
        if not self._answer.done():
            return None
        is_answered = take_id == self._take_id and not self._answer.exception()
        findings = self._answer.result() if is_answered else []
        self._take_id = take_id
        self._answer = call_in_thread(0, partial(self._gates.findings, recording, rules))
        for finding in findings:
            if finding.is_error and finding.name not in self._logged:
                self._logged.add(finding.name)
                log.error("During take %s: %s", take_id, finding.message)
        return next((finding.message for finding in findings if finding.is_final), None)

    def _load(self) -> list[Finding]:
        self._gates.load()
        return []


class Monitor:
    """The monitor's loop: it feeds its state, journals each take's evidence, and reports."""

    def __init__(self, child: SupervisorLink) -> None:
        warm_up()
        self._child = child
        self._feed = topics.Subscriber(child.run_dir, child.station.devices, topics.FEED)
        self._state = MonitorState(child.station)
        self._wrists = WristWatchers(child.station)
        self._plugin_gates = LivePluginGates(child.station.plugin_set)
        self._journals: dict[str, BackgroundJournal] = {}
        self._report = MonitorReport()
        self._estimated_ns = self._lags_due_ns = 0

    def run(self) -> None:
        while self._child.is_running:
            orders, now_ns = self._child.orders(POLL_S), time.monotonic_ns()
            for message in self._feed.receive():
                self._state.receive(message)
                self._wrists.receive(message)
            self._state.update(orders, now_ns)
            self._wrists.update(orders, now_ns)
            views, self._report.views = self._report.views, self._wrists.views
            finished = dict(self._report.finished)
            is_due = now_ns - self._estimated_ns >= SECOND_NS or self._has_alarm()
            self._journal()
            if is_due:
                self._estimate(orders, now_ns)
            if is_due or (finished, views) != (self._report.finished, self._report.views):
                self._child.report(self._report)

    def _has_alarm(self) -> bool:
        takes = self._state.takes.values()
        return any(record["type"] == "alarm" for take in takes for record in take.records)

    def _estimate(self, orders: Orders, now_ns: int) -> None:
        self._estimated_ns, report, state = now_ns, self._report, self._state
        report.measuring_since_ns = orders.measuring_since_ns
        report.cameras = state.cameras(orders.measuring_since_ns, now_ns)
        if now_ns >= self._lags_due_ns or not any(report.lags_ms.values()):
            self._lags_due_ns, report.lags_ms = now_ns + LAGS_PERIOD_NS, state.lags_ms()
        report.lost = {
            key: reason
            for key, take in state.takes.items()
            if take.span.stop_ns is None
            and (reason := report.lost.get(key) or self._why_lost(take, orders, now_ns))
        }

    def _why_lost(self, take: LiveTake, orders: Orders, now_ns: int) -> str | None:
        """Why the take can no longer be saved, if a live gate says so."""
        if not (recording := self._state.recent_recording(take, orders, now_ns)):
            return None
        rules = Rules(self._child.station.preset, self._child.station.gates, orders.task_gates)
        if refusals := final_refusals(recording, rules):
            return refusals[0].message
        return self._plugin_gates.why_lost(take.span.id, recording, rules)

    def _journal(self) -> None:
        takes = self._state.takes
        for key in self._journals.keys() - takes.keys():
            self._journals.pop(key).close()
        for key, take in takes.items():
            if key not in self._journals:
                self._journals[key] = self._child.open_journal(key)
            for record in take.records:
                self._journals[key].append(record)
            take.records.clear()
            if take.is_over:
                self._journals[key].end({})
        self._report.finished = {k: j.problem for k, j in self._journals.items() if j.is_done}


if __name__ == "__main__":
    Monitor(SupervisorLink()).run()
