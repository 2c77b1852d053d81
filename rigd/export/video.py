"""A camera's frames as packets: copied if they serve as they are, and otherwise encoded again."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice

import av
import numpy as np
from av.bitstream import BitStreamFilterContext

from rigd.capture.encoder import VideoEncoder
from rigd.config.sections import Encoder, VideoSettings
from rigd.episode import layout
from rigd.episode.video import DatasetFile, Decoder, demuxed, nominal_rate
from rigd.export.shape import Codec
from rigd.export.take import Take
from rigd.export.timeline import Times
from rigd_drivers.streams import CameraStream

ENCODERS: dict[Codec, Encoder] = {"h264": "libx264", "hevc": "libx265"}
QUALITY = 18  # Finer than a recording's, so that the second encoding adds little loss.
KEYFRAME_INTERVAL = 2  # A trainer reads frames at random, each from the keyframe before it.
READ_BYTES = 1 << 20

Packets = Iterator[tuple[bytes, bool]]  # In Annex B, each with whether it is a keyframe.


class Footage:
    """Some frames of one camera."""

    def __init__(self, take: Take, name: str, frames: Times, codec: Codec) -> None:
        camera = take.meta.streams[name]
        assert isinstance(camera, CameraStream)
        self.camera, self._frames, self._codec = camera, frames, codec
        self._video = take.file[layout.GROUPS["camera"]][name]["video"]
        in_order = (frames == np.arange(len(frames))).all()
        serves = bool(in_order) and codec == codec_of(take, name)
        self.is_copied = serves and not take.options.encode_again
        self._is_read_at_random = take.options.has_videos

    def packets(self, rate_hz: float | None) -> Packets:
        return self._copied() if self.is_copied else self._encoded(rate_hz)

    def _copied(self) -> Packets:
        with av.open(DatasetFile(self._video), "r", "mp4", buffer_size=READ_BYTES) as container:
            stream = container.streams.video[0]
            annex_b = BitStreamFilterContext(f"{self._codec}_mp4toannexb", stream)
            for packet in islice(demuxed(container), len(self._frames)):
                for filtered in annex_b.filter(packet) if packet.size else ():
                    yield bytes(filtered), filtered.is_keyframe

    def _encoded(self, rate_hz: float | None) -> Packets:
        settings = VideoSettings(encoder=ENCODERS[self._codec], quality=QUALITY)
        if self._is_read_at_random:
            settings = settings.model_copy(update={"keyframe_interval": KEYFRAME_INTERVAL})
        encoder = VideoEncoder(self.camera.model_copy(update={"rate_hz": rate_hz}), settings)
        with closing(Decoder(self._video, nominal_rate(self.camera))) as decoder:
            for index in self._frames.tolist():
                picture = decoder.frame(index).to_ndarray(format="yuv420p")
                yield from encoder.encode(np.ascontiguousarray(picture, np.uint8))


def codec_of(take: Take, name: str) -> Codec:
    return "hevc" if take.file[layout.GROUPS["camera"]][name].attrs["codec"] == "hevc" else "h264"
