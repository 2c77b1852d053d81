"""The monitor's state: recent rows, each camera's windows, and open takes. It does no I/O."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import inf

from rigd.config.station import Station
from rigd.daemon.orders import Orders
from rigd.episode.records import EvidenceRecord, SkewChangeFields, TakeSpan
from rigd.episode.rows import Rows, join
from rigd.gates.recording import Incident, Recording, Session
from rigd.shift.check_validity import is_state
from rigd.shift.published import TopicMessage
from rigd.shift.reports import SECOND_NS, CameraReport
from rigd.timing.change import ChangeAlarm
from rigd.timing.estimate import estimate, picture_match
from rigd.timing.frames import Points
from rigd.timing.lag import lags_of
from rigd.timing.monitor import SkewMonitor
from rigd.timing.results import PictureMatch, Skew, SkewChange
from rigd.timing.rig.learned import LearnedCamera
from rigd.timing.window import Window, within
from rigd_drivers.series import Series
from rigd_drivers.streams import STREAM, JointStream, SignalStream, Stream

ROWS_NS = 10 * SECOND_NS
MAX_BATCHES = 100
LIVE_NS = 30 * SECOND_NS  # Also how far before a take its evidence reaches.
CHECK_NS = 70 * SECOND_NS
BEHIND_NS = 2_500_000_000  # A stream that is further behind than this has a gap.
HEARD_NS = 1_500_000_000  # A worker repeats its descriptions three times in this.
JOINTS_AFTER_NS = 600_000_000  # The last window of a take needs joints from after it.
RETIMING_NS = SECOND_NS  # For so long after a new latency, rows may have either.
FOREVER_NS = 1 << 62


@dataclass
class _CameraWindows:
    since_ns: int = 0
    steady_since_ns: int = 0  # Since its clock and the joints' were last in doubt.
    changed_ns: int = 0
    windows: list[Window] = field(default_factory=list)  # Since the last change.
    alarm: ChangeAlarm = field(default_factory=ChangeAlarm)

    def add(self, window: Window) -> None:
        change = self.alarm.add(window)
        self.changed_ns = change.time_ns if change else self.changed_ns
        oldest_ns = change.time_ns if change else window.stop_ns - CHECK_NS
        self.windows = [kept for kept in (*self.windows, window) if kept.start_ns >= oldest_ns]

    def since(self, start_ns: int) -> Skew:
        return estimate(within(self.windows, start_ns, FOREVER_NS))

    def match(self, span: TakeSpan) -> PictureMatch:
        return picture_match(within(self.windows, span.start_ns, FOREVER_NS), Skew())


@dataclass
class LiveTake:
    """An open take, with its evidence that has yet to be journalled."""

    span: TakeSpan
    records: list[EvidenceRecord]
    # Its own test sees only its own windows: a slip that ended before it is not its concern.
    alarms: defaultdict[str, ChangeAlarm] = field(default_factory=lambda: defaultdict(ChangeAlarm))
    changes: dict[str, SkewChange] = field(default_factory=dict)
    is_over: bool = False

    def add(self, window: Window) -> None:
        self.records.append({"type": "windows", "windows": [window.pack()]})
        if within([window], self.span.start_ns, self.span.stop_ns or FOREVER_NS):
            change = self.alarms[window.camera].add(window)
            if change and window.camera not in self.changes:
                self.changes[window.camera] = change
                fields = SkewChangeFields(
                    kind=change.kind, size_ms=change.size_ms, time_ns=change.time_ns
                )
                self.records.append({"type": "alarm", "camera": window.camera, "change": fields})


class MonitorState:
    """What the monitor knows from the workers' messages and the supervisor's orders."""

    def __init__(self, station: Station) -> None:
        self.takes: dict[str, LiveTake] = {}
        self._station = station
        on_wrists = [name for name, camera in station.camera_streams.items() if camera.arm]
        self._skew = SkewMonitor(wrist_cameras=on_wrists)
        self._cameras = {name: _CameraWindows() for name in station.camera_streams}
        self._timings: dict[str, tuple[float, LearnedCamera | None]] = {}
        self._retimed_ns = -RETIMING_NS
        self._streams: dict[str, Stream] = {}
        self._since_ns: dict[str, int] = {}
        self._clock_limits_ms: dict[str, float] = {}
        self._rows: defaultdict[str, list[Rows]] = defaultdict(list)
        self._incidents: deque[Incident] = deque(maxlen=64)
        self._lags_ms: dict[str, float | None] = {}
        self._arrived: set[str] = set()  # The streams with rows since the last update,
        self._described: set[str] = set()  # and those with a description.
        self._described_ns: dict[str, int] = {}
        self._quiet_since_ns: dict[str, int] = {}

    def receive(self, message: TopicMessage) -> None:
        match message["type"]:
            case "stream":
                stream = STREAM.validate_python(message["stream"])
                self._described.add(stream.name)
                if self._since_ns.get(stream.name) != message["since_ns"]:
                    self._restart(stream, message["since_ns"])
            case "rows" if message["stream"] in self._streams:
                self._add(Rows.unpack(message), message.get("points"))
            case "incident":
                self._incidents.append(incident := Incident(**message["incident"]))
                if incident.kind == "seam" and incident.stream:
                    self._skew.cut(incident.stream)

    def update(self, orders: Orders, now_ns: int) -> None:
        back = {name for name in self._described if not self._is_heard(name, now_ns)}
        self._quiet_since_ns |= dict.fromkeys(self._arrived | back, now_ns)
        self._described_ns |= dict.fromkeys(self._described, now_ns)
        self._arrived, self._described = set(), set()
        self._follow_timings(orders, now_ns)
        self.takes = {span.id: self.takes.get(span.id) or self._open(span) for span in orders.takes}
        self._add_windows(self._skew.solve())
        for span in orders.takes:
            take = self.takes[span.id]
            take.span = span
            if span.stop_ns and not take.is_over and self._has_all_of(span.stop_ns, now_ns):
                for camera in self._cameras:
                    self._add_windows(self._skew.flush(camera, span.stop_ns))
                take.is_over = True

    def cameras(self, measuring_since_ns: int | None, now_ns: int) -> dict[str, CameraReport]:
        return {
            name: CameraReport(
                since_ns=camera.since_ns,
                live=camera.since(now_ns - LIVE_NS),
                in_check=camera.since(max(measuring_since_ns, camera.steady_since_ns))
                if measuring_since_ns
                else None,
                steady_since_ns=max(camera.since_ns, camera.steady_since_ns, camera.changed_ns),
            )
            for name, camera in self._cameras.items()
        }

    def lags_ms(self) -> dict[str, float | None]:
        self._lags_ms = lags_of(self._series(self._joints))
        return self._lags_ms

    def recent_recording(self, take: LiveTake, orders: Orders, now_ns: int) -> Recording | None:
        """The last seconds of the take, for the live gates. None until every stream has begun."""
        known_ns = (self._known_until_ns(name, now_ns) for name in self._station.required_streams)
        stop_ns = min(known_ns, default=now_ns)
        oldest_ns = max(now_ns - ROWS_NS + 2 * SECOND_NS, self._retimed_ns + RETIMING_NS)
        start_ns = max(take.span.start_ns, oldest_ns)
        if stop_ns <= start_ns:
            return None
        session = Session(None, None, None, self._station.required_streams, orders.followed_arms)
        return Recording(
            start_ns=start_ns,
            stop_ns=stop_ns,
            streams=self._series(n for n in self._rows if n in session.required_streams),
            skews={name: Skew(change=change) for name, change in take.changes.items()},
            lags_ms=self._lags_ms,
            matches={name: camera.match(take.span) for name, camera in self._cameras.items()},
            incidents=tuple(i for i in self._incidents if i.time_ns >= take.span.start_ns),
            session=session,
        )

    def _known_until_ns(self, name: str, now_ns: int) -> int:
        """The time up to which a stream's rows, or their absence, are known.

        Rows that a stalled worker still holds are late, and no gap.
        """
        heard_ns = self._heard_until_ns([name])
        is_quiet = now_ns - self._quiet_since_ns.get(name, 0) > BEHIND_NS
        is_silent = is_quiet and self._is_heard(name, now_ns)
        return max(heard_ns, now_ns - BEHIND_NS) if is_silent else heard_ns

    def _is_heard(self, name: str, now_ns: int) -> bool:
        return now_ns - self._described_ns.get(name, 0) < HEARD_NS

    def _follow_timings(self, orders: Orders, now_ns: int) -> None:
        """Begin a camera's windows afresh when its latency or its learned rig changes.

        Its worker's word of that may come after a take has opened, and borrowed the old ones.
        """
        for name, camera in self._cameras.items():
            timing = (orders.latencies_ms.get(name, 0), orders.learned.get(name))
            if timing != self._timings.get(name, (0, None)):
                self._timings[name], self._retimed_ns = timing, now_ns
                self._skew.use(name, orders.learned.get(name))
                self._cameras[name] = _CameraWindows(max(now_ns, camera.since_ns))

    def _restart(self, stream: Stream, since_ns: int) -> None:
        if self._streams.get(stream.name) != stream:
            self._rows.pop(stream.name, None)
        self._streams[stream.name], self._since_ns[stream.name] = stream, since_ns
        self._skew.cut(stream.name)
        rules = self._station.rules
        is_gated = rules.effect("clock", stream.name) == "refuse"
        self._clock_limits_ms[stream.name] = rules.limit("clock", stream.name) if is_gated else inf
        for name in self._timed_by(stream):
            self._cameras[name] = _CameraWindows(max(since_ns, self._cameras[name].since_ns))

    def _timed_by(self, stream: Stream) -> list[str]:
        """The cameras whose skew rests on this stream's stamps."""
        return [name for name in self._cameras if is_state(stream) or name == stream.name]

    def _is_unsteady(self, stream: Stream, rows: Rows) -> bool:
        """Whether a stream's clock mapping is too uncertain to measure latency with.

        On a busy host, a young mapping takes a queue's delay for part of the latency.
        """
        error_ms = rows.columns["clock_error_ns"][-1] / 1e6
        return stream.clock_source == "device" and error_ms > self._clock_limits_ms[stream.name]

    def _add(self, rows: Rows, points: list[bytes] | None) -> None:
        self._arrived.add(rows.stream)
        stream, recent = self._streams[rows.stream], self._rows[rows.stream]
        recent.append(rows)
        if len(recent) > MAX_BATCHES:
            self._recent(rows.stream)
        if self._is_unsteady(stream, rows):
            for name in self._timed_by(stream):
                self._cameras[name].steady_since_ns = int(rows.columns["host_ns"][-1])
        if isinstance(stream, JointStream):
            self._skew.add_joints(stream, rows.time_ns, rows.columns["position"])
        elif isinstance(stream, SignalStream):
            self._skew.add_joints(stream, rows.time_ns, rows.columns["values"])
        elif points is not None:
            self._skew.add_frame(stream.name, int(rows.time_ns[0]), Points.unpack(points))

    def _open(self, span: TakeSpan) -> LiveTake:
        take = LiveTake(span, [])
        for camera in self._cameras.values():
            for window in within(camera.windows, span.start_ns - LIVE_NS, FOREVER_NS):
                take.add(window)
        return take

    def _add_windows(self, windows: Sequence[Window]) -> None:
        for window in windows:
            camera = self._cameras[window.camera]
            # One that was waiting when its camera was cut has the old latency in it.
            if within([window], camera.since_ns, FOREVER_NS):
                camera.add(window)
                for take in self.takes.values():
                    if not take.is_over:
                        take.add(window)

    def _has_all_of(self, stop_ns: int, now_ns: int) -> bool:
        joints = [
            name
            for name, stream in self._streams.items()
            if name in self._station.required_streams
            and (stream.kind == "joints" or is_state(stream))
        ]
        return now_ns > stop_ns + BEHIND_NS or (
            self._heard_until_ns(list(self._cameras)) >= stop_ns
            and self._heard_until_ns(joints) >= stop_ns + JOINTS_AFTER_NS
        )

    def _heard_until_ns(self, names: Sequence[str]) -> int:
        latest = (int(rows[-1].time_ns[-1]) if (rows := self._rows[name]) else 0 for name in names)
        return min(latest, default=FOREVER_NS)

    @property
    def _joints(self) -> list[str]:
        return [name for name, stream in self._streams.items() if stream.kind == "joints"]

    def _series(self, names: Iterable[str]) -> dict[str, Series]:
        return {name: self._recent(name) for name in names if self._rows[name]}

    def _recent(self, name: str) -> Series:
        """A stream's last ROWS_NS. Its batches are replaced by their join, to join none twice."""
        rows = join(self._rows[name])
        host_ns = rows.columns["host_ns"]
        rows = rows.select(slice(int((host_ns >= host_ns[-1] - ROWS_NS).argmax()), None))
        self._rows[name][:] = [rows]
        return Series(self._streams[name], rows.columns, rows.measures)
