"""The state machine on simulated time, with reports as a healthy station would send them."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from rigd.config.station import station_from
from rigd.daemon.supervisor import orders_of
from rigd.episode.meta import CheckResult
from rigd.gates.verdict import Verdict
from rigd.shift.health import FINALIZER, MONITOR, SURVEYOR
from rigd.shift.machine import StateMachine
from rigd.shift.reports import (
    SECOND_NS,
    CameraReport,
    DeviceReport,
    FinalizerReport,
    LearnerReport,
    Learning,
    Moment,
    MonitorReport,
    StreamReport,
    SurveyReport,
    ViewReport,
    filed_take,
)
from rigd.timing.results import Skew, half_width_ms
from rigd.timing.rig.learned import LearnedCamera
from rigd_drivers.streams import CameraStream, Hardware, JointStream

TICK_NS = SECOND_NS // 4
NO_MODEL = LearnedCamera(why_no_model="No arm's model is known.")
TABLE = {
    "cameras": {"top": {"driver": "sim"}, "wrist": {"driver": "sim", "arm": "main"}},
    "arms": {"main": {"driver": "sim"}},
}


class MemoryWriter:
    """A ShiftWriter that keeps everything in memory."""

    def __init__(self):
        self.takes, self.ended, self.labels, self.entries = {}, set(), [], []
        self.notes = []

    def begin_take(self, meta, calibration):
        self.takes[meta.id] = meta.model_dump()

    def amend_take(self, take_id, changes):
        assert take_id not in self.ended
        self.takes[take_id] |= changes

    def end_take(self, take_id):
        self.ended.add(take_id)

    def label(self, episode_id, labels, by):
        self.labels.append((episode_id, labels.outcome))

    def log(self, shift_id, entry):
        self.entries.append(entry)

    def note(self, note):
        self.notes.append(note)


class Bench:
    def __init__(self, **tables):
        self.now = Moment(100 * SECOND_NS, 0, datetime(2026, 3, 2, 9, tzinfo=UTC), "boot")
        self.written = MemoryWriter()
        self.latency_ms = {"top": 45, "wrist": 31}
        self.half_width_ms = {"top": 3, "wrist": 3}
        self.unknown = {}  # A camera's reason for having no number.
        self.applied = {}  # Each camera's latency, and since when.
        self.learns = {}  # What the learner makes of a camera, if not NO_MODEL.
        self.silent = set()  # Devices, or learners.
        self.views = {}
        self.clock_error_ms = {}
        self.survey_verdicts = {}
        self.calibration = None
        self.free_bytes = 10**12
        self.worker_cores = 0
        self.saves = True
        self.finalizer = {}  # More fields of its report.
        self.streams = {
            name: CameraStream(name=name, width=64, height=48, rate_hz=30)
            for name in self.latency_ms
        }
        for role in ("leader", "command", "state"):
            joints = {"role": role, "arm": "main", "names": ["a"], "units": ["rad"]}
            self.streams[f"main_{role}"] = JointStream(name=f"main_{role}", **joints)
        self.restart(**tables)

    def restart(self, **tables):
        self.station = station_from(TABLE | tables, Path("/station/station.toml"))
        self.machine = StateMachine(
            self.station, self.written, list(self.written.entries), {}, self.now
        )
        self.opened_ns = dict.fromkeys(self.streams, self.now.station_ns)
        self.wait(0.5)

    def reopen(self, stream, **hardware):
        self.opened_ns[stream] = self.now.station_ns
        self.streams[stream] = self.streams[stream].model_copy(
            update={"hardware": Hardware(**hardware)}
        )

    def jump(self, **changes):
        self.now = replace(self.now, **changes)
        return self.wait(0.25)

    def wait(self, seconds):
        for _ in range(round(seconds * SECOND_NS / TICK_NS)):
            self.now = replace(
                self.now,
                station_ns=self.now.station_ns + TICK_NS,
                wall=self.now.wall + timedelta(microseconds=TICK_NS // 1000),
            )
            self._report(orders_of(self.machine))
            self.machine.update(self.now)
        return self.machine.state

    def begin_shift(self):
        self.machine.start_shift("op1", None)
        return self.finish_check()

    def check(self, what=None):
        self.machine.check(what)
        return self.finish_check()

    def finish_check(self):
        """The parts that were checked, each with its subject."""
        while self.wait(0.25) == "checking":
            pass
        return {
            (result.part, result.subject) for result in self.machine.shifts.latest_check.results
        }

    @property
    def said(self):
        return [announcement["kind"] for announcement in self.machine.announcer.recent]

    @property
    def reasons(self):
        return " ".join(self.machine.reasons)

    def _report(self, orders):
        health = self.machine.health
        health.free_bytes = self.free_bytes
        self.machine.shifts.validity.calibration = self.calibration
        finished = {
            span.id: None for span in orders.takes if span.is_past(self.now.station_ns - SECOND_NS)
        }
        for device, settings in self.station.devices.items():
            if device not in self.silent:
                streams = {name: self._stream(name, orders) for name in settings.streams(device)}
                report = DeviceReport(streams=streams, finished=finished, cores=self.worker_cores)
                health.receive(device, report)
        cameras = {name: self._camera(name, orders) for name in orders.latencies_ms}
        since_ns = orders.measuring_since_ns
        report = MonitorReport(cameras=cameras, measuring_since_ns=since_ns, finished=finished)
        report.views = {"wrist": view} if (view := self._view("wrist", orders)) else {}
        health.receive(MONITOR, report)
        for learner in {order.learner for order in orders.to_learn.values()} - self.silent:
            learnings = {
                name: Learning(
                    since_ns=order.since_ns,
                    is_settled=half_width_ms(cameras[name].live) <= 10 / 3,
                    learned=self.learns.get(name, NO_MODEL),
                    skew=cameras[name].live,
                )
                for name, order in orders.to_learn.items()
                if order.learner == learner
            }
            health.receive(learner, LearnerReport(cameras=learnings))
        filed = dict.fromkeys(orders.to_file, filed_take("", Verdict(saved=self.saves, gates=())))
        health.receive(FINALIZER, FinalizerReport(filed=filed, **self.finalizer))
        if survey := orders.survey:
            verdict = self.survey_verdicts.get(survey.part, "pass")
            results = [
                CheckResult(part=survey.part, subject=s, verdict=verdict)
                for s in ([None] if survey.part == "sync" else survey.subjects)
            ]
            health.receive(SURVEYOR, SurveyReport(since_ns=survey.since_ns, results=results))

    def _stream(self, name, orders):
        return StreamReport(
            description=self.streams[name],
            opened_ns=self.opened_ns[name],
            latest_ns=self.now.station_ns,
            latency_ms=orders.latencies_ms.get(name, 0),
            clock_error_ms=self.clock_error_ms.get(name, 0),
            view=None if name == "wrist" else self._view(name, orders),
        )

    def _view(self, name, orders):
        reference = orders.references.get(name)
        view = {"reference": reference, "state": "steady"} | self.views.get(name, {})
        return reference and ViewReport(**view)

    def _camera(self, name, orders):
        skew_ms, half_ms = (
            self.latency_ms[name] - orders.latencies_ms[name],
            self.half_width_ms[name],
        )
        skew = Skew(skew_ms, (skew_ms - half_ms, skew_ms + half_ms), followed_arms=("main",))
        skew = Skew(reason=self.unknown[name]) if name in self.unknown else skew
        if self.applied.get(name, (None,))[0] != orders.latencies_ms[name]:
            self.applied[name] = (orders.latencies_ms[name], self.now.station_ns)
        since_ns = max(self.opened_ns[name], self.opened_ns["main_state"], self.applied[name][1])
        return CameraReport(since_ns=since_ns, live=skew, in_check=skew, steady_since_ns=since_ns)
