"""The monitor's part that watches wrist cameras for knocks, and keeps their fingers on disk."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from rigd.config.station import Station
from rigd.daemon.orders import Orders
from rigd.episode.durable import write_whole
from rigd.episode.rows import Rows
from rigd.plugins import call_in_thread
from rigd.shift.check_validity import is_state
from rigd.shift.published import TopicMessage
from rigd.shift.reports import SECOND_NS, ViewReport
from rigd.store.store import Store
from rigd.timing.frames import Points
from rigd.timing.knocks.turns import turn_between
from rigd.timing.knocks.watch import KnockWatch
from rigd.timing.rig.learned import CameraModel
from rigd_calib.errors import CalibError
from rigd_calib.fingers import Knock
from rigd_calib.looks import dump_looks, load_looks
from rigd_drivers.streams import STREAM, JointStream, SignalStream

FILE_NAME = "fingers.json"
SAVE_PERIOD_NS = 30 * SECOND_NS


class WristWatcher:
    """Watches one camera all the time, so that a check's own motion shows a knock from before it.

    A knock counts against takes only while the orders name a reference. Otherwise it is told with
    the next reference, as a fixed camera's is.
    """

    def __init__(self, arm: str, path: Path) -> None:
        self.watch = KnockWatch(arm)
        self._path = path
        self._reference: str | None = None
        self._reference_ns = 0
        self._turned_deg: float | None = None  # Before this reference,
        self._untold_deg: float | None = None  # and since the last one ended.
        self._model: CameraModel | None = None  # In the orders,
        self._last_model: CameraModel | None = None  # and the last that was.
        self._saved, self._saved_ns = b"", 0
        with suppress(OSError, CalibError):
            self.watch.remember(*load_looks(path.read_bytes()))

    @property
    def view(self) -> ViewReport | None:
        if self._reference is None:
            return None
        report = partial(ViewReport, reference=self._reference, moved_deg=self._turned_deg)
        if knock := self.watch.knock:
            since_ns = max(knock.since_ns, self._reference_ns)
            state = "moved" if knock.is_sure else "shaken"
            return report(state=state, turn_deg=knock.size_deg, since_ns=since_ns)
        if (lost_ns := self.watch.lost_since_ns) is not None:
            return report(state="unknown", reason="changed", since_ns=lost_ns)
        return (
            report(state="unknown", reason="plain")
            if self.watch.is_blind
            else report(state="steady")
        )

    def update(self, reference: str | None, model: CameraModel | None, now_ns: int) -> None:
        if model != self._model:
            # A check learns the camera as it is, which would hide a knock that was not yet proven.
            if (turn := turn_between(self._last_model, model)) is not None:
                self._note_turn(Knock(turn, now_ns, now_ns, is_sure=True))
            self._model, self._last_model = model, model or self._last_model
            self.watch.use(model, now_ns)
        knock = self.watch.solve()
        is_new = reference not in (None, self._reference)
        if knock and (is_new or (knock.is_sure and reference is None)):
            self._untold_deg = knock.size_deg
            self.watch.start_again(now_ns)
        if is_new:
            self._turned_deg, self._untold_deg = self._untold_deg, None
            self._reference_ns = now_ns
        self._reference = reference
        if is_new or now_ns - self._saved_ns > SAVE_PERIOD_NS:
            self._save(now_ns)

    def _note_turn(self, knock: Knock) -> None:
        if self._reference is None:
            self._untold_deg = knock.size_deg
        elif not (self.watch.knock and self.watch.knock.is_sure):
            self.watch.knock = knock

    def _save(self, now_ns: int) -> None:
        fingers = self.watch.fingers
        content = dump_looks(fingers.size, fingers.looks) if fingers else self._saved
        if content != self._saved:
            call_in_thread(0, partial(write_whole, self._path, content))  # A disk may stall.
        self._saved, self._saved_ns = content, now_ns


class WristWatchers:
    """Gives the workers' messages and the supervisor's orders to each wrist camera's watcher."""

    def __init__(self, station: Station) -> None:
        folder = Store(station.store_root).shifts / "views"
        self._watchers = {
            name: WristWatcher(camera.arm, folder / name / FILE_NAME)
            for name, camera in station.camera_streams.items()
            if camera.arm and station.check.watch
        }
        self._states: dict[str, JointStream | SignalStream] = {}

    @property
    def views(self) -> dict[str, ViewReport]:
        return {name: view for name, each in self._watchers.items() if (view := each.view)}

    def receive(self, message: TopicMessage) -> None:
        if not self._watchers:
            return
        match message["type"]:
            case "stream":
                stream = STREAM.validate_python(message["stream"])
                if isinstance(stream, JointStream | SignalStream) and is_state(stream):
                    self._states[stream.name] = stream
            case "rows" if state := self._states.get(message["stream"]):
                rows = Rows.unpack(message)
                values = rows.columns["position" if state.kind == "joints" else "values"]
                for watcher in self._watchers.values():
                    watcher.watch.add_rows(state, rows.time_ns, values)
            case "rows" if message["stream"] in self._watchers and "points" in message:
                watch = self._watchers[message["stream"]].watch
                time_ns = int(Rows.unpack(message).time_ns[0])
                watch.add_frame(time_ns, Points.unpack(message["points"]))
                if picture := message.get("picture"):
                    width, grey = picture
                    watch.add_picture(time_ns, np.frombuffer(grey, np.uint8).reshape(-1, width))
            case "incident" if message["incident"]["kind"] == "seam":
                for watcher in self._watchers.values():
                    watcher.watch.cut()

    def update(self, orders: Orders, now_ns: int) -> None:
        for name, watcher in self._watchers.items():
            learned, reference = orders.learned.get(name), orders.references.get(name)
            if reference is not None and reference == orders.new_reference:
                watcher.watch.forget_unseen(now_ns)
            watcher.update(reference, learned.model if learned else None, now_ns)
