"""A USB Video Class camera, plugged into the real kernel through USB/IP, so uvcvideo drives it."""

import errno
import select
import socket
import struct
import subprocess
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

from rigd_drivers.cameras.uvc.abi import Cid
from tests.cameras.webcam import FACTORY, MANUAL, RANGES

VHCI = Path("/sys/devices/platform/vhci_hcd.0")
HIGH_SPEED = 3
SUBMIT, UNLINK, SUBMITTED, UNLINKED = 1, 2, 3, 4
REQUEST = struct.Struct(">10I8s")
REPLY = struct.Struct(">5I2i20x")
PROBE = struct.Struct("<HBBI10xII")
PAYLOAD_BYTES = 16384
END_OF_HEADER, ERROR, END_OF_FRAME = 0x80, 0x40, 0x02
CLEAR_FEATURE, GET_DESCRIPTOR = 1, 6
SET_CUR, GET_CUR, GET_MIN, GET_MAX, GET_RES, GET_INFO, GET_DEF = (
    1,
    0x81,
    0x82,
    0x83,
    0x84,
    0x86,
    0x87,
)
CAMERA, PROCESSOR, OUTPUT = 1, 2, 3
UVC_MANUAL, UVC_APERTURE_PRIORITY = 1, 8
YUY2 = uuid.UUID("32595559-0000-0010-8000-00aa00389b71").bytes_le
# By unit and selector: the control, its size, and its bit in the unit's descriptor.
CONTROLS = {
    (CAMERA, 2): (Cid.EXPOSURE_AUTO, 1, 1),
    (CAMERA, 3): (Cid.EXPOSURE_AUTO_PRIORITY, 1, 2),
    (CAMERA, 4): (Cid.EXPOSURE_ABSOLUTE, 4, 3),
    (CAMERA, 6): (Cid.FOCUS_ABSOLUTE, 2, 5),
    (CAMERA, 8): (Cid.FOCUS_AUTO, 1, 17),
    (PROCESSOR, 10): (Cid.WHITE_BALANCE_TEMPERATURE, 2, 6),
    (PROCESSOR, 11): (Cid.AUTO_WHITE_BALANCE, 1, 12),
}


def descriptor(kind, layout, *values):
    body = struct.pack(f"<{layout}", *values)
    return bytes([len(body) + 2, kind]) + body


def control_bits(unit, size):
    bits = sum(1 << bit for (owner, _), (_, _, bit) in CONTROLS.items() if owner == unit)
    return bits.to_bytes(size, "little")


def format_descriptors(index, mode):
    """A format with one size and one rate."""
    pixel_format, width, height, fps = mode
    size, interval = 2 * width * height, round(1e7 / fps)
    if pixel_format == "mjpeg":
        kind, head = 6, descriptor(0x24, "5B4x", 6, index, 1, 1, 1)
    else:
        kind, head = 4, descriptor(0x24, "3B16s2B4x", 4, index, 1, YUY2, 16, 1)
    bits = 8 * size * fps
    frame = (kind + 1, 1, 0, width, height, bits, bits, size, interval, 1, interval)
    return head + descriptor(0x24, "3B2H4IBI", *frame)


def configuration(modes):
    units = (
        descriptor(0x24, "2BH8xB3s", 2, CAMERA, 0x0201, 3, control_bits(CAMERA, 3))
        + descriptor(0x24, "3B2xB2sx", 5, PROCESSOR, CAMERA, 2, control_bits(PROCESSOR, 2))
        + descriptor(0x24, "2BHxBx", 3, OUTPUT, 0x0101, PROCESSOR)
    )
    formats = b"".join(format_descriptors(index, mode) for index, mode in enumerate(modes, 1))
    count = len(modes)
    body = (
        descriptor(11, "5Bx", 0, 2, 14, 3, 0)
        + descriptor(4, "5B2x", 0, 0, 0, 14, 1)
        + descriptor(0x24, "B2HI2B", 1, 0x0100, 13 + len(units), 48_000_000, 1, 1)
        + units
        + descriptor(4, "5B2x", 1, 0, 1, 14, 2)
        + descriptor(
            0x24, f"2BHBxB3xB{count}x", 1, count, 13 + count + len(formats), 0x81, OUTPUT, 1
        )
        + formats
        + descriptor(5, "2BHx", 0x81, 2, 512)
    )
    return descriptor(2, "H2Bx2B", 9 + len(body), 2, 1, 0x80, 250) + body


class UsbWebcam:
    def __init__(self, webcam, port=0):
        self.webcam, self.port = webcam, port
        self.bus_info = f"usb-vhci_hcd.0-{port + 1}"
        self.hung = False
        self.frames_to_damage = 0
        self._socket = None

    def __enter__(self):
        self.plug()
        return self

    def __exit__(self, *_):
        self.unplug()

    def plug(self):
        self._format, self._count, self._due_s = 1, 0, None
        self._waiting, self._payloads = [], []
        self._socket, kernel_end = socket.socketpair()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()
        with kernel_end:
            (VHCI / "attach").write_text(f"{self.port} {kernel_end.fileno()} 1 {HIGH_SPEED}")
        self._wait_for_nodes(2)  # Video, and metadata.

    def unplug(self):
        if self._socket:
            self._socket.shutdown(socket.SHUT_RDWR)
            self._thread.join()
            self._socket.close()
            self._socket = None
            self._wait_for_nodes(0)

    def _wait_for_nodes(self, count):
        deadline_s = time.monotonic() + 60
        while True:
            with suppress(OSError):
                nodes = VHCI.glob(f"usb*/*-{self.port + 1}/*/video4linux/video*")
                if len(list(nodes)) == count:
                    break
            assert time.monotonic() < deadline_s, subprocess.getoutput("dmesg | tail -20")
            time.sleep(0.05)
        subprocess.run(["udevadm", "settle"], check=True)

    def _serve(self):
        with suppress(struct.error, ConnectionError):  # It was unplugged.
            while True:
                if select.select([self._socket], [], [], 0.01)[0]:
                    self._answer(*REQUEST.unpack(self._receive(REQUEST.size)))
                self._stream()

    def _receive(self, size):
        return self._socket.recv(size, socket.MSG_WAITALL) if size else b""

    def _reply(self, kind, number, status=0, data=b"", length=None):
        length = len(data) if length is None else length
        self._socket.sendall(REPLY.pack(kind, number, 0, 0, 0, status, length) + data)

    def _answer(self, command, number, _device, is_in, endpoint, target, size, *rest):
        if command == UNLINK:
            self._reply(UNLINKED, number, -errno.ECONNRESET if target in self._waiting else 0)
            self._waiting = [each for each in self._waiting if each != target]
        elif endpoint:
            self._waiting.append(number)
        else:
            sent = b"" if is_in else self._receive(size)
            data = self._control(*struct.unpack("<2B2H2x", rest[-1]), sent)
            if data is None:
                self._reply(SUBMITTED, number, -errno.EPIPE)
            else:
                self._reply(SUBMITTED, number, data=data[:size], length=None if is_in else size)

    def _control(self, request_type, request, value, index, sent):
        """The answer, or None to stall."""
        if request_type & 0x20:
            unit, interface = divmod(index, 256)
            if interface:
                return self._negotiate(request, value >> 8, sent)
            control = CONTROLS.get((unit, value >> 8))
            return control and self._camera_control(request, *control[:2], sent)
        if request == GET_DESCRIPTOR:
            return self._describe(*divmod(value, 256))
        if request == CLEAR_FEATURE:  # How the host stops a bulk stream.
            self._due_s, self._payloads = None, []
        return bytes(2) if request_type & 0x80 else b""

    def _describe(self, kind, index):
        serial = self.webcam.serial
        strings = ["\u0409", "rigd", self.webcam.product, serial]
        if kind == 1:
            ids = (0x1D6B, 0x0102, 0x0107)
            return descriptor(
                1, "H4B3H4B", 0x200, 0xEF, 2, 1, 64, *ids, 1, 2, 3 if serial else 0, 1
            )
        if kind == 3:
            return descriptor(3, f"{2 * len(strings[index])}s", strings[index].encode("utf-16-le"))
        return configuration(self.webcam.modes) if kind == 2 else None

    def _negotiate(self, request, selector, sent):
        if request == SET_CUR:
            self._format = PROBE.unpack(sent[: PROBE.size])[1] or 1
            self._due_s = time.monotonic() if selector == 2 else self._due_s
            return b""
        _, width, height, fps = self.webcam.modes[self._format - 1]
        return PROBE.pack(0, self._format, 1, round(1e7 / fps), 2 * width * height, PAYLOAD_BYTES)

    def _camera_control(self, request, cid, size, sent):
        is_mode = cid == Cid.EXPOSURE_AUTO  # A bit on the wire, and a menu index in V4L2.
        if request == SET_CUR:
            value = int.from_bytes(sent, "little")
            self.webcam.set(cid, (MANUAL if value == UVC_MANUAL else 3) if is_mode else value)
            return b""
        if request == GET_INFO:
            return bytes([0b1011])  # It can be read and set, and changes by itself.
        low, high = RANGES[cid]
        answers = {GET_CUR: self.webcam.controls[cid], GET_DEF: FACTORY[cid]}
        if is_mode:
            answers = {
                k: UVC_MANUAL if v == MANUAL else UVC_APERTURE_PRIORITY for k, v in answers.items()
            }
        step = UVC_MANUAL | UVC_APERTURE_PRIORITY if is_mode else 1
        answers |= {GET_MIN: low, GET_MAX: high, GET_RES: step}
        return answers[request].to_bytes(size, "little") if request in answers else None

    def _stream(self):
        now_s = time.monotonic()
        if self._due_s and now_s >= self._due_s and not self._payloads and not self.hung:
            *mode, fps = self.webcam.modes[self._format - 1]
            self._due_s = max(self._due_s + 1 / fps, now_s)
            self._payloads = self._split(self.webcam.picture(*mode, self._count))
        while self._payloads and self._waiting:
            self._reply(SUBMITTED, self._waiting.pop(0), data=self._payloads.pop(0))

    def _split(self, frame):
        self._count += 1
        flags = END_OF_HEADER | self._count % 2
        if self.frames_to_damage:
            self.frames_to_damage -= 1
            flags |= ERROR
        room = PAYLOAD_BYTES - 2
        return [
            bytes([2, flags | (END_OF_FRAME if at + room >= len(frame) else 0)])
            + frame[at : at + room]
            for at in range(0, len(frame), room)
        ]
