"""One /dev/video node. Failures are the kernel's own, as OSError."""

import errno
import itertools
import os
import select
import time
from collections.abc import Iterator
from ctypes import Structure, c_int32
from dataclasses import dataclass
from fcntl import ioctl
from mmap import PROT_READ, mmap
from pathlib import Path
from typing import Any, TypeVar

from rigd_drivers.cameras.found import USUAL_MODE, Mode
from rigd_drivers.cameras.uvc import abi

BUFFERS = 16  # Half a second of slack at 30 fps.
_Struct = TypeVar("_Struct", bound=Structure)


@dataclass(frozen=True, slots=True)
class CapturedBuffer:
    data: bytes
    host_ns: int
    kernel_ns: int
    sequence: int
    flags: int


class VideoNode:
    def __init__(self, path: Path) -> None:
        self._fd = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self._buffers: list[mmap] = []

    def close(self) -> None:
        while self._buffers:
            self._buffers.pop().close()
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1

    def capability(self) -> abi.Capability:
        return self._call(abi.QUERYCAP, abi.Capability())

    def modes(self, fourcc: int) -> list[Mode]:
        """The sizes and rates of a format. Of a range, only one end is listed."""
        modes = []
        for size in self._listed(abi.ENUM_FRAMESIZES, abi.FrameSize, pixel_format=fourcc):
            # A range is laid out as least width, most width, step, least height, most height.
            width, height = (
                (size.width, size.height)
                if size.type == abi.DISCRETE
                else (size.height, size.rest[2])
            )
            intervals = self._listed(
                abi.ENUM_FRAMEINTERVALS,
                abi.FrameInterval,
                pixel_format=fourcc,
                width=width,
                height=height,
            )
            rates = [round(i.denominator / i.numerator, 2) for i in intervals if i.numerator]
            # A capture card follows its source, and lists no rate.
            modes += [Mode(width, height, fps) for fps in rates or [USUAL_MODE.fps]]
        return modes

    def set_format(self, fourcc: int, width: int, height: int) -> abi.Format:
        """Asks for a format and size, and returns the nearest that the camera has."""
        wanted = abi.Format(type=abi.VIDEO_CAPTURE, pixelformat=fourcc, width=width, height=height)
        return self._call(abi.S_FMT, wanted)

    def set_fps(self, fps: float) -> float | None:
        """Asks for a rate, and returns the camera's nearest, or None if it cannot be set."""
        wanted = abi.StreamParm(
            type=abi.VIDEO_CAPTURE, numerator=1000, denominator=round(fps * 1000)
        )
        try:
            given = self._call(abi.S_PARM, wanted)
        except OSError as error:
            if error.errno in (errno.ENOTTY, errno.EINVAL):
                return None
            raise
        return float(given.denominator / given.numerator) if given.numerator else None

    def control_range(self, cid: abi.Cid) -> range | None:
        """The values that a control takes, or None if the camera lacks it."""
        try:
            control = self._call(abi.QUERYCTRL, abi.QueryControl(id=cid))
        except OSError:
            return None
        if control.flags & abi.CONTROL_DISABLED:
            return None
        return range(control.minimum, control.maximum + 1)

    def get(self, cid: abi.Cid) -> int | None:
        try:
            return int(self._call(abi.G_CTRL, abi.Control(id=cid)).value)
        except OSError:
            return None

    def set(self, cid: abi.Cid, value: int) -> bool:
        """Whether the camera accepted the request, which does not prove that it obeyed."""
        try:
            self._call(abi.S_CTRL, abi.Control(id=cid, value=value))
        except OSError:
            return False
        return True

    def start(self) -> None:
        kind = {"type": abi.VIDEO_CAPTURE, "memory": abi.MEMORY_MMAP}
        for index in range(
            self._call(abi.REQBUFS, abi.RequestBuffers(count=BUFFERS, **kind)).count
        ):
            buffer = self._call(abi.QUERYBUF, abi.Buffer(index=index, **kind))
            self._buffers.append(
                mmap(self._fd, buffer.length, prot=PROT_READ, offset=buffer.offset)
            )
            self._call(abi.QBUF, buffer)
        ioctl(self._fd, abi.STREAMON, c_int32(abi.VIDEO_CAPTURE))

    def capture(self, timeout_s: float) -> CapturedBuffer | None:
        if not select.select([self._fd], [], [], timeout_s)[0]:
            return None
        try:
            buffer = self._call(
                abi.DQBUF, abi.Buffer(type=abi.VIDEO_CAPTURE, memory=abi.MEMORY_MMAP)
            )
        except BlockingIOError:
            return None
        captured = CapturedBuffer(
            host_ns=time.monotonic_ns(),
            data=self._buffers[buffer.index][: buffer.bytesused],
            kernel_ns=buffer.seconds * 10**9 + buffer.microseconds * 1000,
            sequence=buffer.sequence,
            flags=buffer.flags,
        )
        self._call(abi.QBUF, buffer)
        return captured

    def _call(self, request: int, argument: _Struct) -> _Struct:
        ioctl(self._fd, request, argument)
        return argument

    def _listed(self, request: int, kind: type[_Struct], **fields: Any) -> Iterator[_Struct]:
        for index in itertools.count():
            try:
                yield self._call(request, kind(index=index, **fields))
            except OSError:
                return
