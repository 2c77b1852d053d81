"""A camera's frames as packets: copied if they serve as they are, and otherwise encoded again."""

import ctypes
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

import numpy as np
from av.bitstream import BitStreamFilterContext

from rigd.capture.encoder import VideoEncoder
from rigd.config.sections import Encoder, VideoSettings
from rigd.episode.video import Codec, StoredVideo, demuxed
from rigd.export.timeline import Times

ENCODERS: dict[Codec, Encoder] = {"h264": "libx264", "hevc": "libx265"}
QUALITY = 18  # Finer than a recording's, so that the second encoding adds little loss.
KEYFRAME_INTERVAL = 2  # A trainer reads frames at random, each from the keyframe before it.

Packets = Iterator[tuple[bytes, bool]]  # In Annex B, each with whether it is a keyframe.


@dataclass(frozen=True)
class OutputVideo:
    """The frames of one camera that an exported episode shows, in the export's codec."""

    stored: StoredVideo
    frames: Times
    codec: Codec
    may_copy: bool
    is_read_at_random: bool

    @property
    def is_copied(self) -> bool:
        in_order = bool((self.frames == np.arange(len(self.frames))).all())
        return in_order and self.may_copy and self.codec == self.stored.codec

    def packets(self, rate_hz: float | None) -> Packets:
        return self._copied() if self.is_copied else self._encoded(rate_hz)

    def _copied(self) -> Packets:
        with self.stored.open() as container:
            stream = container.streams.video[0]
            annex_b = BitStreamFilterContext(f"{self.codec}_mp4toannexb", stream)
            for packet in islice(demuxed(container), len(self.frames)):
                for filtered in annex_b.filter(packet) if packet.size else ():
                    yield bytes(filtered), filtered.is_keyframe

    def _encoded(self, rate_hz: float | None) -> Packets:
        settings = VideoSettings(encoder=ENCODERS[self.codec], quality=QUALITY)
        if self.is_read_at_random:
            settings = settings.model_copy(update={"keyframe_interval": KEYFRAME_INTERVAL})
        encoder = VideoEncoder(self.stored.camera.model_copy(update={"rate_hz": rate_hz}), settings)
        with closing(self.stored.decoder()) as decoder:
            for index in self.frames.tolist():
                picture = decoder.frame(index).to_ndarray(format="yuv420p")
                yield from encoder.encode(np.ascontiguousarray(picture, np.uint8))


def give_back_memory() -> None:
    """Returns freed memory to the system. Codecs' buffers leave holes that glibc would keep."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
