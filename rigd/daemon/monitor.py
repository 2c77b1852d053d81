"""The process that measures skew and lag all the time, and watches each take as it is recorded."""

import time

from rigd.capture.recorder import disk_trouble
from rigd.daemon import topics
from rigd.daemon.child import Child
from rigd.daemon.live import Live, LiveTake
from rigd.daemon.orders import Orders
from rigd.episode.journal import Journal
from rigd.shift.moment import SECOND_NS
from rigd.shift.reports import MonitorReport
from rigd.timing.monitor import warm_up

POLL_S = 0.1


class Monitor:
    def __init__(self, child: Child) -> None:
        warm_up()
        self._child = child
        self._feed = topics.Subscriber(child.run_dir, child.station.devices, topics.FEED)
        self._live = Live(child.station)
        self._journals: dict[str, Journal] = {}
        self._report = MonitorReport()
        self._estimated_ns = 0

    def run(self) -> None:
        while self._child.is_running:
            orders, now_ns = self._child.orders(POLL_S), time.monotonic_ns()
            for message in self._feed.receive():
                self._live.hear(message)
            self._live.update(orders, now_ns)
            finished = dict(self._report.finished)
            self._journal()
            is_due = now_ns - self._estimated_ns >= SECOND_NS
            if is_due:
                self._estimate(orders, now_ns)
            if is_due or finished != self._report.finished:
                self._child.report(self._report)

    def _estimate(self, orders: Orders, now_ns: int) -> None:
        self._estimated_ns, report, live = now_ns, self._report, self._live
        report.measuring_since_ns = orders.measuring_since_ns
        report.cameras = live.cameras(orders.measuring_since_ns, now_ns)
        report.lags_ms = live.lags_ms()
        report.lost = {
            key: reason
            for key, take in live.takes.items()
            if take.span.stop_ns is None
            and (reason := report.lost.get(key) or live.why_lost(take, orders, now_ns))
        }

    def _journal(self) -> None:
        takes, report = self._live.takes, self._report
        report.finished = {key: cause for key, cause in report.finished.items() if key in takes}
        for key, take in takes.items():
            try:
                if key not in report.finished:
                    self._write(take)
            except OSError as error:
                report.finished[key] = disk_trouble(error)
            take.records.clear()
        for key in list(self._journals):
            if key in report.finished or key not in takes:
                self._journals.pop(key).close()

    def _write(self, take: LiveTake) -> None:
        key = take.span.id
        if key not in self._journals:
            self._journals[key] = self._child.open_journal(key)
        for record in take.records:
            self._journals[key].append(record)
        if take.is_over:
            self._journals[key].append({"type": "end", "counters": {}})
            self._report.finished[key] = None


if __name__ == "__main__":
    Monitor(Child()).run()
