"""The part of a camera's worker that converts, measures, tracks, watches and publishes frames."""

import contextlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rigd.capture.encoder import DepthEncoder, VideoEncoder
from rigd.capture.pixels import Picture, luma, to_i420, to_jpeg
from rigd.capture.recorder import PictureEncoder
from rigd.config.station import Station
from rigd.daemon import topics
from rigd.daemon.orders import Orders
from rigd.episode.durable import write_whole
from rigd.episode.rows import Rows
from rigd.errors import RigdError
from rigd.gates.pictures import PictureMeter, measure_depth
from rigd.shift.published import CornersMessage, PreviewMessage
from rigd.shift.reports import ViewReport
from rigd.store.store import Store
from rigd.timing.tracking import Tracker, shrink
from rigd_calib.board import Board
from rigd_calib.detect import Detector
from rigd_calib.errors import CalibError
from rigd_calib.sweep import sweep_jpeg
from rigd_calib.watch import BumpDetector, BumpStatus, make_reference, moved_px
from rigd_drivers.samples import Frame
from rigd_drivers.streams import CameraStream, DepthStream, Stream

NO_REFERENCE = BumpStatus("unknown", reason="changed")
BUMP_PERIOD_NS = 330_000_000  # Between two comparisons with the reference picture.
FINGERS_PERIOD_NS = 500_000_000  # Between two of a wrist camera's pictures for the monitor.
PREVIEW_PERIOD_NS = 66_000_000
PREVIEW_WIDTH = 640
CORNERS_PERIOD_NS = 125_000_000
SNAPSHOT_PERIOD_NS = 2_000_000_000


class BumpWatcher:
    """Compares a fixed camera's pictures with its reference picture, which it keeps on disk."""

    def __init__(self, folder: Path, reference: str, *, is_new: bool) -> None:
        """Keep references in `folder`. If `is_new`, the next picture becomes the reference."""
        self.reference = reference
        self.status: BumpStatus | None = None
        self.moved_px: float | None = None  # Since the reference before this one.
        self._path = folder / f"{reference}.png"
        self._is_new = is_new
        self._watch: BumpDetector | None = None
        self._fed_ns = 0

    def look(self, time_ns: int, grey: Picture, full_width: int) -> None:
        if abs(time_ns - self._fed_ns) < BUMP_PERIOD_NS:
            return
        self._fed_ns = time_ns
        if self.status is None:
            with contextlib.suppress(OSError, CalibError):
                self._watch = BumpDetector(self._picture(grey, full_width), full_width)
        self.status = self._watch.feed(time_ns, grey) if self._watch else NO_REFERENCE

    def _picture(self, grey: Picture, full_width: int) -> bytes:
        if self._is_new and not self._path.exists():
            for old in self._path.parent.glob("*.png"):
                self.moved_px = moved_px(old.read_bytes(), grey, full_width)
                old.unlink()
            write_whole(self._path, make_reference(grey))
        return self._path.read_bytes()


class FrameProcessor:
    """Does all that a worker does with a frame, except to stamp and to journal it."""

    def __init__(self, station: Station, publisher: topics.Publisher) -> None:
        self.problem: str | None = None
        self._video = station.video
        self._publisher = publisher
        self._trackers: defaultdict[str, Tracker] = defaultdict(Tracker)
        self._meters: defaultdict[str, PictureMeter] = defaultdict(PictureMeter)
        self._views_folder = Store(station.store_root).shifts / "views"
        self._bump_watchers: dict[str, BumpWatcher] = {}
        cameras = station.camera_streams.items() if station.check.watch else ()
        self._wrists = {name for name, camera in cameras if camera.arm}
        self._detectors: dict[str, Detector] = {}
        self._ticks: dict[tuple[str, str], int] = {}
        try:
            self.new_encoder(CameraStream(name="probe", width=640, height=480))
        except RigdError as error:
            self.problem = str(error)

    @property
    def views(self) -> dict[str, ViewReport]:
        return {
            name: ViewReport(
                reference=watcher.reference, moved_px=watcher.moved_px, **vars(watcher.status)
            )
            for name, watcher in self._bump_watchers.items()
            if watcher.status
        }

    def watch(self, camera: str, orders: Orders) -> None:
        """Watch a fixed camera against the reference picture that the orders name, if any."""
        reference, watcher = orders.references.get(camera), self._bump_watchers.get(camera)
        if reference is None or camera in self._wrists:
            self._bump_watchers.pop(camera, None)
        elif watcher is None or watcher.reference != reference:
            is_new = reference == orders.new_reference
            self._bump_watchers[camera] = BumpWatcher(
                self._views_folder / camera, reference, is_new=is_new
            )

    def new_encoder(self, stream: Stream) -> PictureEncoder:
        if isinstance(stream, CameraStream):
            return VideoEncoder(stream, self._video)
        return DepthEncoder()

    def pixels(self, frame: Frame, stream: Stream) -> NDArray[Any] | None:
        """The frame's pixels as its encoder takes them, or None if it is damaged."""
        assert isinstance(stream, CameraStream | DepthStream)
        is_depth = isinstance(stream, DepthStream)
        pixels = frame.pixels if is_depth else to_i420(frame)
        shape = (stream.height if is_depth else stream.height * 3 // 2, stream.width)
        return pixels if pixels is not None and pixels.shape == shape else None

    def forget(self, stream: str) -> None:
        self._trackers.pop(stream, None)
        self._meters.pop(stream, None)

    def look(self, stream: Stream, row: Rows, pixels: NDArray[Any], *, keeps_up: bool) -> Rows:
        """Publishes what subscribers want of a frame, and returns its row with its measures."""
        name, points, picture = stream.name, None, None
        if isinstance(stream, DepthStream):
            measures = measure_depth(pixels)
        else:
            grey = shrink(luma(pixels))
            measures = self._meters[name].measure(grey)
            if keeps_up:
                points = self._trackers[name].track(grey).pack()
                self._serve(name, time_ns := int(row.time_ns[0]), pixels)
                if name in self._wrists and self._is_due(
                    name, "fingers", time_ns // FINGERS_PERIOD_NS
                ):
                    picture = grey.shape[1], grey.tobytes()
            if watcher := self._bump_watchers.get(name):
                watcher.look(int(row.time_ns[0]), grey, pixels.shape[1])
        row = replace(row, measures={k: np.array([v], np.float64) for k, v in measures.items()})
        message = row.pack()
        if points is not None:
            message["points"] = points
        if picture is not None:
            message["picture"] = picture
        self._publisher.send(topics.FEED, message)
        return row

    def _serve(self, name: str, time_ns: int, i420: Picture) -> None:
        for topic in self._publisher.topics:
            if topic == topics.PREVIEW and self._is_due(name, topic, time_ns // PREVIEW_PERIOD_NS):
                jpeg = to_jpeg(i420, PREVIEW_WIDTH)
                preview = PreviewMessage(stream=name, time_ns=time_ns, type="preview", jpeg=jpeg)
                self._publisher.send(topic, preview)
            elif topic.startswith(topics.CORNERS) and self._is_due(
                name, topic, time_ns // CORNERS_PERIOD_NS
            ):
                self._publisher.send(topic, self._corners(topic, name, time_ns, luma(i420)))

    def _corners(self, topic: str, name: str, time_ns: int, grey: Picture) -> CornersMessage:
        spec = topic.removeprefix(topics.CORNERS).strip()
        if spec not in self._detectors:
            self._detectors = {spec: Detector(Board.parse(spec))}
        corners, size = self._detectors[spec].detect(grey), (grey.shape[1], grey.shape[0])
        found = CornersMessage(
            stream=name, time_ns=time_ns, type="corners", corners=corners, size=size
        )
        if self._is_due(name, "snapshot", time_ns // SNAPSHOT_PERIOD_NS):
            found["snapshot"] = sweep_jpeg(grey)
        return found

    def _is_due(self, name: str, topic: str, tick: int) -> bool:
        """Whether a new period has begun for this camera and topic.

        All cameras share the periods, so that they look at nearly the same instants.
        """
        is_due, self._ticks[name, topic] = self._ticks.get((name, topic)) != tick, tick
        return is_due
