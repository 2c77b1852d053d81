"""A camera's frames as packets: copied if they serve as they are, and otherwise encoded again."""

import ctypes
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice

import numpy as np
from av.bitstream import BitStreamFilterContext

from rigd.capture.encoder import VideoEncoder
from rigd.config.sections import Encoder, VideoSettings
from rigd.episode.video import Codec, StoredVideo, demuxed
from rigd.export.timeline import Times

ENCODERS: dict[Codec, Encoder] = {"h264": "libx264", "hevc": "libx265"}
QUALITY = 18  # Finer than a recording's, so that the second encoding adds little loss.
KEYFRAME_INTERVAL = 2  # A trainer reads frames at random, each from the keyframe before it.
LEAST_COPIED_SHARE = 0.5  # Of the rows. With fewer, close keyframes are worth the rest's encoding.
H264_PARAMETER_SETS = (7, 8)  # The types of the SPS and the PPS.

Packets = Iterator[tuple[bytes, bool]]  # In Annex B, each with whether it is a keyframe.


@dataclass(frozen=True)
class OutputVideo:
    """The frames of one camera that an exported episode shows, in the export's codec."""

    stored: StoredVideo
    frames: Times
    codec: Codec
    may_copy: bool
    is_read_at_random: bool
    recorded_quality: int

    @property
    def is_copied(self) -> bool:
        """Whether it is copied, but for the frames between a break and the next keyframe."""
        return any(self._copied_rows)

    def packets(self, rate_hz: float | None) -> Packets:
        if self.is_copied:
            return self._spliced()
        settings = VideoSettings(encoder=ENCODERS[self.codec], quality=QUALITY)
        if self.is_read_at_random:
            settings = settings.model_copy(update={"keyframe_interval": KEYFRAME_INTERVAL})
        encoder = VideoEncoder(self.stored.camera.model_copy(update={"rate_hz": rate_hz}), settings)
        return self._encoded(encoder, self.frames.tolist())

    @cached_property
    def _copied_rows(self) -> list[bool]:
        """For each row, whether its frame's packet is copied. Empty if none is."""
        if not self.may_copy or self.codec != self.stored.codec:
            return []
        follows = np.diff(self.frames, prepend=-1) == 1
        if follows.all():
            return [True] * len(self.frames)
        if follows.mean() < LEAST_COPIED_SHARE or not self._can_splice():
            return []
        with self.stored.open() as container:
            keyframes = {i for i, packet in enumerate(demuxed(container)) if packet.is_keyframe}
        rows, last, is_copied = [], -1, False
        for frame in self.frames.tolist():
            is_copied = frame > last and (frame in keyframes or (is_copied and frame == last + 1))
            rows.append(is_copied)
            last = frame
        return rows if np.mean(rows) >= LEAST_COPIED_SHARE else []

    def _can_splice(self) -> bool:
        """Whether this machine's encoder gives the recording's own H.264 parameter sets.

        Only then is a spliced video one valid stream, which any decoder reads.
        """
        if self.codec != "h264":
            return False
        camera = self.stored.camera
        blank = np.zeros((camera.height * 3 // 2, camera.width), np.uint8)
        with closing(self._stored_packets()) as stored:
            firsts = (self._encoder_as_recorded().encode(blank), islice(stored, 1))
            ours, theirs = ([_parameter_sets(data) for data, _ in each] for each in firsts)
        return ours == theirs

    def _spliced(self) -> Packets:
        with closing(self._stored_packets()) as stored:
            read = 0
            rows = zip(self._copied_rows, self.frames.tolist(), strict=True)
            for is_copied, run in groupby(rows, lambda row: row[0]):
                frames = [frame for _, frame in run]
                if not is_copied:
                    yield from self._encoded(self._encoder_as_recorded(), frames)
                    continue
                for frame in frames:
                    yield from islice(stored, frame - read, frame - read + 1)
                    read = frame + 1

    def _stored_packets(self) -> Generator[tuple[bytes, bool], None, None]:
        with self.stored.open() as container:
            stream = container.streams.video[0]
            annex_b = BitStreamFilterContext(f"{self.codec}_mp4toannexb", stream)
            for packet in demuxed(container):
                for filtered in annex_b.filter(packet) if packet.size else ():
                    yield bytes(filtered), filtered.is_keyframe

    def _encoder_as_recorded(self) -> VideoEncoder:
        return VideoEncoder(self.stored.camera, VideoSettings(quality=self.recorded_quality))

    def _encoded(self, encoder: VideoEncoder, frames: list[int]) -> Packets:
        with closing(self.stored.decoder()) as decoder:
            for index in frames:
                picture = decoder.frame(index).to_ndarray(format="yuv420p")
                yield from encoder.encode(np.ascontiguousarray(picture, np.uint8))


def _parameter_sets(annex_b: bytes) -> set[bytes]:
    units = (unit.rstrip(b"\0") for unit in annex_b.split(b"\0\0\1"))
    return {unit for unit in units if unit and unit[0] & 0x1F in H264_PARAMETER_SETS}


def give_back_memory() -> None:
    """Returns freed memory to the system. Codecs' buffers leave holes that glibc would keep."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
