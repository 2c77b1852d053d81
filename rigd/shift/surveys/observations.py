"""What the workers have published since a survey began."""

from collections import defaultdict, deque
from collections.abc import Iterable

import numpy as np

from rigd.episode.rows import Rows, join
from rigd.shift.published import TopicMessage
from rigd.timing.arms.models import Motion
from rigd.timing.frames import MAX_GAP_NS, Points
from rigd.timing.rig.footage import Footage
from rigd.timing.tracking import shrink
from rigd_calib.arms.kinematics import flange_track
from rigd_calib.sweep import CameraSweep, Detection, FlangeTrack, JointTrack, Sweep, SweepPicture
from rigd_drivers.series import Series
from rigd_drivers.streams import STREAM, CameraStream, JointStream, SignalStream, Stream

SNAPSHOTS = 5


class Observations:
    def __init__(self) -> None:
        self.streams: dict[str, Stream] = {}
        self._rows: defaultdict[str, list[Rows]] = defaultdict(list)
        self._frames: defaultdict[str, list[tuple[int, Points]]] = defaultdict(list)
        self._seams_ns: defaultdict[str, list[int]] = defaultdict(list)
        self._detections: defaultdict[str, list[Detection]] = defaultdict(list)
        self._snapshots: defaultdict[str, deque[SweepPicture]] = defaultdict(
            lambda: deque(maxlen=SNAPSHOTS)
        )

    def receive(self, message: TopicMessage) -> None:
        match message["type"]:
            case "stream":
                stream = STREAM.validate_python(message["stream"])
                if self.streams.setdefault(stream.name, stream) != stream:
                    self.streams[stream.name] = stream
                    for heard in (self._rows, self._frames, self._detections, self._snapshots):
                        heard.pop(stream.name, None)
            case "rows":
                self._rows[message["stream"]].append(rows := Rows.unpack(message))
                if "points" in message:
                    frame = (int(rows.time_ns[0]), Points.unpack(message["points"]))
                    self._frames[rows.stream].append(frame)
            case "incident" if (incident := message["incident"])["kind"] == "seam":
                self._seams_ns[incident["stream"] or ""].append(incident["time_ns"])
            case "corners":
                name, corners = message["stream"], message["corners"]
                if corners:
                    self._detections[name].append((message["time_ns"], corners))
                if "snapshot" in message:
                    self._snapshots[name].append(SweepPicture(message["snapshot"], corners))

    def series(self, name: str) -> Series | None:
        if name not in self.streams or not self._rows[name]:
            return None
        (rows,) = self._rows[name] = [join(self._rows[name])]
        return Series(self.streams[name], rows.columns, rows.measures)

    def motions(self) -> list[Motion]:
        """The rows of every joint stream, and of every signal that is a part of an arm's state."""
        return [
            (stream, series.columns["time_ns"], series.columns[column])
            for name, stream in self.streams.items()
            if isinstance(stream, JointStream)
            or (isinstance(stream, SignalStream) and stream.role == "state")
            if (series := self.series(name))
            for column in ["position" if stream.kind == "joints" else "values"]
        ]

    def latest_ns(self, camera: str) -> int:
        return self._frames[camera][-1][0] if self._frames[camera] else 0

    def footages(self, camera: str, start_ns: int, stop_ns: int) -> list[Footage]:
        """A camera's tracked frames in that span, cut at each gap, and where a replay looped."""
        stream = self.streams.get(camera)
        frames = [frame for frame in self._frames[camera] if start_ns <= frame[0] < stop_ns]
        if not frames or not isinstance(stream, CameraStream):
            return []
        time_ns = np.array([time_ns for time_ns, _ in frames])
        loops = np.searchsorted(self._seams_ns[camera], time_ns, "right")
        cuts = 1 + np.flatnonzero((np.abs(np.diff(time_ns)) > MAX_GAP_NS) | (np.diff(loops) > 0))
        motions = self.motions()
        height, width = shrink(np.zeros((stream.height, stream.width), np.uint8)).shape
        spans = zip([0, *cuts], [*cuts, len(frames)], strict=True)
        return [Footage(frames[first:stop], motions, (width, height)) for first, stop in spans]

    def sweep(self, cameras: Iterable[str]) -> Sweep:
        footage = {
            name: CameraSweep(
                (stream.width, stream.height),
                self._detections[name],
                stream.hardware.serial,
                tuple(self._snapshots[name]),
            )
            for name in cameras
            if isinstance(stream := self.streams.get(name), CameraStream)
        }
        return Sweep(footage, self._joint_tracks(), self._flange_tracks())

    def _joint_tracks(self) -> dict[str, JointTrack]:
        joints = [stream for stream in self.streams.values() if isinstance(stream, JointStream)]
        tracks = {}
        # An arm's longest state comes last and wins, since its gripper may have a stream too.
        for stream in sorted(joints, key=lambda stream: len(stream.names)):
            is_state = stream.role == "state" and stream.convention == "absolute"
            if is_state and (series := self.series(stream.name)):
                time_ns, position = series.columns["time_ns"], series.columns["position"]
                tracks[stream.arm] = JointTrack(time_ns, position, stream.names, stream.units)
        return tracks

    def _flange_tracks(self) -> dict[str, FlangeTrack]:
        tracks = {}
        for name, stream in self.streams.items():
            if not isinstance(stream, SignalStream) or stream.role != "state":
                continue
            if stream.arm and stream.rotation and (series := self.series(name)):
                time_ns, values = series.columns["time_ns"], series.columns["values"]
                if track := flange_track(time_ns, values, stream.units, stream.rotation):
                    tracks[stream.arm] = track
        return tracks
