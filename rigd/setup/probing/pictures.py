"""Tracks and encodes a probed camera's pictures, as its worker would."""

from collections import Counter, defaultdict

from rigd.capture.encoder import DepthEncoder, VideoEncoder
from rigd.capture.pixels import luma, to_i420, to_jpeg
from rigd.config.sections import VideoSettings
from rigd.setup.probing.probe import EncodedPicture
from rigd.timing.tracking import Tracker, shrink
from rigd_drivers.samples import Frame
from rigd_drivers.streams import CameraStream

SNAPSHOT_EVERY_FRAMES = 10
SNAPSHOT_WIDTH_PX = 1280


class PictureWork:
    def __init__(self, video: VideoSettings) -> None:
        self._video = video
        self._encoders: dict[str, VideoEncoder] = {}
        self._trackers: defaultdict[str, Tracker] = defaultdict(Tracker)
        self._frame_counts = Counter[str]()

    def describe(self, stream: CameraStream) -> None:
        self._encoders[stream.name] = VideoEncoder(stream, self._video)

    def encode(self, frame: Frame) -> EncodedPicture | None:
        name, jpeg = frame.stream, None
        if frame.pixel_format == "z16":
            packets = DepthEncoder().encode(frame.pixels)
        elif (picture := to_i420(frame)) is not None:
            self._trackers[name].track(shrink(luma(picture)))
            packets = self._encoders[name].encode(picture)
            if self._frame_counts[name] % SNAPSHOT_EVERY_FRAMES == 0:
                jpeg = to_jpeg(picture, SNAPSHOT_WIDTH_PX)
            self._frame_counts[name] += 1
        else:
            return None
        return EncodedPicture(name, sum(len(data) for data, _ in packets), jpeg)
