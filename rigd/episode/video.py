"""Writes and reads the MP4 inside an episode. Frame i plays at i / rate, whatever its stamp."""

import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

import av
import h5py
from av.container import InputContainer
from numpy.typing import NDArray

from rigd.episode.records import Packet
from rigd_drivers.frames import Form, has_inter_frames, pixels
from rigd_drivers.streams import CameraStream

Codec = Literal["h264", "hevc"]

DEFAULT_RATE_HZ = 30
READ_BYTES = 1 << 20
MAX_FRAMES_TO_SKIP = 15  # Decoding on is cheaper than a seek up to about one group of pictures.


def nominal_rate(camera: CameraStream) -> Fraction:
    return Fraction(camera.rate_hz or DEFAULT_RATE_HZ).limit_denominator(1001)


def mux(path: Path, camera: CameraStream, codec: str, packets: Iterable[Packet]) -> None:
    """Write an MP4 of encoded pictures, without encoding them again."""
    rate = nominal_rate(camera)
    with av.open(path, "w", format="mp4", options={"movflags": "faststart"}) as container:
        stream = container.add_mux_stream(codec, rate, width=camera.width, height=camera.height)
        stream.time_base = 1 / rate
        for index, (data, is_keyframe) in enumerate(packets):
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = stream, 1 / rate, is_keyframe
            packet.pts, packet.dts, packet.duration = index, index, 1
            container.mux(packet)


def count_frames(path: Path) -> int:
    with av.open(path, "r", format="mp4") as container:
        return container.streams.video[0].frames


def demuxed(container: InputContainer) -> Iterator["av.Packet[av.VideoStream]"]:
    """The video's packets. PyAV's own generator leaks if it is dropped, but this one closes it."""
    yield from container.demux(container.streams.video[0])


def decoded(container: InputContainer) -> Iterator[av.VideoFrame]:
    return (frame for packet in demuxed(container) for frame in packet.decode())


class DatasetFile:
    """An HDF5 dataset of bytes, with the methods of a file that PyAV reads."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self._dataset = dataset
        self._position = 0

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, len(self._dataset))[whence]
        return self._position

    def read(self, size: int) -> bytes:
        data: bytes = self._dataset[self._position : self._position + size].tobytes()
        self._position += len(data)
        return data


class Decoder:
    """Decodes frames by index. Reading them in order costs one decode each."""

    def __init__(self, dataset: h5py.Dataset, rate: Fraction) -> None:
        self._container = av.open(DatasetFile(dataset), "r", format="mp4")
        # The container is in a cycle with its streams, and would hold the file until a collection.
        weakref.finalize(self, self._container.close)
        self._stream = self._container.streams.video[0]
        assert self._stream.time_base is not None
        self._ticks_per_frame = 1 / (rate * self._stream.time_base)
        self._frames = decoded(self._container)
        self._next_index = 0
        self._latest: av.VideoFrame | None = None

    def frame(self, index: int) -> av.VideoFrame:
        if self._latest is not None and index == self._next_index - 1:
            return self._latest
        if not 0 <= index - self._next_index <= MAX_FRAMES_TO_SKIP:
            self._container.seek(round(index * self._ticks_per_frame), stream=self._stream)
            self._frames = decoded(self._container)
        for frame in self._frames:
            if round((frame.pts or 0) / self._ticks_per_frame) == index:
                self._latest, self._next_index = frame, index + 1
                return frame
        raise IndexError(f"The video has no frame {index}.")

    def close(self) -> None:
        self._container.close()


@dataclass(frozen=True)
class StoredVideo:
    """A camera's video in an open episode. It is a `FrameSource`, as a dataset's videos are."""

    group: h5py.Group
    camera: CameraStream

    @property
    def codec(self) -> Codec:
        return "hevc" if self.group.attrs["codec"] == "hevc" else "h264"

    def frames(self, form: Form) -> Iterator[NDArray[Any]]:
        with self.open() as container:
            # The caller spreads episodes over the cores.
            container.streams.video[0].codec_context.thread_count = 1
            for frame in decoded(container):
                yield pixels(frame, form)

    def is_inter_coded(self) -> bool:
        with self.open() as container:
            return has_inter_frames(container)

    def decoder(self) -> Decoder:
        return Decoder(self.group["video"], nominal_rate(self.camera))

    def open(self) -> InputContainer:
        return av.open(DatasetFile(self.group["video"]), "r", "mp4", buffer_size=READ_BYTES)
