"""The latency step with the real monitor and learner, on simulated time."""

import time
from pathlib import Path

import numpy as np

from rigd.config.station import station_from
from rigd.daemon.monitor_state import MonitorState
from rigd.daemon.orders import Orders
from rigd.episode.rows import Rows
from rigd.shift.health import MONITOR, Health
from rigd.shift.latency_step import LatencyStep
from rigd.shift.reports import SECOND_NS, MonitorReport
from rigd.shift.surveys.observations import Observations
from rigd.shift.surveys.rig import RigSurvey

BEGAN_NS = 1


class Waving:
    """`motions` are a footage's streams, and `cameras` each camera's stream and tracked frames.

    With `cores`, each learner has one, and is away for as long as it computes.
    """

    def __init__(self, table, motions, cameras, starts=None, calibration=None, cores=None):
        self.station = station_from(table, Path("station.toml"))
        self.health = Health(self.station)
        self.health.cores = cores or 1
        applied_ms = dict.fromkeys(self.station.camera_streams, 0)
        self.step = LatencyStep(self.station, self.health, applied_ms, starts or {})
        self.seconds, self.prompts, self.learning_s = 0, [], 0
        self._motions, self._is_timed = motions, bool(cores)
        self._frames = {stream.name: iter(frames) for stream, frames in cameras}
        self._monitor, self._seen = MonitorState(self.station), Observations()
        self._busy_until_s = dict.fromkeys(self.step.learners.values(), 0)
        self._surveys = {name: RigSurvey(self.station, calibration) for name in self._busy_until_s}
        for stream, *_ in (*motions, *cameras):
            self._send({"type": "stream", "stream": stream.model_dump(mode="json"), "since_ns": 0})

    def results(self):
        """Each camera's result, once the step has ended."""
        while (results := self._second()) is None:
            self.prompts.append(self.step.prompt.text)
        return {result.subject: result for result in results}

    def _second(self):
        self.seconds += 1
        now_ns = self.seconds * SECOND_NS
        self._feed(now_ns)
        self._monitor.update(Orders(), now_ns)
        cameras = self._monitor.cameras(BEGAN_NS, now_ns)
        self.health.receive(MONITOR, MonitorReport(cameras=cameras, measuring_since_ns=BEGAN_NS))
        self.step.update(BEGAN_NS, now_ns)
        for learner in self._surveys:
            self._learn(learner)
        return self.step.update(BEGAN_NS, now_ns)

    def _learn(self, learner):
        survey, until_s = self._surveys[learner], self._busy_until_s[learner]
        own = {c: order for c, order in self.step.orders.items() if order.learner == learner}
        while until_s < self.seconds:
            self.health.receive(learner, survey.report)
            began_s = time.process_time()
            survey.update(self._seen, own)
            self.learning_s += (took_s := time.process_time() - began_s)
            until_s = max(until_s, self.seconds - 0.5) + max(0.5, took_s * self._is_timed)
        if until_s <= self.seconds:
            self.health.receive(learner, survey.report)
        self._busy_until_s[learner] = until_s

    def _feed(self, now_ns):
        for stream, time_ns, rows in self._motions:
            if (due := (time_ns >= now_ns - SECOND_NS) & (time_ns < now_ns)).any():
                column = "position" if stream.kind == "joints" else "values"
                self._send(_rows(stream.name, time_ns[due], **{column: rows[due]}))
        for name, frames in self._frames.items():
            for time_ns, points in frames:
                self._send(_rows(name, [time_ns]) | {"points": points.pack()})
                if time_ns >= now_ns:
                    break

    def _send(self, message):
        self._monitor.receive(message)
        self._seen.receive(message)


def _rows(stream, time_ns, **vectors):
    time_ns = np.asarray(time_ns, np.int64)
    stamps = {"time_ns": time_ns, "host_ns": time_ns, "clock_error_ns": np.zeros_like(time_ns)}
    return Rows(stream, stamps | {k: np.asarray(v, float) for k, v in vectors.items()}).pack()
