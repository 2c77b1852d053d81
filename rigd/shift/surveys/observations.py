"""What the workers have published since a survey began."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from rigd.episode.rows import Rows, join
from rigd.gates.recording import Series
from rigd_calib.sweep import ArmTrack, Detection, Footage, JointTrack, Sweep
from rigd_drivers.streams import STREAM, CameraStream, JointStream, Stream


class Observations:
    def __init__(self) -> None:
        self.streams: dict[str, Stream] = {}
        self._rows: defaultdict[str, list[Rows]] = defaultdict(list)
        self._detections: defaultdict[str, list[Detection]] = defaultdict(list)

    def hear(self, message: Mapping[str, Any]) -> None:
        match message["type"]:
            case "stream":
                stream = STREAM.validate_python(message["stream"])
                if self.streams.setdefault(stream.name, stream) != stream:
                    self.streams[stream.name] = stream
                    self._rows.pop(stream.name, None)
                    self._detections.pop(stream.name, None)
            case "rows":
                self._rows[message["stream"]].append(Rows.unpack(message))
            case "corners" if message["corners"]:
                self._detections[message["stream"]].append((message["time_ns"], message["corners"]))

    def series(self, name: str) -> Series | None:
        if name not in self.streams or not self._rows[name]:
            return None
        (rows,) = self._rows[name] = [join(self._rows[name])]
        return Series(self.streams[name], rows.columns, rows.measures)

    def sweep(self, cameras: Iterable[str]) -> Sweep:
        footage = {
            name: Footage(
                (stream.width, stream.height), self._detections[name], stream.hardware.serial
            )
            for name in cameras
            if isinstance(stream := self.streams.get(name), CameraStream)
        }
        arms: dict[str, ArmTrack] = {}
        for name, stream in self.streams.items():
            is_state = isinstance(stream, JointStream) and stream.role == "state"
            if isinstance(stream, JointStream) and is_state and (series := self.series(name)):
                time_ns, position = series.columns["time_ns"], series.columns["position"]
                arms[stream.arm] = JointTrack(time_ns, position, stream.names, stream.units)
        return Sweep(footage, arms)
