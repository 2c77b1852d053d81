"""The process that measures skew and lag all the time, and watches each take as it is recorded."""

import time
from functools import partial

from rigd.daemon import topics
from rigd.daemon.child import Child
from rigd.daemon.live import Live
from rigd.daemon.orders import Orders
from rigd.episode.spool import Spool
from rigd.shift.moment import SECOND_NS
from rigd.shift.reports import MonitorReport
from rigd.timing.monitor import warm_up

POLL_S = 0.1
LAGS_PERIOD_NS = 5 * SECOND_NS


class Monitor:
    def __init__(self, child: Child) -> None:
        warm_up()
        self._child = child
        self._feed = topics.Subscriber(child.run_dir, child.station.devices, topics.FEED)
        self._live = Live(child.station)
        self._spools: dict[str, Spool] = {}
        self._report = MonitorReport()
        self._estimated_ns = self._lags_due_ns = 0

    def run(self) -> None:
        while self._child.is_running:
            orders, now_ns = self._child.orders(POLL_S), time.monotonic_ns()
            for message in self._feed.receive():
                self._live.hear(message)
            self._live.update(orders, now_ns)
            finished = dict(self._report.finished)
            is_due = now_ns - self._estimated_ns >= SECOND_NS or self._has_alarm()
            self._journal()
            if is_due:
                self._estimate(orders, now_ns)
            if is_due or finished != self._report.finished:
                self._child.report(self._report)

    def _has_alarm(self) -> bool:
        takes = self._live.takes.values()
        return any(record["type"] == "alarm" for take in takes for record in take.records)

    def _estimate(self, orders: Orders, now_ns: int) -> None:
        self._estimated_ns, report, live = now_ns, self._report, self._live
        report.measuring_since_ns = orders.measuring_since_ns
        report.cameras = live.cameras(orders.measuring_since_ns, now_ns)
        if now_ns >= self._lags_due_ns or not any(report.lags_ms.values()):
            self._lags_due_ns, report.lags_ms = now_ns + LAGS_PERIOD_NS, live.lags_ms()
        report.lost = {
            key: reason
            for key, take in live.takes.items()
            if take.span.stop_ns is None
            and (reason := report.lost.get(key) or live.why_lost(take, orders, now_ns))
        }

    def _journal(self) -> None:
        takes = self._live.takes
        for key in self._spools.keys() - takes.keys():
            self._spools.pop(key).close()
        for key, take in takes.items():
            if key not in self._spools:
                self._spools[key] = Spool(partial(self._child.open_journal, key))
            for record in take.records:
                self._spools[key].append(record)
            take.records.clear()
            if take.is_over:
                self._spools[key].end({})
        self._report.finished = {k: s.problem for k, s in self._spools.items() if s.is_done}


if __name__ == "__main__":
    Monitor(Child()).run()
