"""Stands in for the kernel at `ioctl`, `mmap`, sysfs and /dev. The QEMU lane uses a real one."""

import errno
import os
import shutil
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from rigd_drivers.cameras import usb
from rigd_drivers.cameras.uvc import abi, node
from tests.cameras.webcam import RANGES, Webcam

UVC_FLAGS = abi.FLAG_TIMESTAMP_MONOTONIC | abi.FLAG_START_OF_EXPOSURE
META_CAPTURE = 0x0080_0000


def fail(number):
    raise OSError(number, os.strerror(number))


class Memory(bytearray):
    def close(self):
        pass


@dataclass
class Socket:
    """A USB socket with a webcam in it. Its node is a FIFO, which is readable while frames flow."""

    webcam: Webcam
    port: str
    path: Path
    usb_path: Path
    fifo: int
    plugged: bool = True
    errors: dict = field(default_factory=dict)  # By request.
    clock: object = time.monotonic_ns
    sequence: int = 0
    sequence_step: int = 1
    padding: int = 0
    period_s: float = 0  # By default, frames come as fast as they are asked for.
    damage: list = field(default_factory=list)  # For the next frames: (flags, edit of the bytes).
    mode: tuple = ()
    memory: list = field(default_factory=list)
    queued: list = field(default_factory=list)

    def hang(self):
        with suppress(BlockingIOError):
            os.read(self.fifo, 100)

    def wake(self):
        os.write(self.fifo, b"x")

    def ioctl(self, request, arg):
        if not self.plugged or request in self.errors:
            fail(self.errors.get(request, errno.ENODEV))
        modes = [(abi.FOURCC[mode[0]], *mode[1:]) for mode in self.webcam.modes]
        match request:
            case abi.QUERYCAP:
                arg.driver, arg.card, arg.bus_info = b"uvcvideo", b"card", self.port.encode()
                arg.device_caps = abi.CAP_VIDEO_CAPTURE | abi.CAP_STREAMING
            case abi.ENUM_FRAMESIZES:
                sizes = sorted({mode[1:3] for mode in modes if mode[0] == arg.pixel_format})
                arg.type = abi.DISCRETE
                arg.width, arg.height = _entry(sizes, arg.index)
            case abi.ENUM_FRAMEINTERVALS:
                rates = [m[3] for m in modes if m[:3] == (arg.pixel_format, arg.width, arg.height)]
                arg.numerator, arg.denominator = 100, round(100 * _entry(rates, arg.index))
            case abi.S_FMT:
                self.mode = min(
                    modes, key=lambda m: (m[0] != arg.pixelformat, abs(m[1] - arg.width))
                )
                arg.pixelformat, arg.width, arg.height = self.mode[:3]
                arg.bytesperline = 2 * arg.width + self.padding
            case abi.S_PARM:
                rates = [mode[3] for mode in modes if mode[:3] == self.mode[:3]]
                fps = min(rates, key=lambda rate: abs(rate - arg.denominator / arg.numerator))
                arg.numerator, arg.denominator = 100, round(100 * fps)
            case abi.QUERYCTRL | abi.G_CTRL | abi.S_CTRL:
                self._control(request, arg)
            case abi.REQBUFS:
                self.memory, self.queued = [Memory() for _ in range(arg.count)], []
            case abi.QUERYBUF:
                arg.offset = arg.index
            case abi.QBUF:
                self.queued.append(arg.index)
            case abi.DQBUF:
                self._fill(arg)

    def _control(self, request, arg):
        if arg.id not in self.webcam.controls:
            fail(errno.EINVAL)
        if request == abi.QUERYCTRL:
            arg.minimum, arg.maximum = RANGES[arg.id]
        elif request == abi.G_CTRL:
            arg.value = self.webcam.controls[arg.id]
        else:
            self.webcam.set(arg.id, arg.value)

    def _fill(self, buffer):
        time.sleep(self.period_s and -time.monotonic() % self.period_s)
        fourcc, width, height, _ = self.mode
        pixel_format = "mjpeg" if fourcc == abi.FOURCC["mjpeg"] else "yuyv"
        data = self.webcam.picture(pixel_format, width, height, self.sequence)
        if self.padding:
            rows = [data[row * 2 * width : (row + 1) * 2 * width] for row in range(height)]
            data = b"".join(row + bytes(self.padding) for row in rows)
        flags, edit = self.damage.pop(0) if self.damage else (0, bytes)
        buffer.index = self.queued.pop(0)
        self.memory[buffer.index][:] = edit(data)
        buffer.bytesused, buffer.flags = len(self.memory[buffer.index]), UVC_FLAGS | flags
        buffer.seconds, buffer.microseconds = divmod(self.clock() // 1000, 10**6)
        buffer.sequence = self.sequence
        self.sequence = (self.sequence + self.sequence_step) % abi.SEQUENCE_WRAP


def _entry(entries, index):
    return entries[index] if index < len(entries) else fail(errno.EINVAL)


class Kernel:
    def __init__(self, root):
        self.sysfs, self.dev = root / "sys", root / "dev"
        (self.sysfs / "class/video4linux").mkdir(parents=True)
        (self.sysfs / "bus/usb/devices").mkdir(parents=True)
        self.dev.mkdir()
        self.sockets = []

    def plug(self, webcam, port=1, speed_mbps=480, vendor="046d"):
        """As with a real webcam, a metadata node follows the video node."""
        usb_path = self.sysfs / f"bus/usb/devices/1-{port}"
        number = 2 * len(self.sockets)
        for name in (f"video{number}", f"video{number + 1}"):
            (usb_path / "interface/video4linux" / name).mkdir(parents=True)
            (self.sysfs / "class/video4linux" / name).symlink_to(
                usb_path / "interface/video4linux" / name
            )
            os.mkfifo(self.dev / name)
        attributes = {"idVendor": vendor, "product": webcam.product, "serial": webcam.serial}
        for key, value in (attributes | {"speed": speed_mbps, "busnum": 1}).items():
            if value is not None:
                (usb_path / key).write_text(f"{value}\n")
        path = self.dev / f"video{number}"
        fifo = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self.sockets.append(Socket(webcam, f"usb-0000:00:14.0-{port}", path, usb_path, fifo))
        self.sockets[-1].wake()
        return self.sockets[-1]

    def unplug(self, socket):
        socket.plugged = False
        for entry in socket.usb_path.glob("interface/video4linux/*"):
            (self.sysfs / "class/video4linux" / entry.name).unlink()
        shutil.rmtree(socket.usb_path)

    def ioctl(self, fd, request, argument):
        if fd < 0:
            raise ValueError("file descriptor cannot be a negative integer")
        if socket := self._socket(fd):
            socket.ioctl(request, argument)
        elif request == abi.QUERYCAP:
            argument.device_caps = META_CAPTURE | abi.CAP_STREAMING
        else:
            fail(errno.ENOTTY)

    def mmap(self, fd, length, prot, offset):
        return self._socket(fd).memory[offset]

    def _socket(self, fd):
        return next((s for s in self.sockets if os.path.sameopenfile(fd, s.fifo)), None)


@contextmanager
def stand_in_kernel(root):
    kernel = Kernel(root)
    with (
        mock.patch.multiple(usb, SYSFS=kernel.sysfs, DEV=kernel.dev),
        mock.patch.multiple(node, ioctl=kernel.ioctl, mmap=kernel.mmap),
    ):
        yield kernel
    for socket in kernel.sockets:
        os.close(socket.fifo)
