"""The process of one device: it stamps, journals and publishes what the device delivers."""

import logging
import os
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from rigd.capture.opening import open_device
from rigd.capture.reader import DeviceLost, DeviceReader
from rigd.capture.recorder import Batch, PictureEncoder, Recorder
from rigd.capture.stamper import Stamper
from rigd.capture.stats import CpuEstimate, StreamStats
from rigd.daemon import topics
from rigd.daemon.child import SupervisorLink
from rigd.daemon.logs import one_line
from rigd.daemon.orders import Orders
from rigd.episode.records import incident_record
from rigd.episode.rows import Rows
from rigd.errors import RigdError
from rigd.gates.recording import Incident
from rigd.shift.published import TopicMessage
from rigd.shift.reports import DeviceReport, StreamReport, ViewReport
from rigd_drivers.device import Item
from rigd_drivers.samples import LIGHT_CHANGED, TWO_PUBLISHERS, Frame, Reading, Sample, Trouble
from rigd_drivers.streams import DepthStream, Stream

log = logging.getLogger(__name__)

POLL_S = 0.05
# Samples cost far less in batches. With the journal's sync, this bounds what a power cut loses.
GATHER_S = 0.075
HURRIED_GATHER_S = 0.015  # While somebody waits for a preview or a verdict.
TROUBLE_SHOWN_NS = 10_000_000_000
CONFLICT_NS = 2_000_000_000  # The tap repeats its complaint every second.
BACKLOG_NS = 1_000_000_000  # Beyond it tracking is shed, so that recording keeps up.


@dataclass
class OpenStream:
    """One stream's state, since its device last described it."""

    stamper: Stamper
    opened_ns: int
    unbroken_since_ns: int  # Since it opened, or its latency changed.
    latency_ms: float = 0
    stats: StreamStats = field(default_factory=StreamStats)

    @property
    def stream(self) -> Stream:
        return self.stamper.stream


class Worker:
    def __init__(self, child: SupervisorLink) -> None:
        station, name = child.station, child.name
        self._child = child
        self._streams: dict[str, OpenStream] = {}
        self._others = set(station.required_streams) - set(station.devices[name].streams(name))
        self._counters: Counter[str] = Counter()
        self._troubles: dict[str, tuple[int, str]] = {}
        self._problem: str | None = None
        self._publisher = topics.Publisher(child.run_dir, name)
        self._processor = None
        if name in station.cameras:  # Joints need neither OpenCV nor PyAV.
            from rigd.daemon.frame_processor import FrameProcessor

            self._processor = FrameProcessor(station, self._publisher)
        self._recorder = Recorder(child.open_journal, self._new_encoder)
        self._cpu = CpuEstimate(self._new_encoder)
        self._driver_title = station.driver_title(name)
        self._reader = DeviceReader(partial(open_device, station, name), station.must_flow(name))

    def run(self) -> None:
        reported_news, is_stuck = None, False
        while self._child.is_running:
            items = self._reader.take(POLL_S)
            now_ns, orders = time.monotonic_ns(), self._child.orders()
            self._publisher.refresh()
            self._follow(orders)
            self._handle(items)
            self._recorder.follow(orders.takes, now_ns)
            is_idle = not (orders.takes or orders.survey)
            self._cpu.tick(now_ns, time.process_time_ns(), is_idle=is_idle)
            # After a stall of the whole process, the reader's thread has yet to run.
            was_stuck, is_stuck = is_stuck, self._reader.is_stuck and not items
            if was_stuck and is_stuck:
                self._exit_for_hang()
            news = (list(self._recorder.finished), [view.state for view in self._views().values()])
            if self._child.report_is_due or news != reported_news:
                reported_news = news
                self._report()
            self._publisher.flush()
            hurries = self._publisher.is_watched or any(span.stop_ns for span in orders.takes)
            spent_s = (time.monotonic_ns() - now_ns) / 1e9
            time.sleep(max(0, (HURRIED_GATHER_S if hurries else GATHER_S) - spent_s))
        if not self._reader.close():
            log.warning("%s hangs as it closes the device.", self._driver_title)

    def _views(self) -> dict[str, ViewReport]:
        return self._processor.views if self._processor else {}

    def _follow(self, orders: Orders) -> None:
        for name, opened in self._streams.items():
            if self._processor:
                self._processor.watch(name, orders)
            if (latency_ms := _latency_ms(opened.stream, orders)) != opened.latency_ms:
                self._recorder.shift(name, _ns(opened.latency_ms) - _ns(latency_ms))
                opened.latency_ms, opened.unbroken_since_ns = latency_ms, time.monotonic_ns()
                self._publish_description(opened)

    def _handle(self, items: Sequence[Item | DeviceLost]) -> None:
        readings: defaultdict[str, list[Sample]] = defaultdict(list)
        for item in items:
            if isinstance(item, Reading):
                readings[item.stream].append(item)
                continue
            self._add_readings(readings)  # They came before this item.
            if isinstance(item, Frame):
                self._add_frame(item)
            elif isinstance(item, Trouble):
                self._count(item.counter, item.message)
                if item.counter == LIGHT_CHANGED and self._child.orders().between_shifts:
                    self._reader.reopen()
                elif item.counter == TWO_PUBLISHERS:
                    now_ns = time.monotonic_ns()
                    self._note(Incident(now_ns, item.stream, "cut_short", item.message))
            elif isinstance(item, DeviceLost):
                self._lose(item)
            else:
                self._describe(item)
        self._add_readings(readings)

    def _describe(self, stream: Stream) -> None:
        if stream.name in self._others:
            self._count("name_taken", f"Another device has a stream {stream.name}. Rename one.")
            return
        now_ns = time.monotonic_ns()
        earlier = self._streams.get(stream.name)
        if earlier and earlier.stream.clock_source != stream.clock_source:
            sources = f"from {earlier.stream.clock_source} to {stream.clock_source} time"
            self._note(Incident(now_ns, stream.name, "clock_changed", f"It went {sources}."))
        elif earlier:
            self._note(Incident(now_ns, stream.name, "reopened", "It was opened again."))
        latency_ms = _latency_ms(stream, self._child.orders())
        self._streams[stream.name] = OpenStream(Stamper(stream), now_ns, now_ns, latency_ms)
        self._restart_history(self._streams[stream.name])
        self._cpu.forget(stream.name)
        for warning in stream.warnings:
            log.warning(one_line(warning))

    def _restart_history(self, opened: OpenStream) -> None:
        self._recorder.forget(opened.stream.name)
        if self._processor:
            self._processor.forget(opened.stream.name)
        self._publish_description(opened)

    def _add_readings(self, readings: dict[str, list[Sample]]) -> None:
        """Take each stream's readings out of `readings`, as one batch."""
        while readings:
            name, samples = readings.popitem()
            if opened := self._streams.get(name):
                rows = self._stamp(opened, samples)
                self._recorder.add(Batch(opened.stream, rows))
                self._publish(rows.pack())

    def _add_frame(self, frame: Frame) -> None:
        opened = self._streams[frame.stream]
        assert self._processor
        pixels = self._processor.pixels(frame, opened.stream)
        if pixels is None:
            self._count("damaged_frames", "It sent a damaged picture. Check its cable.")
            return
        if isinstance(opened.stream, DepthStream) and opened.stream.camera in self._streams:
            opened.stamper.camera = self._streams[opened.stream.camera].stamper
        rows = self._stamp(opened, [frame])
        keeps_up = time.monotonic_ns() - frame.stamp.host_ns < BACKLOG_NS
        rows = self._processor.look(opened.stream, rows, pixels, keeps_up=keeps_up)
        self._recorder.add(Batch(opened.stream, rows, pixels))
        try:
            if not self._processor.problem:
                self._cpu.time_encoding(opened.stream, pixels)
        except RigdError as error:  # An encoder may open at one size, and not at another.
            self._processor.problem = str(error)

    def _stamp(self, opened: OpenStream, samples: Sequence[Sample]) -> Rows:
        rows, incidents = opened.stamper.stamp(samples, _ns(opened.latency_ms))
        dropped = opened.stats.dropped
        opened.stats.add(rows)
        if isinstance(samples[0], Reading) and (missing := opened.stats.dropped - dropped):
            advice = "Check its connection, and its publisher's log."
            self._count("missing_samples", f"{rows.stream} is missing samples. {advice}", missing)
        for incident in incidents:
            self._note(incident)
            if incident.kind == "clock_reset":
                # The constant of a new mapping is not the old one's.
                opened.opened_ns = opened.unbroken_since_ns = time.monotonic_ns()
                self._publish_description(opened)
            if self._processor:
                self._processor.forget(opened.stream.name)
        if self._problem:
            self._problem = None
            log.info("Samples are flowing again.")
        return rows

    def _note(self, incident: Incident) -> None:
        self._recorder.note(incident)
        self._publisher.send(topics.FEED, incident_record(incident))

    def _count(self, counter: str, message: str, amount: int = 1) -> None:
        self._counters[counter] += amount
        self._recorder.count(counter, amount)
        if counter not in self._troubles:
            log.warning(one_line(message))
        self._troubles[counter] = (time.monotonic_ns(), message)

    def _lose(self, lost: DeviceLost) -> None:
        if lost.message != self._problem:
            log.warning(one_line(lost.message))
            for name in self._streams:
                self._note(Incident(lost.time_ns, name, "device_lost", lost.message))
        self._problem = lost.message

    def _exit_for_hang(self) -> None:
        message = f"{self._driver_title} hangs, so it is being started again."
        self._lose(DeviceLost(time.monotonic_ns(), message))
        self._report()
        self._publisher.flush()
        time.sleep(POLL_S)  # Lets the report leave. An orderly exit could hang in the driver too.
        os._exit(1)

    def _report(self) -> None:
        if overflowed := self._reader.overflowed - self._counters["overload"]:
            message = "The computer cannot keep up, and drops samples. Lower a size or a rate."
            self._count("overload", message, overflowed)
        oldest_ns = time.monotonic_ns() - TROUBLE_SHOWN_NS
        self._troubles = {k: v for k, v in self._troubles.items() if v[0] > oldest_ns}
        streams, views = {}, self._views()
        for name, opened in self._streams.items():
            self._publish_description(opened)  # For subscribers that have just come.
            streams[name] = StreamReport(
                description=opened.stream,
                opened_ns=opened.opened_ns,
                latest_ns=opened.stats.latest_ns,
                rate_hz=opened.stats.rate_hz,
                dropped=opened.stats.dropped,
                clock_error_ms=opened.stats.clock_error_ms,
                latency_ms=opened.latency_ms,
                view=views.get(name),
            )
        self._child.report(
            DeviceReport(
                streams=streams,
                problem=self._problem or self._lasting_problem(),
                troubles=tuple(message for _, message in self._troubles.values()),
                counters=self._counters,
                cores=self._cpu.cores,
                finished=self._recorder.finished,
            )
        )

    def _lasting_problem(self) -> str | None:
        seen_ns, conflict = self._troubles.get(TWO_PUBLISHERS, (0, ""))
        if time.monotonic_ns() - seen_ns < CONFLICT_NS:
            return conflict
        return self._processor.problem if self._processor else None

    def _publish_description(self, opened: OpenStream) -> None:
        stream = opened.stream.model_dump(mode="json")
        self._publish({"type": "stream", "stream": stream, "since_ns": opened.unbroken_since_ns})

    def _publish(self, message: TopicMessage) -> None:
        for topic in (topics.FEED, topics.JOINTS):
            self._publisher.send(topic, message)

    def _new_encoder(self, stream: Stream) -> PictureEncoder:
        assert self._processor
        return self._processor.new_encoder(stream)


def _ns(duration_ms: float) -> int:
    return round(duration_ms * 1e6)


def _latency_ms(stream: Stream, orders: Orders) -> float:
    camera = stream.camera if isinstance(stream, DepthStream) else stream.name
    return orders.latencies_ms.get(camera, 0)


if __name__ == "__main__":
    Worker(SupervisorLink()).run()
